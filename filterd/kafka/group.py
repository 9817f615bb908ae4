"""A consumer in a group: joining, polling and committing."""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from filterd.kafka.cluster import Cluster
from filterd.kafka.failures import Unavailable, translated
from filterd.kafka.internals import ConsumerInternals
from filterd.kafka.structs import Commit, Offsets, Partition, Record

_COMMIT_MS = 5000
_SECONDS_TO_JOIN = 30


class OutOfRange(Unavailable):
    """Kafka does not hold these offsets. A silent reset would hide records that expired unread."""

    def __init__(self, offsets: Offsets) -> None:
        super().__init__(f"Kafka does not hold the offsets {offsets}")
        self.offsets = offsets


class GroupConsumer:
    """After each rebalance it yields nothing until it is given its offsets: see `assignment`.

    `hand_over` is called before partitions are taken away. It runs on the consumer's I/O thread, while `poll` waits,
    and must not use this consumer. `wait` is how long a broker may hold a fetch that finds nothing.
    """

    @translated()
    def __init__(
        self,
        cluster: Cluster,
        group: str,
        topics: Collection[str],
        *,
        session_timeout: float,
        wait: float,
        hand_over: Callable[[], object],
    ) -> None:
        self._longest_join = _SECONDS_TO_JOIN + 2 * session_timeout
        self._held: set[Partition] = set()
        self._consumer = cluster.open_consumer(
            group_id=group,
            auto_offset_reset="none",
            partition_assignment_strategy=(RoundRobinPartitionAssignor,),
            session_timeout_ms=int(session_timeout * 1000),
            heartbeat_interval_ms=int(min(session_timeout / 5, 3) * 1000),
            metadata_max_age_ms=int(session_timeout * 1000),
            fetch_max_wait_ms=int(wait * 1000),
        )
        self._internals = ConsumerInternals(self._consumer)
        self._rebalance = _Rebalance(self._consumer.pause, hand_over)
        self._consumer.subscribe(list(topics), listener=self._rebalance)
        self._consumer.topics()  # a leader that does not know the partitions yet would assign none

    @property
    def joining(self) -> bool:
        """Joining ends only if the consumer is polled without a pause."""
        return self._rebalance.began_at is not None

    def assignment(self) -> list[Partition] | None:
        """While joining, return the new partitions once they are known. `start` then ends the joining."""
        began_at, assigned = self._rebalance.began_at, self._rebalance.assigned
        if assigned is None and began_at is not None and time.monotonic() - began_at > self._longest_join:
            raise Unavailable("joining the consumer group has stalled")
        return assigned

    def start(self, offsets: Offsets) -> None:
        """Read these of the assigned partitions, from these offsets."""
        self.seek(offsets)
        self._consumer.resume(*_as_theirs(offsets))
        self._held, self._rebalance.began_at = set(), None

    def seek(self, offsets: Offsets) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @translated()
    def poll(self, seconds: float, most: int) -> dict[Partition, list[Record]]:
        """Return at most `most` records, and a few megabytes. Raise OutOfRange if a partition needs a `seek`."""
        self._rebalance.polling = True
        try:
            polled = self._consumer.poll(seconds * 1000, most)
        except errors.NoOffsetForPartitionError:
            return {}  # the partitions are new, and wait for `start`
        except errors.OffsetOutOfRangeError as error:
            raise OutOfRange({Partition(*part): offset for part, offset in error.args[0].items()}) from None
        finally:
            self._rebalance.polling = False
        return {} if self.joining else {Partition(*partition): records for partition, records in polled.items()}

    def positions(self) -> Offsets:
        return self._internals.positions()

    def fetched_lags(self) -> Offsets:
        """Return the lags as of the last fetches, which costs nothing."""
        return {
            part: (self._consumer.highwater(TopicPartition(*part)) or 0) - at for part, at in self.positions().items()
        }

    def hold(self, partitions: set[Partition]) -> None:
        """Read all the started partitions but these."""
        if partitions != self._held:
            self._consumer.resume(*_as_theirs(self._held - partitions))
            self._consumer.pause(*_as_theirs(partitions))
            self._held = partitions

    @translated()
    def commit(self, commits: Mapping[Partition, Commit]) -> None:
        wanted = {TopicPartition(*part): OffsetAndMetadata(*commit, -1) for part, commit in commits.items()}
        self._consumer.commit(wanted, _COMMIT_MS)


class _Rebalance(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the I/O thread, where nothing may wait for the consumer, so it only takes notes."""

    def __init__(self, pause: Callable[..., None], hand_over: Callable[[], object]) -> None:
        self.began_at: float | None = time.monotonic()
        self.assigned: list[Partition] | None = None
        self.polling = False
        self._pause, self._hand_over = pause, hand_over

    def on_partitions_revoked(self, revoked: Collection[Any]) -> None:
        self.on_partitions_lost(revoked)
        # Closing revokes too, also after a failure, when the stage's state may be ahead of what it has published.
        if self.polling:
            self._hand_over()

    def on_partitions_lost(self, lost: Collection[Any]) -> None:
        self.began_at, self.assigned = self.began_at or time.monotonic(), None

    def on_partitions_assigned(self, assigned: Collection[Any]) -> None:
        self._pause(*assigned)
        self.began_at, self.assigned = self.began_at or time.monotonic(), sorted(Partition(*part) for part in assigned)


def _as_theirs(partitions: Collection[Partition]) -> list[Any]:
    return [TopicPartition(*partition) for partition in partitions]

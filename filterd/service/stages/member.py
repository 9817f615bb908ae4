"""One stage's membership of its consumer group: which partitions it owns, where it is in them, and its commits."""

import logging
import time
from collections.abc import Callable, Collection, Mapping

from kafka import ConsumerRebalanceListener, OffsetAndMetadata, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.service.logs import cause, log
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings

_LONGEST_WAIT_MS = 2000  # each empty fetch costs an idle replica about a millisecond
_JOINING_WAIT_MS = 500
_COMMIT_MS = 5000
_SECONDS_BETWEEN_SURVEYS = 5.0
_SECONDS_UNTIL_OUT_OF_TOUCH = 12.0

Offsets = dict[Partition, int]


class Member:
    """`take_up` is given newly assigned partitions, and returns where to read each from.

    `hand_over` is called before they are taken away. It runs on the consumer's I/O thread, while `poll` waits, and must
    not use the consumer.
    """

    def __init__(
        self,
        cluster: Cluster,
        settings: Settings,
        metrics: Metrics,
        stage: str,
        topics: Collection[str],
        take_up: Callable[[list[Partition]], Offsets],
        hand_over: Callable[[], object] = lambda: None,
    ) -> None:
        self.positions: Offsets = {}
        self._cluster, self._settings, self._metrics = cluster, settings, metrics
        self._stage, self._take_up = stage, take_up
        self._uncommitted: Offsets = {}
        self._held: set[Partition] = set()
        self._survey_interval = min(settings.idle, _SECONDS_BETWEEN_SURVEYS)
        self._surveyed_at = self._in_touch_at = -_SECONDS_UNTIL_OUT_OF_TOUCH
        self._consumer = cluster.consumer(
            group_id=Names(settings).group(stage),
            auto_offset_reset="none",  # a silent reset would hide records that expired unread
            partition_assignment_strategy=(RoundRobinPartitionAssignor,),
            session_timeout_ms=int(settings.session_timeout * 1000),
            heartbeat_interval_ms=int(min(settings.session_timeout / 5, 3) * 1000),
            metadata_max_age_ms=int(settings.session_timeout * 1000),
            fetch_max_wait_ms=min(_LONGEST_WAIT_MS, int(settings.idle * 400)),
        )
        self._rebalance = _Rebalance(self._consumer, hand_over)
        self._consumer.subscribe(list(topics), listener=self._rebalance)
        self._consumer.topics()  # a leader that does not know the partitions yet would assign none

    @property
    def ready(self) -> bool:
        return time.monotonic() - self._in_touch_at < _SECONDS_UNTIL_OUT_OF_TOUCH

    @property
    def joining(self) -> bool:
        """Joining ends only if the consumer is polled without a pause."""
        return self._rebalance.began_at is not None

    def poll(self, most: int) -> dict[Partition, list[Record]]:
        self._rebalance.polling = True
        try:
            records = self._consumer.poll(self._wait_ms(), most)
        except errors.NoOffsetForPartitionError:
            records = {}  # the partitions are new, and are given their positions below
        except errors.OffsetOutOfRangeError as error:
            self._seek(error.args[0])
            return {}
        finally:
            self._rebalance.polling = False
        if self._rebalance.began_at is not None:
            self._follow_rebalance(self._rebalance.began_at)
            return {}
        for partition, batch in records.items():
            self.positions[partition] = batch[-1].offset + 1
        return records  # type: ignore[no-any-return]

    def commit(self, offsets: Mapping[Partition, int]) -> None:
        """Call this only when all that follows from the records is stored. A failure causes repeats, and no loss."""
        self._uncommitted |= offsets
        if not self._uncommitted or self.joining:
            return
        try:
            wanted = {partition: OffsetAndMetadata(offset, "", -1) for partition, offset in self._uncommitted.items()}
            self._consumer.commit(wanted, _COMMIT_MS)
            self._uncommitted.clear()
        except (errors.CommitFailedError, errors.RebalanceInProgressError, errors.RetriableError) as error:
            log(logging.WARNING, "commit failed", stage=self._stage, cause=cause(error))

    def fetched_lags(self) -> Offsets:
        """Return the lags as of the last fetches, which costs nothing."""
        return {part: (self._consumer.highwater(part) or 0) - position for part, position in self.positions.items()}

    def hold(self, partitions: set[Partition]) -> None:
        """Read all the owned partitions but these."""
        if partitions != self._held:
            self._consumer.resume(*self._held - partitions)
            self._consumer.pause(*partitions)
            self._held = partitions

    def note_progress(self) -> None:
        self._metrics.progress.labels(self._stage).set(time.time())

    def survey(self, now: bool = False) -> Offsets | None:
        """Every few seconds, ask the brokers for each owned partition's lag. Return None when they were not asked."""
        if self.joining or not (now or time.monotonic() - self._surveyed_at >= self._survey_interval):
            return None
        self._surveyed_at = time.monotonic()
        try:
            with self._cluster.impatient():
                ends = self._cluster.ends(self.positions)
                if not ends:
                    self._cluster.partitions([])  # a replica with no partitions should still notice an outage
        except errors.KafkaError as error:
            log(logging.WARNING, "cannot reach Kafka", stage=self._stage, cause=cause(error))
            return None
        self._in_touch_at = time.monotonic()
        # The consumer's own position is also past transaction markers and aborted records, which it does not yield.
        lags = {
            partition: max(0, end - (self._consumer.position(partition, 100) or self.positions[partition]))
            for partition, end in ends.items()
        }
        self._metrics.lag.labels(self._stage).set(sum(lags.values()))
        if not any(lags.values()):
            self.note_progress()
        self.commit({})
        return lags

    def _wait_ms(self) -> float:
        until_survey = (self._surveyed_at + self._survey_interval - time.monotonic()) * 1000
        return _JOINING_WAIT_MS if self.joining else min(max(until_survey, 10), _LONGEST_WAIT_MS)

    def _follow_rebalance(self, began_at: float) -> None:
        self.positions.clear()
        self._uncommitted.clear()
        self._held = set()
        if (assigned := self._rebalance.assigned) is None:
            if time.monotonic() - began_at > 30 + 2 * self._settings.session_timeout:
                raise errors.KafkaTimeoutError("joining the consumer group has stalled")
            return
        self._seek(self._take_up(assigned))
        self._consumer.resume(*self.positions)
        self._rebalance.began_at = None
        self._surveyed_at = -_SECONDS_BETWEEN_SURVEYS
        self._metrics.partitions.labels(self._stage).set(len(assigned))
        log(logging.INFO, "partitions assigned", stage=self._stage, count=len(assigned))

    def _seek(self, offsets: Offsets) -> None:
        beginnings, ends = self._cluster.beginnings(offsets), self._cluster.ends(offsets)
        for partition, offset in offsets.items():
            place = {"topic": partition.topic, "partition": partition.partition}
            if offset < beginnings[partition]:
                self._metrics.expired.labels(self._stage).inc(beginnings[partition] - offset)
                log(logging.ERROR, "records expired unread", **place, count=beginnings[partition] - offset)
                offset = self._uncommitted[partition] = beginnings[partition]
            elif offset > ends[partition]:
                log(logging.ERROR, "the partition is shorter than its committed offset; reading it anew", **place)
                offset = beginnings[partition]
            self._consumer.seek(partition, offset)
            self.positions[partition] = offset


class _Rebalance(ConsumerRebalanceListener):  # type: ignore[misc]
    """Runs on the I/O thread, where nothing may wait for the consumer, so it takes notes for `Member.poll`."""

    def __init__(self, consumer: object, hand_over: Callable[[], object]) -> None:
        self.began_at: float | None = time.monotonic()
        self.assigned: list[Partition] | None = None
        self.polling = False
        self._pause = consumer.pause  # type: ignore[attr-defined]
        self._hand_over = hand_over

    def on_partitions_revoked(self, revoked: Collection[Partition]) -> None:
        self.on_partitions_lost(revoked)
        # Closing revokes too, also after a failure, when the stage's state may be ahead of what it has published.
        if self.polling:
            self._hand_over()

    def on_partitions_lost(self, lost: Collection[Partition]) -> None:
        self.began_at, self.assigned = self.began_at or time.monotonic(), None

    def on_partitions_assigned(self, assigned: Collection[Partition]) -> None:
        self._pause(*assigned)
        self.began_at, self.assigned = self.began_at or time.monotonic(), sorted(assigned)

"""Publishing to the profiles' own routes, so that a route that is down or slow holds up no other profile.

Results that a route does not take at once are deferred: they are stored in the partition of candidates that they came
from, which is up if the stage has work at all. The partition's checkpoint says where they are. They are published from
there, in order, and the route's later results queue behind them.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

import msgspec
import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.kafka.failures import Refused
from filterd.kafka.outgoing import OutgoingColumns
from filterd.kafka.publisher import Publisher
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Outgoing, Partition
from filterd.kafka.transfer import RecordRefusal, Transfer
from filterd.service import wire
from filterd.service.logs import log
from filterd.service.stages.loop import StageContext

_SECONDS_BEFORE_DEFERRING = 0.5
_SECONDS_OF_CATCHING_UP = 0.2  # in one step of the stage
_SECONDS_FOR_AN_ANSWER = 0.04  # while catching up; a later one is read in a later step
_SECONDS_BETWEEN_TRIES = 0.1
_SECONDS_BEFORE_WARNING = 3.0  # a new leader or topic is usually there sooner
_SECONDS_BETWEEN_WARNINGS = 60.0
_BYTES_READ_AT_ONCE = 2 << 20
_BYTES_AROUND_A_RESULT = 20
_decoder = msgspec.msgpack.Decoder(wire.Deferred)

Refusals = list[tuple[Outgoing, RecordRefusal]]
_Lane = tuple[int, str]  # a partition of candidates, and a route's topic


class _Redelivery(Struct):
    """The first results of a backlog, on their way to the route."""

    transfer: Transfer
    done: wire.Backlog  # the part of the backlog that they are
    deferred_at: float  # of the last of them


class RoutePublisher:
    """Its calls return what the routes refused. That must be dealt with before the next checkpoint."""

    def __init__(self, context: StageContext, shared_publisher: Publisher, shard_count: int) -> None:
        _, self._topics, settings, self._metrics, _ = context
        self._shared_publisher, self._shard_count, self._timeout = shared_publisher, shard_count, settings.route_timeout
        self._candidates = self._topics.names.candidates
        self._backlogs: dict[_Lane, wire.Backlog] = {}  # the one whose turn it is to be read comes first
        self._attempts: dict[_Lane, _Redelivery] = {}
        self.changed_shards: set[int] = set()  # whose backlogs differ from their checkpoints'; the stage clears it
        self._warned_at: dict[str, float] = {}  # by topic

    def backlogs_of(self, shard: int) -> dict[str, wire.Backlog]:
        """Return what a checkpoint must hold, by topic."""
        return {topic: backlog for (number, topic), backlog in self._backlogs.items() if number == shard}

    def take_up(self, backlogs: Mapping[int, Mapping[str, wire.Backlog]]) -> None:
        """Forget all else, and go on with these shards' backlogs."""
        for attempt in self._attempts.values():
            attempt.transfer.queues.clear()
        self._attempts = {}
        self._backlogs = {
            (shard, topic): one for shard, by_topic in backlogs.items() for topic, one in by_topic.items()
        }
        self._report()

    @property
    def is_catching_up(self) -> bool:
        """Tell whether deferred results are being published, or about to be."""
        attempts = self._attempts
        return any(lane not in attempts or not attempts[lane].transfer.failures(lane[1]) for lane in self._backlogs)

    def seconds_to_wait(self) -> float | None:
        """Return for how long the stage may wait for candidates, or None if that is all the same here."""
        if not self._backlogs:
            return None
        return _SECONDS_BETWEEN_TRIES if len(self._attempts) == len(self._backlogs) else 0.0

    def offer(self, records: OutgoingColumns) -> Refusals:
        """Return when each record is published, deferred or refused."""
        refusals: Refusals = []
        if self._backlogs:
            lanes = zip((records.shards % self._shard_count).tolist(), records.topics, strict=True)
            is_behind = np.array([lane in self._backlogs for lane in lanes], bool)
            refusals += self._defer(records, np.flatnonzero(is_behind))
            records = records.take(np.flatnonzero(~is_behind))
        transfer = self._publisher.begin(records)
        self._publisher.wait([transfer], _SECONDS_BEFORE_DEFERRING)
        if transfer.queues:
            refusals += self._defer(records, np.sort(np.concatenate([indices for _, indices in transfer.waiting()])))
            for lane in self._waiting_lanes(transfer) & self._backlogs.keys():
                # The transfer goes on, so a route that is only slow gets nothing twice.
                self._attempts[lane] = _Redelivery(transfer, self._backlogs[lane], time.time())
        return refusals + _take_refusals(transfer)

    def catch_up(self) -> Refusals:
        """Spend a moment on the backlogs. Results that have waited for `route_timeout` are refused."""
        refusals: Refusals = []
        deadline = time.monotonic() + _SECONDS_OF_CATCHING_UP
        while self._backlogs:
            self._read_backlogs()
            moving = [one.transfer for (_, topic), one in self._attempts.items() if not one.transfer.failures(topic)]
            self._publisher.wait(moving, _SECONDS_FOR_AN_ANSWER)
            refusals += self._settle_attempts()
            self._report()
            if len(self._attempts) == len(self._backlogs) or time.monotonic() > deadline:
                break
        return refusals

    @cached_property
    def _publisher(self) -> Publisher:
        """It has connections of its own, as a broker answers the requests of one connection in order."""
        return self._topics.publisher()

    @cached_property
    def _reader(self) -> PartitionReader:
        return PartitionReader(self._topics.cluster)

    @cached_property
    def _record_bytes(self) -> int:
        return self._topics.record_bytes(self._candidates)

    def _defer(self, records: OutgoingColumns, indices: Array) -> Refusals:
        by_lane: dict[_Lane, list[Outgoing]] = defaultdict(list)
        for result in map(records.record, indices.tolist()):
            by_lane[result.shard % self._shard_count, result.topic].append(result)
        parts = [(lane, part) for lane, results in by_lane.items() for part in _cut(results, self._record_bytes)]
        stored = [Outgoing(self._candidates, shard, topic.encode(), _pack(part)) for (shard, topic), part in parts]
        refusals: Refusals = []
        for refusal in self._shared_publisher.offer(stored):
            if not refusal.too_large:
                raise Refused(refusal.reason)
            refusals += [(result, refusal) for result in parts[refusal.index][1]]
        for (lane, part), record in zip(parts, stored, strict=True):
            if record.offset >= 0:
                first, _, results = self._backlogs.get(lane, wire.Backlog(record.offset, 0, 0))
                self._backlogs[lane] = wire.Backlog(first, record.offset + 1, results + len(part))
                self.changed_shards.add(lane[0])
        return refusals

    def _read_backlogs(self) -> None:
        """Read one stretch of one partition, and begin an attempt for each idle backlog that goes on there."""
        idle = {lane: backlog for lane, backlog in self._backlogs.items() if lane not in self._attempts}
        if not idle:
            return
        (shard, _), (first, end, _) = next(iter(idle.items()))
        found: dict[str, list[wire.Deferred]] = defaultdict(list)
        size = 0
        for record in self._reader.read(Partition(self._candidates, shard), first, end):
            topic, size = (record.key or b"").decode(errors="replace"), size + record.size
            if (backlog := idle.get((shard, topic))) and first <= backlog.first <= record.offset < backlog.end:
                found[topic].append(wire.unpack(record.value, _decoder))
            if size >= _BYTES_READ_AT_ONCE:
                end = record.offset + 1
                break
        for (number, topic), backlog in idle.items():
            if number == shard and first <= backlog.first < end:
                results = [Outgoing(topic, *result) for deferred in found[topic] for result in deferred.results]
                self._attempts[shard, topic] = _Redelivery(
                    self._publisher.begin(OutgoingColumns.of(results)),
                    wire.Backlog(backlog.first, min(end, backlog.end), len(results)),
                    max((deferred.deferred_at for deferred in found[topic]), default=0.0),
                )

    def _settle_attempts(self) -> Refusals:
        for (_, topic), attempt in self._attempts.items():
            if time.time() - attempt.deferred_at > self._timeout:
                attempt.transfer.give_up(topic, ", and route_timeout has passed")
        transfers = dict.fromkeys(attempt.transfer for attempt in self._attempts.values())
        for lane in self._attempts.keys() - set().union(*map(self._waiting_lanes, transfers)):
            done, backlog = self._attempts.pop(lane).done, self._backlogs.pop(lane)
            self.changed_shards.add(lane[0])
            results = max(backlog.results - done.results, 0)  # a replica that died may have stored some twice
            if done.end < backlog.end:
                self._backlogs[lane] = wire.Backlog(done.end, backlog.end, results)
            elif results:
                self._metrics.expired.labels("route").inc(results)
                log(logging.ERROR, "deferred results expired unpublished", topic=lane[1], count=results)
        return [refusal for transfer in transfers for refusal in _take_refusals(transfer)]

    def _waiting_lanes(self, transfer: Transfer) -> set[_Lane]:
        return {
            (shard, topic)
            for topic, indices in transfer.waiting()
            for shard in np.unique(transfer.records.shards[indices] % self._shard_count).tolist()
        }

    def _report(self) -> None:
        self._metrics.deferred.set(sum(backlog.results for backlog in self._backlogs.values()))
        for (_, topic), attempt in self._attempts.items():
            is_due = time.monotonic() >= self._warned_at.get(topic, -np.inf) + _SECONDS_BETWEEN_WARNINGS
            is_long = time.time() - attempt.deferred_at > _SECONDS_BEFORE_WARNING
            if is_due and is_long and (failures := attempt.transfer.failures(topic)):
                self._warned_at[topic] = time.monotonic()
                log(logging.WARNING, "route is down; its results are deferred", topic=topic, cause=failures[0].cause)
        for topic in self._warned_at.keys() - {topic for _, topic in self._backlogs}:
            del self._warned_at[topic]
            log(logging.INFO, "route has no backlog any more", topic=topic)


def _cut(results: list[Outgoing], most_bytes: int) -> Iterator[list[Outgoing]]:
    part: list[Outgoing] = []
    part_size = 0
    for result in results:
        size = len(result.key or b"") + len(result.value or b"") + _BYTES_AROUND_A_RESULT
        if part and part_size + size > most_bytes:
            yield part
            part, part_size = [], 0
        part.append(result)
        part_size += size
    yield part


def _pack(results: list[Outgoing]) -> bytes:
    return wire.pack(wire.Deferred(time.time(), [(one.shard, one.key or b"", one.value or b"") for one in results]))


def _take_refusals(transfer: Transfer) -> Refusals:
    refusals, transfer.refusals = transfer.refusals, []
    return [(transfer.records.record(refusal.index), refusal) for refusal in refusals]

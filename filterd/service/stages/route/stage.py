"""The route stage: candidates in, matches and digests out. Each profile has one owner, so its top k is global."""

import time
from collections.abc import Iterator, Mapping

from kafka import TopicPartition

from filterd.errors import BadRecord
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.records import Match
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings
from filterd.service.stages.member import Member, Offsets
from filterd.service.stages.output import Outlet, Rejection
from filterd.service.stages.route.checkpoints import CheckpointStore
from filterd.service.stages.route.shard import Checkpoint, Output, Owner
from filterd.service.topics import route_partition_count

_RECORDS_AT_ONCE = 500
_BYTES_AT_ONCE = 400_000  # so that a backlog's matches are still in the CPU's cache when they are encoded
_SECONDS_TO_DRAIN = 5.0
_SECONDS_BETWEEN_QUIET_CHECKPOINTS = 60.0
_CHECKPOINT_BYTES_PER_SECOND = 200_000  # a large state is stored less often


class RouteStage:
    def __init__(self, cluster: Cluster, settings: Settings, metrics: Metrics) -> None:
        self._cluster, self._settings, self._metrics = cluster, settings, metrics
        self._names = Names(settings)
        self._shards = route_partition_count(cluster)
        self._outlet = Outlet(cluster, metrics)
        source = str(cluster.ask("describe_topics", [self._names.candidates])[0].get("topic_id"))
        self._store = CheckpointStore(cluster, self._outlet.publisher, self._names.checkpoints, source)
        self._owners: dict[int, Owner] = {}
        self._saved: dict[int, int] = {}  # each shard's offset in its last checkpoint
        self._saved_at = time.monotonic()
        self._interval = settings.checkpoint_interval
        topics = [self._names.candidates]
        self._member = Member(cluster, settings, metrics, "route", topics, self._take_up, self._checkpoint)

    @property
    def ready(self) -> bool:
        return self._member.ready

    def step(self) -> None:
        for records in _portions(self._member.poll(_RECORDS_AT_ONCE)):
            self._process(records)
        self._member.survey()
        has_news = any(owner.has_news for owner in self._owners.values())
        interval = self._interval if has_news else max(self._interval, _SECONDS_BETWEEN_QUIET_CHECKPOINTS)
        if time.monotonic() - self._saved_at >= interval and not self._member.joining:
            self._member.commit(self._checkpoint())

    def finish(self) -> None:
        """The match stage has stopped by now. Deliver what it forwarded, if that does not take long."""
        deadline = time.monotonic() + _SECONDS_TO_DRAIN
        lags = self._member.survey(now=True) or {}
        ends = {partition: self._member.positions[partition] + lag for partition, lag in lags.items()}
        while time.monotonic() < deadline and any(
            self._member.positions.get(partition, end) < end for partition, end in ends.items()
        ):
            self.step()
        self._member.commit(self._checkpoint())

    def _process(self, records: list[Record]) -> None:
        """If publishing fails, the owners are ahead of it. They are then thrown away, and never reach a checkpoint."""
        output, rejections = Output(), []
        with self._metrics.timing("route"):
            for record in records:
                try:
                    self._owners[record.partition].handle(record.offset, record.value, output)
                except BadRecord as error:
                    rejections.append(Rejection.of(record, error))
        with self._metrics.timing("publish"):
            refused = {result.id for result in self._outlet.deliver(output.results)}
            self._outlet.reject("internal", rejections)
        self._count(output, refused)

    def _count(self, output: Output, refused: set[str]) -> None:
        metrics, now = self._metrics, time.time()
        published = [result for _, result in output.results if result.id not in refused]
        matches = [result for result in published if isinstance(result, Match)]
        metrics.deliveries.count(matches, output.held, [max(0.0, now - arrival) for arrival in output.arrivals])
        metrics.digests.inc(len(published) - len(matches))
        metrics.repeats.inc(output.repeats)
        metrics.duplicates.inc(output.duplicates)
        metrics.late.inc(output.late)
        metrics.open_windows.set(sum(len(owner.windows.open) for owner in self._owners.values()))
        self._member.note_progress()

    def _checkpoint(self) -> Offsets:
        """Store the owners that have moved on. Their offsets are committed too, but only for tools that show lag."""
        moved = {shard: owner for shard, owner in self._owners.items() if owner.offset > self._saved[shard]}
        with self._metrics.timing("checkpoint"):
            size = self._store.save({shard: owner.checkpoint() for shard, owner in moved.items()})
        for shard, owner in moved.items():
            self._saved[shard], owner.has_news = owner.offset, False
        self._saved_at = time.monotonic()
        self._interval = max(self._settings.checkpoint_interval, size / _CHECKPOINT_BYTES_PER_SECOND)
        return {TopicPartition(self._names.candidates, shard): owner.offset for shard, owner in moved.items()}

    def _take_up(self, partitions: list[Partition]) -> Offsets:
        partitions = [partition for partition in partitions if partition.partition < self._shards]
        beginnings, ends = self._cluster.beginnings(partitions), self._cluster.ends(partitions)
        before, self._owners, offsets = self._owners, {}, {}
        for partition in partitions:
            shard, beginning = partition.partition, beginnings[partition]
            checkpoint = self._store.load(shard, ends[partition]) or Checkpoint(beginning, beginning)
            self._saved[shard] = checkpoint.offset
            owner = before.get(shard)
            if owner is not None and owner.read_up_to >= checkpoint.offset:
                offsets[partition] = owner.offset
            else:
                owner = Owner(checkpoint, self._names, self._settings.grace, self._settings.remembered)
                # Records that were only to be reread may have expired; that is no loss.
                offsets[partition] = min(checkpoint.offset, max(checkpoint.reread_from, beginning))
            self._owners[shard] = owner
        self._metrics.open_windows.set(sum(len(owner.windows.open) for owner in self._owners.values()))
        return offsets


def _portions(polled: Mapping[Partition, list[Record]]) -> Iterator[list[Record]]:
    portion, size = [], 0
    for records in polled.values():
        for record in records:
            portion.append(record)
            size += len(record.value or b"")
            if size >= _BYTES_AT_ONCE:
                yield portion
                portion, size = [], 0
    if portion:
        yield portion

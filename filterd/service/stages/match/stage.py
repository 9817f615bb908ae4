"""The match stage: documents in, candidates out to the owners of their profiles."""

import logging
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from operator import itemgetter

from kafka import errors
from msgspec import Struct
from msgspec.structs import replace

from filterd.engine import Engine
from filterd.inputs.decoding import Decoder
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.kafka.publisher import Outgoing
from filterd.records import Candidate, Delivery, Document
from filterd.service import wire
from filterd.service.document_index import Indexer
from filterd.service.live_model import LiveModel
from filterd.service.logs import log
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings
from filterd.service.stages.match.forwarding import Reporter, arrival, pack_candidates
from filterd.service.stages.match.pacing import Pacer
from filterd.service.stages.member import Member, Offsets
from filterd.service.stages.output import Outlet, Rejection
from filterd.service.topics import route_partition_count


class _Batch(Struct):
    documents: list[Document] = []
    records: list[Record] = []  # of each document
    dates: list[float] = []  # of each document
    rejections: list[Rejection] = []
    tombstones: int = 0


class MatchStage:
    """`starts` says where to begin in partitions that have no commit. Any other such partition is read whole."""

    def __init__(
        self, cluster: Cluster, settings: Settings, metrics: Metrics, live: LiveModel, starts: Offsets
    ) -> None:
        self._cluster, self._settings, self._metrics = cluster, settings, metrics
        self._live, self._starts = live, starts
        self._names = Names(settings)
        self._decoder = Decoder(settings.aliases)
        self._shards = route_partition_count(cluster)
        self._outlet = Outlet(cluster, metrics)
        self._reporter = Reporter([], settings.idle)
        self._pacer = Pacer()
        self._indexer = Indexer(self._names.index)
        self._member = Member(cluster, settings, metrics, "match", self._names.inputs, self._take_up)
        self._first_commit: Offsets = {}

    @property
    def ready(self) -> bool:
        return self._member.ready

    def step(self) -> None:
        polled = self._member.poll(self._settings.batch)
        began = time.monotonic()
        if self._first_commit:
            self._member.commit(self._first_commit)
            self._first_commit = {}
        if polled:
            self._process(polled)
        if not self._member.joining:
            self._report(self._member.survey())
            self._member.hold(self._pacer.too_far_ahead(polled, self._member.fetched_lags(), began))
        if 0 < sum(map(len, polled.values())) < self._settings.batch:
            # Each batch has a fixed cost, so a trickle is given time to gather.
            time.sleep(max(0.0, began + self._settings.linger - time.monotonic()))

    def finish(self) -> None:
        self._outlet.publisher.publish(self._indexer.take_pages(every=True))

    def _process(self, polled: Mapping[Partition, list[Record]]) -> None:
        """Publish, wait for every acknowledgement, and only then commit."""
        with self._metrics.timing("decode"):
            batch = self._decode(polled)
        with self._metrics.timing("match"), self._live.engine() as engine:
            candidates, deliveries = _match(engine, batch, 0, len(batch.documents)), engine.deliveries
        with self._metrics.timing("forward"):
            self._outlet.publisher.publish(self._forwarded(batch, candidates, deliveries) + self._indexer.take_pages())
            self._outlet.reject("document", batch.rejections)
            self._member.commit({partition: records[-1].offset + 1 for partition, records in polled.items()})
        self._metrics.documents.inc(sum(map(len, polled.values())) - len(batch.rejections) - batch.tombstones)
        self._metrics.tombstones.inc(batch.tombstones)
        self._member.note_progress()

    def _decode(self, polled: Mapping[Partition, list[Record]]) -> _Batch:
        batch, decode = _Batch(), self._decoder.decode
        for partition, records in polled.items():
            documents, readable = [], []
            for record in records:
                if record.value is None:
                    batch.tombstones += 1
                    continue
                try:
                    documents.append(decode(record.value, record.source))
                    readable.append(record)
                except Exception as error:
                    batch.rejections.append(Rejection.of(record, error))
            batch.documents += documents
            batch.records += readable
            batch.dates += self._reporter.date(partition, documents, readable)
            self._indexer.add(partition, documents, readable, records[-1].offset + 1)
        return batch

    def _forwarded(
        self, batch: _Batch, candidates: Sequence[Candidate], deliveries: Mapping[str, Delivery]
    ) -> list[Outgoing]:
        now, dates, records = time.time(), batch.dates, batch.records
        dated = [(dates[found.position], arrival(records[found.position], now), found) for found in candidates]
        dated.sort(key=itemgetter(0, 1))  # so that, across partitions, a copy follows its original
        topic = self._names.candidates
        return [
            Outgoing(topic, shard, None, value) for shard, value in pack_candidates(dated, deliveries, self._shards)
        ]

    def _report(self, lags: Offsets | None) -> None:
        records = self._indexer.take_pages() if lags is not None else []
        clock = time.time()
        if (reports := self._reporter.reports(lags)) and (counts := self._partition_counts()):
            value = wire.pack(wire.Reports(clock, counts, reports))
            records += [Outgoing(self._names.candidates, shard, None, value) for shard in range(self._shards)]
        self._outlet.publisher.publish(records)

    def _partition_counts(self) -> dict[str, int] | None:
        """Ask anew for each report, so that no window closes without waiting for a partition that was just added."""
        try:
            with self._cluster.impatient():
                return dict(Counter(partition.topic for partition in self._cluster.partitions(self._names.inputs)))
        except errors.RetriableError:
            return None

    def _take_up(self, partitions: list[Partition]) -> Offsets:
        committed = self._cluster.committed(self._names.group("match"))
        new = [partition for partition in partitions if partition not in committed]
        first = self._cluster.beginnings(new) | {part: self._starts[part] for part in new if part in self._starts}
        offsets = {partition: committed[partition] for partition in partitions if partition in committed} | first
        self._outlet.publisher.publish(self._indexer.take_pages(every=True))
        self._indexer.start(offsets)
        self._reporter, self._pacer = Reporter(partitions, self._settings.idle), Pacer()
        self._first_commit = first
        return offsets


def _match(engine: Engine, batch: _Batch, first: int, end: int) -> list[Candidate]:
    """Halve a batch that is too large for the engine, or that breaks it, until just the documents at fault are left."""
    if end - first <= engine.batch_size:
        try:
            candidates = engine.match(batch.documents[first:end]) if first < end else []
            return [replace(found, position=found.position + first) for found in candidates] if first else candidates
        except Exception as error:
            if end - first == 1:
                engine.match([Document("probe", text="probe")])  # if this fails too, the document is not to blame
                batch.rejections.append(Rejection.of(batch.records[first], error))
                return []
    middle = (first + end) // 2
    return _match(engine, batch, first, middle) + _match(engine, batch, middle, end)


def starting_offsets(cluster: Cluster, settings: Settings) -> Offsets:
    """Apply `start` to the input topics that the group has never read. Partitions added later are read whole."""
    names = Names(settings)
    known = {partition.topic for partition in cluster.committed(names.group("match"))}
    if settings.start != "earliest" and known.issuperset(names.inputs):
        log(logging.INFO, "the group has committed offsets, so `start` has no effect", group=names.group("match"))
    unread = [partition for partition in cluster.partitions(names.inputs) if partition.topic not in known]
    return {} if settings.start == "earliest" else cluster.starts(unread, settings.start)

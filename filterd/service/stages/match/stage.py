"""The match stage: documents in, candidates out to the route partitions of their profiles."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from filterd.core.candidates import NO_CANDIDATES
from filterd.core.memory import release_freed_memory
from filterd.core.records import Delivery, Document
from filterd.documents.dates import epoch_seconds
from filterd.documents.notices import Notices
from filterd.documents.records.envelopes import Deletion
from filterd.engine.engine import Engine, Step
from filterd.engine.steps import BATCH_CHARACTERS, characters_of
from filterd.kafka.failures import Unavailable
from filterd.kafka.structs import Offsets, Outgoing, Partition, Record, arrival_times, runs_by_partition
from filterd.routing.watermarks import Report
from filterd.service import wire
from filterd.service.document_index import Indexer
from filterd.service.input.decoding import decoder_for, document_in, log_notice
from filterd.service.logs import log
from filterd.service.running_model import RunningModel
from filterd.service.settings import DaemonSettings
from filterd.service.stages.loop import StageContext
from filterd.service.stages.match.forwarding import Dated, pack_candidates, shortened, split_by_shard
from filterd.service.stages.match.pacing import Pacer
from filterd.service.stages.match.progress import Deletions, Reporter
from filterd.service.stages.member import Bookmark, Member
from filterd.service.stages.output import REJECTED_BYTES, Rejection, ResultWriter
from filterd.service.topics import Topics


class _Decoded(NamedTuple):
    """What a batch's records hold. Those that are neither documents nor rejected are tombstones."""

    documents: list[Document]
    places: list[int]  # of each document among the records
    rejections: list[Rejection]


class _Run(NamedTuple):
    """Consecutive records that have been matched, and that are published and committed together."""

    records: list[Record]
    readable: list[Record]  # those that hold the step's documents
    step: Step
    rejections: list[Rejection]  # of documents that could not be scored
    deliveries: Mapping[str, Delivery]  # the profiles as the step saw them
    lives: Mapping[str, str]


class MatchStage:
    """`starts` says where to begin in partitions that have no commit. Any other such partition is read whole."""

    def __init__(self, context: StageContext, running: RunningModel, starts: Mapping[Partition, Bookmark]) -> None:
        _, topics, self._settings, self._metrics, _ = context
        self._cluster, self._names, self._running, self._starts = topics.cluster, topics.names, running, starts
        notices = Notices(log_notice, lambda kind: self._metrics.incomplete.labels(kind).inc())
        self._decoder = decoder_for(self._settings, notices)
        self._shards = topics.route_partitions()
        self._record_bytes = topics.record_bytes(self._names.candidates)
        self._writer = ResultWriter(topics, self._metrics)
        self._reporter, self._pacer, self._indexer = Reporter({}, 0, 0), Pacer(), Indexer(self._names.index)
        self._deletions = Deletions()
        self._member = Member(
            context, self._names.inputs, self._take_up, state_of=lambda part: self._reporter.partitions[part].stored()
        )

    def step(self) -> None:
        """Read, match, publish, and only then commit. A crash can thus repeat a record, and cannot lose it."""
        polled, began = self._member.poll(self._settings.batch), time.monotonic()
        if self._member.joining:
            return
        records = list(chain.from_iterable(polled[partition] for partition in sorted(polled)))
        if records:
            decoded = self._decode(records)
            self._reject(records, decoded)
            for run in self._match(records, decoded):
                next_offsets = self._publish(run)  # returns when Kafka has acknowledged every record
                self._member.advance(next_offsets)
                if run.records[-1] is not records[-1]:  # a heavy batch is committed run by run
                    self._member.commit(self._member.reached)
                    self._report()
        self._member.commit_polled()
        self._report()
        self._pace(polled, began)

    def finish(self) -> None:
        last_word = [] if self._member.joining else self._progress_records([], self._member.reached)
        self._writer.publisher.publish(self._indexer.take_pages(every=True) + last_word)

    def _decode(self, records: list[Record]) -> _Decoded:
        documents, places, rejections = [], [], []
        with self._metrics.timing("decode"):
            for place, record in enumerate(records):
                if record.value is None:
                    continue
                try:
                    documents.append(document_in(record, self._decoder))
                    places.append(place)
                except Deletion:
                    continue
                except Unavailable:
                    raise  # the stage begins again from its last commit, until the Schema Registry is back
                except Exception as error:  # a record that breaks something stalls no other
                    rejections.append(Rejection.of(record, error))
        return _Decoded(documents, places, rejections)

    def _reject(self, records: list[Record], decoded: _Decoded) -> None:
        """Publish the records that cannot be read, and count the tombstones."""
        self._writer.reject("document", decoded.rejections)
        self._metrics.tombstones.inc(len(records) - len(decoded.documents) - len(decoded.rejections))

    def _match(self, records: list[Record], decoded: _Decoded) -> Iterator[_Run]:
        """Yield all the records, in a run for each step of the engine."""
        documents, places, _ = decoded
        if not documents:
            yield _Run(records, [], Step(documents, NO_CANDIDATES), [], {}, {})
            return
        if characters_of(documents).max() > BATCH_CHARACTERS:
            _make_room(records)
        self._metrics.drift.observe(documents)
        readable = [records[place] for place in places]
        with self._running.engine() as engine:
            steps = _steps_despite_faults(engine, documents, readable)
        first_record = first_document = 0
        while first_document < len(documents):
            with self._metrics.timing("match"), self._running.guard:
                (step, rejections), deliveries, lives = next(steps), engine.catalogue.deliveries, engine.catalogue.lives
            end_document = first_document + len(step.documents)
            end_record = places[end_document] if end_document < len(documents) else len(records)
            yield _Run(
                records[first_record:end_record],
                readable[first_document:end_document],
                step,
                rejections,
                deliveries,
                lives,
            )
            first_record, first_document = end_record, end_document

    def _publish(self, run: _Run) -> Offsets:
        """Store all that follows from a run of records, and return the offsets after them."""
        with self._metrics.timing("forward"):
            last_records = {partition: run.records[span.stop - 1] for partition, span in runs_by_partition(run.records)}
            shares = list(split_by_shard(self._dated(last_records, run.readable, run.step), self._shards))
            outgoing = [
                Outgoing(self._names.candidates, shard, None, value)
                for shard, share in shares
                for value in pack_candidates(share, run.deliveries, run.lives, self._record_bytes)
            ]
            self._writer.publisher.publish(outgoing + self._indexer.take_pages())
            self._writer.reject("document", run.rejections)
        for shard, share in shares:
            for topic, partition, count in share.counts():
                self._reporter.partitions[Partition(topic, partition)].forwarded[shard] += count
        self._metrics.documents.inc(len(run.readable) - len(run.rejections))
        return {partition: record.offset + 1 for partition, record in last_records.items()}

    def _dated(self, last_records: Mapping[Partition, Record], readable: list[Record], step: Step) -> Dated:
        """Note each partition's documents in its progress and in the index."""
        now, spans = time.time(), dict(runs_by_partition(readable))
        arrivals, last_arrivals = arrival_times(readable, now), arrival_times(last_records.values(), now).tolist()
        times, ids = epoch_seconds(step.documents), [document.id for document in step.documents]
        for (partition, last), last_arrival in zip(last_records.items(), last_arrivals, strict=True):
            span = spans.get(partition, slice(0))
            times[span] = self._reporter.partitions[partition].read(times[span], arrivals[span], last_arrival)
            self._indexer.add(partition, ids[span], readable[span], last.offset + 1)
        ends = [(partition, span.stop) for partition, span in spans.items()]
        return Dated(shortened(step.candidates), times, arrivals, ends)

    def _pace(self, polled: Mapping[Partition, list[Record]], began: float) -> None:
        """Keep a backlog's partitions abreast. Give a trickle time to gather, as each batch has a fixed cost."""
        lags = self._member.fetched_lags()
        self._member.hold(self._pacer.too_far_ahead(polled, lags, began))
        read, waiting = sum(map(len, polled.values())), sum(lags.values())
        if waiting >= self._settings.batch:
            self._running.note_backlog()
        if 0 < read < self._settings.batch and waiting < read:
            time.sleep(max(0.0, began + self._settings.linger - time.monotonic()))

    def _report(self) -> None:
        lags = self._member.survey()
        records = self._indexer.take_pages() if lags is not None else []
        if reports := self._reporter.reports(self._member.reached, lags):
            with suppress(Unavailable), self._cluster.impatient():  # the next tick says as much
                records += self._progress_records(reports, self._member.reached)
        self._writer.publisher.publish(records)

    def _progress_records(
        self, reports: list[Report], offsets: Offsets, rewind_id: str | None = None
    ) -> list[Outgoing]:
        """Count the partitions anew each time, so that no window closes without waiting for one that was just added.

        With a `rewind_id`, which may be empty, the offsets are fresh starts.
        """
        start = (rewind_id is not None, rewind_id or "")
        clock, ids, progress = time.time(), self._member.topic_ids, self._reporter.partitions
        counts = dict(Counter(partition.topic for partition in self._cluster.partitions(self._names.inputs)))
        with self._running.engine() as engine:
            deleted = self._deletions.take(engine.catalogue.lives)

        def record_for(shard: int) -> Outgoing:
            positions = [
                wire.Position(*partition, ids[partition.topic], offset, progress[partition].forwarded[shard], *start)
                for partition, offset in offsets.items()
            ]
            record = wire.Reports(clock, counts, reports, positions, deleted)
            return Outgoing(self._names.candidates, shard, None, wire.pack(record))

        return list(map(record_for, range(self._shards))) if counts and offsets else []

    def _take_up(self, partitions: list[Partition]) -> Offsets:
        bookmarks = self._member.bookmarks(partitions, self._starts)
        offsets = {partition: bookmark.offset for partition, bookmark in bookmarks.items()}
        last_pages = self._indexer.take_pages(every=True)
        self._indexer.start(offsets, self._member.topic_ids)
        self._reporter, self._pacer = Reporter(bookmarks, self._shards, self._settings.idle), Pacer()
        fresh = {partition: bookmark.offset for partition, bookmark in bookmarks.items() if bookmark.state is None}
        rewind_id = max((bookmark.rewind_id for bookmark in bookmarks.values()), default="")
        self._writer.publisher.publish(last_pages + self._progress_records([], fresh, rewind_id))
        return offsets


def _steps_despite_faults(
    engine: Engine, documents: Sequence[Document], records: list[Record]
) -> Iterator[tuple[Step, list[Rejection]]]:
    """Yield the engine's steps. Halve what breaks it, until just the documents at fault are left to reject."""
    done = 0
    try:
        for step in engine.steps(documents):
            done += len(step.documents)
            yield step, []
    except Exception as error:
        if len(documents) - done > 1:
            middle = (done + len(documents)) // 2
            yield from _steps_despite_faults(engine, documents[done:middle], records[done:middle])
            yield from _steps_despite_faults(engine, documents[middle:], records[middle:])
        else:
            engine.match([Document("probe", text="probe")])  # if this fails too, the document is not to blame
            yield Step(documents[done:], NO_CANDIDATES), [Rejection.of(records[done], error)]


def _make_room(decoded: list[Record]) -> None:
    """The tokens of a very long document can take half a gigabyte. Of its record, only a rejection needs any more."""
    for record in decoded:
        record.shorten(REJECTED_BYTES)
    release_freed_memory()


def starting_points(topics: Topics, settings: DaemonSettings) -> dict[Partition, Bookmark]:
    """Apply `start` to the input topics that the group has never read. Partitions added later are read whole."""
    if settings.start == "earliest":
        return {}
    cluster, group = topics.cluster, topics.names.group("match")
    known = {partition.topic for partition in cluster.commits(group)}
    if known.issuperset(topics.names.inputs):
        log(logging.INFO, "the group has committed offsets, so `start` has no effect", group=group)
        return {}
    unread = [topic for topic in topics.names.inputs if topic not in known]
    found, starts = cluster.describe(unread), cluster.starts(cluster.partitions(unread), settings.start)
    return {partition: Bookmark(offset, found[partition.topic].id) for partition, offset in starts.items()}

"""The match stage: documents in, candidates out to the route partitions of their profiles."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain

from filterd.core.candidates import NO_CANDIDATES
from filterd.core.memory import release_freed_memory
from filterd.core.records import Delivery, Document
from filterd.documents.columns.batch import Documents
from filterd.documents.columns.scanned import Lines, ScannedDocuments
from filterd.documents.notices import Notices
from filterd.documents.records.envelopes import Deletion
from filterd.engine.engine import Engine, Step
from filterd.engine.steps import BATCH_CHARACTERS
from filterd.kafka.failures import Unavailable
from filterd.kafka.structs import Offsets, Outgoing, Partition, Record, arrival_times, runs_by_partition
from filterd.routing.watermarks import Report
from filterd.service import wire
from filterd.service.document_index import Indexer
from filterd.service.input.decoding import decoder_for, document_in, log_notice, scanned
from filterd.service.live_model import LiveModel
from filterd.service.logs import log
from filterd.service.settings import DaemonSettings
from filterd.service.stages.loop import StageContext
from filterd.service.stages.match.forwarding import Dated, pack_candidates, shortened, split_by_shard
from filterd.service.stages.match.pacing import Pacer
from filterd.service.stages.match.progress import Deletions, Reporter
from filterd.service.stages.member import Bookmark, Member
from filterd.service.stages.output import REJECTED_BYTES, Rejection, ResultWriter
from filterd.service.topics import Topics


class MatchStage:
    """`starts` says where to begin in partitions that have no commit. Any other such partition is read whole."""

    def __init__(self, context: StageContext, live: LiveModel, starts: Mapping[Partition, Bookmark]) -> None:
        _, topics, self._settings, self._metrics, _ = context
        self._cluster, self._names, self._live, self._starts = topics.cluster, topics.names, live, starts
        notices = Notices(log_notice, lambda kind: self._metrics.incomplete.labels(kind).inc())
        self._decoder = decoder_for(self._settings, notices)
        self._shards = topics.route_partitions()
        self._record_bytes = topics.record_bytes(self._names.candidates)
        self._writer = ResultWriter(topics, self._metrics)
        self._reporter, self._pacer, self._indexer = Reporter({}, 0, 0), Pacer(), Indexer(self._names.index)
        self._deletions = Deletions()
        self._unscored: list[Rejection] = []  # of the step at hand
        self._member = Member(
            context, self._names.inputs, self._take_up, state_of=lambda part: self._reporter.partitions[part].stored()
        )

    def step(self) -> None:
        polled = self._member.poll(self._settings.batch)
        began = time.monotonic()
        if self._member.joining:
            return
        records = list(chain.from_iterable(polled[partition] for partition in sorted(polled)))
        if records:
            self._process(records)
        self._member.commit_polled()
        self._report()
        lags = self._member.fetched_lags()
        self._member.hold(self._pacer.too_far_ahead(polled, lags, began))
        if sum(lags.values()) >= self._settings.batch:
            self._live.note_backlog()
        if 0 < len(records) < self._settings.batch and sum(lags.values()) < len(records):
            # Each batch has a fixed cost, so a trickle is given time to gather.
            time.sleep(max(0.0, began + self._settings.linger - time.monotonic()))

    def finish(self) -> None:
        last_word = [] if self._member.joining else self._progress_records([], self._member.reached)
        self._writer.publisher.publish(self._indexer.take_pages(every=True) + last_word)

    def _process(self, records: list[Record]) -> None:
        """Publish, wait for every acknowledgement, and only then commit. A heavy batch is committed step by step."""
        with self._metrics.timing("decode"):
            documents, places = self._decode(records)
        if not documents:
            self._forward(records, [], Step(documents, NO_CANDIDATES), {}, {})
            return
        if documents.lengths().max() > BATCH_CHARACTERS:
            _make_room(records)
        self._metrics.drift.observe(documents)
        readable = [records[place] for place in places]
        with self._live.engine() as engine:
            steps = self._steps(engine, documents, readable)
        first_record = first_document = 0
        while first_document < len(documents):
            if first_document:
                self._member.commit(self._member.reached)
                self._report()
            with self._metrics.timing("match"), self._live.guard:
                step, deliveries, lives = next(steps), engine.deliveries, engine.lives
            end_document = first_document + len(step.documents)
            end_record = places[end_document] if end_document < len(documents) else len(records)
            own = readable[first_document:end_document]
            self._forward(records[first_record:end_record], own, step, deliveries, lives)
            first_record, first_document = end_record, end_document

    def _decode(self, records: list[Record]) -> tuple[Documents, list[int]]:
        """Return the documents, and the place of each among the records. Reject what cannot be read."""
        try:
            return self._decode_beside(scanned(records, self._decoder), records)
        except Unavailable:
            raise
        except Exception:  # one by one, a record that breaks something is rejected, and stalls no other
            return self._decode_beside(None, records)

    def _decode_beside(self, lines: Lines | None, records: list[Record]) -> tuple[Documents, list[int]]:
        """Decode the records that are not among the ordinary lines."""
        decoded, rejections, decoder = [], [], self._decoder
        for place in range(len(records)) if lines is None else lines.unusual():
            if (record := records[place]).value is not None:
                try:
                    decoded.append((place, document_in(record, decoder)))
                except Deletion:
                    continue
                except Unavailable:
                    raise  # the stage begins again from its last commit, until the Schema Registry is back
                except Exception as error:
                    rejections.append(Rejection.of(record, error))
        if lines is None:
            documents, places = Documents([document for _, document in decoded]), [place for place, _ in decoded]
        else:
            documents = own = ScannedDocuments(lines, decoded)
            places = own.line_numbers.tolist()
        self._writer.reject("document", rejections)
        self._metrics.tombstones.inc(len(records) - len(documents) - len(rejections))
        return documents, places

    def _steps(self, engine: Engine, documents: Documents, records: list[Record]) -> Iterator[Step]:
        """Yield the engine's steps. Halve what breaks it, until just the documents at fault are left to reject."""
        done = 0
        try:
            for step in engine.steps(documents):
                done += len(step.documents)
                yield step
        except Exception as error:
            if len(documents) - done > 1:
                middle = (done + len(documents)) // 2
                yield from self._steps(engine, documents[done:middle], records[done:middle])
                yield from self._steps(engine, documents[middle:], records[middle:])
            else:
                engine.match([Document("probe", text="probe")])  # if this fails too, the document is not to blame
                self._unscored.append(Rejection.of(records[done], error))
                yield Step(documents[done:], NO_CANDIDATES)

    def _forward(
        self,
        records: list[Record],
        readable: list[Record],
        step: Step,
        deliveries: Mapping[str, Delivery],
        lives: Mapping[str, str],
    ) -> None:
        """Publish what follows from a run of records. `readable` are those that hold the step's documents."""
        with self._metrics.timing("forward"):
            last_records = {partition: records[run.stop - 1] for partition, run in runs_by_partition(records)}
            shares = list(split_by_shard(self._dated(last_records, readable, step), self._shards))
            outgoing = [
                Outgoing(self._names.candidates, shard, None, value)
                for shard, share in shares
                for value in pack_candidates(share, deliveries, lives, self._record_bytes)
            ]
            self._writer.publisher.publish(outgoing + self._indexer.take_pages())
            self._writer.reject("document", self._unscored)
        for shard, share in shares:
            for topic, partition, count in share.counts():
                self._reporter.partitions[Partition(topic, partition)].forwarded[shard] += count
        self._metrics.documents.inc(len(readable) - len(self._unscored))
        self._unscored.clear()
        self._member.advance({partition: record.offset + 1 for partition, record in last_records.items()})

    def _dated(self, last_records: Mapping[Partition, Record], readable: list[Record], step: Step) -> Dated:
        """Note each partition's documents in its progress and in the index."""
        now, runs = time.time(), dict(runs_by_partition(readable))
        arrivals, last_arrivals = arrival_times(readable, now), arrival_times(last_records.values(), now).tolist()
        times, ids = step.documents.seconds(), step.documents.every_id()
        for (partition, last), last_arrival in zip(last_records.items(), last_arrivals, strict=True):
            own = runs.get(partition, slice(0))
            times[own] = self._reporter.partitions[partition].read(times[own], arrivals[own], last_arrival)
            self._indexer.add(partition, ids[own], readable[own], last.offset + 1)
        return Dated(shortened(step.candidates), times, arrivals, [(place, run.stop) for place, run in runs.items()])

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
        with self._live.engine() as engine:
            deleted = self._deletions.take(engine.lives)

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

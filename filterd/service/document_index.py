"""An index from document ids to offsets, for feedback that names only an id.

It is written in large pages, apart from the commits, so it has holes: the newest documents, those of a replica that
died, those from before `start`. Each page says what it covers, and a search reads the documents in the holes.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from filterd.core.errors import BadRecord
from filterd.core.records import Document
from filterd.kafka.failures import Unavailable
from filterd.kafka.publisher import Publisher
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Offsets, Outgoing, Partition, Record, arrival_times
from filterd.model.judgements import essentials
from filterd.routing.event_time import CLOCK_SKEW
from filterd.service import wire
from filterd.service.input.decoding import decoder_for, document_in
from filterd.service.topics import Topics

_BYTES_WITH_METADATA = 256 << 10  # of a record; hundreds may be held at once
_PAGE_DOCUMENTS = 4096
_PAGE_SECONDS = 60.0
_LONGEST_SPAN = 2**32 - 1
_decoder = msgspec.msgpack.Decoder(wire.IndexPage)


class _OpenPage(Struct):
    first: int
    end: int
    begun_at: float = 0.0
    hashes: list[int] = []
    offsets: list[int] = []


class Indexer:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._drafts: dict[Partition, _OpenPage] = {}
        self._topic_ids: Mapping[str, str] = {}

    def start(self, offsets: Offsets, topic_ids: Mapping[str, str]) -> None:
        self._topic_ids = topic_ids
        self._drafts = {partition: _OpenPage(offset, offset) for partition, offset in offsets.items()}

    def add(self, partition: Partition, ids: Sequence[str], records: Sequence[Record], end: int) -> None:
        """Note every document of a partition from where the last call ended up to offset `end`."""
        draft = self._drafts[partition]
        if not draft.end < end <= draft.first + _LONGEST_SPAN:  # the reader has jumped; leave a hole
            self._drafts[partition] = _OpenPage(end, end)
            return
        if draft.first == draft.end:
            draft.begun_at = time.monotonic()
        draft.hashes += map(xxh3_64_intdigest, map(str.encode, ids))
        draft.offsets += [record.offset for record in records]
        draft.end = end

    def take_pages(self, every: bool = False) -> list[Outgoing]:
        """Return the pages that are full or old."""
        pages, too_old = [], time.monotonic() - _PAGE_SECONDS
        for partition, draft in self._drafts.items():
            if draft.first < draft.end and (every or len(draft.hashes) >= _PAGE_DOCUMENTS or draft.begun_at < too_old):
                steps = (np.array(draft.offsets, np.int64) - draft.first).astype("<u4").tobytes()
                hashes = np.array(draft.hashes, "<u8").tobytes()
                topic_id = self._topic_ids[partition.topic]
                page = wire.IndexPage(*partition, draft.first, draft.end, hashes, steps, topic_id)
                pages.append(Outgoing(self._topic, 0, None, wire.pack(page)))
                self._drafts[partition] = _OpenPage(draft.end, draft.end)
        return pages


class _Lookup(Struct):
    """What the pages that were read say."""

    places: dict[Partition, set[int]]
    covered: dict[Partition, list[tuple[int, int]]]
    is_whole: bool = False  # every page was read
    is_doubtful: bool = False  # some do not say which topic of that name they were written for


class DocumentFinder:
    """Finds documents by id. `pulse` is called often during a long search."""

    def __init__(
        self,
        topics: Topics,
        publisher: Publisher,
        pulse: Callable[[], None] = lambda: None,
        reader: PartitionReader | None = None,
    ) -> None:
        self._cluster, self._names, self._publisher, self._pulse = topics.cluster, topics.names, publisher, pulse
        self._decoder = decoder_for(topics.settings)
        self._reader = reader or PartitionReader(topics.cluster)
        self._topic_ids: dict[str, str] = {}

    def find(self, ids: Collection[str]) -> dict[str, Document]:
        """Return what learning needs of the newest document that Kafka holds under each id, with a timestamp.

        A long backlog of the match stage is read only for ids that are nowhere else, as nobody has seen its matches.
        """
        if not ids:
            return {}
        self._topic_ids = {name: topic.id for name, topic in self._cluster.describe(self._names.inputs).items()}
        lookup = self._look_up(ids, trust_unmarked=True)
        ends = self._cluster.ends(self._cluster.partitions(self._topic_ids))
        backlogs = self._backlogs(ends)
        found = self._read_documents(ids, lookup, ends | backlogs)
        if (lookup.is_doubtful or backlogs) and (missing := set(ids) - found.keys()):
            found |= self._read_documents(missing, self._look_up(missing, trust_unmarked=False), ends)
        return found

    def _backlogs(self, ends: Offsets) -> Offsets:
        """Return where the match stage is in those partitions in which it is more than a page behind."""
        commits = self._cluster.commits(self._names.group("match"))
        return {part: at.offset for part, at in commits.items() if ends.get(part, 0) - at.offset > _PAGE_DOCUMENTS}

    def _read_documents(self, ids: Collection[str], lookup: _Lookup, ends: Offsets) -> dict[str, Document]:
        beginnings = self._cluster.beginnings(ends)
        newest: dict[str, tuple[tuple[int, int], Document]] = {}
        for partition in ends:
            for record, document in self._likely(partition, range(beginnings[partition], ends[partition]), lookup):
                age = (record.timestamp, record.offset)
                if document.id in ids and (document.id not in newest or newest[document.id][0] <= age):
                    kept = essentials(dated(document, record))
                    if record.size <= _BYTES_WITH_METADATA:
                        kept.meta = document.meta  # for rules, when a profile is tested on the document
                    newest[document.id] = age, kept
        return {doc_id: document for doc_id, (_, document) in newest.items()}

    def _likely(self, partition: Partition, held: range, lookup: _Lookup) -> Iterator[tuple[Record, Document]]:
        """Yield the documents that the pages point to, and those in the holes that could matter."""
        for offset in sorted(offset for offset in lookup.places[partition] if offset in held):
            yield from self._documents(partition, offset, offset + 1)
        # With every id found, only a revision matters, and that can only be after the oldest page that was read.
        oldest = min((first for first, _ in lookup.covered[partition]), default=held.stop)
        for first, end in _holes(lookup.covered[partition], held):
            if lookup.is_whole or first >= oldest:
                yield from self._scan(partition, first, end)

    def _look_up(self, ids: Collection[str], trust_unmarked: bool) -> _Lookup:
        """Read pages, newest first, until every id is found."""
        lookup = _Lookup(defaultdict(set), defaultdict(list))
        missing = {xxh3_64_intdigest(doc_id.encode()) for doc_id in ids}
        for pages in self._pages_backwards():
            wanted = np.fromiter(missing, np.uint64)
            for page in pages:
                if page.topic_id != self._topic_ids.get(page.topic):
                    if page.topic_id or not trust_unmarked:
                        continue
                    lookup.is_doubtful = True
                partition, hashes = Partition(page.topic, page.partition), np.frombuffer(page.hashes, "<u8")
                lookup.covered[partition].append((page.first, page.end))
                for place in np.flatnonzero(np.isin(hashes, wanted)):
                    lookup.places[partition].add(page.first + int(np.frombuffer(page.steps, "<u4")[place]))
                    missing.discard(int(hashes[place]))
            if not missing:
                return lookup
        lookup.is_whole = True
        return lookup

    def _pages_backwards(self) -> Iterator[list[wire.IndexPage]]:
        index = Partition(self._names.index, 0)
        beginning, end, count = self._cluster.beginnings([index])[index], self._cluster.ends([index])[index], 64
        while end > beginning:
            self._pulse()
            pages, first = [], max(beginning, end - count)
            for record in self._reader.read(index, first, end):
                with suppress(BadRecord):
                    pages.append(wire.unpack(record.value, _decoder))
            yield pages
            end, count = first, min(2 * count, 1024)

    def _scan(self, partition: Partition, first: int, end: int) -> Iterator[tuple[Record, Document]]:
        """Read a hole. A long one is indexed on the way, so that it is read only once."""
        indexer = Indexer(self._names.index)
        indexer.start({partition: first}, self._topic_ids)
        for count, (record, document) in enumerate(self._documents(partition, first, end), 1):
            indexer.add(partition, [document.id], [record], record.offset + 1)
            if count % _PAGE_DOCUMENTS == 0:
                self._publisher.publish(indexer.take_pages())
            yield record, document

    def _documents(self, partition: Partition, first: int, end: int) -> Iterator[tuple[Record, Document]]:
        for record in self._reader.read(partition, first, end):
            self._pulse()
            try:
                document = document_in(record, self._decoder)
            except Unavailable:
                raise
            except Exception:
                continue  # the match stage has rejected it
            yield record, document


def dated(document: Document, record: Record) -> Document:
    """Learning puts judgements in the order of their documents' times, so each needs a believable one."""
    arrived = arrival_times([record], time.time()).item()
    if document.timestamp is None or document.timestamp.timestamp() > arrived + CLOCK_SKEW:
        document.timestamp = datetime.fromtimestamp(arrived, UTC)
    return document


def _holes(spans: list[tuple[int, int]], held: range) -> list[tuple[int, int]]:
    holes, reached = [], held.start
    for first, end in [*sorted(spans), (held.stop, held.stop)]:
        if reached < min(first, held.stop):
            holes.append((reached, min(first, held.stop)))
        reached = max(reached, end)
    return holes

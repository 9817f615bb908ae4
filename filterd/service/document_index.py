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
from kafka import TopicPartition
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from filterd.errors import BadRecord
from filterd.inputs.decoding import Decoder
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.kafka.publisher import Outgoing, Publisher
from filterd.kafka.reader import RangeReader
from filterd.records import Document
from filterd.routing.router import CLOCK_SKEW
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.stages.match.forwarding import arrival

_PAGE_DOCUMENTS = 4096
_PAGE_SECONDS = 60.0
_LONGEST_SPAN = 2**32 - 1
_decoder = msgspec.msgpack.Decoder(wire.IndexPage)


class _Draft(Struct):
    first: int
    end: int
    begun_at: float = 0.0
    hashes: list[int] = []
    offsets: list[int] = []


class Indexer:
    def __init__(self, topic: str) -> None:
        self._topic = topic
        self._drafts: dict[Partition, _Draft] = {}

    def start(self, offsets: Mapping[Partition, int]) -> None:
        self._drafts = {partition: _Draft(offset, offset) for partition, offset in offsets.items()}

    def add(self, partition: Partition, documents: Sequence[Document], records: Sequence[Record], end: int) -> None:
        """Note every document of a partition from where the last call ended up to offset `end`."""
        draft = self._drafts[partition]
        if not draft.end < end <= draft.first + _LONGEST_SPAN:  # the reader has jumped; leave a hole
            self._drafts[partition] = _Draft(end, end)
            return
        if draft.first == draft.end:
            draft.begun_at = time.monotonic()
        draft.hashes += [xxh3_64_intdigest(document.id.encode()) for document in documents]
        draft.offsets += [record.offset for record in records]
        draft.end = end

    def take_pages(self, every: bool = False) -> list[Outgoing]:
        """Return the pages that are full or old."""
        pages, too_old = [], time.monotonic() - _PAGE_SECONDS
        for partition, draft in self._drafts.items():
            if draft.first < draft.end and (every or len(draft.hashes) >= _PAGE_DOCUMENTS or draft.begun_at < too_old):
                steps = (np.array(draft.offsets, np.int64) - draft.first).astype("<u4").tobytes()
                hashes = np.array(draft.hashes, "<u8").tobytes()
                page = wire.IndexPage(partition.topic, partition.partition, draft.first, draft.end, hashes, steps)
                pages.append(Outgoing(self._topic, 0, None, wire.pack(page)))
                self._drafts[partition] = _Draft(draft.end, draft.end)
        return pages


class Finder:
    """Finds documents by id. `pulse` is called often during a long search."""

    def __init__(self, cluster: Cluster, publisher: Publisher, pulse: Callable[[], None] = lambda: None) -> None:
        self._cluster, self._publisher, self._pulse = cluster, publisher, pulse
        self._names = Names(cluster.settings)
        self._decoder = Decoder(cluster.settings.aliases)
        self._reader = RangeReader(cluster)

    def find(self, ids: Collection[str]) -> dict[str, Document]:
        """Return the newest document that Kafka holds under each id, with a timestamp."""
        if not ids:
            return {}
        partitions = self._cluster.partitions(self._names.inputs)
        beginnings, ends = self._cluster.beginnings(partitions), self._cluster.ends(partitions)
        places, covered, is_whole = self._search_index(ids)
        hits: list[tuple[Record, Document]] = []
        for partition in partitions:
            held = range(beginnings[partition], ends[partition])
            for offset in sorted(offset for offset in places[partition] if offset in held):
                hits += self._documents(partition, offset, offset + 1)
            holes = _holes(covered[partition], held)
            # With every id found, only a revision matters, and that can only be after the pages that were read.
            for first, end in (
                holes if is_whole else [hole for hole in holes if covered[partition] and hole[1] == held.stop]
            ):
                hits += (hit for hit in self._scan(partition, first, end) if hit[1].id in ids)
        hits.sort(key=lambda hit: (hit[0].timestamp, hit[0].offset))
        return {document.id: dated(document, record) for record, document in hits if document.id in ids}

    def _search_index(
        self, ids: Collection[str]
    ) -> tuple[dict[Partition, set[int]], dict[Partition, list[tuple[int, int]]], bool]:
        """Read pages, newest first. Return the ids' offsets, the spans covered, and whether every page was read."""
        places: dict[Partition, set[int]] = defaultdict(set)
        covered: dict[Partition, list[tuple[int, int]]] = defaultdict(list)
        missing = {xxh3_64_intdigest(doc_id.encode()) for doc_id in ids}
        for pages in self._pages_backwards():
            wanted = np.fromiter(missing, np.uint64)
            for page in pages:
                partition, hashes = TopicPartition(page.topic, page.partition), np.frombuffer(page.hashes, "<u8")
                covered[partition].append((page.first, page.end))
                for place in np.flatnonzero(np.isin(hashes, wanted)):
                    places[partition].add(page.first + int(np.frombuffer(page.steps, "<u4")[place]))
                    missing.discard(int(hashes[place]))
            if not missing:
                return places, covered, False
        return places, covered, True

    def _pages_backwards(self) -> Iterator[list[wire.IndexPage]]:
        index = TopicPartition(self._names.index, 0)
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
        indexer.start({partition: first})
        for count, (record, document) in enumerate(self._documents(partition, first, end), 1):
            indexer.add(partition, [document], [record], record.offset + 1)
            if count % _PAGE_DOCUMENTS == 0:
                self._publisher.publish(indexer.take_pages())
                self._pulse()
            yield record, document

    def _documents(self, partition: Partition, first: int, end: int) -> Iterator[tuple[Record, Document]]:
        for record in self._reader.read(partition, first, end):
            try:
                document = self._decoder.decode(record.value or b"", record.source)
            except Exception:
                continue  # the match stage has rejected it
            yield record, document


def dated(document: Document, record: Record) -> Document:
    """Learning puts judgements in the order of their documents' times, so each needs a believable one."""
    arrived = arrival(record, time.time())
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

"""Reading the input topics' past documents, outside any consumer group."""

import heapq
from collections.abc import Callable, Iterator
from operator import attrgetter

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.records import Document
from filterd.documents.decoding import Decoder
from filterd.documents.records.envelopes import Deletion
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Partition, Record
from filterd.service.document_index import dated
from filterd.service.input.decoding import document_in
from filterd.service.topics import Topics

_HELD_BYTES = 32 << 20  # of all partitions together
_RECORD_OVERHEAD = 200
_BATCH_DOCUMENTS, _BATCH_BYTES = 256, 4 << 20


def batches_since(
    topics: Topics, start: str | float, decoder: Decoder, on_reject: Callable[[str], None]
) -> Iterator[list[Document]]:
    """Yield what came between `start` and now, in the order of the records' timestamps. It commits nothing.

    `start` is "earliest" or a time in epoch seconds. A document with no date gets its record's.
    """
    cluster, inputs = topics.cluster, topics.names.inputs
    partitions = cluster.partitions(inputs)
    if missing := set(inputs) - {partition.topic for partition in partitions}:
        raise FilterdError(f"the topic {min(missing)} does not exist; name the input with --topics")
    firsts, ends, reader = cluster.starts(partitions, start), cluster.ends(partitions), PartitionReader(cluster)
    logs = [_records(reader, part, firsts[part], ends[part], _HELD_BYTES // len(partitions)) for part in partitions]
    batch, size = [], 0
    for record in heapq.merge(*logs, key=attrgetter("timestamp")):
        try:
            if record.value is not None:
                batch.append(dated(document_in(record, decoder), record))
                size += record.size
        except Deletion:
            continue
        except BadRecord as error:
            on_reject(f"{record.topic}:{record.partition}:{record.offset}: {error}")
        if len(batch) >= _BATCH_DOCUMENTS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _records(reader: PartitionReader, partition: Partition, first: int, end: int, room: int) -> Iterator[Record]:
    """The partitions take turns with one reader, so each reads a stretch ahead."""
    while first < end:
        held, size = [], 0
        for record in reader.read(partition, first, end):
            held.append(record)
            size += record.size + _RECORD_OVERHEAD
            if size >= room:
                break
        first = held[-1].offset + 1 if size >= room else end
        yield from held

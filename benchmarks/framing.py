"""What filterd's own reader and writer of Kafka's record batches gain over kafka-python's. It needs no broker.

python -m benchmarks.framing
"""

import random
from functools import partial

from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder

from benchmarks.timing import compare
from filterd.kafka.batches import write_batch
from filterd.kafka.internals import _Fetched
from filterd.kafka.outgoing import packed_bytes

RECORDS, BATCHES = 500, 40
KEY_BYTES, VALUE_BYTES = 32, 800  # about a match's, or a short story's


def write_by_filterd(keys: list[bytes], values: list[bytes]) -> bytes:
    return write_batch(packed_bytes(keys), packed_bytes(values), 0, 1)


def write_by_library(keys: list[bytes], values: list[bytes]) -> bytes:
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    for offset, (key, value) in enumerate(zip(keys, values, strict=True)):
        builder.append(offset, 1, key, value, [])
    return builder.build()


def read(reader: type, batch: bytes) -> None:
    assert len(reader(0, TopicPartition("topic", 0), MemoryRecords(batch)).take(RECORDS)) == RECORDS


def repeatedly(act, *arguments) -> None:
    for _ in range(BATCHES):
        act(*arguments)


def main() -> None:
    bytes(16 << 20)  # once it has freed a large block, as a daemon soon has, malloc keeps its pages
    chance = random.Random(0)
    keys, values = ([chance.randbytes(size) for _ in range(RECORDS)] for size in (KEY_BYTES, VALUE_BYTES))
    print("Writing a record")
    writers = {"filterd": write_by_filterd, "kafka-python": write_by_library}
    compare({name: partial(repeatedly, write, keys, values) for name, write in writers.items()}, RECORDS * BATCHES)
    print("Reading a record")
    batch, readers = write_by_filterd(keys, values), {"filterd": _Fetched, "kafka-python": Fetcher.PartitionRecords}
    compare({name: partial(repeatedly, read, reader, batch) for name, reader in readers.items()}, RECORDS * BATCHES)


if __name__ == "__main__":
    main()

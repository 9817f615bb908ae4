"""Reading the records out of a fetch, in place of kafka-python's own reader.

That one cannot get past a header whose name is not UTF-8, which brokers accept: one careless producer would stall its
partition for good. This one skips the headers, and is much faster.
"""

from collections.abc import Iterator
from typing import Any

from kafka import errors
from kafka.consumer.fetcher import Fetcher
from msgspec import Struct

from filterd.records import Source


class Record(Struct, gc=False):
    topic: str
    partition: int
    offset: int
    timestamp: int  # in milliseconds, or -1
    key: bytes | None
    value: bytes | None

    @property
    def source(self) -> Source:
        return {"topic": self.topic, "partition": self.partition, "offset": self.offset}


def read_lean_records(consumer: Any) -> None:
    """Make a consumer of committed records yield `Record`s."""
    consumer._fetcher.PartitionRecords = _Fetched


class _Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _unpack_records(self, partition: Any, batches: Any, *_: object) -> Iterator[Record]:
        topic, number = partition
        self.bytes_read = batches.size_in_bytes()
        for batch in batches:
            if not batch.validate_crc():
                raise errors.CorruptRecordError(f"a batch of {topic}:{number} fails its checksum")
            if batch.magic < 2:  # written before Kafka 0.11
                records = [Record(topic, number, old.offset, old.timestamp or -1, old.key, old.value) for old in batch]
            else:
                self.leader_epoch = batch.leader_epoch
                records = [] if self._is_hidden(batch) else _parse(batch, topic, number)
            for record in records:
                self.next_fetch_offset = record.offset + 1
                yield record
            if batch.magic >= 2:
                self.next_fetch_offset = batch.next_offset
        self.drain()

    def _is_hidden(self, batch: Any) -> bool:
        """Transaction markers and aborted records are."""
        if batch.has_producer_id():
            self._consume_aborted_transactions_up_to(batch.last_offset)
            if batch.records_count and self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
        return bool(batch.is_control_batch or self._is_batch_aborted(batch))


def _parse(batch: Any, topic: str, partition: int) -> list[Record]:
    iter(batch)  # decompresses it
    data, at, records = bytes(batch._buffer), batch._pos, []
    first_offset, first_timestamp = batch.base_offset, batch.first_timestamp
    appended_at = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    for _ in range(batch.records_count):
        length, start = _varint(data, at)
        later, at = _varint(data, start + 1)
        further, at = _varint(data, at)
        size, at = _varint(data, at)
        key = None if size < 0 else data[at : (at := at + size)]
        size, at = _varint(data, at)
        value = None if size < 0 else data[at : at + size]
        records.append(
            Record(topic, partition, first_offset + further, appended_at or first_timestamp + later, key, value)
        )
        at = start + length
    return records


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the zigzag-coded number at a position, and the position after it."""
    number = data[at]
    if number > 127:
        number, shift = number & 127, 7
        while (byte := data[at := at + 1]) > 127:
            number |= (byte & 127) << shift
            shift += 7
        number |= byte << shift
    return number >> 1 ^ -(number & 1), at + 1

"""How a consumer unpacks what it has fetched.

This overrides private parts of kafka-python. tests/kafka/test_internals.py says which an upgrade has changed.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from kafka import errors
from kafka.consumer.fetcher import Fetcher

from filterd.kafka.batches import read_batch
from filterd.kafka.structs import Offsets, Partition, Record

POLL_BYTES = 4 << 20
"""A poll ends with the record that brings it to so many bytes, counted after decompression."""


class ConsumerInternals:
    """Makes a consumer of committed records yield `Record`s, POLL_BYTES at a time, and tells how far it has come."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        consumer._fetcher.__class__ = _BoundedFetcher

    def positions(self) -> Offsets:
        """Return the offsets to be read next. They are past any transaction markers and aborted records."""
        states = list(self._consumer._subscription.assignment.items())
        return {Partition(*part): position.offset for part, state in states if (position := state.position) is not None}

    def is_receiving(self) -> bool:
        """Tell whether a response has begun to arrive, and is not whole yet."""
        connections = list(self._consumer._manager._conns.values())
        return any(connection.parser and connection.parser._receiving for connection in connections)


class _Fetched(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch."""

    room = POLL_BYTES

    def take(self, most: int) -> list[Record]:
        records, room = [], self.room
        for record in self.record_iterator:
            records.append(record)
            room -= record.size
            if room <= 0 or len(records) == most:
                self.next_fetch_offset = record.offset + 1
                break
        self.room = room
        return records

    def _unpack_records(self, partition: Any, batches: Any, *_: object) -> Iterator[Record]:
        return chain.from_iterable(self._runs_of_records(batches, *partition))

    def _runs_of_records(self, batches: Any, topic: str, number: int) -> Iterator[list[Record]]:
        self.bytes_read = batches.size_in_bytes()
        for batch in batches:
            if not batch.validate_crc():
                raise errors.CorruptRecordError(f"a batch of {topic}:{number} fails its checksum")
            if batch.magic < 2:  # written before Kafka 0.11
                for old in batch:
                    yield [Record(topic, number, old.offset, old.timestamp or -1, old.key, old.value)]
                    self.next_fetch_offset = old.offset + 1
            else:
                self.leader_epoch = batch.leader_epoch
                if not self._is_hidden(batch):
                    yield from read_batch(batch, bytes(memoryview(batch._buffer)[batch._pos :]), topic, number)
                self.next_fetch_offset = batch.next_offset
        self.drain()

    def _is_hidden(self, batch: Any) -> bool:
        """Transaction markers and aborted records are."""
        if batch.has_producer_id():
            self._consume_aborted_transactions_up_to(batch.last_offset)
            if batch.records_count and self._contains_abort_marker(batch):
                self.aborted_producer_ids.discard(batch.producer_id)
        return bool(batch.is_control_batch or self._is_batch_aborted(batch))


class _BoundedFetcher(Fetcher):  # type: ignore[misc]
    PartitionRecords = _Fetched

    def fetched_records(self, *arguments: Any, **options: Any) -> Any:
        self._room = POLL_BYTES
        return super().fetched_records(*arguments, **options)

    def _append(self, drained: Any, part: _Fetched, most: int, update_offsets: bool) -> int:
        """Return how many records were taken. Claiming all that were wanted ends the poll."""
        part.room = self._room
        taken: int = super()._append(drained, part, most, update_offsets)
        self._room = part.room
        return taken if self._room > 0 else most

"""Kafka's record batches: what was written is read, however it unpacks into pieces, and damage is only an error."""

from contextlib import suppress
from itertools import chain
from unittest.mock import patch

from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from filterd.kafka import batches
from filterd.kafka.failures import Unavailable
from tests.fuzz import noise
from tests.fuzz.runner import note


def check(chance):
    def payload():
        return chance.choice([None, b"", chance.randbytes(chance.randrange(200)), b"ab" * chance.randrange(40_000)])

    written = [(chance.randrange(1, 2**45), payload(), payload()) for _ in range(chance.randint(1, 6))]
    builder = DefaultRecordBatchBuilder(2, chance.randrange(5), False, -1, -1, -1, 1 << 30)
    for offset, record in enumerate(written):
        builder.append(offset, *record, [("name", payload())] * chance.randrange(3))
    whole = bytes(builder.build())
    batch, body = DefaultRecordBatch(whole), whole[DefaultRecordBatch.HEADER_STRUCT.size :]
    note(f"codec {batch.compression_type}, {len(body)} bytes")
    with patch.object(batches, "_PIECE_BYTES", chance.choice([7, 100, 5000, 1 << 18])):
        read = chain.from_iterable(batches.read_batch(batch, body, "topic", 0))
        assert [(record.timestamp, record.key, record.value) for record in read] == written
        with suppress(Unavailable):
            assert sum(map(len, batches.read_batch(batch, noise.damaged(chance, body), "topic", 0))) == len(written)

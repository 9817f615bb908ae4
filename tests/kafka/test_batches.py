"""filterd's reader and writer of batches, held to kafka-python's."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder
from kafka.record.default_records import DefaultRecordBatchBuilder

from filterd.kafka import batches
from filterd.kafka.frames import frames_in, varint
from filterd.kafka.internals import POLL_BYTES, _Fetched
from filterd.kafka.outgoing import OutgoingColumns
from filterd.kafka.structs import MAX_RECORD_BYTES, Outgoing

_payloads = st.none() | st.binary(max_size=300) | st.just(b"x" * 20_000) | st.just(b"y" * batches._PIECE_BYTES)


@pytest.fixture(scope="module", autouse=True)
def compiled():
    """Or compiling would count in the peaks of memory."""
    batches.warm_up_batches()


def fetched(written, magic=2, codec=0, first=0):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 30)
    for timestamp, key, value in written:
        builder.append(timestamp, key, value, [("name", b"value")] if magic == 2 else [])
    builder.close()
    return _Fetched(first, TopicPartition("t", 0), MemoryRecords(bytes(builder.buffer())))


@pytest.mark.parametrize(("magic", "codec"), [(1, 0), *((2, codec) for codec in range(5))])
@given(st.lists(st.tuples(st.integers(1, 2**45), _payloads, _payloads), min_size=1, max_size=5), st.integers(0, 5))
def test_what_the_library_writes_is_read_back_from_any_offset(magic, codec, written, first):
    share = fetched(written, magic, codec, first)
    read = [(record.offset, (record.timestamp, record.key, record.value)) for record in share.take(100)]
    assert read == list(enumerate(written))[first:]
    assert share.next_fetch_offset == len(written)


@pytest.mark.parametrize("codec", range(1, 5))
def test_a_batch_is_unpacked_only_as_far_as_it_is_taken(codec):
    share = fetched([(1, None, b"line\n" * 100_000)] * 80, codec=codec)
    tracemalloc.start()
    taken = share.take(100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(taken) == POLL_BYTES // 500_000 + 1 and peak < 3 * POLL_BYTES


def test_a_batch_of_many_tiny_records_becomes_objects_only_as_far_as_it_is_taken():
    share = fetched([(1, None, b"")] * 300_000)
    tracemalloc.start()
    taken = share.take(100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(taken) == 100 and peak < 8 * POLL_BYTES
    assert [record.offset for record in share.record_iterator] == list(range(100, 300_000))


def test_a_record_too_large_to_hold_is_cut_and_the_next_is_whole():
    huge = b"z" * (2 * MAX_RECORD_BYTES)
    share = fetched([(1, b"key", huge), (2, huge, b"value"), (3, None, b"next")], codec=4)
    long_value, long_key, after = share.record_iterator
    assert len(long_value.value) + long_value.cut == len(huge) and long_value.cut > MAX_RECORD_BYTES // 2
    assert long_key.cut and (after.value, after.cut) == (b"next", 0)


@pytest.mark.parametrize("codec", range(5))
@given(st.lists(st.tuples(_payloads, _payloads), min_size=1, max_size=5))
def test_what_is_written_is_read_back_by_the_library(codec, written):
    records = [Outgoing("t", 0, *pair) for pair in written]
    columns = OutgoingColumns.joined([OutgoingColumns.of(part) for part in (records[:2], records[2:])])
    assert list(map(columns.record, range(len(records)))) == records
    (batch,) = MemoryRecords(batches.write_batch(columns.keys, columns.values, codec, 77))
    assert batch.validate_crc() and batch.next_offset == len(written) and not batch.has_producer_id()
    read = [(record.offset, record.timestamp, record.key, record.value) for record in batch]
    assert read == [(offset, 77, *pair) for offset, pair in enumerate(written)]


@given(st.lists(st.tuples(_payloads, _payloads, st.booleans()), max_size=8), st.sampled_from([0, 200]))
def test_any_of_the_records_are_written_byte_for_byte_as_the_library_writes_them(records, repeats):
    records += [(b"key", b"value", True)] * (1 + repeats)  # from 64 on, an offset takes two bytes
    keys, values, is_chosen = zip(*records, strict=True)
    indices = np.flatnonzero(is_chosen)
    chosen = OutgoingColumns.of([Outgoing("t", 0, key, value) for key, value, _ in records]).take(indices)
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    sizes = [builder.append(offset, 77, keys[at], values[at], []).size for offset, at in enumerate(indices.tolist())]
    assert batches.write_batch(chosen.keys, chosen.values, 0, 77) == builder.build()
    assert (chosen.sizes() + batches.RECORD_OVERHEAD >= sizes).all()


@given(st.lists(st.tuples(st.sampled_from(["trace", "é", "n" * 200]), st.none() | st.binary(max_size=200)), max_size=6))
def test_headers_are_those_that_the_library_reads(headers):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1 << 30)
    builder.append(0, 1, None, b"value", headers)
    written, by_name = bytes(builder.build()), {}
    ((theirs,),) = MemoryRecords(written)
    for name, value in theirs.headers:
        by_name.setdefault(name, []).append((value or b"").decode(errors="replace"))
    (record,) = _Fetched(0, TopicPartition("t", 0), MemoryRecords(written)).take(1)
    expected = {name: values if len(values) > 1 else values[0] for name, values in by_name.items()}
    assert batches.read_headers(record.headers) == expected


@given(st.binary(min_size=1, max_size=60))
def test_any_bytes_are_framed_within_themselves(data):
    if varint(data, 0)[0] > 0:
        frames, end = frames_in(data, 20, 0, 0)
        assert frames and 0 < end <= len(data)
        assert all(
            key <= key_end and value <= value_end <= last for _, _, key, key_end, value, value_end, _, last in frames
        )


@given(st.lists(st.tuples(st.binary(max_size=9), st.binary(max_size=9)), min_size=1, max_size=9), st.integers(1, 4))
def test_records_taken_a_few_at_a_time_keep_their_headers_and_the_next_offset(written, step):
    share, read = fetched([(1, *pair) for pair in written]), []
    while share:
        read += share.take(step)
        assert share.next_fetch_offset == len(read)
    assert [(record.key, record.value) for record in read] == written
    assert all(batches.read_headers(record.headers) == {"name": "value"} for record in read)

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record import MemoryRecords, MemoryRecordsBuilder

from filterd.kafka.batches import _Fetched

_payloads = st.none() | st.binary(max_size=300) | st.just(b"x" * 20_000)


@pytest.mark.parametrize(("magic", "codec"), [(1, 0), *((2, codec) for codec in range(5))])
@given(st.lists(st.tuples(st.integers(1, 2**45), _payloads, _payloads), min_size=1, max_size=5), st.integers(0, 5))
def test_what_the_library_writes_is_read_back_from_any_offset(magic, codec, written, first):
    builder = MemoryRecordsBuilder(magic, codec, 1 << 20)
    for timestamp, key, value in written:
        builder.append(timestamp, key, value, [("name", b"value")] if magic == 2 else [])
    builder.close()
    fetched = _Fetched(first, TopicPartition("t", 0), MemoryRecords(bytes(builder.buffer())))
    read = [(record.offset, (record.timestamp, record.key, record.value)) for record in fetched.take()]
    assert read == list(enumerate(written))[first:]
    assert fetched.next_fetch_offset == len(written)

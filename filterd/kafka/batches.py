"""Reading and writing Kafka's record batches, in place of kafka-python's own code. Nothing else knows their format.

By `python -m benchmarks.framing`, a record is written in 0.2 µs against the library's 1.4, which counts where a story
has a hundred matches. It is read in 0.6 µs against 3.3.

The library's reader also unpacks a whole batch at once, which can be a thousand times its size. It cannot get past a
header whose name is not UTF-8, which brokers accept. This one unpacks as it goes, and leaves the headers packed.

tests/kafka/test_batches.py holds both directions to the library's reader and writer.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Container, Iterator
from typing import Any

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c
from kafka.codec import gzip_encode, lz4_encode, snappy_encode, zstd_encode

from filterd.core.splicing import Texts
from filterd.kafka.failures import Unavailable
from filterd.kafka.frames import LONGEST_VARINT, RECORD_OVERHEAD, framed, frames_in, varint
from filterd.kafka.structs import MAX_RECORD_BYTES, Record

__all__ = ["RECORD_OVERHEAD", "read_batch", "read_headers", "warm_up_batches", "write_batch"]

_PIECE_BYTES = 256 << 10
_HEADER = struct.Struct(">qiibI")  # base offset, size, leader's epoch, format, checksum of the rest
_UNCOUNTED_BYTES = 12  # before and of the size
# The codec, the last offset, the first and the last time, the producer, its epoch, the sequence and the count.
_CHECKED_HEADER = struct.Struct(">hiqqqhii")
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_DAMAGE = (IndexError, EOFError, OSError, RuntimeError, zlib.error, zstandard.ZstdError, snappy.UncompressError)


def read_batch(batch: Any, payload: bytes, topic: str, partition: int) -> Iterator[list[Record]]:
    """Yield, in runs, the records of a batch in format 2, whose bytes after the header are `payload`."""
    appended_at = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    firsts, left = (batch.base_offset, batch.first_timestamp), batch.records_count
    try:
        pieces, data = _UNPACKERS[batch.compression_type](payload), b""
        while left > 0:
            data = _extended(data, pieces, LONGEST_VARINT)
            length, start = varint(data, 0)
            if length <= 0:
                raise EOFError
            data, rest = _gather(data, pieces, start + length) if start + length > len(data) else (data, b"")
            frames, end = frames_in(data, left, *firsts)
            records = [
                Record(
                    topic,
                    partition,
                    offset,
                    appended_at or timestamp,
                    None if key < 0 else data[key:key_end],
                    None if value < 0 else data[value:value_end],
                    cut,
                    data[value_end:headers_end],
                )
                for offset, timestamp, key, key_end, value, value_end, cut, headers_end in frames
            ]
            data, left = data[end:] + rest, left - len(records)
            yield records
    except _DAMAGE:
        raise Unavailable(f"the batch at {topic}:{partition}:{batch.base_offset} is damaged") from None


def write_batch(keys: Texts, values: Texts, codec: int, timestamp: int) -> bytes:
    """Return a batch in format 2, of no producer's sequence."""
    payload: bytes | memoryview = framed(keys, values)
    packed = _PACKERS[codec](bytes(payload)) if codec else payload
    codec, payload = (codec, packed) if len(packed) < len(payload) else (0, payload)
    checked = _CHECKED_HEADER.pack(codec, keys.size - 1, timestamp, timestamp, -1, -1, -1, keys.size)
    size = _HEADER.size - _UNCOUNTED_BYTES + len(checked) + len(payload)
    return b"".join([_HEADER.pack(0, size, 0, 2, crc32c(payload, crc32c(checked))), checked, payload])


def read_headers(packed: bytes, in_hex: Container[str] = ()) -> dict[str, str | list[str]]:
    """Return a record's headers as text, with a list for a name that repeats. Those that were cut off are left out."""
    headers: dict[str, Any] = {}
    listed, at = varint(packed, 0)
    for _ in range(listed):
        size, at = varint(packed, at)
        name = packed[at : (at := at + max(size, 0))].decode(errors="replace")
        size, at = varint(packed, at)
        raw = packed[at : (at := at + max(size, 0))]
        value = raw.hex() if name in in_hex else raw.decode(errors="replace")  # text would garble a binary id
        if at > len(packed):
            break
        if name not in headers:
            headers[name] = value
        elif isinstance(headers[name], list):
            headers[name].append(value)
        else:
            headers[name] = [headers[name], value]
    return headers


def warm_up_batches() -> None:
    """Load the kernels, or compile them."""
    frames_in(bytes(framed(Texts.of([0]), Texts.of([0]))), 1, 0, 0)


def _extended(data: bytes, pieces: Iterator[bytes], size: int) -> bytes:
    while len(data) < size and (piece := next(pieces, None)) is not None:
        data += piece
    return data


def _gather(start: bytes, pieces: Iterator[bytes], length: int) -> tuple[bytes, bytes]:
    """Return a record that reaches into later pieces, up to MAX_RECORD_BYTES of it, and what follows it there."""
    kept, size = [start], len(start)
    for piece in pieces:
        if size < MAX_RECORD_BYTES:
            kept.append(piece[: length - size])
        if size + len(piece) >= length:
            return b"".join(kept), piece[length - size :]
        size += len(piece)
    raise EOFError


def _streamed(open_stream: Callable[[Any], Any]) -> Callable[[bytes], Iterator[bytes]]:
    def unpack(payload: bytes) -> Iterator[bytes]:
        with open_stream(io.BytesIO(payload)) as stream:
            while piece := stream.read(_PIECE_BYTES):
                yield piece

    return unpack


def _unpack_snappy(payload: bytes) -> Iterator[bytes]:
    """Java's clients write small blocks, each after its length. Others write one, which grows 22 times at most."""
    if not payload.startswith(_XERIAL_MAGIC):
        yield snappy.decompress(payload)
        return
    at = _XERIAL_HEADER_BYTES
    while at < len(payload):
        start, at = at + 4, at + 4 + int.from_bytes(payload[at : at + 4])
        yield snappy.decompress(payload[start:at])


_PACKERS: list[Callable[[bytes], bytes]] = [bytes, gzip_encode, snappy_encode, lz4_encode, zstd_encode]
_UNPACKERS: list[Callable[[bytes], Iterator[bytes]]] = [  # by the codec's number
    lambda payload: iter([payload]),
    _streamed(gzip.open),
    _unpack_snappy,
    _streamed(lz4.frame.open),
    _streamed(lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)),
]

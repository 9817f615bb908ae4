"""Reading and writing a batch's records, in place of kafka-python's own code, which is several times slower.

Its reader also unpacks a whole batch at once, which can be a thousand times its size. It cannot get past a header
whose name is not UTF-8, which brokers accept. This one unpacks as it goes, and leaves the headers packed.
"""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import lz4.frame
import snappy
import zstandard
from crc32c import crc32c
from kafka.codec import gzip_encode, lz4_encode, snappy_encode, zstd_encode

from filterd.kafka.failures import Unavailable
from filterd.kafka.structs import MAX_RECORD_BYTES, Outgoing, Record

MAX_HEADER_BYTES = 1 << 20

_PIECE_BYTES = 256 << 10
_LONGEST_VARINT = 10
_HEADER = struct.Struct(">qiibI")  # base offset, size, leader's epoch, format, checksum of the rest
_UNCOUNTED_BYTES = 12  # before and of the size
_CHECKED_HEADER = struct.Struct(
    ">hiqqqhii"
)  # codec, last offset, first and last time, producer, epoch, sequence, count
_XERIAL_MAGIC, _XERIAL_HEADER_BYTES = b"\x82SNAPPY\0", 16
_DAMAGE = (IndexError, EOFError, OSError, RuntimeError, zlib.error, zstandard.ZstdError, snappy.UncompressError)


def read_batch(batch: Any, payload: bytes, topic: str, partition: int) -> Iterator[Record]:
    """Yield the records of a batch in format 2, whose bytes after the header are `payload`."""
    first_offset, first_timestamp = batch.base_offset, batch.first_timestamp
    appended_at = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    try:
        pieces, data, at = _UNPACKERS[batch.compression_type](payload), b"", 0
        for _ in range(batch.records_count):
            if at + _LONGEST_VARINT > len(data):
                data, at = _extended(data[at:], pieces, _LONGEST_VARINT), 0
            length, start = _varint(data, at)
            if length <= 0:
                raise EOFError
            record, at = data, start + length
            if at > len(data):
                record, data = _gather(data[start:], pieces, length)
                start = at = 0
            later, place = _varint(record, start + 1)
            further, place = _varint(record, place)
            size, place = _varint(record, place)
            key = None if size < 0 else record[place : (place := place + size)]
            size, place = _varint(record, place) if place < len(record) else (length, place)  # else the key is cut
            value = None if size < 0 else record[place : place + size]
            cut = 0 if value is None else size - len(value)
            timestamp = appended_at or first_timestamp + later
            read = Record(topic, partition, first_offset + further, timestamp, key, value, cut)
            if start + length > place + size + 1 and size >= 0:  # more than a count of no headers follows
                read.headers = record[place + size : min(start + length, place + size + MAX_HEADER_BYTES)]
            del record, value  # they can be large, and this waits here while the record is worked on
            yield read
    except _DAMAGE:
        raise Unavailable(f"the batch at {topic}:{partition}:{first_offset} is damaged") from None


def write_batch(records: Sequence[Outgoing], codec: int, timestamp: int) -> bytes:
    """Return a batch in format 2, of no producer's sequence."""
    parts: list[bytes] = []
    for number, record in zip(map(_zigzag, count()), records, strict=False):
        key, value = record.key, record.value
        start, key_size, value_size = _framing(
            len(number), -1 if key is None else len(key), -1 if value is None else len(value)
        )
        parts += (start, number, key_size, key or b"", value_size, value or b"", b"\0")  # and no headers
    payload = b"".join(parts)
    packed = _PACKERS[codec](payload)
    codec, payload = (codec, packed) if len(packed) < len(payload) else (0, payload)
    checked = _CHECKED_HEADER.pack(codec, len(records) - 1, timestamp, timestamp, -1, -1, -1, len(records))
    size = _HEADER.size - _UNCOUNTED_BYTES + len(checked) + len(payload)
    return b"".join([_HEADER.pack(0, size, 0, 2, crc32c(payload, crc32c(checked))), checked, payload])


def read_headers(packed: bytes) -> dict[str, str | list[str]]:
    """Return a record's headers as text, with a list for a name that repeats. Those that were cut off are left out."""
    headers: dict[str, Any] = {}
    with suppress(IndexError):
        listed, at = _varint(packed, 0)
        for _ in range(listed):
            size, at = _varint(packed, at)
            name = packed[at : (at := at + max(size, 0))].decode(errors="replace")
            size, at = _varint(packed, at)
            value = packed[at : (at := at + max(size, 0))].decode(errors="replace")
            if at > len(packed):
                break
            if name not in headers:
                headers[name] = value
            elif isinstance(headers[name], list):
                headers[name].append(value)
            else:
                headers[name] = [headers[name], value]
    return headers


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


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return the zigzag-coded number at a position, and the position after it."""
    number = data[at]
    if number > 127:
        number, shift = number & 127, 7
        while (byte := data[at := at + 1]) > 127 and shift < 7 * _LONGEST_VARINT:
            number |= (byte & 127) << shift
            shift += 7
        number |= byte << shift
    return number >> 1 ^ -(number & 1), at + 1


@lru_cache(maxsize=1 << 12)
def _framing(number_bytes: int, key_bytes: int, value_bytes: int) -> tuple[bytes, bytes, bytes]:
    """Return a record's length, with no attributes and the batch's own timestamp; and its key's and value's sizes."""
    key_size, value_size = _zigzag(key_bytes), _zigzag(value_bytes)
    length = 3 + number_bytes + len(key_size) + max(key_bytes, 0) + len(value_size) + max(value_bytes, 0)
    return _zigzag(length) + b"\0\0", key_size, value_size


@lru_cache(maxsize=1 << 14)
def _zigzag(number: int) -> bytes:
    rest, coded = number << 1 ^ number >> 63, bytearray()
    while rest > 127:
        coded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*coded, rest])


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

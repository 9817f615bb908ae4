"""Avro's container files, which carry their schema. fastavro's own reader would unpack a block of any size."""

import bz2
import io
import lzma
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import MAX_XZ_MEMORY, CutShort, Unreadable
from filterd.documents.chunks import ReadResult, rejection, results_of
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader

MAX_BLOCK_BYTES = 4 * limits.MAX_DOCUMENT_BYTES

_MAGIC = b"Obj\1"
_SYNC_BYTES, _CHECKSUM_BYTES = 16, 4
_CODECS = ("null", "deflate", "bzip2", "xz", "zstandard", "snappy", "lz4")


def recognise_avro(start: FileStart) -> FormatReader | None:
    return read_avro if start.data.startswith(_MAGIC) else None


def read_avro(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    from fastavro import schemaless_reader as read

    from filterd.documents.records.avro import as_bad_record, parsed_schema, read_records

    stream, schema, number = _Stream(blocks), None, 0
    try:
        if stream.read(len(_MAGIC)) != _MAGIC:
            raise BadRecord("not valid Avro: it does not start as a container file does")
        header: Any = read(stream, {"type": "map", "values": "bytes"})
        codec, sync = header.get("avro.codec", b"null").decode(), stream.read(_SYNC_BYTES)
        if codec not in _CODECS:
            raise BadRecord(f"its codec is {limits.quote(codec)}, and not one of {', '.join(_CODECS)}")
        schema = parsed_schema([header["avro.schema"]], is_repeated=True)
        while stream.has_more():
            count: Any = read(stream, "long")
            block = _unpacked(read(stream, "bytes"), codec)
            if stream.read(_SYNC_BYTES) != sync:
                raise EOFError("a block does not end with the file's marker")
            last = number + count
            try:
                if block is None:
                    raise BadRecord(f"the block unpacks to more than the limit of {MAX_BLOCK_BYTES >> 20} MiB")
                for record in read_records(block, schema, count):
                    number += 1
                    if isinstance(record, dict):
                        yield from results_of(decoder, record, {"file": file, "item": number})
                    else:
                        yield rejection({"file": file, "item": number}, "a document must be an Avro record")
            except BadRecord as error:
                yield rejection({"file": file, "item": number + 1}, f"{error}; its block is skipped, to item {last}")
            number = last
            yield None
    except CutShort:
        raise
    except Exception as error:  # fastavro and the codecs have no one error for damage
        if schema is None:
            raise Unreadable(str(as_bad_record(error))) from None
        raise CutShort(f"the rest cannot be read: {as_bad_record(error)}") from None


def _unpacked(packed: Any, codec: str) -> bytes | None:
    """Return None for a block past the limit, without unpacking more than that."""
    import cramjam
    import lz4.block
    import zstandard

    most, block = MAX_BLOCK_BYTES + 1, packed
    if codec == "deflate":
        block = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
    elif codec == "bzip2":
        block = bz2.BZ2Decompressor().decompress(packed, most)
    elif codec == "xz":
        block = lzma.LZMADecompressor(memlimit=MAX_XZ_MEMORY).decompress(packed, most)
    elif codec == "zstandard":
        block = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(most)
    elif codec == "snappy":  # this and lz4 state the size first
        fits = cramjam.snappy.decompress_raw_len(packed) < most
        return bytes(cramjam.snappy.decompress_raw(packed[:-_CHECKSUM_BYTES])) if fits else None
    elif codec == "lz4":
        return lz4.block.decompress(packed) if int.from_bytes(packed[:4], "little") < most else None
    return block if len(block) < most else None


class _Stream(io.BytesIO):
    """The blocks as a file, which refuses to read a length that damage has made huge."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        super().__init__()
        self._blocks, self._pending = iter(blocks), bytearray()

    def has_more(self, size: int = 1) -> bool:
        while len(self._pending) < size and (block := next(self._blocks, None)) is not None:
            self._pending += block
        return bool(self._pending)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= MAX_BLOCK_BYTES:
            raise CutShort(f"a block is damaged, or is larger than the limit of {MAX_BLOCK_BYTES >> 20} MiB")
        self.has_more(size)
        taken = bytes(self._pending[:size])
        del self._pending[:size]
        return taken

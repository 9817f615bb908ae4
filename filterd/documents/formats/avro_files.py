"""Avro's container files, which carry their schema."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import CutShort, Unreadable
from filterd.documents.chunks import ReadResult, rejection, results_of
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader

MAX_BLOCK_BYTES = 4 * limits.MAX_DOCUMENT_BYTES


def recognise_avro(start: FileStart) -> FormatReader | None:
    return read_avro if start.data.startswith(b"Obj\1") else None


def read_avro(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    for number, record in enumerate(_records(blocks), 1):
        if isinstance(record, dict):
            yield from results_of(decoder, record, {"file": file, "item": number})
        else:
            yield rejection({"file": file, "item": number}, "a document must be an Avro record")


def _records(blocks: Iterable[bytes]) -> Iterator[Any]:
    import fastavro

    from filterd.documents.records.avro import as_bad_record, check_schema

    reader = None
    try:
        reader = fastavro.reader(_Stream(blocks), handle_unicode_errors="replace")
        check_schema([reader.writer_schema, {"type": "array", "items": reader.writer_schema}])  # a block is a list
        yield from reader
    except CutShort:
        raise
    except Exception as error:  # fastavro has no one error for damage
        if reader is None or isinstance(error, BadRecord):
            raise Unreadable(str(as_bad_record(error))) from None
        raise CutShort(f"the rest cannot be read: {as_bad_record(error)}") from None


class _Stream(io.BytesIO):
    """The blocks as a file, which refuses to read a length that damage has made huge."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        super().__init__()
        self._blocks, self._pending = iter(blocks), bytearray()

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= MAX_BLOCK_BYTES:
            raise CutShort(f"a block is damaged, or is larger than the limit of {MAX_BLOCK_BYTES >> 20} MiB")
        while len(self._pending) < size and (block := next(self._blocks, None)) is not None:
            self._pending += block
        taken = bytes(self._pending[:size])
        del self._pending[:size]
        return taken

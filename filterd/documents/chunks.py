"""The units in which documents leave a file."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from filterd.core.errors import BadRecord
from filterd.core.records import Document, Source
from filterd.documents.blocks import BLOCK_BYTES
from filterd.documents.decoding import Decoder, JsonFeed
from filterd.documents.records.envelopes import Deletion
from filterd.documents.records.json_feed import item_record

_MOST_RECORDS = 2000

ReadResult = Document | str | None
"""A record's document, or its rejection as "file:line: cause". None says that the reader is about to wait for input."""


class Chunk(Protocol):
    """A piece of input that can be sent to another process and decoded there."""

    def decode(self) -> "DecodedChunk": ...


class DecodedChunk(NamedTuple):
    """The documents of a chunk, and a message for each record that was rejected."""

    documents: list[Document]
    rejects: list[str]

    def decode(self) -> "DecodedChunk":
        return self


@dataclass
class JsonLines:
    """A chunk of whole lines that are not yet decoded."""

    decoder: Decoder
    file: str
    first_line: int
    data: bytes

    def decode(self) -> DecodedChunk:
        documents, rejects = [], []
        decode, file = self.decoder.decode, self.file
        for number, line in enumerate(io.BytesIO(self.data), self.first_line):
            source: Source = {"file": file, "line": number}
            try:
                documents.append(decode(line, source))
            except BadRecord as error:
                if _is_blank(line):
                    continue
                for result in _results_despite(error, self.decoder, source):
                    if isinstance(result, Document):
                        documents.append(result)
                    else:
                        rejects.append(result)
        return DecodedChunk(documents, rejects)


def _is_blank(line: bytes) -> bool:
    """A byte-order mark, or the mark with which DOS ends a file, is no record either."""
    return not line.decode(errors="replace").strip().strip("\ufeff\x1a")


def results_of(decoder: Decoder, record: bytes | Mapping[str, Any], source: Source) -> Iterator[Document | str]:
    """Yield a record's document or its rejection; nothing for a deletion, and a result for each item of a feed."""
    try:
        yield decoder.decode(record, source) if isinstance(record, bytes) else decoder.from_mapping(record, source)
    except BadRecord as error:
        yield from _results_despite(error, decoder, source)


def _results_despite(error: BadRecord, decoder: Decoder, source: Source) -> Iterator[Document | str]:
    if isinstance(error, JsonFeed):
        for number, item in enumerate(error.feed["items"], 1):
            yield from results_of(decoder, item_record(item, error.feed), source | {"item": number})
    elif not isinstance(error, Deletion):
        yield rejection(source, error)


def rejection(source: Source, cause: object) -> str:
    place = f":{source['line']}" if "line" in source else f": item {source['item']}"
    return f"{source['file']}{place}: {cause}"


class ChunkBuilder:
    """Gathers documents and rejections into chunks of about a block's worth of text."""

    def __init__(self) -> None:
        self._chunk = DecodedChunk([], [])
        self._size = 0

    def add(self, result: Document | str) -> bool:
        """Return whether the chunk is now full."""
        if isinstance(result, str):
            self._chunk.rejects.append(result)
        else:
            self._chunk.documents.append(result)
            self._size += len(result.title) + len(result.html or result.text)
        self._size += BLOCK_BYTES // _MOST_RECORDS
        return self._size >= BLOCK_BYTES

    def flush(self) -> Iterator[DecodedChunk]:
        chunk, self._chunk, self._size = self._chunk, DecodedChunk([], []), 0
        if chunk.documents or chunk.rejects:
            yield chunk

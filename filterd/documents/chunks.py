"""The units in which documents leave a file."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.core.records import Document, Source
from filterd.documents.blocks import BLOCK_BYTES, whole_lines
from filterd.documents.decoding import Decoder

_MOST_RECORDS = 2000

Outcome = Document | str | None
"""A record's document, or its rejection as "file:line: cause". None says that the reader is about to wait for input."""


class Chunk(Protocol):
    """A piece of input that can be sent to another process and decoded there."""

    def decode(self) -> "Batch": ...


class Batch(NamedTuple):
    documents: list[Document]
    rejects: list[str]

    def decode(self) -> "Batch":
        """A batch is a chunk whose decoding is done."""
        return self


@dataclass
class JsonLines:
    decoder: Decoder
    file: str
    first_line: int
    data: bytes

    def decode(self) -> Batch:
        documents, rejects = [], []
        decode, file = self.decoder.decode, self.file
        for number, line in enumerate(io.BytesIO(self.data), self.first_line):
            try:
                documents.append(decode(line, {"file": file, "line": number}))
            except BadRecord as error:
                if line.decode(errors="replace").strip().strip("\ufeff\x1a"):
                    rejects.append(f"{file}:{number}: {error}")
        return Batch(documents, rejects)


def json_lines(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[JsonLines | Outcome]:
    for first, data in whole_lines(blocks):
        yield f"{file}:{first}: {limits.TOO_LARGE}" if data is None else JsonLines(decoder, file, first, data)
        yield None


def outcome_of(read: Callable[[Any, Source], Document], record: object, source: Source) -> Outcome:
    try:
        return read(record, source)
    except BadRecord as error:
        return f"{source['file']}:{source['line']}: {error}"


class Batcher:
    """Gathers outcomes into batches of about a block's worth of text."""

    def __init__(self) -> None:
        self._batch = Batch([], [])
        self._size = 0

    def add(self, outcome: Document | str) -> Iterator[Batch]:
        if isinstance(outcome, str):
            self._batch.rejects.append(outcome)
        else:
            self._batch.documents.append(outcome)
            self._size += len(outcome.title) + len(outcome.html or outcome.text)
        self._size += BLOCK_BYTES // _MOST_RECORDS
        if self._size >= BLOCK_BYTES:
            yield from self.flush()

    def flush(self) -> Iterator[Batch]:
        batch, self._batch, self._size = self._batch, Batch([], []), 0
        if batch.documents or batch.rejects:
            yield batch

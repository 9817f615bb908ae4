"""Documents from files, folders and standard input."""

import os
from collections.abc import Callable, Iterable, Iterator

from filterd.inputs.blocks import read_blocks
from filterd.inputs.chunks import Batch, Chunk, json_lines
from filterd.inputs.decoding import Decoder
from filterd.records import Document

__all__ = ["Batch", "Chunk", "read_chunks", "read_documents"]

Paths = Iterable[str | os.PathLike[str]]


def read_chunks(paths: Paths, decoder: Decoder) -> Iterator[Chunk]:
    for path in [os.fspath(path) for path in paths]:
        yield from json_lines(read_blocks(path), path, decoder)


def read_documents(paths: Paths, decoder: Decoder, on_reject: Callable[[str], None]) -> Iterator[Document]:
    for chunk in read_chunks(paths, decoder):
        batch = chunk.decode()
        for reject in batch.rejects:
            on_reject(reject)
        yield from batch.documents

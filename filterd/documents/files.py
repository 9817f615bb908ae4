"""Documents from files, folders and standard input."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from filterd.core.errors import FilterdError
from filterd.core.records import Document
from filterd.documents.blocks import BLOCK_BYTES, STANDARD_INPUT, CutShort, Unreadable
from filterd.documents.chunks import Chunk, ChunkBuilder, DecodedChunk, JsonLines, ReadResult
from filterd.documents.decoding import Decoder
from filterd.documents.formats.choice import read_file

__all__ = ["Chunk", "DecodedChunk", "read_chunks", "read_documents"]

Paths = Iterable[str | os.PathLike[str]]

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_MAILDIR_FOLDERS = ("cur", "new")
_SMALL_CHUNK_BYTES = BLOCK_BYTES // 4


class _File(NamedTuple):
    path: str
    in_folder: bool = False
    label: str | None = None  # the subfolder that it is under


def read_chunks(paths: Paths, decoder: Decoder) -> Iterator[Chunk]:
    """Stream the documents of every path in order. A missing path is an error before anything is read."""
    names = [os.fspath(path) for path in paths]
    for name in names:
        if name != STANDARD_INPUT:
            os.stat(name)
    return _read_chunks(names, decoder)


def read_documents(paths: Paths, decoder: Decoder, on_reject: Callable[[str], None]) -> Iterator[Document]:
    for chunk in read_chunks(paths, decoder):
        decoded = chunk.decode()
        for reject in decoded.rejects:
            on_reject(reject)
        yield from decoded.documents


def _read_chunks(paths: list[str], decoder: Decoder) -> Iterator[Chunk]:
    builder = ChunkBuilder()  # shared, so that many small files still make full chunks
    for file in _files(paths):
        is_pipe = file.path == STANDARD_INPUT or not os.path.isfile(file.path)
        if is_pipe:
            yield from builder.flush()
        try:
            for item in _read(file, decoder):
                if isinstance(item, JsonLines):
                    yield from builder.flush()
                    yield item
                    continue
                is_due = is_pipe if item is None else builder.add(item)
                if is_due:
                    yield from builder.flush()
        except (FilterdError, OSError):
            yield from builder.flush()
            raise
    yield from builder.flush()


def _read(file: _File, decoder: Decoder) -> Iterator[JsonLines | ReadResult]:
    """Read one file. If it is of no use at all, that stops the job only where the user named it."""
    name = _presentable(file.path)
    try:
        for item in read_file(file.path, name, decoder, file.in_folder):
            if isinstance(item, JsonLines) and file.in_folder and (file.label or len(item.data) < _SMALL_CHUNK_BYTES):
                decoded = item.decode()
                yield from decoded.rejects
                yield from (_labelled(document, file.label) for document in decoded.documents)
            else:
                yield _labelled(item, file.label) if file.label and isinstance(item, Document) else item
    except CutShort as error:
        yield f"{name}: {error}"
    except (Unreadable, OSError) as error:
        fault = f"{name}: {error.strerror if isinstance(error, OSError) else error}"
        if not file.in_folder:
            raise FilterdError(fault) from None
        yield fault


def _labelled(document: Document, label: str | None) -> Document:
    if label and not document.topics:
        document.topics = (label,)
    return document


def _presentable(name: str) -> str:
    """File names need not be valid UTF-8, but ids and labels must."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _files(paths: list[str]) -> Iterator[_File]:
    for path in paths:
        if path != STANDARD_INPUT and os.path.isdir(path):
            yield from _walk(path, None, (os.path.realpath(path),))
        else:
            yield _File(path)


def _walk(folder: str, label: str | None, ancestors: tuple[str, ...]) -> Iterator[_File]:
    names = sorted(os.listdir(folder))
    is_maildir = all(os.path.isdir(os.path.join(folder, name)) for name in _MAILDIR_FOLDERS)
    for name in names:
        path = os.path.join(folder, name)
        if is_maildir:
            yield from _walk_maildir_part(path, name, label, ancestors)
        elif name.startswith((".", "~$")) or name.endswith("~") or name.lower() in _CLUTTER:
            continue
        elif os.path.isdir(path):
            yield from _descend(path, label or _as_label(name), ancestors)
        elif os.path.isfile(path) or not os.path.exists(path):  # a broken link is reported; a pipe would block
            yield _File(path, in_folder=True, label=label)


def _walk_maildir_part(path: str, name: str, label: str | None, ancestors: tuple[str, ...]) -> Iterator[_File]:
    """Mail is in `cur` and `new`, and in folders such as `.Sent`. The rest is unfinished mail and the server's own."""
    if name in _MAILDIR_FOLDERS:
        yield from _descend(path, label, ancestors)
    elif os.path.isdir(os.path.join(path, "cur")):
        yield from _descend(path, label or _as_label(name.removeprefix(".")), ancestors)


def _descend(path: str, label: str | None, ancestors: tuple[str, ...]) -> Iterator[_File]:
    if (real := os.path.realpath(path)) not in ancestors:
        yield from _walk(path, label, (*ancestors, real))


def _as_label(name: str) -> str:
    return unicodedata.normalize("NFC", _presentable(name))

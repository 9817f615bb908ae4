"""A file or a pipe as blocks of bytes, and those as whole lines, in bounded memory."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import select
import stat
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from filterd.core import limits
from filterd.core.errors import FilterdError

BLOCK_BYTES = 1 << 20
STANDARD_INPUT = "-"
MAX_XZ_MEMORY = 200 << 20  # `xz -9` needs 65 MiB, but a file may ask for 4 GiB


class _XzFile(io.BufferedIOBase):
    """As `lzma.open`, which takes no limit on memory."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self._stream = file, lzma.LZMADecompressor(memlimit=MAX_XZ_MEMORY)

    def read1(self, size: int = -1) -> bytes:
        while True:
            if self._stream.eof:  # another may follow, after zeros
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._file.read1()):
                        return b""
                self._stream = lzma.LZMADecompressor(memlimit=MAX_XZ_MEMORY)
            elif not (packed := self._file.read1() if self._stream.needs_input else b"") and self._stream.needs_input:
                raise EOFError("it ends before its end-of-stream marker")
            if piece := self._stream.decompress(packed, size):
                return piece


_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    # After its level, bzip2 has the mark of a block, or of the end where the file is empty.
    **{b"BZh%d%b" % (level, mark): bz2.open for level in range(1, 10) for mark in (b"1AY", b"\x17rE")},
    b"\xfd7zXZ\x00": _XzFile,
}


class Unreadable(FilterdError):
    """A whole file is of no use. The message gives the cause, and the caller adds the file's name."""


class CutShort(FilterdError):
    """The rest of a file cannot be read."""


class Lines(NamedTuple):
    first: int  # the number of the first line
    data: bytes | None  # None stands for one line that is too long to hold


def read_blocks(path: str) -> Iterator[bytes]:
    """Yield a text file's bytes, decompressed, without a byte-order mark. A pipe's are yielded as they arrive."""
    return as_text(read_raw_blocks(path))


def as_text(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop a byte-order mark, and refuse a file that is not text in UTF-8 or the like."""
    first = next(blocks, b"")
    if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unreadable("the file is UTF-16; save it as UTF-8")
    if first.startswith((b"%PDF-", b"PK\x03\x04")) or first.count(0, 0, 256) > 3:
        raise Unreadable("the file is binary, or not UTF-8; save its text as UTF-8")
    yield first.removeprefix(codecs.BOM_UTF8)
    yield from blocks


def read_raw_blocks(path: str) -> Iterator[bytes]:
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(open(path, "rb"))
        if not isinstance(file, io.BufferedReader):
            file = io.BufferedReader(file)
        would_wait = _waiting_test(file)
        start = file.peek(8)
        for magic, decompress in _DECOMPRESSORS.items():
            if start.startswith(magic):
                file = stack.enter_context(decompress(file))
        yield from _gather(file.read1, would_wait)


def _waiting_test(file: io.BufferedReader) -> Callable[[], bool]:
    try:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return lambda: False
    except io.UnsupportedOperation:  # standard input has been replaced by a buffer
        return lambda: False
    return lambda: os.name != "posix" or not select.select([file], [], [], 0)[0]


def _gather(read: Callable[[int], bytes], would_wait: Callable[[], bool]) -> Iterator[bytes]:
    pieces: list[bytes] = []
    size = 0
    damage = None
    try:
        while piece := read(BLOCK_BYTES - size):
            pieces.append(piece)
            size += len(piece)
            if size >= BLOCK_BYTES or would_wait():
                yield b"".join(pieces)
                pieces, size = [], 0
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        damage = error
    if pieces:
        yield b"".join(pieces)
    if damage:
        raise CutShort(f"the file is damaged or cut short, and the rest cannot be read: {damage}")


def whole_content(blocks: Iterable[bytes]) -> bytes:
    """Return all of a file that is one record, or raise Unreadable as soon as it is too large."""
    content = bytearray()
    for block in blocks:
        content += block
        if len(content) > limits.MAX_DOCUMENT_BYTES:
            raise Unreadable(limits.TOO_LARGE.replace("record", "file"))
    return bytes(content)


def whole_lines(blocks: Iterable[bytes]) -> Iterator[Lines]:
    """Regroup blocks so that each ends with a line. A line past the limit is reported at once, and then skipped."""
    number = 1
    pending: list[bytes] = []
    pending_bytes = 0
    skipping = False
    for block in _with_line_feeds(blocks):
        if skipping:
            _, line_end, block = block.partition(b"\n")
            skipping = not line_end
        if end := block.rfind(b"\n") + 1:
            data = b"".join([*pending, memoryview(block)[:end]])
            if len(data) <= limits.MAX_DOCUMENT_BYTES:
                yield Lines(number, data)
            else:  # a line may have passed the limit in the very block that ends it
                for line_number, line in enumerate(io.BytesIO(data), number):
                    yield Lines(line_number, line if len(line) - 1 <= limits.MAX_DOCUMENT_BYTES else None)
            number += _count_lines(data)
            pending, pending_bytes = [], 0
        if not skipping:
            pending.append(block[end:])
            pending_bytes += len(block) - end
        if pending_bytes > limits.MAX_DOCUMENT_BYTES:
            yield Lines(number, None)
            number += 1
            pending, pending_bytes, skipping = [], 0, True
    if pending_bytes:
        yield Lines(number, b"".join(pending))


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # many times faster than `bytes.count`


def _with_line_feeds(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn CRLF, and the lone CR that some spreadsheets write, into LF."""
    after_return = False
    for block in blocks:
        if after_return:
            block = block.removeprefix(b"\n")
        after_return = block.endswith(b"\r")
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines of a file in which any fault is fatal."""
    return decoded_lines(os.fspath(path), read_raw_blocks(os.fspath(path)))


def decoded_lines(name: str, raw_blocks: Iterator[bytes]) -> Iterator[tuple[int, str]]:
    """Likewise for a file's bytes. Errors call it `name`."""
    try:
        for first, data in whole_lines(as_text(raw_blocks)):
            if data is None:
                raise FilterdError(f"{name}:{first}: {limits.TOO_LARGE}")
            for number, line in enumerate(io.BytesIO(data), first):
                try:
                    yield number, line.decode("utf-8-sig") if line.startswith(codecs.BOM_UTF8) else line.decode()
                except UnicodeDecodeError:
                    raise FilterdError(f"{name}:{number}: {limits.NOT_UTF8}") from None
    except (Unreadable, CutShort) as error:
        raise FilterdError(f"{name}: {error}") from None

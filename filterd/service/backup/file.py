"""The backup file: a msgpack map of a format name, a format version, and the records of a log in compressed chunks."""

import io
import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import zstandard

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.progress import Progress
from filterd.core.safe_files import check_replaceable, copy_aside, replacing
from filterd.service.backup.contents import KeyAndValue, LogContents

FORMAT = "filterd-backup"
FORMAT_VERSION = 1

_CHUNK_BYTES = 8 << 20
_HEAD_BYTES = 256  # all but the chunks is within these
_chunk_decoder = msgspec.msgpack.Decoder(list[KeyAndValue])


class _Version(msgspec.Struct):
    format: str
    format_version: int


class _Backup(_Version):
    topic_id: str  # of the log that was copied
    chunks: list[bytes]  # each a zstd frame, with its checksum, of a list of keys and values


def is_backup(file: io.BufferedReader) -> bool:
    return _head_has(file, "format", FORMAT)


def check_destination(path: Path) -> None:
    check_replaceable(path, "backup", is_backup)


def save_backup(contents: LogContents, path: Path, progress: Progress) -> None:
    """A backup of another log is first copied aside, so that a nightly job cannot replace it after Kafka is lost."""
    check_destination(path)
    compress, chunks = zstandard.ZstdCompressor(write_checksum=True).compress, []
    for records in in_chunks(contents.records(_CHUNK_BYTES)):
        chunks.append(compress(msgspec.msgpack.encode(records)))
        progress("compressing, MB", sum(map(len, chunks)) >> 20, None)
    target = path.resolve()
    try:
        with replacing(target, permissions_of=target) as file:
            if not target.exists():
                os.fchmod(file.fileno(), 0o600)  # it has the text of every judged document
            elif _is_of_another_log(target, contents.topic_id):
                message = "the earlier %s is of another topic, or of one that was lost; it is kept as %s"
                logging.getLogger("filterd").warning(message, path, copy_aside(target))
            file.write(msgspec.msgpack.encode(_Backup(FORMAT, FORMAT_VERSION, contents.topic_id, chunks)))
    except OSError as error:
        raise FilterdError(f"{path}: cannot write the backup: {error.strerror}") from error


def load_backup(path: Path, progress: Progress) -> LogContents:
    raw, contents = path.read_bytes(), LogContents()
    try:
        if (version := msgspec.msgpack.decode(raw, type=_Version).format_version) != FORMAT_VERSION:
            raise FilterdError(
                f"{path}: the backup has format version {version}, and this filterd reads versions up to "
                f"{FORMAT_VERSION}; upgrade filterd"
            )
        chunks = msgspec.msgpack.decode(raw, type=_Backup).chunks
        for done, chunk in enumerate(chunks):
            progress("reading the backup", done, len(chunks))
            for key, value in _chunk_decoder.decode(zstandard.ZstdDecompressor().decompressobj().decompress(chunk)):
                contents.add(key, value)
    except (msgspec.DecodeError, zstandard.ZstdError, BadRecord, ValueError, RecursionError) as error:
        raise FilterdError(f"{path}: the backup is damaged ({error}); copy it again, or use an earlier one") from error
    return contents


def in_chunks(records: Iterable[KeyAndValue]) -> Iterator[list[KeyAndValue]]:
    chunk, size = [], 0
    for key, value in records:
        chunk.append((key, value))
        size += len(key) + len(value)
        if size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _is_of_another_log(target: Path, topic_id: str) -> bool:
    with target.open("rb") as file:
        return is_backup(file) and not _head_has(file, "topic_id", topic_id)


def _head_has(file: io.BufferedReader, key: str, value: str) -> bool:
    return msgspec.msgpack.encode({key: value})[1:] in file.peek(_HEAD_BYTES)[:_HEAD_BYTES]

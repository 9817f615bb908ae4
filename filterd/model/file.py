"""The model file: one msgpack map of a format name, a format version, a checksum and the model. It is only data."""

import io
import logging
import os
from collections.abc import Container
from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash
from msgspec.structs import replace

from filterd.core.errors import FilterdError
from filterd.core.memory import collection_paused
from filterd.core.records import Judgement
from filterd.core.safe_files import check_replaceable, copy_aside, replacing
from filterd.model.arrays import decoder_of, encode
from filterd.model.migration import migrated_model
from filterd.model.schema import Model, check_numbers

FORMAT = "filterd-model"
FORMAT_VERSIONS = (1, 2, 3)
MAX_MODEL_BYTES = 4 << 30

_Content = TypeVar("_Content")


class _Envelope(msgspec.Struct):
    format: str
    format_version: int
    checksum: str = ""  # optional, so that a later format is told by its version and not by what it lacks
    model: msgspec.Raw = msgspec.Raw()


class _JudgementsOnly(msgspec.Struct):
    judgements: dict[str, list[Judgement]] = {}


def versioned(model: Model) -> Model:
    """Name a model after its content."""
    return replace(model, version=_envelope_of(model).checksum)


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuse a place where a model cannot go, or would take the place of something else."""
    check_replaceable(path, "model", is_model)


def save_model(
    model: Model, path: str | os.PathLike[str], *, superseded: Container[tuple[str, str]] = ()
) -> Path | None:
    """Write the model so that a reader, or a crash, finds either the old file or the whole new one.

    No judgement is lost. If the old file has any that the model lacks, or cannot be read, it is first copied beside
    itself; the copy's name is logged and returned. `superseded` has the profile and document id of judgements that the
    user has since changed or withdrawn, which need no copy.
    """
    check_destination(path)
    target = Path(path).resolve()
    reason = _reason_to_keep(target, model, superseded)
    envelope = _envelope_of(model)
    _check_size(path, len(envelope.model))
    # The model is the map's last value, so it can follow the rest without being copied into one buffer with it.
    head = msgspec.msgpack.encode(replace(envelope, model=msgspec.Raw()))
    backup = None
    try:
        with replacing(target, permissions_of=target) as file:
            file.writelines((head, envelope.model))
            if reason:
                backup = copy_aside(target)
                logging.getLogger("filterd").warning("the earlier %s %s; it is kept as %s", path, reason, backup)
    except OSError as error:
        raise FilterdError(f"{path}: cannot write the model: {error.strerror}") from error
    return backup


@collection_paused()
def load_model(path: str | os.PathLike[str]) -> Model:
    model, envelope = _read(path, Model)
    model.version = envelope.checksum
    return migrated_model(model) if envelope.format_version < 3 else model


def _read(path: str | os.PathLike[str], kind: type[_Content]) -> tuple[_Content, _Envelope]:
    """Return the model, or the part of it that `kind` has, and the envelope that it came in."""
    try:
        _check_size(path, os.stat(path).st_size)
        with open(path, "rb") as file:
            if not is_model(file):
                raise FilterdError(f"{path}: not a filterd model; make one with `filterd train`")
            envelope = msgspec.msgpack.decode(file.read(), type=_Envelope)
        if envelope.format_version not in FORMAT_VERSIONS:
            raise FilterdError(
                f"{path}: the model has format version {envelope.format_version}, and this filterd reads versions "
                f"up to {FORMAT_VERSIONS[-1]}; upgrade filterd"
            )
        if xxhash.xxh3_64_hexdigest(envelope.model) != envelope.checksum:
            raise msgspec.DecodeError("its checksum does not match")
        content = decoder_of(kind).decode(envelope.model)
        if isinstance(content, Model):
            check_numbers(content)
        return content, envelope
    except OSError as error:
        raise FilterdError(f"{path}: cannot read the model: {error.strerror}") from error
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise FilterdError(
            f"{path}: the model is damaged ({error}); copy it again, or train a new one, which will lack its judgements"
        ) from error


def _reason_to_keep(target: Path, model: Model, superseded: Container[tuple[str, str]]) -> str | None:
    if not target.exists() or not target.stat().st_size:
        return None
    try:
        earlier, _ = _read(target, _JudgementsOnly)
    except FilterdError:
        return "cannot be read, and may hold judgements"
    lost = 0
    for name, judgements in earlier.judgements.items():
        kept = set(map(_verdict, model.judgements.get(name, ())))
        lost += sum(_verdict(one) not in kept and (name, one.document.id) not in superseded for one in judgements)
    return f"has {lost:,} judgement{'s' * (lost > 1)} that the new one lacks" if lost else None


def _verdict(judgement: Judgement) -> tuple[str, str, str, bool]:
    return judgement.document.id, judgement.document.title, judgement.document.text, judgement.relevant


def is_model(file: io.BufferedReader) -> bool:
    return msgspec.msgpack.encode({"format": FORMAT})[1:] in file.peek(64)[:64]


def _envelope_of(model: Model) -> _Envelope:
    body = encode(replace(model, version=""))
    return _Envelope(FORMAT, model.format_version, xxhash.xxh3_64_hexdigest(body), msgspec.Raw(body))


def _check_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise FilterdError(f"{path}: a model may have {MAX_MODEL_BYTES >> 30} GiB, and this has {size / 2**30:.1f}")

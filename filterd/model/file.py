"""The model file: one msgpack map of a format name, a format version, a checksum and the model. It is only data."""

import io
import os
import stat
import uuid
from pathlib import Path

import msgspec
import xxhash
from msgspec.structs import replace

from filterd.errors import FilterdError
from filterd.model.schema import Model

FORMAT = "filterd-model"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 4 << 30


class _Envelope(msgspec.Struct):
    format: str
    format_version: int
    checksum: str = ""  # optional, so that a later format is told by its version and not by what it lacks
    model: msgspec.Raw = msgspec.Raw()


def versioned(model: Model) -> Model:
    """Name a model after its content."""
    return replace(model, version=_envelope_of(model).checksum)


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuse a place where a model cannot go, or would take the place of something else."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FilterdError(f"{path}: cannot write the model: the folder does not exist")
    if target.exists() and not target.is_file():
        raise FilterdError(f"{path}: cannot write the model: it is not a regular file")
    if target.exists() and target.stat().st_size:
        with target.open("rb") as file:
            if not _starts_like_a_model(file):
                raise FilterdError(f"{path}: not a filterd model, so it is not overwritten; remove it first")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the model so that a reader, or a crash, finds either the old file or the whole new one."""
    check_destination(path)
    envelope = _envelope_of(model)
    _check_size(path, len(envelope.model))
    # The model is the map's last value, so it can follow the rest without being copied into one buffer with it.
    head = msgspec.msgpack.encode(replace(envelope, model=msgspec.Raw()))
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            file.writelines((head, envelope.model))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise FilterdError(f"{path}: cannot write the model: {error.strerror}") from error
    finally:
        draft.unlink(missing_ok=True)


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        _check_size(path, os.stat(path).st_size)
        with open(path, "rb") as file:
            if not _starts_like_a_model(file):
                raise FilterdError(f"{path}: not a filterd model; make one with `filterd train`")
            envelope = msgspec.msgpack.decode(file.read(), type=_Envelope)
        if envelope.format_version != FORMAT_VERSION:
            raise FilterdError(
                f"{path}: the model has format version {envelope.format_version}, and this filterd reads version "
                f"{FORMAT_VERSION}; upgrade filterd or train the model again"
            )
        if xxhash.xxh3_64_hexdigest(envelope.model) != envelope.checksum:
            raise msgspec.DecodeError("its checksum does not match")
        model = msgspec.msgpack.decode(envelope.model, type=Model)
    except OSError as error:
        raise FilterdError(f"{path}: cannot read the model: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise FilterdError(f"{path}: the model is damaged ({error}); copy or train it again") from error
    model.version = envelope.checksum
    return model


def _starts_like_a_model(file: io.BufferedReader) -> bool:
    return msgspec.msgpack.encode({"format": FORMAT})[1:] in file.peek(64)[:64]


def _envelope_of(model: Model) -> _Envelope:
    body = msgspec.msgpack.encode(replace(model, version=""))
    return _Envelope(FORMAT, FORMAT_VERSION, xxhash.xxh3_64_hexdigest(body), msgspec.Raw(body))


def _check_size(path: str | os.PathLike[str], size: int) -> None:
    if size > MAX_MODEL_BYTES:
        raise FilterdError(f"{path}: a model may have {MAX_MODEL_BYTES >> 30} GiB, and this has {size / 2**30:.1f}")

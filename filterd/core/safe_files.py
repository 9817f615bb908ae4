"""Replacing a file so that a reader, or a crash, finds either the old one or the whole new one."""

import hashlib
import io
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filterd.core.errors import FilterdError


def check_replaceable(path: str | os.PathLike[str], kind: str, is_of_kind: Callable[[io.BufferedReader], bool]) -> None:
    """Refuse a place where a file of this kind cannot go, or would take the place of something else."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FilterdError(f"{path}: cannot write the {kind}: the folder does not exist")
    if target.exists() and not target.is_file():
        raise FilterdError(f"{path}: cannot write the {kind}: it is not a regular file")
    if target.exists() and target.stat().st_size:
        with target.open("rb") as file:
            if not is_of_kind(file):
                raise FilterdError(f"{path}: not a filterd {kind}, so it is not overwritten; choose another name")


@contextmanager
def replacing(target: Path, permissions_of: Path) -> Iterator[io.BufferedWriter]:
    """Yield a draft, which takes the target's place once it is whole and on disk."""
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        with draft.open("xb") as file:
            if permissions_of.exists():
                shutil.copymode(permissions_of, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def copy_aside(target: Path) -> Path:
    """Return the copy. Its name follows from the content, so one copy never replaces a different one."""
    with target.open("rb") as earlier:
        digest = hashlib.file_digest(earlier, "sha256").hexdigest()[:12]
        copy = target.with_name(f"{target.name}.{digest}.bak")
        earlier.seek(0)
        with replacing(copy, permissions_of=target) as file:
            shutil.copyfileobj(earlier, file)
    return copy

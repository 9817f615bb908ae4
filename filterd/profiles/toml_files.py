"""A folder of TOML files to Profiles."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Callable
from typing import Any

from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.core.progress import Progress, quiet
from filterd.core.records import Document
from filterd.documents.blocks import read_lines
from filterd.documents.decoding import Decoder
from filterd.documents.files import read_documents
from filterd.profiles.profile import Profile
from filterd.profiles.validation import ProfileErrors, profile_of
from filterd.profiles.watch_files import read_watch_list

MAX_PROFILE_BYTES = 4 << 20


def load_profiles(
    folder: str | os.PathLike[str], decoder: Decoder, on_reject: Callable[[str], None], progress: Progress = quiet
) -> list[Profile]:
    """Load a folder's profiles in order of name, or the one in a file. Raise ProfileErrors with the faults of all.

    `on_reject` hears of each example that cannot be read.
    """
    examples = _ExampleReader(decoder, on_reject)
    profiles: dict[str, Profile] = {}
    faults = []
    paths = _profile_files(folder)
    for done, path in enumerate(paths):
        progress("profiles", done, len(paths))
        name = unicodedata.normalize("NFC", os.path.splitext(os.path.basename(path))[0])
        try:
            if name in profiles:
                raise FilterdError(f"another file is the profile {quote(name)} too")
            profiles[name] = _load(name, path, examples)
        except ProfileErrors as error:
            faults += [f"{path}: {fault}" for fault in error.faults]
        except FilterdError as error:
            faults.append(str(error) if str(error).startswith(path) else f"{path}: {error}")
        except OSError as error:
            faults.append(f"{path}: {error.strerror}")
    if faults:
        raise ProfileErrors(faults)
    return [profiles[name] for name in sorted(profiles)]


def _profile_files(folder: str | os.PathLike[str]) -> list[str]:
    if os.path.isfile(folder):
        return [os.fspath(folder)]
    names = (name for name in os.listdir(folder) if name.lower().endswith(".toml") and not name.startswith("."))
    return [os.path.join(folder, name) for name in sorted(names)]


class _ExampleReader:
    """Reads files of examples, once each however many profiles share them."""

    def __init__(self, decoder: Decoder, on_reject: Callable[[str], None]) -> None:
        self._decoder = decoder
        self._on_reject = on_reject
        self._read: dict[str, list[Document]] = {}

    def read(self, folder: str, names: str | list[str]) -> list[Document]:
        documents = []
        for name in [names] if isinstance(names, str) else names:
            path = _beside(folder, name)
            if path not in self._read:
                self._read[path] = list(read_documents([path], self._decoder, self._on_reject))
            if not self._read[path]:
                raise FilterdError(f"{path} holds no readable documents")
            documents += self._read[path]
        return documents


def _load(name: str, path: str, examples: _ExampleReader) -> Profile:
    def documents(names: str | list[str]) -> list[Document]:
        return examples.read(os.path.dirname(path), names)

    def rows(name: str, columns: list[str | int]) -> list[list[str]]:
        return read_watch_list(_beside(os.path.dirname(path), name), columns)

    return profile_of(name, _read_keys(path), documents, rows)


def _beside(folder: str, name: str) -> str:
    if not name.strip() or "\0" in name:
        raise FilterdError(f"{quote(name)} is not the name of a file")
    return os.path.join(folder or os.curdir, os.path.expanduser(name))


def _read_keys(path: str) -> dict[str, Any]:
    if os.path.getsize(path) > MAX_PROFILE_BYTES:
        raise FilterdError(f"the file is larger than the limit of {MAX_PROFILE_BYTES >> 20} MiB")
    text = "".join(line for _, line in read_lines(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; TOML needs straight quotes, not curly ones" if re.search(r"[=\[,]\s*[“”„‘’]", text) else ""
        raise FilterdError(f"not valid TOML: {error}{hint}") from None

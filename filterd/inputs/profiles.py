"""A folder of TOML files to Profiles."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Callable
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from filterd.errors import FilterdError
from filterd.inputs.blocks import read_lines
from filterd.inputs.decoding import Decoder
from filterd.inputs.files import read_documents
from filterd.inputs.limits import quote
from filterd.inputs.times import parse_duration
from filterd.profile import Aim, Method, PhraseMatching, Profile, Settings
from filterd.progress import Progress, quiet
from filterd.records import Delivery, Document
from filterd.rules.syntax import parse_rule

MAX_PROFILE_BYTES = 4 << 20
MAX_TOP_K = 10_000

_LONGEST_ROUTE = 249 - len(".digests")  # Kafka's limit holds for the route's digest topic too
_ROUTE = re.compile(rf"(?!__|\.\.?$)[a-zA-Z0-9._-]{{1,{_LONGEST_ROUTE}}}")
_DEFAULTS = Delivery()


class ProfileErrors(FilterdError):
    """Every fault of a folder of profiles, each as "file: cause"."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__(faults[0] if len(faults) == 1 else "\n  ".join([f"{len(faults):,} faults:", *faults]))
        self.faults = faults


class _File(Struct, forbid_unknown_fields=True):
    """The keys of a profile file."""

    description: str = ""
    keywords: list[str] = []
    examples: str | list[str] = []
    counterexamples: str | list[str] = []
    rule: str | None = None
    always: str | None = None
    method: Method | None = None
    phrase_matching: PhraseMatching = Settings().phrase_matching
    target_precision: Annotated[float, Meta(gt=0, le=1)] | None = None
    target_recall: Annotated[float, Meta(gt=0, le=1)] | None = None
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    half_life: str | float | None = None
    route: str | None = None
    top_k: Annotated[int, Meta(ge=1, le=MAX_TOP_K)] = _DEFAULTS.top_k
    window: str | float = _DEFAULTS.window
    cap: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    cap_period: str | float | None = None
    duplicates: Literal["mark", "drop"] = "mark"


_EXPECTED = {
    "description": "a string",
    "keywords": 'a list of strings, like ["wheat", "export subsidy"]',
    **dict.fromkeys(("examples", "counterexamples"), "the name of a file or folder, or a list of them"),
    **dict.fromkeys(("rule", "always"), "a rule in a string, like 'wheat AND NOT beer'"),
    "method": "one of " + ", ".join(get_args(Method)),
    "phrase_matching": "one of " + ", ".join(get_args(PhraseMatching)),
    **dict.fromkeys(("target_precision", "target_recall"), "a number above 0 and up to 1, without quotes"),
    "threshold": "a number from 0 to 1, without quotes",
    **dict.fromkeys(("half_life", "window", "cap_period"), 'a duration, like "90m" or "7d"'),
    "route": "the name of a Kafka topic",
    "top_k": f"a whole number from 1 to {MAX_TOP_K}, without quotes",
    "cap": "a whole number from 1 to a billion, without quotes",
    "duplicates": '"mark" or "drop"',
}


def load_profiles(
    folder: str | os.PathLike[str], decoder: Decoder, on_reject: Callable[[str], None], progress: Progress = quiet
) -> list[Profile]:
    """Load a folder's profiles in order of name, or the one in a file. Raise ProfileErrors with the faults of all.

    `on_reject` hears of each example that cannot be read.
    """
    examples = _Examples(decoder, on_reject)
    profiles: dict[str, Profile] = {}
    faults = []
    paths = _profile_files(folder)
    for done, path in enumerate(paths):
        progress("profiles", done, len(paths))
        name = unicodedata.normalize("NFC", os.path.splitext(os.path.basename(path))[0])
        try:
            if name in profiles:
                raise FilterdError(f"another file is the profile {quote(name)} too")
            if not name.isprintable():
                raise FilterdError("a profile's name must be printable UTF-8 text; rename the file")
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


class _Examples:
    """Reads files of examples, once each however many profiles share them."""

    def __init__(self, decoder: Decoder, on_reject: Callable[[str], None]) -> None:
        self._decoder = decoder
        self._on_reject = on_reject
        self._read: dict[str, list[Document]] = {}

    def read(self, folder: str, names: str | list[str]) -> list[Document]:
        documents = []
        for name in [names] if isinstance(names, str) else names:
            if not name.strip() or "\0" in name:
                raise FilterdError(f"{quote(name)} is not the name of a file")
            path = os.path.join(folder or os.curdir, os.path.expanduser(name))
            if path not in self._read:
                self._read[path] = list(read_documents([path], self._decoder, self._on_reject))
            if not self._read[path]:
                raise FilterdError(f"{path} holds no readable documents")
            documents += self._read[path]
        return documents


def _load(name: str, path: str, examples: _Examples) -> Profile:
    file = _read_keys(path)
    faults = _conflicts(file)

    def checked(key: str, read: Callable[[Any], Any]) -> Any:
        try:
            return None if (value := getattr(file, key)) is None else read(value)
        except FilterdError as error:
            faults.append(f"{key}: {error}")
        except OSError as error:
            faults.append(f"{key}: {error.filename}: {error.strerror}")

    def documents(names: str | list[str]) -> list[Document]:
        return examples.read(os.path.dirname(path), names)

    checked("rule", parse_rule)
    checked("always", parse_rule)
    delivery = Delivery(
        route=checked("route", _route),
        top_k=file.top_k,
        window=checked("window", _period),
        cap=file.cap,
        cap_period=checked("cap_period", _period) or _DEFAULTS.cap_period,
        drop_duplicates=file.duplicates == "drop",
    )
    settings = Settings(
        description=file.description.strip(),
        keywords=tuple(dict.fromkeys(filter(None, map(str.strip, file.keywords)))),
        rule=file.rule,
        always=file.always,
        method=file.method,
        phrase_matching=file.phrase_matching,
        aim=_aim(file),
        threshold=file.threshold,
        half_life=checked("half_life", _period),
        delivery=delivery,
    )
    profile = Profile(name, settings, checked("examples", documents), checked("counterexamples", documents))
    if faults:
        raise ProfileErrors(faults)
    return profile


def _read_keys(path: str) -> _File:
    if os.path.getsize(path) > MAX_PROFILE_BYTES:
        raise FilterdError(f"the file is larger than the limit of {MAX_PROFILE_BYTES >> 20} MiB")
    text = "".join(line for _, line in read_lines(path))
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; TOML needs straight quotes, not curly ones" if re.search(r"[=\[,]\s*[“”„‘’]", text) else ""
        raise FilterdError(f"not valid TOML: {error}{hint}") from None
    try:
        return msgspec.convert(table, _File)
    except msgspec.ValidationError:
        raise ProfileErrors([fault for key in table if (fault := _key_fault(key, table[key]))]) from None


def _key_fault(key: str, value: object) -> str | None:
    if key not in _EXPECTED:
        close = difflib.get_close_matches(key.lower(), _EXPECTED, n=1)
        advice = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_EXPECTED)}"
        return f"unknown key {quote(key)}; {advice}"
    try:
        msgspec.convert({key: value}, _File)
    except msgspec.ValidationError:
        return f"{key}: expected {_EXPECTED[key]}, but found {quote(value)}"
    return None


def _conflicts(file: _File) -> list[str]:
    faults = []
    aims = [key for key in ("target_precision", "target_recall", "threshold") if getattr(file, key) is not None]
    if len(aims) > 1:
        faults.append(f"{' and '.join(aims)} each set the threshold; keep one")
    if file.cap_period is not None and file.cap is None:
        faults.append("cap_period has no effect without cap")
    return faults


def _aim(file: _File) -> Aim:
    if file.target_precision is not None:
        return Aim("precision", file.target_precision)
    return Aim() if file.target_recall is None else Aim("recall", file.target_recall)


def _route(name: str) -> str:
    if not _ROUTE.fullmatch(name):
        raise FilterdError(
            f"{quote(name)} cannot be a Kafka topic; use up to {_LONGEST_ROUTE} ASCII letters, digits, dots, hyphens "
            "and underscores, and do not start with two underscores"
        )
    return name


def _period(value: str | float) -> float:
    seconds = parse_duration(value)
    if seconds < 1:
        raise FilterdError(f"{quote(value)} is shorter than a second")
    return seconds

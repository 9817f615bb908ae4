"""Declaring a setting: its default, its help, and the reader that checks a value from a flag, a variable or a file.

A reader raises ValueError with words that follow the setting's name. The command line builds its flags from these
declarations, so this module imports nothing slow.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import Field, field
from pathlib import Path
from typing import Any

from filterd.core.durations import parse_duration
from filterd.core.errors import FilterdError

FIELD_FORM = "KEY=FIELD, as in post.message=text"  # of `--field`
WHOLE_PAGES_HELP = "Match all the visible text of a web page, and not only its article."
INCLUDABLE = ("snippet", "document")
INCLUDE_HELP = "Matches also carry a highlighted passage, or the whole record."

_SWITCH_WORDS = {**dict.fromkeys(("true", "yes", "on", "1"), True), **dict.fromkeys(("false", "no", "off", "0"), False)}


def setting(default: Any, read: Callable[[object], Any], metavar: str, help: str, flag: str = "") -> Any:
    return field(default=default, metadata={"read": read, "metavar": metavar, "help": help, "flag": flag})


def flag_of(declared: Field[Any]) -> str:
    return str(declared.metadata.get("flag") or declared.name.replace("_", "-"))


def secret() -> Any:
    """A secret has no flag, which other users could see, and stays out of `repr`."""
    return field(default=None, repr=False, metadata={"read": text})


def text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a string")
    return value


def path(value: object) -> Path:
    return Path(text(value)).expanduser()


def switch(value: object) -> bool:
    if (word := str(value).strip().lower()) not in _SWITCH_WORDS:
        raise ValueError("must be true or false")
    return _SWITCH_WORDS[word]


def address(value: object) -> str:
    host, _, port = text(value).rpartition(":")
    if not re.fullmatch(r"[\w.-]+|\[[\w:.%]+\]", host) or not port.isdecimal() or int(port) > 65535:
        raise ValueError("must have the form HOST:PORT")
    return text(value)


def web_address(value: object) -> str:
    parts = re.fullmatch(r"https?://(?:[\w.-]+|\[[\w:.%]+\])(?::\d{1,5})?(?:/[\w./~%:-]*)?", text(value), re.ASCII)
    if "@" in text(value):  # the usual message would show it
        raise FilterdError("a URL must hold no user or password; they have settings of their own")
    if not parts:
        raise ValueError("must have the form https://HOST:PORT/PATH")
    return text(value)


def count(least: int, most: int) -> Callable[[object], int]:
    def read(value: object) -> int:
        if not re.fullmatch(r"\d{1,12}", str(value).strip()) or not least <= int(str(value)) <= most:
            raise ValueError(f"must be a whole number from {least:,} to {most:,}")
        return int(str(value))

    return read


def duration(least: float, most: float = float("inf")) -> Callable[[object], float]:
    def read(value: object) -> float:
        seconds = parse_duration(str(value))
        if not least <= seconds <= most:
            raise ValueError(f"must be at least {least:g}s" if seconds < least else f"must be at most {most:g}s")
        return seconds

    return read


def size(least: str) -> Callable[[object], int]:
    """Read a number of bytes, such as 500MB or 2GiB."""

    def in_bytes(value: object) -> int:
        parts = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([kmgt])(i?)b?", str(value).strip().lower())
        if not parts:
            raise ValueError("must be a size like 500MB or 20GB")
        return int(float(parts[1]) * (1024 if parts[3] else 1000) ** (1 + "kmgt".index(parts[2])))

    def read(value: object) -> int:
        if in_bytes(value) < in_bytes(least):
            raise ValueError(f"must be at least {least}")
        return in_bytes(value)

    return read


def choice(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        if (word := text(value).strip().lower()) not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}")
        return word

    return read


def several(read_one: Callable[[object], str], least: int = 0) -> Callable[[object], tuple[str, ...]]:
    """Read a list, or a string of items between commas."""

    def read(value: object) -> tuple[str, ...]:
        items = value if isinstance(value, list) else [value]
        words = [read_one(word.strip()) for item in items for word in text(item).split(",") if word.strip()]
        if len(words) < least:
            raise ValueError("must not be empty")
        return tuple(dict.fromkeys(words))

    return read


def pair(form: str) -> Callable[[object], str]:
    """Read one item like `summary=text`. `form` shows the user how to write it."""

    def read(value: object) -> str:
        if not text(value).rpartition("=")[0]:
            raise ValueError(f"must have the form {form}")
        return text(value)

    return read


def pairs(form: str) -> Callable[[object], tuple[str, ...]]:
    """Read a table, a list of pairs, or a string of pairs between commas."""

    def read(value: object) -> tuple[str, ...]:
        if isinstance(value, dict):
            value = list(_flattened(value))
        return several(pair(form))(value)

    return read


def _flattened(table: dict[str, object], prefix: str = "") -> Iterator[str]:
    """TOML reads a dotted key that is not in quotes as tables inside each other."""
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [f"{prefix}{key}={value}"]


def as_mapping(items: Iterable[str]) -> dict[str, str]:
    """Return what `pair` or `pairs` has read as a mapping."""
    mapping: dict[str, str] = {}
    for key, _, value in (item.rpartition("=") for item in items):
        if mapping.setdefault(key, value) != value:
            raise FilterdError(f"{key!r:.80} is given as both {mapping[key]!r:.80} and {value!r:.80}; keep one")
    return mapping

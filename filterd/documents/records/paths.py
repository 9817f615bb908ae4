"""Dotted paths into nested objects, such as `payload.after.body`."""

from collections.abc import Iterable, Mapping
from typing import Any

from filterd.core.errors import FilterdError
from filterd.core.limits import quote

MISSING: Any = object()


def fold(name: str) -> str:
    """Keys are compared without their letter case and outer spaces."""
    return name.strip().lower()


def check_path(path: str) -> None:
    if not path.strip(". "):
        raise FilterdError(f"{quote(path)} is not the name of a key")


def look_up(record: Mapping[str, Any], path: str) -> Any:
    """Return the value at a path, or MISSING. A key may itself have dots. A list gives its items' values, or one item.

    >>> record = {"Authors": [{"name": "Ann"}, {"name": "Bo"}], "dc.title": "Up"}
    >>> look_up(record, "authors.name"), look_up(record, "authors.1.name"), look_up(record, "dc.title")
    (['Ann', 'Bo'], 'Bo', 'Up')
    """
    if path in record:
        return record[path]
    return _within(record, fold(path))


def may_lead_to(path: str, keys: Iterable[object]) -> bool:
    """Tell whether `look_up` could find anything in a record with these keys."""
    return any(fold(path).startswith(fold(str(key))) for key in keys)


def _within(value: Any, path: str) -> Any:
    if isinstance(value, Mapping):
        for key, item in value.items():
            name = fold(str(key))
            if name == path:
                return item
            if path.startswith(name + ".") and (found := _within(item, path[len(name) + 1 :])) is not MISSING:
                return found
    elif isinstance(value, list | tuple):
        first, _, rest = path.partition(".")
        if first.isascii() and first.isdecimal():
            item = value[int(first)] if int(first) < len(value) else MISSING
            return _within(item, rest) if rest else item
        values = [found for item in value if (found := _within(item, path)) is not MISSING]
        return [one for found in values for one in (found if isinstance(found, list) else [found])] or MISSING
    return MISSING

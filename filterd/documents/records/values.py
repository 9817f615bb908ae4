"""A record's values as a document's text, id, topics and metadata."""

import math
import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec.msgpack import Ext

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.records.parsing import kind_of

LONG_TEXT = 100
"""Characters from which prose in the metadata is taken for a text that someone meant to be read."""

UNAVAILABLE = "__debezium_unavailable_value"
"""Stands, in an update of a PostgreSQL row, for a long value that has not changed."""

_BOXES = frozenset(["string", "long", "int", "$oid", "$date", "$numberLong", "$numberInt", "$uuid"])
_TOPIC_SEPARATOR = re.compile(r"[,;|]")
_UNSPACED_PROSE = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{8}")
_LEAST_SPACES = 10


def unboxed(value: Any) -> Any:
    """WordPress writes `{"rendered": ...}`, Avro's JSON `{"string": ...}`, and MongoDB's `{"$oid": ...}`."""
    while isinstance(value, dict) and len(value) == 1 and not _BOXES.isdisjoint(value):
        (value,) = value.values()
    if isinstance(value, dict):
        return value["value"] if isinstance(value.get("value"), str) else value.get("rendered", value)
    return None if isinstance(value, float) and math.isnan(value) else value


def is_filled(value: Any) -> bool:
    value = unboxed(value)
    return bool(value) and not value.isspace() if isinstance(value, str) else value is not None and value != []


def is_text(value: Any) -> bool:
    """Tell a string, a list of them, or a list of blocks such as `{"type": "paragraph", "value": ...}`."""
    value = unboxed(value)
    if not isinstance(value, list):
        return isinstance(value, str)
    return all(isinstance(one, str | None) for one in value) or any(
        type(one) is dict and "value" in one for one in value
    )


def _paragraphs(value: Any, depth: int = 1) -> Iterator[str]:
    if depth > limits.MAX_NESTING:
        raise BadRecord(limits.TOO_DEEP)
    if isinstance(value, dict):
        keys = ("value", "caption") if "value" in value else [key for key in value if key != "type"]
        value = [value.get(key) for key in keys]
    if isinstance(value, list):
        for item in value:
            yield from _paragraphs(item, depth + 1)
    elif isinstance(value, str) and value:
        yield value


def read_text(value: object, field: str) -> str:
    value = unboxed(value)
    if value is None:
        return ""
    if isinstance(value, str) or type(value) in (int, float):
        return str(value)
    if isinstance(value, list) and is_text(value):
        return UNAVAILABLE if UNAVAILABLE in value else "\n\n".join(_paragraphs(value))
    has_keys = isinstance(value, dict) or (isinstance(value, list) and dict in map(type, value))
    remedy = f"; name the key with the text, as in --field {field}.KEY={field}" if has_keys else ""
    raise BadRecord(f"{field} must be a string, not {kind_of(value)}{remedy}")


def read_id(value: object) -> str:
    """Return the id, or nothing if there is none. Raise BadRecord if the value is no id."""
    value = unboxed(value)
    if type(value) is int or type(value) is float:
        return str(value).removesuffix(".0")
    if not isinstance(value, str | UUID | None):
        raise BadRecord(f"id must be a string or a number, not {kind_of(value)}")
    return str(value or "")


def read_topics(value: object) -> tuple[str, ...]:
    value = unboxed(value)
    if isinstance(value, str):
        value = _TOPIC_SEPARATOR.split(value)
    labels = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(type(label) in (str, int) for label in labels):
        raise BadRecord("topics must be a list of names")
    names = (unicodedata.normalize("NFC", str(label).strip()) for label in labels)  # as the names of profiles are
    return tuple(dict.fromkeys(filter(None, names)))


def portable(value: Any, depth: int, long_texts: list[str]) -> Any:
    """Return metadata in a form that both JSON and msgpack can carry onward. Add its long strings to `long_texts`."""
    kind = type(value)
    if kind is list or kind is tuple or kind is dict:
        if depth > limits.MAX_NESTING:
            raise BadRecord(limits.TOO_DEEP)
        if kind is dict:
            return {str(key): portable(item, depth + 1, long_texts) for key, item in value.items()}
        for item in value:
            if type(item) is not str or len(item) >= LONG_TEXT:
                return [portable(item, depth + 1, long_texts) for item in value]
        return value
    if kind is str:
        if len(value) >= LONG_TEXT:
            long_texts.append(value)
        return value
    if kind is int:
        return value if -(2**63) <= value < 2**64 else str(value)
    if kind is float:
        return value if math.isfinite(value) else None
    if value is None or kind is bool:
        return value
    if kind is bytes or kind is Ext:
        return portable(bytes(value.data if kind is Ext else value).decode(errors="replace"), depth, long_texts)
    return value.isoformat() if isinstance(value, datetime) else str(value)


def is_prose(text: str) -> bool:
    """Tell text from an address or a token."""
    return text.count(" ", 0, 10 * LONG_TEXT) >= _LEAST_SPACES or bool(_UNSPACED_PROSE.search(text, 0, 10 * LONG_TEXT))


def long_prose(value: Any, path: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    """Yield each long text among nested values, with its dotted path."""
    if isinstance(value, str):
        if len(value) >= LONG_TEXT and is_prose(value):
            yield path, value
    elif isinstance(value, dict) and depth <= limits.MAX_NESTING:
        for key, item in value.items():
            if isinstance(item, (dict, list)) or (isinstance(item, str) and len(item) >= LONG_TEXT):
                yield from long_prose(item, f"{path}.{key}" if path else str(key), depth + 1)
    elif isinstance(value, list) and depth <= limits.MAX_NESTING:
        for item in value:
            yield from long_prose(item, path, depth + 1)

"""Avro records, read by fastavro within the limits on a record."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import fastavro

from filterd.core import limits
from filterd.core.errors import BadRecord


def avro_parser(schemas: Sequence[str]) -> Callable[[bytes], Any]:
    """Return the parser for the last of these schemas, which may refer to those before it. Raise BadRecord."""
    named: dict[str, Any] = {}
    try:
        parsed = [fastavro.parse_schema(json.loads(schema), named) for schema in schemas][-1]
    except Exception as error:  # fastavro has no one error for a schema that it cannot read
        raise BadRecord(f"its Avro schema cannot be read: {error!s:.200}") from None
    check_schema([parsed, *named.values()])

    def parse(body: bytes) -> Any:
        stream = _CountedReads(body) if len(body) > limits.MAX_VALUES else io.BytesIO(body)
        try:
            record = fastavro.schemaless_reader(stream, parsed, handle_unicode_errors="replace")
        except Exception as error:
            raise as_bad_record(error) from None
        if stream.tell() < len(body):
            raise BadRecord("not valid Avro: the record is longer than its schema says")
        return record

    return parse


def as_bad_record(error: Exception) -> BadRecord:
    if isinstance(error, BadRecord):
        return error
    return BadRecord(limits.TOO_DEEP if isinstance(error, RecursionError) else f"not valid Avro: {error!r:.200}")


def check_schema(schema: Any) -> None:
    """Refuse lists of values that take no bytes, as ten bytes could then stand for billions of them."""
    parts = list(_parts(schema))
    named = {part["name"]: part for part in parts if part.get("type") in ("record", "fixed") and "name" in part}

    def takes_no_bytes(kind: Any, around: frozenset[str]) -> bool:
        if isinstance(kind, str):
            return kind == "null" or (kind in named.keys() - around and takes_no_bytes(named[kind], around | {kind}))
        if not isinstance(kind, dict):
            return False  # a union starts with its index
        if kind["type"] == "record":
            return all(takes_no_bytes(field["type"], around) for field in kind["fields"])
        return kind["size"] == 0 if kind["type"] == "fixed" else takes_no_bytes(kind["type"], around)

    if any(takes_no_bytes(part["items"], frozenset()) for part in parts if part.get("type") == "array"):
        raise BadRecord("its Avro schema has a list of values that take no bytes, whose length has no bound")


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, list):
        for option in schema:
            yield from _parts(option)
    elif isinstance(schema, dict):
        yield schema
        for key in ("type", "fields", "items", "values"):
            yield from _parts(schema.get(key))


class _CountedReads(io.BytesIO):
    """Avro does not say how many values a record has. Each takes a read or a few, so the reads are limited."""

    _reads = 0

    def read(self, size: int | None = -1) -> bytes:
        self._reads += 1
        if self._reads > limits.MAX_VALUES:
            raise BadRecord(limits.TOO_MANY_VALUES)
        return super().read(size)

"""Avro records, read by fastavro within the limits on a record."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from filterd.core import limits
from filterd.core.errors import BadRecord

_LENIENT = "lenient-"
_LONGEST_DECIMAL = 100  # bytes; reading one takes quadratic time


def _lenient(convert: Callable[..., Any]) -> Callable[..., Any]:
    """A value that does not fit its logical type, such as "never" as a time or an empty uuid, stays as written."""

    def read(value: Any, *schemas: Any) -> Any:
        try:
            return value if type(value) is bytes and len(value) > _LONGEST_DECIMAL else convert(value, *schemas)
        except (ValueError, ArithmeticError, TypeError, KeyError):
            return value

    return read


# Under names of their own, such as long-lenient-timestamp-millis, so that fastavro's other users are not affected.
LOGICAL_READERS.update({name.replace("-", f"-{_LENIENT}", 1): _lenient(read) for name, read in LOGICAL_READERS.items()})


def parsed_schema(texts: Sequence[str | bytes], is_repeated: bool = False) -> Any:
    """Parse the last of these schemas, which may refer to those before it. Raise BadRecord."""
    named: dict[str, Any] = {}
    try:
        schemas = [json.loads(text) for text in texts]
        for part in _parts(schemas):
            part.pop("default", None)  # reading needs none, and registries let invalid ones in
            if "logicalType" in part:
                part["logicalType"] = f"{_LENIENT}{part['logicalType']}"
        # As a record's field, a schema that is only a union of references finds them too.
        schemas[-1] = {"type": "record", "name": "_Filterd", "fields": [{"name": "value", "type": schemas[-1]}]}
        parsed = [fastavro.parse_schema(schema, named) for schema in schemas][-1]
    except Exception as error:  # fastavro has no one error for a schema that it cannot read
        raise BadRecord(f"its Avro schema cannot be read: {error!s:.200}") from None
    _check_schema([{"type": "array", "items": parsed} if is_repeated else parsed, *named.values()])
    return parsed


def read_records(data: bytes, schema: Any, count: int) -> Iterator[Any]:
    """Yield the `count` records that fill `data`, or raise BadRecord."""
    counted = _CountedReads(data) if len(data) > limits.MAX_VALUES else None
    stream = counted or io.BytesIO(data)
    for _ in range(count):
        if counted:
            counted.start_record()
        try:
            wrapper: Any = fastavro.schemaless_reader(stream, schema, handle_unicode_errors="replace")
        except Exception as error:
            raise as_bad_record(error) from None
        yield wrapper["value"]
    if stream.tell() < len(data):
        raise BadRecord("not valid Avro: the record is longer than its schema says")


def avro_parser(schemas: Sequence[str]) -> Callable[[bytes], Any]:
    """Return the parser of single records of the last of these schemas."""
    schema = parsed_schema(schemas)

    def parse(body: bytes) -> Any:
        (record,) = read_records(body, schema, 1)
        return record

    return parse


def as_bad_record(error: Exception) -> BadRecord:
    if isinstance(error, BadRecord):
        return error
    return BadRecord(limits.TOO_DEEP if isinstance(error, RecursionError) else f"not valid Avro: {error!r:.200}")


def _check_schema(schema: Any) -> None:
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

    def start_record(self) -> None:
        self._reads_left, self._bytes_left = limits.MAX_VALUES, limits.MAX_DOCUMENT_BYTES

    def read(self, size: int | None = -1) -> bytes:
        self._reads_left -= 1
        self._bytes_left -= size or 0
        if self._reads_left < 0 or self._bytes_left < 0:
            raise BadRecord(limits.TOO_MANY_VALUES if self._reads_left < 0 else limits.TOO_LARGE)
        return io.BytesIO.read(self, size)

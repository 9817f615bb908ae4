"""A record's bytes to its keys and values: JSON, msgpack, or either of Avro and JSON framed for a Schema Registry."""

import codecs
import json
import re
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

import msgspec

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.records.size import check_record_size, is_msgpack_map

Record = dict[str, Any]

Headers = Mapping[str, str | list[str]]

Schemas = Callable[[int | UUID], Callable[[bytes], Any]]
"""Returns the parser for a schema's id. Raises BadRecord if there is none, and another error if that is not known."""

Registry = Callable[[str, int | UUID], Callable[[bytes], Any]]
"""The same, told the record's topic first, as an id is unique only within a context."""

SCHEMA_ID_HEADERS = ("__value_schema_id", "apicurio.value.contentId", "apicurio.value.globalId")
"""Kafka headers that name the schema in place of a frame. They are binary, so they are given in hexadecimal."""

_FRAME_BYTES = {b"\0": 5, b"\1": 17}  # by the first byte, which a schema's number or its GUID follows
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE)
_KIND_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false", bytes: "binary data"}

_parse_json = msgspec.json.Decoder().decode
_parse_msgpack = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda _, data: bytes(data)).decode


def parse_record(raw: bytes, schemas: Schemas | None = None, headers: Headers | None = None) -> Record:
    """Return a record's keys and values, or raise BadRecord.

    >>> parse_record(b'{"text": "Up", "price": NaN}')
    {'text': 'Up', 'price': None}
    """
    if len(raw) > limits.MAX_VALUES:  # a shorter record is within both limits, and is spared the call
        check_record_size(raw)
    try:
        record = _parse_json(raw)
    except (msgspec.DecodeError, ValueError, RecursionError):
        framed = _frame_in(headers) + raw if headers else raw
        size = _FRAME_BYTES.get(bytes(framed[:1]), len(framed))
        record = _parse_framed(framed[:size], framed[size:], schemas) if size < len(framed) else _parse_unusual(raw)
    if type(record) is not dict:
        raise BadRecord(f"a record must be an object with keys, not {kind_of(record)}")
    return record


def kind_of(value: object) -> str:
    return "null" if value is None else _KIND_NAMES.get(type(value), f"the value {limits.quote(value)}")


def _frame_in(headers: Headers) -> bytes:
    confluent, content_id, _ = (headers.get(name, "") for name in SCHEMA_ID_HEADERS)
    if not (written := confluent or content_id):
        raise BadRecord(
            "its schema is named by Apicurio's global id, which Confluent's API does not know; set "
            "apicurio.registry.use-id=contentId in the producer"
        )
    frame = bytes.fromhex(written if isinstance(written, str) else written[-1])
    frame = frame if confluent else b"\0" + frame[-4:]
    if len(frame) != _FRAME_BYTES.get(frame[:1]):
        raise BadRecord("the header that names its schema holds no id")
    return frame


def _parse_framed(frame: bytes, body: bytes, schemas: Schemas | None) -> Any:
    schema_id = UUID(bytes=bytes(frame[1:])) if frame[0] else int.from_bytes(frame[1:])
    if schemas is not None:
        return schemas(schema_id)(body)
    if body.lstrip().startswith(b"{"):  # JSON needs no schema
        return parse_record(body)
    raise BadRecord(f"the record is framed for schema {schema_id} of a Schema Registry; set schema_registry_url")


def _parse_unusual(raw: bytes) -> Any:
    """Parse what is not plain JSON, or say why that cannot be done."""
    is_msgpack = is_msgpack_map(raw)
    try:
        return _parse_msgpack(raw) if is_msgpack else _parse_lax_json(bytes(raw).removeprefix(codecs.BOM_UTF8))
    except RecursionError:
        raise BadRecord(limits.TOO_DEEP) from None
    except UnicodeDecodeError:
        raise BadRecord(limits.NOT_UTF8) from None
    except json.JSONDecodeError as error:
        raise BadRecord(
            f"not valid JSON: {error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
        ) from None
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError) as error:
        cause = str(error).removeprefix("MessagePack data is malformed: ")
        raise BadRecord(f"not valid {'msgpack' if is_msgpack else 'JSON'}: {cause[:200]}") from None


def _parse_lax_json(raw: bytes) -> Any:
    """Take the NaN that Python and pandas write, and half a surrogate pair, left where a text was cut in an emoji."""
    if not raw.strip():
        raise BadRecord("the record is empty")
    text = _ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], raw).decode()
    return json.loads(text, parse_constant=lambda _: None)

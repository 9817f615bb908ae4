"""The wrappers that carry a document: CloudEvents, Debezium's change events, Kafka Connect's, and Kafka's headers.

What is inside comes to the top. The wrapper's keys stay beside it, so a path from the outside finds its value too.
"""

import base64
from typing import Any

from filterd.core.errors import BadRecord
from filterd.documents.records.parsing import SCHEMA_ID_HEADERS, Headers, Record, Schemas, parse_record
from filterd.documents.records.paths import fold
from filterd.documents.records.size import is_msgpack_map

_DEEPEST = 3  # a CloudEvent may hold Kafka Connect's envelope, and that Debezium's
_WITHOUT_A_ROW = ("d", "t", "m")  # Debezium's operations: delete, truncate, and a message


class Deletion(BadRecord):
    """The record says that a document is gone, or is as it was. Like a tombstone, it is skipped and not rejected."""


def unwrapped(record: Record) -> Record:
    """Return the record inside any envelopes, with their keys.

    >>> unwrapped({"op": "c", "before": None, "after": {"id": 7, "body": "Up"}})["body"]
    'Up'
    """
    merged = record
    for _ in range(_DEEPEST):
        inner, time = _opened(record, merged.get("iodebeziumop"))
        if inner is None:
            break
        merged = _beneath({key: value for key, value in merged.items() if key != "schema"}, time, inner)
        record = inner
    return merged


def _opened(record: Record, operation: object) -> tuple[Record | None, Any]:
    """Return what an envelope holds, and when that happened. Debezium's CloudEvents name the `operation` outside."""
    if "op" in record and ("after" in record or "before" in record or "source" in record):
        operation = record["op"]
    if operation in _WITHOUT_A_ROW:
        raise Deletion("the record is a change event that deletes, and holds no document")
    if "specversion" in record:
        return _event_data(record), record.get("time")
    if operation and "after" in record:
        source, row = record.get("source"), record.get("after")
        time = (source.get("ts_ms") if isinstance(source, dict) else None) or record.get("ts_ms")
        return parse_record(row.encode()) if isinstance(row, str) else _if_object(row), time  # MongoDB's is a string
    if "payload" in record and "schema" in record and record["payload"] is None:
        raise Deletion("the record is a tombstone, and holds no document")
    return _if_object(record.get("payload")), None


def _if_object(value: object) -> Record | None:
    return {str(key): item for key, item in value.items()} if isinstance(value, dict) else None


def _event_data(event: Record) -> Record | None:
    data = event.get("data")
    if isinstance(encoded := event.get("data_base64"), str):
        try:
            data = base64.b64decode(encoded)
        except ValueError:
            raise BadRecord("data_base64 is not Base64") from None
    if isinstance(data, str | bytes):
        return _by_content_type(data.encode() if isinstance(data, str) else data, event.get("datacontenttype"), None)
    return _if_object(data)


def _by_content_type(data: bytes, content_type: object, schemas: Schemas | None) -> Record:
    media = str(content_type or "").partition(";")[0].strip().lower()
    starts_as_record = data.lstrip().startswith((b"{", b"\0")) or is_msgpack_map(data)
    if media.startswith("text/") or (media in ("", "application/json") and not starts_as_record):
        return {"html" if media == "text/html" else "text": data.decode(errors="replace")}
    return parse_record(data, schemas)


def _beneath(outer: Record, time: Any, inner: Record) -> Record:
    """The envelope's id and time hold only where the document has none of its own."""
    inner_keys = {fold(key) for key, value in inner.items() if value not in (None, "")}
    inner_keys |= {"id"} if "_id" in inner_keys else set()  # MongoDB's
    merged = outer | inner
    for field, value in (("id", outer.get("id")), ("timestamp", time or outer.get("timestamp"))):
        if field not in inner_keys and value:
            merged[field] = value
        elif field not in inner:
            merged.pop(field, None)
    return merged


def with_headers(raw: bytes, headers: Headers, schemas: Schemas | None) -> Record:
    """Parse a Kafka record, and add its headers. A CloudEvent in binary mode has its id and time among them."""
    if not headers.keys().isdisjoint(SCHEMA_ID_HEADERS):
        record = parse_record(raw, schemas, headers)
    elif "ce_specversion" in headers:
        record = _by_content_type(raw, headers.get("content-type"), schemas)
    else:
        record = parse_record(raw, schemas)
    if "ce_specversion" in headers:
        record = _beneath({"id": headers.get("ce_id")}, headers.get("ce_time"), record)
        if "ce_iodebeziumop" in headers:
            record["iodebeziumop"] = headers["ce_iodebeziumop"]
    carried = record.get("headers")
    if carried is None or isinstance(carried, dict):
        record["headers"] = {**headers, **(carried or {})}
    return record

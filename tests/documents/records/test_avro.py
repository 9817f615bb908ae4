import io
import json
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest

from filterd.core.errors import BadRecord
from filterd.documents.records.avro import avro_parser


def record_of(**fields):
    return {"type": "record", "name": "R", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def varint(number):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, "long", number)
    return stream.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate"])
def test_a_container_file_with_logical_types(read, codec):
    schema = record_of(
        text=["null", "string"],
        timestamp={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
    )
    moment, file = datetime(2024, 3, 15, tzinfo=UTC), io.BytesIO()
    records = [{"text": f"Ferry {n}", "timestamp": moment, "price": Decimal("1.50")} for n in range(2000)]
    fastavro.writer(file, schema, records, codec, sync_interval=1000)
    documents, rejects = read({"part-0": file.getvalue()})
    assert ([one.text for one in documents], rejects) == ([one["text"] for one in records], [])
    assert (documents[0].timestamp, documents[0].meta) == (moment, {"price": "1.50"})

    documents, (reject,) = read({"cut.avro": file.getvalue()[:-500]})
    assert 1000 < len(documents) < 2000 and "the rest cannot be read" in reject


@pytest.mark.parametrize(
    ("schema", "body", "cause"),
    [
        (record_of(text="string"), varint(2**40) + b"a", "not valid Avro"),
        (record_of(text="string"), b"\2ab", "longer than its schema says"),
        (record_of(a={"type": "array", "items": "int"}), varint(2**21) + b"\0" * (2**21 + 1), "limit of 1,000,000"),
        (record_of(next=["null", "R"]), b"\2" * 100_000 + b"\0", "nested deeper"),
        (record_of(a={"type": "array", "items": "null"}), varint(2**60), "take no bytes"),
        (record_of(a=record_of() | {"name": "E"}, b={"type": "array", "items": "E"}), varint(2**60), "take no bytes"),
        ({"type": "nonsense"}, b"", "schema cannot be read"),
    ],
    ids=range(7),
)
def test_a_record_past_a_limit_is_refused(schema, body, cause):
    with pytest.raises(BadRecord, match=cause):
        avro_parser([json.dumps(schema)])(body)

import io
import json
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest
import zstandard

from filterd.core.errors import BadRecord
from filterd.documents.formats import avro_files
from filterd.documents.records.avro import avro_parser


def record_of(**fields):
    return {"type": "record", "name": "R", "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def varint(number):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, "long", number)
    return stream.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "bzip2", "xz", "snappy", "lz4"])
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
        (record_of(text="string"), varint(2**25) + bytes(2**20), "larger than the limit"),
        (record_of(text="string"), b"\2ab", "longer than its schema says"),
        (record_of(a={"type": "array", "items": "int"}), varint(2**21) + b"\0" * (2**21 + 1), "limit of 1,000,000"),
        (record_of(next=["null", "R"]), b"\2" * 100_000 + b"\0", "nested deeper"),
        (record_of(a={"type": "array", "items": "null"}), varint(2**60), "take no bytes"),
        (record_of(a=record_of() | {"name": "E"}, b={"type": "array", "items": "E"}), varint(2**60), "take no bytes"),
        ({"type": "nonsense"}, b"", "schema cannot be read"),
    ],
    ids=range(8),
)
def test_a_record_past_a_limit_is_refused(schema, body, cause):
    with pytest.raises(BadRecord, match=cause):
        avro_parser([json.dumps(schema)])(body)


def container(schema, codec, texts):
    """Write a block for each text. fastavro needs another library for zstandard, and checks the schema."""
    file = io.BytesIO()
    if codec != "zstandard":
        fastavro.writer(file, schema, [{"text": text} for text in texts], codec, sync_interval=1)
        return file.getvalue()
    header = {"avro.schema": json.dumps(schema).encode(), "avro.codec": codec.encode()}
    fastavro.schemaless_writer(file, {"type": "map", "values": "bytes"}, header)
    blocks = [zstandard.compress(varint(len(text)) + text.encode()) for text in texts]
    return bytes(16).join([b"Obj\1" + file.getvalue(), *(b"\2" + varint(len(one)) + one for one in blocks), b""])


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz", "zstandard", "snappy", "lz4"])
def test_a_block_that_unpacks_past_the_limit_costs_only_itself(read, monkeypatch, codec):
    monkeypatch.setattr(avro_files, "MAX_BLOCK_BYTES", 1 << 20)
    files = {"f.avro": container(record_of(text="string"), codec, ["a", "x" * (16 << 20), "b"])}
    tracemalloc.start()
    documents, (reject,) = read(files)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [(one.text, one.source["item"]) for one in documents] == [("a", 1), ("b", 3)]
    assert "item 2: the block unpacks to more than" in reject and peak < 14 << 20  # xz's dictionary takes 8 MiB


def test_an_invalid_default_does_no_harm(read):
    schema = record_of(text="string")
    schema["fields"][0]["default"] = None
    assert avro_parser([json.dumps(schema)])(b"\2a") == {"text": "a"}
    assert read({"f.avro": container(schema, "zstandard", ["a"])})[0][0].text == "a"


def test_a_value_that_does_not_fit_its_logical_type_stays_as_written():
    kinds = {"until": ("long", "timestamp-millis"), "day": ("int", "date"), "key": ("string", "uuid")}
    schema = record_of(**{name: {"type": kind, "logicalType": logical} for name, (kind, logical) in kinds.items()})
    record = avro_parser([json.dumps(schema)])(varint(2**63 - 1) + varint(2**31 - 1) + b"\0")
    assert record == {"until": 2**63 - 1, "day": 2**31 - 1, "key": ""}


def test_a_schema_may_be_only_a_union_of_references():
    assert avro_parser([json.dumps(record_of(text="string")), '["R"]'])(b"\0\2a") == {"text": "a"}

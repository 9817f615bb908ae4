"""Records as other systems write them: nested, wrapped, with other names, and with fields that cannot be read."""

import base64
import json
from datetime import UTC, datetime

import msgspec
import pytest

from filterd.core.errors import BadRecord, FilterdError
from filterd.documents.decoding import Decoder, to_mapping
from filterd.documents.notices import Notices
from filterd.documents.records.envelopes import Deletion
from filterd.documents.records.values import UNAVAILABLE

SOURCE = {"file": "f", "line": 1}
NOON = datetime(2024, 3, 15, 12, tzinfo=UTC)
ROW = {"id": 7, "title": "Ferry", "body": "It is late.", "desk": "sea"}
MONGO_ROW = {"_id": {"$oid": "7"}} | {key: ROW[key] for key in ("title", "body", "desk")}
CHANGE = {"op": "u", "before": ROW | {"body": "Old " * 50}, "after": ROW, "source": {"ts_ms": 1710504000000}}
EVENT = {"specversion": "1.0", "id": "e1", "source": "/news", "type": "story", "time": "2024-03-15T12:00:00Z"}
PROSE = "The harbour master said that all crossings are cancelled until the storm has passed on Sunday night. "


def decode(record, aliases=None, headers=None):
    said = []
    decoder = Decoder(aliases or {}, notices=Notices(said.append))
    raw = record if isinstance(record, bytes) else json.dumps(record).encode()
    return decoder.decode(raw, SOURCE, headers), [(notice.kind, notice.key) for notice in said]


@pytest.mark.parametrize(
    "record",
    [
        CHANGE,
        {"schema": {"type": "struct"}, "payload": CHANGE},
        CHANGE | {"after": json.dumps(ROW)},
        EVENT | {"data": ROW},
        EVENT | {"iodebeziumop": "c", "data": {"before": None, "after": ROW}},
        EVENT | {"iodebeziumop": "r", "data": {"schema": {}, "payload": {"after": json.dumps(MONGO_ROW)}}},
        CHANGE | {"after": json.dumps(MONGO_ROW | {"_id": {"$numberLong": "7"}})},
        MONGO_ROW | {"__deleted": "false", "timestamp": {"$date": {"$numberLong": "1710504000000"}}},
        EVENT | {"data": json.dumps(ROW)},
        EVENT | {"data_base64": base64.b64encode(json.dumps(ROW).encode()).decode()},
        EVENT | {"data": {"schema": {}, "payload": CHANGE}},
        ROW | {"title": {"rendered": "Ferry"}, "body": {"rendered": "<p>It is late.</p>"}, "timestamp": 1710504000},
    ],
    ids=range(12),
)
def test_envelopes_open_unaided(record):
    document, notices = decode(record)
    assert (document.id, document.title, document.text, document.timestamp) == ("7", "Ferry", "It is late.", NOON)
    assert (document.meta["desk"], notices) == ("sea", [])
    again = decode(to_mapping(document))[0]
    assert (again.id, again.text, again.timestamp, again.meta) == ("7", document.text, NOON, document.meta)


@pytest.mark.parametrize(("kind", "data"), [("text/plain", "It is late."), ("text/html", "<p>It is late.")])
def test_an_event_of_text_takes_its_id_and_time(kind, data):
    headers = {"ce_specversion": "1.0", "ce_id": "e1", "ce_time": EVENT["time"], "content-type": kind}
    for document, _ in (decode(EVENT | {"datacontenttype": kind, "data": data}), decode(data.encode(), {}, headers)):
        assert (document.id, document.text, document.timestamp) == ("e1", "It is late.", NOON)


@pytest.mark.parametrize(
    "record",
    [
        CHANGE | {"op": "d", "after": None},
        {"schema": None, "payload": None},
        EVENT | {"iodebeziumop": "d", "data": {"before": ROW, "after": None}},
        ROW | {"__deleted": "true"},
        ROW | {"__op": "d"},
        {"schema": {}, "payload": {"id": 7, "__deleted": True}},
        CHANGE | {"after": ROW | {"body": UNAVAILABLE}},
        {"id": 7, "title": "Ferry", "text": UNAVAILABLE},
        {"id": 7, "title": "Ferry", "summary": UNAVAILABLE},
        {"id": 7, "title": UNAVAILABLE, "text": None},
    ],
)
def test_a_deletion_is_no_document_and_no_rejection(read, record):
    with pytest.raises(Deletion):
        decode(record)
    assert read({"f.jsonl": json.dumps(record)}) == ([], [])


@pytest.mark.parametrize("path", ["payload.after.note.words", "note.words", "Note.Words"])
def test_a_path_starts_outside_or_inside_the_envelope(path):
    record = {"payload": CHANGE | {"after": {"title": "Ferry", "note": {"words": PROSE}}}}
    document, notices = decode(record, {path: "text"})
    assert (document.title, document.text, notices) == ("Ferry", PROSE, [])


def test_a_path_through_a_list_gives_paragraphs():
    record = {"blocks": [{"words": "a"}, {"picture": 1}, {"words": "b"}], "at": {"id": 3}}
    document, _ = decode(record, {"blocks.words": "text", "at.id": "id"})
    assert (document.id, document.text) == ("3", "a\n\nb")


def test_a_rejection_names_the_path_of_the_text():
    with pytest.raises(BadRecord, match=r"--field post\.message=text"):
        decode({"post": {"message": PROSE}})


@pytest.mark.parametrize(
    "record",
    [
        {"summary": "Late"},
        {"content": [{"type": "text/html", "value": "<p>Late</p>"}]},
        {"text": {"type": "text", "value": "Late"}},
        {"body": [{"type": "image", "value": 7}, {"type": "quote", "value": {"words": "Late"}}]},
        {"body": [{"type": "image", "value": None, "caption": "Late"}]},
        {"title": "T", "Description": "<p>Late</p>"},
        {"content_html": "<p>Late</p>", "summary": "Other"},
        *({"text": blank, "body": "Late"} for blank in (None, "", " ", [], float("nan"))),
        {"text": None, "body": None, "summary": "Late", "description": {"en": 1}},
    ],
)
def test_text_under_another_name_is_read(record):
    assert decode(record)[0].text == "Late"


def test_a_summary_that_is_read_is_still_metadata():
    assert decode({"summary": "Late"})[0].meta == {"summary": "Late"}


@pytest.mark.parametrize(
    ("record", "aliases", "key"),
    [
        ({"title": "T", "message": PROSE}, {}, "message"),
        ({"text": "a", "summary": PROSE}, {}, "summary"),
        ({"text": "a", "parts": [{"words": PROSE}]}, {}, "parts.words"),
        ({"text": "a", "正文": "港口的渡轮全部停航" * 12}, {}, "正文"),
        ({"text": PROSE, "lead": "a"}, {"lead": "text"}, "text"),
    ],
)
def test_long_text_that_is_not_read_is_reported(record, aliases, key):
    assert decode(record, aliases)[1] == [("unread_text", key)]


def test_an_address_or_a_part_of_the_text_is_not_unread():
    assert decode({"text": PROSE * 3, "summary": PROSE, "url": "https://example.org/" + "a/" * 200})[1] == []


def test_a_notice_is_said_once_and_counted():
    said = []
    decoder = Decoder(notices=Notices(said.append))
    for line in range(1, 4):
        decoder.from_mapping({"title": "T", "message": PROSE}, {"file": "f", "line": line})
    assert [str(one) for one in said] == [
        "f:1: long text under 'message' is not read; to match it, add --field message=text"
    ]
    assert list(decoder.notices.totals()) == ["3 records had long text under 'message' that was not read"]


@pytest.mark.parametrize(
    ("key", "value", "kind"),
    [
        ("timestamp", "Di, 23 Jan 2018 08:00:00 +0100", "undated"),
        ("timestamp", "15 Jun 2024 18:05 BST", "undated"),
        ("timestamp", "2024-03-15T18:05:00+01:00[Europe/Paris]", "undated"),
        ("timestamp", "2016-12-31T23:59:60Z", "undated"),
        ("timestamp", {"Z": 1}, "undated"),
        ("topics", [{"name": "sea"}], "unread_topics"),
        ("id", {"oid": 1}, "unread_id"),
    ],
)
def test_a_field_that_is_not_needed_does_not_cost_the_document(key, value, kind):
    document, notices = decode({"text": "Late", key: value})
    assert (document.id, document.text, document.timestamp, document.topics) == ("f:1", "Late", None, ())
    assert notices == [(kind, key)]


@pytest.mark.parametrize("encode", [lambda record: json.dumps(record).encode(), msgspec.msgpack.encode])
def test_nan_is_a_missing_value(encode):
    nan = float("nan")
    document, notices = decode(encode({"text": "Late", "title": nan, "timestamp": nan, "a": [nan, float("inf")]}))
    assert (document.title, document.timestamp, document.meta, notices) == ("", None, {"a": [None, None]}, [])


def test_a_msgpack_extension_in_a_mapping_is_its_data():
    record = {"text": "a", "key": [msgspec.msgpack.Ext(5, b"abc")]}
    assert Decoder().from_mapping(record, SOURCE).meta == {"key": ["abc"]}


@pytest.mark.parametrize("key", ["text", "Title", "lead", "text.en", ""])
def test_what_is_never_metadata_cannot_be_passed_on(key):
    with pytest.raises(FilterdError, match=r"cannot pass on|not the name of a key"):
        Decoder({"lead": "text"}, passed_meta=[key])


def test_json_needs_no_registry_and_avro_names_the_setting():
    assert decode(b'\0\0\0\0\7{"text": "Late"}')[0].text == "Late"
    with pytest.raises(BadRecord, match=r"schema 7 .* schema_registry_url"):
        decode(b"\0\0\0\0\7\x08Late")


def test_an_update_without_its_title_is_matched_on_its_text():
    document, notices = decode(CHANGE | {"after": ROW | {"title": UNAVAILABLE}})
    assert (document.title, document.text, notices) == ("", ROW["body"], [("unread_part", "title")])


def test_an_update_without_its_text_is_reported():
    decoder = Decoder(notices=Notices(lambda _: None))
    with pytest.raises(Deletion):
        decoder.from_mapping(CHANGE | {"after": ROW | {"body": UNAVAILABLE}}, SOURCE)
    assert list(decoder.notices.totals()) == ["1 record had a placeholder for unchanged text"]
    assert decode(CHANGE | {"after": ROW | {"desk": UNAVAILABLE}})[0].text == ROW["body"]

import contextlib
import json
from datetime import UTC, datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.limits import MAX_DOCUMENT_BYTES, MAX_NESTING
from filterd.core.records import Document
from filterd.documents.decoding import Decoder, to_mapping

SOURCE = {"topic": "news", "partition": 2, "offset": 7}


def decode(record, **aliases):
    return Decoder(aliases).decode(json.dumps(record).encode(), SOURCE)


@pytest.mark.parametrize("encode", [msgspec.json.encode, msgspec.msgpack.encode])
def test_json_and_msgpack_give_the_same_document(encode):
    moment = datetime(2024, 3, 15, tzinfo=UTC)
    record = {"id": 12, "title": "T", "text": "é", "timestamp": moment, "topics": ["a", 3], "places": ["uk"]}
    expected = Document("12", "T", "é", moment, SOURCE, {"places": ["uk"]}, ("a", "3"))
    assert Decoder().decode(encode(record), SOURCE) == expected


@pytest.mark.parametrize("record", [{"text": ""}, {"id": None, "title": None}, {"id": "", "html": "", "timestamp": ""}])
def test_an_empty_document_is_valid_and_named_by_its_place(record):
    assert decode(record) == Document("news:2:7", source=SOURCE)


def test_other_names_and_letter_case():
    document = decode({"ID": "a", "Headline": "T", "BODY": ["one", "two"], "Desk": "x"})
    assert (document.id, document.title, document.text, document.meta) == ("a", "T", "one\n\ntwo", {"Desk": "x"})


def test_a_default_name_does_not_displace_the_field_but_the_user_s_does():
    record = {"text": "a", "content": "b", "lead": "c", "when": 60}
    assert decode(record).text == "a"
    document = decode(record, content="text", lead="text", when="timestamp")
    assert (document.text, document.timestamp.minute) == ("b\n\nc", 1)
    assert decode({"text": "a", "body": "b"}, text="title").title == "a"


def test_an_alias_must_name_a_field():
    with pytest.raises(FilterdError, match="the fields are id, title"):
        Decoder({"text": "summary"})


def test_markup_in_text_and_title():
    document = decode({"title": "<b>Tidal</b> power", "text": "<p>R&amp;D</p>"})
    assert (document.title, document.text, document.html) == ("Tidal power", "R&D", "<p>R&amp;D</p>")
    assert decode({"text": "<IBM> &amp; a<b"}).text == "<IBM> & a<b"
    assert decode({"html": "<title>Page</title>x"}).title == "Page"
    assert decode({"html": "<title>Page</title>x", "title": "Own"}).title == "Own"


@pytest.mark.parametrize(("text", "kept"), [("a", "a b"), ("a\nb c", "a\nb c"), ("z", "z\n\na b")])
def test_no_words_are_lost_where_there_is_both_text_and_html(text, kept):
    assert decode({"text": text, "html": "<p>a b</p>"}).text == kept


def test_half_an_emoji_does_not_cost_the_document():
    assert Decoder().decode(rb'{"text": "\ud83d\ude00 \\ud83d \ud83d"}', {}).text == "😀 \\ud83d \ufffd"


def nested(levels):
    return b'{"text": "", "a": ' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


def test_documents_at_the_limits_are_read():
    assert "a" in Decoder().decode(nested(MAX_NESTING), {}).meta
    text = "x" * (MAX_DOCUMENT_BYTES - len('{"text": ""}'))
    assert decode({"text": text}).text == text


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (b"", "is empty"),
        (b"{}", "no title, text or html"),
        (b'{"id": 1, "message": "x"}', "its keys are 'id', 'message'"),
        (b'{"text": "x"', "not valid JSON"),
        (b"[1]", "not a list"),
        (b"null", "not null"),
        (b'{"text": "caf\xe9"}', "not UTF-8"),
        (b"\x81\xa4text", "not valid msgpack"),
        (b'{"text": {"a": 1}}', "text must be a string, not an object"),
        (b'{"text": "", "id": "' + b"x" * 5000 + b'"}', "id is longer"),
        (nested(MAX_NESTING + 1), "deeper than the limit of 64"),
        (nested(100_000), "deeper than the limit of 64"),
        (b"\x81\xa1a" + b"\x91" * 100_000, "deeper than the limit of 64"),
        (b" " * (MAX_DOCUMENT_BYTES + 1), "larger than the limit of 16 MiB"),
    ],
    ids=lambda value: str(value[:24]),
)
def test_bad_records_name_their_cause(raw, cause):
    with pytest.raises(BadRecord, match=cause):
        Decoder().decode(raw, SOURCE)


KEYS = st.sampled_from(["id", "title", "text", "html", "timestamp", "topics", "body", "Text", "url"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.text(max_size=5) | st.just("<b>a &lt;i>b&lt;/i></b>"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_a_document_survives_being_sent_on(record):
    try:
        document = decode(record | {"title": "T"})
    except BadRecord:
        return
    for encode in (msgspec.json.encode, msgspec.msgpack.encode):
        assert Decoder().decode(encode(to_mapping(document)), SOURCE) == document


@given(st.binary(max_size=12))
def test_any_msgpack_value_is_rejected_or_can_be_passed_on(value):
    with contextlib.suppress(BadRecord):
        meta = Decoder().decode(b"\x82\xa4text\xa1x\xa3url" + value, SOURCE).meta
        assert json.loads(msgspec.json.encode(meta)).keys() == {"url"}


@pytest.mark.parametrize(
    "record",
    [
        {"html": "<title>On &lt;b&gt;bold&lt;/b&gt; &amp;amp; more</title>"},
        {"text": "Line breaks", "html": "Write &lt;br&gt;  here"},
        {"text": "a", "timestamp": "", "Timestamp": "soon", "topics": [], "Topics": "x", "html": "", "HTML": "y"},
    ],
)
def test_nothing_is_read_twice_when_a_document_is_sent_on(record):
    document = decode(record)
    sent = decode(to_mapping(document))
    assert msgspec.structs.replace(sent, html=None) == msgspec.structs.replace(document, html=None)


def test_a_msgpack_extension_is_binary_data():
    raw = msgspec.msgpack.encode({"text": "a", "key": msgspec.msgpack.Ext(5, b"abc")})
    assert Decoder().decode(raw, SOURCE).meta == {"key": "abc"}


def test_a_value_that_cannot_be_shown_is_still_reported(caplog):
    nested = []
    for _ in range(100_000):
        nested = [nested]
    for value in (nested, 16**5000):
        caplog.clear()
        assert Decoder().from_mapping({"text": "a", "timestamp": value}, SOURCE).timestamp is None
        assert "too large to show" in caplog.text


@pytest.mark.parametrize("as_bytes", [True, False])
def test_a_named_key_is_still_looked_for_in_a_layout_that_has_been_seen(as_bytes):
    decoder = Decoder(passed_meta=["author.name", "url"])
    for author in ({}, {}, {"name": "Ann"}, {}):
        record = {"id": "1", "text": "Up", "author": author}
        document = decoder.decode(json.dumps(record).encode(), {}) if as_bytes else decoder.from_mapping(record, {})
        assert document.meta == {"author": author}
    assert decoder.keys_never_found() == ["url"]

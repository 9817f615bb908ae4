"""One record in JSON or msgpack, with its dates and HTML, is rejected as a bad record or is fit for every use."""

import json
from datetime import datetime, timedelta, timezone

import msgspec

from filterd.core.errors import BadRecord
from filterd.documents.dates import parse_timestamp
from filterd.documents.decoding import Decoder, to_mapping
from filterd.documents.markup.html import read_html
from tests.fuzz import downstream, noise
from tests.fuzz.runner import note

# fmt: off
_ELEMENTS = ["p", "b", "li", "td", "pre", "svg", "rt", "title", "script", "textarea", "br", "IBM", "div hidden", "ſ"]
HTML = [
    *(f"<{element}>" for element in _ELEMENTS), *(f"</{element}>" for element in _ELEMENTS),
    "<a href='x>y'>", '<img src="/a"/>', '<i style="display:none">', "<a b=", "<!--", "-->", "<![CDATA[", "]]>", "<?",
    "&amp;", "&lt;b&gt;", "&lt;/b&gt;", "&lt;br&gt;", "&nbsp;", "&ampx", "&Co", "&#1;", "&#xD800;", "&#x110000;",
    "&#10", "&nGt;", "tidal", " power", "a", *"<>/=\"'& \n",
]
_DATE_PARTS = [
    "2024", "0001", "9999", "03", "15", "31", "1", "12:30", "23:59:59", "00:00", ".5", "W01", "+01:00", "-2359", "+99",
    "March", "may", "Fri", "pm", "GMT", "IST", "th", "年", "٢٠٢٤", "²", "(x)", "1710525900", "e9", *"TZ-/.,:  ",
]
_DATE_FORMATS = ["%Y-%m-%dT%H:%M:%S%z", "%a, %d %b %Y %H:%M:%S %z", "%B %d, %Y %I:%M:%S %p %z", "%d.%m.%Y %H:%M:%S %z"]
_KEYS = ["id", "ID", "title", "headline", "text", "Text", "body", "html", "timestamp", "Timestamp", "topics", "url", ""]
_SCALARS = [None, True, 0, -1, 7.0, 2**63, 2**64 - 1, 1e20, 1e308, float("nan"), float("inf"), "", " ", "a;b", 20240315]
_JSON = ["\\ud83d", "\\udc00", "\\u0000", "1e999", "null", '"text":', '{"a":', *"[]{}:,"]
# fmt: on


def check(chance):
    _check_a_date(chance)
    _check_a_page(noise.damaged_text(chance, noise.soup(chance, HTML, 30), HTML))
    aliases = chance.choice([{}, {}, {"url": "text", "body": "text"}, {"text": "title", "url": "timestamp"}])
    seasoned = Decoder(aliases)
    documents = []
    for raw in [_encoded(chance) for _ in range(12)]:
        note(raw, aliases)
        document = _decoded(seasoned, raw)
        assert repr(document) == repr(_decoded(Decoder(aliases), raw)), "earlier records must not matter"
        if document is None:
            continue
        sent = Decoder().decode(msgspec.json.encode(to_mapping(document)), {})
        assert _fields(sent) == _fields(document), (sent, document)
        documents.append(document)
    note(documents)
    downstream.use_documents(documents)


def _record(chance):
    usual = {"id": noise.text(chance, 2), "title": _value(chance), "text": noise.soup(chance, HTML, 12)}
    usual |= {"html": noise.soup(chance, HTML, 20), "timestamp": _timestamp(chance)}
    kept = {key: value for key, value in usual.items() if chance.random() < 0.6}
    return kept | {key: _value(chance) for key in chance.sample(_KEYS, chance.randint(0, 2))}


def _value(chance, depth=2):
    match chance.randrange(8 if depth else 6):
        case 0:
            return chance.choice(_SCALARS)
        case 1:
            return _timestamp(chance)
        case 2 | 3:
            return noise.soup(chance, HTML, 8)
        case 4 | 5:
            return noise.text(chance, 6)
        case 6:
            return [_value(chance, depth - 1) for _ in range(chance.randint(0, 3))]
    return {chance.choice(_KEYS): _value(chance, depth - 1)}


def _timestamp(chance):
    plain = chance.choice(["2024-03-15T18:05:00Z", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "15 May 24 6:05 pm"])
    number = chance.uniform(-1, 1) * 10 ** chance.randint(0, 18)
    spoilt = noise.damaged_text(chance, plain, _DATE_PARTS)
    return chance.choice([plain, plain, spoilt, noise.soup(chance, _DATE_PARTS, 8), number, int(number)])


def _encoded(chance):
    made = _record(chance)
    if chance.random() < 0.05:  # around the limit of nesting, and around Python's
        depth = chance.choice([chance.randint(60, 70), chance.randint(900, 1000)])
        raw = f'{{"title": "a", "{chance.choice(_KEYS)}": {"[" * depth}{"]" * depth}}}'.encode()
    elif chance.random() < 0.6:
        raw = json.dumps(made, ensure_ascii=chance.random() < 0.5).encode()
    else:
        moment = msgspec.msgpack.Ext(-1, chance.randbytes(chance.choice([4, 8, 12])))
        binary = chance.choice([b"\xff", {1: 2}, {(1, 2): 3}, moment, msgspec.msgpack.Ext(5, b"x"), "plain"])
        raw = msgspec.msgpack.encode(made | {chance.choice(_KEYS): binary})
    return noise.damaged(chance, raw, _JSON) if chance.random() < 0.3 else raw


def _fields(document):
    return document.id, document.title.strip(), document.text.strip(), document.timestamp, document.topics


def _decoded(decoder, raw):
    try:
        return decoder.decode(raw, {"file": "records", "line": 1})
    except BadRecord:
        return None


def _check_a_date(chance):
    zone = timezone(timedelta(minutes=15 * chance.randint(-48, 56)))
    moment = datetime.fromtimestamp(chance.randrange(2**33), zone)
    written = moment.strftime(chance.choice(_DATE_FORMATS))
    note(written)
    assert parse_timestamp(written) == moment


def _check_a_page(html):
    """The article has no character that the whole page lacks."""
    note(html)
    page = f"<html><body>{html}"
    assert set(read_html(page).text) <= set(read_html(page, article_only=False).text + " \n")
    read_html(html).text.encode()

"""Reading JSON Lines by column gives what the decoder gives for each line, whatever the lines hold."""

import json
import random

import numpy as np
import pytest

from filterd.documents.chunks import JsonLines
from filterd.documents.columns import scanned
from filterd.documents.columns.scanned import ScannedDocuments
from filterd.documents.columns.scanner import scan
from filterd.documents.decoding import Decoder
from filterd.documents.notices import Notices
from filterd.documents.records.paths import look_up

PATHS = ["url", "Author.name", "tags"]
PIECES = [
    *("wheat ", "Café ", "地铁", "😀", "\n", "\t", '"', "\\", "/", "\x01", "\x7f", " ", "\u3000", "\u2028", "x" * 70),
    *("<IBM>", "AT&T", ";", "<b>", "</b>", "<br>", "<BR/>", '<img src="/a">', "&amp;", "&#65;", "<", "\ud800"),
]
ODD_VALUES = [
    *(None, True, False, 0, -7, 1.5, 1e30, 10**25, float("nan"), "", " ", "\u3000", [], {}, ["a", "b"], ["a", 1, None]),
    *([[], {}], {"name": "Ann", "more": [{"a": {}}]}, {"rendered": "Up"}, "a long text " * 20, "https://a.org/" * 20),
    *("2024-01-31T09:00:00Z", "2024-02-30T09:00:00Z", "2024-01-31T09:00:60Z", "2024-01-31 09:00:00Z", "yesterday"),
    *("2024-01-31T09:00:00.5+02:00", "0000-01-01T00:00:00Z", 1706691600, "y" * 5000),
    *("__debezium_unavailable_value", "true", [{"type": "p", "value": "Up"}]),
]
ODD_KEYS = ["html", "Title", "summary", "items", "body", "headline", "topics", "author", "tags", "", "ü\n", "id"]
ODD_KEYS += ["__deleted", "_id", "versioncreated", "body_text"]


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(scanned, "SCANNED_BYTES", range(1 << 30))


def text_of(chance, oddness):
    return "".join(chance.choices(PIECES if chance.random() < oddness else PIECES[:15], k=chance.randrange(1, 12)))


def line_of(chance, number, keys, oddness):
    record = {
        keys[0]: chance.choice([f"d{number}", number]),
        "timestamp": f"2024-01-31T09:{number % 60:02}:00Z",
        keys[1]: "Up " + text_of(chance, oddness),
        keys[2]: text_of(chance, oddness),
        "url": f"https://a.org/{number}",
    }
    while chance.random() < oddness:
        record[chance.choice([*record, *ODD_KEYS])] = chance.choice(ODD_VALUES)
    if chance.random() < oddness:
        del record[chance.choice(list(record))]
    separators = chance.choice([(",", ":"), (", ", ": "), (" , ", " : ")])
    line = json.dumps(record, ensure_ascii=chance.random() < 0.5, separators=separators)
    if chance.random() < oddness:
        line = line.replace("/", "\\/").replace("<", "\\u003C")
    if chance.random() < oddness:
        at = chance.randrange(len(line) + 1)
        line = (
            line[:at] + chance.choice(["", *'"\\,:{}[] 0-.e\n', '"id":"twice",', "\\u12"]) + line[at + (number & 1) :]
        )
    return line.encode(errors="replace") + b"\n"


def columns_of(documents):
    everyone = np.arange(len(documents))
    metas = documents.metas(everyone, PATHS) or [{}] * len(documents)
    buffer, offsets = documents.flattened()
    return {
        "origins": documents.origins(everyone[::2], [{"n": 1}] * len(everyone[::2])).packed(),
        "ids and seconds": (documents.every_id(), documents.seconds().tobytes()),
        "passed": [[repr(look_up(meta, path)) for path in PATHS] for meta in metas],
        "flattened": (buffer.tobytes(), offsets.tolist()),
        "documents": list(documents),
    }


@pytest.mark.parametrize("seed", range(60))
def test_columns_rejections_and_notices_are_the_decoders(seed):
    chance = random.Random(seed)
    keys, aliases = chance.choice(
        [
            (("id", "title", "text"), {}),
            (("ID", "headline", "body"), {}),
            (("n", "title", "x"), {"n": "id", "x": "text"}),
        ]
    )
    data = b"".join(line_of(chance, number, keys, 0.04 * (seed % 4)) for number in range(150))
    quick, plain = (Decoder(aliases, passed_meta=PATHS, notices=Notices(on_first=lambda _: None)) for _ in range(2))
    data = data.removesuffix(b"\n" * (seed % 2))
    documents, rejects = JsonLines(quick, "f", 7, data).columns()
    expected, expected_rejects = JsonLines(plain, "f", 7, data).decode().columns()
    assert isinstance(documents, ScannedDocuments)
    assert rejects == expected_rejects
    assert columns_of(documents) == columns_of(expected)
    assert columns_of(documents[20:90][3:]) == columns_of(expected[23:90])
    assert sorted(quick.notices.totals()) == sorted(plain.notices.totals())
    assert quick.keys_never_found() == plain.keys_never_found()


@pytest.mark.parametrize("seed", range(5))
def test_the_scanner_vouches_for_no_line_that_is_not_json(seed):
    chance = random.Random(seed)
    pieces = [
        *"{}[],:",
        '"a"',
        '"a":',
        "0",
        "-1.5",
        "01",
        "1.",
        "null",
        "true",
        "false",
        "nul",
        " ",
        "{}",
        "[]",
        '"\\q"',
    ]
    lines = [f'{{"k":{"".join(chance.choices(pieces, k=chance.randrange(7)))}}}' for _ in range(20_000)]
    found = scan("\n".join(lines).encode())
    for line, layout in zip(lines, found.layouts.tolist(), strict=True):
        try:
            is_json = isinstance(json.loads(line), dict)
        except ValueError:
            is_json = False
        assert bool(layout) == is_json, line


def test_text_that_is_not_utf_8_is_left_to_the_decoder():
    data = b'{"id": "1", "text": "fine"}\n' * 3 + b'{"id": "2", "text": "caf\xe9"}\n'
    documents, rejects = JsonLines(Decoder(), "f", 1, data).columns()
    assert (len(documents), rejects) == (3, ["f:4: the text is not UTF-8; save it as UTF-8"])


@pytest.mark.parametrize("odd", [{"text": "__debezium_unavailable_value"}, {"__deleted": "true"}])
def test_what_the_decoder_skips_is_not_scanned(odd):
    records = [{"id": number, "text": "Up"} | (odd if number == 5 else {}) for number in range(9)]
    data = "".join(json.dumps(record) + "\n" for record in records).encode()
    documents, _ = JsonLines(Decoder(), "f", 1, data).columns()
    assert isinstance(documents, ScannedDocuments) and documents.every_id() == list("01234678")

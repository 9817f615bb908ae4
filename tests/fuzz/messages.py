"""Damaged feeds, mail, envelopes, msgpack and Avro give usable documents, or a message that names the file."""

import io
import json

import fastavro

from tests.documents.formats import test_feeds, test_mail, test_msgpack_files
from tests.documents.records import test_avro, test_shapes
from tests.fuzz import downstream, noise
from tests.fuzz.documents import read_file
from tests.fuzz.records import HTML
from tests.fuzz.runner import note

_WORDS = [
    *HTML,
    "=?utf-8?b?",
    "=?x?q?=E9?=",
    "\nFrom a 1:00\n",
    "\n--",
    "charset=hex",
    "*=utf-16''%ff",
    "null",
    "[]",
    "{}",
]


def _avro():
    file = io.BytesIO()
    fastavro.writer(file, test_avro.record_of(text="string"), [{"text": "wheat"}] * 3, sync_marker=bytes(16))
    return file.getvalue()


def _mail():
    made = test_mail.with_html()
    for number, part in enumerate(part for part in made.walk() if part.is_multipart()):
        part.set_boundary(f"part{number}")
    return bytes(made)


_ENVELOPES = [test_shapes.EVENT | {"data": {"payload": test_shapes.CHANGE}}, test_feeds.JSON_FEED]
_FILES = {
    "a.rss": test_feeds.RSS.encode(),
    "a.atom": test_feeds.ATOM.encode(),
    "a.jsonl": "\n".join(map(json.dumps, _ENVELOPES)).encode(),
    "a.eml": _mail(),
    "a.mbox": (b"From a Fri Mar 15 12:00:00 2024\n" + _mail()) * 2,
    "a.msgpack": test_msgpack_files.IN_A_ROW,
    "a.avro": _avro(),
}


def check(chance):
    name, data = chance.choice(list(_FILES.items()))
    name, spoilt = chance.choice([name, name, "unnamed"]), noise.damaged(chance, data, _WORDS, most_repeats=500)
    note(name, spoilt)
    documents, rejects = read_file(name, spoilt)
    assert all(reject.startswith(name) for reject in rejects), rejects
    downstream.use_documents(documents)

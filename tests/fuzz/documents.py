"""Files of documents: what is written is read, and neither blocks nor compression change what damage does."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
from functools import partial
from pathlib import Path
from unittest.mock import patch

from filterd.core import limits
from filterd.core.errors import FilterdError
from filterd.documents.decoding import Decoder
from filterd.documents.files import read_documents
from filterd.documents.formats.csv_tsv import read_table
from filterd.documents.formats.json_lines import read_json_lines
from filterd.documents.formats.json_values import read_json_values
from filterd.documents.formats.sgml import read_sgml
from tests.documents.outcomes import drain_into
from tests.fuzz import downstream, noise
from tests.fuzz.records import HTML
from tests.fuzz.runner import note

_ENCODINGS = ["latin1", "gbk", "shift_jis", "utf-16", "u7", "u16", "cp037", "unicode_escape", "punycode", "hex", "no"]
DECLARATIONS = [f'<?xml version="1.0" encoding="{encoding}"?>' for encoding in _ENCODINGS]
_ESCAPES = ["\\ud800", "+2AA-"]  # half of a surrogate pair, in two of those
_COMPRESSORS = [
    partial(gzip.compress, mtime=0),
    bz2.compress,
    partial(bz2.compress, compresslevel=1),
    partial(lzma.compress, preset=0),
]

_JSON = ['{"text":', "\\u", "\\ud83d", '\\"', *'{}[]",:\\\n']
_TABLE = ['""', "sep=;\n", "id,text\n", "text", "timestamp", *'",;|\t\n']
_TAGS = ["DOC", "DOCNO", "TEXT", "HEAD", "DOCHDR", "REUTERS", "DATE", "D", "TOPICS", "newsitem", "codes", "code a=b"]
_SGML = [*(f"<{tag}>" for tag in _TAGS), *(f"</{tag}>" for tag in _TAGS), "&hyph;", *_ESCAPES, *HTML]
_TREC = "<DOC>\n<DOCNO> {id} </DOCNO>\n<HEAD>A</HEAD>\n<TEXT>\n{text}\n</TEXT>\n</DOC>\n"
_REUTERS = (
    '<REUTERS NEWID="{id}">\n<DATE>26-FEB-1987 15:01:01.79</DATE><TOPICS><D>grain</D></TOPICS>\n'
    "<TEXT><TITLE>A</TITLE><BODY>{text}</BODY></TEXT>\n</REUTERS>\n"
)
_NEWSML = (
    '<newsitem itemid="{id}" date="1996-08-20"><headline>A</headline><text><p>{text}</p></text>\n'
    '<codes class="bip:topics:1.0"><code code="C15"></code></codes></newsitem>\n'
)
_G2 = '<newsItem guid="{id}"><headline>A</headline><inlineXML><body><p>{text}</p></body></inlineXML></newsItem>\n'
_NITF = '<nitf><head><doc-id id-string="{id}"/></head><body><hl1>A</hl1><p>{text}</p></body></nitf>\n'


def _as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _as_table(delimiter, records):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([records[0], *(record.values() for record in records)])
    return table.getvalue()


def _as_sgml(layout, records):
    return "".join(layout.format(id=record["id"], text=html.escape(record["text"])) for record in records)


_FORMATS = [  # a file's name, its writer, its reader, and words to damage it with
    ("a.jsonl", _as_json_lines, read_json_lines, _JSON),
    ("a.json", partial(json.dumps, ensure_ascii=False), read_json_values, _JSON),
    ("b.json", partial(json.dumps, indent=1), read_json_values, _JSON),
    ("a.csv", partial(_as_table, ","), read_table, _TABLE),
    ("a.tsv", partial(_as_table, "\t"), read_table, _TABLE),
    ("a.sgml", partial(_as_sgml, _TREC), partial(read_sgml, tag="doc", encoding=None), _SGML),
    ("a.sgm", partial(_as_sgml, _REUTERS), partial(read_sgml, tag="reuters", encoding=None), _SGML),
    ("a.xml", partial(_as_sgml, _NEWSML), partial(read_sgml, tag="newsitem", encoding=None), _SGML),
    ("b.xml", partial(_as_sgml, _G2), partial(read_sgml, tag="newsitem", encoding=None), _SGML),
    ("c.xml", partial(_as_sgml, _NITF), partial(read_sgml, tag="nitf", encoding=None), _SGML),
]


def check(chance):
    name, write, reader, words = chance.choice(_FORMATS)
    records = [{"id": str(number), "text": _text(chance)} for number in range(chance.randint(1, 6))]
    data = write(records).encode()
    note(name, data)
    documents, rejects = read_file(name, data)
    assert ([{"id": document.id, "text": document.text} for document in documents], rejects) == (records, [])

    for _ in range(4):
        spoilt = noise.damaged(chance, data, words)
        # A low limit brings records that are too large within reach.
        with patch.object(limits, "MAX_DOCUMENT_BYTES", chance.choice([limits.MAX_DOCUMENT_BYTES, 60, 200])):
            _check_blocks(reader, spoilt, noise.cut(chance, spoilt))
        if chance.random() < 0.3:
            spoilt = chance.choice(DECLARATIONS).encode() + spoilt + b"\xe9"
        documents += _check_file(chance, chance.choice([name, name, "unnamed", "a.txt", "a.html"]), spoilt)
    note(documents)
    downstream.use_documents(documents[::-1])


def _text(chance):
    """Return a text that every format can carry as it is."""
    middle = noise.soup(chance, [*'"\\{}[],;|\t\n>&', "wheat"], 10)
    return "a" + "".join(character for character in middle if character not in "\r\f\ufeff") + "z"


def _check_blocks(reader, data, blocks):
    note(reader, limits.MAX_DOCUMENT_BYTES, blocks)
    whole, in_blocks = _read_blocks(reader, [data]), _read_blocks(reader, blocks)
    assert whole == in_blocks, (whole, in_blocks)


def _check_file(chance, name, data):
    note(name, data)
    documents, rejects = read_file(name, data)
    assert all(reject.startswith(name) for reject in rejects), rejects
    compressed = chance.choice(_COMPRESSORS)(data)
    assert read_file(name, compressed) == (documents, rejects)
    return documents + read_file(name, noise.damaged(chance, compressed, most_repeats=100))[0]


def read_file(name, data):
    Path(name).write_bytes(data)
    documents, rejects = [], []
    try:
        documents.extend(read_documents([name], Decoder(), rejects.append))
    except FilterdError as error:
        rejects.append(str(error))
    return documents, rejects


def _read_blocks(reader, blocks):
    documents, rejects = [], []
    try:
        drain_into(documents, rejects, reader(blocks, "file", Decoder()))
    except FilterdError as error:
        rejects.append(str(error))
    return documents, rejects

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import os
import pickle
import re
import sys
import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.core import limits
from filterd.core.errors import FilterdError
from filterd.documents.decoding import Decoder
from filterd.documents.files import read_chunks, read_documents
from filterd.documents.formats.csv_tsv import read_table
from filterd.documents.formats.json_lines import read_json_lines
from filterd.documents.formats.json_values import read_json_values
from filterd.documents.formats.sgml import read_sgml
from tests.documents.outcomes import drain_into

RECORDS = [
    {"id": "a", "title": "Café", "text": 'Wheat, "rye"; {oats]\\\nand barley'},
    {"id": "b", "title": "", "text": "潮汐 <IBM>"},
]


def as_json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_table(records, delimiter=","):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter, lineterminator="\n").writerows(
        [["id", "title", "text"], *(record.values() for record in records)]
    )
    return table.getvalue()


def as_trec(records):
    layout = "<DOC>\n<DOCNO> {id} </DOCNO>\n<HEAD>{title}</HEAD>\n<TEXT>\n{text}\n</TEXT>\n</DOC>\n"
    return "".join(layout.format(**record) for record in records)


def trec_reader(blocks, file, decoder):
    return read_sgml(blocks, file, decoder, tag="doc", encoding=None)


FILES = {
    "docs.jsonl": as_json_lines(RECORDS),
    "docs.json": json.dumps(RECORDS, indent=2),
    "one-line.json": json.dumps(RECORDS),
    "from-jq.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "docs.csv": as_table(RECORDS),
    "semicolons.CSV": as_table(RECORDS, ";").replace("id;title;text", "ID; Title ;TEXT"),
    "docs.tsv": as_table(RECORDS, "\t"),
    "trec.txt": as_trec(RECORDS),
}
SAVINGS = {
    "plain": bytes,
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data + b"\n\n",
    "no last line end": bytes.rstrip,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
}


def fields(documents):
    return [{"id": document.id, "title": document.title, "text": document.text} for document in documents]


def ids(documents):
    return [document.id for document in documents]


def drain(outcomes):
    documents, rejects = [], []
    drain_into(documents, rejects, outcomes)
    return documents, rejects


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FILES)
def test_every_format_as_people_save_it(read, name, saving):
    documents, rejects = read({name: SAVINGS[saving](FILES[name].encode())})
    assert (fields(documents), rejects) == (RECORDS, [])


@pytest.mark.parametrize("name", FILES)
def test_every_format_is_known_on_standard_input(read, monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FILES[name].encode())))
    documents, rejects = read({}, "-")
    assert (fields(documents), rejects) == (RECORDS, [])


@pytest.mark.parametrize(
    ("reader", "name"),
    [
        (read_json_lines, "docs.jsonl"),
        (read_json_values, "docs.json"),
        (read_table, "docs.csv"),
        (trec_reader, "trec.txt"),
    ],
)
def test_where_blocks_end_makes_no_difference(reader, name):
    data = FILES[name].encode().replace(b"\n", b"\r\n")
    whole = drain(reader([data], name, Decoder()))
    assert fields(whole[0]) == RECORDS
    for size in range(1, 40):
        assert drain(reader([data[at : at + size] for at in range(0, len(data), size)], name, Decoder())) == whole


@given(st.lists(st.text('"\\{}[], \nx', max_size=8), max_size=5), st.sampled_from([None, 1]), st.integers(1, 9))
def test_an_array_is_split_as_a_json_parser_would(texts, indent, size):
    data = json.dumps([{"text": text, "more": [{"a": text}]} for text in texts], indent=indent).encode()
    documents, rejects = drain(
        read_json_values([data[at : at + size] for at in range(0, len(data), size)], "f", Decoder())
    )
    assert ([document.text for document in documents], rejects) == (texts, [])
    assert len(set(ids(documents))) == len(texts)


@pytest.mark.parametrize(
    ("name", "content", "reject"),
    [
        ("f.jsonl", '{"id":"a","text":""}\n\n{"id":\n{"id":"b","text":""}', "f.jsonl:3: not valid JSON"),
        ("f.json", '[{"id":"a","text":""},\n7,\n{"id":"b","text":""}]', "f.json:2: a record must be an object"),
        ("f.json", '[{"id":"a","text":""},\n{"text":"x,\n"y":1},\n{"id":"b","text":""}]', "f.json:2: not valid JSON"),
        ("f.json", '[{"id":"a","text":""},\n{"id":"b","text":""},\n{"id', "f.json:3: the file ends before"),
        ("f.csv", 'id,text\na,"x\ny"\nz,x,y\nb,x', "f.csv:4: the row has 3 cells and the header 2"),
        ("f.csv", 'id,text\na,x\nz,"never closed\nb,x\n', "f.csv:3: a quoted cell is not closed"),
        ("f.csv", b"id,text\na,x\nz,caf\xe9\nb,x", "f.csv:3: the text is not UTF-8"),
        ("f", "<DOC id=a></DOC>\n<DOC id=z>\n<DOC id=b></DOC>", "f:2: <DOC> is not closed"),
        ("f", "<DOC id=a></DOC>\nDOC>\n</DOC><DOC id=b></DOC>", "f:3: </DOC> has no start tag"),
    ],
)
def test_a_bad_record_is_reported_and_the_rest_go_on(read, name, content, reject):
    documents, rejects = read({name: content})
    assert ids(documents) == ["a", "b"]
    assert [message[: len(reject)] for message in rejects] == [reject]


@pytest.mark.parametrize(
    ("reader", "before", "after"),
    [
        (read_json_lines, b'{"text": "', b'"}\n{"id": "next", "text": ""}\n'),
        (read_json_values, b'[{"text": "', b'"},\n{"id": "next", "text": ""}]'),
        (read_table, b"id,text\n1,", b"\nnext,x\n"),
        (trec_reader, b"<DOC>", b"</DOC><DOC id=next></DOC>"),
    ],
)
def test_a_huge_record_is_skipped_without_being_held(monkeypatch, reader, before, after):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 100_000)
    blocks = itertools.chain([before], (bytes([120]) * 50_000 for _ in range(200)), [after])
    tracemalloc.start()
    documents, rejects = drain(reader(blocks, "f", Decoder()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ids(documents) == ["next"]
    assert len(rejects) == 1 and "larger than the limit" in rejects[0]
    assert peak < 1_000_000


@pytest.mark.parametrize(
    "start", [b'{"id": "a", "text": ""}\n', b'[{"id": "a", "text": ""},\n', b"id,text\na,x\n", b"<DOC id=a></DOC>\n"]
)
def test_a_pipe_s_document_is_passed_on_before_more_arrives(monkeypatch, start):
    reading, writing = os.pipe()
    os.write(writing, start)
    with open(reading) as pipe, ThreadPoolExecutor() as pool:
        monkeypatch.setattr(sys, "stdin", pipe)
        try:
            assert pool.submit(next, read_documents(["-"], Decoder(), pytest.fail)).result(timeout=20).id == "a"
        finally:
            os.close(writing)


def test_chunks_number_their_lines_and_can_go_to_another_process(tmp_path):
    (tmp_path / "f.jsonl").write_text(as_json_lines([{"text": "x" * 4000}] * 1000))
    chunks = [pickle.loads(pickle.dumps(chunk)) for chunk in read_chunks([tmp_path / "f.jsonl"], Decoder())]
    assert len(chunks) == 4
    documents = [document for chunk in chunks for document in chunk.decode().documents]
    assert ids(documents) == [f"{tmp_path / 'f.jsonl'}:{line}" for line in range(1, 1001)]


def test_a_cut_gzip_file_gives_what_it_has(read):
    records = [{"id": str(number), "text": str(number**9)} for number in range(3000)]
    documents, rejects = read({"f.jsonl.gz": gzip.compress(as_json_lines(records).encode())[:-2000]})
    assert 2500 < len(documents) < 3000 and ids(documents) == [record["id"] for record in records[: len(documents)]]
    assert len(rejects) == 1 and "cut short" in rejects[0]


def test_a_spreadsheet_s_extras(read):
    header = "Id;Body;Topics;Desk;"
    table = "\n".join(["sep=;", "Export of Monday;;;;", ";;;;", header, "a;x;grain, ship;EU;", ";;;;", header])
    (document,), rejects = read({"f.csv": table})
    assert (document.text, document.topics, document.meta, rejects) == ("x", ("grain", "ship"), {"desk": "EU"}, [])


def test_quotes_in_unquoted_tsv_are_text(read):
    documents, _ = read({"f.tsv": 'id\ttext\na\t"Up", he said\nb\t"Open\nc\tx\n'})
    assert [document.text for document in documents] == ['"Up", he said', '"Open', "x"]


def test_a_single_column_may_have_commas(read):
    assert read({"f.csv": 'text\none, two\n"three, four"\n'})[0][0].text == "one, two"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("f.csv", "id,kind,message\n1,text,hello\n", "its keys are 'id', 'kind', 'message'"),
        ("f.csv", "text,Text\na,b\n", "names the column 'text' twice"),
        ("f.csv", "id,text\n".encode("utf-16"), "UTF-16"),
        ("f.xlsx", b"PK\x03\x04", "Excel workbook.*as CSV"),
        ("f.bin", b"\7\0\0\0\0", "binary"),
        ("f.parquet", b"PAR1\x15\4\0", "Parquet.*duckdb"),
        ("f.warc.gz", gzip.compress(b"WARC/1.0\r\nContent-Type: a\r\n\r\n<html>", mtime=0), "WARC"),
        ("f.txt", "Provider: A\n\nTY  - JOUR\r\nTI  - Up\r\nER  - ", "RIS.*Zotero"),
        ("f.txt", "Record #1 of 2\n\nTY  -  JOUR\nTI  -  Up", "RIS"),
        ("f.ris", "ID  - 1\nT1  - Up", "RIS"),
        ("f.txt", "Scopus\nEXPORT DATE: 1 May 2024\n\n@ARTICLE{Li2024,\n\tauthor = {Li}}", "BibTeX"),
        ("f.txt", "RT Journal Article\nSR Electronic(1)\nT1 Up", "RefWorks"),
        ("f.txt", "PT\tAU\tTI\tAB\nJ\tLi\tUp\tKnees", "Web of Science.*--field"),
        ("f.nbib", "OWN - ERIC\nTI  - Up", "MEDLINE"),
        ("f.nbib", "\nPMID- 1\nTI  - Up", "MEDLINE"),
        ("f.bib", "% Mine\n@article{a1,\n title={Up}}", "BibTeX"),
        ("f", "<PubmedArticleSet><PubmedArticle><Article></Article>", "PubMed XML"),
        ("f.rdf", '<rdf:RDF xmlns:rdf="a" xmlns:bib="b"><bib:Article>Up</bib:Article></rdf:RDF>', "no feed in it"),
        ("f.opml", '<opml version="2.0"><head></head><body>', "OPML"),
        ("f.xml", "<!DOCTYPE article []><article><body><p>Up", "JATS"),
        ("f", "<records><record><p>Up</p></record>", "other XML is not read"),
        ("f.xml", "<div><p>Up</p></div>", "other XML is not read"),
        ("f.xml", "<sitemap></sitemap>", "other XML is not read"),
        ("f.txt", b"caf\xe9", "not UTF-8"),
    ],
)
def test_a_useless_file_stops_the_job_only_if_it_was_named(read, name, content, cause):
    with pytest.raises(FilterdError, match=f"{name}: .*{cause}"):
        read({name: content})
    documents, (reject,) = read({f"in/{name}": content, "in/z.txt": "x"}, "in")
    assert ids(documents) == ["in/z.txt"] and re.search(cause, reject)


def test_a_missing_file_is_noticed_before_the_first_is_read():
    with pytest.raises(FileNotFoundError):
        read_chunks([__file__, "no-such-file"], Decoder())


def test_subfolders_label_their_files(read, tmp_path):
    files = {
        "in/.DS_Store": b"\0" * 9,
        "in/grain/1987/a": "Title, text, and more\r\nwheat",
        "in/grain/b.html": '<meta charset="windows-1252"><title>Café</title><p>rye'.encode("cp1252"),
        "in/ship/c.jsonl": '{"id": "c", "text": "x"}\n{"id": "d", "text": "y", "topics": ["own"]}',
        "in/top.txt": "[Photo] <IBM> rose",
    }
    (tmp_path / "in/grain").mkdir(parents=True)
    (tmp_path / "in/grain/loop").symlink_to("..")
    documents, rejects = read(files, "in")
    assert [(document.id, document.title, document.text, document.topics) for document in documents] == [
        ("in/grain/1987/a", "", "Title, text, and more\nwheat", ("grain",)),
        ("in/grain/b.html", "Café", "rye", ("grain",)),
        ("c", "", "x", ("ship",)),
        ("d", "", "y", ("own",)),
        ("in/top.txt", "", "[Photo] <IBM> rose", ()),
    ]
    assert rejects == []
    assert len(list(read_chunks(["in"], Decoder()))) == 1


def test_reuters_21578(read):
    stories = b"""<!DOCTYPE lewis SYSTEM "lewis.dtd">
<REUTERS TOPICS="YES" LEWISSPLIT="TEST" OLDID="9" NEWID="1">
<DATE> 5-APR-1987 15:01:01.79&#5;&#5;RM</DATE>
<TOPICS><D>grain</D><D>ship</D></TOPICS><PLACES><D>uk</D></PLACES><PEOPLE></PEOPLE>
<UNKNOWN>&#5;f0704</UNKNOWN>
<TEXT>&#2;
<TITLE>MILL &lt;MIL> SOLD</TITLE>
<DATELINE>LEITH - </DATELINE><BODY>Z\xfcrich bought it.
 Reuter
&#3;</BODY></TEXT>
</REUTERS>
<REUTERS NEWID="2"><DATE>31-MAR-1987 605:12:19.12</DATE><TEXT TYPE="BRIEF">&#2;
******<TITLE>FERRY SAILS</TITLE>&#3;</TEXT></REUTERS>
<REUTERS NEWID="3"><TEXT TYPE="UNPROC">&#2;Raw story&#3;</TEXT></REUTERS>"""
    (full, brief, raw), rejects = read({"reut2-000.sgm": stories})
    assert fields([full, brief, raw]) == [
        {"id": "1", "title": "MILL <MIL> SOLD", "text": "Zürich bought it.\n Reuter"},
        {"id": "2", "title": "FERRY SAILS", "text": ""},
        {"id": "3", "title": "", "text": "Raw story"},
    ]
    assert (full.topics, full.meta, rejects) == (("grain", "ship"), {"places": ["uk"], "lewissplit": "TEST"}, [])
    assert (f"{full.timestamp:%F %T}", f"{brief.timestamp:%F}") == ("1987-04-05 15:01:01", "1987-03-31")


def test_rcv1(read):
    story = """<?xml version="1.0" encoding="iso-8859-1" ?>
<newsitem itemid="2330" id="root" date="1996-08-20"><title>UK: Café</title><headline>Café prices</headline>
<text>\n<p>R&amp;D &lt;IBM&gt;.</p>\n<p>Second.</p>\n</text><copyright>(c)</copyright>
<metadata><codes class="bip:countries:1.0"><code code="UK"> </code></codes>
<codes class="bip:topics:1.0"><code code="C15"><editdetail action="confirmed"/></code><code code="CCAT"/></codes>
</metadata></newsitem>"""
    (document,), _ = read({"2330newsML.xml": story.encode("latin-1")})
    assert fields([document]) == [{"id": "2330", "title": "Café prices", "text": "R&D <IBM>.\n\nSecond."}]
    assert (document.topics, document.meta) == (("C15", "CCAT"), {"countries": ["UK"]})
    assert f"{document.timestamp:%F}" == "1996-08-20"


def test_trec_s_inner_tags_and_web_pages(read):
    documents, _ = read(
        {
            "fr": "<DOC><DOCNO>1</DOCNO><TEXT><!-- PJG --><H3><TI>Top</TI></H3><P>non&hyph;stop</P>"
            "<P>two</P></TEXT></DOC><DOC><DOCNO>2</DOCNO><DOCHDR>HTTP/1.0 200</DOCHDR>"
            "<html><title>Page</title><script>x</script>web</html></DOC>"
        }
    )
    assert fields(documents) == [
        {"id": "1", "title": "Top", "text": "non-stop\n\ntwo"},
        {"id": "2", "title": "Page", "text": "web"},
    ]


def test_anserini_s_trec_sample(corpora):
    first, second = read_documents([corpora / "formats/trec-sgml.anserini-synthetic.txt"], Decoder(), pytest.fail)
    assert (first.id, second.id) == ("AP-0001", "doc2")
    assert first.title.count("should be included") == 2 and "NOT" not in first.title + first.text


@pytest.mark.parametrize("level", range(1, 10))
def test_bzip2_at_every_level(read, level):
    files = {"docs.jsonl.bz2": FILES["docs.jsonl"].encode(), "empty.jsonl.bz2": b""}
    documents, rejects = read({name: bz2.compress(data, level) for name, data in files.items()})
    assert (fields(documents), rejects) == (RECORDS, [])


@pytest.mark.parametrize("size", [1, 30, 1000])
def test_a_line_past_the_limit_is_refused_wherever_blocks_end(monkeypatch, size):
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 50)
    data = b"id\ttext\na\t" + b"x" * 49 + b"\nb\ty\n"
    documents, rejects = drain(read_table([data[at : at + size] for at in range(0, len(data), size)], "f", Decoder()))
    assert (ids(documents), rejects) == (["b"], [f"f:2: {limits.TOO_LARGE}"])


def test_no_declared_encoding_yields_half_a_surrogate_pair(read):
    documents, rejects = read({"pages/a.html": b'<meta charset="unicode_escape">\xe9 \\ud83d'}, "pages")
    assert ([document.text for document in documents], rejects) == (["\ufffd \\ud83d"], [])


def test_xz_streams_in_a_row_are_read_and_a_huge_dictionary_is_refused(read):
    packed = lzma.compress(FILES["docs.jsonl"].encode() + b"\n", preset=0)
    assert fields(read({"f.jsonl.xz": packed + bytes(4) + packed})[0]) == RECORDS * 2
    assert "cut short" in read({"f.jsonl.xz": packed[:-20]})[1][-1]
    header = packed[12:16] + b"\x24" + packed[17:20]  # of the first block, asking for 1 GiB
    greedy = packed[:12] + header + zlib.crc32(header).to_bytes(4, "little") + packed[24:]
    assert "Memory usage limit" in read({"f.jsonl.xz": greedy})[1][0]


@pytest.mark.parametrize(
    "header", ["Title,Abstract Note", "Article Title,Abstract", "Document Title,Abstract", "ArticleTitle,Abstract"]
)
def test_reference_managers_columns_are_read(read, header):
    (document,), _ = read({"f.csv": f"Key,{header}\nK1,A trial,Knees healed."})
    assert (document.title, document.text) == ("A trial", "Knees healed.")

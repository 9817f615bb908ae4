"""Stories in SGML and XML: the test collections TREC, Reuters-21578 and RCV1, and news agencies' NewsML and NITF."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.core.records import Source
from filterd.documents.blocks import Unreadable
from filterd.documents.chunks import ReadResult
from filterd.documents.dates import parse_timestamp
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.markup import sgml_tags
from filterd.documents.markup.charsets import declared_encoding, to_text

_Record = dict[str, Any]

_RECORD_START = re.compile(rb"<(?:\w{1,12}:(?=n))?(doc|reuters|newsitem|nitf|newsml|newsmessage)[\s>]", re.IGNORECASE)
_PREFIX = re.compile(r"(</?)\w+:(?=[a-zA-Z][\w.-]*+[\s/>])")
_LONGEST_BOUNDARY = 32
_TREC_TITLES = "head|headline|hl|title|ti|ttl|doctitle"
_TREC_TEXTS = "text|lp|leadpara"
_TREC_METADATA = ("date", "date_time", "dd", "dateline", "byline", "url")
_REUTERS_DATE = re.compile(r"(\d\d?-[A-Z]{3}-\d{4})(?: +\d\d?:\d\d:\d\d(?:\.\d+)?)?", re.IGNORECASE)
_AGENCY_BODIES = "inlinexml|inlinedata|datacontent"
_HAS_ENCODED_BODY = "has_encoded_body"
_RCV1_CODE = re.compile(r"<code\s([^<>]*+)>", re.IGNORECASE)


def record_tag(start: bytes) -> str | None:
    """Return the name of the element that holds each document, if a file starts like one of these formats."""
    first = _RECORD_START.search(start)
    name = first[1].decode().lower() if first else None
    return "newsitem" if name in ("newsml", "newsmessage") else name  # a long envelope may come before the first item


def recognise_sgml(start: FileStart) -> FormatReader | None:
    if start.data.startswith(b"<") and (tag := record_tag(start.data)):
        return partial(read_sgml, tag=tag, encoding=declared_encoding(start.data))
    return None


def read_sgml(
    blocks: Iterable[bytes], file: str, decoder: Decoder, *, tag: str, encoding: str | None
) -> Iterator[ReadResult]:
    parse = _PARSERS[tag]
    encoding = encoding or (None if tag == "doc" else "iso-8859-1")  # as both Reuters collections were published
    has_records = False
    for line, raw in _split(blocks, tag):
        has_records |= raw is not None
        if isinstance(raw, bytes):
            try:
                start_tag, _, content = to_text(raw, encoding).replace("\r\n", "\n").partition(">")
                source: Source = {"file": file, "line": line}
                record = parse(sgml_tags.attributes(start_tag), content)
                if record.pop(_HAS_ENCODED_BODY, False):
                    decoder.notices.add("unread_part", "body", source, "it is in an <Encoding> element, as Base64 is")
                yield decoder.from_mapping(record, source)
            except BadRecord as error:
                yield f"{file}:{line}: {error}"
        else:
            yield raw and f"{file}:{line}: {raw}"
    if not has_records and tag == "newsitem":
        raise Unreadable("the message has no <newsItem>; packages, events and other kinds of item are not read")


def _split(blocks: Iterable[bytes], tag: str) -> Iterator[tuple[int, bytes | str | None]]:
    """Yield each record's line with its bytes up to the end tag, or with its fault. None follows each block."""
    name = tag if tag in ("doc", "reuters") else rf"(?:\w{{1,12}}:)?{tag}"  # XML's may have a namespace
    boundary = re.compile(rf"<{name}[\s>]|</{name}\s{{0,8}}>".encode(), re.IGNORECASE)
    unclosed = f"<{tag.upper()}> is not closed"
    buffer = bytearray()  # starts at `line`, and with the open record if there is one
    line, scanned = 1, 0
    is_open = skipping = False
    for block in blocks:
        buffer += block
        start = 0
        while mark := boundary.search(buffer, scanned):
            is_end = mark[0].startswith(b"</")
            if is_open and mark.start() - start > limits.MAX_DOCUMENT_BYTES:
                yield line, limits.TOO_LARGE
            elif is_open:
                yield line, bytes(buffer[start : mark.start()]) if is_end else unclosed
            line += buffer.count(b"\n", start, mark.start())
            if is_end and not is_open and not skipping:
                yield line, f"</{tag.upper()}> has no start tag"
            start, scanned = mark.span()
            is_open, skipping = not is_end, False
        scanned = max(scanned, len(buffer) - _LONGEST_BOUNDARY)
        if is_open and scanned - start > limits.MAX_DOCUMENT_BYTES:
            yield line, limits.TOO_LARGE
            is_open, skipping = False, True
        kept_from = start if is_open else scanned
        line += buffer.count(b"\n", start, kept_from)
        del buffer[:kept_from]
        scanned -= kept_from
        yield line, None
    if is_open:
        yield line, unclosed


def _trec(attributes: dict[str, str], content: str) -> _Record:
    record: _Record = {"id": sgml_tags.line_of(content, "docno") or attributes.get("id")}
    if next(sgml_tags.elements(content, "dochdr|html"), None):  # the web tracks wrap whole pages
        return record | {"html": sgml_tags.without(content, "docno|docoldno|dochdr")}
    record |= {name: value for name in _TREC_METADATA if (value := sgml_tags.line_of(content, name))}
    record["title"] = sgml_tags.line_of(content, _TREC_TITLES)
    body = sgml_tags.without(content, _TREC_TITLES)
    if next(sgml_tags.elements(body, _TREC_TEXTS), None):
        return record | {"text": sgml_tags.text_of(body, _TREC_TEXTS)}
    return record | {
        "text": sgml_tags.plain(sgml_tags.without(body, "|".join(("docno", "docid", "fileid", *_TREC_METADATA))))
    }


def _reuters(attributes: dict[str, str], content: str) -> _Record:
    story = "".join(text for _, text in sgml_tags.elements(content, "text"))
    record: _Record = {
        "id": attributes.get("newid"),
        "title": sgml_tags.line_of(story, "title"),
        # Brief and unprocessed stories have no BODY; the former have a row of stars around their title.
        "text": sgml_tags.text_of(story, "body")
        or sgml_tags.plain(sgml_tags.without(story, "title|dateline|author")).strip("*\n "),
    }
    # A few stories' clocks are garbled, and some dates are followed by debris.
    if date := _REUTERS_DATE.search(sgml_tags.line_of(content, "date")):
        with suppress(BadRecord):
            record["timestamp"] = parse_timestamp(date[0])
    for name in ("topics", "places", "people", "orgs", "exchanges"):
        lists = sgml_tags.elements(content, name)
        if labels := [sgml_tags.plain(label) for _, listed in lists for _, label in sgml_tags.elements(listed, "d")]:
            record[name] = labels
    if "lewissplit" in attributes:
        record["lewissplit"] = attributes["lewissplit"]
    return record


def _news_item(attributes: dict[str, str], content: str) -> _Record:
    """RCV1, NewsML 1 and NewsML-G2 all call a story so, and the last two may hold it as NITF."""
    content = sgml_tags.without_comments(content)
    if "itemid" in attributes or ("<text>" in content and "guid" not in attributes and "<DataContent" not in content):
        return _rcv1(attributes, content)
    content = _PREFIX.sub(r"\1", content)
    bodies = [body for _, body in sgml_tags.elements(sgml_tags.without(content, "encoding"), _AGENCY_BODIES)]
    record = _agency_story(content, "\f".join(bodies))
    record[_HAS_ENCODED_BODY] = not record["text"][-1] and any(sgml_tags.elements(content, "encoding"))
    # Without its revision, so that an update has the id of its story.
    urn = re.sub(r"(?<=.):\d+[A-Z]?$", "", _first(content, "publicidentifier"))
    record["id"] = attributes.get("guid") or urn or _first(content, "newsitemid") or record["id"]
    return record


def _nitf(attributes: dict[str, str], content: str) -> _Record:
    content = _PREFIX.sub(r"\1", sgml_tags.without_comments(content))
    return _agency_story(content, content)


def _agency_story(content: str, body: str) -> _Record:
    title = _first(content, "headline", "hl1", "title")
    text = sgml_tags.plain(sgml_tags.without(body, "head|script|style")).removeprefix(title + "\n").strip()
    around = sgml_tags.without(content, f"topicset|body|{_AGENCY_BODIES}")  # a topic's description is only its label
    leads = sgml_tags.elements(around, "headline|subheadline|newslinetext|description|caption")
    lines = dict.fromkeys(" ".join(sgml_tags.plain(lead).split()) for _, lead in leads)
    record: _Record = {
        "id": _attribute(content, "doc-id", "id-string"),
        "timestamp": _first(content, "versioncreated", "thisrevisioncreated", "firstcreated", "contentcreated")
        or _attribute(content, r"date\.issue|date\.release|story\.date", "norm")
        or _attribute(content, "pubdata", "date.publication"),
        "title": title,
        "text": [*(line for line in lines if line != title), text],
    }
    return record | {name: value for name in ("byline", "dateline", "slugline") if (value := _first(content, name))}


def _first(content: str, *names: str) -> str:
    """Return the first text that an element has, trying each name in turn."""
    texts = (sgml_tags.plain(inner) for name in names for _, inner in sgml_tags.elements(content, name))
    return " ".join(next(filter(None, texts), "").split())


def _attribute(content: str, names: str, attribute: str) -> str | None:
    values = (sgml_tags.attributes(tag).get(attribute) for tag, _ in sgml_tags.elements(content, names))
    return next(filter(None, values), None)


def _rcv1(attributes: dict[str, str], content: str) -> _Record:
    record: _Record = {
        "id": attributes.get("itemid"),
        "timestamp": attributes.get("date"),
        "title": sgml_tags.line_of(content, "headline") or sgml_tags.line_of(content, "title"),
        "text": sgml_tags.text_of(content, "text"),
    }
    record |= {name: value for name in ("byline", "dateline") if (value := sgml_tags.line_of(content, name))}
    for start_tag, listed in sgml_tags.elements(content, "codes"):
        kind = sgml_tags.attributes(start_tag).get("class", "")
        for name in ("topics", "countries", "industries"):
            if name in kind:
                codes = (sgml_tags.attributes(code).get("code") for code in _RCV1_CODE.findall(listed))
                record.setdefault(name, []).extend(filter(None, codes))
    return record


_PARSERS: dict[str, Callable[[dict[str, str], str], _Record]] = {
    "doc": _trec,
    "reuters": _reuters,
    "newsitem": _news_item,
    "nitf": _nitf,
}

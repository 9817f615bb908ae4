"""A text or HTML file that is one document."""

import re
from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.documents.blocks import Unreadable, whole_content
from filterd.documents.chunks import ReadResult
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.markup.charsets import WEB_DEFAULT, declared_encoding, to_text

_HTML_PAGE = re.compile(rb"<(?:!doctype html|html|head|body|p|div|article|h1)[\s>]", re.IGNORECASE)


def recognise_html(start: FileStart) -> FormatReader | None:
    is_page = start.suffix != ".txt" and start.data.startswith(b"<") and _HTML_PAGE.search(start.data)
    return read_html_file if is_page else None


def recognise_text(start: FileStart) -> FormatReader | None:
    return read_text_file if start.may_be_prose else None


def read_html_file(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    raw = whole_content(blocks)
    html = to_text(raw, declared_encoding(raw) or WEB_DEFAULT)
    yield decoder.from_fields({"id": file, "html": html}, {"file": file, "line": 1})


def read_text_file(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    try:
        text = whole_content(blocks).decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError:
        raise Unreadable(limits.NOT_UTF8) from None
    yield decoder.from_fields({"id": file, "text": text}, {"file": file, "line": 1})

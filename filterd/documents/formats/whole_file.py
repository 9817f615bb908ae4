"""A text or HTML file that is one document."""

import re
from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import Unreadable
from filterd.documents.chunks import ReadResult
from filterd.documents.decoding import Decoder
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.markup import sgml_tags

_DEFAULT_NAMES = Decoder()  # the user's aliases are for records that have keys of their own
_HTML_PAGE = re.compile(rb"<(?:!doctype html|html|head|body|p|div|article|h1)[\s>]", re.IGNORECASE)


def recognise_html(start: FileStart) -> FormatReader | None:
    is_page = start.suffix != ".txt" and start.data.startswith(b"<") and _HTML_PAGE.search(start.data)
    return read_html_file if is_page else None


def recognise_text(start: FileStart) -> FormatReader | None:
    return read_text_file if start.may_be_prose else None


def read_html_file(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    return _read_whole(blocks, file, "html")


def read_text_file(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    return _read_whole(blocks, file, "text")


def _read_whole(blocks: Iterable[bytes], file: str, field: str) -> Iterator[ReadResult]:
    raw = bytearray()
    for block in blocks:
        raw += block
        if len(raw) > limits.MAX_DOCUMENT_BYTES:
            raise Unreadable(limits.TOO_LARGE)
    try:
        content = sgml_tags.to_text(bytes(raw), sgml_tags.declared_encoding(bytes(raw)) if field == "html" else None)
        if field == "text":
            content = content.replace("\r\n", "\n").replace("\r", "\n")
        yield _DEFAULT_NAMES.from_mapping({"id": file, field: content}, {"file": file, "line": 1})
    except BadRecord as error:
        raise Unreadable(str(error)) from None

"""Mail: one message, as in an .eml file or a Maildir, or an mbox of many. The standard library decodes each."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.core.records import Source
from filterd.documents.blocks import whole_lines
from filterd.documents.chunks import ReadResult, rejection, results_of
from filterd.documents.decoding import Decoder
from filterd.documents.formats.mail_text import QUOTED_ELEMENTS, is_forwarded, own_words
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.markup.charsets import WEB_DEFAULT, to_text
from filterd.documents.markup.inline import single_spaced

if TYPE_CHECKING:
    from email.message import Message
    from email.parser import BytesParser

MAX_MESSAGE_BYTES = 4 * limits.MAX_DOCUMENT_BYTES  # with its attachments
MAX_PARTS = 1000
LONGEST_HEADER = 10_000  # characters that are read of each
LONGEST_CONTENT_HEADER = 2000

_HEADER = re.compile(rb"([A-Za-z][\w-]*+):[ \t\r\n]")
_HEADER_NAMES = re.compile(rb"^([\w-]++):", re.MULTILINE)
_TECHNICAL_HEADERS = {b"message-id", b"received", b"return-path", b"mime-version", b"content-type", b"delivered-to"}
_USUAL_HEADERS = {b"from", b"to", b"subject", b"date"}
# A line of the body may start with "From " too, but has no clock and is not followed by a header.
_MBOX_LINE = rb"From \S[^\n]{0,200}\d:\d\d[^\n]{0,60}\n"
_MBOX_START = re.compile(rb"From \S[^\n]*\n[\w-]+:")
_SEPARATOR = re.compile(rb"^%b(?=[\w-]+:|\Z)" % _MBOX_LINE, re.MULTILINE)
_ESCAPED_FROM = re.compile(rb"^>(>*From )", re.MULTILINE)
_META_HEADERS = ("from", "to", "cc", "reply-to", "list-id", "in-reply-to")


def starts_with_header(start: bytes) -> bool:
    return start.startswith(b"From ") or _HEADER.match(start) is not None


def recognise_mail(start: FileStart) -> FormatReader | None:
    """A note may start with "Subject:" too, so a file that is named as text needs a header that only mail has."""
    if _MBOX_START.match(start.data):
        return read_mail
    head = start.data.replace(b"\r", b"").partition(b"\n\n")[0] if _HEADER.match(start.data) else b""
    names = set(_HEADER_NAMES.findall(head.lower()))
    is_named_as_text = start.suffix in (".txt", ".text", ".md")
    return (
        read_mail if names & _TECHNICAL_HEADERS or (len(names & _USUAL_HEADERS) > 1 and not is_named_as_text) else None
    )


def read_mail(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    for line, raw in _messages(blocks):
        source: Source = {"file": file, "line": line}
        try:
            if raw is None or raw.strip():
                yield from results_of(decoder, _checked_record(raw), source)
        except BadRecord as error:
            yield rejection(source, error)
        yield None


def _messages(blocks: Iterable[bytes]) -> Iterator[tuple[int, bytes | None]]:
    """Yield each message with its line, or None if it is too large. `mailbox` could not stream, nor read a pipe."""
    is_mbox: bool | None = None
    message, start, size = bytearray(), 1, 0

    def add(piece: bytes) -> None:
        nonlocal size
        size += len(piece)
        if size <= MAX_MESSAGE_BYTES:
            message.extend(piece)

    def finished() -> bytes | None:
        return None if size > MAX_MESSAGE_BYTES else _ESCAPED_FROM.sub(rb"\1", message) if is_mbox else bytes(message)

    for number, data in whole_lines(blocks):
        if data is None:
            size += MAX_MESSAGE_BYTES
            continue
        if is_mbox is None and data.strip():
            is_mbox = data.lstrip().startswith(b"From ")
        at = 0
        for separator in _SEPARATOR.finditer(data) if is_mbox else ():
            add(data[at : separator.start()])
            yield start, finished()
            start = number + data.count(b"\n", at, separator.start())
            message, size, at, number = bytearray(), 0, separator.end(), start + 1
        add(data[at:])
    yield start, finished()


def _checked_record(raw: bytes | None) -> dict[str, Any]:
    if raw is None:
        raise BadRecord(f"the message is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
    if raw.count(b"\n--") > MAX_PARTS and raw.lower().count(b"\ncontent-type:") > MAX_PARTS:
        raise BadRecord(f"the message has more than the limit of {MAX_PARTS:,} parts")
    try:
        record = _record(raw.lstrip())
    except RecursionError:
        raise BadRecord("the parts of the message are nested too deep") from None
    if len(record["text"]) > limits.MAX_DOCUMENT_BYTES:
        raise BadRecord(limits.TOO_LARGE)
    return record


@cache
def _parser() -> "BytesParser[Message]":
    from email.parser import BytesParser  # late, as it is slow to import
    from email.policy import Compat32

    class ShortHeaders(Compat32):
        """The library takes quadratic time over a header's parameters."""

        def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
            name, value = super().header_source_parse(sourcelines)
            return name, value[: LONGEST_CONTENT_HEADER if name.lower().startswith("content-") else LONGEST_HEADER]

    return BytesParser(policy=ShortHeaders())


def _record(raw: bytes) -> dict[str, Any]:
    message = _parser().parsebytes(raw)
    subject = _header(message, "subject")
    attachments: list[str] = []
    text = "\n\n".join(filter(None, _texts(message, subject, attachments)))
    record = {
        "id": _header(message, "message-id").strip("<>")[: limits.MAX_ID_LENGTH],
        "timestamp": _header(message, "date"),
        **{name.replace("-", "_"): _header(message, name) for name in _META_HEADERS},
        "attachments": attachments,
    }
    return {"title": subject, "text": text} | {key: value for key, value in record.items() if value}


def _header(message: "Message", name: str) -> str:
    """Decode encoded words and raw bytes. The library's own parser of addresses is ten times slower, and can fail."""
    from email.errors import HeaderParseError
    from email.header import decode_header

    written = ", ".join(value for key, value in message.raw_items() if key.lower() == name)[:LONGEST_HEADER]
    if not written:
        return ""
    text = to_text(written.encode("ascii", "surrogateescape"), message.get_content_charset(WEB_DEFAULT))
    with suppress(HeaderParseError):
        if "=?" in text:
            parts = decode_header(" ".join(text.split()))
            text = "".join(_decoded_word(part, charset) for part, charset in parts)
    return single_spaced(text)


def _decoded_word(part: str | bytes, charset: str | None) -> str:
    if isinstance(part, str):
        return part
    return to_text(part, charset) if charset else part.decode("raw-unicode-escape", "replace")


def _texts(part: "Message", subject: str, attachments: list[str]) -> Iterator[str]:
    """Yield the text of the body, of attached text files, and of attached messages."""
    kind = part.get_content_type()
    children: Any = part.get_payload() if part.is_multipart() else None
    if name := part.get_filename():
        attachments.append(name.encode(errors="replace").decode())
    if kind == "multipart/alternative" and isinstance(children, list):
        # The plain form may be a stub that only points to the HTML.
        forms = ["\n\n".join(_texts(child, subject, attachments)) for child in children]
        yield next((form for form in forms if 2 * len(form) >= max(map(len, forms))), "")
    elif isinstance(children, list):
        for child in children:
            if kind == "message/rfc822":
                yield _header(child, "subject")
            yield from _texts(child, subject, attachments)
    elif kind in ("text/plain", "text/html") or kind.startswith(
        "multipart/"
    ):  # one without parts has lost its boundary
        content: Any = part.get_payload(decode=True)
        text = to_text(content, part.get_content_charset(WEB_DEFAULT))
        if kind == "text/html":
            from filterd.documents.markup.html import read_html

            whole = is_forwarded(subject) or not read_html(text, article_only=False, without=QUOTED_ELEMENTS).text
            text = read_html(text, article_only=False, without="" if whole else QUOTED_ELEMENTS).text
        yield own_words(text.replace("\r\n", "\n"), is_forwarded(subject))

"""Documents that a program has built, made into what the same values in a file would give."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from filterd.core.errors import BadRecord
from filterd.core.limits import MAX_NESTING, TOO_DEEP, quote
from filterd.core.records import Document
from filterd.documents.dates import parse_timestamp


def checked_document(document: Document) -> Document:
    """Return the document, or a copy with its time in UTC and no lone surrogates. Raise BadRecord if it is of no use.

    >>> checked_document(Document("1", timestamp=datetime(2024, 1, 31))).timestamp.isoformat()
    '2024-01-31T00:00:00+00:00'
    """
    if not isinstance(document, Document):
        raise BadRecord(f"expected a Document, but found {quote(document)}; document_of makes one of a dict")
    if _is_plain(document):
        return document
    try:
        return _mended(document)
    except BadRecord as error:
        raise BadRecord(f"document {quote(document.id)}: {error}") from None


def checked_id(doc_id: object) -> str:
    return str(doc_id) if type(doc_id) is int else _text(doc_id, "id")


def without_surrogates(value: Any, depth: int = 1) -> Any:
    """Replace each half of a surrogate pair by U+FFFD, in a string or in the strings of nested lists and dicts."""
    if isinstance(value, str):
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if not isinstance(value, dict | list | tuple):
        return value
    if depth > MAX_NESTING:
        raise BadRecord(TOO_DEEP)
    if isinstance(value, dict):
        return {without_surrogates(str(key)): without_surrogates(item, depth + 1) for key, item in value.items()}
    return [without_surrogates(item, depth + 1) for item in value]


def _is_plain(document: Document) -> bool:
    time = document.timestamp
    if (
        type(document.id) is type(document.title) is type(document.text) is str
        and type(document.meta) is dict
        and type(document.topics) is tuple
        and (time is None or (type(time) is datetime and time.tzinfo is UTC))
    ):
        try:
            msgspec.msgpack.encode(document)  # the quickest way to look at every string
        except (ValueError, TypeError, OverflowError, RecursionError):
            return False
        return True
    return False


def _mended(document: Document) -> Document:
    time = document.timestamp
    if time is not None:
        time = parse_timestamp(time)
        time = datetime.combine(time.date(), time.timetz())  # a subclass, such as pandas's, cannot be saved
    if not isinstance(document.topics, tuple | list | set | frozenset):
        raise BadRecord(f"topics must be a tuple of names, not {quote(document.topics)}")
    if not isinstance(document.meta, dict):
        raise BadRecord(f"meta must be a dict, not {quote(document.meta)}")
    return Document(
        checked_id(document.id),
        _text(document.title, "title"),
        _text(document.text, "text"),
        time,
        without_surrogates(document.source),
        without_surrogates(document.meta),
        tuple(_text(topic, "a topic") for topic in document.topics),
        None if document.html is None else _text(document.html, "html"),
    )


def _text(value: object, field: str) -> str:
    if not isinstance(value, str):
        raise BadRecord(f"{field} must be a string, not {quote(value)}")
    return str(without_surrogates(value))

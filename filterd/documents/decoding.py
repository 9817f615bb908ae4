"""One record, in JSON or msgpack or already a mapping, to a Document."""

import codecs
import re
import unicodedata
from collections.abc import Mapping
from datetime import UTC, datetime
from html import escape
from types import MappingProxyType
from typing import Any

import msgspec

from filterd.core import limits
from filterd.core.errors import BadRecord, FilterdError
from filterd.core.limits import MAX_ID_LENGTH, MAX_NESTING, quote
from filterd.core.records import Document, Source
from filterd.documents.dates import parse_timestamp
from filterd.documents.markup.html import has_markup, read_html, single_spaced, without_formatting
from filterd.documents.record_size import check_record_size, is_msgpack_map

CONTENT_FIELDS = ("title", "text", "html")
FIELDS = ("id", *CONTENT_FIELDS, "timestamp", "topics")
DEFAULT_ALIASES = {"body": "text", "content": "text", "headline": "title"}

_Renames = dict[str, list[str]]  # for each field, the record's keys that hold it under another name

_MOST_REMEMBERED_LAYOUTS = 256
_MOST_REMEMBERED_KEY_CHARACTERS = 4096
_MOST_LISTED_KEYS = 20
_TOPIC_SEPARATOR = re.compile(r"[,;|]")
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE)
_KIND_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false", bytes: "binary data"}

_parse_json = msgspec.json.Decoder().decode
_parse_msgpack = msgspec.msgpack.Decoder(dict[str, Any], ext_hook=lambda _, data: bytes(data)).decode
_from_iso = datetime.fromisoformat


class Decoder:
    """Makes Documents of records. `aliases` maps the records' own names to the fields of a document.

    >>> Decoder({"Summary": "text"}).decode(b'{"id": 7, "summary": "<b>Wheat</b> is up"}', {}).text
    'Wheat is up'
    """

    def __init__(self, aliases: Mapping[str, str] = MappingProxyType({})) -> None:
        self.aliases = {_fold(name): _fold(field) for name, field in aliases.items()}
        for name, field in self.aliases.items():
            if field not in FIELDS:
                raise FilterdError(f"cannot read {quote(name)} as {quote(field)}; the fields are {', '.join(FIELDS)}")
        self._layouts: dict[tuple[str, ...], _Renames] = {}

    def decode(self, raw: bytes, source: Source) -> Document:
        """Decode a JSON object or a msgpack map, or raise BadRecord."""
        if len(raw) > limits.MAX_VALUES:  # a shorter record is within both limits, and is spared the call
            check_record_size(raw)
        try:
            record = _parse_json(raw)
        except (msgspec.DecodeError, ValueError, RecursionError):
            record = _parse_unusual(raw)
        if type(record) is not dict:
            raise BadRecord(f"a document must be an object with keys, not {_kind(record)}")
        return self._consume(record, source)

    def from_mapping(self, record: Mapping[str, Any], source: Source) -> Document:
        """Make a Document of a mapping, which is left as it is, or raise BadRecord."""
        return self._consume({str(key): value for key, value in record.items()}, source)

    def check_keys(self, keys: tuple[str, ...]) -> None:
        """Raise BadRecord if records with these keys would have no content."""
        self._plan(keys)

    def _consume(self, record: dict[str, Any], source: Source) -> Document:
        """Take the fields out of a record; what remains is its metadata.

        This runs for every document, so the usual case of each field is handled in place, without a call.
        """
        renames = self._layouts.get(tuple(record))
        if renames is None:
            renames = self._plan(tuple(record))
        if renames:
            _rename(record, renames)

        doc_id = record.pop("id", None)
        if type(doc_id) is not str or not 0 < len(doc_id) <= MAX_ID_LENGTH:
            doc_id = _read_id(doc_id, source)
        title = record.pop("title", "")
        if type(title) is not str:
            title = _read_text(title, "title")
        if "</" in title:
            title = without_formatting(title)
        text = record.pop("text", "")
        if type(text) is not str:
            text = _read_text(text, "text")

        timestamp = record.pop("timestamp", None)
        if timestamp is not None:
            try:
                timestamp = _from_iso(timestamp) if timestamp[-1] == "Z" else _read_timestamp(timestamp)
            except (ValueError, TypeError, LookupError):
                timestamp = _read_timestamp(timestamp)
        topics = _read_topics(record.pop("topics")) if "topics" in record else ()

        document = Document(doc_id, title, text, timestamp, source, record, topics)
        if "<" in text and has_markup(text):
            document.text = ""
            _add_html(document, text)
        if "html" in record:
            _add_html(document, _read_text(record.pop("html"), "html"))
        for key, value in record.items():
            if type(value) is not str:
                record[key] = _portable(value, 2)
        return document

    def _plan(self, keys: tuple[str, ...]) -> _Renames:
        """Find which keys hold which field: the user's aliases first, then the field's own name, then the defaults."""
        renames: _Renames = {}
        present = set()
        folded = [(key, _fold(key)) for key in keys]
        for field in FIELDS:
            free = [(key, name) for key, name in folded if name not in self.aliases]
            holders = (
                [key for key, name in folded if self.aliases.get(name) == field]
                or [key for key, _ in free if key == field]
                or [key for key, name in free if name == field]
                or [key for key, name in free if DEFAULT_ALIASES.get(name) == field]
            )
            if holders:
                present.add(field)
                if holders != [field]:
                    renames[field] = holders
        if present.isdisjoint(CONTENT_FIELDS):
            listed = ", ".join(map(quote, keys[:_MOST_LISTED_KEYS])) + ", …" * (len(keys) > _MOST_LISTED_KEYS)
            found = f"its keys are {listed} (name the one with the text: --field KEY=text)" if keys else "it is empty"
            raise BadRecord(f"the record has no title, text or html; {found}")
        if len(keys) + sum(map(len, keys)) <= _MOST_REMEMBERED_KEY_CHARACTERS:
            if len(self._layouts) >= _MOST_REMEMBERED_LAYOUTS:
                self._layouts.clear()
            self._layouts[keys] = renames
        return renames


def to_mapping(document: Document) -> dict[str, Any]:
    """Return the record that decodes to this document again, but for its source."""
    record: dict[str, Any] = {"id": document.id}
    if document.timestamp is not None:
        record["timestamp"] = document.timestamp.astimezone(UTC).isoformat().replace("+00:00", "Z")
    # Visible text can look like markup, as on a page about HTML. It is then escaped, so that it is not read twice.
    title, html = document.title, document.html
    if html is None and has_markup(document.text):
        html = f"<pre>{escape(document.text)}</pre>"
    record["title"] = title if without_formatting(title) == title else f"<b>{escape(title)}</b>"
    record["text"] = document.text if html is None else ""
    if html is not None:
        record["html"] = html
    if document.topics:
        record["topics"] = list(document.topics)
    for name in map(_fold, document.meta):
        if name in FIELDS:  # or metadata such as "Timestamp" would stand in for the missing field
            record.setdefault(name, None)
    return record | {key: value for key, value in document.meta.items() if key not in FIELDS}


def _fold(name: str) -> str:
    return name.strip().lower()


def _kind(value: object) -> str:
    return "null" if value is None else _KIND_NAMES.get(type(value), f"the value {quote(value)}")


def _parse_unusual(raw: bytes) -> Any:
    """Parse what is not plain JSON, or say why that cannot be done."""
    is_msgpack = is_msgpack_map(raw)
    try:
        if is_msgpack:
            return _parse_msgpack(raw)
        raw = bytes(raw).removeprefix(codecs.BOM_UTF8)
        if not raw.strip():
            raise BadRecord("the record is empty")
        raw.decode()
        # JSON allows half a surrogate pair, which is what remains where a feed cuts a text in the middle of an emoji.
        return _parse_json(_ESCAPE.sub(lambda found: rb"\ufffd" if found[1] else found[0], raw))
    except RecursionError:
        raise BadRecord(limits.TOO_DEEP) from None
    except UnicodeDecodeError:
        raise BadRecord(limits.NOT_UTF8) from None
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError) as error:
        cause = str(error).removeprefix("JSON is malformed: ").removeprefix("MessagePack data is malformed: ")
        raise BadRecord(f"not valid {'msgpack' if is_msgpack else 'JSON'}: {cause[:200]}") from None


def _rename(record: dict[str, Any], renames: _Renames) -> None:
    taken = {field: [record.pop(key) for key in keys] for field, keys in renames.items()}
    for field, values in taken.items():
        if len(values) > 1 and field in CONTENT_FIELDS:
            record[field] = [_read_text(value, field) for value in values]
        else:
            record[field] = next((value for value in values if value not in (None, "")), None)


def _read_id(value: object, source: Source) -> str:
    if value is None or value == "":
        return ":".join(map(str, source.values()))
    if type(value) is int or type(value) is float:
        value = str(value).removesuffix(".0")
    if not isinstance(value, str):
        raise BadRecord(f"id must be a string or a number, not {_kind(value)}")
    if len(value) > MAX_ID_LENGTH:
        raise BadRecord(f"id is longer than the limit of {MAX_ID_LENGTH} characters")
    return value


def _read_text(value: object, field: str) -> str:
    if value is None:
        return ""
    if isinstance(value, str) or type(value) in (int, float):
        return str(value)
    if isinstance(value, list) and all(isinstance(paragraph, str) for paragraph in value):
        return "\n\n".join(filter(None, value))
    raise BadRecord(f"{field} must be a string, not {_kind(value)}")


def _read_timestamp(value: object) -> datetime | None:
    return None if isinstance(value, str) and not value.strip() else parse_timestamp(value)


def _read_topics(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        value = _TOPIC_SEPARATOR.split(value)
    labels = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(type(label) in (str, int) for label in labels):
        raise BadRecord("topics must be a list of names")
    names = (unicodedata.normalize("NFC", str(label).strip()) for label in labels)  # as the names of profiles are
    return tuple(dict.fromkeys(filter(None, names)))


def _add_html(document: Document, html: str) -> None:
    """Add a page to a document. Where it has a text too, keep the one that contains the other, or else both."""
    if not html:
        return
    page = read_html(html)
    document.title = document.title or page.title
    text, page_text = single_spaced(document.text), single_spaced(page.text)
    if text in page_text:
        document.text, document.html = page.text, html
    elif page_text not in text:
        document.text, document.html = f"{document.text}\n\n{page.text}", None


def _portable(value: Any, depth: int) -> Any:
    """Return metadata in a form that both JSON and msgpack can carry onward."""
    kind = type(value)
    if kind is list or kind is tuple or kind is dict:
        if depth > MAX_NESTING:
            raise BadRecord(limits.TOO_DEEP)
        if kind is dict:
            return {str(key): _portable(item, depth + 1) for key, item in value.items()}
        for item in value:
            if type(item) is not str:
                return [_portable(item, depth + 1) for item in value]
        return value
    if kind is int:
        return value if -(2**63) <= value < 2**64 else str(value)
    if value is None or kind in (str, float, bool):
        return value
    if kind is bytes:
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, datetime) else str(value)

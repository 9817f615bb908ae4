"""Documents that are still lines of JSON.

A line is ordinary if its fields can be taken as they stand. Any other goes through the decoder, which alone knows
envelopes, markup, odd values and faults. So the columns are what the decoder would give for every line.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
import numpy as np

from filterd.core.candidates import objects
from filterd.core.columns import Column, Field, Texts, spliced
from filterd.core.kernel import Array
from filterd.core.limits import MAX_ID_LENGTH
from filterd.core.origins import Origins
from filterd.core.records import Document, Source
from filterd.documents.columns.batch import Documents, seconds_of
from filterd.documents.columns.scanner import LIST, MARKUP, NULL, PROSE, STRING, VISIBLE, WHOLE, Scan, scan
from filterd.documents.decoding import Decoder
from filterd.documents.records.paths import may_lead_to
from filterd.documents.records.values import UNAVAILABLE
from filterd.text.tokens import flatten

SCANNED_BYTES = range(16 << 10, 8 << 20)
"""Fewer are decoded sooner one by one. More hold a very long document, which scanning would keep three times."""

_FEWEST_LINES = 3  # the first is decoded in any case, to learn its layout
_MOST_LAYOUTS = 32
_FIELDS = ("id", "title", "text", "timestamp")
_ID, _TITLE, _TEXT, _TIMESTAMP = range(len(_FIELDS))
_SOME_STRING = STRING | PROSE | MARKUP | VISIBLE
_ALLOWED_TRAITS = {
    "id": _SOME_STRING | WHOLE,
    "title": _SOME_STRING & ~MARKUP | NULL,
    "text": _SOME_STRING & ~MARKUP | NULL,
    "timestamp": -1,
    "topics": _SOME_STRING | LIST,
    None: ~PROSE,  # metadata
}
_USUAL_TIMESTAMP = b'"2024-01-31T09:00:00Z"'


class Sources(NamedTuple):
    """Where each line is: in one of a few places, such as a file or a partition, and there at a number."""

    places: list[Source]
    which: Array
    key: str  # that the number has in a source
    numbers: Array

    def of(self, line: int) -> Source:
        return self.places[int(self.which[line])] | {self.key: int(self.numbers[line])}

    def json(self, lines: Array) -> list[Field]:
        text, starts, ends = Texts.of(self.places)
        place, number = Column.of(Texts(text, starts, ends - 1), self.which[lines]), self.numbers[lines].tolist()
        return [Field(b"", place), Field(b',"%b":' % self.key.encode(), Column.of(Texts.of(number)), b"}\n")]


class Lines:
    """Scanned lines of JSON, and which of them are ordinary."""

    def __init__(self, found: Scan, decoder: Decoder, sources: Sources) -> None:
        self.found, self.decoder, self.sources = found, decoder, sources
        self.is_ordinary = np.zeros(len(found.layouts), np.bool_)
        self.fields = np.full((len(_FIELDS), len(found.layouts)), -1)  # the place of each one's value
        self.layouts: list[tuple[Array, dict[str, int]]] = []  # lines, and the place of each key of their metadata
        waiting = found.layouts.nonzero()[0]
        for _ in range(_MOST_LAYOUTS):
            if len(waiting):
                is_alike = found.layouts[waiting] == found.layouts[waiting[0]]
                self._take_layout(waiting[is_alike])
                waiting = waiting[~is_alike]

    @classmethod
    def of(cls, data: bytes, decoder: Decoder, sources: Callable[[int], Sources]) -> "Lines | None":
        """Return None where the decoder had better take every line. `sources` is told the number of lines."""
        has_long_lines = data.find(b"\n") > len(data) // _FEWEST_LINES
        if len(data) not in SCANNED_BYTES or has_long_lines or not _is_utf8(data):
            return None
        found = scan(data)
        lines = cls(found, decoder, sources(len(found.layouts)))
        return lines if 2 * np.count_nonzero(lines.is_ordinary) > len(lines.is_ordinary) else None

    def line(self, number: int) -> bytes:
        return self.found.data[self.found.starts[number] : self.found.starts[number + 1]].tobytes()

    def unusual(self) -> list[int]:
        return (~self.is_ordinary).nonzero()[0].tolist()

    def json(self, places: Array) -> Texts:
        values = self.found.values
        return Texts(self.found.data, values["start"][places].astype(np.int64), values["end"][places].astype(np.int64))

    def _take_layout(self, lines: Array) -> None:
        values, firsts = self.found.values, self.found.bounds[lines]
        record = msgspec.json.decode(self.line(lines[0]))
        fields = self.decoder.plain_fields(record)
        if fields is None or "id" not in fields or len(record) != self.found.bounds[lines[0] + 1] - firsts[0]:
            return
        places = firsts[:, None] + np.arange(len(fields))
        traits = values["traits"][places]
        is_ordinary = ~(traits & ~np.array([_ALLOWED_TRAITS[field] for field in fields], np.int32)).any(axis=1)
        for slot, (key, field) in enumerate(zip(record, fields, strict=True)):
            if field in _FIELDS:
                self.fields[_FIELDS.index(field), lines] = places[:, slot]
            if field == "text":
                starts, ends = values["plain_start"][places[:, slot]], values["plain_end"][places[:, slot]]
                is_ordinary &= (ends - starts != len(UNAVAILABLE)) | (self.found.plain[starts] != ord(UNAVAILABLE[0]))
            if field == "id":
                sizes = values["end"][places[:, slot]] - values["start"][places[:, slot]]
                is_ordinary &= (sizes <= MAX_ID_LENGTH) & (traits[:, slot] & (VISIBLE | WHOLE) != 0)
            elif field and key != field:  # under another name, a blank is no value
                is_ordinary &= (traits[:, slot] & STRING == 0) | (traits[:, slot] & VISIBLE != 0)
        self.is_ordinary[lines] = is_ordinary
        self.layouts.append((lines, {key: slot for slot, key in enumerate(record) if fields[slot] is None}))


class ScannedDocuments(Documents):
    """`decoded` has, in order, the documents of the unusual lines, each after its line's number and with its source."""

    def __init__(self, lines: Lines, decoded: Sequence[tuple[int, Document]]) -> None:
        self._lines, ordinary = lines, lines.is_ordinary.nonzero()[0]
        numbers = np.concatenate([ordinary, np.array([number for number, _ in decoded], np.int64)])
        order = numbers.argsort(kind="stable")
        self._decoded = [document for _, document in decoded]
        self.line_numbers, self._others = numbers[order], order - len(ordinary)  # its place in `_decoded`, or negative
        self._made: dict[int, Document] = {}  # by line
        self._timestamps = np.empty(len(lines.is_ordinary), object)  # by line
        dated = ordinary[lines.fields[_TIMESTAMP, ordinary] >= 0]
        self._timestamps[dated] = objects(self._read_timestamps(dated))

        values, places = lines.found.values, lines.fields[_TITLE : _TEXT + 1].T[ordinary].ravel()
        starts, ends = (values[edge][places].astype(np.int64) for edge in ("plain_start", "plain_end"))
        texts = Texts(lines.found.plain, starts, ends)
        if decoded:
            buffer, offsets = flatten(self._decoded)
            texts = Texts.joined([texts, Texts(buffer, offsets[:-1], offsets[1:] - 1)])
        self._texts = texts.take((2 * order[:, None] + np.arange(2)).ravel())  # each title and text, in UTF-8

    def __len__(self) -> int:
        return len(self.line_numbers)

    def __iter__(self) -> Iterator[Document]:
        return map(self._document, range(len(self)))

    def flattened(self) -> tuple[Array, Array]:
        flat = spliced([Field(b"", Column.of(self._texts), b"\n", b"\n")], self._texts.size)
        return flat.text, np.append(flat.starts, len(flat.text))

    def lengths(self) -> Array:
        sizes = self._texts.ends - self._texts.starts
        return sizes[::2] + sizes[1::2]  # type: ignore[no-any-return]

    def repeated(self, positions: Array) -> Array:
        titles = self._texts.take(2 * positions)
        return titles.ends - titles.starts + [len(doc_id) for doc_id in self.ids(positions)]  # type: ignore[no-any-return]

    def ids(self, positions: Array) -> list[str]:
        return self._mixed("id", positions, lambda numbers: list(map(str, self._values(_ID, numbers))))

    def seconds(self) -> Array:
        return seconds_of(self._mixed("timestamp", np.arange(len(self)), lambda own: self._timestamps[own].tolist()))

    def origins(self, positions: Array, passed: list[dict[str, Any]] | None) -> Origins:
        doc_ids, numbers = self.ids(positions), self.line_numbers[positions]
        titles = self._mixed("title", positions, lambda own: [title or "" for title in self._values(_TITLE, own)])
        timestamps = self._mixed("timestamp", positions, lambda own: self._timestamps[own].tolist())
        fields = [Field(b"", Column.of(Texts.of(column)), b"\n") for column in (doc_ids, timestamps, titles)]
        fields += self._lines.sources.json(numbers)
        metas = Column.of(Texts.of(passed)) if passed else Column.empty(len(positions))
        fields.append(Field(b"", metas, b"\nnull\n", b"{}\nnull\n"))
        return Origins(objects(doc_ids), texts=Texts.of_lines(spliced(fields, len(positions)).text.data))

    def metas(self, positions: Array, paths: Sequence[str]) -> list[dict[str, Any]] | None:
        wanted = [
            (lines, key, slot)
            for lines, slots in self._lines.layouts
            for key, slot in slots.items()
            if any(may_lead_to(path, [key]) for path in paths)
        ]
        keys = set().union(*(document.meta for document in self._decoded))
        if not wanted and not any(may_lead_to(path, keys) for path in paths):
            return None
        return self._mixed("meta", positions, lambda numbers: self._some_meta(numbers, wanted))

    def _document(self, place: int) -> Document:
        number, other = int(self.line_numbers[place]), self._others[place]
        if other < 0 and number not in self._made:
            source = self._lines.sources.of(number)
            self._made[number] = self._lines.decoder.silent.decode(self._lines.line(number), source)
        return self._made[number] if other < 0 else self._decoded[other]

    def _run(self, places: slice) -> Documents:
        start, end, _ = places.indices(len(self))
        run = copy(self)
        run.line_numbers, run._others = self.line_numbers[start:end], self._others[start:end]
        run._texts = self._texts.take(slice(2 * start, 2 * end))
        return run

    def _mixed(self, field: str, positions: Array, of_lines: Callable[[Array], list[Any]]) -> list[Any]:
        """Return a column, with the decoded documents' values put in among those of the ordinary lines."""
        others = self._others[positions]
        column = of_lines(self.line_numbers[positions[others < 0]])
        for at in (others >= 0).nonzero()[0].tolist():
            column.insert(at, getattr(self._decoded[others[at]], field))
        return column

    def _values(self, field: int, numbers: Array) -> list[Any]:
        places = self._lines.fields[field, numbers]
        column = Column.of(self._lines.json(places), np.where(places < 0, -1, np.arange(len(places))))
        return spliced([Field(b"", column, b"\n", b"null\n")], len(places)).decoded_in_place()

    def _some_meta(self, numbers: Array, wanted: list[tuple[Array, str, int]]) -> list[dict[str, Any]]:
        metas: list[dict[str, Any]] = [{} for _ in range(len(numbers))]
        for lines, key, slot in wanted:
            own = np.isin(numbers, lines).nonzero()[0]
            values = self._lines.json(self._lines.found.bounds[numbers[own]] + slot).decoded()
            for at, value in zip(own.tolist(), values, strict=True):
                metas[at][key] = value
        return metas

    def _read_timestamps(self, numbers: Array) -> list[datetime | None]:
        written = self._lines.json(self._lines.fields[_TIMESTAMP, numbers])
        is_usual = (written.ends - written.starts == len(_USUAL_TIMESTAMP)) & (
            written.text[written.ends - 2] == ord("Z")
        )
        if is_usual.all():
            with suppress(msgspec.ValidationError):
                return written.decoded(datetime)
        return list(
            map(self._lines.decoder.read_timestamp, written.decoded(), map(self._lines.sources.of, numbers.tolist()))
        )


def _is_utf8(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return data.isascii() or bool(data.decode())
    return False

"""Columns of JSON values, and splicing them into JSON objects, so that no Python object is made for a record.

msgspec encodes every value, a column at a time. The kernels only copy bytes.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from filterd.core.intrinsics import copy_bytes
from filterd.core.kernel import Array, lean_kernel

_encode_lines = msgspec.json.Encoder().encode_lines
_ROWS_AT_ONCE = 1024  # whose records stay in the cache from their first field to their last
_SPARE_BYTES = 64  # after a spliced text, so that it can be read a vector at a time
_LINE_FEED, _COMMA = ord("\n"), ord(",")


class Texts(NamedTuple):
    """Encoded values. Value `v` is `text[starts[v]:ends[v]]`, and has no line feed."""

    text: Array  # uint8, read-only
    starts: Array  # int64
    ends: Array  # int64

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Texts":
        return cls.of_lines(_encode_lines(values))

    @classmethod
    def of_lines(cls, lines: bytes | memoryview) -> "Texts":
        """Each value is followed by a line feed."""
        text = np.frombuffer(lines, np.uint8)
        ends = (text == _LINE_FEED).nonzero()[0]
        starts = np.zeros(len(ends), np.int64)
        np.add(ends[:-1], 1, out=starts[1:])
        return cls(text, starts, ends)

    @classmethod
    def joined(cls, parts: Sequence["Texts"]) -> "Texts":
        """Copies the parts' whole texts, so `packed` should come first where a part is a few values of many."""
        text = np.frombuffer(b"".join([part.text.data for part in parts]), np.uint8)
        origins = np.cumsum([0, *(len(part.text) for part in parts)])
        starts = np.concatenate([part.starts + origin for part, origin in zip(parts, origins, strict=False)])
        ends = np.concatenate([part.ends + origin for part, origin in zip(parts, origins, strict=False)])
        return cls(text, starts, ends)

    @property
    def size(self) -> int:
        return len(self.starts)

    def take(self, places: Array | slice) -> "Texts":
        return Texts(self.text, self.starts[places], self.ends[places])

    def packed(self) -> "Texts":
        """Return the same values in a text of their own, one a line."""
        return spliced([Field(b"", Column.of(self), b"\n")], self.size)

    def decoded(self, kind: Any = Any) -> list[Any]:
        return self.packed().decoded_in_place(kind)

    def decoded_in_place(self, kind: Any = Any) -> list[Any]:
        """For values that are the lines of their text, as those of `spliced` are."""
        return msgspec.json.Decoder(kind).decode_lines(self.text.data)


class Column(NamedTuple):
    """For each record, a short list of values: a row of their numbers, in which -1 is skipped.

    >>> Column(Texts.of("ab"), np.array([[1, 0], [-1, -1], [-1, 1]], np.int32)).decoded()
    [['b', 'a'], [], ['b']]
    """

    values: Texts
    rows: Array  # int32

    @classmethod
    def of(cls, values: Texts, places: Array | None = None) -> "Column":
        """Give each record the value at its place, or the values in turn."""
        return cls(values, (np.arange(values.size) if places is None else places).astype(np.int32).reshape(-1, 1))

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[Any]]) -> "Column":
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls.of_runs(Texts.of(chain.from_iterable(lists)), np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def of_runs(cls, values: Texts, firsts: Array, sizes: Array) -> "Column":
        steps = np.arange(sizes.max(initial=0))
        return cls(values, np.where(steps < sizes[:, None], firsts[:, None] + steps, -1).astype(np.int32))

    @classmethod
    def empty(cls, count: int) -> "Column":
        return cls(_NO_TEXTS, np.empty((count, 0), np.int32))

    def spread(self, places: Array, count: int) -> "Column":
        """Return `count` records, of which those at `places` have these lists, and the others none."""
        rows = np.full((count, self.rows.shape[1]), -1, np.int32)
        rows[places] = self.rows
        return Column(self.values, rows)

    def extended(self, places: Array, added: "Column", *, leading: bool, most: int | None = None) -> "Column":
        """Add to the lists at `places`, which then have no two values that differ only in case, and at most `most`."""
        if not len(places):
            return self
        first, second = self._packed(), added._packed().spread(places, len(self.rows))
        first, second = (second, first) if leading else (first, second)
        values = Texts.joined([first.values, second.values])
        rows = np.hstack([first.rows, np.where(second.rows < 0, -1, second.rows + first.values.size)])
        folded = Texts.of_lines(str(values.text.data, "utf-8").lower().encode())
        _drop_repeats(folded, rows, places, rows.shape[1] if most is None else most)
        return Column(values, rows)

    def decoded(self) -> list[list[Any]]:
        return spliced([Field(b"[", self, b"]\n", b"[]\n")], len(self.rows)).decoded_in_place()

    def _packed(self) -> "Column":
        is_used = self.rows >= 0
        numbers = np.cumsum(is_used, dtype=np.int32).reshape(is_used.shape) * is_used - 1
        return Column(self.values.take(self.rows[is_used]).packed(), numbers)


_NO_TEXTS = Texts.of([])


class Field(NamedTuple):
    """A part of each record: its values with commas between them, inside `opening` and `closing`; or else `absent`."""

    opening: bytes
    column: Column
    closing: bytes = b""
    absent: bytes = b""


def spliced(fields: Sequence[Field], count: int) -> Texts:
    """Return `count` records, one a line. The last field must end each with a line feed.

    >>> names, tags = Column.of(Texts.of(["Ann", "Bo"])), Column.of_lists([[], [1, 2]])
    >>> spliced([Field(b'{"name":', names), Field(b',"tags":[', tags, b"]}\\n", b"}\\n")], 2).decoded()
    [{'name': 'Ann'}, {'name': 'Bo', 'tags': [1, 2]}]
    """
    sizes = np.zeros(count, np.int64)
    for opening, (values, rows), closing, absent in fields:
        _add_sizes(values.starts, values.ends, rows, len(opening) + len(closing), len(absent), sizes)
    ends = sizes.cumsum()
    starts = ends - sizes
    size = ends[-1] if count else 0
    text, cursors = np.empty(size + _SPARE_BYTES, np.uint8)[:size], starts.copy()
    text.base[size:] = 0  # type: ignore[index]
    for start in range(0, count, _ROWS_AT_ONCE):
        own = slice(start, start + _ROWS_AT_ONCE)
        for opening, (values, rows), closing, absent in fields:
            _write(*values, rows[own], opening + closing + absent, len(opening), len(closing), text, cursors[own])
    text.flags.writeable = False  # as one made of bytes is, so that the kernels are compiled once
    return Texts(text, starts, ends - 1)


@lean_kernel
def _add_sizes(starts: Array, ends: Array, rows: Array, enclosing: int, absent: int, sizes: Array) -> None:
    for row in range(len(sizes)):
        size = 0
        for place in range(rows.shape[1]):
            value = rows[row, place]
            if value >= 0:
                size += ends[np.uint32(value)] - starts[np.uint32(value)] + 1
        sizes[row] += size - 1 + enclosing if size else absent


@lean_kernel
def _write(
    source: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    marks: bytes,
    opening: int,
    closing: int,
    text: Array,
    cursors: Array,
) -> None:
    """`marks` are a field's opening, closing and absent, one after another."""
    for row in range(len(cursors)):
        at = first = cursors[row]
        for place in range(rows.shape[1]):
            value = rows[row, place]
            if value >= 0:
                if at == first:
                    at = copy_bytes(text, at, marks, 0, opening) if opening else at
                else:
                    text[np.uint64(at)] = _COMMA
                    at += 1
                at = copy_bytes(text, at, source, starts[np.uint32(value)], ends[np.uint32(value)])
        start, end = (opening, opening + closing) if at > first else (opening + closing, len(marks))
        cursors[row] = copy_bytes(text, at, marks, start, end) if start < end else at


@lean_kernel
def _drop_repeats(keys: Texts, rows: Array, places: Array, most: int) -> None:
    for row in places:
        kept = 0
        for place in range(rows.shape[1]):
            value = rows[row, place]
            rows[row, place] = -1
            is_new = value >= 0 and kept < most
            for earlier in range(kept if is_new else 0):
                one, other = keys.starts[value], keys.starts[rows[row, earlier]]
                while keys.text[one] == keys.text[other] != _LINE_FEED:
                    one, other = one + 1, other + 1
                is_new &= keys.text[one] != keys.text[other]
            if is_new:
                rows[row, kept] = value
                kept += 1

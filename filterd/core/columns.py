"""A short list of values for each of many records, held so that no Python code runs for a record."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, lean_kernel


def objects(values: Iterable[Any]) -> Array:
    return np.fromiter(values, object)


class Column(NamedTuple):
    """Each record has a row of places in `values`, in which -1 is skipped.

    >>> Column(objects("ab"), np.array([[1, 0], [-1, -1], [-1, 1]], np.int32)).lists()
    [['b', 'a'], [], ['b']]
    """

    values: Array  # of objects
    rows: Array  # int32

    @classmethod
    def of(cls, values: Array, places: Array | None = None) -> "Column":
        """Give each record the value at its place, or the values in turn."""
        return cls(values, as_rows(np.arange(len(values)) if places is None else places))

    @classmethod
    def of_lists(cls, lists: Sequence[Sequence[Any]]) -> "Column":
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        return cls.of_runs(objects(chain.from_iterable(lists)), np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def of_runs(cls, values: Array, firsts: Array, sizes: Array) -> "Column":
        steps = np.arange(sizes.max(initial=0))
        return cls(values, np.where(steps < sizes[:, None], firsts[:, None] + steps, -1).astype(np.int32))

    @classmethod
    def empty(cls, count: int) -> "Column":
        return cls(_NO_VALUES, np.empty((count, 0), np.int32))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        """Return the records of all the parts, in turn."""
        values, blocks = _on_shared_values(parts)
        rows, start = np.full((sum(map(len, blocks)), max(block.shape[1] for block in blocks)), -1, np.int32), 0
        for block in blocks:
            rows[start : start + len(block), : block.shape[1]] = block
            start += len(block)
        return cls(values, rows)

    def lists(self) -> list[list[Any]]:
        return [[self.values[place] for place in row if place >= 0] for row in self.rows.tolist()]

    def has_any(self) -> Array:
        """Tell for each record whether its list has a value."""
        return np.asarray((self.rows >= 0).any(axis=1))

    def take(self, records: Array) -> "Column":
        return Column(self.values, self.rows.take(records, axis=0))

    def spread(self, records: Array, count: int) -> "Column":
        """Return `count` records, of which the given ones have these lists, and the others none."""
        rows = np.full((count, self.rows.shape[1]), -1, np.int32)
        rows[records] = self.rows
        return Column(self.values, rows)

    def followed_by(self, other: "Column") -> "Column":
        """Give each record its list here, and then its list there."""
        values, blocks = _on_shared_values([self, other])
        return Column(values, np.hstack(blocks))

    def extended(self, records: Array, added: "Column", *, leading: bool, most: int | None = None) -> "Column":
        """Add to some records' lists of strings. Those keep at most `most`, and no two that differ only in case."""
        if not len(records):
            return self
        added = added.spread(records, len(self.rows))
        values, rows = added.followed_by(self) if leading else self.followed_by(added)
        used, keys = _places_in(rows[records], len(values)), np.empty(len(values), np.int64)
        keys[used] = numbered(map(str.lower, values[used].tolist()))[1]
        _drop_repeats(keys, rows, records, rows.shape[1] if most is None else most)
        return Column(values, rows)

    def trimmed(self) -> "Column":
        """Return the same lists with values in proportion to them, where they are a few of a large table's."""
        if len(self.values) <= self.rows.size:
            return self
        is_used = self.rows >= 0
        places = np.cumsum(is_used, dtype=np.int32).reshape(is_used.shape) * is_used - 1
        return Column(self.values[self.rows[is_used]], places)


_NO_VALUES = objects(())


def as_rows(places: Array) -> Array:
    """Return the rows of records that have one value each, or -1 for none."""
    return places.astype(np.int32).reshape(-1, 1)


def numbered(values: Iterable[Any]) -> tuple[list[Any], Array]:
    """Return the distinct values, and each value's place among them.

    >>> numbered("aba")
    (['a', 'b'], array([0, 1, 0]))
    """
    listed = list(values)
    distinct = list(dict.fromkeys(listed))
    places = dict(zip(distinct, range(len(distinct)), strict=True))
    return distinct, np.fromiter(map(places.__getitem__, listed), np.int64, len(listed))


def _on_shared_values(columns: Sequence[Column]) -> tuple[Array, list[Array]]:
    """Return the columns' values end to end, and each one's rows as places there."""
    columns = [column.trimmed() for column in columns]
    blocks, origin = [], 0
    for values, rows in columns:
        blocks.append(np.where(rows < 0, rows, rows + origin) if origin else rows)
        origin += len(values)
    return np.concatenate([column.values for column in columns]), blocks


def _places_in(rows: Array, count: int) -> Array:
    is_used = np.zeros(count + 1, np.bool_)  # the last takes the -1s
    is_used[rows] = True
    return is_used[:count].nonzero()[0]


@lean_kernel
def _drop_repeats(keys: Array, rows: Array, records: Array, most: int) -> None:
    for record in records:
        row, kept = rows[record], 0
        for at in range(len(row)):
            place, row[at] = row[at], -1
            is_new = place >= 0 and kept < most
            for earlier in range(kept if is_new else 0):
                is_new &= keys[row[earlier]] != keys[place]
            if is_new:
                row[kept] = place
                kept += 1

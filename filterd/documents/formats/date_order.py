"""In a table, the rows that show whether the day or the month comes first settle it for those that do not."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from filterd.core.errors import BadRecord
from filterd.documents.dates import UnknownOrder, parse_timestamp, shows_day_first

Row = tuple[int, dict[str, Any]]
"""A line's number, and its record."""

MOST_HELD_ROWS = 100_000
MOST_HELD_CHARACTERS = 64 << 20


class DateOrder:
    """Holds rows back, from the first whose date is in doubt until one settles it, or too many are held."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._orders: set[bool] = set()  # that rows have shown; with both, nothing is settled
        self._held: list[Row] = []
        self._held_characters = 0

    def add(self, number: int, record: dict[str, Any]) -> list[Row]:
        """Return the rows that can go on now."""
        dates = [record[column] for column in self._columns if record.get(column)]
        self._orders.update(order for date in dates if (order := shows_day_first(date)) is not None)
        self._held.append((number, record))
        if self._orders or (len(self._held) == 1 and not any(map(_is_in_doubt, dates))):
            return self.release()
        self._held_characters += sum(map(len, record.values()))
        is_full = len(self._held) >= MOST_HELD_ROWS or self._held_characters >= MOST_HELD_CHARACTERS
        return self.release() if is_full else []

    def release(self) -> list[Row]:
        rows, self._held, self._held_characters = self._held, [], 0
        if len(self._orders) == 1:
            (day_first,) = self._orders
            for _, record in rows:
                for column in self._columns:
                    with suppress(BadRecord):  # the decoder reports it
                        record[column] = parse_timestamp(record.get(column), day_first)
        return rows


def _is_in_doubt(date: str) -> bool:
    try:
        parse_timestamp(date)
    except BadRecord as error:
        return isinstance(error, UnknownOrder)
    return False

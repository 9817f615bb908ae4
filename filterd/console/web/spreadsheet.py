"""Rows as CSV that a spreadsheet shows as they are."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

_STARTS_OF_FORMULAS = tuple("=+-@＝＋－＠")


def csv_pieces(header: Sequence[str], pages: Iterable[Iterable[Sequence[object]]]) -> Iterator[str]:
    """Yield a piece for each page of rows. Without the byte order mark, Excel would not read it as UTF-8."""
    yield "\ufeff" + _lines([header])
    yield from map(_lines, pages)


def as_text(cell: object) -> object:
    """Put an apostrophe before text that would be run as a formula.

    >>> as_text("=1+1"), as_text("1+1"), as_text(-1)
    ("'=1+1", '1+1', -1)
    """
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\0", "")
    return f"'{text}" if text.lstrip().startswith(_STARTS_OF_FORMULAS) or text.startswith(("\t", "\r", "\n")) else text


def _lines(rows: Iterable[Sequence[object]]) -> str:
    """Text is always quoted, since some spreadsheets also split at a semicolon."""
    csv.writer(lines := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(map(as_text, row) for row in rows)
    return lines.getvalue()

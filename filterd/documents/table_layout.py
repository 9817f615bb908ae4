"""Finding a table in a file as a spreadsheet saves it: below titles, among empty rows, with quoted cells.

Tables of documents and TREC's column files both start here. Each knows its own delimiters and column names.
"""

import csv
from collections.abc import Callable, Iterable
from typing import NamedTuple

MOST_ROWS_ABOVE_HEADER = 20


class TopRow(NamedTuple):
    """One of a file's first rows, split at the delimiter that suits it best."""

    line: int
    delimiter: str
    cells: list[str]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))


def is_filler(line: str, padding: str) -> bool:
    """Tell whether a line has only quotes and the characters of `padding`, or is Excel's hint, such as `sep=;`."""
    return not line.strip().strip(padding + '"') or line.lstrip().startswith("sep=")


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells without their quotes and outer spaces, or raise csv.Error."""
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def likeliest_header(rows: Iterable[TopRow], names_columns: Callable[[TopRow], bool]) -> TopRow | None:
    """Return the first row that names the columns and is wider than those above it, which are then titles.

    No later row is read. If there is no such row, return the widest of those that do not name the columns.
    """
    widest = None
    for row in rows:
        width_above = widest.width if widest else 0
        if names_columns(row):
            if row.width > width_above or row.width == width_above == 1:  # a title is as wide as a single column
                return row
        elif row.width > width_above:
            widest = row
    return widest

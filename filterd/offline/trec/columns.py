"""The rows of TREC's column files, also as a spreadsheet saves them: with other separators, quotes and a header."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.documents.table_layout import MOST_ROWS_ABOVE_HEADER, TopRow, is_filler, likeliest_header, split_cells

_PADDING = ",;\t\x1a "
_HEADINGS = (
    re.compile(r"(?:topic|query|q|profile)[ _-]?(?:id|no|number)?", re.IGNORECASE),
    re.compile(r"(?:doc|document|corpus)[ _-]?(?:id|no|number)?", re.IGNORECASE),
    re.compile(r"rel|relevance|relevancy|relevant|grade|label|judge?ment|score|sim", re.IGNORECASE),
)
_ITERATION = re.compile(r"\S+ +Q?0(?:\s|$)")

_Line = tuple[int, str]


class ColumnLayout(NamedTuple):
    name: str
    columns: str  # as TREC defines them
    places: dict[int, tuple[int, int, int]]  # for each number of columns, where the topic, document and value are
    open_ended: bool = False  # more columns may follow the last


class Row(NamedTuple):
    line: int
    topic: str
    doc_id: str
    value: str


def read_rows(lines: Iterable[_Line], path: str, layout: ColumnLayout) -> Iterator[Row]:
    """Yield the rows that are not blank, comments or headers, or raise FilterdError."""
    filled = (
        (number, line.strip(" \n"))
        for number, line in lines
        if not is_filler(line, _PADDING) and not line.lstrip().startswith("#")
    )
    top = list(itertools.islice(filled, MOST_ROWS_ABOVE_HEADER))
    if not top:
        return
    widest = max(layout.places)
    if found := _find_header(top):
        delimiter, header, places = found.delimiter, found.cells, _named_places(found)
        top = [(number, line) for number, line in top if number >= found.line]
    else:
        delimiter, header, places = _find_delimiter(top[0][1]), None, None
    width = len(header) if header else None
    for number, line in itertools.chain(top, filled):
        cells = _cells(line, delimiter, width or widest)
        if cells == header:
            continue
        if layout.open_ended and not header:
            del cells[widest:]
        width = width or len(cells)
        places = places or layout.places.get(width)
        if places is None or len(cells) != width:
            expected = " ".join(header) if header else layout.columns
            raise FilterdError(
                f"{path}:{number}: expected the columns of {layout.name}, `{expected}`, but found {quote(line)}"
            )
        topic, doc_id, value = cells[places[0]], cells[places[1]], cells[places[2]]
        if not topic or not doc_id:
            raise FilterdError(f"{path}:{number}: the {'document' if topic else 'topic'} is missing")
        if delimiter == ";":  # spreadsheets choose it where the comma is the decimal mark
            value = value.replace(",", ".")
        yield Row(number, unicodedata.normalize("NFC", topic), doc_id, value)


def _find_header(top: list[_Line]) -> TopRow | None:
    rows = []
    for number, line in top:
        delimiter = _find_delimiter(line)
        row = TopRow(number, delimiter, _cells(line, delimiter, 0))
        is_prose = delimiter == " " and not line[-1].isdigit()  # a title may have more words than there are columns
        if _named_places(row) or not is_prose:
            rows.append(row)
    header = likeliest_header(rows, lambda row: bool(_named_places(row)))
    return header if header and _named_places(header) else None


def _named_places(row: TopRow) -> tuple[int, ...] | None:
    """Return where the topic, the document and the value are, if the row names all three."""
    places = [[at for at, cell in enumerate(row.cells) if heading.fullmatch(cell)] for heading in _HEADINGS]
    return tuple(found[0] for found in places) if all(places) else None


def _find_delimiter(line: str) -> str:
    if not _ITERATION.match(line):  # TREC's own files mix spaces with tabs, and their ids may hold commas
        for delimiter in "\t;,":
            if line.count(delimiter) >= 2:
                return delimiter
    return " "


def _cells(line: str, delimiter: str, width: int) -> list[str]:
    if delimiter == " " or delimiter not in line:
        if '"' not in line:
            return line.split()
        line, delimiter = line.replace("\t", " "), " "
    try:
        cells = split_cells(line, delimiter)
    except csv.Error:
        return [line]
    while len(cells) > width and not cells[-1] and len(cells) > 1:
        cells.pop()
    aligned_by_tabs = delimiter == "\t" and len(cells) > width > 0
    return list(filter(None, cells)) if aligned_by_tabs else cells

"""CSV and TSV with a header row."""

import csv
import io
import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator

from filterd.core import limits
from filterd.core.errors import BadRecord
from filterd.documents.blocks import CutShort, Unreadable, whole_lines
from filterd.documents.chunks import ReadResult, results_of
from filterd.documents.decoding import Decoder
from filterd.documents.formats.date_order import DateOrder, Row
from filterd.documents.formats.reader import FileStart, FormatReader
from filterd.documents.table_layout import MOST_ROWS_ABOVE_HEADER, TopRow, is_filler, likeliest_header, split_cells

_DELIMITERS = "\t,;|"
_MOST_COLUMNS = limits.MAX_VALUES // 2  # each gives a record a key and a value

_Line = tuple[int, bytes | None]


def recognise_table(start: FileStart) -> FormatReader | None:
    """Tell a table that has no telling name, such as one on standard input, from prose that has the word "text"."""
    if start.in_folder:
        return None
    first_line = start.data.partition(b"\n")[0].decode(errors="replace").strip()
    names = [name.strip('"') for name in re.split(f"[{_DELIMITERS}]", first_line)]
    reads_as_prose = start.may_be_prose and (len(names) == 1 or any(name.startswith(" ") for name in names))
    return None if reads_as_prose or _header_fault(names, start.decoder) else read_table


def read_table(blocks: Iterable[bytes], file: str, decoder: Decoder) -> Iterator[ReadResult]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))
    lines = _LineFeeder(blocks)
    if not lines.start_record():
        return
    delimiter, header = _find_header(lines, decoder)
    dates = DateOrder(decoder.timestamp_keys(tuple(filter(None, header))))

    def results(rows: Iterable[Row]) -> Iterator[ReadResult]:
        for number, record in rows:
            yield from results_of(decoder, record, {"file": file, "line": number})

    try:
        while lines.start_record():
            number = lines.next_number()
            try:
                record = _record(header, _read_row(lines, delimiter, len(header)))
            except BadRecord as error:
                yield f"{file}:{number}: {error}"
            else:
                yield from results(dates.add(number, record) if record else ())
            if lines.drained():
                yield None
    except CutShort:
        yield from results(dates.release())
        raise
    yield from results(dates.release())


class _LineFeeder:
    """Feeds lines to `csv`, and can take back those that a stray quote has swallowed."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self.taken: list[_Line] = []  # by the current record
        self._groups = whole_lines(blocks)
        self._waiting: deque[_Line] = deque()
        self._taken_bytes = 0
        self._retried_to = 0

    def start_record(self) -> bool:
        self.taken, self._taken_bytes = [], 0
        return self._fill()

    def next_number(self) -> int:
        return self._waiting[0][0]

    def drained(self) -> bool:
        return not self._waiting

    def retry_after_first(self) -> bool:
        """Take back all but the record's first line. Only a last line is retried twice, so the work stays linear."""
        if self.taken[0][0] < self._retried_to:
            return len(self.taken) == 1
        self._retried_to = self.taken[-1][0]
        self._waiting.extendleft(reversed(self.taken[1:]))
        return True

    def __iter__(self) -> Iterator[str]:
        while self._waiting or self._fill():
            self.taken.append(numbered := self._waiting.popleft())
            if (line := numbered[1]) is None or (size := self._taken_bytes + len(line)) > limits.MAX_DOCUMENT_BYTES:
                raise csv.Error(limits.TOO_LARGE)
            self._taken_bytes = size
            yield line.decode("utf-8", "surrogateescape").removeprefix("\ufeff")  # checked once the record is whole

    def _fill(self) -> bool:
        if not self._waiting and (group := next(self._groups, None)):
            self._waiting.extend(enumerate([None] if group.data is None else io.BytesIO(group.data), group.first))
        return bool(self._waiting)


def _find_header(lines: _LineFeeder, decoder: Decoder) -> tuple[str, list[str]]:
    """Return the delimiter and the names of the columns, or raise Unreadable."""
    rows = (_top_row(lines.taken[-1][0], line) for line in lines if not is_filler(line, _DELIMITERS))
    top = itertools.islice(rows, MOST_ROWS_ABOVE_HEADER)
    try:
        header = likeliest_header(top, lambda row: not _header_fault(row.cells, decoder))
    except csv.Error as error:
        raise Unreadable(str(error)) from None
    if header is None:
        raise Unreadable("the table has no header row")
    if fault := _header_fault(header.cells, decoder):
        raise Unreadable(f"line {header.line} is no header for documents: {fault}")
    return header.delimiter, _distinct(header.cells)


def _top_row(number: int, line: str) -> TopRow:
    if max(map(line.count, _DELIMITERS)) >= _MOST_COLUMNS:
        raise Unreadable(f"line {number} has more than the limit of {_MOST_COLUMNS:,} columns")
    splits = (TopRow(number, delimiter, _names(split_cells(line, delimiter))) for delimiter in _DELIMITERS)
    return max(splits, key=lambda row: row.width)


def _header_fault(names: list[str], decoder: Decoder) -> str | None:
    try:
        decoder.check_keys(tuple(filter(None, names)))
    except BadRecord as error:
        return str(error)
    return None


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in filter(None, names):
        if not _is_utf8(name):
            raise Unreadable(limits.NOT_UTF8)
        if name in seen:
            raise Unreadable(f"the header names the column {limits.quote(name)} twice")
        seen.add(name)
    return names


def _is_utf8(cell: str) -> bool:
    try:
        cell.encode()
    except UnicodeEncodeError:
        return False
    return True


def _read_row(lines: _LineFeeder, delimiter: str, width: int) -> list[str]:
    """Many programs write TSV with no quoting at all. A quote is then just text, and must swallow no tab or row."""

    def unquoted(line: bytes | None) -> list[str] | None:
        is_whole_row = delimiter == "\t" and line is not None and line.count(b"\t") == width - 1
        return line.decode(errors="surrogateescape").rstrip("\n").split("\t") if line and is_whole_row else None

    try:
        row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        first_line, last_number = lines.taken[0][1], lines.taken[-1][0]
        if not lines.retry_after_first():
            raise BadRecord(f"the quotes are unbalanced from here to line {last_number}") from None
        if first_line is None:
            raise BadRecord(limits.TOO_LARGE) from None
        if cells := unquoted(first_line):
            return cells
        cause = 'a quoted cell is not closed, or has a quote in it that is not doubled ("")'
        raise BadRecord(f"{error}, or {cause}" if str(error) == limits.TOO_LARGE else cause) from None
    if delimiter != "\t":
        return row
    has_swallowed = len(row) != width or (width > 1 and any(unquoted(line) for _, line in lines.taken[1:]))
    if has_swallowed and (cells := unquoted(lines.taken[0][1])) and lines.retry_after_first():
        return cells
    return row


def _record(header: list[str], row: list[str]) -> dict[str, str]:
    """Pair a row with the header. A blank row, and the header repeated where files were joined, give nothing."""
    content = "".join(row)
    if not content.strip("\x1a \t") or (row[0].strip().lower() == header[0] and _names(row) == header):
        return {}
    if "".join(row[len(header) :]).strip() or any(header[len(row) :]):
        raise BadRecord(
            f"the row has {len(row)} cells and the header {len(header)}; a cell with a separator or a line break in it "
            "needs double quotes"
        )
    if not (content.isascii() or _is_utf8(content)):
        raise BadRecord(limits.NOT_UTF8)
    return {name: cell.strip() for name, cell in zip(header, row, strict=False) if name}

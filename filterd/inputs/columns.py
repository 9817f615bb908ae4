"""The rows of TREC's column files, also as a spreadsheet saves them."""

import csv
from collections.abc import Iterable, Iterator


def split_rows(lines: Iterable[tuple[int, str]], fewest_columns: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the numbered rows that are not blank or comments. The first row decides the separator."""
    delimiter = None
    for number, line in lines:
        line = line.strip()
        if not line.strip(',;"\t \x1a') or line.startswith(("#", "sep=")):
            continue
        if delimiter is None:
            delimiter = _find_delimiter(line, fewest_columns)
        if delimiter != " " or '"' in line:
            yield number, _cells(line.replace("\t", " ") if delimiter == " " else line, delimiter)
        else:
            yield number, line.split()


def _find_delimiter(line: str, fewest_columns: int) -> str:
    """An id may have commas in it, so a comma parts the columns only if it comes right after the first."""
    for delimiter in ";,":
        cells = _cells(line, delimiter)
        if len(cells) >= fewest_columns and len(cells[0].split()) < fewest_columns:
            return delimiter
    return " "


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells if cell.strip()]

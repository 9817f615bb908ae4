"""A watch list's CSV file: one row an entity, with its name and then its aliases."""

import csv
import os
import re
from collections.abc import Iterable, Sequence

from filterd.core.errors import FilterdError
from filterd.core.limits import MAX_DOCUMENT_BYTES, quote
from filterd.documents.blocks import read_lines
from filterd.documents.table_layout import MOST_ROWS_ABOVE_HEADER, is_filler
from filterd.profiles.negation import has_word
from filterd.profiles.profile import Entity
from filterd.rules.lexemes import MAX_TERM_LENGTH

MAX_NAMES = 200_000  # with the aliases

_NAME_HEADING = re.compile(r"(?:(?:entity|company|organi[sz]ation|person|brand|full)[ _]?)?names?|entity|company", re.I)
_ALIAS_HEADING = re.compile(r"(?:alias(?:es)?|aka|synonyms?|also known as|other names?|ticker)[ _]?\d*", re.IGNORECASE)
_OTHER_HEADING = re.compile(
    r"id|#|no\.?|notes?|comments?|remarks?|description|status|type|category|sector|industry|country|region|owner", re.I
)
_QUOTED = re.compile(r'"[^"]*"')
# What a comma that lacks its quotes parts from a name. As an alias it would match every company.
_NAME_SUFFIX = re.compile(r"(?:inc|ltd|llc|llp|l\.?p|plc|corp|co|s\.a|n\.a|n\.v|gmbh|jr|sr|limited)\.?", re.IGNORECASE)
_NO_ALIAS = ("n/a", "#n/a", "none", "null", "nan")


def read_watch_list(path: str) -> list[list[str]]:
    """Return the rows, without titles, a header or empty cells. `checked_entities` checks them."""
    lines, size = [], 0
    for _, text in read_lines(path):
        lines.append(text)
        if (size := size + len(text)) > MAX_DOCUMENT_BYTES:
            raise FilterdError(f"{path}: the file is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    delimiter = _delimiter(lines, os.path.splitext(path)[1].lower())
    reader = csv.reader(
        ("\n" if is_filler(line, ",;\t") else line for line in lines),
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
    )
    rows: list[tuple[int, list[str]]] = []
    line = 1
    try:
        for cells in reader:
            if cells := [" ".join(cell.strip("\x1a").split()) for cell in cells]:
                rows.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise FilterdError(
            f'{path}:{line}: a quoted cell is not closed, or has a quote that is not doubled ("")'
        ) from None
    header = next((at for at, (_, cells) in enumerate(rows[:MOST_ROWS_ABOVE_HEADER]) if _is_header(cells)), None)
    if header is not None:
        headings = rows[header][1]
        rows = [(line, _names_in(cells, headings)) for line, cells in rows[header:] if cells != headings]
    return [_entity(cells, f"{path}:{line}") for line, cells in rows if any(cells)]


def _delimiter(lines: Sequence[str], suffix: str) -> str:
    """Take the one that most rows have. Where that is a tie, the commas are more likely inside names."""
    outside_quotes = [_QUOTED.sub("", line) for line in lines]
    counts = {delimiter: sum(delimiter in line for line in outside_quotes) for delimiter in "\t;,"}
    header = next(
        (line for line in outside_quotes[:MOST_ROWS_ABOVE_HEADER] if _is_header(re.split("[\t;,]", line))), None
    )
    if header is not None:
        return next((delimiter for delimiter in counts if delimiter in header), "\t")
    return "\t" if suffix == ".tsv" else max(counts, key=counts.__getitem__)


def _is_header(cells: list[str]) -> bool:
    first, *others = (cell.strip() for cell in cells)
    has_name_later = _OTHER_HEADING.fullmatch(first) and any(map(_NAME_HEADING.fullmatch, others))
    return bool(
        _NAME_HEADING.fullmatch(first) or has_name_later or any(map(_ALIAS_HEADING.fullmatch, [first, *others]))
    )


def _names_in(cells: list[str], headings: list[str]) -> list[str]:
    """Put the name's column first, and leave out those whose heading says that they hold no alias."""
    name = next((at for at, heading in enumerate(headings) if _NAME_HEADING.fullmatch(heading)), 0)
    others = {name, *(at for at, heading in enumerate(headings) if _OTHER_HEADING.fullmatch(heading))}
    return ["".join(cells[name : name + 1]), *(cell for at, cell in enumerate(cells) if at not in others)]


def _entity(cells: list[str], place: str) -> list[str]:
    if not has_word(cells[0]):
        raise FilterdError(f"{place}: the row has no name")
    names = cells[:1]
    for cell in cells[1:]:
        first, *others = map(str.strip, re.split("[;|]", cell))
        if _NAME_SUFFIX.fullmatch(first):
            names[-1] += f", {first}"
        else:
            others.insert(0, first)
        names += [alias for alias in others if has_word(alias) and alias.lower() not in _NO_ALIAS]
    return names


def checked_entities(rows: Iterable[Sequence[str]]) -> tuple[Entity, ...]:
    """Join the rows of one name. Raise FilterdError if there are none, too many, or one that could not match."""
    entities: dict[str, dict[str, None]] = {}
    count = 0
    for row in rows:
        if (count := count + len(row)) > MAX_NAMES:
            raise FilterdError(f"a list may have at most {MAX_NAMES:,} names and aliases")
        for name in row or [""]:
            if not has_word(name) or len(name) > MAX_TERM_LENGTH or "\0" in name:
                raise FilterdError(f"{quote(name)} is no name of 1 to {MAX_TERM_LENGTH:,} characters with a word in it")
        entities.setdefault(row[0], {}).update(dict.fromkeys(row))
    if not entities:
        raise FilterdError("the list has no names")
    return tuple(map(tuple, entities.values()))

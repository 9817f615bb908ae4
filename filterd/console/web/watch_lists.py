"""A watch list that is pasted or uploaded. It is read as a watch file is."""

import csv
from contextlib import suppress

from msgspec import Struct

from filterd.core.errors import FilterdError
from filterd.profiles.watch_columns import ADVICE
from filterd.profiles.watch_files import as_watch_file, checked_entities, lines_of, watch_list_in

_PASTED = "the list"  # in place of a file's name
_ADVICE_IN_EDITOR = "name the columns in the box below, the name's first, as in Security, Symbol or 2, 1"


class WatchField(Struct):
    text: str = ""
    columns: str = ""


def watch_field(rows: list[list[str]] | None) -> WatchField:
    return WatchField(as_watch_file(rows) if rows else "")


def watch_rows(field: WatchField, stored: list[list[str]] | None) -> list[list[str]] | None:
    """A row that still stands as it was shown is kept, even with an alias that no file could give."""
    if not field.text.strip():
        return None
    rows = _rows_in(field.text.encode(errors="replace"), _PASTED, field.columns)
    as_stored: dict[tuple[str, ...], list[str]] = {}
    with suppress(FilterdError, ValueError):  # then the stored rows cannot be told from those that were typed
        as_read = watch_list_in(as_watch_file(stored or ()).splitlines(keepends=True), _PASTED)
        as_stored = dict(zip(map(tuple, as_read), stored or (), strict=True))
    return [as_stored.get(tuple(row), row) for row in rows]


def uploaded_field(content: bytes, file_name: str, columns: str) -> WatchField:
    """Show a file as it was read. One that is refused is shown as it is, so that it can be mended in place.

    Raise FilterdError if it is not text.
    """
    text = "".join(lines_of(file_name, [content]))
    try:
        return watch_field(_rows_in(content, file_name, columns))
    except FilterdError:
        if not text.strip():
            raise
        return WatchField(text, columns)


def _rows_in(content: bytes, file_name: str, columns: str) -> list[list[str]]:
    (named,) = csv.reader([" ".join(columns.strip("[] ").split())[:1000]], skipinitialspace=True)
    try:
        rows = watch_list_in(lines_of(file_name, [content]), file_name, [name for name in named if name])
    except FilterdError as error:
        reason = str(error).replace(ADVICE, _ADVICE_IN_EDITOR)
        raise FilterdError(reason.replace(f"{_PASTED}: ", "", 1).replace(f"{_PASTED}:", "line ", 1)) from None
    checked_entities(rows)
    return rows

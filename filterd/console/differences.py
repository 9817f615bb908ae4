"""What changed between two revisions of a profile, key by key, in a form that a page can show."""

import re
from collections import Counter
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

import msgspec

_MOST_ITEMS = 30  # of a list, that were added or that were removed
_ITEM_CHARACTERS = 200
_MOST_WORDS_COMPARED = 1000  # the comparison takes quadratic time
_TEXT_CHARACTERS = 10_000
_WORD = re.compile(r"\s+|\w+|.")


class Piece(NamedTuple):
    fate: Literal["kept", "removed", "added"]
    text: str


class Difference(NamedTuple):
    key: str
    is_list: bool  # then each piece is an item, and otherwise a run of words
    pieces: list[Piece]
    remark: str = ""


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    before, after = {"enabled": True} | before, {"enabled": True} | after
    changed = [key for key in after | before if _said(before.get(key)) != _said(after.get(key))]
    return [_difference(key, before.get(key), after.get(key)) for key in changed]


def _said(value: Any) -> Any:
    return None if value in ("", []) else value


def _difference(key: str, before: Any, after: Any) -> Difference:
    if isinstance(before, list | None) and isinstance(after, list | None):
        return _of_lists(key, before or [], after or [])
    old, new = _as_text(before), _as_text(after)
    old_words, new_words = _WORD.findall(old), _WORD.findall(new)
    if " " not in old + new or max(len(old_words), len(new_words)) > _MOST_WORDS_COMPARED:
        pieces = [Piece("removed", _cut(old, _TEXT_CHARACTERS)), Piece("added", _cut(new, _TEXT_CHARACTERS))]
    else:
        pieces = _compared(old_words, new_words)
    return Difference(key, False, [piece for piece in pieces if piece.text])


def _compared(old: list[str], new: list[str]) -> list[Piece]:
    pieces = []
    for operation, old_start, old_end, new_start, new_end in SequenceMatcher(str.isspace, old, new).get_opcodes():
        old_text, new_text = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        is_kept = operation == "equal"
        pieces += [Piece("kept", old_text)] if is_kept else [Piece("removed", old_text), Piece("added", new_text)]
    return pieces


def _of_lists(key: str, before: list[Any], after: list[Any]) -> Difference:
    old, new = (Counter(msgspec.json.encode(item, order="sorted") for item in items) for items in (before, after))
    removed, added = list(old - new), list(new - old)
    pieces = [Piece("removed", _label(item)) for item in removed[:_MOST_ITEMS]]
    pieces += [Piece("added", _label(item)) for item in added[:_MOST_ITEMS]]
    if len(pieces) < len(removed) + len(added):
        return Difference(key, True, pieces, f"In all, {len(added):,} added and {len(removed):,} removed.")
    return Difference(key, True, pieces, "" if pieces else "Only the order changed.")


def _label(encoded: bytes) -> str:
    """An item is a word, a row of a watch list, or an example."""
    item = msgspec.json.decode(encoded)
    if isinstance(item, dict):
        item = ": ".join(str(item[part]) for part in ("title", "text") if item.get(part)) or item
    return _cut(" / ".join(map(_as_text, item)) if isinstance(item, list) else _as_text(item), _ITEM_CHARACTERS)


def _as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length] + "…"

"""The editor's fields: how each key of a profile is shown in one, and read from it again.

Only the fields that a person has changed are read. Every other key stays exactly as it was stored.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from filterd.console.problems import Fault, invalid
from filterd.console.web.watch_lists import WatchField, watch_field, watch_rows
from filterd.core.errors import FilterdError
from filterd.core.limits import quote
from filterd.profiles.watch_files import NAME_SUFFIX

_NUMBER = re.compile(r"-?(?:[0-9]{1,20}(?:\.[0-9]*)?|\.[0-9]+)(?:e-[0-9]+)?")
_KEYWORD_SEPARATOR = re.compile(r"[,，、\r\n]")
_QUOTED_KEYWORD = re.compile(r'(-|NOT )?["“]([^"“”]*)["”]')
# It runs up to a separator that is neither in quotes nor in a number such as 1,000.
_TYPED_KEYWORD = r'(?:["“][^"“”\n]*["”]|(?<=[0-9]),(?=[0-9]{3}\b)|[^,，、\r\n])+'
_BETWEEN_EXAMPLES = re.compile(r"^[ \t]*-{3,}[ \t]*$", re.MULTILINE)


class ExamplesField(Struct):
    """Each stored example has boxes of its own, so it keeps its id and metadata. New ones are pasted together."""

    kept: list[dict[str, Any] | str]
    pasted: str = ""


class FieldKind(NamedTuple):
    """`show` takes a key's value. `read` takes the field's and the stored one. None is a key that is not set."""

    type: Any
    show: Callable[[Any], Any]
    read: Callable[[Any, Any], Any]


def shown_fields(keys: Mapping[str, Any]) -> dict[str, Any]:
    return {key: msgspec.to_builtins(kind.show(keys.get(key))) for key, kind in FIELDS.items()}


def edited_keys(stored: Mapping[str, Any], changed_fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the stored keys with the changes made, or raise Problem with every fault."""
    keys, faults = dict(stored), []
    for key, value in changed_fields.items():
        try:
            if (kind := FIELDS.get(key)) is None:
                raise FilterdError("the editor has no such field; load the page again")
            keys[key] = kind.read(msgspec.convert(value, kind.type), stored.get(key))
        except (FilterdError, msgspec.ValidationError) as error:
            faults.append(Fault(key, str(error)))
    if faults:
        raise invalid(*faults)
    return {key: value for key, value in keys.items() if value is not None}


def _as_text(value: object) -> str:
    return "" if value is None else str(value)


def _number(text: str, _stored: object) -> float | None:
    if not (text := text.strip()):
        return None
    if not _NUMBER.fullmatch(text):
        raise FilterdError(f"{quote(text)} is not a plain number; write it like 1500 or 0.9")
    return int(text) if text.isdecimal() else float(text)


def _written_keyword(keyword: str) -> str:
    return f'"{keyword}"' if _KEYWORD_SEPARATOR.search(keyword) or NAME_SUFFIX.fullmatch(keyword) else keyword


def _keywords(text: str, stored: list[str] | None) -> list[str] | None:
    """Part them at commas and lines. One that still stands as it was shown is kept, whatever marks it has.

    >>> _keywords('wheat, Bolt, Inc., "Paris, Texas", 1,000 jobs', None)
    ['wheat', 'Bolt, Inc.', 'Paris, Texas', '1,000 jobs']
    """
    unchanged = {_written_keyword(keyword).strip(): keyword for keyword in stored or ()}
    keywords: list[str] = []
    for written, follows_comma in _typed_keywords(text, [one for one in unchanged if re.search('["“”]', one)]):
        quoted = _QUOTED_KEYWORD.fullmatch(written)
        if written in unchanged:
            keywords.append(unchanged[written])
        elif quoted and _written_keyword(quoted[2]) != quoted[2]:
            keywords.append((quoted[1] or "") + quoted[2])
        elif keywords and follows_comma and NAME_SUFFIX.fullmatch(written):
            keywords[-1] += f", {written}"
        else:
            keywords.append(written)
    return keywords or None


def _typed_keywords(text: str, known: list[str]) -> Iterator[tuple[str, bool]]:
    """Yield each with whether a comma comes before it. The `known` are found whole, even if a quote lacks its pair."""
    whole = [rf"\s*{re.escape(one)}(?=\s*(?:[,，、\n]|$))" for one in sorted(known, key=len, reverse=True)]
    for found in re.finditer("|".join([*whole, _TYPED_KEYWORD]), text):
        if written := found[0].strip():
            yield written, text.endswith(",", 0, found.start())


def _examples(field: ExamplesField, _stored: object) -> list[dict[str, Any] | str] | None:
    return [*field.kept, *filter(None, map(str.strip, _BETWEEN_EXAMPLES.split(field.pasted)))] or None


def _destinations(ticked: list[str], stored: list[str] | None) -> list[str] | None:
    return list(dict.fromkeys(name for name in (*(stored or ()), *ticked) if name in ticked)) or None


_TEXT = FieldKind(str, _as_text, lambda text, _: text.strip() or None)
_RULE = FieldKind(str, _as_text, lambda text, _: text if text.strip() else None)  # a fault's position counts spaces
_FIGURE = FieldKind(str, _as_text, _number)
_EXAMPLES = FieldKind(ExamplesField, lambda documents: ExamplesField(documents or []), _examples)

FIELDS = {
    **dict.fromkeys(("description", "note", "owner", "route", "half_life", "window", "cap_period"), _TEXT),
    **dict.fromkeys(("method", "phrase_matching", "duplicates"), _TEXT),
    **dict.fromkeys(("rule", "always"), _RULE),
    **dict.fromkeys(("target_precision", "target_recall", "threshold", "top_k", "cap"), _FIGURE),
    **dict.fromkeys(("examples", "counterexamples"), _EXAMPLES),
    "keywords": FieldKind(str, lambda keywords: ", ".join(map(_written_keyword, keywords or ())), _keywords),
    "watch": FieldKind(WatchField, watch_field, watch_rows),  # with `watch_columns`, which only says how to read it
    "notify": FieldKind(list[str], lambda names: names or [], _destinations),
    "enabled": FieldKind(bool, lambda is_enabled: is_enabled is not False, lambda is_ticked, _: is_ticked),
}

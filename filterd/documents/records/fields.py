"""Which of a record's keys hold which field of a document."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.limits import quote
from filterd.documents.records.dialects import is_dialect
from filterd.documents.records.parsing import Record
from filterd.documents.records.paths import check_path, fold
from filterd.documents.records.values import is_filled, is_text, read_text

CONTENT_FIELDS = ("title", "text", "html")
FIELDS = ("id", *CONTENT_FIELDS, "timestamp", "topics")
STAND_INS = {
    **dict.fromkeys(("headline", "article title", "document title", "item title", "primary_title"), "title"),
    **dict.fromkeys(("article_title", "articletitle"), "title"),
    **dict.fromkeys(("body", "content", "content_text", "body_text"), "text"),
    **dict.fromkeys(("content_html", "body_html", "body_xhtml", "body_nitf"), "html"),
}
SUMMARIES = (
    *("summary", "description", "abstract", "excerpt"),
    *("abstract note", "abstractnote", "descriptions", "description_text", "description_html"),  # Zotero's and ninjs's
)
"""They are the text where there is no other, and stay metadata as well."""

_MOST_LISTED_KEYS = 20


class Plan(NamedTuple):
    """What to do with the records that have certain keys."""

    holders: dict[str, list[list[str]]]  # for a field, groups of keys; the first group with a value is read
    summaries: list[str]
    has_content: bool
    is_dialect: bool


def checked_aliases(aliases: Mapping[str, str]) -> dict[str, str]:
    for name, field in aliases.items():
        check_path(name)
        if fold(field) not in FIELDS:
            raise FilterdError(f"cannot read {quote(name)} as {quote(field)}; the fields are {', '.join(FIELDS)}")
    return {fold(name): fold(field) for name, field in aliases.items()}


def check_passed_meta(keys: tuple[str, ...], aliases: Mapping[str, str]) -> None:
    """Refuse to pass on, as metadata, what is never metadata."""
    for key in keys:
        check_path(key)
        name = fold(key)
        if name in FIELDS or (name in aliases and "." not in name):
            raise FilterdError(f"cannot pass on {quote(key)}: it is the {aliases.get(name, name)}, and not metadata")
        if name.partition(".")[0] in FIELDS[:-1]:
            raise FilterdError(f"cannot pass on {quote(key)}: {name.partition('.')[0]} is a field, and not metadata")


def plan_for(keys: tuple[str, ...], aliases: Mapping[str, str]) -> Plan:
    """The user's aliases come first, then the field's own name, then its stand-ins."""
    folded = [(key, fold(key)) for key in keys]
    free = [(key, name) for key, name in folded if name not in aliases]
    holders = {}
    for field in FIELDS:
        groups = (
            [key for key, name in folded if aliases.get(name) == field],
            [key for key, _ in free if key == field] or [key for key, name in free if name == field],
            [key for key, name in free if STAND_INS.get(name) == field],
        )
        if any(groups):
            holders[field] = list(filter(None, groups))
    summaries = [key for key, name in free if name in SUMMARIES]
    has_content = bool(summaries) or not holders.keys().isdisjoint(CONTENT_FIELDS)
    moved = {field: groups for field, groups in holders.items() if groups != [[field]]}
    return Plan(moved, summaries, has_content, is_dialect({name for _, name in folded}))


def no_content(keys: tuple[str, ...], example: str = "KEY") -> BadRecord:
    listed = ", ".join(map(quote, keys[:_MOST_LISTED_KEYS])) + ", …" * (len(keys) > _MOST_LISTED_KEYS)
    found = f"its keys are {listed} (name the one with the text: --field {example}=text)" if keys else "it is empty"
    return BadRecord(f"the record has no title, text or html; {found}")


def rename(record: Record, plan: Plan) -> Record:
    """Put each field under its own name. Return what was there before, where an alias has taken that place."""
    taken = {field: _take_first_filled(record, groups) for field, groups in plan.holders.items()}
    displaced = {field: record[field] for field in taken if field in record}
    for field, values in taken.items():
        if len(values) > 1 and field in CONTENT_FIELDS:
            record[field] = [read_text(value, field) for value in values]
        else:
            record[field] = values[0] if values else None
    if plan.summaries and not (is_filled(record.get("text")) or is_filled(record.get("html"))):
        texts = [read_text(record[key], key) for key in plan.summaries if is_text(record[key])]
        record["text"] = list(dict.fromkeys(texts))
    return displaced


def _take_first_filled(record: Record, groups: list[list[str]]) -> list[Any]:
    """A later group only stands in, so a value there that is no text is left as metadata."""
    for number, keys in enumerate(groups):
        usable = [key for key in keys if not number or _can_stand_in(record[key])]
        if values := list(filter(is_filled, map(record.pop, usable))):
            return values
    return []


def _can_stand_in(value: object) -> bool:
    return not isinstance(value, dict | list) or is_text(value)


def stood_in_for(meta: Record) -> set[str]:
    """Return the fields that this metadata would fill if they were blank."""
    names = [fold(key) for key, value in meta.items() if _can_stand_in(value) and is_filled(value)]
    return {STAND_INS[name] for name in names if name in STAND_INS}

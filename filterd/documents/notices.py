"""What reading left out of documents that it still passed on. Each kind is said once for a key, and counted."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, get_args

from filterd.core.limits import quote
from filterd.core.records import Source

Kind = Literal["unread_text", "unread_part", "undated", "unread_id", "unread_topics", "unchanged_text"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_MOST_KEYS = 50
_OTHER_KEYS = "(other keys)"
_OUTCOMES: dict[Kind, str] = {
    "unread_text": "long text under {key} is not read; to match it, add --field {path}=text",
    "unread_part": "the {path} cannot be read, so the document is matched without it",
    "undated": "the timestamp cannot be read, so the document is undated",
    "unread_id": "the id cannot be read, so the document is named by its place",
    "unread_topics": "the topics cannot be read, so the document has no labels",
    "unchanged_text": "Debezium left the unchanged text out of an update, so it is skipped; to match such updates, set "
    "REPLICA IDENTITY FULL on the table",
}
_TOTALS: dict[Kind, str] = {
    "unread_text": "long text under {key} that was not read",
    "unread_part": "a {key} that could not be read",
    "undated": "a timestamp that could not be read",
    "unread_id": "an id that could not be read",
    "unread_topics": "topics that could not be read",
    "unchanged_text": "a placeholder for unchanged text",
}


class ReadingNotice(NamedTuple):
    kind: Kind
    key: str
    place: str  # of the first such record
    cause: str = ""  # it may quote that record

    @property
    def outcome(self) -> str:
        return _OUTCOMES[self.kind].format(key=quote(self.key), path=self.key[:200])

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.place, self.outcome, self.cause)))


Tally = tuple[list[tuple[ReadingNotice, int]], set[str]]
"""Notices with their counts, and the keys named in settings that some record had."""


def log_notice(notice: ReadingNotice) -> None:
    logging.getLogger("filterd").warning("%s", notice)


class Notices:
    """`on_first` hears of the first record of each kind and key, and `on_each` of all."""

    def __init__(
        self,
        on_first: Callable[[ReadingNotice], object] = log_notice,
        on_each: Callable[[Kind], object] = lambda _: None,
    ) -> None:
        self.found_keys: set[str] = set()
        self._on_first, self._on_each = on_first, on_each
        self._first: dict[tuple[Kind, str], ReadingNotice] = {}
        self._counts: Counter[tuple[Kind, str]] = Counter()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker process gets an empty and silent copy, whose tally it sends back."""
        return Notices, (str,)

    def add(self, kind: Kind, key: str, source: Source, cause: str = "") -> None:
        self._on_each(kind)
        self._count(ReadingNotice(kind, key, ":".join(map(str, source.values())), cause), 1)

    def tally(self) -> Tally:
        return [(notice, self._counts[key]) for key, notice in self._first.items()], self.found_keys

    def merge(self, tally: Tally) -> None:
        for notice, count in tally[0]:
            self._count(notice, count)
        self.found_keys |= tally[1]

    def totals(self) -> Iterator[str]:
        for (kind, key), count in self._counts.items():
            yield f"{count:,} record{'s' * (count > 1)} had {_TOTALS[kind].format(key=quote(key))}"

    def _count(self, notice: ReadingNotice, count: int) -> None:
        with self._lock:
            key = notice.kind, notice.key
            if notice.kind == "unread_text" and key not in self._first and len(self._first) >= _MOST_KEYS:
                key = notice.kind, _OTHER_KEYS
            self._counts[key] += count
            is_first = key not in self._first
            self._first.setdefault(key, notice)
        if is_first:
            self._on_first(notice)

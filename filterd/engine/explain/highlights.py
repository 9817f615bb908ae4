"""Marks of evidence in a document's title and text, and the highlights that they make."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec import Struct

from filterd.core.columns import objects
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.text.places import MOST_HIGHLIGHTS, character_spans
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

Span = tuple[str, int, int]
"""A field, and a start and an end in its characters."""

Mark = tuple[str, str, int, int]
"""A signal, and a span of its evidence."""

_FIELDS = objects(["title", "text"])
_HIDES = {"keywords": ("concepts", "terms"), "concepts": ("terms",)}


class Highlight(Struct, order=True, gc=False):
    """Offsets count Unicode characters. If a document came as markup, they point into its visible text."""

    field: str
    start: int
    end: int
    signal: str  # keywords, concepts, terms, phrases, watch, rule or always
    text: str  # what a reader sees there


def phrase_places(tokens: Tokens, phrases: Sequence[Array], max_distance: int) -> Array:
    """Return the stretches where a phrase's neighbouring words are near each other. Those that touch are joined."""
    parts, room = [np.empty((0, 2), np.int64)], MOST_HIGHLIGHTS
    for words in phrases:
        found = np.empty((min(max(room, 1), len(tokens.codes)), 2), np.int64)
        parts.append(found[: _list_phrase(tokens, words, max_distance, found)])
        room -= len(parts[-1])
    return np.concatenate(parts)


def highlight(document: Document, marks: Iterable[Mark]) -> list[Highlight]:
    """Make highlights, in order, of marks in the visible text."""
    kept = sorted((field != "title", field, start, end, signal) for signal, field, start, end in _outermost(marks))
    return [
        Highlight(field, start, end, signal, _visible(document, field)[start:end])
        for _, field, start, end, signal in kept
    ]


def _outermost(marks: Iterable[Mark]) -> Iterator[Mark]:
    """Leave out a word inside a pair or phrase of the same signal, and evidence inside a stronger kind of it."""
    reached: dict[tuple[str, str], int] = {}  # by field and signal: the end of what hides its marks
    for mark in sorted(marks, key=lambda mark: (mark[2], -mark[3], -len(_HIDES.get(mark[0], ())))):
        signal, field, _, end = mark
        if end > reached.get((field, signal), -1):
            reached[field, signal] = end
            for weaker in _HIDES.get(signal, ()):
                reached[field, weaker] = max(end, reached.get((field, weaker), -1))
            yield mark


def _visible(document: Document, field: str) -> str:
    value = getattr(document, field) if field in ("title", "text") else document.meta.get(field.removeprefix("meta."))
    return value if isinstance(value, str) else ""


def as_spans(tokens: Tokens, stretches: Array) -> list[Span]:
    segments, starts, ends = character_spans(tokens, stretches).T
    return list(zip(_FIELDS[segments % 2].tolist(), starts.tolist(), ends.tolist(), strict=True))


@lean_kernel
def _list_phrase(tokens: Tokens, words: Array, max_distance: int, found: Array) -> int:
    """Write the first and last token of each stretch of a phrase while `found` has room. Return their number."""
    count = 0
    for first in range(len(tokens.codes)):
        for link in range(len(words) - 1):
            if tokens.codes[first] != words[link] or not tokens.flags[first] & WORD:
                continue
            last = _next_near(tokens, first, words[link + 1], max_distance)
            if last < 0:
                continue
            if count and first <= found[count - 1, 1]:
                found[count - 1, 1] = max(found[count - 1, 1], last)
            elif count == len(found):
                return count
            else:
                found[count, 0], found[count, 1] = first, last
                count += 1
    return count


@inlined
def _next_near(tokens: Tokens, token: int, code: np.uint64, max_distance: int) -> int:
    """Return the next token that is this word, in the same sentence and with few enough words between; or -1."""
    between = 0
    for later in range(token + 1, len(tokens.codes)):
        if tokens.flags[later] & SENTENCE_START or between > max_distance:
            break
        if tokens.flags[later] & WORD:
            if tokens.codes[later] == code:
                return later
            between += 1
    return -1

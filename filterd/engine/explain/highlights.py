"""From a document's terms and phrases to their places in its title and text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.signals.batch import TokenisedBatch
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.places import MOST_HIGHLIGHTS, character_spans
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

Span = tuple[str, int, int]
"""A field, and a start and an end in its characters."""


class Highlight(Struct, order=True):
    """Offsets count Unicode characters. If a document came as markup, they point into its visible text."""

    field: str
    start: int
    end: int
    signal: str  # keywords, terms, phrases, watch, rule or always
    text: str  # what a reader sees there


class Term(NamedTuple):
    keys: tuple[int, ...]  # the stem or the code of a word, or of each word of a pair
    gain: float


class TermFinder:
    """Finds words and pairs in a batch's one document, by their stems or as they are."""

    def __init__(self, batch: TokenisedBatch, stemmed: bool) -> None:
        self._batch = batch
        self._keys = batch.tokens.stems if stemmed else batch.tokens.codes

    def weighted(self, vectors: Vectors, places: Array, gains: Array) -> list[Term]:
        """Return the terms at some places of the vector, if they have a gain. A word's includes that of its stem."""
        totals: dict[tuple[int, ...], float] = {}
        for at, gain in zip(places[gains != 0], gains[gains != 0].tolist(), strict=True):
            first, size = int(vectors.tokens[at]), 2 if vectors.terms[at] & KIND_MASK == PAIR_TERM else 1
            keys = tuple(self._keys[first : first + size].tolist())
            totals[keys] = totals.get(keys, 0.0) + gain
        return [Term(keys, gain) for keys, gain in totals.items()]

    def text(self, term: Term) -> str:
        """Return a term as it is first written, in lower case."""
        (first,) = self._spans(term, 1)
        return " ".join(_visible(self._batch.documents[0], *first).lower().split())

    def spans(self, terms: Sequence[Term]) -> list[Span]:
        """The terms share MOST_HIGHLIGHTS places, but each gets its first."""
        spans: list[Span] = []
        for term in terms:
            spans += self._spans(term, max(MOST_HIGHLIGHTS - len(spans), 1))
        return spans

    def _spans(self, term: Term, most: int) -> list[Span]:
        tokens, found = self._batch.tokens, np.empty((most, 2), np.int64)
        return as_spans(tokens, found[: _list_term(self._keys, tokens.flags, np.array(term.keys, np.uint64), found)])


def phrase_spans(batch: TokenisedBatch, phrases: Sequence[Array], max_distance: int) -> list[Span]:
    """Return the stretches where a phrase's neighbouring words are near each other. Those that touch are joined."""
    spans: list[Span] = []
    for words in phrases:
        found = np.empty((max(MOST_HIGHLIGHTS - len(spans), 1), 2), np.int64)
        spans += as_spans(batch.tokens, found[: _list_phrase(batch.tokens, words, max_distance, found)])
    return spans


def highlight(document: Document, spans: Iterable[tuple[str, str, int, int]]) -> list[Highlight]:
    """Make highlights, in order, of spans of the visible text, each given after its signal."""
    found = [
        Highlight(field, start, end, signal, _visible(document, field, start, end))
        for signal, field, start, end in set(spans)
    ]
    return sorted(_outermost(found), key=lambda one: (one.field != "title", one))


def _outermost(highlights: list[Highlight]) -> list[Highlight]:
    """Leave out a word that lies inside a pair or phrase of the same signal, and a term that is part of a keyword."""
    kept = []
    reached: dict[tuple[str, str], int] = {}
    for one in sorted(highlights, key=lambda one: (one.start, -one.end, one.signal)):
        covering = ("terms", "keywords") if one.signal == "terms" else (one.signal,)
        if all(one.end > reached.get((one.field, signal), -1) for signal in covering):
            reached[one.field, one.signal] = one.end
            kept.append(one)
    return kept


def _visible(document: Document, field: str, start: int, end: int) -> str:
    texts = {"title": document.title, "text": document.text}
    value = texts.get(field, document.meta.get(field.removeprefix("meta.")))
    return value[start:end] if isinstance(value, str) else ""


def as_spans(tokens: Tokens, stretches: Array) -> list[Span]:
    return [(("title", "text")[field], start, end) for field, start, end in character_spans(tokens, stretches).tolist()]


@lean_kernel
def _list_term(keys: Array, flags: Array, term: Array, found: Array) -> int:
    """Write the first and last token of each place of a word or pair while `found` has room. Return their number."""
    count = 0
    for first in range(len(keys) - len(term) + 1):
        last = first + len(term) - 1
        if keys[first] == term[0] and keys[last] == term[-1] and (last == first or not flags[last] & SENTENCE_START):
            found[count, 0], found[count, 1] = first, last
            count += 1
            if count == len(found):
                break
    return count


@lean_kernel
def _list_phrase(tokens: Tokens, words: Array, max_distance: int, found: Array) -> int:
    """Like `_list_term`, for the stretches of a phrase."""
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

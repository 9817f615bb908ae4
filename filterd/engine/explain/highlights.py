"""From a document's terms and phrases to their places in its title and text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.places import MOST_HIGHLIGHTS, character_spans, find_runs
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

Span = tuple[str, int, int]
"""A field, and a start and an end in its characters."""

Mark = tuple[str, str, int, int]
"""A signal, and a span of its evidence."""

_HIDDEN_BY = {"concepts": ("keywords",), "terms": ("keywords", "concepts")}


class Highlight(Struct, order=True):
    """Offsets count Unicode characters. If a document came as markup, they point into its visible text."""

    field: str
    start: int
    end: int
    signal: str  # keywords, concepts, terms, phrases, watch, rule or always
    text: str  # what a reader sees there


class Term(NamedTuple):
    first: int  # the stem or the code of a word, or of each word of a pair
    last: int
    size: int  # in words
    gain: float


class TermFinder:
    """Finds words and pairs in a batch's documents, by their stems or as they are."""

    def __init__(self, tokens: Tokens, stemmed: bool) -> None:
        self._tokens, self._stemmed = tokens, stemmed

    def ranked(self, vectors: Vectors, gains: Array, most: int) -> Iterator[list[Term]]:
        """Yield each document's `most` terms that gain most, and then as many that lose most, by falling gain.

        A word's gain includes that of its stem.
        """
        places, keys = gains.nonzero()[0], self._keys(self._tokens)
        owners, tokens = vectors.bounds.searchsorted(places, side="right") - 1, vectors.tokens[places]
        is_pair = vectors.terms[places] & KIND_MASK == PAIR_TERM
        columns = np.array([owners, keys[tokens], keys[tokens + is_pair], is_pair], np.uint64)
        order = np.lexsort(columns[::-1])
        is_first = np.ones(len(order), np.bool_)
        is_first[1:] = (columns[:, order[1:]] != columns[:, order[:-1]]).any(axis=0)
        firsts, totals = order[is_first], np.bincount(is_first.cumsum() - 1, gains[places[order]])
        order = np.lexsort((firsts, -totals, owners[firsts]))
        firsts, totals = firsts[order], totals[order]

        bounds, every = owners[firsts].searchsorted(np.arange(len(vectors.bounds))), np.arange(len(firsts))
        is_shown = (totals > 0) & (every < bounds[owners[firsts]] + most)
        is_shown |= (totals < 0) & (every >= bounds[owners[firsts] + 1] - most)
        _, first_keys, last_keys, pairs = columns[:, firsts[is_shown]]
        shown = list(
            map(Term, first_keys.tolist(), last_keys.tolist(), (pairs + 1).tolist(), totals[is_shown].tolist())
        )
        for start, end in pairwise(owners[firsts[is_shown]].searchsorted(np.arange(len(bounds))).tolist()):
            yield shown[start:end]

    def places(self, tokens: Tokens, terms: Sequence[Term]) -> tuple[Array, Array]:
        """In one document, return each term's first stretch, and the stretches of those that gain.

        These share MOST_HIGHLIGHTS places, but each gets its first.
        """
        keys, ranges = self._keys(tokens), np.tile((0, len(tokens.codes)), (len(terms), 1))
        wanted = np.array([(term.first, term.last) for term in terms], np.uint64).ravel()
        runs = np.array([(2 * at, 2 * at + term.size) for at, term in enumerate(terms)], np.int64).reshape(-1, 2)
        found = find_runs(keys, ranges, wanted, runs, MOST_HIGHLIGHTS, tokens.flags & SENTENCE_START > 0)
        firsts = found[:, 0].searchsorted(np.arange(len(terms)))
        gaining = np.flatnonzero(np.array([term.gain > 0 for term in terms], np.bool_)[found[:, 0]])
        return found[firsts, 1:], found[np.union1d(gaining[:MOST_HIGHLIGHTS], np.intersect1d(gaining, firsts)), 1:]

    def _keys(self, tokens: Tokens) -> Array:
        return tokens.stems if self._stemmed else tokens.codes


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
    found = [
        Highlight(field, start, end, signal, _visible(document, field, start, end))
        for signal, field, start, end in set(marks)
    ]
    return sorted(_outermost(found), key=lambda one: (one.field != "title", one))


def _outermost(highlights: list[Highlight]) -> list[Highlight]:
    """Leave out a word inside a pair or phrase of the same signal, and evidence inside a stronger kind of it."""
    kept = []
    reached: dict[tuple[str, str], int] = {}
    for one in sorted(highlights, key=lambda one: (one.start, -one.end, len(_HIDDEN_BY.get(one.signal, ())))):
        outer = (one.signal, *_HIDDEN_BY.get(one.signal, ()))
        if all(one.end > reached.get((one.field, signal), -1) for signal in outer):
            reached[one.field, one.signal] = one.end
            kept.append(one)
    return kept


def _visible(document: Document, field: str, start: int, end: int) -> str:
    value = getattr(document, field) if field in ("title", "text") else document.meta.get(field.removeprefix("meta."))
    return value[start:end] if isinstance(value, str) else ""


def as_spans(tokens: Tokens, stretches: Array) -> list[Span]:
    return [(("title", "text")[field], start, end) for field, start, end in character_spans(tokens, stretches).tolist()]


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

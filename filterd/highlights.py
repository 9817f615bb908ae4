"""From a document's terms and phrases to their places in the text as it was sent."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.inputs.markup import original_offsets
from filterd.kernel import Array
from filterd.matching.batch import Batch
from filterd.records import Document
from filterd.signals.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

Span = tuple[str, int, int]
"""A field, and a start and an end in its characters."""


class Highlight(Struct, order=True):
    """Offsets count Unicode characters. If a document came as markup, `field` is `html` and they point into that."""

    field: str
    start: int
    end: int
    signal: str  # terms, phrases, rule or always
    text: str  # what a reader sees there


class Term(NamedTuple):
    text: str
    gain: float
    spans: list[Span]


def term_spans(batch: Batch, vectors: Vectors, gains: Array, stemmed: bool) -> list[Term]:
    """Return the weighted words and pairs of a batch's one document. A word's gain includes that of its stem."""
    tokens = batch.tokens
    keys = (tokens.stems if stemmed else tokens.codes).tolist()
    totals: dict[tuple[int, ...], float] = {}
    for at in np.flatnonzero(gains):
        first, size = int(vectors.tokens[at]), 2 if vectors.terms[at] & KIND_MASK == PAIR_TERM else 1
        key = tuple(keys[first : first + size])
        totals[key] = totals.get(key, 0.0) + float(gains[at])

    places = _Places(tokens)
    spans: dict[tuple[int, ...], list[Span]] = {key: [] for key in totals}
    for token, key in enumerate(zip(keys)):
        if key in spans:
            spans[key].append(places.span(token, token))
    for token, key in enumerate(pairwise(keys)):
        if key in spans and not tokens.flags[token + 1] & SENTENCE_START:
            spans[key].append(places.span(token, token + 1))
    document = batch.documents[0]
    return [
        Term(" ".join(_visible(document, *spans[key][0]).lower().split()), gain, spans[key])
        for key, gain in totals.items()
    ]


def phrase_spans(batch: Batch, words: Array, max_distance: int) -> Iterator[Span]:
    """Yield the stretches where a phrase's neighbouring words are near each other. Those that touch are joined."""
    tokens, places = batch.tokens, _Places(batch.tokens)
    running = np.flatnonzero(tokens.flags & WORD)
    codes, sentences = tokens.codes[running], np.cumsum(tokens.flags & SENTENCE_START != 0)[running]
    stretches = []
    for first, second in pairwise(words):
        for at in np.flatnonzero(codes == first):
            near = slice(at + 1, at + max_distance + 2)
            found = np.flatnonzero((codes[near] == second) & (sentences[near] == sentences[at]))
            stretches += [[int(at), int(at + 1 + distance)] for distance in found[:1]]
    joined: list[list[int]] = []
    for start, end in sorted(stretches):
        if joined and start <= joined[-1][1]:
            joined[-1][1] = max(joined[-1][1], end)
        else:
            joined.append([start, end])
    return (places.span(running[start], running[end]) for start, end in joined)


def highlight(document: Document, spans: Iterable[tuple[str, str, int, int]]) -> list[Highlight]:
    """Make highlights, in order, of spans of the visible text, each given after its signal."""
    found = [
        Highlight(field, start, end, signal, _visible(document, field, start, end))
        for signal, field, start, end in set(spans)
    ]
    found = _outermost(found)
    if document.html is not None:
        in_text = [one for one in found if one.field == "text"]
        originals = original_offsets(document.html, [(one.start, one.end) for one in in_text])
        for one, (start, end) in zip(in_text, originals, strict=True):
            one.field, one.start, one.end = "html", start, end
    return sorted(found, key=lambda one: (one.field != "title", one))


def _outermost(highlights: list[Highlight]) -> list[Highlight]:
    """Leave out a word that lies inside a pair or phrase of the same signal."""
    kept = []
    reached: dict[tuple[str, str], int] = {}
    for one in sorted(highlights, key=lambda one: (one.start, -one.end)):
        if one.end > reached.get((one.field, one.signal), -1):
            reached[one.field, one.signal] = one.end
            kept.append(one)
    return kept


def _visible(document: Document, field: str, start: int, end: int) -> str:
    texts = {"title": document.title, "text": document.text}
    value = texts.get(field, document.meta.get(field.removeprefix("meta.")))
    return value[start:end] if isinstance(value, str) else ""


class _Places:
    """Turns the tokens of a batch's one document into spans of characters."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._characters_before = np.r_[0, np.cumsum(tokens.buffer & 0xC0 != 0x80)]

    def span(self, first: int, last: int) -> Span:
        tokens, before = self._tokens, self._characters_before
        field = int(first >= tokens.bounds[1])
        origin = before[tokens.offsets[field]]
        start, end = before[tokens.starts[first]] - origin, before[tokens.ends[last]] - origin
        return ("title", "text")[field], int(start), int(end)

"""The words that make a rule hold on one document."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from filterd.core.kernel import Array, kernel, lean_kernel
from filterd.core.records import Document
from filterd.rules.metadata import Field, Metadata
from filterd.rules.patterns import patterns, usage_of
from filterd.rules.terms import Alphabet, alphabet_for, match_end, window_end
from filterd.rules.tree import And, Condition, Near, Node, Not, Term, leaves_of
from filterd.text.places import MOST_HIGHLIGHTS, character_spans
from filterd.text.tokens import Tokens, tokenise_texts

Highlight = tuple[str, int, int]
"""A field ("title", "text" or "meta.KEY"), and a start and end in its characters: for a list, in the element's."""

_NOWHERE = np.empty((0, 2), np.int64)


def highlights(document: Document, rule: Node) -> list[Highlight]:
    """The terms share MOST_HIGHLIGHTS places, but each gets its first, which tells whether it matches."""
    finder = _Finder(document, rule)
    found = finder.evidence(rule, True) if finder.tokens.bounds[4] else None
    places = character_spans(finder.tokens, np.concatenate([_NOWHERE, *(found or ())])).tolist()
    spans = {(finder.names[segment // 2], start, end) for segment, start, end in places}
    return sorted(spans, key=lambda span: (span[0] != "title", span[0] != "text", span))


class _Finder:
    """Finds terms without an index. A stretch is a row of a first and a last token."""

    def __init__(self, document: Document, rule: Node) -> None:
        self.names = ["title", "text"]  # of each text
        self._measures: dict[Field, list[float]] = defaultdict(list)
        self.tokens = tokenise_texts(self._texts(document, rule))
        self._alphabet, self._room = alphabet_for(self.tokens), MOST_HIGHLIGHTS
        self._segments: dict[str, list[int]] = defaultdict(list, {"": [1, 3]})
        for place, name in enumerate(self.names):
            self._segments[name].append(2 * place + 1)
        self._steps = _steps_of(rule)
        self._everywhere: dict[Term, Array] = {}

    def _texts(self, document: Document, rule: Node) -> Iterator[str]:
        yield from (document.title, document.text)
        fields = {(leaf.field, leaf.measure if isinstance(leaf, Condition) else None): 0 for leaf, _ in leaves_of(rule)}
        for field, value in Metadata(fields).of(document):
            if isinstance(value, str):
                self.names.append(sys.intern(field[0]))
                yield value
            else:
                self._measures[field].append(value)

    def evidence(self, node: Node, wanted: bool) -> list[Array] | None:
        """Return the stretches that give a node the wanted value, or None if it has the other."""
        if isinstance(node, Condition):
            holds = any(node.low <= value <= node.high for value in self._measures[node.field, node.measure])
            return [] if holds == wanted else None
        if isinstance(node, Term | Near):
            stretches = self._of_term(node) if isinstance(node, Term) else self._of_near(node)
            self._room -= len(stretches)
            return [stretches] if bool(len(stretches)) == wanted else None
        if isinstance(node, Not):
            return self.evidence(node.operand, not wanted)
        found = [held for operand in node.operands if (held := self.evidence(operand, wanted)) is not None]
        needed = len(node.operands) if isinstance(node, And) == wanted else 1
        return [stretches for held in found for stretches in held] if len(found) >= needed else None

    def _of_term(self, term: Term, most: int | None = None) -> Array:
        found = np.empty((min(most or max(self._room, 1), len(self.tokens.codes) + 1), 2), np.int64)
        segments = np.array(self._segments[term.field], np.int64)
        size = _list_matches(self._steps[term], term.slop, usage_of(term), self.tokens, segments, self._alphabet, found)
        return found[:size].copy()

    def _of_side(self, side: tuple[Term, ...]) -> Array:
        """Return every match, as any may be the one that has a partner."""
        for term in side:
            if term not in self._everywhere:
                self._everywhere[term] = self._of_term(term, len(self.tokens.codes) + 1)
        return np.concatenate([self._everywhere[term] for term in side])

    def _of_near(self, near: Near) -> Array:
        left, right = self._of_side(near.left), self._of_side(near.right)
        pairs = [_NOWHERE]
        for leaders, followers in ((left, right), (right, left)):
            followers = followers[np.argsort(followers[:, 0], kind="stable")]
            nearest = np.searchsorted(followers[:, 0], leaders[:, 1], side="right")
            leaders, followers = leaders[nearest < len(followers)], followers[nearest[nearest < len(followers)]]
            segments = np.searchsorted(self.tokens.bounds, leaders[:, 1], side="right") - 1
            is_near = followers[:, 0] < _window_ends(self.tokens, segments, leaders[:, 1] + 1, near.distance)
            pairs += [leaders[is_near], followers[is_near]]
        return np.concatenate(pairs)[: max(self._room, 1)]


@lru_cache(maxsize=64)
def _steps_of(rule: Node) -> dict[Term, Array]:
    terms = list({leaf: None for leaf, _ in leaves_of(rule) if isinstance(leaf, Term)})
    steps, bounds = patterns([term.text for term in terms], np.array([term.cased for term in terms], np.bool_))
    return {term: steps[bounds[at] : bounds[at + 1]] for at, term in enumerate(terms)}


@kernel
def _window_ends(tokens: Tokens, segments: Array, afters: Array, distance: int) -> Array:
    ends = np.empty_like(afters)
    for place, after in enumerate(afters):
        ends[place] = window_end(tokens, segments[place], after, distance)
    return ends


@lean_kernel
def _list_matches(
    steps: Array, slop: int, usage: int, tokens: Tokens, segments: Array, alphabet: Alphabet, found: Array
) -> int:
    """Write the first and last token of each match while `found` has room, and return their number."""
    count = 0
    for segment in segments:
        for start in range(tokens.bounds[segment], tokens.bounds[segment + 1]):
            end = match_end(steps, slop, usage, tokens, segment, start, alphabet)
            if end >= 0:
                found[count, 0], found[count, 1] = start, end - 1
                count += 1
                if count == len(found):
                    return count
    return count

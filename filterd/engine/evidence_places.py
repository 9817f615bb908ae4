"""Where the words and phrases that a match names stand in its document's text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, lean_kernel, subroutine
from filterd.text.places import character_spans
from filterd.text.tokens import WORD, Tokens, tokenise_texts

MOST_PLACES = 50  # of one word or phrase

_SHORTEST_LONE_WORD = 4  # of a phrase whose words are apart; a shorter one would be found everywhere


class Search(NamedTuple):
    text: int  # its place among the texts
    evidence: str
    is_literal: bool  # "Intel" and "intelligence" have one stem


class _Words(NamedTuple):
    """Text `t` has the words `bounds[t]:bounds[t+1]`."""

    bounds: Array
    codes: Array
    stems: Array
    sizes: Array  # in bytes
    tokens: Array

    @classmethod
    def of(cls, tokens: Tokens) -> "_Words":
        own = (tokens.flags & WORD).nonzero()[0]
        sizes = tokens.ends[own] - tokens.starts[own]
        return cls(own.searchsorted(tokens.bounds[::2]), tokens.codes[own], tokens.stems[own], sizes, own)


def evidence_places(texts: Sequence[str], searches: Sequence[Search]) -> tuple[Array, Array]:
    """Find each word or phrase; or else its other forms; or else its words.

    Return the bounds of each search's places, and their starts and ends in characters.

    >>> evidence_places(["Wheat exports rose"], [Search(0, "export", False), Search(0, "export", True)])
    (array([0, 1, 1]), array([[ 6, 13]]))
    """
    numbers: dict[str, int] = {}
    rows = [(text, numbers.setdefault(evidence, len(numbers)), is_literal) for text, evidence, is_literal in searches]
    tokens, bounds = tokenise_texts(texts), np.zeros(len(rows) + 1, np.int64)
    given = _Words.of(tokens), _Words.of(tokenise_texts(numbers)), np.array(rows, np.int64).reshape(-1, 3)
    _search_all(*given, bounds, np.empty((0, 2), np.int64))  # to count them
    stretches = np.empty((bounds[-1], 2), np.int64)
    _search_all(*given, bounds, stretches)
    return bounds, character_spans(tokens, given[0].tokens[stretches])[:, 1:]


@lean_kernel
def _search_all(texts: _Words, evidence: _Words, searches: Array, bounds: Array, found: Array) -> None:
    for at in range(len(searches)):
        text, number, is_literal = searches[at, 0], searches[at, 1], searches[at, 2]
        start, end = texts.bounds[text], texts.bounds[text + 1]
        first, last = evidence.bounds[number], evidence.bounds[number + 1]
        count = _list_runs(texts.codes, start, end, evidence.codes[first:last], found, bounds[at])
        if count == bounds[at] and not is_literal:
            count = _list_runs(texts.stems, start, end, evidence.stems[first:last], found, count)
        for word in range(first, last if count == bounds[at] else first):
            if evidence.sizes[word] >= _SHORTEST_LONE_WORD:
                count = _list_runs(texts.codes, start, end, evidence.codes[word : word + 1], found, count)
        bounds[at + 1] = count


@subroutine
def _list_runs(keys: Array, start: int, end: int, wanted: Array, found: Array, count: int) -> int:
    """Count on the places of a run among `keys[start:end]`. Where `found` has room, note their first and last word."""
    most = count + MOST_PLACES
    for first in range(start, end - len(wanted) + 1 if len(wanted) else start):
        shared = 0
        while shared < len(wanted) and keys[first + shared] == wanted[shared]:
            shared += 1
        if shared == len(wanted):
            if count < len(found):
                found[count, 0], found[count, 1] = first, first + shared - 1
            count += 1
            if count == most:
                break
    return count

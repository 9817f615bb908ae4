"""The terms that count most for and against a profile in each document, and where they stand."""

from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array
from filterd.engine.explain.highlights import Mark, as_spans
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.places import MOST_HIGHLIGHTS, as_written, find_runs
from filterd.text.tokens import SENTENCE_START, Tokens


class TermShare(Struct, gc=False):
    """What a word, with its other forms in the document, or a pair of words adds to the margin."""

    text: str
    share: float


class _Ranked(NamedTuple):
    """Terms by document, and there by falling gain."""

    documents: Array
    keys: Array  # the stem or the code of a word twice, or of each word of a pair
    sizes: Array  # in words
    gains: Array


def explain_terms(
    tokens: Tokens, vectors: Vectors, gains: Array, most: int, *, stemmed: bool
) -> tuple[list[list[TermShare]], list[list[Mark]]]:
    """Return each document's `most` terms that gain most and as many that lose most, and the marks of the former.

    A word's gain includes that of its stem. Past MOST_HIGHLIGHTS, only each term's first place is marked.
    """
    keys, edges = tokens.stems if stemmed else tokens.codes, tokens.bounds[::2]
    ranked = _ranked(keys, vectors, gains, most)
    ranges, starts = np.column_stack((edges[:-1], edges[1:]))[ranked.documents], 2 * np.arange(len(ranked.gains))
    runs, breaks = np.column_stack((starts, starts + ranked.sizes)), tokens.flags & SENTENCE_START > 0
    found = find_runs(keys, ranges, ranked.keys.ravel(), runs, MOST_HIGHLIGHTS, breaks)
    is_first = np.diff(found[:, 0], prepend=-1) > 0

    written, numbers = as_written(tokens, found[is_first, 1:])
    texts = map(str.lower, map(written.__getitem__, numbers.tolist()))
    shares = list(map(TermShare, texts, map(round, ranked.gains.tolist(), repeat(6))))

    gaining = np.flatnonzero(ranked.gains[found[:, 0]] > 0)
    owners = ranked.documents[found[gaining, 0]]
    is_marked = is_first[gaining] | (np.arange(len(owners)) < owners.searchsorted(owners) + MOST_HIGHLIGHTS)
    marks = [("terms", *span) for span in as_spans(tokens, found[gaining[is_marked], 1:])]

    documents = np.arange(len(edges))
    return (
        [shares[start:end] for start, end in pairwise(ranked.documents.searchsorted(documents).tolist())],
        [marks[start:end] for start, end in pairwise(owners[is_marked].searchsorted(documents).tolist())],
    )


def _ranked(keys: Array, vectors: Vectors, gains: Array, most: int) -> _Ranked:
    places = gains.nonzero()[0]
    owners, tokens = vectors.bounds.searchsorted(places, side="right") - 1, vectors.tokens[places]
    is_pair = vectors.terms[places] & KIND_MASK == PAIR_TERM
    ends = np.column_stack((keys[tokens], keys[tokens + is_pair]))
    hashes = ((ends[:, 0] + is_pair) * HASH_MULTIPLIER ^ ends[:, 1]) * HASH_MULTIPLIER + owners.astype(np.uint64)
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    totals = np.bincount(groups, gains[places])
    order = np.lexsort((firsts, -totals, owners[firsts]))
    firsts, totals = firsts[order], totals[order]

    bounds, every = owners[firsts].searchsorted(np.arange(len(vectors.bounds))), np.arange(len(firsts))
    is_shown = (totals > 0) & (every < bounds[owners[firsts]] + most)
    is_shown |= (totals < 0) & (every >= bounds[owners[firsts] + 1] - most)
    shown = firsts[is_shown]
    return _Ranked(owners[shown], ends[shown], 1 + is_pair[shown], totals[is_shown])

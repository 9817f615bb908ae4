"""A document's terms: its word prefixes, its longer words and its adjacent pairs, each with a damped count.

A vector depends on the document alone. Rarity lives in the profiles' weights, so no vocabulary has to be consulted or
kept up to date, and a word first seen in a judgement counts like any other.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from filterd.kernel import Array, inlined, kernel, lean_kernel
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

STEM_TERM, WORD_TERM, PAIR_TERM = 1, 2, 3
KIND_MASK = np.uint64(3)
TITLE_COUNT = 3

_LONGEST_TITLE = 100  # tokens
_SCRAMBLE = np.uint64(0xD1342543DE82EF95)
_PAIR_BASE = np.uint64(0xAF251AF3B0F025B5)
_DAMPED = (1 + np.log(np.maximum(np.arange(1024), 1))).astype(np.float32)


class Vectors(NamedTuple):
    """Document `d` has the terms `bounds[d]:bounds[d+1]`, in order of first appearance."""

    bounds: Array  # int64
    terms: Array  # uint64: a scrambled code, whose top bits serve as a hash and whose last two are its kind
    values: Array  # float32
    tokens: Array  # uint32: where the term first starts
    masses: Array  # float32, by document: the squared length of its vector, without the pairs


def vectorise(tokens: Tokens) -> Vectors:
    """Return each document's terms, leaving out stop words and punctuation."""
    longest = int(np.diff(tokens.bounds[::2]).max(initial=0))
    room = 3 * len(tokens.codes) + 1
    documents = len(tokens.bounds) // 2
    vectors = Vectors(
        np.zeros(documents + 1, np.int64),
        np.empty(room, np.uint64),
        np.empty(room, np.float32),
        np.empty(room, np.uint32),
        np.empty(documents, np.float32),
    )
    places = np.full(2 ** _table_bits(3 * longest), -1, np.int32)
    _vectorise(tokens, _stop_table(), vectors, places, np.empty(3 * longest + 1, np.int32))
    size = vectors.bounds[-1]
    return Vectors(vectors.bounds, vectors.terms[:size], vectors.values[:size], vectors.tokens[:size], vectors.masses)


def word_counts(tokens: Tokens) -> Vectors:
    """Return each document's whole words with their raw counts, as the thesis indexes them. The masses are 1."""
    documents = len(tokens.bounds) // 2
    words = np.flatnonzero(tokens.flags & WORD)
    owners = np.searchsorted(tokens.bounds[::2], words, side="right") - 1
    terms = word_terms(tokens.codes[words])
    order = np.lexsort((terms, owners))
    words, owners, terms = words[order], owners[order], terms[order]
    firsts = np.flatnonzero(np.r_[len(words) > 0, (terms[1:] != terms[:-1]) | (owners[1:] != owners[:-1])])
    return Vectors(
        np.searchsorted(owners[firsts], np.arange(documents + 1)),
        terms[firsts],
        np.diff(np.r_[firsts, len(words)]).astype(np.float32),
        words[firsts].astype(np.uint32),
        np.ones(documents, np.float32),
    )


def word_terms(codes: Array) -> Array:
    terms: Array = codes * _SCRAMBLE & ~KIND_MASK | np.uint64(WORD_TERM)
    return terms


@cache
def _stop_table() -> Array:
    """Two places a hash, in a table grown until that is enough: a look-up then needs no branch."""
    codes = stop_codes()
    hashes = codes * _SCRAMBLE >> np.uint64(48)
    size = 512
    while np.bincount((hashes % size).astype(np.int64)).max() > 2:
        size *= 2
    table = np.zeros((size, 2), np.uint64)
    for code, row in zip(codes, hashes % size, strict=True):
        table[row, int(table[row, 0] != 0)] = code
    return table


@kernel
def _table_bits(terms: int | np.int64) -> int:
    bits = 10
    while 1 << bits < 4 * terms:
        bits += 1
    return bits


@inlined
def _term(code: np.uint64, kind: int) -> np.uint64:
    return code * _SCRAMBLE & ~KIND_MASK | np.uint64(kind)


@inlined
def _list_terms(tokens: Tokens, start: int, end: int, stops: Array, vectors: Vectors, at: np.uint64) -> np.uint64:
    """Write every occurrence of a term from `at` on. Each is written first and then kept or not, to spare branches."""
    row_mask = np.uint64(len(stops) - 1)
    after_content = False
    previous = np.uint64(0)
    for token in range(np.uint64(start), np.uint64(end)):
        code, stem, flags = tokens.codes[token], tokens.stems[token], tokens.flags[token]
        row = code * _SCRAMBLE >> np.uint64(48) & row_mask
        content = (flags & WORD != 0) & (stops[row, 0] != code) & (stops[row, 1] != code)
        vectors.terms[at] = _term(stem, STEM_TERM)
        vectors.tokens[at] = token
        at += np.uint64(content)
        vectors.terms[at] = _term(code, WORD_TERM)
        vectors.tokens[at] = token
        at += np.uint64(content & (code != stem))
        vectors.terms[at] = _term(previous * _PAIR_BASE + stem, PAIR_TERM)
        vectors.tokens[at] = token - np.uint64(1)
        at += np.uint64(content & after_content & (flags & SENTENCE_START == 0))
        after_content, previous = content, stem
    return at


@inlined
def _first_sentence_end(tokens: Tokens, start: int, end: int) -> int:
    """Return `start` if the sentence is too long for a title, or is all that there is."""
    for token in range(start + 1, min(end, start + _LONGEST_TITLE + 1)):
        if tokens.flags[token] & SENTENCE_START:
            return token
    return start


@lean_kernel
def _vectorise(tokens: Tokens, stops: Array, vectors: Vectors, places: Array, counts: Array) -> None:
    terms = vectors.terms
    size = np.uint64(0)
    for document in range(len(vectors.masses)):
        title, text, end = tokens.bounds[2 * document : 2 * document + 3]
        if text == title:  # with no title, the first sentence usually serves as one
            text = _first_sentence_end(tokens, title, end)
        first = size
        title_end = _list_terms(tokens, title, text, stops, vectors, first)
        listed = _list_terms(tokens, text, end, stops, vectors, title_end)

        # Merge repeats in place. `places` is never cleared: an entry from before `first` counts as free.
        bits = _table_bits(np.int64(listed - first))
        shift, mask = np.uint64(64 - bits), np.uint64((1 << bits) - 1)
        counts[: listed - first] = 0
        for at in range(first, listed):
            term = terms[at]
            terms[size] = term
            vectors.tokens[size] = vectors.tokens[at]
            slot = term >> shift
            while True:
                place = np.uint64(places[slot]) if places[slot] >= np.int64(first) else size
                if terms[place] == term:
                    break
                slot = slot + np.uint64(1) & mask
            places[slot] = place
            counts[place - first] += TITLE_COUNT if at < title_end else 1
            size += np.uint64(place == size)

        mass = np.float32(0)
        for at in range(first, size):
            value = _DAMPED[np.uint64(min(counts[at - first], len(_DAMPED) - 1))]
            vectors.values[at] = value
            mass += value * value * np.float32(terms[at] & KIND_MASK != PAIR_TERM)
        vectors.masses[document] = mass
        vectors.bounds[document + 1] = size

"""A document's terms: its word prefixes, its longer words and its adjacent pairs, each with a damped count.

A vector depends on the document alone. IDF is part of the profiles' weights, so no vocabulary has to be consulted or
kept up to date, and a word first seen in a judgement counts like any other. A term's value is `1 + log(count)`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import (
    ABSENT,
    HashTable,
    add,
    emptied,
    fetch_ahead,
    find,
    find_all,
    sparse_table_of,
    table_of,
)
from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

STEM_TERM, WORD_TERM, PAIR_TERM = 1, 2, 3
KIND_MASK = np.uint64(3)
TITLE_COUNT = 3  # what an occurrence in the title counts for; set by trial, and part of the model format

_LONGEST_TITLE = 100  # tokens
_RUN = 1 << 16  # tokens whose terms are listed before their repeats are merged
_SLOTS_A_TERM = 4  # at least, in the table of a document's terms
_CACHED_SLOTS = 1 << 16  # the terms of a longer document outgrow the cache
_PAIR_BASE = np.uint64(0xAF251AF3B0F025B5)
_DAMPED = (1 + np.log(np.maximum(np.arange(1024), 1))).astype(np.float32)


class Vectors(NamedTuple):
    """Document `d` has the terms `bounds[d]:bounds[d+1]`, in order of first appearance."""

    bounds: Array  # int64
    terms: Array  # uint64: a hashed code, whose top bits serve as a hash and whose last two are its kind
    values: Array  # float32
    tokens: Array  # uint32: where the term first starts
    squared_norms: Array  # float32, by document: of its vector, without the pairs

    def of_first(self, documents: int) -> "Vectors":
        bounds, end = self.bounds[: documents + 1], self.bounds[documents]
        return Vectors(bounds, self.terms[:end], self.values[:end], self.tokens[:end], self.squared_norms[:documents])


def vectorise(tokens: Tokens) -> Vectors:
    """Return each document's terms, leaving out stop words and punctuation.

    The arrays have room for the worst case, but only pages that distinct terms reach are touched, and so take memory.
    """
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
    slots = np.empty(2 * _SLOTS_A_TERM * 3 * longest, np.int32)
    _vectorise(tokens, _stop_table(), vectors, slots, np.empty(3 * longest + 1, np.int32), _RUN)
    size = vectors.bounds[-1]
    return Vectors(
        vectors.bounds, vectors.terms[:size], vectors.values[:size], vectors.tokens[:size], vectors.squared_norms
    )


def word_counts(tokens: Tokens) -> Vectors:
    """Return each document's whole words with their raw counts, as the thesis indexes them. The norms are 1."""
    documents = len(tokens.bounds) // 2
    runs = [_count_words(tokens, start) for start in range(0, len(tokens.codes) + 1, _RUN)]
    if len(runs) > 1:
        runs = [tuple(map(np.concatenate, zip(*runs, strict=True)))]
        runs = [_merge_counts(*runs[0])]
    owners, terms, counts, firsts = runs[0]
    bounds = np.searchsorted(owners, np.arange(documents + 1))
    return Vectors(bounds, terms, counts.astype(np.float32), firsts, np.ones(documents, np.float32))


def _count_words(tokens: Tokens, start: int) -> tuple[Array, ...]:
    words = (start + np.flatnonzero(tokens.flags[start : start + _RUN] & WORD)).astype(np.uint32)
    owners = (np.searchsorted(tokens.bounds[::2], words, side="right") - 1).astype(np.int32)
    return _merge_counts(owners, word_terms(tokens.codes[words]), np.ones(len(words), np.int32), words)


def _merge_counts(owners: Array, terms: Array, counts: Array, firsts: Array) -> tuple[Array, ...]:
    """Sort by document and term, and make one row of each such pair, with its total count and its first token."""
    order = np.lexsort((terms, owners))
    owners, terms = owners[order], terms[order]
    rows = np.flatnonzero(np.r_[len(order) > 0, (terms[1:] != terms[:-1]) | (owners[1:] != owners[:-1])])
    return owners[rows], terms[rows], np.add.reduceat(counts[order], rows, dtype=np.int32), firsts[order[rows]]


def word_terms(codes: Array) -> Array:
    terms: Array = codes * HASH_MULTIPLIER & ~KIND_MASK | np.uint64(WORD_TERM)
    return terms


def weights_of(wanted: Array, known: Array, weights: Array) -> Array:
    """Look terms up among a profile's, which are distinct. One that is not there weighs 0."""
    found: Array = np.append(weights, 0).astype(np.float64)[find_all(table_of(known)[0], wanted)]
    return found


@cache
def _stop_table() -> HashTable:
    return sparse_table_of(stop_codes())


@inlined
def _term(code: np.uint64, kind: int) -> np.uint64:
    return code * HASH_MULTIPLIER & ~KIND_MASK | np.uint64(kind)


@inlined
def _is_content(tokens: Tokens, token: int | np.uint64, stops: HashTable) -> bool:
    return bool((tokens.flags[token] & WORD != 0) & (find(stops, tokens.codes[token]) == ABSENT))


@inlined
def _list_terms(
    tokens: Tokens, field: int, start: int, end: int, stops: HashTable, vectors: Vectors, at: np.uint64
) -> np.uint64:
    """Write, from `at` on, every occurrence of a term in a run of the field that begins at the token `field`.

    Each is written first and then kept or not, to spare branches.
    """
    after_content, previous = False, np.uint64(0)
    if field < start < end:
        after_content, previous = _is_content(tokens, np.uint64(start - 1), stops), tokens.stems[start - 1]
    for token in range(np.uint64(start), np.uint64(end)):
        code, stem, flags = tokens.codes[token], tokens.stems[token], tokens.flags[token]
        content = _is_content(tokens, token, stops)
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
def _vectorise(tokens: Tokens, stops: HashTable, vectors: Vectors, slots: Array, counts: Array, run: int) -> None:
    terms = vectors.terms
    size = np.uint64(0)
    for document in range(len(vectors.squared_norms)):
        title, text, end = tokens.bounds[2 * document : 2 * document + 3]
        if text == title:  # with no title, the first sentence usually serves as one
            text = _first_sentence_end(tokens, title, end)
        first = size
        table = HashTable(slots[:0], terms[first:])  # its keys are the document's vector
        for start in range(title, end, run):
            stop, unmerged = min(start + run, end), size
            title_end = _list_terms(tokens, title, start, min(text, stop), stops, vectors, unmerged)
            listed = _list_terms(tokens, text, max(text, start), stop, stops, vectors, title_end)

            needed = _SLOTS_A_TERM * np.int64(listed - first)
            if needed > len(table.slots):
                table = emptied(HashTable(slots, table.keys), 2 * needed)
                merged = terms[first:size]
                for number, term in enumerate(merged):
                    fetch_ahead(table, merged, number)
                    add(table, term, number)

            # Merge repeats in place.
            counts[unmerged - first : listed - first] = 0
            for at in range(unmerged, listed):
                if len(table.slots) > _CACHED_SLOTS:
                    fetch_ahead(table, terms[:listed], np.int64(at))  # type: ignore[arg-type]
                vectors.tokens[size] = vectors.tokens[at]
                place = np.uint64(add(table, terms[at], size - first))
                counts[place] += TITLE_COUNT if at < title_end else 1
                size += np.uint64(place == size - first)

        squared_norm = np.float32(0)
        for at in range(first, size):
            value = _DAMPED[np.uint64(min(counts[at - first], len(_DAMPED) - 1))]
            vectors.values[at] = value
            squared_norm += value * value * np.float32(terms[at] & KIND_MASK != PAIR_TERM)
        vectors.squared_norms[document] = squared_norm
        vectors.bounds[document + 1] = size

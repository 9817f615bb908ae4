"""The `terms` signal: learned weights, in an inverted index from terms to profiles.

The signal is `Σ weight · value / sqrt(mass + pivot)`. A profile's pivot says how far it discounts short documents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.kernel import Array, inlined, kernel, lean_kernel
from filterd.signals.packing import packed, split
from filterd.signals.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import JOINED, Tokens

STRONGEST_TERMS = 5

_SHOWN_BYTES = 100  # of a word
_LOW_HALF = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)


class TermIndex(NamedTuple):
    """A term that many profiles weigh has a full row, one weight for each profile, which the CPU adds as vectors."""

    table: Array  # uint64, open addressing: a term, then its postings' start and length in one number
    shift: np.uint64  # from a term to its row of the table
    profiles: Array  # uint32
    weights: Array  # float32
    pivots: Array  # float32, by profile


class Selection(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    signals: Array
    forced: Array


def build_index(terms: Sequence[bytes], weights: Sequence[bytes], pivots: Array) -> TermIndex:
    all_terms, bounds = packed(terms, "<u8")
    distinct, sizes = np.unique(all_terms, return_counts=True)
    sizes[sizes * 8 > len(pivots)] = len(pivots)
    bits = (3 * len(distinct) + 1).bit_length()
    index = TermIndex(
        np.zeros((2**bits, 2), np.uint64),
        np.uint64(64 - bits),
        np.zeros(sizes.sum(), np.uint32),
        np.zeros(sizes.sum(), np.float32),
        pivots,
    )
    _fill(index, distinct, sizes, all_terms, packed(weights, "<f4")[0], bounds)
    return index


@inlined
def _row_of(table: Array, shift: np.uint64, term: np.uint64) -> np.uint64:
    """Return the term's row, or the free row where it would be."""
    row = term >> shift
    while min(table[row, 0] ^ term, table[row, 0]) != 0:
        row = row + np.uint64(1) & np.uint64(len(table) - 1)
    return row


@kernel
def _fill(index: TermIndex, distinct: Array, sizes: Array, terms: Array, weights: Array, bounds: Array) -> None:
    start = 0
    for at, term in enumerate(distinct):
        row = _row_of(index.table, index.shift, term)
        index.table[row, 0] = term
        index.table[row, 1] = start << 32 | sizes[at]
        start += sizes[at]
    filled = np.zeros(len(index.table), np.uint32)
    for profile in range(len(index.pivots)):
        for at in range(bounds[profile], bounds[profile + 1]):
            row = _row_of(index.table, index.shift, terms[at])
            full = index.table[row, 1] & _LOW_HALF == len(index.pivots)
            posting = np.int64(index.table[row, 1] >> _HALF) + (profile if full else np.int64(filled[row]))
            filled[row] += 1
            index.profiles[posting] = profile
            index.weights[posting] = weights[at]


@lean_kernel
def look_up(index: TermIndex, vectors: Vectors, postings: Array) -> None:
    """Find every term's postings. Done apart from their use, the look-ups' cache misses overlap."""
    for at, term in enumerate(vectors.terms):
        postings[at] = index.table[_row_of(index.table, index.shift, term), 1]


@inlined
def _sort_by_form(postings: Array, start: int, end: int, width: int, full: Array, sparse: Array) -> tuple[int, int]:
    """List a document's terms that have a full row, and those that have a few postings."""
    fulls = sparses = 0
    for at in range(np.uint64(start), np.uint64(end)):
        size = postings[at] & _LOW_HALF
        full[np.uint64(fulls)] = sparse[np.uint64(sparses)] = at
        fulls += size == np.uint64(width)
        sparses += (size != np.uint64(width)) & (size != 0)
    return fulls, sparses


@inlined
def _accumulate(index: TermIndex, values: Array, postings: Array, full: Array, sparse: Array, sums: Array) -> None:
    # The order of adding depends on which rows are full. Summed as doubles and then rounded, it does not show.
    sums[:] = 0
    for at in full:
        start, value = postings[at] >> _HALF, np.float64(values[at])
        for profile in range(np.uint64(len(sums))):
            sums[profile] += value * index.weights[start + profile]
    for at in sparse:
        start, value = postings[at] >> _HALF, np.float64(values[at])
        for posting in range(start, start + (postings[at] & _LOW_HALF)):
            sums[index.profiles[posting]] += value * index.weights[posting]


@kernel
def select(
    index: TermIndex, vectors: Vectors, postings: Array, cutoffs: Array, blanks: Array, forced: tuple[Array, Array]
) -> Selection:
    """Return the pairs whose signal reaches the profile's cutoff, and the `forced` ones.

    A document with none of a profile's terms gets that profile's value in `blanks` for a signal.
    """
    width = len(cutoffs)
    sums, signals, wanted = np.empty(width), np.empty(width, np.float32), np.zeros(width, np.bool_)
    full, sparse = np.empty(len(postings) + 1, np.uint32), np.empty(len(postings) + 1, np.uint32)
    found = []
    next_forced = 0
    for document, mass in enumerate(vectors.masses):
        start, end = vectors.bounds[document], vectors.bounds[document + 1]
        fulls, sparses = _sort_by_form(postings, start, end, width, full, sparse)
        _accumulate(index, vectors.values, postings, full[:fulls], sparse[:sparses], sums)
        for profile in range(width):
            signal = np.float32(sums[profile]) / np.sqrt(mass + index.pivots[profile])
            signals[profile] = signal if sums[profile] != 0 else blanks[profile]
        while next_forced < len(forced[0]) and forced[0][next_forced] == document:
            wanted[forced[1][next_forced]] = True
            next_forced += 1
        for profile in range(width):
            if (signals[profile] >= cutoffs[profile]) | wanted[profile]:
                found.append((document, profile, np.float64(signals[profile]), wanted[profile]))
                wanted[profile] = False

    documents, profiles = np.empty(len(found), np.int64), np.empty(len(found), np.int64)
    values, were_forced = np.empty(len(found)), np.empty(len(found), np.bool_)
    for at, pair in enumerate(found):
        documents[at], profiles[at], values[at], were_forced[at] = pair
    return Selection(documents, profiles, values, were_forced)


def strongest_terms(
    index: TermIndex, tokens: Tokens, vectors: Vectors, postings: Array, documents: Array, profiles: Array
) -> list[list[str]]:
    """For each pair, return the words and word pairs that add most to the signal, in lower case."""
    strongest = _strongest(index, vectors, postings, documents, profiles)
    text, bounds = _spell(tokens, vectors, strongest)
    return split(text.tobytes().decode(errors="ignore").lower().split("\n"), bounds)


@inlined
def _offer(gains: Array, terms: Array, pair: int, gain: float, term: int) -> None:
    """Keep a pair's terms sorted by gain. Of equal gains the earlier term wins, in whatever order they come."""
    place = gains.shape[1]
    while place > 0 and (
        gain > gains[pair, place - 1] or (gain == gains[pair, place - 1] and term < terms[pair, place - 1])
    ):
        if place < gains.shape[1]:
            gains[pair, place], terms[pair, place] = gains[pair, place - 1], terms[pair, place - 1]
        place -= 1
    if place < gains.shape[1]:
        gains[pair, place], terms[pair, place] = gain, term


@kernel
def _strongest(index: TermIndex, vectors: Vectors, postings: Array, documents: Array, profiles: Array) -> Array:
    width, last = len(index.pivots), STRONGEST_TERMS
    gains = np.zeros((len(documents), last + 1), np.float32)  # one to spare: a word and its stem are shown as one
    terms = np.full((len(documents), last + 1), -1, np.int64)
    pair_of = np.full(width, -1, np.int32)
    full, sparse = np.empty(len(postings) + 1, np.uint32), np.empty(len(postings) + 1, np.uint32)
    first = end = 0
    while end < len(documents):
        first, document = end, documents[end]
        while end < len(documents) and documents[end] == document:
            pair_of[profiles[end]] = end
            end += 1
        fulls, sparses = _sort_by_form(
            postings, vectors.bounds[document], vectors.bounds[document + 1], width, full, sparse
        )
        for pair in range(first, end):
            for at in full[:fulls]:
                gain = vectors.values[at] * index.weights[(postings[at] >> _HALF) + np.uint64(profiles[pair])]
                if gain > gains[pair, last]:
                    _offer(gains, terms, pair, gain, at)
        for at in sparse[:sparses]:
            start = postings[at] >> _HALF
            for posting in range(start, start + (postings[at] & _LOW_HALF)):
                pair = pair_of[index.profiles[posting]]
                if pair >= 0 and vectors.values[at] * index.weights[posting] >= gains[pair, last]:
                    _offer(gains, terms, pair, vectors.values[at] * index.weights[posting], at)
        for pair in range(first, end):
            pair_of[profiles[pair]] = -1
    return terms


@inlined
def _repeats_a_word(tokens: Tokens, vectors: Vectors, terms: Array, rank: int) -> bool:
    term = terms[rank]
    repeats = False
    for earlier in terms[:rank]:
        repeats |= (vectors.terms[earlier] & KIND_MASK != PAIR_TERM) & (
            tokens.stems[vectors.tokens[earlier]] == tokens.stems[vectors.tokens[term]]
        )
    return bool(repeats and vectors.terms[term] & KIND_MASK != PAIR_TERM)


@inlined
def _copy_token(tokens: Tokens, token: np.int64, text: Array, size: int) -> int:
    for at in range(tokens.starts[token], min(tokens.ends[token], tokens.starts[token] + np.uint32(_SHOWN_BYTES))):
        text[np.uint64(size)] = tokens.buffer[at]
        size += 1
    return size


@kernel
def _spell(tokens: Tokens, vectors: Vectors, strongest: Array) -> tuple[Array, Array]:
    """Write the terms as the document has them, one a line. Return the text, and each pair's bounds in lines."""
    room = 0
    for term in strongest.ravel():
        if term >= 0:
            token = vectors.tokens[term]
            last = token + (vectors.terms[term] & KIND_MASK == PAIR_TERM)
            room += min(int(np.int64(tokens.ends[last] - tokens.starts[token])), 2 * _SHOWN_BYTES) + 2
    text, bounds = np.empty(room, np.uint8), np.zeros(len(strongest) + 1, np.int64)
    size = lines = 0
    for pair in range(len(strongest)):
        for rank in range(strongest.shape[1]):
            term = strongest[pair, rank]
            if (
                term < 0
                or lines - bounds[pair] == STRONGEST_TERMS
                or _repeats_a_word(tokens, vectors, strongest[pair], rank)
            ):
                continue
            token = np.int64(vectors.tokens[term])
            size = _copy_token(tokens, token, text, size)
            if vectors.terms[term] & KIND_MASK == PAIR_TERM:
                text[size] = ord(" ")
                size = _copy_token(tokens, token + 1, text, size + (tokens.flags[token + 1] & JOINED == 0))
            text[size] = ord("\n")
            size += 1
            lines += 1
        bounds[pair + 1] = lines
    return text[:size], bounds

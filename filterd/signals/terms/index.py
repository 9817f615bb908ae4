"""The `terms` signal: learned weights, in an inverted index from terms to profiles.

The signal is `Σ weight · value / sqrt(squared_norm + pivot)`, a form of pivoted length normalisation. A profile's pivot
says how far it discounts short documents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel, prefetch
from filterd.core.packing import packed
from filterd.signals.terms.vectors import Vectors

FULL_ROW = 0xFFFFFFFF  # in place of a number of postings

_ROW_STEP = 32  # weights: a cache line, and a whole number of vector instructions
_FULL_SHARE = 12  # adding a full row costs as much as the postings of one profile in so many
_AHEAD = 12  # terms whose memory is asked for before it is needed
_LEAST_ROOM = 1 << 14


class TermIndex(NamedTuple):
    """A term has a list of postings or, if many profiles weigh it, a full row with a weight for every profile."""

    table: Array  # uint64, open addressing: a term, then an entry
    shift: np.uint64  # from a term to its row of the table
    profiles: Array  # uint32, by posting
    weights: Array  # int16, in units of the profile's scale: the postings' weights, and then the full rows
    scales: Array  # float32, by profile
    pivots: Array  # float32, by profile


class Selection(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    signals: Array


def build_index(terms: Sequence[bytes], weights: Sequence[bytes], pivots: Array) -> TermIndex:
    all_terms, bounds = packed(terms, "<u8")
    distinct, counts = np.unique(all_terms, return_counts=True)
    width = row_width(len(pivots))
    full = counts * _FULL_SHARE > width
    ends = np.cumsum(np.where(full, 0, counts))
    postings = row_width(int(ends.max(initial=0)))
    starts = np.where(full, postings + width * (np.cumsum(full) - 1), ends - counts).astype(np.uint64)
    bits = (2 * len(distinct) + 1).bit_length()
    index = TermIndex(
        np.zeros((2**bits, 2), np.uint64),
        np.uint64(64 - bits),
        np.zeros(postings, np.uint32),
        _aligned_zeros(postings + width * int(full.sum())),
        np.zeros(len(pivots), np.float32),
        pivots,
    )
    entries = starts << np.uint64(32) | np.where(full, FULL_ROW, 0).astype(np.uint64)
    _fill(index, distinct, entries, all_terms, packed(weights, "<f4")[0], bounds)
    return index


def row_width(profiles: int) -> int:
    return -(-profiles // _ROW_STEP) * _ROW_STEP


def entries_of(index: TermIndex, vectors: Vectors) -> Array:
    """Return each term's entry, which is 0 for a term that no profile weighs."""
    entries = np.empty(len(vectors.terms), np.uint64)
    _look_up(index, vectors.terms, entries)
    return entries


def select(
    index: TermIndex, vectors: Vectors, entries: Array, cutoffs: Array, blanks: Array, forced: tuple[Array, Array]
) -> Selection:
    """Return the pairs whose signal reaches the profile's cutoff, and the `forced` ones.

    A document with none of a profile's terms gets that profile's value in `blanks` for a signal.
    """
    sums, room = np.empty(row_width(len(cutoffs)), np.float32), _LEAST_ROOM + 8 * len(cutoffs)
    forced_bounds = np.searchsorted(forced[0], np.arange(len(vectors.bounds)))
    parts: list[list[Array]] = []
    done = 0
    while not parts or done < len(vectors.squared_norms):
        part = Selection(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room))
        done, size = _select(index, vectors, entries, cutoffs, blanks, forced_bounds, forced[1], sums, done, part)
        parts.append([column[:size] for column in part])
    return Selection(*map(np.concatenate, zip(*parts, strict=True)))


def _aligned_zeros(size: int) -> Array:
    room = np.zeros(size + _ROW_STEP, np.int16)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]


@inlined
def unpack(entry: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return where a term's weights start, and its number of postings or FULL_ROW."""
    return entry >> np.uint64(32), entry & np.uint64(FULL_ROW)


@inlined
def _row_of(index: TermIndex, term: np.uint64) -> np.uint64:
    """Return the term's row of the table, or the free row where it would be."""
    row = term >> index.shift
    while min(index.table[row, 0] ^ term, index.table[row, 0]) != 0:
        row = row + np.uint64(1) & np.uint64(len(index.table) - 1)
    return row


@lean_kernel
def _fill(index: TermIndex, distinct: Array, entries: Array, terms: Array, weights: Array, bounds: Array) -> None:
    for at, term in enumerate(distinct):
        row = _row_of(index, term)
        index.table[row, 0] = term
        index.table[row, 1] = entries[at]
    for profile in range(len(index.pivots)):
        largest = 1e-30
        for at in range(bounds[profile], bounds[profile + 1]):
            largest = max(largest, abs(weights[at]))
        index.scales[profile] = largest / 32767
        for at in range(bounds[profile], bounds[profile + 1]):
            prefetch(index.table, 2 * (terms[min(at + _AHEAD, len(terms) - 1)] >> index.shift))
            row = _row_of(index, terms[at])
            start, size = unpack(index.table[row, 1])
            place = start + (np.uint64(profile) if size == FULL_ROW else size)
            index.weights[place] = np.rint(weights[at] / largest * 32767)
            if size != FULL_ROW:
                index.profiles[place] = profile
                index.table[row, 1] += np.uint64(1)


@lean_kernel
def _look_up(index: TermIndex, terms: Array, entries: Array) -> None:
    for at in range(len(terms)):
        prefetch(index.table, 2 * (terms[min(at + 2 * _AHEAD, len(terms) - 1)] >> index.shift))
        entries[at] = index.table[_row_of(index, terms[at]), 1]


@inlined
def _accumulate(index: TermIndex, values: Array, entries: Array, first: int, end: int, sums: Array) -> None:
    """Add terms in the document's order, so that a sum does not depend on which rows happen to be full."""
    sums[:] = 0
    for at in range(first, end):
        coming, _ = unpack(entries[min(at + _AHEAD, len(entries) - 1)])
        for line in range(3):
            prefetch(index.weights, coming + np.uint64(line * _ROW_STEP))
        prefetch(index.profiles, coming)
        start, size = unpack(entries[at])
        value = values[at]
        if size == FULL_ROW:
            for profile in range(np.uint64(len(sums))):
                sums[profile] += value * np.float32(index.weights[start + profile])
        else:
            for posting in range(start, start + size):
                sums[index.profiles[posting]] += value * np.float32(index.weights[posting])


@lean_kernel
def _select(
    index: TermIndex,
    vectors: Vectors,
    entries: Array,
    cutoffs: Array,
    blanks: Array,
    forced_bounds: Array,
    forced: Array,
    sums: Array,
    document: int,
    found: Selection,
) -> tuple[int, int]:
    """Go on from `document` while `found` has room. Return the next document, and the number of pairs."""
    size = 0
    while document < len(vectors.squared_norms) and size + len(cutoffs) <= len(found.profiles):
        _accumulate(index, vectors.values, entries, vectors.bounds[document], vectors.bounds[document + 1], sums)
        squared_norm, first = vectors.squared_norms[document], size
        for profile in range(len(cutoffs)):
            signal = sums[profile] * index.scales[profile] / np.sqrt(squared_norm + index.pivots[profile])
            blank = blanks[profile]
            sums[profile] = signal if sums[profile] != 0 else blank
        # Forced profiles ascend, so the stretches between them can be scanned for the cutoff alone.
        start = 0
        for at in range(forced_bounds[document], forced_bounds[document + 1] + 1):
            stop = forced[at] if at < forced_bounds[document + 1] else len(cutoffs)
            for profile in range(np.uint64(start), np.uint64(stop)):
                found.profiles[np.uint64(size)] = profile
                size += sums[profile] >= cutoffs[profile]
            if stop < len(cutoffs):
                found.profiles[size] = stop
                size += 1
            start = stop + 1
        for pair in range(first, size):
            found.documents[pair] = document
            found.signals[pair] = sums[found.profiles[pair]]
        document += 1
    return document, size

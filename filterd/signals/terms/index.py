"""The `terms` signal's learned weights, in an inverted index from terms to profiles.

The signal is `Σ weight · value / sqrt(squared_norm + pivot)`, a form of pivoted length normalisation. A profile's pivot
says how far it discounts short documents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import HashTable, fetch_ahead, find, sparse_table_of
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.packing import concatenated

LARGEST_WEIGHT, LARGEST_CEILING = 32767, 127
COMMON = np.uint64(1 << 31)  # in an entry, with the step of the ceilings, in place of a number of postings

_ROW_STEP = 32  # profiles: a whole number of vector instructions
_COMMON_SHARE = 16  # a row of ceilings costs about as much as the postings of one profile in so many


class TermIndex(NamedTuple):
    """A rare term has postings. One that many profiles weigh is common, and has a weight for every profile.

    A common term also has a row of ceilings: its weights rounded up to a byte, for the bounds of selection.py.
    """

    terms: HashTable
    entries: Array  # uint64, by term, as `unpack` reads them; and last 0, for any other term
    profiles: Array  # uint32, by posting
    weights: Array  # int16, by posting, in units of the profile's scale
    common_weights: Array  # int16, likewise, by profile and then by common term, the commonest first
    ceilings: Array  # int8, by common term and then by profile, in units of the term's step
    scales: Array  # float32, by profile
    pivots: Array  # float32, by profile


def build_index(terms: Sequence[Array], weights: Sequence[Array], pivots: Array) -> TermIndex:
    all_terms, bounds = concatenated(terms, np.uint64)
    distinct, counts = np.unique(all_terms, return_counts=True)
    width = -(-len(pivots) // _ROW_STEP) * _ROW_STEP
    is_common = (counts * _COMMON_SHARE > width) & (counts > 1)
    ends = np.cumsum(np.where(is_common, 0, counts))
    entries = (ends - counts).astype(np.uint64) << np.uint64(32)
    common = np.flatnonzero(is_common)[np.argsort(-counts[is_common], kind="stable")]
    entries[common] = np.arange(len(common), dtype=np.uint64) << np.uint64(32) | COMMON | np.uint64(1)
    postings = int(ends.max(initial=0))
    index = TermIndex(
        sparse_table_of(distinct),
        np.append(entries, np.uint64(0)),
        np.zeros(postings, np.uint32),
        np.zeros(postings, np.int16),
        _aligned_zeros((len(pivots), len(common)), np.int16),
        _aligned_zeros((len(common), width), np.int8),
        np.zeros(len(pivots), np.float32),
        pivots,
    )
    _fill(index, all_terms, concatenated(weights, np.float32)[0], bounds)
    _round_up(index.common_weights, index.entries[common] % COMMON, index.ceilings)
    return index


def entries_of(index: TermIndex, terms: Array) -> Array:
    """Return each term's entry, which is 0 for a term that no profile weighs."""
    entries = np.empty(len(terms), np.uint64)
    _look_up(index.terms, index.entries, terms, entries)
    return entries


def _aligned_zeros(shape: tuple[int, int], dtype: type) -> Array:
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    step = 64 if size < 1 << 19 else 1 << 21
    room = np.zeros(size + 2 * step, np.uint8)
    return room[-room.ctypes.data % step :][:size].view(dtype).reshape(shape)


@inlined
def unpack(entry: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return a term's first posting and their count; or its number among the common terms, and COMMON + step."""
    return entry >> np.uint64(32), entry & np.uint64(0xFFFFFFFF)


@lean_kernel
def _look_up(table: HashTable, entries: Array, terms: Array, found: Array) -> None:
    for at, term in enumerate(terms):
        fetch_ahead(table, terms, at)
        found[at] = entries[find(table, term)]


@lean_kernel
def _fill(index: TermIndex, terms: Array, weights: Array, bounds: Array) -> None:
    for profile in range(len(index.pivots)):
        largest = 1e-30
        for at in range(bounds[profile], bounds[profile + 1]):
            largest = max(largest, abs(weights[at]))
        index.scales[profile] = largest / LARGEST_WEIGHT
        for at in range(bounds[profile], bounds[profile + 1]):
            fetch_ahead(index.terms, terms, at)
            number = find(index.terms, terms[at])
            start, size = unpack(index.entries[number])
            weight = np.rint(weights[at] / largest * LARGEST_WEIGHT)
            if size >= COMMON:
                index.common_weights[profile, start] = weight
                step = np.uint64(np.ceil(abs(weight) / LARGEST_CEILING))
                index.entries[number] = start << np.uint64(32) | max(size, COMMON | step)
            else:
                index.profiles[start + size], index.weights[start + size] = profile, weight
                index.entries[number] += np.uint64(1)


@lean_kernel
def _round_up(weights: Array, steps: Array, ceilings: Array) -> None:
    for first in range(0, len(weights), _ROW_STEP):  # in stripes, which stay in the cache
        for term in range(len(steps)):
            for profile in range(first, min(first + _ROW_STEP, len(weights))):
                ceilings[term, profile] = np.ceil(weights[profile, term] / steps[term])

"""The `terms` signal's learned weights, in an inverted index from terms to profiles.

The signal is `Σ weight · value / sqrt(squared_norm + pivot)`, a form of pivoted length normalisation. A profile's pivot
says how far it discounts short documents.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.intrinsics import BUCKET_SLOTS, prefetch, value_in_bucket
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.packing import packed

LARGEST_WEIGHT, LARGEST_CEILING = 32767, 127
COMMON = np.uint64(1 << 31)  # in an entry, with the step of the ceilings, in place of a number of postings

_ROW_STEP = 32  # profiles: a whole number of vector instructions
_COMMON_SHARE = 16  # a row of ceilings costs about as much as the postings of one profile in so many
_SLOTS = BUCKET_SLOTS
_AHEAD = 24  # terms whose memory is asked for before it is needed


class TermIndex(NamedTuple):
    """A rare term has postings. One that many profiles weigh is common, and has a weight for every profile.

    A common term also has a row of ceilings: its weights rounded up to a byte, for the bounds of selection.py.
    """

    table: Array  # uint64: buckets, each a cache line of terms and then their entries
    shift: np.uint64  # from a term to its bucket
    profiles: Array  # uint32, by posting
    weights: Array  # int16, by posting, in units of the profile's scale
    common_weights: Array  # int16, likewise, by profile and then by common term, the commonest first
    ceilings: Array  # int8, by common term and then by profile, in units of the term's step
    scales: Array  # float32, by profile
    pivots: Array  # float32, by profile


def build_index(terms: Sequence[bytes], weights: Sequence[bytes], pivots: Array) -> TermIndex:
    all_terms, bounds = packed(terms, "<u8")
    distinct, counts = np.unique(all_terms, return_counts=True)
    width = -(-len(pivots) // _ROW_STEP) * _ROW_STEP
    is_common = (counts * _COMMON_SHARE > width) & (counts > 1)
    ends = np.cumsum(np.where(is_common, 0, counts))
    entries = (ends - counts).astype(np.uint64) << np.uint64(32)
    common = np.flatnonzero(is_common)[np.argsort(-counts[is_common], kind="stable")]
    entries[common] = np.arange(len(common), dtype=np.uint64) << np.uint64(32) | COMMON | np.uint64(1)
    bits, postings = max(len(distinct) // 2, 1).bit_length(), int(ends.max(initial=0))
    index = TermIndex(
        _aligned_zeros((2**bits, 2 * _SLOTS), np.uint64),
        np.uint64(64 - bits),
        np.zeros(postings, np.uint32),
        np.zeros(postings, np.int16),
        _aligned_zeros((len(pivots), len(common)), np.int16),
        _aligned_zeros((len(common), width), np.int8),
        np.zeros(len(pivots), np.float32),
        pivots,
    )
    _fill(index, distinct, entries, all_terms, packed(weights, "<f4")[0], bounds)
    _round_up(index.common_weights, entries_of(index, distinct[common]) % COMMON, index.ceilings)
    return index


def entries_of(index: TermIndex, terms: Array) -> Array:
    """Return each term's entry, which is 0 for a term that no profile weighs."""
    entries = np.empty(len(terms), np.uint64)
    _look_up(index.table, index.shift, terms, entries)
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


@inlined
def _place_of(table: Array, shift: np.uint64, term: np.uint64) -> tuple[np.uint64, int]:
    """Return the term's bucket and slot, or the free ones where it would be."""
    bucket = term >> shift
    while True:
        for slot in range(_SLOTS):
            if table[bucket, slot] == term or table[bucket, slot] == 0:
                return bucket, slot
        bucket = bucket + np.uint64(1) & np.uint64(len(table) - 1)


@lean_kernel
def _fill(index: TermIndex, distinct: Array, entries: Array, terms: Array, weights: Array, bounds: Array) -> None:
    table, shift = index.table, index.shift
    for at in range(len(distinct)):
        bucket, slot = _place_of(table, shift, distinct[at])
        table[bucket, slot], table[bucket, _SLOTS + slot] = distinct[at], entries[at] if distinct[at] else 0
    for profile in range(len(index.pivots)):
        largest = 1e-30
        for at in range(bounds[profile], bounds[profile + 1]):
            largest = max(largest, abs(weights[at]))
        index.scales[profile] = largest / LARGEST_WEIGHT
        for at in range(bounds[profile], bounds[profile + 1]):
            if terms[at] == 0:  # it marks a free slot, and no document has it
                continue
            prefetch(table, 2 * _SLOTS * np.int64(terms[min(at + _AHEAD, len(terms) - 1)] >> shift))
            bucket, slot = _place_of(table, shift, terms[at])
            start, size = unpack(table[bucket, _SLOTS + slot])
            weight = np.rint(weights[at] / largest * LARGEST_WEIGHT)
            if size >= COMMON:
                index.common_weights[profile, start] = weight
                step = np.uint64(np.ceil(abs(weight) / LARGEST_CEILING))
                table[bucket, _SLOTS + slot] = start << np.uint64(32) | max(size, COMMON | step)
            else:
                index.profiles[start + size], index.weights[start + size] = profile, weight
                table[bucket, _SLOTS + slot] += np.uint64(1)


@lean_kernel
def _round_up(weights: Array, steps: Array, ceilings: Array) -> None:
    for first in range(0, len(weights), _ROW_STEP):  # in stripes, which stay in the cache
        for term in range(len(steps)):
            for profile in range(first, min(first + _ROW_STEP, len(weights))):
                ceilings[term, profile] = np.ceil(weights[profile, term] / steps[term])


@lean_kernel
def _look_up(table: Array, shift: np.uint64, terms: Array, entries: Array) -> None:
    for at in range(len(terms)):
        prefetch(table, 2 * _SLOTS * np.int64(terms[np.uint64(min(at + _AHEAD, len(terms) - 1))] >> shift))
        bucket = terms[at] >> shift
        while True:
            entry = value_in_bucket(table, 2 * _SLOTS * np.int64(bucket), terms[at])
            if min(np.uint64(entry == 0), table[bucket, _SLOTS - 1]) == 0:  # found, or the bucket is not full
                break
            bucket = bucket + np.uint64(1) & np.uint64(len(table) - 1)
        entries[at] = entry

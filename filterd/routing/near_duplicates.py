"""Near-duplicates: a story that is sent again, as it was or lightly edited. Locality-sensitive hashing finds them.

text/likeness.py says which documents count as such.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.text.likeness import are_alike, band_of
from filterd.text.sketches import BANDS, FORMAT, MIX, NO_PAIR, SKETCH, SKETCH_SIZE

MAX_CAPACITY = 1 << 25

_BUCKET = 16  # a cursor and the newest 15 entries: one cache line, and the bound on what a flood of copies can cost


class NearDuplicates:
    """An index of up to `capacity` sketches, which adds about 100 bytes to each."""

    def __init__(self, capacity: int) -> None:
        if not 0 < capacity <= MAX_CAPACITY:
            raise ValueError(f"the capacity must be between 1 and {MAX_CAPACITY:,}")
        self.sketches = np.zeros(capacity, SKETCH)
        self._buckets = np.zeros((2 * BANDS * capacity // _BUCKET + 1024, _BUCKET), np.uint32)
        self._added = 0

    def add(self, sketches: Array, *, compare: bool = True) -> Array:
        """Give the sketches the next places, from 0, and find each one's earlier near-duplicates.

        Return rows, in order, of a sketch's place and such an earlier one. Of a flood of copies, at least the newest
        few are listed. Fields are only ever added to a sketch, so another release's is cut, or padded with zeros.
        """
        end = self._added + len(sketches)
        if end > len(self.sketches):
            raise ValueError("there is no room for more sketches")
        self.sketches.view(f"V{SKETCH_SIZE}")[self._added : end] = sketches
        parts, hashes = [np.empty((0, 2), np.int64)], np.empty((BANDS, 3), np.uint32)
        while self._added < end:
            found = np.empty((len(sketches) + BANDS * _BUCKET, 2), np.int64)
            self._added, count = _index_all(self.sketches, self._added, end, compare, self._buckets, hashes, found)
            parts.append(found[:count])
        pairs = np.concatenate(parts)
        return pairs[np.lexsort(pairs.T[::-1])]

    def keep(self, places: Array) -> None:
        """Drop all other sketches, and give these the first places."""
        self._buckets.fill(0)
        self._added = 0
        self.add(self.sketches.view(f"V{SKETCH_SIZE}")[places], compare=False)


@lean_kernel
def _index_all(
    kept: Array, first: int, end: int, compare: bool, buckets: Array, hashes: Array, found: Array
) -> tuple[int, int]:
    """Index sketches while `found` has room for their pairs. Return the next place, and the number of pairs."""
    capacity = len(kept)
    place_mask = 1
    while place_mask < capacity:
        place_mask = 2 * place_mask + 1
    count = 0
    for place in range(first, end):
        if count + BANDS * _BUCKET > len(found):
            return place, count
        sketch = kept[place]
        bands = BANDS if sketch.format == FORMAT else 0
        for band in range(bands):  # first fetch all the buckets, so that the cache misses overlap
            hashed = np.uint64(band_of(sketch, band) * BANDS + band) * MIX
            hashed = (hashed ^ hashed >> np.uint64(32)) * MIX
            row = (hashed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32)
            # An entry is a place, below more bits of the hash. Its top bit tells it from the cursor and from nothing.
            hashes[band, 0], hashes[band, 1] = row, np.int64(hashed) & ~place_mask | 1 << 31
            hashes[band, 2] = buckets[row, 0]
        for band in range(bands):
            bucket, tag = buckets[hashes[band, 0]], hashes[band, 1]
            closest = NO_PAIR
            for entry in range(len(bucket)):
                closest = min(closest, np.uint32(bucket[entry] ^ tag))
            for entry in range(_BUCKET if compare and closest < capacity else 0):
                other: Any = np.int64(bucket[entry] ^ tag)
                is_in_band = other < capacity and band_of(sketch, band) == band_of(kept[other], band)
                if is_in_band and not _is_listed(found, count, place, other) and are_alike(sketch, kept[other]):
                    found[count, 0], found[count, 1] = place, other
                    count += 1
            bucket[0] = bucket[0] + 1 if bucket[0] < _BUCKET - 1 else 1
            bucket[bucket[0]] = tag | place
    return end, count


@inlined
def _is_listed(found: Array, count: int, place: int, earlier: int) -> bool:
    for row in range(count - 1, -1, -1):
        if found[row, 0] != place:
            break
        if found[row, 1] == earlier:
            return True
    return False

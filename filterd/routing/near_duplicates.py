"""Near-duplicates: a story that is sent again, as it was or lightly edited. Locality-sensitive hashing finds them.

text/likeness.py says which documents count as such.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.text.likeness import are_alike, band_of
from filterd.text.sketches import BANDS, FORMAT, MIX, NO_PAIR, SKETCH, SKETCH_SIZE

MAX_CAPACITY = 1 << 24

_BUCKET = 16  # a cursor and the newest 15 entries: one cache line, and the bound on what a flood of copies can cost


class NearDuplicates:
    """The last `capacity` sketches, in about 220 bytes each."""

    def __init__(self, capacity: int) -> None:
        if not 0 < capacity <= MAX_CAPACITY:
            raise ValueError(f"the capacity must be between 1 and {MAX_CAPACITY:,}")
        self._kept = np.zeros(capacity, SKETCH)
        self._buckets = np.zeros((2 * BANDS * capacity // _BUCKET + 1024, _BUCKET), np.uint32)
        self._added = 0

    def add(self, sketches: Array) -> Array:
        """Give the sketches the next serial numbers, from 0, and find each one's earlier near-duplicates.

        Return rows, in order, of a sketch's place and such a serial. Of a flood of copies, at least the newest few are
        listed. A sketch in another version's format takes a number and duplicates nothing.
        """
        is_known = sketches.itemsize == SKETCH_SIZE
        new = sketches.copy().view(SKETCH) if is_known else np.zeros(len(sketches), SKETCH)
        parts, hashes, first = [np.empty((0, 2), np.int64)], np.empty((BANDS, 3), np.uint32), self._added
        while self._added < first + len(new):
            found = np.empty((len(new) + BANDS * _BUCKET, 2), np.int64)
            done, count = _add_all(new[self._added - first :], self._added, self._kept, self._buckets, hashes, found)
            self._added += done
            parts.append(found[:count])
        pairs = np.concatenate(parts)
        pairs[:, 0] -= first
        return pairs[np.lexsort(pairs.T[::-1])]


@lean_kernel
def _add_all(new: Array, first: int, kept: Array, buckets: Array, hashes: Array, found: Array) -> tuple[int, int]:
    """Add sketches while `found` has room for their (serial, earlier serial) pairs. Return how many of each."""
    capacity = len(kept)
    slot_mask = 1
    while slot_mask < capacity:
        slot_mask = 2 * slot_mask + 1
    count = 0
    for place in range(len(new)):
        if count + BANDS * _BUCKET > len(found):
            return place, count
        sketch, serial = new[place], first + place
        slot = serial % capacity
        bands = BANDS if sketch.format == FORMAT else 0
        for band in range(bands):  # first fetch all the buckets, so that the cache misses overlap
            hashed = np.uint64(band_of(sketch, band) * BANDS + band) * MIX
            hashed = (hashed ^ hashed >> np.uint64(32)) * MIX
            row = (hashed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32)
            # An entry is a slot, below more bits of the hash. Its top bit tells it from the cursor and from nothing.
            hashes[band, 0], hashes[band, 1] = row, np.int64(hashed) & ~slot_mask | 1 << 31
            hashes[band, 2] = buckets[row, 0]
        for band in range(bands):
            bucket, tag = buckets[hashes[band, 0]], hashes[band, 1]
            closest = NO_PAIR
            for entry in range(len(bucket)):
                closest = min(closest, np.uint32(bucket[entry] ^ tag))
            for entry in range(_BUCKET if closest < capacity else 0):
                other: Any = np.int64(bucket[entry] ^ tag)
                if other < capacity and band_of(sketch, band) == band_of(kept[other], band):
                    earlier = serial - 1 - (slot - 1 - other) % capacity
                    if not _is_listed(found, count, serial, earlier) and are_alike(sketch, kept[other]):
                        found[count, 0], found[count, 1] = serial, earlier
                        count += 1
            bucket[0] = bucket[0] + 1 if bucket[0] < _BUCKET - 1 else 1
            bucket[bucket[0]] = tag | slot
        kept[slot] = sketch
    return len(new), count


@inlined
def _is_listed(found: Array, count: int, serial: int, earlier: int) -> bool:
    for place in range(count - 1, -1, -1):
        if found[place, 0] != serial:
            break
        if found[place, 1] == earlier:
            return True
    return False

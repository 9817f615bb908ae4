"""Near-duplicates: a story that is sent again, as it was or lightly edited. Locality-sensitive hashing finds them.

Two documents are near-duplicates if most of their word pairs are the same, as their sketches estimate it, and they do
not merely fill in one template. An edit adds, cuts or rewords; a template replaces figures, names and title. Nor may
their meaning differ: a negation, an opposite or another figure makes news of the same words.
"""

from typing import Any

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel, subroutine
from filterd.text.sketches import BANDS, BINS, BORROWED, FORMAT, MIX, NO_PAIR, SKETCH, SKETCH_SIZE

MIN_SIMILARITY = 0.6
TERSE_WORDS = 40  # a shorter text says little that its title does not
SHORT_WORDS = 60  # in a shorter text, one other figure is other news
PASSAGE_WORDS = 8  # so many more words may bring a negation along, and deny nothing that was said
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
            hashed = np.uint64(_band(sketch, band) * BANDS + band) * MIX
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
                if other < capacity and _band(sketch, band) == _band(kept[other], band):
                    earlier = serial - 1 - (slot - 1 - other) % capacity
                    if not _is_listed(found, count, serial, earlier) and _are_alike(sketch, kept[other]):
                        found[count, 0], found[count, 1] = serial, earlier
                        count += 1
            bucket[0] = bucket[0] + 1 if bucket[0] < _BUCKET - 1 else 1
            bucket[bucket[0]] = tag | slot
        kept[slot] = sketch
    return len(new), count


@inlined
def _band(sketch: Any, band: int) -> int:
    bins, at = sketch.bins, 4 * band
    return int(bins[at] | bins[at + 1] << 8 | bins[at + 2] << 16 | bins[at + 3] << 24) & 0x7F7F7F7F


@inlined
def _is_listed(found: Array, count: int, serial: int, earlier: int) -> bool:
    for place in range(count - 1, -1, -1):
        if found[place, 0] != serial:
            break
        if found[place, 1] == earlier:
            return True
    return False


@inlined
def _are_alike(one: Any, other: Any) -> bool:
    used = shared = 0
    for place in range(BINS):
        used += one.bins[place] & other.bins[place] < BORROWED
        shared += (one.bins[place] == other.bins[place]) & (one.bins[place] < BORROWED)
    if other.format != FORMAT or shared < MIN_SIMILARITY * used:
        return False
    if _has_other_figures(one, other) or (one.length and other.length and _means_otherwise(one, other)):
        return False
    is_untitled = one.title[0] == 0 or other.title[0] == 0
    is_retitled = _replaced(one.title, other.title, 8) > 0
    if is_retitled and min(one.words, other.words) < TERSE_WORDS:
        return False
    return not ((is_retitled or is_untitled) and _replaced(one.names, other.names, 6) > 0)


@inlined
def _means_otherwise(one: Any, other: Any) -> bool:
    if one.figure_count == other.figure_count and one.all_figures != other.all_figures:
        return True
    longer, shorter = (one, other) if one.negations > other.negations else (other, one)
    may_be_added_passage = longer.length >= shorter.length + PASSAGE_WORDS
    if one.opening_negations != other.opening_negations or (
        one.negations != other.negations and not may_be_added_passage
    ):
        return True
    for side in range(0, len(one.sides), 2):
        gained = np.int64(one.sides[side]) - np.int64(other.sides[side])
        if gained * (np.int64(one.sides[side + 1]) - np.int64(other.sides[side + 1])) < 0:
            return True
    return _has_one_other_title_word(one, other)


@inlined
def _has_one_other_title_word(one: Any, other: Any) -> bool:
    """No list has every opposite in every language. A last word is let off, as it is often the publisher's name."""
    differences = 0
    for place in range(min(int(one.title_words) - 1, len(one.title))):
        differences += one.title[place] != other.title[place]
    return bool(one.title_words == other.title_words and differences == 1)


@inlined
def _has_other_figures(one: Any, other: Any) -> bool:
    gained, lost = _missing(one.figures, other.figures, 8), _missing(other.figures, one.figures, 8)
    if min(one.words, other.words) >= SHORT_WORDS:
        return min(gained, lost) > 1
    # A figure that comes as words go has replaced one that was spelt out.
    return bool((gained and (lost or 0 < one.words < other.words)) or (lost and 0 < other.words < one.words))


@inlined
def _replaced(one: Array, other: Array, leading: int) -> int:
    """Count the leading items that each list has and the other lacks. The rest allow for items pushed along."""
    return min(_missing(one, other, leading), _missing(other, one, leading))


@subroutine
def _missing(items: Array, among: Array, leading: int) -> int:
    missing = 0
    for place in range(leading):
        is_present = items[place] == 0
        for item in among:
            is_present |= item == items[place]
        missing += not is_present
    return missing

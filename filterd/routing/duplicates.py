"""Near-duplicates: a story that is sent again, as it was or lightly edited.

Two documents are near-duplicates if most of their word pairs (or runs of four characters, in a script without spaces)
are the same, as a one-permutation MinHash estimates it, and they do not merely fill in one template. An edit adds, cuts
or rewords; a template replaces the figures, the opening names and the title. A sketch keeps the first few of each.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from filterd.kernel import Array, inlined, lean_kernel
from filterd.text.characters import KINDS, ROLE_SHIFT
from filterd.text.sentences import CAPITAL_LATIN, CAPITAL_OTHER, CASELESS, CHARACTER
from filterd.text.tokens import JOINED, NUMBER, UNSPACED, WORD, Tokens
from filterd.text.words import decode

MIN_SIMILARITY = 0.6
TERSE_WORDS = 40  # a shorter text says little that its title does not
SHORT_WORDS = 60  # in a shorter text, one other figure is other news
MAX_CAPACITY = 1 << 24

_BINS = 48
_BANDS = 12  # of four bins; only sketches that agree on a whole band are compared
_BUCKET = 16  # a cursor and the newest 15 entries: one cache line, and the bound on what a flood of copies can cost
_BORROWED = 128  # marks a bin that no word pair fell into, and that repeats its neighbour
_FORMAT = 1
_OPENING_WORDS = 60
_NAME_ROLES = 1 << CAPITAL_LATIN | 1 << CAPITAL_OTHER | 1 << CASELESS | 1 << CHARACTER
_MIX = np.uint64(0xD6E8FEB86659FD93)
_NO_PAIR = np.uint32(0xFFFFFFFF)

_SKETCH = np.dtype(
    [
        ("bins", "u1", _BINS),
        ("format", "u1"),  # 0 for a document with no words, which duplicates nothing
        ("words", "u1"),  # of the text, without figures, up to 255; 0 for a table, which is as terse as can be
        ("title", "<u2", 11),
        ("names", "u1", 12),
        ("figures", "u1", 12),
    ]
)
SKETCH_SIZE = _SKETCH.itemsize


def sketches(tokens: Tokens, positions: Array) -> list[bytes]:
    """Return a sketch of SKETCH_SIZE bytes for each of the documents at these positions of a batch."""
    made = np.zeros(len(positions), _SKETCH)
    _sketch_all(tokens, KINDS, np.ascontiguousarray(positions, np.int64), np.empty(_BINS, np.uint32), made)
    return made.view(f"V{SKETCH_SIZE}").tolist()  # type: ignore[no-any-return]


class NearDuplicates:
    """The last `capacity` sketches, in about 200 bytes each."""

    def __init__(self, capacity: int) -> None:
        if not 0 < capacity <= MAX_CAPACITY:
            raise ValueError(f"the capacity must be between 1 and {MAX_CAPACITY:,}")
        self._kept = np.zeros(capacity, _SKETCH)
        self._buckets = np.zeros((2 * _BANDS * capacity // _BUCKET + 1024, _BUCKET), np.uint32)
        self._added = 0

    def add(self, sketches: Sequence[bytes]) -> list[list[int]]:
        """Give the sketches the next serial numbers, from 0, and return each one's earlier near-duplicates.

        The serials ascend. Of a flood of copies, at least the newest few are listed. A sketch in another version's
        format takes a number and duplicates nothing.
        """
        blank = bytes(SKETCH_SIZE)
        joined = b"".join([sketch if len(sketch) == SKETCH_SIZE else blank for sketch in sketches])
        new = np.frombuffer(joined, _SKETCH)
        earlier: list[list[int]] = [[] for _ in sketches]
        found = np.empty((len(new) + _BANDS * _BUCKET, 2), np.int64)
        hashes = np.empty((_BANDS, 3), np.uint32)
        first = self._added
        while self._added < first + len(new):
            done, count = _add_all(new[self._added - first :], self._added, self._kept, self._buckets, hashes, found)
            self._added += done
            for serial, duplicated in sorted(found[:count].tolist()):
                earlier[serial - first].append(duplicated)
        return earlier


@lean_kernel
def _sketch_all(tokens: Tokens, kinds: Array, positions: Array, least: Array, made: Array) -> None:
    for place, document in enumerate(positions):
        title, text, end = tokens.bounds[2 * document], tokens.bounds[2 * document + 1], tokens.bounds[2 * document + 2]
        sketch = made[place]
        words, figures = _hash_pairs(tokens, title, end, least)
        if words == 0:
            continue
        sketch.format = _FORMAT
        _fill_bins(least, sketch.bins)
        title_words = _list_title(tokens, title, text, sketch.title)
        sketch.words = 0 if 3 * figures > words else min(max(words - figures - title_words, 0), 255)
        _list_names(tokens, kinds, text, min(end, text + _OPENING_WORDS), sketch.names)
        if figures:
            _list_figures(tokens, text if text < end else title, end, sketch.figures)


@inlined
def _hash_pairs(tokens: Tokens, start: int, end: int, least: Array) -> tuple[int, int]:
    """Keep the least hash of the word pairs that fall in each bin. Return the numbers of words and of figures."""
    for place in range(_BINS):
        least[place] = _NO_PAIR
    recent = np.uint64(0)
    words = figures = 0
    for at in range(np.uint64(start), np.uint64(end)):
        flags = tokens.flags[at]
        # A word takes half of `recent`, a character of a script without spaces a quarter, and a mark none of it.
        bits = np.uint64(32 * (flags & WORD) - 16 * (flags & UNSPACED != 0))
        recent = recent << bits | tokens.codes[at] * _MIX >> np.uint64(32) >> np.uint64(32) - bits
        pair = (recent ^ recent >> np.uint64(29)) * _MIX
        where = (pair >> np.uint64(32)) * np.uint64(_BINS) >> np.uint64(32)
        least[where] = min(least[where], np.uint32(pair >> np.uint64(16)) if recent else _NO_PAIR)
        words += flags & WORD
        figures += flags & NUMBER != 0
    return words, figures


@inlined
def _fill_bins(least: Array, bins: Array) -> None:
    """Store seven bits of each bin. Neighbours go to different bands, because they may be copies."""
    value = _NO_PAIR
    for place in range(_BINS):
        value = least[place]
        if value != _NO_PAIR:
            break
    for place in range(_BINS - 1, -1, -1):
        is_empty = least[place] == _NO_PAIR
        value = value if is_empty else least[place]
        bins[place % _BANDS * 4 + place // _BANDS] = _digest(np.uint64(value), 127) - np.uint64(
            1
        ) | is_empty * np.uint8(_BORROWED)


@inlined
def _digest(code: np.uint64, largest: int) -> np.uint64:
    """Return a hash from 1 to `largest`. In a list, 0 is an unused place."""
    return ((code * _MIX >> np.uint64(32)) * np.uint64(largest) >> np.uint64(32)) + np.uint64(1)


@inlined
def _list_title(tokens: Tokens, start: int, end: int, listed: Array) -> int:
    words = 0
    for at in range(start, end):
        if tokens.flags[at] & WORD:
            if words < len(listed):
                listed[words] = _digest(tokens.codes[at], 0xFFFF)
            words += 1
    return words


@inlined
def _list_names(tokens: Tokens, kinds: Array, start: int, end: int, listed: Array) -> None:
    """List the words that may be names: those with a capital, or all in a script that has none."""
    count = 0
    for at in range(np.uint64(start), np.uint64(end)):
        start_byte: Any = np.int64(tokens.starts[at])
        is_name = _NAME_ROLES >> (kinds[np.uint64(decode(tokens.buffer, start_byte)[0])] >> ROLE_SHIFT) & 1 == 1
        listed[count] = _digest(tokens.codes[at], 0xFF) * is_name
        count += is_name
        if count == len(listed):
            break


@inlined
def _list_figures(tokens: Tokens, start: int, end: int, listed: Array) -> None:
    """List the figures. 1,250.5 and 6-1/8 are one each."""
    count = 0
    at = start
    while at < end and count < len(listed):
        if tokens.flags[at] & NUMBER:
            code = tokens.codes[at]
            while (
                at + 2 < end
                and tokens.flags[at + 1] & (WORD | JOINED) == JOINED
                and tokens.flags[at + 2] & (NUMBER | JOINED) == NUMBER | JOINED
            ):
                at += 2
                code = code * _MIX + tokens.codes[at]
            listed[count] = _digest(code, 0xFF)
            count += 1
        at += 1


@lean_kernel
def _add_all(new: Array, first: int, kept: Array, buckets: Array, hashes: Array, found: Array) -> tuple[int, int]:
    """Add sketches while `found` has room for their (serial, earlier serial) pairs. Return how many of each."""
    capacity = len(kept)
    slot_mask = 1
    while slot_mask < capacity:
        slot_mask = 2 * slot_mask + 1
    count = 0
    for place in range(len(new)):
        if count + _BANDS * _BUCKET > len(found):
            return place, count
        sketch, serial = new[place], first + place
        slot = serial % capacity
        bands = _BANDS if sketch.format == _FORMAT else 0
        for band in range(bands):  # first fetch all the buckets, so that the cache misses overlap
            hashed = np.uint64(_band(sketch, band) * _BANDS + band) * _MIX
            hashed = (hashed ^ hashed >> np.uint64(32)) * _MIX
            row = (hashed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32)
            # An entry is a slot, below more bits of the hash. Its top bit tells it from the cursor and from nothing.
            hashes[band, 0], hashes[band, 1] = row, np.int64(hashed) & ~slot_mask | 1 << 31
            hashes[band, 2] = buckets[row, 0]
        for band in range(bands):
            bucket, tag = buckets[hashes[band, 0]], hashes[band, 1]
            closest = _NO_PAIR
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
    for place in range(_BINS):
        used += one.bins[place] & other.bins[place] < _BORROWED
        shared += (one.bins[place] == other.bins[place]) & (one.bins[place] < _BORROWED)
    if other.format != _FORMAT or shared < MIN_SIMILARITY * used:
        return False
    if _has_other_figures(one, other):
        return False
    is_untitled = one.title[0] == 0 or other.title[0] == 0
    is_retitled = _replaced(one.title, other.title, 8) > 0
    if is_retitled and min(one.words, other.words) < TERSE_WORDS:
        return False
    return not ((is_retitled or is_untitled) and _replaced(one.names, other.names, 6) > 0)


@inlined
def _has_other_figures(one: Any, other: Any) -> bool:
    gained, lost = _missing(one.figures, other.figures, 8), _missing(other.figures, one.figures, 8)
    if min(one.words, other.words) >= SHORT_WORDS:
        return min(gained, lost) > 1  # one may be a correction
    # A figure that comes as words go has replaced one that was spelt out.
    return bool((gained and (lost or 0 < one.words < other.words)) or (lost and 0 < other.words < one.words))


@inlined
def _replaced(one: Array, other: Array, leading: int) -> int:
    """Count the leading items that each list has and the other lacks. The rest allow for items pushed along."""
    return min(_missing(one, other, leading), _missing(other, one, leading))


@inlined
def _missing(items: Array, among: Array, leading: int) -> int:
    missing = 0
    for place in range(leading):
        is_present = items[place] == 0
        for item in among:
            is_present |= item == items[place]
        missing += not is_present
    return missing

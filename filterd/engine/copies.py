"""Finding the copies and near copies of known texts, in an index that takes and drops one text at a time."""

from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from filterd.core.hash_table import ABSENT, HashTable, empty_table, find, renumber
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.model.judgements import LEARNED_CHARACTERS, essentials
from filterd.text.characters import Folding
from filterd.text.furniture import without_furniture
from filterd.text.likeness import are_alike, band_of
from filterd.text.sketches import BANDS, BINS, FORMAT, SKETCH, fill_bins, hash_pairs, sketches
from filterd.text.tokens import Tokens, tokenise

_FIRST_CAPACITY = 64


class Signatures:
    """The sketch and the digest of the documents at some positions of a batch, numbered by their place among these.

    A judgement keeps only the opening of a very long document, so only that opening is read here.
    """

    def __init__(self, tokens: Tokens, positions: Array, folding: Folding) -> None:
        is_long = _are_long(tokens)[positions]
        self._spots = [(tokens, position) for position in positions.tolist()]
        self.sketches = np.empty(len(positions), f"V{SKETCH.itemsize}")
        self.sketches[~is_long] = sketches(tokens, positions[~is_long])
        if long := np.flatnonzero(is_long).tolist():
            openings = tokenise([_opening(*self._spots[place]) for place in long], folding=folding)
            self.sketches[long] = sketches(openings, np.arange(len(long)))
            for position, place in enumerate(long):
                self._spots[place] = openings, position

    def digest(self, place: int) -> int:
        """Copies have the same words and marks, whatever their case and spacing."""
        tokens, at = self._spots[place]
        return xxh3_64_intdigest(tokens.codes[tokens.bounds[2 * at] : tokens.bounds[2 * at + 2]].data)


class _Chains(NamedTuple):
    """The sketches that share a band. An entry is `BANDS * slot + band`."""

    newest: HashTable  # from a band's key to an entry
    earlier: Array  # int32, by entry: the one before with the same key, or ABSENT
    is_used: Array  # bool, by slot. A dropped sketch stays in its chains until they are made again.


class CopyIndex:
    """Sketches in numbered slots, chained by each of their bands.

    Unlike the router's index it forgets nothing, however many sketches are alike.
    """

    def __init__(self) -> None:
        self._sketches = np.zeros(0, SKETCH)
        self._make_room(np.empty(0, np.int64))

    def add(self, sketch: bytes) -> int:
        """Return its slot."""
        if not self._free:
            self._make_room(np.flatnonzero(self._chains.is_used))
        slot = self._free.pop()
        self._sketches[slot] = np.frombuffer(sketch, SKETCH)[0]
        _link(self._sketches, self._chains, np.array([slot]))
        return slot

    def remove(self, slot: int) -> None:
        self._chains.is_used[slot] = False

    def screen(self, tokens: Tokens) -> Array:
        """Return the positions of the documents that `find` could find anything for. Most need no whole sketch."""
        passed, room = _are_long(tokens), np.empty(BINS, np.uint32)
        tokens = without_furniture(tokens, np.flatnonzero(~passed))
        _screen(tokens, self._chains.newest, room, np.zeros(1, SKETCH), passed)
        return np.flatnonzero(passed)

    def find(self, sought: Array, enough: int) -> tuple[int, Array]:
        """Return how many sketches were looked up, and rows, in order, of such a sketch's place and a slot like it.

        It stops soon after `enough` rows.
        """
        count = len(sought)
        while True:
            rows = np.empty((count, 2), np.int64)
            size, count = _find(sought.view(SKETCH), self._sketches, self._chains, enough, rows)
            if count <= len(rows):
                return size, rows[:count]

    def _make_room(self, used: Array) -> None:
        """Make the chains again from the slots in use, with at least as many others free."""
        capacity = max(len(self._sketches), 2 * len(used), _FIRST_CAPACITY)
        self._sketches = np.concatenate([self._sketches, np.zeros(capacity - len(self._sketches), SKETCH)])
        newest = empty_table(BANDS * capacity, slots_a_key=4)
        self._chains = _Chains(newest, np.empty(BANDS * capacity, np.int32), np.zeros(capacity, np.bool_))
        _link(self._sketches, self._chains, used)
        self._free: list[int] = np.flatnonzero(~self._chains.is_used)[::-1].tolist()


def _are_long(tokens: Tokens) -> Array:
    """This counts bytes, so a document with fewer characters may be its own opening."""
    sizes = tokens.offsets[1:] - tokens.offsets[:-1]
    are_long: Array = np.maximum(sizes[::2], sizes[1::2]) > LEARNED_CHARACTERS
    return are_long


def _opening(tokens: Tokens, position: int) -> Document:
    starts = tokens.offsets[2 * position : 2 * position + 3].tolist()
    title, text = (
        tokens.buffer[start : end - 1][: 4 * LEARNED_CHARACTERS].tobytes().decode(errors="ignore")
        for start, end in (starts[:2], starts[1:])
    )
    return essentials(Document("", title, text))


@inlined
def _key_of(sketch: Any, band: int) -> int:
    return band_of(sketch, band) * BANDS + band


@lean_kernel
def _link(kept: Array, chains: _Chains, slots: Array) -> None:
    for slot in slots:
        chains.is_used[slot] = True
        for band in range(BANDS):
            entry = BANDS * slot + band
            chains.earlier[entry] = renumber(chains.newest, _key_of(kept[slot], band), entry)


@lean_kernel
def _screen(tokens: Tokens, bands: HashTable, least: Array, room: Array, passed: Array) -> None:
    """Also pass the documents that share a band with any sketch."""
    sketch = room[0]
    for at in range(len(passed)):
        if passed[at] or hash_pairs(tokens, tokens.bounds[2 * at], tokens.bounds[2 * at + 2], least)[0] == 0:
            continue
        fill_bins(least, sketch.bins)
        for band in range(BANDS):
            passed[at] |= find(bands, _key_of(sketch, band)) != ABSENT


@lean_kernel
def _find(sought: Array, kept: Array, chains: _Chains, enough: int, rows: Array) -> tuple[int, int]:
    """Count all the rows, and write those that there is room for."""
    count = 0
    for place in range(len(sought)):
        if count >= enough:
            return place, count
        sketch = sought[place]
        for band in range(BANDS if sketch.format == FORMAT else 0):
            entry = find(chains.newest, _key_of(sketch, band))
            while entry != ABSENT:
                slot = entry // BANDS
                other = kept[slot]
                if chains.is_used[slot] and _first_shared_band(sketch, other) == band and are_alike(sketch, other):
                    if count < len(rows):
                        rows[count, 0], rows[count, 1] = place, slot
                    count += 1
                entry = chains.earlier[entry]
    return len(sought), count


@inlined
def _first_shared_band(one: Any, other: Any) -> int:
    """A pair is listed under this band alone."""
    band = 0
    while band < BANDS and band_of(one, band) != band_of(other, band):
        band += 1
    return band

"""Finding the copies and near copies of known texts, in an index that takes and drops one text at a time."""

from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.records import Document
from filterd.model.judgements import LEARNED_CHARACTERS, essentials
from filterd.text.characters import Folding
from filterd.text.furniture import without_furniture
from filterd.text.likeness import are_alike, band_of
from filterd.text.sketches import BANDS, BINS, FORMAT, MIX, SKETCH, fill_bins, hash_pairs, sketches
from filterd.text.tokens import Tokens, tokenise

_FIRST_CAPACITY = 64
_CHAINS_A_TEXT = 4 * BANDS  # so that most chains are empty
_END = -1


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


class CopyIndex:
    """Sketches in numbered slots, chained by the hash of each band.

    Unlike the router's index it forgets nothing, however many sketches are alike.
    """

    def __init__(self) -> None:
        self._free: list[int] = []
        self._sketches = np.zeros(0, SKETCH)
        self._grow(_FIRST_CAPACITY)

    @classmethod
    def warm_up(cls) -> None:
        """Load the kernel that only a withdrawal runs."""
        index = cls()
        index.remove(index.add(bytes(SKETCH.itemsize)))

    def add(self, sketch: bytes) -> int:
        """Return its slot."""
        if not self._free:
            self._grow(2 * len(self._sketches))
        slot = self._free.pop()
        self._sketches[slot] = np.frombuffer(sketch, SKETCH)[0]
        _link(self._sketches, self._heads, self._links, slot, slot + 1)
        return slot

    def remove(self, slot: int) -> None:
        _unlink(self._sketches, self._heads, self._links, slot)
        self._free.append(slot)

    def screen(self, tokens: Tokens) -> Array:
        """Return the positions of the documents that `find` could find anything for. Most need no whole sketch."""
        passed, room = _are_long(tokens), np.empty(BINS, np.uint32)
        tokens = without_furniture(tokens, np.flatnonzero(~passed))
        _screen(tokens, self._sketches, self._heads, self._links, room, np.zeros(1, SKETCH), passed)
        return np.flatnonzero(passed)

    def find(self, sought: Array, enough: int) -> tuple[int, Array]:
        """Return how many sketches were looked up, and rows, in order, of such a sketch's place and a slot like it.

        It stops soon after `enough` rows.
        """
        count = len(sought)
        while True:
            rows = np.empty((count, 2), np.int64)
            size, count = _find(sought.view(SKETCH), self._sketches, self._heads, self._links, enough, rows)
            if count <= len(rows):
                return size, rows[:count]

    def _grow(self, capacity: int) -> None:
        """Every slot is in use."""
        used = len(self._sketches)
        self._sketches = np.concatenate([self._sketches, np.zeros(capacity - used, SKETCH)])
        self._heads = np.full(_CHAINS_A_TEXT * capacity, _END, np.int32)
        self._links = np.full(BANDS * capacity, _END, np.int32)  # an entry is `BANDS * slot + band`
        self._free = list(range(capacity - 1, used - 1, -1))
        _link(self._sketches, self._heads, self._links, 0, used)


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
def _chain_of(sketch: Any, band: int, chains: int) -> np.uint64:
    hashed = np.uint64(band_of(sketch, band) * BANDS + band) * MIX
    return ((hashed ^ hashed >> np.uint64(32)) * MIX >> np.uint64(32)) * np.uint64(chains) >> np.uint64(32)


@lean_kernel
def _link(kept: Array, heads: Array, links: Array, first: int, end: int) -> None:
    for slot in range(first, end):
        for band in range(BANDS):
            chain = _chain_of(kept[slot], band, len(heads))
            links[BANDS * slot + band] = heads[chain]
            heads[chain] = BANDS * slot + band


@lean_kernel
def _unlink(kept: Array, heads: Array, links: Array, slot: int) -> None:
    for band in range(BANDS):
        chain, own = _chain_of(kept[slot], band, len(heads)), BANDS * slot + band
        if heads[chain] == own:
            heads[chain] = links[own]
        else:
            entry = heads[chain]
            while links[entry] != own:
                entry = links[entry]
            links[entry] = links[own]


@lean_kernel
def _screen(tokens: Tokens, kept: Array, heads: Array, links: Array, least: Array, room: Array, passed: Array) -> None:
    """Also pass the documents that share a band with any sketch."""
    sketch = room[0]
    for at in range(len(passed)):
        if passed[at] or hash_pairs(tokens, tokens.bounds[2 * at], tokens.bounds[2 * at + 2], least)[0] == 0:
            continue
        fill_bins(least, sketch.bins)
        for band in range(BANDS):
            entry = heads[_chain_of(sketch, band, len(heads))]
            while entry != _END and not passed[at]:
                passed[at] = entry % BANDS == band and band_of(kept[entry // BANDS], band) == band_of(sketch, band)
                entry = links[entry]


@lean_kernel
def _find(sought: Array, kept: Array, heads: Array, links: Array, enough: int, rows: Array) -> tuple[int, int]:
    """Count all the rows, and write those that there is room for."""
    count = 0
    for place in range(len(sought)):
        if count >= enough:
            return place, count
        sketch = sought[place]
        for band in range(BANDS if sketch.format == FORMAT else 0):
            entry = heads[_chain_of(sketch, band, len(heads))]
            while entry != _END:
                other = kept[entry // BANDS]
                if entry % BANDS == band and _first_shared_band(sketch, other) == band and are_alike(sketch, other):
                    if count < len(rows):
                        rows[count, 0], rows[count, 1] = place, entry // BANDS
                    count += 1
                entry = links[entry]
    return len(sought), count


@inlined
def _first_shared_band(one: Any, other: Any) -> int:
    """A pair is listed under this band alone."""
    band = 0
    while band < BANDS and band_of(one, band) != band_of(other, band):
        band += 1
    return band

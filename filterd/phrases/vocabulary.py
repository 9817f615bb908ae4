"""Dense ids for word codes, in the order in which the words are first met."""

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, lean_kernel


class Vocabulary:
    def __init__(self) -> None:
        self._size = 0
        self._codes = np.empty(0, np.uint64)
        self._slots = np.empty(0, np.int32)  # a hash table of ids, at most half full

    @property
    def codes(self) -> Array:
        """Each id's code."""
        return self._codes[: self._size]

    def add(self, codes: Array) -> tuple[Array, Array]:
        """Return each code's id, and for each new id the index of its first code."""
        if self._size + len(codes) > len(self._codes):
            known = self.codes
            room = 1 << (len(known) + len(codes)).bit_length()
            self._size, self._codes, self._slots = 0, np.empty(room, np.uint64), np.full(2 * room, -1, np.int32)
            self.add(known)
        ids, firsts = np.empty(len(codes), np.int32), np.empty(len(codes), np.int32)
        added = _number(codes, self._slots, self._codes, self._size, ids, firsts)
        self._size += added
        return ids, firsts[:added]


@lean_kernel
def _number(codes: Array, slots: Array, known: Array, size: int, ids: Array, firsts: Array) -> int:
    added, mask = 0, len(slots) - 1
    for index, code in enumerate(codes):
        slot = np.int64(code * HASH_MULTIPLIER >> np.uint64(32)) & mask
        while slots[slot] >= 0 and known[slots[slot]] != code:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], known[size + added], firsts[added] = size + added, code, index
            added += 1
        ids[index] = slots[slot]
    return added

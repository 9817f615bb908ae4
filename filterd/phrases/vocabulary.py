"""Dense ids for word codes, in the order in which the words are first met."""

import numpy as np

from filterd.core.hash_table import add_all, empty_table
from filterd.core.kernel import Array


class WordVocabulary:
    def __init__(self) -> None:
        self._size = 0
        self._table = empty_table(0)

    @property
    def codes(self) -> Array:
        """Each id's code."""
        return self._table.keys[: self._size]

    def add(self, codes: Array) -> tuple[Array, Array]:
        """Return each code's id, and for each new id the index of its first code."""
        known = self.codes
        if len(known) + len(codes) >= len(self._table.keys):
            self._table = empty_table(2 * (len(known) + len(codes)))
            add_all(self._table, known, 0)
        ids, self._size = add_all(self._table, codes, len(known))
        return ids, np.maximum.accumulate(ids).searchsorted(np.arange(len(known), self._size, dtype=np.int32))

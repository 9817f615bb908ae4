"""What a full memory keeps: the newest documents whole, and of the older ones each profile's own last matches."""

from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import HashTable, add, empty_table
from filterd.core.kernel import Array, lean_kernel

MATCHES_A_DOCUMENT = 120
FEWEST_MATCHES = 3_000_000
"""The newest documents may have so many matches: MATCHES_A_DOCUMENT for each, and at least FEWEST_MATCHES."""

OWN_MATCHES = 1000
"""So many of a profile's matches outlast whatever other profiles match."""

NO_TENANT = 0
"""In place of the code of a tenant that has ended."""


class Size(NamedTuple):
    documents: int
    matches: int


class Limits(NamedTuple):
    newest: Size  # is always kept
    older: Size  # is shared evenly among the profiles that have fewer than `own_matches` in the newest
    own_matches: int
    full: Size  # the room above the other two spreads the cost of forgetting over many documents

    @classmethod
    def of(cls, remembered: int) -> "Limits":
        own_matches = min(OWN_MATCHES, remembered)
        newest = Size(remembered, max(FEWEST_MATCHES, MATCHES_A_DOCUMENT * remembered))
        older = Size(max(remembered // 2, own_matches), newest.matches // 4)
        full = Size(remembered + older.documents + (remembered + 1) // 2, newest.matches + 2 * older.matches)
        return cls(newest, older, own_matches, full)


def survivors(tenants: Array, bounds: Array, limits: Limits) -> tuple[int, Array]:
    """Return the first of the newest documents, and the places of the earlier matches that stay, in order.

    `tenants` has each match's code, and `bounds` says where each document's matches start, and the last one's end.
    """
    count = len(bounds) - 1
    first_newest = max(count - limits.newest.documents, int(bounds.searchsorted(bounds[-1] - limits.newest.matches)))
    first_newest = min(first_newest, count - 1)
    ranks = _ranks(tenants, limits.own_matches)[: bounds[first_newest]]
    places = (ranks < limits.own_matches).nonzero()[0]
    documents = bounds.searchsorted(places, side="right") - 1
    # Every profile's last match goes before any profile's last but one. Among equals, the newer document goes first.
    turns = ranks[places].astype(np.int64) * count - documents
    document_turns = np.minimum.reduceat(turns, np.diff(documents, prepend=-1).nonzero()[0])
    end = min(_first_left_out(turns, limits.older.matches), _first_left_out(document_turns, limits.older.documents))
    return first_newest, places[turns < end]


def _first_left_out(turns: Array, room: int) -> float:
    return float(np.partition(turns, room)[room]) if len(turns) > room else np.inf


def _ranks(tenants: Array, highest: int) -> Array:
    """Count, for each match, the later ones of its tenant, up to `highest`."""
    ranks, room = np.empty(len(tenants), np.int16), 1 << 10
    while not _rank_all(tenants, highest, empty_table(room, slots_a_key=4), np.zeros(room, np.int16), ranks):
        room *= 8
    return ranks


@lean_kernel
def _rank_all(tenants: Array, highest: int, seen: HashTable, counts: Array, ranks: Array) -> bool:
    """Return False if there are more tenants than `seen` and `counts` have room for."""
    size = 0
    for place in range(len(tenants) - 1, -1, -1):
        number = add(seen, tenants[place], size)
        size += number == size
        if size > len(counts):
            return False
        ranks[place] = highest if tenants[place] == NO_TENANT else counts[number]
        counts[number] = min(counts[number] + 1, highest)
    return True

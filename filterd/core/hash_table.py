"""The hash table of the kernels: from uint64 keys to numbers, by open addressing with linear probing.

A key's number is its place in the table's `keys`, so a caller keeps its values in arrays of its own, by number.

>>> table, numbers = table_of(np.array([70, 50, 70], np.uint64))
>>> numbers.tolist(), find_all(table, np.array([50, 60], np.uint64)).tolist()
([0, 1, 0], [1, -1])
"""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, inlined, lean_kernel

ABSENT = -1
"""The number of a key that is not there. As an index, it gives the last of an array of values: put a default there."""

_AHEAD = 16  # keys whose memory is asked for before it is needed
_HALF = np.uint64(32)


class HashTable(NamedTuple):
    """It never grows, and drops no single key. It must have more slots than keys."""

    slots: Array  # int32: a key's number, or ABSENT
    keys: Array  # uint64, by number. The last place is spare, so that ABSENT is a valid index too.


def empty_table(room: int, slots_a_key: int = 2) -> HashTable:
    """More slots make look-ups quicker, as each probe that has to go on is a mispredicted branch."""
    return HashTable(np.full(slots_a_key * room + 1, ABSENT, np.int32), np.zeros(room + 1, np.uint64))


def table_of(keys: Array, slots_a_key: int = 2) -> tuple[HashTable, Array]:
    """Number the distinct keys by first appearance. Return a table with no more room, and the numbers."""
    table = empty_table(len(keys), slots_a_key)
    numbers, size = add_all(table, keys, 0)
    return HashTable(table.slots, table.keys[: size + 1].copy()), numbers


def sparse_table_of(distinct: Array) -> HashTable:
    """Return a table for looking every word of a stream up. It is very sparse, unless that takes many megabytes."""
    return table_of(distinct, slots_a_key=min(max(2**20 // (len(distinct) + 1), 6), 32))[0]


def add_all(table: HashTable, keys: Array, size: int) -> tuple[Array, int]:
    """Add keys to a table that has `size` of them. Return their numbers, as int32, and the new size."""
    numbers = np.empty(len(keys), np.int32)
    return numbers, _add_all(table, _writable(keys), size, numbers)


def find_all(table: HashTable, keys: Array) -> Array:
    """Return each key's number, or ABSENT, as int64."""
    numbers = np.empty(len(keys), np.int64)
    _find_all(table, _writable(keys), numbers)
    return numbers


@inlined
def find(table: HashTable, key: Any) -> int:
    """Return the key's number, or ABSENT."""
    return np.int64(table.slots[_slot_of(table, key)])  # type: ignore[return-value]


@inlined
def add(table: HashTable, key: Any, unused: Any) -> int:
    """Return the key's number. A new key gets the number `unused`, whose place in `keys` is overwritten in any case."""
    slot = _slot_of(table, key)
    number = np.int64(unused) if table.slots[slot] == ABSENT else np.int64(table.slots[slot])
    table.slots[slot], table.keys[np.uint64(unused)] = number, key  # written even if not new, to spare a branch
    return number  # type: ignore[return-value]


@inlined
def renumber(table: HashTable, key: Any, unused: Any) -> int:
    """Give the key the number `unused`, and return its former one, or ABSENT. Those can chain a key's occurrences."""
    slot = _slot_of(table, key)
    former = np.int64(table.slots[slot])
    table.slots[slot], table.keys[np.uint64(unused)] = unused, key
    return former  # type: ignore[return-value]


@inlined
def emptied(table: HashTable, slots: Any) -> HashTable:
    """Reuse a table's memory for an empty one of at most so many slots. The fewer, the sooner it is done."""
    used = table.slots[:slots]
    used[:] = ABSENT
    return HashTable(used, table.keys)


@inlined
def fetch_ahead(table: HashTable, keys: Array, at: int) -> None:
    """In a loop over `keys`, ask for a later key's slot, and for the key in a nearer one's. For large tables."""
    nearer, later = min(at + _AHEAD, len(keys) - 1), min(at + 2 * _AHEAD, len(keys) - 1)
    prefetch(table.slots, _home_of(table, keys[np.uint64(later)]))
    prefetch(table.keys, table.slots[_home_of(table, keys[np.uint64(nearer)])])


@inlined
def _home_of(table: HashTable, key: Any) -> np.uint64:
    """Scale the hash's top half to the number of slots, which thus need not be a power of two."""
    return (np.uint64(key) * HASH_MULTIPLIER >> _HALF) * np.uint64(len(table.slots)) >> _HALF


@inlined
def _slot_of(table: HashTable, key: Any) -> np.uint64:
    """Return the key's slot, or the free one where it belongs.

    `min` makes one branch of the two tests, which goes the same way whether or not the key is there.
    """
    slot = _home_of(table, key)
    while min(np.uint64(table.slots[slot] - ABSENT), table.keys[table.slots[slot]] ^ np.uint64(key)) != 0:
        slot = slot + np.uint64(1) if slot + np.uint64(1) < np.uint64(len(table.slots)) else np.uint64(0)
    return slot


@lean_kernel
def _add_all(table: HashTable, keys: Array, size: int, numbers: Array) -> int:
    for at, key in enumerate(keys):
        fetch_ahead(table, keys, at)
        numbers[at] = add(table, key, size)
        size += numbers[at] == size
    return size


@lean_kernel
def _find_all(table: HashTable, keys: Array, numbers: Array) -> None:
    for at, key in enumerate(keys):
        fetch_ahead(table, keys, at)
        numbers[at] = find(table, key)


def _writable(keys: Array) -> Array:
    """A model's arrays are read-only, for which numba would compile a kernel a second time."""
    return keys if keys.flags.carray else keys.copy()

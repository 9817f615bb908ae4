import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from filterd.core.hash_table import ABSENT, add_all, emptied, empty_table, find_all, renumber, sparse_table_of, table_of
from filterd.core.hashing import HASH_MULTIPLIER

INVERSE = pow(int(HASH_MULTIPLIER), -1, 2**64)
# Small hashes crowd the first slot. Negative ones crowd the last, and wrap around to the first.
KEYS = st.integers(-12, 12).map(lambda hashed: hashed * INVERSE % 2**64) | st.integers(0, 2**64 - 1)


def array(keys):
    return np.array(keys, np.uint64)


@given(st.lists(KEYS), st.lists(KEYS), st.integers(1, 4))
def test_a_table_numbers_and_finds_keys_as_a_dict_does(keys, others, slots_a_key):
    known = {}
    table, numbers = table_of(array(keys), slots_a_key)
    assert numbers.tolist() == [known.setdefault(key, len(known)) for key in keys]
    assert table.keys[:-1].tolist() == list(known)
    for one in (table, sparse_table_of(array(list(known)))):
        assert find_all(one, array(keys + others)).tolist() == [known.get(key, ABSENT) for key in keys + others]


@given(st.lists(st.lists(KEYS)))
def test_keys_can_be_added_in_batches_until_the_room_is_used(batches):
    known, size = {}, 0
    table = empty_table(len({key for batch in batches for key in batch}), slots_a_key=1)
    for batch in batches:
        numbers, size = add_all(table, array(batch), size)
        assert numbers.tolist() == [known.setdefault(key, len(known)) for key in batch]
        assert size == len(known)


@njit
def chain(table, keys, earlier):
    reused = emptied(table, len(keys) + 1)
    for place, key in enumerate(keys):
        earlier[place] = renumber(reused, key, place)


@given(st.lists(st.lists(KEYS, max_size=50)))
def test_renumbering_chains_the_occurrences_of_a_key_since_the_table_was_emptied(batches):
    table = empty_table(50)
    for batch in batches:
        last, expected, earlier = {}, [], np.empty(len(batch), np.int64)
        for place, key in enumerate(batch):
            expected.append(last.get(key, ABSENT))
            last[key] = place
        chain(table, array(batch), earlier)
        assert earlier.tolist() == expected

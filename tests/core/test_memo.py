from filterd.core.memo import Memo


def asked_for(memo, keys):
    """Return the keys that had to be worked out."""
    asked = []

    def compute(missing):
        asked.extend(missing)
        return [key.upper() or None for key in missing]

    assert memo.get(keys, compute) == [key.upper() or None for key in keys]
    return asked


def test_each_value_is_worked_out_once_even_if_it_is_none():
    memo = Memo(1 << 20)
    assert asked_for(memo, ["a", "", "a"]) == ["a", ""]
    assert asked_for(memo, ["", "b", "a"]) == ["b"]


def test_it_stays_within_its_bytes_and_still_answers():
    memo, keys = Memo(10_000), [letter * 1000 for letter in "abcdefghij"]
    assert asked_for(memo, keys) == keys
    assert 5 <= len(asked_for(memo, keys)) < 10


def test_an_entry_that_could_never_fit_leaves_the_others():
    memo = Memo(1000)
    asked_for(memo, ["a", "b" * 1000])
    assert asked_for(memo, ["a", "b" * 1000]) == ["b" * 1000]

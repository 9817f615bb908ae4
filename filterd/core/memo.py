"""Remembering pure work, as each judgement makes a profile learn from nearly the same documents as the one before."""

from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from sys import getsizeof
from typing import Any, Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")

_MISSING = object()


class Memo(Generic[_Key, _Value]):
    """A value must follow from its key alone, so that no result depends on what is remembered. Threads may share it.

    Keys and values are strings, bytes, numbers, arrays that own their data, or tuples of such. Nobody may change
    them. Past `most_bytes`, it starts afresh.

    >>> memo = Memo(1 << 20)
    >>> memo.get(["a", "b", "a"], lambda keys: [key.upper() for key in keys])
    ['A', 'B', 'A']
    """

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._values: dict[_Key, _Value] = {}
        self._bytes = 0

    def get(self, keys: Sequence[_Key], compute: Callable[[list[_Key]], Sequence[_Value]]) -> list[_Value]:
        """Return each key's value. `compute` is given all the keys that are missing at once."""
        values: list[Any] = list(map(self._values.get, keys, repeat(_MISSING)))
        if places := [place for place, value in enumerate(values) if value is _MISSING]:
            missing = list(dict.fromkeys(keys[place] for place in places))
            new = dict(zip(missing, compute(missing), strict=True))
            for key, value in new.items():
                self._keep(key, value)
            for place in places:
                values[place] = new[keys[place]]
        return values

    def get_one(self, key: _Key, compute: Callable[[], _Value]) -> _Value:
        return self.get([key], lambda _: [compute()])[0]

    def _keep(self, key: _Key, value: _Value) -> None:
        size = _size_of(key) + _size_of(value)
        if size <= self._most_bytes:
            if self._bytes + size > self._most_bytes:
                self._values, self._bytes = {}, 0
            self._values[key] = value
            self._bytes += size


def _size_of(item: object) -> int:
    return getsizeof(item) + (sum(map(_size_of, item)) if isinstance(item, tuple) else 0)

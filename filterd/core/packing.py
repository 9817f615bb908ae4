"""Many profiles' small arrays, laid end to end for a kernel."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from filterd.core.kernel import Array


def bounds_of(sizes: Iterable[int]) -> Array:
    """Return where each part starts, and where the last ends.

    >>> bounds_of([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    return np.concatenate(([0], np.cumsum(np.fromiter(sizes, np.int64))))


def packed(parts: Sequence[bytes], dtype: DTypeLike) -> tuple[Array, Array]:
    """Return the parts as one array, and their bounds in it."""
    return np.frombuffer(b"".join(parts), dtype), bounds_of(map(len, parts)) // np.dtype(dtype).itemsize


def short_lists(items: Array, places: Array) -> list[list[Any]]:
    """Return a list of items for each row of `places`, which is padded with -1. No Python loop runs per row.

    >>> short_lists(np.array(["a", "b"], object), np.array([[1, 0], [-1, -1], [1, -1]]))
    [['b', 'a'], [], ['b']]
    """
    sizes = (places >= 0).sum(axis=1)
    lists = np.empty(len(places), object)
    for size in range(places.shape[1] + 1):
        rows = np.flatnonzero(sizes == size)
        lists[rows] = np.fromiter(items[places[rows, :size]].tolist(), object, len(rows))
    return lists.tolist()

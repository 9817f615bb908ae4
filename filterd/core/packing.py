"""Runs of items that are laid end to end, such as many profiles' small arrays."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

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


def grouped(items: Array, numbers: Array) -> Iterator[tuple[int, Array]]:
    """Each item has a small number. Yield each number that occurs, with its items in their order.

    >>> list(grouped(np.array([7, 8, 9]), np.array([2, 0, 2])))
    [(0, array([8])), (2, array([7, 9]))]
    """
    items = items[numbers.argsort(kind="stable")]
    for number, (start, end) in enumerate(pairwise([0, *np.bincount(numbers).cumsum().tolist()])):
        if start < end:
            yield number, items[start:end]


def concatenated(parts: Sequence[Array], dtype: DTypeLike) -> tuple[Array, Array]:
    """Like `packed`, for arrays."""
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="no"), bounds_of(map(len, parts))


def ranges_within(costs: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of runs of items that each fit the budget, or are one item.

    >>> list(ranges_within(np.array([2, 3, 9, 1]), 5))
    [(0, 2), (2, 3), (3, 4)]
    """
    start, totals = 0, costs.cumsum()
    while start < len(costs):
        end = max(int(totals.searchsorted(totals[start] - costs[start] + budget, side="right")), start + 1)
        yield start, end
        start = end


def spread_runs(starts: Array, sizes: Array) -> tuple[Array, Array]:
    """Return, for every place in some runs, the run's number and that place.

    >>> spread_runs(np.array([7, 2]), np.array([2, 1]))
    (array([0, 0, 1]), array([7, 8, 2]))
    """
    runs = np.arange(len(starts)).repeat(sizes)
    return runs, np.arange(len(runs)) + (starts - sizes.cumsum() + sizes)[runs]

"""Cutting work into steps, so that memory follows neither the size of the input nor its number of matches."""

from collections.abc import Iterator, Sequence

import numpy as np

from filterd.kernel import Array
from filterd.records import Document

BATCH_CHARACTERS = 1 << 21
"""Of titles and texts that are tokenised together. Work arrays take some tens of bytes for each."""

BATCH_PAIRS = 400_000
"""Of a document and a profile, held as numbers. So many still stay in the CPU's cache."""

STEP_MATCHES = 20_000
"""That are made into objects together, at about a kilobyte each."""


def within(costs: Array, budget: int) -> int:
    """Return how many leading items the budget pays for. The first is taken whatever it costs.

    >>> within(np.array([2, 3, 1]), 5), within(np.array([9, 1]), 5)
    (2, 1)
    """
    return min(max(int(np.searchsorted(np.cumsum(costs), budget, side="right")), 1), len(costs))


def ranges_within(costs: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of runs of items that each fit the budget, or are one item.

    >>> list(ranges_within(np.array([2, 3, 9, 1]), 5))
    [(0, 2), (2, 3), (3, 4)]
    """
    start = 0
    while start < len(costs):
        end = start + within(costs[start:], budget)
        yield start, end
        start = end


def characters(documents: Sequence[Document]) -> Array:
    return np.array([len(document.title) + len(document.text) for document in documents], np.int64)

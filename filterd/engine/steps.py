"""Cutting work into steps, so that memory follows neither the size of the input nor its number of matches."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document

BATCH_CHARACTERS = 1 << 21
"""Of titles, texts and, if rules read it, metadata, that are tokenised together. Each takes some tens of bytes."""

BATCH_PAIRS = 400_000
"""Of a document and a profile, held as numbers. So many still stay in the CPU's cache."""

STEP_MATCHES = 20_000
"""That are made into objects together. One with a long title counts as several, as each writes the title out."""

CHARACTERS_A_MATCH = 500


def ranges_within(costs: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of runs of items that each fit the budget, or are one item.

    >>> list(ranges_within(np.array([2, 3, 9, 1]), 5))
    [(0, 2), (2, 3), (3, 4)]
    """
    start = 0
    while start < len(costs):
        end = start + max(int(np.searchsorted(np.cumsum(costs[start:]), budget, side="right")), 1)
        yield start, end
        start = end


def leading_batch(documents: Sequence[Document], with_metadata: bool) -> Sequence[Document]:
    """Return the first documents that fit in BATCH_CHARACTERS, or the first alone."""
    if not with_metadata and _characters(documents) <= BATCH_CHARACTERS:
        return documents  # as it nearly always does
    size = 0
    for count, document in enumerate(documents):
        size += len(document.title) + len(document.text) + (len(repr(document.meta)) if with_metadata else 0)
        if size > BATCH_CHARACTERS and count:
            return documents[:count]
    return documents


def _characters(documents: Sequence[Document]) -> int:
    return sum(sum(map(len, map(attrgetter(field), documents))) for field in ("title", "text"))

"""Cutting work into steps, so that memory follows neither the size of the input nor its number of matches."""

from collections.abc import Iterator

from filterd.core.kernel import Array
from filterd.documents.columns.batch import Documents

BATCH_CHARACTERS = 1 << 21
"""Of titles, texts and, if rules read it, metadata, that are tokenised together. Each takes some tens of bytes."""

BATCH_PAIRS = 400_000
"""Of a document and a profile, held as numbers. So many still stay in the CPU's cache."""

STEP_MATCHES = 20_000
"""That are explained and written together. One with a long title counts as several, as each writes the title out."""

CHARACTERS_A_MATCH = 500


def ranges_within(costs: Array, budget: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of runs of items that each fit the budget, or are one item.

    >>> import numpy as np
    >>> list(ranges_within(np.array([2, 3, 9, 1]), 5))
    [(0, 2), (2, 3), (3, 4)]
    """
    start, totals = 0, costs.cumsum()
    while start < len(costs):
        end = max(int(totals.searchsorted(totals[start] - costs[start] + budget, side="right")), start + 1)
        yield start, end
        start = end


def leading_batch(documents: Documents, with_metadata: bool) -> Documents:
    """Return the first documents that fit in BATCH_CHARACTERS, or the first alone."""
    lengths = documents.lengths()
    if with_metadata:
        lengths += [len(repr(document.meta)) for document in documents]
    return documents[: next(ranges_within(lengths, BATCH_CHARACTERS))[1]]

"""Cutting work into steps, so that memory follows neither the size of the input nor its number of matches."""

from collections.abc import Sequence

import numpy as np

from filterd.core.kernel import Array
from filterd.core.packing import ranges_within
from filterd.core.records import Document

BATCH_CHARACTERS = 1 << 22
"""Of titles, texts and, if rules read it, metadata, that are tokenised together. Each takes some tens of bytes."""

BATCH_DOCUMENTS = 4000

BATCH_PAIRS = 400_000
"""Of a document and a profile, held as numbers. A search stops soon after so many."""

STEP_MATCHES = 20_000
"""That are explained and written together. One with a long title counts as several, as each writes the title out."""

CHARACTERS_A_MATCH = 500


def characters_of(documents: Sequence[Document]) -> Array:
    """Return the length of each document's title and text."""
    return np.array([len(document.title) + len(document.text) for document in documents], np.int64)


def leading_batch(documents: Sequence[Document], with_metadata: bool) -> Sequence[Document]:
    """Return the first documents that fit in BATCH_CHARACTERS, or the first alone."""
    lengths = characters_of(documents)
    if with_metadata:
        lengths += [len(repr(document.meta)) for document in documents]
    return documents[: next(ranges_within(lengths, BATCH_CHARACTERS))[1]]

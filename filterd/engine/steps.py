"""Cutting work into steps, so that memory follows neither the size of the input nor its number of matches."""

from filterd.core.packing import ranges_within
from filterd.documents.columns.batch import Documents

BATCH_CHARACTERS = 1 << 22
"""Of titles, texts and, if rules read it, metadata, that are tokenised together. Each takes some tens of bytes."""

BATCH_DOCUMENTS = 4000

BATCH_PAIRS = 400_000
"""Of a document and a profile, held as numbers. A search stops soon after so many."""

STEP_MATCHES = 20_000
"""That are explained and written together. One with a long title counts as several, as each writes the title out."""

CHARACTERS_A_MATCH = 500


def leading_batch(documents: Documents, with_metadata: bool) -> Documents:
    """Return the first documents that fit in BATCH_CHARACTERS, or the first alone."""
    lengths = documents.lengths()
    if with_metadata:
        lengths += [len(repr(document.meta)) for document in documents]
    return documents[: next(ranges_within(lengths, BATCH_CHARACTERS))[1]]

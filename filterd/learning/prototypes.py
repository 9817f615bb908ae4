"""Choosing a profile's prototypes among its relevant documents."""

import random
from collections.abc import Sequence

from filterd.core.records import Document
from filterd.model.arrays import Weibull
from filterd.model.schema import Prototype
from filterd.signals.batch import Batch
from filterd.signals.visa.histogram import histograms

PROTOTYPES = 13  # a topic, as in Visa's word-level run


def sample(documents: Sequence[Document], size: int) -> list[Document]:
    """Return a seeded random sample, in the documents' order."""
    chosen = random.Random(0).sample(range(len(documents)), min(size, len(documents)))
    return [documents[place] for place in sorted(chosen)]


def prototypes_of(documents: Sequence[Document], weibull: Weibull) -> list[Prototype]:
    batch = Batch(documents, weibull)
    return [
        Prototype(document.id, cells, vector.astype("<f4").tobytes())
        for document, cells, vector in zip(documents, histograms(batch.tokens, batch.bins), batch.slants, strict=True)
        if cells
    ]

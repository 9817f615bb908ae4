"""The `histogram` and `slant` signals: a document's cosine to the nearest of a profile's prototypes."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import compress

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from filterd.core.columns import Column, objects
from filterd.core.kernel import Array
from filterd.model.methods import MethodTraits
from filterd.model.schema import Prototype, Scoring
from filterd.profiles.profile import Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Examples, Pairs, Signal, WhyColumns
from filterd.signals.terms.nearest import prototype_terms
from filterd.signals.terms.vectors import Vectors
from filterd.signals.visa import histogram, slant

PROTOTYPES = 13  # a topic, as in Visa's word-level run


def prototypes_of(batch: TokenisedBatch) -> list[Prototype]:
    """Return one for each document that is not empty."""
    histograms = histogram.histograms(batch.tokens, batch.bins)
    return [
        Prototype(document.id, cells, vector.astype("<f4").tobytes())
        for document, cells, vector in zip(batch.documents, histograms, batch.slants, strict=True)
        if cells
    ]


def with_prototypes(scoring: Scoring, batch: TokenisedBatch, vectors: Vectors) -> Scoring:
    """Add the batch's documents as prototypes. If the scoring keeps prototypes' terms, they come from `vectors`."""
    prototypes = scoring.prototypes + prototypes_of(batch)
    if scoring.prototype_terms is UNSET:
        return replace(scoring, prototypes=prototypes)
    terms = compress(prototype_terms(scoring, vectors), np.diff(batch.tokens.bounds[::2]))
    return replace(scoring, prototypes=prototypes, prototype_terms=[*scoring.prototype_terms, *terms])


class _PrototypeSignal(Signal):
    @classmethod
    def explains(cls, method: MethodTraits) -> bool:
        return method.prototype_signal == cls.name

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        self._ids = objects(one.id for scoring in scorings for one in scoring.prototypes)

    def values(self, batch: TokenisedBatch, pairs: Pairs) -> Array:
        return self._nearest(batch, pairs)[0]

    def explain(self, batch: TokenisedBatch, pairs: Pairs, why: WhyColumns) -> None:
        why.prototype = Column.of(self._ids, self._nearest(batch, pairs)[1])

    @abstractmethod
    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        """Return each pair's best cosine, and the number of the prototype that has it, or -1."""


class HistogramSignal(_PrototypeSignal):
    name = "histogram"

    @classmethod
    def learn(cls, scoring: Scoring, examples: Examples) -> Scoring:
        emptied = replace(scoring, prototypes=[], prototype_terms=UNSET if scoring.prototype_terms is UNSET else [])
        return cls.extend(emptied, examples)

    @classmethod
    def extend(cls, scoring: Scoring, examples: Examples) -> Scoring:
        batch = examples.corpus.batch.like(examples.at_most(PROTOTYPES))
        return with_prototypes(scoring, batch, batch.vectors)

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        super().__init__(scorings, settings)
        self._table = histogram.build_table([[one.histogram for one in scoring.prototypes] for scoring in scorings])

    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        return histogram.nearest(self._table, batch.tokens, batch.bins, *pairs)


class SlantSignal(_PrototypeSignal):
    """It learns nothing itself: the prototypes that `histogram` chooses carry their Slant vectors too."""

    name = "slant"

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        super().__init__(scorings, settings)
        self._table = slant.build_table([[one.slant for one in scoring.prototypes] for scoring in scorings])

    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        return slant.nearest(self._table, batch.slants, *pairs)

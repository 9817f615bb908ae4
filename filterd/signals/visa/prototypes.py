"""The `histogram` and `slant` signals: a document's cosine to the nearest of a profile's prototypes."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.model.arrays import Weibull
from filterd.model.methods import MethodTraits
from filterd.model.schema import Prototype, Scoring
from filterd.profiles.profile import Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Examples, Pairs, Signal, WhyColumns
from filterd.signals.visa import histogram, slant

PROTOTYPES = 13  # a topic, as in Visa's word-level run


def prototypes_of(documents: Sequence[Document], weibull: Weibull) -> list[Prototype]:
    batch = TokenisedBatch(documents, weibull)
    histograms = histogram.histograms(batch.tokens, batch.bins)
    return [
        Prototype(document.id, cells, vector.astype("<f4").tobytes())
        for document, cells, vector in zip(documents, histograms, batch.slants, strict=True)
        if cells
    ]


class _PrototypeSignal(Signal):
    @classmethod
    def explains(cls, method: MethodTraits) -> bool:
        return method.prototype_signal == cls.name

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        self._ids = np.array([*(one.id for own in scorings for one in own.prototypes), None], object)

    def values(self, batch: TokenisedBatch, pairs: Pairs) -> Array:
        return self._nearest(batch, pairs)[0]

    def explain(self, batch: TokenisedBatch, pairs: Pairs, why: WhyColumns) -> None:
        why.prototypes = self._ids[self._nearest(batch, pairs)[1]].tolist()

    @abstractmethod
    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        """Return each pair's best cosine, and the number of the prototype that has it, or -1."""


class HistogramSignal(_PrototypeSignal):
    name = "histogram"

    @classmethod
    def learn(cls, scoring: Scoring, examples: Examples) -> Scoring:
        return cls.extend(replace(scoring, prototypes=[]), examples)

    @classmethod
    def extend(cls, scoring: Scoring, examples: Examples) -> Scoring:
        new = prototypes_of(examples.at_most(PROTOTYPES), examples.corpus.batch.weibull)
        return replace(scoring, prototypes=scoring.prototypes + new)

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        super().__init__(scorings, settings)
        self._table = histogram.build_table([[one.histogram for one in own.prototypes] for own in scorings])

    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        return histogram.nearest(self._table, batch.tokens, batch.bins, *pairs)


class SlantSignal(_PrototypeSignal):
    """It learns nothing itself: the prototypes that `histogram` chooses carry their Slant vectors too."""

    name = "slant"

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        super().__init__(scorings, settings)
        self._table = slant.build_table([[one.slant for one in own.prototypes] for own in scorings])

    def _nearest(self, batch: TokenisedBatch, pairs: Pairs) -> tuple[Array, Array]:
        return slant.nearest(self._table, batch.slants, *pairs)

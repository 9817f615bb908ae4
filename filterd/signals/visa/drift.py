"""How far a sample of the stream is from the background, by Visa's word histogram and Slant vector."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.model.arrays import Weibull
from filterd.signals.batch import TokenisedBatch
from filterd.signals.visa.quantiser import BINS


class Drift(NamedTuple):
    words: float  # the Jensen-Shannon divergence of the mean word histograms, in bits
    sentences: float  # the distance of the mean Slant vectors, in standard deviations of the background's vectors
    outliers: float  # the share of documents whose words are less likely than those of 99% of the background


# Chosen with `python -m benchmarks.drift train`.
LIMITS = Drift(words=0.05, sentences=0.25, outliers=0.05)
SAMPLE_SIZE = 1000
LEAST_DOCUMENTS = 500  # on either side; with fewer, chance alone comes near the limits

_TITLE_CHARACTERS, _TEXT_CHARACTERS = 200, 2000
_OUTLIER_QUANTILE = 0.99
_SMOOTHING = 0.5  # words added to each bin
_LEAST_SPREAD = 0.05  # documents made from one template have next to none


def opening(document: Document) -> Document:
    """Keep the part of a document that is compared, so that its length bounds neither time nor memory."""
    return Document("", document.title[:_TITLE_CHARACTERS], document.text[:_TEXT_CHARACTERS])


class _BinnedWords(NamedTuple):
    """The words of the documents that have any."""

    bins: Array  # by word
    owners: Array  # by word
    lengths: Array  # by document
    slants: Array  # by document

    @classmethod
    def of(cls, documents: Sequence[Document], weibull: Weibull) -> "_BinnedWords":
        batch = TokenisedBatch(list(map(opening, documents)), weibull)
        lengths = np.diff(batch.tokens.bounds[::2])
        kept = np.flatnonzero(lengths)
        owners = np.repeat(np.arange(len(kept)), lengths[kept])
        return cls(batch.bins.astype(np.int64), owners, lengths[kept], batch.slants[kept])

    def histogram(self) -> Array:
        """Every document weighs the same, however long it is."""
        return np.bincount(self.bins, 1 / self.lengths[self.owners], BINS) / len(self.lengths)

    def means(self, by_word: Array) -> Array:
        means: Array = np.bincount(self.owners, by_word) / self.lengths
        return means


class Baseline:
    """What a background is like. Make one with `of`."""

    def __init__(self, words: _BinnedWords, weibull: Weibull) -> None:
        self._weibull = weibull
        self._histogram = words.histogram()
        self._slant = words.slants.mean(axis=0)
        self._spread = max(float(np.sqrt(words.slants.var(axis=0).sum())), _LEAST_SPREAD)
        counts = np.bincount(words.bins, minlength=BINS) + _SMOOTHING
        self._bits = -np.log2(counts / counts.sum())
        # A document of the stream is not in the counts, so each of the background is left out of them in its turn.
        _, cells, in_document = np.unique(words.owners * BINS + words.bins, return_inverse=True, return_counts=True)
        shares = (counts[words.bins] - in_document[cells]) / (counts.sum() - words.lengths[words.owners])
        self._outlier_bits = np.quantile(words.means(-np.log2(shares)), _OUTLIER_QUANTILE)

    @classmethod
    def of(cls, background: Sequence[Document], weibull: Weibull) -> "Baseline | None":
        """Return None if the background is too small to compare anything with."""
        words = _enough_words(background, weibull)
        return cls(words, weibull) if words else None

    def drift(self, sample: Sequence[Document]) -> Drift | None:
        """Return None if the sample is too small to tell."""
        if (words := _enough_words(sample, self._weibull)) is None:
            return None
        return Drift(
            _divergence(words.histogram(), self._histogram),
            float(np.linalg.norm(words.slants.mean(axis=0) - self._slant)) / self._spread,
            float(np.mean(words.means(self._bits[words.bins]) > self._outlier_bits)),
        )


def _enough_words(documents: Sequence[Document], weibull: Weibull) -> _BinnedWords | None:
    if len(documents) < LEAST_DOCUMENTS:
        return None
    words = _BinnedWords.of(documents, weibull)
    return words if len(words.lengths) >= LEAST_DOCUMENTS else None


def _divergence(first: Array, second: Array) -> float:
    """Return the Jensen-Shannon divergence of two distributions, from 0 to 1.

    >>> _divergence(np.array([1.0, 0.0]), np.array([0.0, 1.0]))
    1.0
    """
    middle = (first + second) / 2
    return sum(float(side[side > 0] @ np.log2(side[side > 0] / middle[side > 0])) for side in (first, second)) / 2

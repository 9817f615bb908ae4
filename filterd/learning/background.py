"""Unlabelled documents like the stream's, indexed so that a profile can be tried on all of them at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.collection import Collection
from filterd.learning.common_words import common_terms
from filterd.learning.evidence import idfs
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring
from filterd.text.languages import language_of


class Background(Collection):
    """It may be empty."""

    @cached_property
    def pivot(self) -> float:
        return parameters.BACKGROUND_PIVOT * self.typical_squared_norm

    @cached_property
    def language(self) -> str | None:
        return language_of(self.batch.tokens)

    def idfs(self, terms: Array) -> Array:
        """Return each term's IDF, scaled so that a usual document's weighted row has length 1."""
        return self._unscaled_idfs(terms) / self._row_length

    def frequencies(self, terms: Array) -> Array:
        return matrix.counts_in(self.vocabulary, terms)

    def means(self, terms: Array) -> Array:
        """Return each term's mean value in a document."""
        means: Array = self._means[matrix.numbers_in(self.vocabulary, terms)]
        return means

    def scores(self, terms: Array, weights: Array) -> Array:
        """Return every document's `terms` signal."""
        return matrix.combine_rows(self._postings, matrix.numbers_in(self.vocabulary, terms), weights, len(self))

    def scores_with_pivot(self, terms: Array, weights: Array, pivot: float) -> Array:
        squared_norms = self.batch.vectors.squared_norms
        scores: Array = self.scores(terms, weights) * np.sqrt((squared_norms + self.pivot) / (squared_norms + pivot))
        return scores

    def margins(self, scoring: Scoring) -> Array:
        """Return every document's bias and `terms` signal."""
        weights = np.frombuffer(scoring.weights, "<f4").astype(np.float64)
        return scoring.bias + self.scores_with_pivot(np.frombuffer(scoring.terms, "<u8"), weights, scoring.pivot)

    def other_than(self, documents: Sequence[Document]) -> Array:
        """Mark the background's documents whose text is not among these."""
        other = np.ones(len(self) + 1, np.bool_)
        other[self.places_of(documents)] = False
        return other[:-1]

    def places_of(self, documents: Sequence[Document]) -> Array:
        """Return where the background has each document's text, or -1."""
        return np.array([self._places.get((document.title, document.text), -1) for document in documents], np.int64)

    def _unscaled_idfs(self, terms: Array) -> Array:
        imagined = parameters.IDF_PRIOR_DOCUMENTS * parameters.COMMON_WORD_SHARE * matrix.counts_in(self._common, terms)
        return idfs(terms, self.frequencies(terms) + imagined, len(self) + parameters.IDF_PRIOR_DOCUMENTS)

    @cached_property
    def _common(self) -> matrix.Vocabulary:
        return matrix.vocabulary_of(common_terms())

    @cached_property
    def _places(self) -> dict[tuple[str, str], int]:
        return {(document.title, document.text): place for place, document in enumerate(self.documents)}

    @cached_property
    def _postings(self) -> matrix.Matrix:
        rows = matrix.project(self.batch.vectors, np.arange(len(self)), self.vocabulary, self.pivot)
        return matrix.transpose(rows, len(self.vocabulary.terms))

    @cached_property
    def _means(self) -> Array:
        """With a zero at the end, for the terms that the vocabulary numbers -1."""
        return np.append(matrix.times(self._postings, np.full(len(self), 1 / max(1, len(self)))), 0)

    @cached_property
    def _row_length(self) -> float:
        if not len(self.vocabulary.terms):
            return parameters.USUAL_ROW_NORM
        squares = matrix.times(matrix.squared(self._postings), np.ones(len(self)))
        return float(np.sqrt(np.sum(squares * self._unscaled_idfs(self.vocabulary.terms) ** 2) / len(self)))

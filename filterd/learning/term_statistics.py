"""A collection's terms with their statistics and postings, laid out for the look-ups that every judgement makes."""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning import parameters
from filterd.learning.common_words import common_terms
from filterd.learning.evidence import idfs
from filterd.learning.solvers import matrix
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, WORD_TERM, Vectors

_UNSEEN = np.array([PAIR_TERM, WORD_TERM], np.uint64)  # stand for all the terms that the table lacks, as -2 and -1


class TermTable:
    """Terms are numbered in ascending order, which is a profile's, so that its look-ups run through memory in order."""

    def __init__(self, vectors: Vectors, pivot: float) -> None:
        self.documents, seen = len(vectors.squared_norms), matrix.vocabulary_of(vectors.terms)
        self._vocabulary = matrix.quick_vocabulary_of(np.sort(np.concatenate((seen.terms, common_terms()))))
        terms = np.concatenate((self._vocabulary.terms, _UNSEEN))
        rows = matrix.project(vectors, np.arange(self.documents), self._vocabulary, pivot)
        self.postings = matrix.transpose(rows, len(terms))
        self.frequencies = np.diff(self.postings.bounds)
        self.means = matrix.times(self.postings, np.full(self.documents, 1 / max(1, self.documents)))

        imagined = np.zeros(len(terms))
        imagined[self.look_up(common_terms()).numbers] = parameters.IDF_PRIOR_DOCUMENTS * parameters.COMMON_WORD_SHARE
        self.idfs = idfs(terms, self.frequencies + imagined, self.documents + parameters.IDF_PRIOR_DOCUMENTS)
        self.idfs /= self._row_length(self.look_up(seen.terms).numbers)

    def look_up(self, terms: Array) -> "TermStatistics":
        numbers = matrix.numbers_in(self._vocabulary, terms)
        numbers -= (numbers < 0) & (terms.astype(np.uint8) & np.uint8(KIND_MASK) == PAIR_TERM)
        return TermStatistics(self, numbers)

    def _row_length(self, seen: Array) -> float:
        """Return the length of a usual document's row, once it is weighted by IDF."""
        if not len(seen):
            return parameters.USUAL_ROW_NORM
        squares = matrix.times(matrix.squared(self.postings), np.ones(self.documents))
        return float(np.sqrt(np.sum(squares[seen] * self.idfs[seen] ** 2) / self.documents))


class TermStatistics(NamedTuple):
    """What the collection says of some terms, which it need not have."""

    table: TermTable
    numbers: Array  # of the terms there

    def frequencies(self) -> Array:
        return self.table.frequencies.take(self.numbers)

    def idfs(self) -> Array:
        """Return each term's IDF, scaled so that a usual document's weighted row has length 1."""
        return self.table.idfs.take(self.numbers)

    def means(self) -> Array:
        """Return each term's mean value in a document."""
        return self.table.means.take(self.numbers)

    def scores(self, weights: Array) -> Array:
        """Return every document's `terms` signal."""
        return matrix.combine_rows(self.table.postings, self.numbers, weights, self.table.documents)

"""Unlabelled documents like the stream's, indexed so that a profile can be tried on all of them at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from filterd.core.kernel import Array
from filterd.core.memo import Memo
from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.collection import Collection
from filterd.learning.term_statistics import TermStatistics, TermTable
from filterd.learning.vectoriser import Content, Vectoriser, contents_of
from filterd.signals.terms.vectors import Vectors
from filterd.text.languages import language_of

_REMEMBERED_BYTES = 32 << 20


class Background(Collection):
    """It may be empty."""

    @cached_property
    def pivot(self) -> float:
        return parameters.BACKGROUND_PIVOT * self.typical_squared_norm

    @cached_property
    def language(self) -> str | None:
        return language_of(self.batch.tokens)

    @cached_property
    def readings(self) -> Memo[tuple[bytes, str, str], bytes]:
        """What profiles have made of judged documents, by a digest of the profile and the document's content."""
        return Memo(_REMEMBERED_BYTES)

    def vectors_of(self, documents: Sequence[Document]) -> Vectors:
        """Return other documents' vectors, without their tokens."""
        return self._vectoriser.vectors(documents)

    def look_up(self, terms: Array) -> TermStatistics:
        """Find terms once, for several statistics."""
        return self._table.look_up(terms)

    def idfs(self, terms: Array) -> Array:
        return self.look_up(terms).idfs()

    def frequencies(self, terms: Array) -> Array:
        return self.look_up(terms).frequencies()

    def means(self, terms: Array) -> Array:
        return self.look_up(terms).means()

    def scores(self, terms: Array, weights: Array) -> Array:
        return self.look_up(terms).scores(weights)

    def scores_with_pivot(self, terms: Array, weights: Array, pivot: float) -> Array:
        squared_norms = self.batch.vectors.squared_norms
        scores: Array = self.scores(terms, weights) * np.sqrt((squared_norms + self.pivot) / (squared_norms + pivot))
        return scores

    def other_than(self, documents: Sequence[Document]) -> Array:
        """Mark the background's documents whose text is not among these."""
        other = np.ones(len(self) + 1, np.bool_)
        other[self.places_of(documents)] = False
        return other[:-1]

    def places_of(self, documents: Sequence[Document]) -> Array:
        """Return where the background has each document's text, or -1."""
        return np.array([self._places.get(content, -1) for content in contents_of(documents)], np.int64)

    @cached_property
    def _vectoriser(self) -> Vectoriser:
        return Vectoriser(self.batch.folding)

    @cached_property
    def _table(self) -> TermTable:
        return TermTable(self.batch.vectors, self.pivot)

    @cached_property
    def _places(self) -> dict[Content, int]:
        return {content: place for place, content in enumerate(contents_of(self.documents))}

"""The peer that has only a topic's text: Okapi BM25, with the Snowball stemmer and a stop list."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from benchmarks.peers import features
from filterd.api import Document

# The textbook values. Cranfield has no training set on which to choose others.
K1 = 1.2
B = 0.75


class Bm25:
    """Scores any documents for fixed queries, by the statistics of a background. The IDF is Lucene's.

    A query's word counts even if the background lacks it. `stem` replaces the Snowball stemmer.
    """

    def __init__(
        self, queries: Mapping[str, str], background: Sequence[Document], stem: Callable[[str], str] | None = None
    ) -> None:
        self._stem = cache(stem or _snowball())
        self._names = list(queries)
        asked = [Document(name, text=text) for name, text in queries.items()]
        terms = sorted({term for query in asked for term in self._terms(query)})
        self._columns = {term: column for column, term in enumerate(terms)}
        counts, lengths = self._counts(background)
        frequencies = np.bincount(counts.indices, minlength=len(terms))
        idf = np.log(1 + (len(background) - frequencies + 0.5) / (frequencies + 0.5))
        self._query_weights = self._counts(asked)[0].toarray() * idf
        self._mean_length = lengths.mean()

    def scores(self, documents: Sequence[Document]) -> dict[str, np.ndarray]:
        """Return each query's score for every document."""
        counts, lengths = self._counts(documents)
        cells = counts.tocoo()
        saturation = K1 * (1 - B + B * lengths / self._mean_length)
        cells.data = cells.data * (K1 + 1) / (cells.data + saturation[cells.row])
        return dict(zip(self._names, self._query_weights @ cells.T, strict=True))

    def _terms(self, document: Document) -> list[str]:
        return [self._stem(word) for word in features.words(document) if word not in ENGLISH_STOP_WORDS]

    def _counts(self, documents: Sequence[Document]) -> tuple[sparse.csr_matrix, np.ndarray]:
        """Return a row of counts of the queries' terms for each document, and the documents' whole lengths."""
        columns, ends, lengths = [], [0], []
        for terms in map(self._terms, documents):
            columns += [self._columns[term] for term in terms if term in self._columns]
            ends.append(len(columns))
            lengths.append(len(terms))
        counts = sparse.csr_matrix((np.ones(len(columns)), columns, ends), (len(documents), len(self._columns)))
        counts.sum_duplicates()
        return counts, np.array(lengths)


def scores(queries: Mapping[str, str], documents: Sequence[Document]) -> dict[str, np.ndarray]:
    """Return each query's score for every document of a collection, by that collection's statistics."""
    return Bm25(queries, documents).scores(documents)


def _snowball() -> Callable[[str], str]:
    from snowballstemmer import stemmer

    return stemmer("english").stemWord

"""The peer that has only a topic's text: Okapi BM25, with the Snowball stemmer and a stop list."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

from benchmarks.peers import features
from filterd.api import Document

# The textbook values. Cranfield has no training set on which to choose others.
K1 = 1.2
B = 0.75


def scores(queries: Mapping[str, str], documents: Sequence[Document]) -> dict[str, np.ndarray]:
    """Return each query's score for every document."""
    from snowballstemmer import stemmer

    stem = cache(stemmer("english").stemWord)
    vectoriser = CountVectorizer(
        analyzer=lambda document: [stem(word) for word in features.words(document) if word not in ENGLISH_STOP_WORDS]
    )
    weights = term_weights(vectoriser.fit_transform(documents))
    asked = vectoriser.transform([Document(name, text=text) for name, text in queries.items()])
    return dict(zip(queries, (asked @ weights.T).toarray(), strict=True))


def term_weights(counts):
    """Turn a sparse matrix of counts, with a row for each document, into BM25's weights. The IDF is Lucene's."""
    cells = counts.tocoo().astype(float)
    lengths, frequencies = np.asarray(counts.sum(axis=1)).ravel(), np.bincount(cells.col)
    idf = np.log(1 + (len(lengths) - frequencies + 0.5) / (frequencies + 0.5))
    saturation = K1 * (1 - B + B * lengths / lengths.mean())
    cells.data = idf[cells.col] * cells.data * (K1 + 1) / (cells.data + saturation[cells.row])
    return cells.tocsr()

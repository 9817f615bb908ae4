"""Peers that learn from a labelled set: one linear SVM for each topic."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks.corpora import Task
from benchmarks.peers import features
from benchmarks.peers.scores import Measures, measures_of_scores
from filterd.api import Document


@dataclass(frozen=True)
class StockSvm:
    """LinearSVC with balanced classes, on the tf-idf of words, as scikit-learn sets them."""

    def measure(self, task: Task) -> Measures:
        vectoriser = TfidfVectorizer(analyzer=features.words)
        known, stream = vectoriser.fit_transform(task.known), vectoriser.transform(task.stream)
        svm = LinearSVC(class_weight="balanced", max_iter=10_000, random_state=0)
        margins = {topic: svm.fit(known, _labels(task.known, topic)).decision_function(stream) for topic in task.qrels}
        return measures_of_scores(task, margins, threshold=0)


@dataclass(frozen=True)
class TunedSvm:
    """LinearSVC on the tf-idf of words, prefixes and pairs, times each topic's relevance frequency (rf)."""

    cost: float = 1.0  # the SVM's C
    class_weight: str | None = "balanced"
    threshold: float = -0.3

    def measure(self, task: Task) -> Measures:
        vectoriser = TfidfVectorizer(analyzer=features.words_prefixes_and_pairs, min_df=2, sublinear_tf=True)
        known, stream = vectoriser.fit_transform(task.known), vectoriser.transform(task.stream)
        svm = LinearSVC(C=self.cost, class_weight=self.class_weight, tol=0.01, random_state=0)
        presence, margins = known.sign().T, {}
        for topic in task.qrels:
            relevant = _labels(task.known, topic)
            weights = np.log2(2 + (presence @ relevant) / np.maximum(presence @ ~relevant, 1))
            margins[topic] = svm.fit(_weighted(known, weights), relevant).decision_function(_weighted(stream, weights))
        return measures_of_scores(task, margins, self.threshold)


def _labels(documents: Sequence[Document], topic: str) -> np.ndarray:
    return np.array([topic in document.topics for document in documents])


def _weighted(rows, weights: np.ndarray):
    weighted = rows.copy()
    weighted.data *= weights[rows.indices]
    return normalize(weighted, copy=False)

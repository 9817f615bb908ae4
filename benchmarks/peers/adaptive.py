"""Peers that start from three examples and a background, and learn the judgements of only what they deliver."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix, vstack
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.corpora import Task
from benchmarks.peers import features
from benchmarks.peers.scores import Measures
from filterd import api

_SCORED_AT_ONCE = 200
_REFIT_GROWTH = 1.05
"""A profile is refitted when its judgements have grown by this factor, and so after each of the first twenty."""

Filter = tuple[np.ndarray, float]
"""Term weights, and the score above which a document is delivered."""


class AdaptivePeer(ABC):
    prefixes_and_pairs: bool

    @abstractmethod
    def fit(self, examples: csr_matrix, background: csr_matrix, judged: csr_matrix, relevant: np.ndarray) -> Filter:
        """Fit one topic. `relevant` has the judgement of each row of `judged`, in the order of delivery."""

    def measure(self, task: Task) -> Measures:
        analyser = features.words_prefixes_and_pairs if self.prefixes_and_pairs else features.words
        vectoriser = TfidfVectorizer(analyzer=analyser, min_df=2, sublinear_tf=True)
        background, stream = vectoriser.fit_transform(task.known), vectoriser.transform(task.stream)
        run = {}
        for topic, grades in task.qrels.items():
            examples = vectoriser.transform([one for one in task.examples if topic in one.topics])
            relevant = np.array([grades.get(document.id, 0) > 0 for document in task.stream])
            run[topic] = {task.stream[at].id: 1.0 for at in self.deliveries(examples, background, stream, relevant)}
        return api.evaluate(task.qrels, run).overall

    def deliveries(
        self, examples: csr_matrix, background: csr_matrix, stream: csr_matrix, relevant: np.ndarray
    ) -> list[int]:
        """Go through the stream in order, and return the rows that are delivered."""
        delivered: list[int] = []
        while True:
            known = len(delivered)
            weights, threshold = self.fit(examples, background, stream[delivered], relevant[delivered])
            for row in _rows_above(stream, delivered[-1] + 1 if delivered else 0, weights, threshold):
                delivered.append(row)
                if len(delivered) >= known * _REFIT_GROWTH:
                    break
            else:
                return delivered


def _rows_above(stream: csr_matrix, first: int, weights: np.ndarray, threshold: float) -> Iterator[int]:
    for start in range(first, stream.shape[0], _SCORED_AT_ONCE):
        yield from (start + np.flatnonzero(stream[start : start + _SCORED_AT_ONCE] @ weights > threshold)).tolist()


@dataclass(frozen=True)
class Logistic(AdaptivePeer):
    """Logistic regression, which takes a random sample of the background as not relevant."""

    negatives: int = 30
    cost: float = 10.0  # the inverse of the penalty, C
    class_weight: str | None = "balanced"
    probability: float = 0.25  # above which it delivers
    prefixes_and_pairs: bool = False

    def fit(self, examples: csr_matrix, background: csr_matrix, judged: csr_matrix, relevant: np.ndarray) -> Filter:
        sample = np.random.default_rng(0).choice(background.shape[0], self.negatives, replace=False)
        rows = vstack([examples, background[sample], judged], format="csr")
        labels = np.concatenate([np.ones(examples.shape[0], bool), np.zeros(self.negatives, bool), relevant])
        model = LogisticRegression(
            C=self.cost, class_weight=self.class_weight, solver="liblinear", dual=True, tol=0.01, random_state=0
        ).fit(rows, labels)
        return model.coef_[0], logit(self.probability) - model.intercept_[0]


@dataclass(frozen=True)
class Rocchio(AdaptivePeer):
    """Rocchio's centroids. It delivers what would rank in the background's top share, which feedback moves."""

    first_share: float = 0.006
    opening: float = 0.2  # what a relevant delivery adds to the share's logarithm
    closing: float = 0.4  # what any other takes from it
    negative_weight: float = 0.25  # of the centroid of the deliveries that were not relevant
    background_weight: float = 1.0  # of the background's centroid
    prefixes_and_pairs: bool = False

    def fit(self, examples: csr_matrix, background: csr_matrix, judged: csr_matrix, relevant: np.ndarray) -> Filter:
        weights = (
            _centroid(vstack([examples, judged[relevant]]))
            - self.negative_weight * _centroid(judged[~relevant])
            - self.background_weight * _centroid(background)
        )
        log_share = np.log(self.first_share) + self.opening * relevant.sum() - self.closing * (~relevant).sum()
        return weights, np.quantile(background @ weights, 1 - np.exp(min(log_share, 0)))


def _centroid(rows: csr_matrix) -> np.ndarray:
    return np.ones(rows.shape[0]) @ rows / max(rows.shape[0], 1)

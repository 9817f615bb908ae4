"""The peer of a new profile: the same sentence encoder, run on every document."""

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.prepared import encoded
from filterd.api import Document


@dataclass(frozen=True)
class EveryDocument:
    """Ranks by the cosine to the line or the examples, and after answers by a logistic regression on the vectors.

    The line or the examples are averaged with their nearest background documents, as filterd does.
    """

    deviations: float = 3.5  # above the background's mean cosine, from which it delivers
    cost: float = 10.0  # the regression's C
    probability: float = 1 / 3  # from which the regression delivers
    neighbours: int = 20
    negatives: int = 200  # background documents that the regression takes as not relevant, at a tenth of the weight

    def margins(self, given, answers, background, stream):
        """Return a score for each of the stream's documents, which is above 0 for those delivered.

        `given` are the examples, or the line as a document. `answers` are pairs of a document and a verdict.
        """
        mean = background.mean(axis=0)
        background, stream, own = (_unit(vectors - mean) for vectors in (background, stream, encoded(given)))
        query = _unit(own.mean(axis=0))
        query = query + _unit(background[np.argsort(-background @ query)[: self.neighbours]].mean(axis=0))
        usual = background @ query
        if not answers:
            return (stream @ query - usual.mean()) / usual.std() - self.deviations

        def features(vectors):
            return np.column_stack([vectors, 2 * vectors @ query])

        others = background[usual < np.quantile(usual, 0.9)][: self.negatives]
        rows = np.vstack([own, _unit(encoded([document for document, _ in answers]) - mean), others])
        verdicts = [True] * len(own) + [verdict for _, verdict in answers] + [False] * len(others)
        weights = np.r_[np.ones(len(own) + len(answers)), np.full(len(others), 0.1)]
        regression = LogisticRegression(C=self.cost).fit(features(rows), verdicts, weights)
        return regression.predict_proba(features(stream))[:, 1] - self.probability


def as_document(line):
    return Document("", text=line)


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

"""Term weights from fully judged documents: the mean of an ensemble of linear SVMs.

Each scales a term's feature by its IDF and by another supervised term weighting. No one of them suits every collection,
so training tries them on held-out documents and keeps the best ensemble.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.evidence import idfs, strongest
from filterd.learning.labelled import parameters
from filterd.learning.solvers import matrix
from filterd.learning.solvers.svm import fit_svm


class TermCounts(NamedTuple):
    """In how many relevant and other documents each term is."""

    relevant: Array
    other: Array
    relevant_total: int
    other_total: int


def log_ratio(counts: TermCounts) -> Array:
    """Scale by naive Bayes's log-count ratio, as NB-SVM does, and more for a term that speaks for the topic."""
    overall = (counts.relevant + counts.other + 1) / (counts.relevant_total + counts.other_total)
    prior = parameters.LOG_RATIO_PRIOR_DOCUMENTS
    inside = (counts.relevant + prior * overall) / (counts.relevant_total + prior)
    ratio = np.log(inside * (counts.other_total + 1) / (counts.other + 1))
    strength = np.maximum(parameters.LOG_RATIO_FOR * ratio, -parameters.LOG_RATIO_AGAINST * ratio)
    scales: Array = parameters.LOG_RATIO_BASE + strength
    return scales


def relevance_frequency(counts: TermCounts) -> Array:
    """Scale by `log2(2 + relevant / other)`, the rf of tf-rf (Lan et al., 2009)."""
    scales: Array = np.log2(2 + counts.relevant / np.maximum(counts.other, 1))
    return scales


def overlap(counts: TermCounts) -> Array:
    """Scale by rf, by the Dice coefficient of the term's documents and the topic's, and by the term's recall."""
    dice = 2 * counts.relevant / (counts.relevant_total + counts.relevant + counts.other)
    coverage = counts.relevant / counts.relevant_total
    scales: Array = (
        relevance_frequency(counts)
        * (1 + parameters.OVERLAP_DICE_WEIGHT * np.sqrt(dice))
        * (parameters.OVERLAP_COVERAGE_BASE + np.sqrt(coverage))
    )
    return scales


def precision(counts: TermCounts) -> Array:
    """Scale by the smoothed precision that the term would have as a query of one word."""
    smoothed = counts.relevant / (counts.relevant + counts.other + parameters.PRECISION_PRIOR_DOCUMENTS)
    scales: Array = parameters.PRECISION_BASE + parameters.PRECISION_WEIGHT * np.sqrt(smoothed)
    return scales


class SvmVariant(NamedTuple):
    term_weighting: Callable[[TermCounts], Array]
    cost: float
    idf_power: float = 1.0
    uses_lsa: bool = False  # latent semantic components are features too, so related terms move together


# Models store these names.
SVMS = {
    "log ratio": SvmVariant(log_ratio, parameters.LOG_RATIO_COST),
    "overlap": SvmVariant(overlap, parameters.OVERLAP_COST),
    "precision": SvmVariant(precision, parameters.PRECISION_COST, idf_power=parameters.PRECISION_IDF_POWER),
    "themes": SvmVariant(relevance_frequency, parameters.LSA_COST, uses_lsa=True),
}


class TermLearner:
    """Learns from any subset of a matrix's rows."""

    def __init__(self, rows: matrix.Matrix, terms: Array, keywords: Array, parent: "TermLearner | None" = None) -> None:
        """`keywords` are the columns of terms that the author named. `parent`'s rows and columns come first here."""
        self.rows, self.terms, self._keywords, self._parent = rows, terms, keywords, parent
        self._size = len(rows.bounds) - 1
        self._frequencies = matrix.column_sums(rows, np.ones(self._size), len(terms), True)
        squares = matrix.column_sums(matrix.squared(rows), np.full(self._size, 1 / self._size), len(terms), False)
        # Scaled so that an average row has length 1, a cost means the same for any language and length of text.
        self._idfs = {}
        for power in {svm.idf_power for svm in SVMS.values()}:
            unscaled = idfs(terms, self._frequencies, self._size, power)
            self._idfs[power] = unscaled / np.sqrt(np.sum(squares * unscaled**2) or 1.0)

    def learn(self, relevant: Array, ensemble: Sequence[str], most_terms: int) -> tuple[Array, Array, float]:
        """Learn from all rows. Return the strongest columns in their terms' order, their weights, and a bias."""
        learned = self._learn(relevant, np.ones(self._size, np.bool_), ensemble)
        weights = np.mean([weights for weights, _ in learned], axis=0)
        kept = strongest(self.terms, np.abs(weights) * np.sqrt(self._frequencies), most_terms)
        return kept, weights[kept], float(np.mean([bias for _, bias in learned]))

    def held_out_scores(self, relevant: Array, held: Array, ensemble: Sequence[str]) -> Array:
        """Learn from the other rows. Return the held ones' scores, in a row for each SVM."""
        learned = self._learn(relevant, ~held, ensemble)
        return np.array([matrix.times(self.rows, weights)[held] + bias for weights, bias in learned])

    def _learn(self, relevant: Array, used: Array, ensemble: Sequence[str]) -> list[tuple[Array, float]]:
        width = len(self.terms)
        inside = matrix.column_sums(self.rows, (relevant & used).astype(np.float64), width, True)
        frequencies = self._frequencies - matrix.column_sums(self.rows, (~used).astype(np.float64), width, True)
        counts = TermCounts(inside, frequencies - inside, int((relevant & used).sum()), int((~relevant & used).sum()))
        allowed = (frequencies >= parameters.LEAST_DOCUMENT_FREQUENCY).astype(np.float64)
        allowed[self._keywords] = parameters.KEYWORD_SCALE

        targets = np.where(relevant, parameters.RELEVANT_TARGET, -1.0)
        learned = []
        for svm in map(SVMS.__getitem__, ensemble):
            rows, variances = self.rows, (allowed * self._idfs[svm.idf_power] * svm.term_weighting(counts)) ** 2
            if svm.uses_lsa:
                rows = self._rows_with_components
                variances = np.r_[variances, np.full(len(self._components), parameters.LSA_VARIANCE)]
            found = fit_svm(rows, targets, svm.cost * used, variances.astype(np.float32))
            weights = found.weights[:width].astype(np.float64)
            if svm.uses_lsa:  # a component is a sum of terms, so it costs scoring nothing
                weights += found.weights[width:] @ self._components
            learned.append((weights, found.bias))
        return learned

    @cached_property
    def _components(self) -> Array:
        """Latent semantic analysis of the IDF-weighted rows `A`, by randomised subspace iteration: `Q ← qr(A Aᵀ Q)`."""
        if self._parent is not None:
            return np.pad(self._parent._components, ((0, 0), (0, len(self.terms) - len(self._parent.terms))))
        idf = self._idfs[1.0].astype(np.float32)
        weighted = matrix.as_scipy(self.rows, len(self.terms)).multiply(idf).tocsr()
        basis = np.random.default_rng(0).standard_normal((self._size, parameters.LSA_COMPONENTS), np.float32)
        for _ in range(parameters.LSA_ITERATIONS):
            basis = np.linalg.qr(weighted @ (weighted.T @ basis))[0]
        directions = (weighted.T @ basis).T
        components: Array = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-3) * idf
        return np.ascontiguousarray(components)

    @cached_property
    def _rows_with_components(self) -> matrix.Matrix:
        rows = matrix.as_scipy(self.rows, len(self.terms))
        return matrix.beside(rows, rows @ self._components.T)

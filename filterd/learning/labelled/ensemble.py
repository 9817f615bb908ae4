"""Term weights from fully judged documents: the mean of support vector machines that favour different terms.

No one machine suits every collection, so training tries them on held-out documents and keeps the best team.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.evidence import rarities, strongest
from filterd.learning.solvers import matrix
from filterd.learning.solvers.svm import separate

TERMS = 8000

_KEYWORD_BOOST = 2.0
_THEMES = 60
_THEME_VARIANCE = 3.0


class Counts(NamedTuple):
    """In how many relevant and other documents each term is."""

    relevant: Array
    other: Array
    relevant_total: int
    other_total: int


def log_ratio(counts: Counts) -> Array:
    """Favour the terms that naive Bayes would, most of all those that speak for the topic."""
    overall = (counts.relevant + counts.other + 1) / (counts.relevant_total + counts.other_total)
    inside = (counts.relevant + 30 * overall) / (counts.relevant_total + 30)
    ratio = np.log(inside * (counts.other_total + 1) / (counts.other + 1))
    emphasis: Array = 0.5 + np.maximum(0.5 * ratio, -0.15 * ratio)
    return emphasis


def relevance_frequency(counts: Counts) -> Array:
    """Favour the terms that more relevant documents have than other ones (Lan et al., 2009)."""
    emphasis: Array = np.log2(2 + counts.relevant / np.maximum(counts.other, 1))
    return emphasis


def overlap(counts: Counts) -> Array:
    """Favour the terms whose documents are most nearly the topic's, and that cover most of it."""
    dice = 2 * counts.relevant / (counts.relevant_total + counts.relevant + counts.other)
    coverage = counts.relevant / counts.relevant_total
    emphasis: Array = relevance_frequency(counts) * (1 + 2 * np.sqrt(dice)) * (0.6 + np.sqrt(coverage))
    return emphasis


def precision(counts: Counts) -> Array:
    """Favour the terms that would be precise as a query of one word."""
    emphasis: Array = 0.5 + 3 * np.sqrt(counts.relevant / (counts.relevant + counts.other + 2))
    return emphasis


class Machine(NamedTuple):
    emphasis: Callable[[Counts], Array]
    rarity_power: float = 1.0
    cost: float = 0.5
    themed: bool = False  # it may also weigh the collection's latent themes, and so move related terms together


MACHINES = {
    "log ratio": Machine(log_ratio),
    "overlap": Machine(overlap, cost=0.3),
    "precision": Machine(precision, rarity_power=0.5),
    "themes": Machine(relevance_frequency, cost=2.0, themed=True),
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
        self._rarities = {}
        for power in {machine.rarity_power for machine in MACHINES.values()}:
            unscaled = rarities(terms, self._frequencies, self._size, power)
            self._rarities[power] = unscaled / np.sqrt(np.sum(squares * unscaled**2) or 1.0)

    def learn(self, relevant: Array, team: Sequence[str]) -> tuple[Array, Array, float]:
        """Learn from all rows. Return the TERMS strongest columns in their terms' order, their weights, and a bias."""
        learned = self._learn(relevant, np.ones(self._size, np.bool_), team)
        weights = np.mean([weights for weights, _ in learned], axis=0)
        kept = strongest(self.terms, np.abs(weights) * np.sqrt(self._frequencies), TERMS)
        return kept, weights[kept], float(np.mean([bias for _, bias in learned]))

    def held_out_scores(self, relevant: Array, held: Array, team: Sequence[str]) -> Array:
        """Learn from the other rows. Return the held ones' scores, in a row for each machine."""
        learned = self._learn(relevant, ~held, team)
        return np.array([matrix.times(self.rows, weights)[held] + bias for weights, bias in learned])

    def _learn(self, relevant: Array, used: Array, team: Sequence[str]) -> list[tuple[Array, float]]:
        width = len(self.terms)
        inside = matrix.column_sums(self.rows, (relevant & used).astype(np.float64), width, True)
        frequencies = self._frequencies - matrix.column_sums(self.rows, (~used).astype(np.float64), width, True)
        counts = Counts(inside, frequencies - inside, int((relevant & used).sum()), int((~relevant & used).sum()))
        allowed = (frequencies >= 2).astype(np.float64)
        allowed[self._keywords] = _KEYWORD_BOOST

        learned = []
        for machine in map(MACHINES.__getitem__, team):
            rows, variances = (
                self.rows,
                (allowed * self._rarities[machine.rarity_power] * machine.emphasis(counts)) ** 2,
            )
            if machine.themed:
                rows, variances = self._themed_rows, np.r_[variances, np.full(len(self._themes), _THEME_VARIANCE)]
            found = separate(rows, np.where(relevant, 2.0, -1.0), machine.cost * used, variances.astype(np.float32))
            weights = found.weights[:width].astype(np.float64)
            if machine.themed:  # a theme is a sum of terms, so it costs scoring nothing
                weights += found.weights[width:] @ self._themes
            learned.append((weights, found.bias))
        return learned

    @cached_property
    def _themes(self) -> Array:
        """The leading singular directions of the weighted rows, by a few rounds of subspace iteration."""
        if self._parent is not None:
            return np.pad(self._parent._themes, ((0, 0), (0, len(self.terms) - len(self._parent.terms))))
        rarity = self._rarities[1.0].astype(np.float32)
        weighted = matrix.as_scipy(self.rows, len(self.terms)).multiply(rarity).tocsr()
        basis = np.random.default_rng(0).standard_normal((self._size, _THEMES), np.float32)
        for _ in range(4):
            basis = np.linalg.qr(weighted @ (weighted.T @ basis))[0]
        directions = (weighted.T @ basis).T
        themes: Array = directions / np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-3) * rarity
        return np.ascontiguousarray(themes)

    @cached_property
    def _themed_rows(self) -> matrix.Matrix:
        rows = matrix.as_scipy(self.rows, len(self.terms))
        return matrix.beside(rows, rows @ self._themes.T)

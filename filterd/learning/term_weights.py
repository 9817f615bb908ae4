"""Term weights from fully judged documents: a blend of two support vector machines that favour different terms."""

from typing import NamedTuple

import numpy as np

from filterd.kernel import Array
from filterd.learning import matrix
from filterd.learning.evidence import rarities, strongest
from filterd.learning.svm import Separator, separate

TERMS = 8000
COST = 0.5
KEYWORD_BOOST = 2.0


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


def overlap(counts: Counts) -> Array:
    """Favour the terms whose documents are most nearly the topic's: relevance frequency times Dice's coefficient."""
    dice = 2 * counts.relevant / (counts.relevant_total + counts.relevant + counts.other)
    emphasis: Array = np.log2(2 + counts.relevant / np.maximum(counts.other, 1)) * (1 + 2 * np.sqrt(dice))
    return emphasis


class TermLearner:
    """Learns from any subset of a matrix's rows."""

    def __init__(self, rows: matrix.Matrix, terms: Array, keywords: Array) -> None:
        """`keywords` are the columns of terms that the profile's author named."""
        self.rows, self.terms, self._keywords = rows, terms, keywords
        size = len(rows.bounds) - 1
        self._frequencies = matrix.column_sums(rows, np.ones(size), len(terms), True)
        self._rarities = rarities(terms, self._frequencies, size)
        # Scaled so that an average row has length 1, COST means the same for any language and length of text.
        square = np.einsum("t,t->", rows.values.astype(np.float64) ** 2, self._rarities[rows.columns] ** 2) / size
        self._rarities /= np.sqrt(square or 1.0)

    def learn(self, relevant: Array, blend: float) -> tuple[Array, Array, float]:
        """Learn from all rows. Return the TERMS strongest columns, in the order of their terms, their weights and a bias."""
        first, second = self._separators(relevant, np.ones(len(relevant), np.bool_))
        weights = (1 - blend) * first.weights.astype(np.float64) + blend * second.weights
        kept = strongest(self.terms, np.abs(weights) * np.sqrt(self._frequencies), TERMS)
        return kept, weights[kept], (1 - blend) * first.bias + blend * second.bias

    def held_out_scores(self, relevant: Array, held: Array) -> Array:
        """Learn from the other rows. Return the held ones' scores, in a row for each of the two machines."""
        return np.array(
            [
                matrix.times(self.rows, one.weights.astype(np.float64))[held] + one.bias
                for one in self._separators(relevant, ~held)
            ]
        )

    def _separators(self, relevant: Array, used: Array) -> list[Separator]:
        width = len(self.terms)
        inside = matrix.column_sums(self.rows, (relevant & used).astype(np.float64), width, True)
        frequencies = self._frequencies - matrix.column_sums(self.rows, (~used).astype(np.float64), width, True)
        counts = Counts(inside, frequencies - inside, int((relevant & used).sum()), int((~relevant & used).sum()))
        base = self._rarities * (frequencies >= 2)
        base[self._keywords] = KEYWORD_BOOST * self._rarities[self._keywords]

        targets, costs = np.where(relevant, 2.0, -1.0), COST * used
        return [
            separate(self.rows, targets, costs, ((base * emphasis(counts)) ** 2).astype(np.float32))
            for emphasis in (log_ratio, overlap)
        ]

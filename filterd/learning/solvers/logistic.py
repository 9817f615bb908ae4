"""Bayesian logistic regression that corrects given margins."""

import numpy as np

from filterd.core.kernel import Array, kernel
from filterd.learning.solvers.matrix import Matrix, squared, times
from filterd.signals.probability import BEND, KNEE

_BISECTIONS = 24


def with_margin_variance(rows: Matrix, variances: Array, total: float) -> Array:
    """Scale the terms' prior variances, so that an average row's margin has the variance `total`."""
    scaled: Array = variances * (total / (times(squared(rows), variances).mean() or 1.0))
    return scaled


@kernel
def most_probable_changes(
    rows: Matrix, margins: Array, relevant: Array, weights: Array, variances: Array, bias_variance: float, passes: int
) -> tuple[Array, float]:
    """The MAP estimate of a logistic regression with offsets and a Gaussian prior, by dual coordinate descent.

    Minimise `log_loss(margins + rows · changes + bias_change) + Σ change² / (2 · variance)`, the bias among the
    changes. At the optimum a change is `variance · Σ dual · value`, and a row's dual is its
    `weight · (relevant - probability) · steepness`. Each step solves that for one row, by bisection.
    """
    changes, bias_change, duals = np.zeros(len(variances)), 0.0, np.zeros(len(margins))
    for _ in range(passes):
        for row in range(len(margins)):
            score, margin_variance = margins[row] + bias_change, bias_variance
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                score += changes[rows.columns[at]] * rows.values[at]
                margin_variance += variances[rows.columns[at]] * rows.values[at] ** 2
            low, high = -weights[row], weights[row]
            for _ in range(_BISECTIONS):
                dual = (low + high) / 2
                margin = score + (dual - duals[row]) * margin_variance
                inverse_steepness = 1 + max(margin - KNEE, 0) / BEND
                probability = 1 / (1 + np.exp(-min(margin, KNEE)) * inverse_steepness**-BEND)
                error = (relevant[row] - probability) / inverse_steepness
                low, high = (dual, high) if dual < weights[row] * error else (low, dual)
            step, duals[row] = dual - duals[row], dual
            bias_change += step * bias_variance
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                changes[rows.columns[at]] += step * variances[rows.columns[at]] * rows.values[at]
    return changes, bias_change

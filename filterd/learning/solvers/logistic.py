"""Bayesian logistic regression that corrects given margins."""

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.learning.solvers.matrix import Matrix, squared, times
from filterd.signals.probability import BEND, KNEE

_BISECTIONS = 24
_LAST_WIDTH = 2.0 ** (2 - _BISECTIONS)  # of the interval that the last one halves, for a weight of 1
_NEWTON_STEPS = 6  # at most
_NEAR_ENOUGH = 1e-8  # to the root, for Newton's method to stop
_ROUNDING = 1e-11  # far more than a residual can be off by
_MONOTONE_MARGIN = 4.0  # below it, the error of a row that is not relevant grows with its margin, as p < 1 - 1 / BEND


def with_margin_variance(rows: Matrix, variances: Array, total: float) -> Array:
    """Scale the terms' prior variances, so that an average row's margin has the variance `total`."""
    scaled: Array = variances * (total / (times(squared(rows), variances).mean() or 1.0))
    return scaled


def most_probable_changes(
    rows: Matrix,
    margins: Array,
    relevant: Array,
    weights: Array,
    variances: Array,
    bias_variance: float,
    passes: int,
    dense: Array | None = None,
) -> tuple[Array, float]:
    """The MAP estimate of a logistic regression with offsets and a Gaussian prior, by dual coordinate descent.

    Minimise `log_loss(margins + rows · changes + bias_change) + Σ change² / (2 · variance)`, the bias among the
    changes. At the optimum a change is `variance · Σ dual · value`, and a row's dual is its
    `weight · (relevant - probability) · steepness`. Each step solves that for one row, by bisection.

    `dense` has further columns of the rows in float32, whose variances and changes come last.
    """
    dense = np.empty((len(margins), 0), np.float32) if dense is None else dense
    changes, (duals, margin_variances) = np.zeros(len(variances)), np.zeros((2, len(margins)))
    bias_change = _descend(
        rows, dense, margins, relevant, weights, variances, bias_variance, passes, changes, duals, margin_variances
    )
    return changes, bias_change


@lean_kernel
def _descend(
    rows: Matrix,
    dense: Array,
    margins: Array,
    relevant: Array,
    weights: Array,
    variances: Array,
    bias_variance: float,
    passes: int,
    changes: Array,
    duals: Array,
    margin_variances: Array,
) -> float:
    bounds, columns, values = rows
    width, bias_change = np.uint64(len(variances) - dense.shape[1]), 0.0
    for finished in range(passes):
        for row in range(len(margins)):
            start, end, parts = np.uint64(bounds[row]), np.uint64(bounds[row + 1]), np.uint64(dense.shape[1])
            if not finished:
                margin_variance = bias_variance
                for at in range(start, end):
                    margin_variance += variances[columns[at]] * values[at] ** 2
                for part in range(parts):
                    margin_variance += variances[width + part] * dense[row, part] ** 2
                margin_variances[row] = margin_variance
            score = margins[row] + bias_change
            for at in range(start, end):
                score += changes[columns[at]] * values[at]
            for part in range(parts):
                score += changes[width + part] * dense[row, part]
            dual = _solved(score, margin_variances[row], duals[row], relevant[row], weights[row])
            step, duals[row] = dual - duals[row], dual
            if step != 0:
                bias_change += step * bias_variance
                for at in range(start, end):
                    changes[columns[at]] += step * variances[columns[at]] * values[at]
                for part in range(parts):
                    changes[width + part] += step * variances[width + part] * dense[row, part]
    return bias_change


@inlined
def _solved(score: float, variance: float, former: float, relevant: bool, weight: float) -> float:
    """Return the root of `dual - weight · error(score + (dual - former) · variance)` that bisection finds.

    Where the error is monotone, that residual's slope is 1 or more, so the root is no further from any guess than its
    residual. Newton's method makes that distance tiny, and then hardly a bisection needs the error worked out.
    """
    low, high, dual = -weight, weight, 0.0
    guess, reach = former, np.inf
    for _ in range(_BISECTIONS):
        if reach == np.inf and (relevant or score + (high - former) * variance < _MONOTONE_MARGIN):
            guess, reach = _by_newton(score, variance, former, relevant, weight, low, high)
            # With the usual weight every bisection is exact, so they end in the middle of the root's cell on a grid.
            middle = (np.floor(guess / _LAST_WIDTH) + 0.5) * _LAST_WIDTH
            if weight == 1 and abs(guess - middle) + reach < _LAST_WIDTH / 2:
                return float(middle)
        dual, root = (low + high) / 2, guess
        if abs(dual - guess) <= reach:
            root = weight * _error(score + (dual - former) * variance, relevant)[0]
        low, high = (dual, high) if dual < root else (low, dual)
    return dual


@inlined
def _by_newton(
    score: float, variance: float, former: float, relevant: bool, weight: float, low: float, high: float
) -> tuple[float, float]:
    """Return a guess between `low` and `high`, and how far from it the root can be."""
    guess, reach, trial = former, np.inf, former
    for _ in range(_NEWTON_STEPS):
        trial = min(max(trial, low), high)
        error, slope = _error(score + (trial - former) * variance, relevant)
        residual = trial - weight * error
        if abs(residual) < reach:
            guess, reach = trial, abs(residual)
        if reach < _NEAR_ENOUGH:
            break
        trial -= residual / (1 + weight * variance * slope)
    return guess, reach + _ROUNDING


@inlined
def _error(margin: float, relevant: bool) -> tuple[float, float]:
    """Return `(relevant - probability) · steepness`, and how fast it falls with the margin."""
    inverse_steepness = 1 + max(margin - KNEE, 0) / BEND
    odds_against = np.exp(-KNEE) * inverse_steepness**-BEND if margin > KNEE else np.exp(-margin)
    probability = 1 / (1 + odds_against)
    error = (relevant - probability) / inverse_steepness
    bend = (relevant - probability) / BEND * (margin > KNEE)
    return error, (probability * (1 - probability) + bend) / inverse_steepness**2

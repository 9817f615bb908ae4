"""Bayesian logistic regression that corrects given margins."""

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.learning.solvers.matrix import Matrix
from filterd.signals.probability import BEND, KNEE

_MOST_STEPS = 30  # for one row
_NEAR_ENOUGH = 1e-6  # to a row's dual


def most_probable_changes(
    sparse: Matrix, width: int, dense: Array, margins: Array, relevant: Array, weights: Array, passes: int
) -> tuple[Array, Array]:
    """The MAP estimate of a logistic regression with offsets and a standard normal prior, by dual coordinate descent.

    Minimise `Σ weight · log_loss(margin + row · changes) + |changes|² / 2`. A row has `width` sparse columns and the
    `dense` ones, and the changes of each come back apart. At the optimum the changes are `Σ dual · row`, and a row's
    dual is its `weight · (relevant - probability) · steepness`. Each step solves that for one row.
    """
    changes = np.zeros(width, np.float32), np.zeros(dense.shape[1], np.float32)
    duals, variances = np.zeros((2, len(margins)))
    _descend(
        sparse, np.ascontiguousarray(dense, np.float32), margins, relevant, weights, passes, *changes, duals, variances
    )
    return changes


@lean_kernel
def _descend(
    sparse: Matrix,
    dense: Array,
    margins: Array,
    relevant: Array,
    weights: Array,
    passes: int,
    sparse_changes: Array,
    dense_changes: Array,
    duals: Array,
    variances: Array,
) -> None:
    bounds, columns, values = sparse
    for finished in range(passes):
        for row in range(len(margins)):
            start, end, parts = np.uint64(bounds[row]), np.uint64(bounds[row + 1]), np.uint64(dense.shape[1])
            if not finished:
                for at in range(start, end):
                    variances[row] += values[at] ** 2
                for part in range(parts):
                    variances[row] += dense[row, part] ** 2
            margin = margins[row] - duals[row] * variances[row]  # without the row's own part
            for at in range(start, end):
                margin += sparse_changes[columns[at]] * values[at]
            for part in range(parts):
                margin += dense_changes[part] * dense[row, part]
            dual = _solved(margin, variances[row], duals[row], relevant[row], weights[row])
            step, duals[row] = np.float32(dual - duals[row]), dual
            for at in range(start, end):
                sparse_changes[columns[at]] += step * values[at]
            for part in range(parts):
                dense_changes[part] += step * dense[row, part]


@inlined
def _solved(margin: float, variance: float, dual: float, relevant: bool, weight: float) -> float:
    """Return a root of `dual - weight · error(margin + dual · variance)`, by Newton's method within a bracket."""
    low, high = (0.0, weight) if relevant else (-weight, 0.0)
    for _ in range(_MOST_STEPS):
        error, slope = _error(margin + dual * variance, relevant)
        residual = dual - weight * error
        if abs(residual) < _NEAR_ENOUGH:
            break
        low, high = (low, dual) if residual > 0 else (dual, high)
        dual -= residual / (1 + weight * variance * max(slope, 0.0))
        dual = dual if low < dual < high else (low + high) / 2
    return dual


@inlined
def _error(margin: float, relevant: bool) -> tuple[float, float]:
    """Return `(relevant - probability) · steepness`, and how fast it falls with the margin."""
    inverse_steepness = 1 + max(margin - KNEE, 0) / BEND
    odds_against = np.exp(-KNEE) * inverse_steepness**-BEND if margin > KNEE else np.exp(-margin)
    probability = 1 / (1 + odds_against)
    error = (relevant - probability) / inverse_steepness
    bend = (relevant - probability) / BEND * (margin > KNEE)
    return error, (probability * (1 - probability) + bend) / inverse_steepness**2

"""A linear support vector machine with squared hinge loss, by dual coordinate descent (Hsieh et al., 2008)."""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, lean_kernel
from filterd.learning.solvers.matrix import Matrix

# Set by judgement. They trade time against how near the optimum is.
_TOLERANCE = 0.1  # of the largest projected gradient
_MOST_PASSES = 50
_SAFE_DISTANCE = 0.15  # shrinking: a row this far beyond the margin is skipped until the others have converged


class SvmSolution(NamedTuple):
    weights: Array  # float32
    bias: float
    duals: Array  # by row, signed as its target: a weight is `variance · Σ dual · value` over the rows


def fit_svm(matrix: Matrix, targets: Array, costs: Array, variances: Array) -> SvmSolution:
    """Minimise `Σ weight² / variance + bias² + 2 Σ cost · max(0, |target| - sign(target) · (row · weights + bias))²`.

    A term's variance is the square of a scale for its feature. A large one lets it take a large weight, which is how
    IDF and supervised term weighting come in. A row of cost 0 is left out.
    """
    weights, duals, squares = np.zeros(len(variances), np.float32), np.zeros(len(targets)), np.full(len(targets), -1.0)
    bias = _descend(matrix, targets, costs, variances, np.flatnonzero(costs), squares, weights, duals)
    return SvmSolution(weights, bias, duals)


@lean_kernel
def _descend(
    matrix: Matrix,
    targets: Array,
    costs: Array,
    variances: Array,
    rows: Array,
    squares: Array,
    weights: Array,
    duals: Array,
) -> float:
    """Fill in the weights and duals, and return the bias."""
    (bounds, columns, values), bias = matrix, np.float64(0)
    active, state = len(rows), np.uint64(1)
    for finished in range(_MOST_PASSES):
        for place in range(active - 1, 0, -1):
            state = state * np.uint64(6364136223846793005) + np.uint64(1)
            other = np.int64(state >> np.uint64(33)) % (place + 1)
            rows[place], rows[other] = rows[other], rows[place]
        all_seen, worst, place = active == len(rows), 0.0, 0
        while place < active:
            row = rows[place]
            start, end, sign = np.uint64(bounds[row]), np.uint64(bounds[row + 1]), np.sign(targets[row])
            score = np.float32(0)
            for at in range(start, end):
                score += weights[columns[at]] * values[at]
            gradient = sign * (score + bias - targets[row]) + duals[row] / (2 * costs[row])
            if duals[row] == 0 and gradient > _SAFE_DISTANCE and finished > 0:
                active -= 1
                rows[place], rows[active] = rows[active], row
                continue
            place += 1
            if duals[row] == 0 and gradient >= 0:
                continue
            if squares[row] < 0:
                square = np.float32(0)
                for at in range(start, end):
                    square += values[at] * values[at] * variances[columns[at]]
                squares[row] = square
            worst = max(worst, abs(gradient))
            change = max(-duals[row], -gradient / (squares[row] + 1 + 1 / (2 * costs[row])))
            duals[row] += change
            step = np.float32(sign * change)
            for at in range(start, end):
                weights[columns[at]] += step * values[at] * variances[columns[at]]
            bias += step
        if worst < _TOLERANCE:
            if all_seen:
                break
            active = len(rows)
    for row in rows:
        duals[row] *= np.sign(targets[row])
    return float(bias)

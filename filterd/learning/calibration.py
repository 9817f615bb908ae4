"""From scores to probabilities, and from probabilities to a threshold."""

import numpy as np

from filterd.kernel import Array
from filterd.matching.probability import log_odds_of, probability_of, steepness_at
from filterd.profile import Aim

UTILITY_THRESHOLD = 1 / 3
"""A relevant document gains 2 and any other costs 1, so delivery pays above this probability."""

_LOWEST_THRESHOLD = 0.001
_HIGHEST_THRESHOLD = 0.999


def log_loss(margins: Array, relevant: Array, weights: Array | float = 1.0) -> float:
    return float(np.sum(weights * np.logaddexp(0, np.where(relevant, -1, 1) * log_odds_of(margins))))


def calibrate(features: Array, relevant: Array, mean: Array, spread: Array, weights: Array | float = 1.0) -> Array:
    """Return the coefficients that make the features' sum the most probable margin, under a normal prior.

    `features` has a row for each coefficient. Sums go through einsum, as BLAS rounds differently from CPU to CPU.
    """

    def loss(coefficients: Array) -> float:
        misfit = log_loss(np.einsum("f,fd->d", coefficients, features), relevant, weights)
        return misfit + float(np.sum(((coefficients - mean) / spread) ** 2)) / 2

    coefficients, current = mean, loss(mean)
    for _ in range(50):  # damped Gauss-Newton steps
        margins = np.einsum("f,fd->d", coefficients, features)
        chances, levers = probability_of(margins), features * steepness_at(margins)
        slope = np.einsum("fd,d->f", levers, weights * (chances - relevant)) + (coefficients - mean) / spread**2
        curvature = np.einsum("fd,gd->fg", levers * (weights * chances * (1 - chances)), levers)
        step = np.linalg.solve(curvature + np.diag(spread**-2.0), slope)
        while (trial := loss(coefficients - step)) > current + 1e-9:
            step /= 2
        coefficients, gain, current = coefficients - step, current - trial, trial
        if gain < 1e-3:
            break
    return coefficients.round(6)


def threshold_for(aim: Aim, chances: Array) -> float:
    """Return the probability to deliver from. `chances` are those of unseen documents like the stream's, if any.

    >>> threshold_for(Aim("precision", 0.7), np.array([0.9, 0.6, 0.3, 0.1]))
    0.45
    """
    if aim.measure == "utility":
        return UTILITY_THRESHOLD
    falling = np.r_[np.sort(chances)[::-1], 0]
    found = np.cumsum(falling[:-1])
    if aim.measure == "precision":
        taken = int(np.sum(found >= aim.target * np.arange(1, len(found) + 1)))
        if taken:
            threshold = min(aim.target, (falling[taken - 1] + falling[taken]) / 2)
        else:  # out of reach for now: deliver what beats all of the sample, or the profile could never learn better
            threshold = min(aim.target, max(falling[0], UTILITY_THRESHOLD)) if len(found) else aim.target
    elif len(found):
        threshold = falling[np.searchsorted(found, aim.target * found[-1])]
    else:
        threshold = 1 - aim.target
    return float(np.clip(round(threshold, 6), _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD))

"""From scores to probabilities, and from probabilities to a threshold."""

import math

import numpy as np
from msgspec import UNSET, UnsetType

from filterd.core.kernel import Array
from filterd.model.schema import HeldOutCount
from filterd.profiles.profile import Aim
from filterd.signals.probability import log_odds_of, margin_of, probability_of, steepness_at

UTILITY_THRESHOLD = 1 / 3
"""A relevant document gains 2 and any other costs 1, so delivery pays above this probability."""

BOUNDARY_MARGIN = float(margin_of(np.array(UTILITY_THRESHOLD)))

# Set by judgement, so that no aim silences a profile or has it deliver everything.
_LEAST_RECALL = 0.1
_LOWEST_THRESHOLD = 0.001
_HIGHEST_THRESHOLD = 0.999

_ROUNDING = 1e-9  # 1 - 0.9 is a little under 0.1


def log_loss(margins: Array, relevant: Array, weights: Array | float = 1.0) -> float:
    return float(np.sum(weights * np.logaddexp(0, np.where(relevant, -1, 1) * log_odds_of(margins))))


def calibrate(features: Array, relevant: Array, mean: Array, spread: Array, weights: Array | float = 1.0) -> Array:
    """Bayesian logistic regression (Platt scaling, with the link of signals/probability.py), by Fisher scoring.

    Return the coefficients `c` that minimise `log_loss(c · features) + Σ ((c - mean) / spread)² / 2`.
    `features` has a row for each coefficient. Sums go through einsum, as BLAS rounds differently from CPU to CPU.
    """

    def loss(coefficients: Array) -> float:
        misfit = log_loss(np.einsum("f,fd->d", coefficients, features), relevant, weights)
        return misfit + float(np.sum(((coefficients - mean) / spread) ** 2)) / 2

    coefficients, current = mean, loss(mean)
    for _ in range(50):  # Gauss-Newton steps, each halved until it lowers the loss
        margins = np.einsum("f,fd->d", coefficients, features)
        probabilities, jacobian = probability_of(margins), features * steepness_at(margins)
        gradient = (
            np.einsum("fd,d->f", jacobian, weights * (probabilities - relevant)) + (coefficients - mean) / spread**2
        )
        curvature = np.einsum("fd,gd->fg", jacobian * (weights * probabilities * (1 - probabilities)), jacobian)
        step = np.linalg.solve(curvature + np.diag(spread**-2.0), gradient)
        while (trial := loss(coefficients - step)) > current + 1e-9:
            step /= 2
        coefficients, gain, current = coefficients - step, current - trial, trial
        if gain < 1e-3:
            break
    return coefficients.round(6)


def threshold_for(aim: Aim, probabilities: Array, relevant_probabilities: Array) -> float:
    """Return the probability to deliver from.

    `probabilities` are those of unseen documents like the stream's, and `relevant_probabilities` those of unseen
    relevant ones.

    >>> threshold_for(Aim("precision", 0.7), np.array([0.9, 0.6, 0.3, 0.1]), np.array([0.9, 0.6]))
    0.45
    """
    if aim.measure == "utility":
        return UTILITY_THRESHOLD
    if not len(relevant_probabilities):
        threshold = aim.target if aim.measure == "precision" else 1 - aim.target
    elif aim.measure == "recall":
        # A new relevant document scores below the k-th lowest of n with a chance of k / (n + 1).
        rank = int((1 - aim.target) * (len(relevant_probabilities) + 1) + _ROUNDING)
        threshold = np.sort(relevant_probabilities)[np.clip(rank, 1, len(relevant_probabilities)) - 1] - 1e-6
    else:
        falling = np.r_[np.sort(probabilities)[::-1], 0]
        taken = int(np.sum(np.cumsum(falling[:-1]) >= aim.target * np.arange(1, len(falling))))
        threshold = (falling[taken - 1] + falling[taken]) / 2 if taken else aim.target
        # A target that is out of reach must not silence the profile, or it could never learn better.
        threshold = min(threshold, aim.target, float(np.quantile(relevant_probabilities, 1 - _LEAST_RECALL)))
    return float(np.clip(round(threshold, 6), _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD))


def fewest_relevant_for(recall: float) -> float:
    """With fewer relevant documents, even a threshold below them all is expected to miss this recall.

    >>> fewest_relevant_for(0.9), fewest_relevant_for(0.95)
    (9, 19)
    """
    return math.ceil(recall / (1 - recall) - _ROUNDING) if recall < 1 else math.inf


def held_out_count(aim: Aim, delivered: Array, relevant: Array) -> HeldOutCount | UnsetType:
    total = int(np.sum(delivered if aim.measure == "precision" else relevant))
    return HeldOutCount(int(np.sum(delivered & relevant)), total) if total and aim.measure != "utility" else UNSET

"""What all the topics of a labelled set show together: which settings suit it, and what a score means in it."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.labelled import parameters
from filterd.learning.labelled.ensemble import SVMS
from filterd.learning.solvers.calibration import calibrate
from filterd.model.schema import Hyperparameters

_ENSEMBLES = [ensemble for size in range(len(SVMS), 0, -1) for ensemble in combinations(SVMS, size)]
_BOUNDARIES = np.arange(*parameters.BOUNDARY_GRID)


class HeldOut(NamedTuple):
    """One topic's held-out scores, in a row for each of SVMS."""

    scores: Array
    relevant: Array

    def mean_of(self, ensemble: tuple[str, ...]) -> Array:
        scores: Array = self.scores[[name in ensemble for name in SVMS]].mean(axis=0, dtype=np.float64)
        return scores


def choose_hyperparameters(trials: dict[float, list[HeldOut]]) -> Hyperparameters:
    """`trials` has the same topics for each pivot. There may be none."""
    pivot = max(trials, key=lambda pivot: _merits(trials[pivot], _ENSEMBLES[0]).sum())
    ensemble = _best_ensemble(trials[pivot])
    coefficients = np.array(parameters.POOLED_MEAN)
    if topics := trials[pivot]:
        scores = np.concatenate([topic.mean_of(ensemble) for topic in topics])
        relevant = np.concatenate([topic.relevant for topic in topics])
        sizes = np.repeat([topic.relevant.sum() for topic in topics], len(topics[0].relevant))
        breadths = np.log(sizes / parameters.USUAL_TOPIC_SIZE)
        features = np.array([np.ones(len(scores)), scores, breadths, breadths * scores])
        weights = np.minimum(1, parameters.USUAL_TOPIC_SIZE / sizes)  # a common topic must not speak for the rare ones
        coefficients = calibrate(features, relevant, coefficients, np.array(parameters.POOLED_SPREAD), weights)
    return Hyperparameters(pivot, ensemble, tuple(coefficients.tolist()))


def expected_calibration(hyperparameters: Hyperparameters, size: int) -> Array:
    """Return the bias and slope to expect of a topic with this many relevant documents."""
    common, by_breadth = np.reshape(hyperparameters.coefficients, (2, 2))
    bias, slope = common + np.log(size / parameters.USUAL_TOPIC_SIZE) * by_breadth
    return np.array([bias, max(slope, parameters.LEAST_SLOPE)])


def _best_ensemble(topics: list[HeldOut]) -> tuple[str, ...]:
    """Keep all the SVMs, unless fewer are better by more than the difference between topics could explain."""
    if len(topics) < 2:
        return _ENSEMBLES[0]
    of_all = _merits(topics, _ENSEMBLES[0])

    def lower_bound_of_gain(ensemble: tuple[str, ...]) -> float:
        gains = _merits(topics, ensemble) - of_all
        return float(gains.mean() - parameters.STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))

    return max(_ENSEMBLES, key=lower_bound_of_gain)


def _merits(topics: list[HeldOut], ensemble: tuple[str, ...]) -> Array:
    """Return each topic's average precision plus its T11SU (less a constant) at the boundary that is best for all."""
    precisions, utilities = np.zeros(len(topics)), np.zeros((len(_BOUNDARIES), len(topics)))
    for at, topic in enumerate(topics):
        scores = topic.mean_of(ensemble)
        everything, relevant = np.sort(scores), np.sort(scores[topic.relevant])
        precisions[at] = np.mean(_at_least(relevant, relevant) / _at_least(everything, relevant))
        gains = 3 * _at_least(relevant, _BOUNDARIES) - _at_least(everything, _BOUNDARIES)
        utilities[:, at] = np.maximum(gains / (2 * len(relevant)), -0.5) / 1.5
    merits: Array = precisions + utilities[np.argmax(utilities.sum(axis=1))]
    return merits


def _at_least(ascending: Array, cutoffs: Array) -> Array:
    return len(ascending) - np.searchsorted(ascending, cutoffs)

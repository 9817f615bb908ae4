"""What all the topics of a labelled set show together: which settings suit it, and what a score means in it."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.labelled.ensemble import MACHINES
from filterd.learning.solvers.calibration import calibrate
from filterd.model.schema import Recipe

PIVOTS = (1.5, 0.05)  # in typical document masses

_TEAMS = [team for size in range(len(MACHINES), 0, -1) for team in combinations(MACHINES, size)]
_STANDARD_ERRORS = 1.5
_BARS = np.arange(-0.7, 0.2, 0.1)
_USUAL_COEFFICIENTS = np.array([4.0, 10.0, -0.8, -1.0])
_COEFFICIENT_SPREAD = np.array([2.0, 2.0, 0.5, 0.5])
_USUAL_SIZE = 20  # relevant documents


class HeldOut(NamedTuple):
    """One topic's held-out scores, in a row for each of MACHINES."""

    scores: Array
    relevant: Array

    def by_team(self, team: tuple[str, ...]) -> Array:
        scores: Array = self.scores[[name in team for name in MACHINES]].mean(axis=0, dtype=np.float64)
        return scores


def choose_recipe(trials: dict[float, list[HeldOut]]) -> Recipe:
    """`trials` has the same topics for each pivot. There may be none."""
    pivot = max(trials, key=lambda pivot: _merits(trials[pivot], _TEAMS[0]).sum())
    team = _best_team(trials[pivot])
    coefficients = _USUAL_COEFFICIENTS
    if topics := trials[pivot]:
        scores = np.concatenate([topic.by_team(team) for topic in topics])
        relevant = np.concatenate([topic.relevant for topic in topics])
        sizes = np.repeat([topic.relevant.sum() for topic in topics], len(topics[0].relevant))
        breadths = np.log(sizes / _USUAL_SIZE)
        features = np.array([np.ones(len(scores)), scores, breadths, breadths * scores])
        weights = np.minimum(1, _USUAL_SIZE / sizes)  # a common topic must not speak for the rare ones
        coefficients = calibrate(features, relevant, coefficients, _COEFFICIENT_SPREAD, weights)
    return Recipe(pivot, team, tuple(coefficients.tolist()))


def expected_calibration(recipe: Recipe, size: int) -> Array:
    """Return the bias and slope to expect of a topic with this many relevant documents."""
    common, by_breadth = np.reshape(recipe.coefficients, (2, 2))
    bias, slope = common + np.log(size / _USUAL_SIZE) * by_breadth
    return np.array([bias, max(slope, 1.0)])


def _best_team(topics: list[HeldOut]) -> tuple[str, ...]:
    """Keep all the machines, unless fewer are better by more than the difference between topics could explain."""
    if len(topics) < 2:
        return _TEAMS[0]
    everyone = _merits(topics, _TEAMS[0])

    def sure_gain(team: tuple[str, ...]) -> float:
        gains = _merits(topics, team) - everyone
        return float(gains.mean() - _STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains)))

    return max(_TEAMS, key=sure_gain)


def _merits(topics: list[HeldOut], team: tuple[str, ...]) -> Array:
    """Return each topic's average precision plus its scaled utility at the bar that is best for all."""
    precisions, utilities = np.zeros(len(topics)), np.zeros((len(_BARS), len(topics)))
    for at, topic in enumerate(topics):
        scores = topic.by_team(team)
        everything, relevant = np.sort(scores), np.sort(scores[topic.relevant])
        precisions[at] = np.mean(_at_least(relevant, relevant) / _at_least(everything, relevant))
        gains = 3 * _at_least(relevant, _BARS) - _at_least(everything, _BARS)
        utilities[:, at] = np.maximum(gains / (2 * len(relevant)), -0.5) / 1.5
    merits: Array = precisions + utilities[np.argmax(utilities.sum(axis=1))]
    return merits


def _at_least(ascending: Array, bars: Array) -> Array:
    return len(ascending) - np.searchsorted(ascending, bars)

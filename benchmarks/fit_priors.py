"""Fit PRIORS of filterd/learning/few_shot/parameters.py, on splits of the training sets alone.

Profiles are made as people would make them, with large, small and no backgrounds, with and without the encoder, on
short texts, and with topics thinned at random. The boundary is fitted for T11SU, and then the slope for likelihood.
Beside each prior it prints the T11SU that each corpus reaches when it is left out of the fit.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from benchmarks.corpora import LABELLED
from benchmarks.worlds import World, scaled_utility
from filterd.learning.few_shot.calibrating import BOUNDARY_MARGIN
from filterd.learning.few_shot.parameters import Prior
from filterd.learning.few_shot.prior import prior_features
from filterd.learning.few_shot.ranking import learn_ranking
from filterd.learning.solvers.calibration import log_loss

# Each with its weight. The first is what the docs advise.
SETTINGS = [
    ({}, 6),
    ({"skewed": True}, 1),
    ({"encoder": False}, 1),
    ({"size": 1000}, 1),
    ({"size": 300}, 1),
    ({"size": 60}, 1),
    ({"characters": 150}, 2),
    ({"characters": 400, "encoder": False}, 1),
    ({"size": 0}, 2),
    ({"size": 0, "skewed": True}, 1),
    ({"size": 0, "characters": 150}, 1),
]
PROFILES_A_KIND = 100  # of three examples, for each corpus and setting

_LOG_BOUNDARIES = np.linspace(-5, 1, 240)
_BLUR = 0.15
_RIDGE = 0.003


class Trial(NamedTuple):
    corpus: str
    weight: float
    situation: str
    features: np.ndarray
    utilities: np.ndarray  # at each of _LOG_BOUNDARIES
    bins: np.ndarray


def trials(world, weight):
    draws = -(-PROFILES_A_KIND // len(world.topics))
    for topic in world.topics:
        usual = [world.one_line(topic)] * 3 + [world.examples(topic) for _ in range(draws)]
        for evidence in (*usual, *world.other_evidence(topic)):
            intent = world.intent(evidence)
            ranking = learn_ranking(intent, evidence, world.background, world.space)
            if ranking is None or not (ranking.ranker.weights > 0).any():
                continue
            features, relevant = prior_features(ranking, intent, world.background), world.relevant[topic]
            scores = world.stream.scores_with_pivot(ranking.ranker.terms, ranking.ranker.weights, ranking.known.pivot)
            scores = (scores - features.usual_score) / features.weight_norm
            order = np.argsort(-scores)
            gains = np.r_[0, np.cumsum(3 * relevant[order] - 1)]
            utilities = scaled_utility(gains[np.searchsorted(-scores[order], -np.exp(_LOG_BOUNDARIES))], relevant)
            bins = binned(scores[order], relevant[order])
            yield Trial(world.corpus, weight, features.situation, features.logarithms, utilities, bins)


def binned(falling, relevant):
    """Return rows of score, relevance and share of the topic's size, in bins that widen down the ranking."""
    edges = np.unique(np.geomspace(1, len(falling) + 1, 40).astype(int)) - 1
    sizes = np.diff(edges)
    scores = np.add.reduceat(falling, edges[:-1]) / sizes
    found = np.add.reduceat(relevant.astype(int), edges[:-1])
    return np.array([np.r_[scores, scores], np.repeat([1, 0], len(sizes)), np.r_[found, sizes - found] / found.sum()])


def weights_of(chosen):
    """Every corpus counts alike."""
    totals = Counter()
    for trial in chosen:
        totals[trial.corpus] += trial.weight
    return np.array([trial.weight / totals[trial.corpus] / len(totals) for trial in chosen])


def fit_powers(chosen):
    """Maximise the mean T11SU, blurred over nearby boundaries so that it has a gradient."""
    features, utilities = (np.array([getattr(one, name) for one in chosen]) for name in ("features", "utilities"))
    weights, centres = weights_of(chosen), np.r_[0, features.mean(axis=0)[1:]]
    features = features - centres
    penalties = _RIDGE * np.r_[0, features.var(axis=0)[1:] + 0.01]

    def loss(powers):
        distances = (_LOG_BOUNDARIES - (features @ powers)[:, None]) / _BLUR
        kernels = np.exp(-(distances**2) / 2) + 1e-30
        kernels /= kernels.sum(axis=1, keepdims=True)
        values = np.sum(kernels * utilities, axis=1)
        slopes = np.sum(kernels * (utilities - values[:, None]) * distances / _BLUR, axis=1)
        return penalties @ powers**2 - weights @ values, 2 * penalties * powers - (weights * slopes) @ features

    # Silence is a plateau, so start from a least-squares fit to the best boundaries of the trials that can beat it.
    roots = np.sqrt(weights * (utilities.max(axis=1) - utilities[:, -1]))
    powers = np.linalg.lstsq(features * roots[:, None], _LOG_BOUNDARIES[utilities.argmax(axis=1)] * roots)[0]
    powers = minimize(loss, powers, jac=True, method="L-BFGS-B").x
    return np.r_[powers[0] - powers @ centres, powers[1:]].round(2)


def fit_slope(chosen, powers):
    owners = np.repeat(np.arange(len(chosen)), [one.bins.shape[1] for one in chosen])
    scores, relevant, shares = np.hstack([one.bins for one in chosen])
    heights = scores / np.exp([one.features @ powers for one in chosen])[owners] - 1
    weights = shares * weights_of(chosen)[owners]
    return minimize_scalar(
        lambda slope: log_loss(BOUNDARY_MARGIN + slope * heights, relevant, weights), bounds=(1, 20)
    ).x


def utility(chosen, powers):
    reached = [one.utilities[np.abs(_LOG_BOUNDARIES - one.features @ powers).argmin()] for one in chosen]
    return weights_of(chosen) @ reached


def main():
    everything = [
        trial
        for corpus in LABELLED
        for seed, (setting, weight) in enumerate(SETTINGS)
        for trial in trials(World(corpus, seed=seed, **setting), weight)
    ]
    for situation in sorted({trial.situation for trial in everything}):
        chosen = [trial for trial in everything if trial.situation == situation]
        powers, reached = fit_powers(chosen), []
        for corpus in LABELLED:
            own, others = ([one for one in chosen if (one.corpus == corpus) == side] for side in (True, False))
            reached.append(f"{corpus} {utility(own, powers):.3f}, left out {utility(own, fit_powers(others)):.3f}")
        prior = Prior(tuple(powers.tolist()), round(float(fit_slope(chosen, powers)), 2))
        print(f"{situation!r}: {prior},  # {'; '.join(reached)}")


if __name__ == "__main__":
    main()

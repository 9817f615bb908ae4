"""From a ranker's scores to probabilities and a threshold: a prior on where relevance begins, corrected by verdicts."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot import parameters
from filterd.learning.few_shot.prior import PriorFeatures, normalisation
from filterd.learning.few_shot.ranker import JudgedVectors, Ranker
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD, calibrate, threshold_for
from filterd.model.schema import Scoring
from filterd.profiles.profile import Aim
from filterd.signals.probability import margin_of, probability_of

BOUNDARY_MARGIN = float(margin_of(np.array(UTILITY_THRESHOLD)))

_PRIOR_SPREAD = np.array([parameters.BOUNDARY_MARGIN_SPREAD, parameters.SLOPE_SPREAD])
_RELEVANT_SCORES = NormalDist(parameters.RELEVANT_SCORE_MEAN, parameters.RELEVANT_SCORE_SPREAD)
_RELEVANT_QUANTILES = np.maximum(
    [_RELEVANT_SCORES.inv_cdf((step + 0.5) / 200) for step in range(200)], parameters.RELEVANT_SCORE_FLOOR
)


class Verdicts(NamedTuple):
    """Known documents that say something of a score's precision, with their leave-one-out scores."""

    scores: Array
    relevant: Array
    weights: Array


def verdicts_of(ranker: Ranker, known: JudgedVectors, evidence: Evidence) -> Verdicts:
    """Examples were picked for being relevant, whatever they score, so they count as counterexamples balance them."""
    balance = min(1, len(evidence.counterexamples) / max(1, len(evidence.examples)))
    weights = known.weights * np.where(known.places > len(evidence.examples), 1, balance * known.held_out_examples)
    return Verdicts(ranker.known_scores[weights > 0], known.relevant[weights > 0], weights[weights > 0])


def calibrated(
    ranker: Ranker, pivot: float, features: PriorFeatures, prior: parameters.Prior, verdicts: Verdicts, aim: Aim
) -> Scoring:
    scale, bias = _scale_and_bias(features, prior, verdicts)
    return Scoring(
        terms=ranker.terms.astype("<u8").tobytes(),
        weights=(scale * ranker.weights).astype("<f4").tobytes(),
        pivot=pivot,
        bias=bias,
        threshold=UTILITY_THRESHOLD if aim.measure == "utility" else _aimed_threshold(aim, features, scale, bias),
    )


def _scale_and_bias(features: PriorFeatures, prior: parameters.Prior, verdicts: Verdicts) -> tuple[float, float]:
    """Return what turns the ranker's score into a margin."""
    scale, offset = normalisation(features, prior)
    at_boundary, slope = BOUNDARY_MARGIN, prior.slope
    if len(verdicts.relevant):
        # A relevant document far below the boundary was reported, not delivered. It says little of others down there.
        floors = np.where(verdicts.relevant, parameters.LOWEST_RELEVANT_SCORE, -np.inf)
        scores = np.maximum(scale * verdicts.scores + offset, floors)
        at_boundary, slope = calibrate(
            np.array([np.ones(len(scores)), scores]),
            verdicts.relevant,
            np.array([at_boundary, slope]),
            _PRIOR_SPREAD,
            verdicts.weights,
        )
    slope = max(slope, parameters.LEAST_SLOPE_SHARE * prior.slope)
    return float(slope * scale), float(at_boundary + slope * offset)


def _aimed_threshold(aim: Aim, features: PriorFeatures, scale: float, bias: float) -> float:
    """Judge by where relevant documents are likely to score.

    The background cannot say: its many small probabilities are a guess at the topic's breadth, and swamp the real ones.
    """
    usual, known = scale * features.usual_score + bias, features.relevant_score
    typical = 2 * BOUNDARY_MARGIN - usual if known is None else max(scale * known + bias, (usual + BOUNDARY_MARGIN) / 2)
    probabilities = probability_of(usual + (typical - usual) * _RELEVANT_QUANTILES)
    # A relevant document that had one chance in five stands for five delivered ones (inverse probability weighting).
    return threshold_for(aim, probabilities, probabilities, 1 / np.maximum(probabilities, 1e-9))

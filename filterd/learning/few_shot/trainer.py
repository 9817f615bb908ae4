"""Training `fused` on what people usually have: some keywords, a few examples, judgements, and perhaps a background."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.collection import median_squared_norm
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot import parameters
from filterd.learning.few_shot.prior import PriorFeatures, normalisation, prior_features
from filterd.learning.few_shot.ranker import JudgedVectors, Ranker, learn_ranker
from filterd.learning.parameters import BACKGROUND_PIVOT
from filterd.learning.query import query_vector
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD, calibrate, threshold_for
from filterd.model.schema import Scoring
from filterd.profiles.profile import Aim
from filterd.signals.probability import margin_of, probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS, learn_signals
from filterd.signals.scorer import NO_EVIDENCE
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise

BOUNDARY_MARGIN = float(margin_of(np.array(UTILITY_THRESHOLD)))

_PRIOR_SPREAD = np.array([parameters.BOUNDARY_MARGIN_SPREAD, parameters.SLOPE_SPREAD])
_RELEVANT_SCORES = NormalDist(parameters.RELEVANT_SCORE_MEAN, parameters.RELEVANT_SCORE_SPREAD)
_RELEVANT_QUANTILES = np.maximum(
    [_RELEVANT_SCORES.inv_cdf((step + 0.5) / 200) for step in range(200)], parameters.RELEVANT_SCORE_FLOOR
)


class UncalibratedRanker(NamedTuple):
    """A ranker before calibration, with the verdicts that can calibrate it."""

    ranker: Ranker
    pivot: float
    features: PriorFeatures
    verdict_scores: Array
    verdicts: Array
    verdict_weights: Array


def learn_from_examples(
    evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    """`weights` are those of the judgements, which come oldest first."""
    uncalibrated = learn_uncalibrated(evidence, judgements, weights, background)
    if uncalibrated is None:
        return Scoring(bias=NO_EVIDENCE)
    scale, bias = calibration_of(uncalibrated)
    aim = evidence.settings.aim
    scoring = Scoring(
        terms=uncalibrated.ranker.terms.astype("<u8").tobytes(),
        weights=(scale * uncalibrated.ranker.weights).astype("<f4").tobytes(),
        pivot=uncalibrated.pivot,
        bias=bias,
        threshold=(
            exploring_threshold(uncalibrated)
            if aim.measure == "utility"
            else _aimed_threshold(aim, uncalibrated, scale, bias)
        ),
    )
    documents = evidence.examples + [judgement.document for judgement in judgements if judgement.relevant]
    examples = Examples(evidence.settings, documents, background, background.other_than(documents), prefer_newest=True)
    scoring = learn_signals(scoring, examples)
    for signal in SIGNALS:
        scoring = scoring.with_weight(signal.name, signal.default_weight(scoring))
    return scoring


def learn_uncalibrated(
    evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background
) -> UncalibratedRanker | None:
    """Return None if nothing relevant has any words."""
    given = 1 + len(evidence.examples)  # the query comes first
    documents = [*evidence.examples, *evidence.counterexamples, *(judgement.document for judgement in judgements)]
    verdicts = [False] * len(evidence.counterexamples) + [judgement.relevant for judgement in judgements]
    vectors = matrix.join([query_vector(evidence.settings), vectorise(tokenise(documents))])
    places = np.flatnonzero(vectors.squared_norms)
    typical_squared_norm = (
        background.typical_squared_norm if len(background) else median_squared_norm(vectors.squared_norms[1:])
    )
    pivot = BACKGROUND_PIVOT * typical_squared_norm
    vectors.squared_norms[0] -= pivot  # the query is short by nature, and is not to be discounted for it
    known = JudgedVectors(
        matrix.take(vectors, places),
        np.array([True] * given + verdicts)[places],
        np.r_[np.ones(given + len(evidence.counterexamples)), weights][places],
        typical_squared_norm,
    )
    if not known.relevant.any():
        return None

    ranker = learn_ranker(known, background, background.other_than(documents))
    if not len(ranker.terms):
        return None
    examples = known.relevant & (places > 0) & (known.relevant.sum() > 1)
    features = prior_features(
        ranker, ranker.known_scores[examples], known.weights[examples], bool(evidence.settings.keywords)
    )
    # Examples were picked for being relevant, whatever they score, so alone they say nothing of a score's precision.
    # They count as far as counterexamples balance them.
    balance = min(1, len(evidence.counterexamples) / max(1, len(evidence.examples)))
    verdict_weights = known.weights * np.where(places >= given, 1, balance * examples)
    counted = verdict_weights > 0
    return UncalibratedRanker(
        ranker, pivot, features, ranker.known_scores[counted], known.relevant[counted], verdict_weights[counted]
    )


def calibration_of(uncalibrated: UncalibratedRanker) -> tuple[float, float]:
    """Return the scale and bias that turn the ranker's score into a margin."""
    prior = parameters.PRIORS[uncalibrated.features.situation]
    scale, offset = normalisation(uncalibrated.features, prior)
    at_boundary, slope = BOUNDARY_MARGIN, prior.slope
    if len(uncalibrated.verdicts):
        # A relevant document far below the boundary was reported, not delivered. It says little of others down there.
        floors = np.where(uncalibrated.verdicts, parameters.LOWEST_RELEVANT_SCORE, -np.inf)
        scores = np.maximum(scale * uncalibrated.verdict_scores + offset, floors)
        at_boundary, slope = calibrate(
            np.array([np.ones(len(scores)), scores]),
            uncalibrated.verdicts,
            np.array([at_boundary, slope]),
            _PRIOR_SPREAD,
            uncalibrated.verdict_weights,
        )
    slope = max(slope, parameters.LEAST_SLOPE_SHARE * prior.slope)
    return float(slope * scale), float(at_boundary + slope * offset)


def exploring_threshold(uncalibrated: UncalibratedRanker) -> float:
    """Deliver a little below break-even while that is cheap: a profile learns only from what it delivers."""
    if not uncalibrated.features.situation.startswith("examples"):
        return UTILITY_THRESHOLD
    wrong = float(np.sum(uncalibrated.verdict_weights[~uncalibrated.verdicts]))
    exploration = parameters.EXPLORATION if uncalibrated.verdicts.any() else parameters.FIRST_EXPLORATION
    halving = parameters.EXPLORATION_HALVING_ERRORS
    return round(UTILITY_THRESHOLD * (1 - exploration * halving / (halving + wrong)), 6)


def _aimed_threshold(aim: Aim, uncalibrated: UncalibratedRanker, scale: float, bias: float) -> float:
    """Judge by where relevant documents are likely to score.

    The background cannot say: its many small probabilities are a guess at the topic's breadth, and swamp the real ones.
    """
    usual, known = scale * uncalibrated.features.usual_score + bias, uncalibrated.features.relevant_score
    typical = 2 * BOUNDARY_MARGIN - usual if known is None else max(scale * known + bias, (usual + BOUNDARY_MARGIN) / 2)
    probabilities = probability_of(usual + (typical - usual) * _RELEVANT_QUANTILES)
    # A relevant document that had one chance in five stands for five delivered ones (inverse probability weighting).
    return threshold_for(aim, probabilities, probabilities, 1 / np.maximum(probabilities, 1e-9))

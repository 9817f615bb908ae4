"""Feedback for the few-shot profiles of a model of format 1.

Such a model stores judgements but not what was learned from them, so it matches as it always did only if it is learned
as it always was: from its evidence and all its judgements, by words alone. No result here may change.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot.calibrating import Verdicts, calibrated, verdicts_of
from filterd.learning.few_shot.parameters import LEAST_BACKGROUND, Prior, Tuning
from filterd.learning.few_shot.prior import PriorFeatures, usual_score_and_spread
from filterd.learning.few_shot.ranker import (
    JudgedVectors,
    Ranker,
    judged_vectors,
    learn_ranker,
    rocchio_scores,
    split_background,
)
from filterd.learning.few_shot.trainer import with_signals
from filterd.learning.query import query_vector
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD
from filterd.model.schema import Scoring
from filterd.signals.scorer import NO_EVIDENCE

_TUNING = Tuning(
    rocchio_background_weight=2.5,
    neighbour_support=4.0,
    relevant_cost=0.3,
    background_cost=6.0,
    idf_power=2.4,
    lift_power=1.25,
    leave_one_out_share=0.9,
)
_PRIORS = {
    "examples": Prior(powers=(-0.46, 0.53, -0.08), slope=7.89),
    "examples, background": Prior(powers=(-0.61, 1.0, 1.32, 0.0), slope=6.28),
    "keywords": Prior(powers=(-0.24, 0.74), slope=5.7),
    "keywords, background": Prior(powers=(2.18, 1.38, 0.02), slope=5.99),
    "one text": Prior(powers=(-1.48,), slope=6.15),
    "one text, background": Prior(powers=(2.42, 1.04), slope=5.45),
}
# The share by which the threshold lies below break-even
_FIRST_EXPLORATION = 0.4  # until a delivery is confirmed
_EXPLORATION = 0.75
_EXPLORATION_HALVING_ERRORS = 12


def relearned(evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background) -> Scoring:
    """`weights` are those of the judgements, which come oldest first."""
    documents = [*evidence.examples, *evidence.counterexamples, *(judgement.document for judgement in judgements)]
    given = np.arange(len(documents) - len(judgements)) < len(evidence.examples)
    known = judged_vectors(
        query_vector(evidence.settings, background.batch.folding),
        background.vectors_of(documents),
        np.r_[given, [judgement.relevant for judgement in judgements]].astype(np.bool_),
        np.r_[np.ones(len(given)), weights],
        background,
    )
    if not known.relevant.any():
        return Scoring(bias=NO_EVIDENCE)
    rank_power = 1 / max(np.sum(known.weights * known.relevant), 1) ** 2
    split = split_background(rocchio_scores(known, background, _TUNING), background.other_than(documents), rank_power)
    ranker = learn_ranker(known, background, split, _TUNING)
    if not len(ranker.terms):
        return Scoring(bias=NO_EVIDENCE)

    features, verdicts = (
        _features(ranker, known, bool(evidence.settings.keywords)),
        verdicts_of(ranker, known, evidence),
    )
    scoring = calibrated(ranker, known.pivot, features, _PRIORS[features.situation], verdicts, evidence.settings.aim)
    if evidence.settings.aim.measure == "utility" and features.relevant_score is not None:
        scoring = replace(scoring, threshold=_exploring_threshold(verdicts))
    relevant = evidence.examples + [judgement.document for judgement in judgements if judgement.relevant]
    return with_signals(scoring, evidence.settings, relevant, background)


def _features(ranker: Ranker, known: JudgedVectors, has_keywords: bool) -> PriorFeatures:
    (usual, spread), examples, relevant = usual_score_and_spread(ranker), known.held_out_examples, None
    if examples.any():
        relevant = float(np.average(ranker.known_scores[examples], weights=known.weights[examples]))
        separation = np.hypot(max((relevant - usual) / ranker.weight_norm, 0), spread)
        situation, features = "examples", [separation, np.exp((1 + known.weights[examples].sum()) ** -0.5)]
    elif has_keywords:
        situation, features = "keywords", [ranker.best_term_score / ranker.weight_norm]
    else:
        situation, features = "one text", []
    if len(ranker.background_scores) >= LEAST_BACKGROUND:
        situation, features = f"{situation}, background", [*features, spread]
    return PriorFeatures(situation, usual, relevant, ranker.weight_norm, np.log([np.e, *features]))


def _exploring_threshold(verdicts: Verdicts) -> float:
    wrong = float(np.sum(verdicts.weights[~verdicts.relevant]))
    exploration = _EXPLORATION if verdicts.relevant.any() else _FIRST_EXPLORATION
    halving = _EXPLORATION_HALVING_ERRORS
    return round(UTILITY_THRESHOLD * (1 - exploration * halving / (halving + wrong)), 6)

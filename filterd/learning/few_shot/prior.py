"""Where relevance begins among a ranker's scores, before any delivery has been judged.

The decision boundary is the score at which a document has one chance in three of being relevant. A log-linear model
predicts it: `weight_norm · Π feature ** power`. Each feature is a ratio, so that it carries over to other languages and
lengths of text. The telling one is the examples' leave-one-out score. Those of a narrow topic find each other easily
and those of a broad one do not, so a broad topic gets a low boundary at once.
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.few_shot import parameters
from filterd.learning.few_shot.ranker import Ranker


class PriorFeatures(NamedTuple):
    situation: str  # a key of PRIORS
    usual_score: float  # of a document that is not relevant
    relevant_score: float | None  # the examples' mean, if it is known
    weight_norm: float
    logarithms: Array  # 1 for the intercept, and then those of the features


def prior_features(ranker: Ranker, example_scores: Array, example_weights: Array, has_keywords: bool) -> PriorFeatures:
    """`example_scores` are the leave-one-out scores of the relevant documents, where anything remains without them."""
    has_background = len(ranker.background_scores) >= parameters.LEAST_BACKGROUND
    usual, spread = 0.0, parameters.SPREAD_WITHOUT_BACKGROUND
    if has_background:
        usual = float(np.median(ranker.background_scores))
        spread = np.hypot(ranker.background_scores.std() / ranker.weight_norm, parameters.LEAST_SPREAD)
    relevant = float(np.average(example_scores, weights=example_weights)) if len(example_scores) else None
    if relevant is not None:
        separation = (relevant - usual) / ranker.weight_norm
        fewness = np.exp((1 + example_weights.sum()) ** -0.5)  # leaving out one of a few lowers its score the most
        situation, features = "examples", [np.hypot(max(separation, 0), spread), fewness]
    elif has_keywords:
        situation, features = "keywords", [ranker.best_term_score / ranker.weight_norm]
    else:
        situation, features = "one text", []
    if has_background:
        situation, features = f"{situation}, background", [*features, spread]
    return PriorFeatures(situation, usual, relevant, ranker.weight_norm, np.log([np.e, *features]))


def normalisation(features: PriorFeatures, prior: parameters.Prior) -> tuple[float, float]:
    """Return the scale and offset that put a usual score at -1 and the decision boundary at 0."""
    distance = features.weight_norm * float(np.exp(np.sum(features.logarithms * prior.powers)))
    return 1 / distance, -features.usual_score / distance - 1

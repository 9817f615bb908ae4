"""Where relevance begins among a ranker's scores, before any delivery has been judged.

The decision boundary is the score at which a document has one chance in three of being relevant. A log-linear model
predicts it: `weight_norm · Π feature ** power`. Each feature is a ratio, so that it carries over to other languages.
Most of them tell the topic's breadth: a broad topic has its words, or its examples' scores, in much of the background,
and gets a low boundary, while a narrow one must stand clear of its relatives.
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.background import Background
from filterd.learning.few_shot import parameters
from filterd.learning.few_shot.intent import Intent
from filterd.learning.few_shot.ranker import Ranker
from filterd.learning.few_shot.ranking import Ranking
from filterd.learning.meaning.space import length
from filterd.learning.parameters import USUAL_SQUARED_NORM
from filterd.learning.sources import BACKGROUND_DOCUMENTS
from filterd.signals.terms.vectors import Vectors


class PriorFeatures(NamedTuple):
    situation: str  # a key of PRIORS
    usual_score: float  # of a document that is not relevant
    relevant_score: float | None  # the examples' mean, if it is known
    weight_norm: float
    logarithms: Array  # 1 for the intercept, and then those of the features


def prior_features(ranking: Ranking, intent: Intent, background: Background) -> PriorFeatures:
    ranker, known = ranking
    usual, spread = usual_score_and_spread(ranker)
    examples = int(np.sum(known.relevant & (known.places > 0)))
    held_out = ranker.known_scores[known.held_out_examples]
    relevant = float(held_out.mean()) if len(held_out) else None
    in_favour = np.maximum(ranker.weights, 0)
    rarity = length(in_favour) / ranker.weight_norm  # the mean IDF of the terms that count
    if examples:
        situation = "one example" if relevant is None else "examples"
    else:
        situation = "keywords" if intent.settings.keywords else "description"

    # A long document spreads over more terms, so all its cosines are lower.
    size = np.clip(known.typical_squared_norm, *parameters.FITTED_SQUARED_NORMS) / USUAL_SQUARED_NORM
    scores = ranker.background_scores
    if len(scores) >= parameters.LEAST_BACKGROUND:
        situation, features = f"{situation}, background", [spread, size, len(scores) / BACKGROUND_DOCUMENTS]
        if relevant is not None:
            features.append(_share(scores > relevant))
        elif not examples:
            features += [rarity, *_shares_with_words(intent.query, background)]
    elif relevant is not None:
        separation = np.hypot(max(relevant, 0) / ranker.weight_norm, spread)
        features = [separation, np.exp((1 + examples) ** -0.5), size]  # leaving out one of a few lowers it the most
    elif examples:
        features = []
    else:
        features = [in_favour.max() / length(in_favour), len(intent.query.terms)]
        features += [rarity] if intent.settings.keywords else []
    return PriorFeatures(situation, usual, relevant, ranker.weight_norm, np.log([np.e, *features]))


def _shares_with_words(query: Vectors, background: Background) -> list[float]:
    """Return the share of the background with any of the author's words, and with most of the two strongest."""
    weights = query.values * background.idfs(query.terms) ** 2
    scores = background.scores(query.terms, weights)
    strongest_two = np.sort(weights * query.values)[-2:].sum() / np.sqrt(background.typical_squared_norm)
    return [_share(scores > 0), _share(scores > parameters.MOST_OF_THE_WORDS * strongest_two)]


def _share(marks: Array) -> float:
    """Smoothed, as a small background cannot tell a rare topic from a very rare one."""
    return float((marks.sum() + 1) / (len(marks) + parameters.SHARE_PRIOR_DOCUMENTS) + parameters.LEAST_SHARE)


def usual_score_and_spread(ranker: Ranker) -> tuple[float, float]:
    """Return the background's median score, and the standard deviation of its scores for weights of unit norm."""
    if len(ranker.background_scores) < parameters.LEAST_BACKGROUND:
        return 0.0, parameters.SPREAD_WITHOUT_BACKGROUND
    spread = np.hypot(ranker.background_scores.std() / ranker.weight_norm, parameters.LEAST_SPREAD)
    return float(np.median(ranker.background_scores)), spread


def normalisation(features: PriorFeatures, prior: parameters.Prior) -> tuple[float, float]:
    """Return the scale and offset that put a usual score at -1 and the decision boundary at 0."""
    distance = features.weight_norm * float(np.exp(np.sum(features.logarithms * prior.powers)))
    return 1 / distance, -features.usual_score / distance - 1

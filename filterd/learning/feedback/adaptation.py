"""Feedback for a profile that was made from a line, keywords or a few examples: the mean of two learners.

One corrects the first day's profile where the verdicts contradict it (feedback/regression.py), and is safe however few
they are. The other trains the profile afresh with the judged documents among its examples, and so can find a topic that
the first day missed. It learns whatever liked stories share, so it has a say only once some verdicts are against.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence, mixed, repivoted, strongest
from filterd.learning.feedback import parameters
from filterd.learning.feedback.regression import regressed
from filterd.learning.few_shot.intent import Intent
from filterd.learning.few_shot.ranking import learn_ranking
from filterd.learning.few_shot.trainer import calibrated_terms
from filterd.learning.meaning.space import SemanticSpace
from filterd.model.schema import Scoring
from filterd.signals.terms.vectors import weights_of


def adapted(
    first: Scoring,
    intent: Intent,
    evidence: Evidence,
    judgements: Sequence[Judgement],
    weights: Array,
    background: Background,
    space: SemanticSpace,
) -> Scoring:
    """Return the first day's scoring with new terms, weights and bias. `weights` are those of the judgements."""
    relevant = np.array([judgement.relevant for judgement in judgements])
    # A few liked stories are often one story. Where the author has said what the topic is, they count for little.
    # Questions are chosen to differ, so answers count sooner.
    asked = background.places_of([judgement.document for judgement in judgements]) >= 0
    variety = np.sum(weights * np.where(asked & (not relevant.all()), parameters.ANSWER_VARIETY, 1))
    trust = 1 - 1 / (1 + (variety / parameters.TRUSTED_JUDGEMENTS) ** 2) if len(intent.query.terms) else 1.0
    scoring = regressed(first, judgements, np.where(relevant, trust, 1) * weights, background, space)
    if wrong := float(np.sum(weights * ~relevant)):
        ranking = learn_ranking(intent, evidence, background, space, judgements, weights)
        if retrained := calibrated_terms(ranking, intent, evidence, background):
            share = parameters.RETRAINED_SHARE * trust**2 * wrong / (wrong + parameters.RETRAINED_HALVING_ERRORS)
            scoring = mixed(scoring, repivoted(retrained, scoring.pivot), share)
    terms, new_weights = np.frombuffer(scoring.terms, "<u8"), np.frombuffer(scoring.weights, "<f4").astype(np.float64)

    # The author's own words keep their weight, and those that the author ruled out gain none.
    authors = np.isin(terms, intent.query.terms)
    least = weights_of(terms[authors], first.terms, first.weights)
    new_weights[authors] = np.maximum(new_weights[authors], least)
    new_weights[np.isin(terms, intent.barred) & (new_weights > 0)] = 0

    known = background.look_up(terms)
    importance = np.where(authors, np.inf, np.abs(new_weights) * np.sqrt(known.frequencies() + 2))
    added = min(parameters.TERMS_A_JUDGEMENT * len(judgements), parameters.NEW_TERMS)
    kept = strongest(terms, importance, len(first.terms) // 8 + added)
    dropped = new_weights.copy()
    dropped[kept] = 0
    return replace(
        first,
        terms=terms[kept].astype("<u8").tobytes(),
        weights=new_weights[kept].astype("<f4").tobytes(),
        bias=min(scoring.bias + float(np.sum(dropped * known.means())), parameters.HIGHEST_BIAS),
    )

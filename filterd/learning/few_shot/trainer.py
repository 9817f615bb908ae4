"""Training `fused` on what people usually have: a line, some keywords or a few examples, and perhaps a background."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from filterd.core.records import Document, Judgement
from filterd.learning import parameters
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence, mixed, repivoted, scaled
from filterd.learning.feedback.doubts import with_doubts
from filterd.learning.feedback.memorising import memorise
from filterd.learning.few_shot.calibrating import BOUNDARY_MARGIN, Verdicts, calibrated, verdicts_of
from filterd.learning.few_shot.intent import Intent
from filterd.learning.few_shot.parameters import (
    EXAMPLES_A_DESCRIPTION,
    KEYWORD_FLOOR,
    LEAST_BACKGROUND,
    PRIORS,
    THRESHOLD_WITHOUT_BACKGROUND,
    WARY_PIVOT,
)
from filterd.learning.few_shot.prior import prior_features
from filterd.learning.few_shot.ranking import Ranking, learn_ranking
from filterd.learning.meaning.space import SemanticSpace
from filterd.model.schema import Keywords, Scoring, TrainedProfile
from filterd.profiles.profile import Settings
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS, learn_signals
from filterd.signals.terms.vectors import vectorise, weights_of
from filterd.text.tokens import tokenise_texts


def learn_from_examples(intent: Intent, evidence: Evidence, background: Background, space: SemanticSpace) -> Scoring:
    scoring = calibrated_terms(learn_ranking(intent, evidence, background, space), intent, evidence, background)
    if scoring is None:
        # Names alone give no terms. Feedback will, starting from the odds of a usual document.
        pivot = parameters.BACKGROUND_PIVOT * background.typical_squared_norm
        scoring = Scoring(pivot=pivot, bias=BOUNDARY_MARGIN - PRIORS["keywords"].slope)
    elif evidence.examples:
        if intent.settings.aim.measure == "utility" and len(background) < LEAST_BACKGROUND:
            scoring = replace(scoring, threshold=THRESHOLD_WITHOUT_BACKGROUND)
        if len(intent.query.terms):
            scoring = _with_words_alone(scoring, intent, len(evidence.examples), background, space)
    elif not intent.settings.description:
        scoring = _beside_keywords(scoring, intent)
    elif not len(background):
        # Nothing shows how long documents are, and in a short one any word of the description would be enough.
        scoring = repivoted(scoring, WARY_PIVOT * parameters.USUAL_SQUARED_NORM)
    if intent.point is not None:
        scoring = replace(scoring, point=intent.point.astype("<f4").tobytes())
    if intent.keywords:
        scoring = replace(scoring, keywords=Keywords(intent.keywords, KEYWORD_FLOOR))
    scoring = with_signals(replace(scoring, prototype_terms=[]), intent.settings, evidence.examples, background)
    if not evidence.counterexamples:
        return scoring
    against = [Judgement(document, False) for document in evidence.counterexamples]
    profile = TrainedProfile("", intent.settings, "fused", scoring)
    profile.scoring = with_doubts(profile, against, np.ones(len(against)), background)
    return memorise(profile, against, background)


def _with_words_alone(
    scoring: Scoring, intent: Intent, examples: int, background: Background, space: SemanticSpace
) -> Scoring:
    """A few examples share much by chance, such as a company's name. So the author's words also have a say alone."""
    alone = Evidence(intent.settings, [], [])
    ranking = learn_ranking(intent, alone, background, space)
    by_words = calibrated_terms(ranking, intent, alone, background)
    if by_words is None:
        return scoring
    # With no background, only the examples show how long a typical document is.
    by_words = scaled(by_words, np.sqrt(scoring.pivot / by_words.pivot))
    return mixed(scoring, by_words, 1 / (1 + (examples / EXAMPLES_A_DESCRIPTION) ** 2))


def _beside_keywords(scoring: Scoring, intent: Intent) -> Scoring:
    """Keywords deliver by themselves where they are prominent, so the score can be wary of short texts and of parts.

    One mention in a typical document, with nothing else in favour, then at most breaks even.
    """
    typical = scoring.pivot / parameters.BACKGROUND_PIVOT
    scoring = repivoted(scoring, WARY_PIVOT * typical)
    keywords = vectorise(tokenise_texts(intent.settings.keywords))
    weights = weights_of(keywords.terms, scoring.terms, scoring.weights)
    strongest = max(weights[start:end].sum() for start, end in pairwise(keywords.bounds))
    strongest /= np.sqrt(typical + scoring.pivot)
    needed = max(BOUNDARY_MARGIN - scoring.bias, 1)
    return scaled(scoring, needed / max(strongest, needed))


def calibrated_terms(
    ranking: Ranking | None, intent: Intent, evidence: Evidence, background: Background
) -> Scoring | None:
    """Return None if no term counts in favour."""
    if ranking is None or not (ranking.ranker.weights > 0).any():
        return None
    features = prior_features(ranking, intent, background)
    verdicts = verdicts_of(ranking.ranker, ranking.known, evidence)
    if vectorise(tokenise_texts([intent.unwanted])).squared_norms.any():  # it is the last, and is no document
        verdicts = Verdicts(*(column[:-1] for column in verdicts))
    prior = PRIORS[features.situation]
    return calibrated(ranking.ranker, ranking.known.pivot, features, prior, verdicts, intent.settings.aim)


def with_signals(scoring: Scoring, settings: Settings, relevant: Sequence[Document], background: Background) -> Scoring:
    """Return the scoring with the other signals' data, and their default weights. `relevant` comes oldest first."""
    examples = Examples(settings, relevant, background, background.other_than(relevant), prefer_newest=True)
    scoring = learn_signals(scoring, examples)
    for signal in SIGNALS:
        scoring = scoring.with_weight(signal.name, signal.default_weight(scoring))
    return scoring

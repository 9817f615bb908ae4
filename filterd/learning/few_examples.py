"""Training `fused` on what people usually have: some keywords, a few examples, judgements, and perhaps a background."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.kernel import Array
from filterd.learning import matrix
from filterd.learning.background import PIVOT, Background
from filterd.learning.calibration import UTILITY_THRESHOLD, calibrate, threshold_for
from filterd.learning.collection import median_mass
from filterd.learning.evidence import Evidence, query_of
from filterd.learning.phrase_profile import NEWEST_EXAMPLES, learn_phrases
from filterd.learning.prior import PRIORS, Clues, clues_of, heights
from filterd.learning.prototypes import PROTOTYPES, prototypes_of
from filterd.learning.ranker import Known, Ranker, learn_ranker
from filterd.matching.probability import margin_of, probability_of
from filterd.matching.scorer import NO_EVIDENCE
from filterd.model.schema import Scoring
from filterd.records import Judgement
from filterd.signals.vectors import vectorise
from filterd.text.tokens import tokenise

MARGIN_AT_BAR = float(margin_of(np.array(UTILITY_THRESHOLD)))
KEYPHRASE_WEIGHT = 1.0
MINED_PHRASE_WEIGHT = 0.3  # the terms' adjacent pairs already know most of what mined phrases do

_PRIOR_SPREAD = np.array([2.0, 0.7])  # of the margin at the bar, and of its slope
_FIRST_CURIOSITY, _CURIOSITY = 0.4, 0.65  # the threshold's discount before and after a delivery is confirmed
_LOWEST_LEVEL = -0.3  # the bar is at 0, and a usual document at -1
_PATIENCE = 12  # wrong deliveries that halve it


class Draft(NamedTuple):
    """A ranker before calibration, with the verdicts that can calibrate it."""

    ranker: Ranker
    pivot: float
    clues: Clues
    verdict_scores: Array
    verdicts: Array
    verdict_weights: Array


def learn_from_examples(
    evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    """`weights` are those of the judgements, which come oldest first."""
    draft = draft_ranker(evidence, judgements, weights, background)
    if draft is None:
        return Scoring(bias=NO_EVIDENCE)
    scale, bias = calibration_of(draft)
    examples = evidence.examples + [judgement.document for judgement in judgements if judgement.relevant]
    phrases, key_pairs = learn_phrases(
        evidence.settings, examples[-NEWEST_EXAMPLES:], background, background.other_than(examples)
    )
    chances = probability_of(scale * draft.ranker.background_scores + bias)
    aim = evidence.settings.aim
    return Scoring(
        terms=draft.ranker.terms.astype("<u8").tobytes(),
        weights=(scale * draft.ranker.weights).astype("<f4").tobytes(),
        pivot=draft.pivot,
        phrases=phrases,
        key_pairs=key_pairs,
        prototypes=prototypes_of(examples[-PROTOTYPES:], background.batch.weibull),
        bias=bias,
        phrase_weight=max((MINED_PHRASE_WEIGHT if one.support else KEYPHRASE_WEIGHT for one in phrases), default=0.0),
        threshold=curious_threshold(draft) if aim.measure == "utility" else threshold_for(aim, chances),
    )


def draft_ranker(
    evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Draft | None:
    """Return None if nothing relevant has any words."""
    given = [query_of(evidence.settings), *evidence.examples]
    documents = [*given, *evidence.counterexamples, *(judgement.document for judgement in judgements)]
    verdicts = [False] * len(evidence.counterexamples) + [judgement.relevant for judgement in judgements]
    vectors = vectorise(tokenise(documents))
    places = np.flatnonzero(vectors.masses)
    typical_mass = background.typical_mass if len(background) else median_mass(vectors.masses[1:])
    vectors.masses[0] -= PIVOT * typical_mass  # the query is short by nature, and is not to be discounted for it
    known = Known(
        matrix.take(vectors, places),
        np.array([True] * len(given) + verdicts)[places],
        np.r_[np.ones(len(documents) - len(judgements)), weights][places],
        typical_mass,
    )
    if not known.relevant.any():
        return None

    ranker = learn_ranker(known, background, background.other_than(documents))
    if not len(ranker.terms):
        return None
    examples = known.relevant & (places > 0) & (known.relevant.sum() > 1)
    clues = clues_of(ranker, ranker.known_scores[examples], known.weights[examples], bool(evidence.settings.keywords))
    # Examples were picked for being relevant, whatever they score, so alone they say nothing of a score's precision.
    # They count as far as counterexamples balance them.
    balance = min(1, len(evidence.counterexamples) / max(1, len(evidence.examples)))
    votes = known.weights * np.where(places >= len(given), 1, balance * examples)
    voters = votes > 0
    return Draft(
        ranker, PIVOT * typical_mass, clues, ranker.known_scores[voters], known.relevant[voters], votes[voters]
    )


def calibration_of(draft: Draft) -> tuple[float, float]:
    """Return the scale and bias that turn the ranker's score into a margin."""
    prior = PRIORS[draft.clues.situation]
    scale, offset = heights(draft.clues, prior)
    at_bar, slope = MARGIN_AT_BAR, prior.slope
    if len(draft.verdicts):
        # A relevant document far below the bar was not delivered but reported. It says little of others down there.
        levels = np.maximum(scale * draft.verdict_scores + offset, np.where(draft.verdicts, _LOWEST_LEVEL, -np.inf))
        features = np.array([np.ones(len(levels)), levels])
        at_bar, slope = calibrate(
            features, draft.verdicts, np.array([at_bar, slope]), _PRIOR_SPREAD, draft.verdict_weights
        )
    slope = max(slope, prior.slope / 4)
    return float(slope * scale), float(at_bar + slope * offset)


def curious_threshold(draft: Draft) -> float:
    """Deliver a little below break-even while that is cheap: a profile learns only from what it delivers."""
    if not draft.clues.situation.startswith("examples"):
        return UTILITY_THRESHOLD
    wrong = float(np.sum(draft.verdict_weights[~draft.verdicts]))
    curiosity = _CURIOSITY if draft.verdicts.any() else _FIRST_CURIOSITY
    return round(UTILITY_THRESHOLD * (1 - curiosity * _PATIENCE / (_PATIENCE + wrong)), 6)

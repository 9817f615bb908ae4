"""Training `fused` on what people usually have: some keywords, a few examples, judgements, and perhaps a background."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import PIVOT, Background
from filterd.learning.collection import median_mass
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot.prior import PRIORS, Clues, clues_of, heights
from filterd.learning.few_shot.ranker import Known, Ranker, learn_ranker
from filterd.learning.phrase_profile import NEWEST_EXAMPLES, learn_phrases
from filterd.learning.prototypes import PROTOTYPES, prototypes_of
from filterd.learning.query import query_vector
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD, calibrate, threshold_for
from filterd.model.schema import Scoring
from filterd.profiles.profile import Aim
from filterd.signals.probability import margin_of, probability_of
from filterd.signals.scorer import NO_EVIDENCE
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise

MARGIN_AT_BAR = float(margin_of(np.array(UTILITY_THRESHOLD)))
KEYPHRASE_WEIGHT = 1.0
MINED_PHRASE_WEIGHT = 0.3  # the terms' adjacent pairs already know most of what mined phrases do

_PRIOR_SPREAD = np.array([2.0, 0.7])  # of the margin at the bar, and of its slope
_FIRST_CURIOSITY, _CURIOSITY = 0.4, 0.75  # the threshold's discount before and after a delivery is confirmed
_LOWEST_LEVEL = -0.3  # the bar is at 0, and a usual document at -1
_PATIENCE = 12  # wrong deliveries that halve it

# Relevant documents' scores above the usual one, as shares of the examples' mean, in 200 even steps of a normal spread.
# Examples tend to resemble each other more than they do what comes later.
_RELEVANT_HEIGHTS = np.maximum([NormalDist(0.75, 0.42).inv_cdf((step + 0.5) / 200) for step in range(200)], 0.15)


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
        threshold=curious_threshold(draft) if aim.measure == "utility" else _aimed_threshold(aim, draft, scale, bias),
    )


def draft_ranker(
    evidence: Evidence, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Draft | None:
    """Return None if nothing relevant has any words."""
    given = 1 + len(evidence.examples)  # the query comes first
    documents = [*evidence.examples, *evidence.counterexamples, *(judgement.document for judgement in judgements)]
    verdicts = [False] * len(evidence.counterexamples) + [judgement.relevant for judgement in judgements]
    vectors = matrix.join([query_vector(evidence.settings), vectorise(tokenise(documents))])
    places = np.flatnonzero(vectors.masses)
    typical_mass = background.typical_mass if len(background) else median_mass(vectors.masses[1:])
    vectors.masses[0] -= PIVOT * typical_mass  # the query is short by nature, and is not to be discounted for it
    known = Known(
        matrix.take(vectors, places),
        np.array([True] * given + verdicts)[places],
        np.r_[np.ones(given + len(evidence.counterexamples)), weights][places],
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
    votes = known.weights * np.where(places >= given, 1, balance * examples)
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


def _aimed_threshold(aim: Aim, draft: Draft, scale: float, bias: float) -> float:
    """Judge by where relevant documents are likely to score.

    The background cannot say: its many small chances are a guess at the topic's breadth, and swamp the few real ones.
    """
    usual, known = scale * draft.clues.usual_score + bias, draft.clues.relevant_score
    typical = 2 * MARGIN_AT_BAR - usual if known is None else max(scale * known + bias, (usual + MARGIN_AT_BAR) / 2)
    chances = probability_of(usual + (typical - usual) * _RELEVANT_HEIGHTS)
    # A relevant document that had one chance in five stands for five delivered ones.
    return threshold_for(aim, chances, chances, 1 / np.maximum(chances, 1e-9))

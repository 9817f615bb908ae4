"""How much an adapted profile delivers. Two things that its learners cannot see are set right here.

Approval alone says nothing of what a lower threshold would let in, as someone who only ever says yes would say it at
any threshold. So until some verdicts are against, the volume may grow only slowly.

And a profile learns only from what it delivers. So while that is being judged, and is often right, it reaches a little
below break-even, as far as that limit on its volume allows.
"""

import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_128_digest

from filterd.core.kernel import Array
from filterd.learning.background import Background
from filterd.learning.feedback import parameters
from filterd.learning.few_shot.calibrating import BOUNDARY_MARGIN
from filterd.learning.few_shot.parameters import LEAST_BACKGROUND
from filterd.model.schema import Scoring
from filterd.signals.probability import margin_of, probability_of

_NEARBY = np.geomspace(2 / 3, 3 / 2, 9)


def allowed_growth(relevant: Array, weights: Array, asked: float = 0) -> float:
    """Return how many times its first day's volume a profile may deliver. `weights` are those of the verdicts.

    Someone who is asked says no as readily as yes, so each of the `asked` answers raises the limit on approvals.
    """
    right, wrong = float(np.sum(weights * relevant)), float(np.sum(weights * ~relevant))
    doublings = np.clip(right - parameters.FREE_APPROVALS, 0, parameters.MOST_DOUBLINGS + min(asked, 20))
    return float(2 ** (doublings + parameters.DOUBLINGS_A_PAIR * min(right, wrong)))


def governed(
    first: Scoring, scoring: Scoring, relevant: Array, weights: Array, delivered: Array, background: Background
) -> Scoring:
    """Set the bias and the threshold for utility. `delivered` marks the verdicts that were not answers to questions."""
    right, wrong = np.sum(weights * relevant), np.sum(weights * ~relevant)
    growth = allowed_growth(relevant, weights, np.sum(~delivered))
    offset = parameters.ANSWERS_OFFSET * np.mean(~delivered) * min(len(delivered) / parameters.OFFSET_ANSWERS, 1)
    scoring = replace(scoring, bias=scoring.bias + float(offset))
    fading = 1 + wrong / parameters.EXPLORATION_HALVING_ERRORS
    approval = right / (right + parameters.EXPLORATION_HALVING_APPROVALS)
    reach, bias = parameters.EXPLORATION * np.mean(delivered) * approval / fading, scoring.bias
    first_boundary = float(margin_of(np.array(first.threshold)))
    if len(background) < LEAST_BACKGROUND:
        boundary = BOUNDARY_MARGIN - reach * (1 - 1 / growth) - (BOUNDARY_MARGIN - first_boundary) / fading
    else:
        key = "margins", xxh3_128_digest(first.terms + first.weights), first.pivot, first.bias
        at_first = background.memo.get_one(key, lambda: background.margins(first))
        volume = int(np.sum(at_first >= first_boundary))
        edge = _margin_near(at_first, volume) if volume else first_boundary
        room = edge - _margin_near(background.margins(scoring), growth * (volume + 1) - 1)
        boundary, bias = max(BOUNDARY_MARGIN - reach, first_boundary - max(room, 0)), bias + min(room, 0)
    threshold = round(float(probability_of(np.array(boundary))), 6)
    return replace(scoring, bias=float(bias), threshold=threshold)


def _margin_near(margins: Array, count: float) -> float:
    """Return the margin that so many documents reach. It is a mean over nearby counts, as one alone is erratic."""
    return float(np.interp(count * _NEARBY - 0.5, np.arange(len(margins)), np.sort(margins)[::-1]).mean())

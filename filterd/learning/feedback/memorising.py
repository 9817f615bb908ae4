"""Making a profile agree with its newest judgements, even those that it could not generalise from.

A learner rightly lets one odd judgement move it little. But someone who says that a story is wrong expects not to get
it again. So what is still missing goes onto that document's rarest terms, where other documents hardly feel it.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import summed
from filterd.learning.feedback import parameters
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring, TrainedProfile
from filterd.signals.probability import margin_of
from filterd.signals.scorer import margins_of
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors


def memorise(profile: TrainedProfile, judgements: Sequence[Judgement], background: Background) -> Scoring:
    """`judgements` come oldest first."""
    scoring, judgements = profile.scoring or Scoring(), judgements[-parameters.MEMORISED_JUDGEMENTS :]
    batch = background.batch.like([judgement.document for judgement in judgements])
    relevant = np.array([judgement.relevant for judgement in judgements])
    shifts = shifts_to_agree(profile, margins_of(profile, batch), relevant, batch.vectors)
    if not scoring.terms or not shifts.any():
        return scoring
    terms, weights = moved(scoring.terms, scoring.weights, scoring.pivot, batch.vectors, shifts, background)
    return replace(scoring, terms=terms, weights=weights)


def shifts_to_agree(profile: TrainedProfile, margins: Array, relevant: Array, vectors: Vectors) -> Array:
    """Return how far each document's margin must move to be clearly on its verdict's side of the threshold."""
    signs, boundary = np.where(relevant, 1, -1), margin_of(np.clip(profile.threshold, 0.01, 0.99))
    shortfalls = (parameters.CLEARANCE - signs * (margins - boundary)) * (vectors.squared_norms > 0)
    shifts: Array = signs * np.maximum(shortfalls, 0)
    return shifts


def moved(
    terms: bytes, weights: bytes, pivot: float, vectors: Vectors, shifts: Array, background: Background
) -> tuple[bytes, bytes]:
    """Return the terms and weights with additions that move each document's margin by its shift."""
    vocabulary, numbers = matrix.numbered(vectors.terms)
    parts: list[tuple[Array, Array]] = [(np.frombuffer(terms, "<u8"), np.frombuffer(weights, "<f4"))]
    for at in np.flatnonzero(shifts):
        start, end = vectors.bounds[at : at + 2]
        own, count = vectors.terms[start:end], min(parameters.MEMORISING_TERMS, (end - start + 1) // 2)
        # Of equally rare terms, pairs are the safer.
        commonness = 2 * (vocabulary.counts[numbers[start:end]] + background.frequencies(own))
        commonness -= own & KIND_MASK == PAIR_TERM
        rarest: Array = start + np.argsort(commonness, kind="stable")[:count]
        sensitivity = vectors.values[rarest].sum() / np.sqrt(vectors.squared_norms[at] + pivot)
        parts.append((vectors.terms[rarest], np.full(count, shifts[at] / sensitivity)))
    distinct, totals = summed(*parts)
    return distinct.astype("<u8").tobytes(), totals.astype("<f4").tobytes()

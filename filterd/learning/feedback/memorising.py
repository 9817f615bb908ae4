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
from filterd.learning.feedback import parameters
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring, TrainedProfile
from filterd.signals.batch import TokenisedBatch
from filterd.signals.probability import margin_of
from filterd.signals.scorer import margins_of
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM


def memorise(profile: TrainedProfile, judgements: Sequence[Judgement], background: Background) -> Scoring:
    """`judgements` come oldest first."""
    scoring, judgements = profile.scoring or Scoring(), judgements[-parameters.MEMORISED_JUDGEMENTS :]
    batch = TokenisedBatch([judgement.document for judgement in judgements], background.batch.weibull)
    vectors, signs = batch.vectors, np.array([1 if judgement.relevant else -1 for judgement in judgements])
    margins = margins_of(profile, batch)
    boundary = margin_of(np.clip(profile.threshold, 0.01, 0.99))
    shortfalls = (parameters.CLEARANCE - signs * (margins - boundary)) * (vectors.squared_norms > 0)
    if not scoring.terms or not (shortfalls > 0).any():
        return scoring

    vocabulary = matrix.vocabulary_of(vectors.terms)
    # Of equally rare terms, pairs are the safer.
    commonness = 2 * (matrix.counts_in(vocabulary, vectors.terms) + background.frequencies(vectors.terms))
    commonness -= vectors.terms & KIND_MASK == PAIR_TERM
    terms, weights = [np.frombuffer(scoring.terms, "<u8")], [np.frombuffer(scoring.weights, "<f4")]
    for at in np.flatnonzero(shortfalls > 0):
        start, end = vectors.bounds[at : at + 2]
        count = min(parameters.MEMORISING_TERMS, (end - start + 1) // 2)
        rarest: Array = start + np.argsort(commonness[start:end], kind="stable")[:count]
        sensitivity = vectors.values[rarest].sum() / np.sqrt(vectors.squared_norms[at] + scoring.pivot)
        terms.append(vectors.terms[rarest])
        weights.append(np.full(count, signs[at] * shortfalls[at] / sensitivity))
    distinct, numbers = np.unique(np.concatenate(terms), return_inverse=True)
    summed = np.bincount(numbers, np.concatenate(weights))
    return replace(scoring, terms=distinct.astype("<u8").tobytes(), weights=summed.astype("<f4").tobytes())

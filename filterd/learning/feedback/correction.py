"""Feedback for a profile that was trained on labelled documents, which the model does not keep.

The trained profile is the prior of a logistic regression on the judgements: its weights and bias move only as far as
needed to explain them, so its scores stay probabilities and all that it knew still counts.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array, kernel
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import strongest
from filterd.learning.phrase_profile import NEWEST_EXAMPLES, learn_phrases
from filterd.learning.prototypes import PROTOTYPES, prototypes_of
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring, TrainedProfile
from filterd.signals.batch import Batch
from filterd.signals.probability import BEND, KNEE, probability_of
from filterd.signals.scorer import Scorer

_NEW_TERMS = 2000
_SCORE_VARIANCE = 80.0  # of the error in a typical document's margin, before any judgement
_BIAS_VARIANCE = 0.25
_PASSES = 8


def corrected(
    profile: TrainedProfile, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    trained = profile.scoring or Scoring()
    batch = Batch([judgement.document for judgement in judgements], background.batch.weibull)
    relevant = np.array([judgement.relevant for judgement in judgements])
    margins = Scorer([profile], "fused").score(batch, np.array([-np.inf])).margins

    old_terms = np.frombuffer(trained.terms, "<u8")
    vocabulary = matrix.vocabulary_of(np.concatenate((old_terms, batch.vectors.terms)))
    rows = matrix.project(batch.vectors, np.arange(len(judgements)), vocabulary, trained.pivot)
    # A term is likelier to be at fault if the documents that have it were misjudged the same way.
    errors = matrix.column_sums(rows, weights * (relevant - probability_of(margins)), len(vocabulary.terms), True)
    variances = background.rarities(vocabulary.terms) ** 2 * (1 + errors**2 / (1 + vocabulary.counts)) ** 2
    variances *= _SCORE_VARIANCE / (matrix.times(matrix.squared(rows), variances).mean() or 1.0)
    changes, bias_change = _most_probable_changes(
        rows, margins, relevant, weights * (batch.vectors.masses > 0), variances
    )

    importance = np.abs(changes) * np.sqrt(vocabulary.counts)
    importance[: len(old_terms)] = np.inf
    changes[: len(old_terms)] += np.frombuffer(trained.weights, "<f4")
    kept = strongest(vocabulary.terms, importance, len(old_terms) + _NEW_TERMS)

    examples = [judgement.document for judgement in judgements if judgement.relevant]
    known_phrases = {phrase.words for phrase in trained.phrases}
    new_phrases = learn_phrases(
        profile.settings, examples[-NEWEST_EXAMPLES:], background, np.ones(len(background), np.bool_)
    ).phrases
    return replace(
        trained,
        terms=vocabulary.terms[kept].astype("<u8").tobytes(),
        weights=changes[kept].astype("<f4").tobytes(),
        bias=trained.bias + bias_change,
        phrases=trained.phrases + [phrase for phrase in new_phrases if phrase.words not in known_phrases],
        prototypes=trained.prototypes + prototypes_of(examples[-PROTOTYPES:], batch.weibull),
    )


@kernel
def _most_probable_changes(
    rows: matrix.Matrix, margins: Array, relevant: Array, weights: Array, variances: Array
) -> tuple[Array, float]:
    """Descend in the dual, a judgement at a time. Each one's pull equals its weighted error once it has pulled."""
    changes, bias_change, pulls = np.zeros(len(variances)), 0.0, np.zeros(len(margins))
    for _ in range(_PASSES):
        for row in range(len(margins)):
            score, reach = margins[row] + bias_change, _BIAS_VARIANCE
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                score += changes[rows.columns[at]] * rows.values[at]
                reach += variances[rows.columns[at]] * rows.values[at] ** 2
            low, high = -weights[row], weights[row]
            for _ in range(24):
                pull = (low + high) / 2
                margin = score + (pull - pulls[row]) * reach
                stretch = 1 + max(margin - KNEE, 0) / BEND
                error = (relevant[row] - 1 / (1 + np.exp(-min(margin, KNEE)) * stretch**-BEND)) / stretch
                low, high = (pull, high) if pull < weights[row] * error else (low, pull)
            step, pulls[row] = pull - pulls[row], pull
            bias_change += step * _BIAS_VARIANCE
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                changes[rows.columns[at]] += step * variances[rows.columns[at]] * rows.values[at]
    return changes, bias_change

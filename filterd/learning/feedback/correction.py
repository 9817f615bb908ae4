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
from filterd.learning.feedback import parameters
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring, TrainedProfile
from filterd.signals.batch import TokenisedBatch
from filterd.signals.probability import BEND, KNEE, probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS
from filterd.signals.scorer import margins_of

_PASSES = 8
_BISECTIONS = 24


def corrected(
    profile: TrainedProfile, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    trained = profile.scoring or Scoring()
    batch = TokenisedBatch([judgement.document for judgement in judgements], background.batch.weibull)
    relevant = np.array([judgement.relevant for judgement in judgements])
    margins = margins_of(profile, batch)

    old_terms = np.frombuffer(trained.terms, "<u8")
    vocabulary = matrix.vocabulary_of(np.concatenate((old_terms, batch.vectors.terms)))
    rows = matrix.project(batch.vectors, np.arange(len(judgements)), vocabulary, trained.pivot)
    # A term is likelier to be at fault if the documents that have it were misjudged the same way.
    errors = matrix.column_sums(rows, weights * (relevant - probability_of(margins)), len(vocabulary.terms), True)
    blame = 1 + errors**2 / (1 + vocabulary.counts)
    variances = background.idfs(vocabulary.terms) ** 2 * blame**parameters.ERROR_POWER
    variances *= parameters.MARGIN_VARIANCE / (matrix.times(matrix.squared(rows), variances).mean() or 1.0)
    changes, bias_change = _most_probable_changes(
        rows, margins, relevant, weights * (batch.vectors.squared_norms > 0), variances
    )

    importance = np.abs(changes) * np.sqrt(vocabulary.counts)
    importance[: len(old_terms)] = np.inf
    changes[: len(old_terms)] += np.frombuffer(trained.weights, "<f4")
    kept = strongest(vocabulary.terms, importance, len(old_terms) + parameters.NEW_TERMS)

    scoring = replace(
        trained,
        terms=vocabulary.terms[kept].astype("<u8").tobytes(),
        weights=changes[kept].astype("<f4").tobytes(),
        bias=trained.bias + bias_change,
    )
    documents = [judgement.document for judgement in judgements if judgement.relevant]
    examples = Examples(profile.settings, documents, background, np.ones(len(background), np.bool_), prefer_newest=True)
    for signal in SIGNALS:
        scoring = signal.extend(scoring, examples)
    return scoring


@kernel
def _most_probable_changes(
    rows: matrix.Matrix, margins: Array, relevant: Array, weights: Array, variances: Array
) -> tuple[Array, float]:
    """The MAP estimate of a logistic regression with offsets and a Gaussian prior, by dual coordinate descent.

    Minimise `log_loss(margins + rows · changes + bias_change) + Σ change² / (2 · variance)`, the bias among the
    changes. At the optimum a change is `variance · Σ dual · value`, and a row's dual is its
    `weight · (relevant - probability) · steepness`. Each step solves that for one row, by bisection.
    """
    changes, bias_change, duals = np.zeros(len(variances)), 0.0, np.zeros(len(margins))
    for _ in range(_PASSES):
        for row in range(len(margins)):
            score, margin_variance = margins[row] + bias_change, parameters.BIAS_VARIANCE
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                score += changes[rows.columns[at]] * rows.values[at]
                margin_variance += variances[rows.columns[at]] * rows.values[at] ** 2
            low, high = -weights[row], weights[row]
            for _ in range(_BISECTIONS):
                dual = (low + high) / 2
                margin = score + (dual - duals[row]) * margin_variance
                inverse_steepness = 1 + max(margin - KNEE, 0) / BEND
                probability = 1 / (1 + np.exp(-min(margin, KNEE)) * inverse_steepness**-BEND)
                error = (relevant[row] - probability) / inverse_steepness
                low, high = (dual, high) if dual < weights[row] * error else (low, dual)
            step, duals[row] = dual - duals[row], dual
            bias_change += step * parameters.BIAS_VARIANCE
            for at in range(rows.bounds[row], rows.bounds[row + 1]):
                changes[rows.columns[at]] += step * variances[rows.columns[at]] * rows.values[at]
    return changes, bias_change

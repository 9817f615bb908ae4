"""Feedback for a profile that was trained on labelled documents, which the model does not keep.

The trained profile is the prior of a logistic regression on the judgements: its weights and bias move only as far as
needed to explain them, so its scores stay probabilities and all that it knew still counts.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import strongest
from filterd.learning.feedback import parameters
from filterd.learning.solvers import matrix
from filterd.learning.solvers.logistic import most_probable_changes, with_margin_variance
from filterd.model.schema import Scoring, TrainedProfile
from filterd.profiles.profile import Settings
from filterd.signals.probability import probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS
from filterd.signals.scorer import margins_of

_PASSES = 8


def corrected(
    profile: TrainedProfile, judgements: Sequence[Judgement], weights: Array, background: Background
) -> Scoring:
    trained = profile.scoring or Scoring()
    batch = background.batch.like([judgement.document for judgement in judgements])
    relevant = np.array([judgement.relevant for judgement in judgements])
    margins = margins_of(profile, batch)

    old_terms = np.frombuffer(trained.terms, "<u8")
    vocabulary = matrix.vocabulary_of(np.concatenate((old_terms, batch.vectors.terms)))
    rows = matrix.project(batch.vectors, np.arange(len(judgements)), vocabulary, trained.pivot)
    # A term is likelier to be at fault if the documents that have it were misjudged the same way.
    errors = matrix.column_sums(rows, weights * (relevant - probability_of(margins)), len(vocabulary.terms), True)
    blame = 1 + errors**2 / (1 + vocabulary.counts)
    variances = background.idfs(vocabulary.terms) ** 2 * blame**parameters.ERROR_POWER
    variances = with_margin_variance(rows, variances, parameters.MARGIN_VARIANCE)
    changes, bias_change = most_probable_changes(
        rows,
        margins,
        relevant,
        weights * (batch.vectors.squared_norms > 0),
        variances,
        parameters.BIAS_VARIANCE,
        _PASSES,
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
    return with_explaining_examples(scoring, profile.settings, documents, background)


def with_explaining_examples(
    scoring: Scoring, settings: Settings, documents: Sequence[Document], background: Background
) -> Scoring:
    """Add relevant documents' phrases and prototypes, and leave the signals' weights as they are."""
    examples = Examples(settings, documents, background, np.ones(len(background), np.bool_), prefer_newest=True)
    for signal in SIGNALS:
        scoring = signal.extend(scoring, examples)
    return scoring

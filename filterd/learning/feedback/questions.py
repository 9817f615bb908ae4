"""Which document to ask about next.

The best question is one whose answer is in doubt, and that would settle most about the other documents near the
threshold: the one that most reduces their posterior variance under the prior of feedback/regression.py. So questions
vary, as one answer makes its near copies pointless, and they follow the threshold to the topic's true breadth.
"""

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.background import Background
from filterd.learning.feedback import parameters
from filterd.learning.feedback.gram import gram_matrix
from filterd.learning.few_shot.calibrating import BOUNDARY_MARGIN
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers import matrix
from filterd.signals.probability import probability_of, steepness_at
from filterd.signals.terms.vectors import Vectors


def most_telling(
    margins: Array,
    open_places: Array,
    answered: Array,
    background: Background,
    space: SemanticSpace,
    vectors: Vectors | None = None,
) -> int:
    """Return one of `open_places` among `vectors`, by default the background's, whose `margins` are up to date."""
    vectors = vectors or background.batch.vectors
    distances = np.abs(margins[open_places] - BOUNDARY_MARGIN - parameters.ASKED_MARGIN)
    candidates = open_places[np.argsort(distances, kind="stable")[: parameters.CANDIDATES]]
    answered = answered[-parameters.CANDIDATES :]
    known = len(answered)
    covariances = _prior_covariances(np.r_[answered, candidates], margins, vectors, background, space)

    probabilities = probability_of(margins[answered])
    information = np.maximum(probabilities * (1 - probabilities) * steepness_at(margins[answered]) ** 2, 1e-3)
    explained = np.linalg.solve(covariances[:known, :known] + np.diag(1 / information), covariances[:known, known:])
    posterior = covariances[known:, known:] - covariances[known:, :known] @ explained
    variances = posterior.diagonal().copy()
    np.fill_diagonal(posterior, 0)

    heights = margins[candidates] - BOUNDARY_MARGIN
    mattering = -((heights / parameters.TELLING_SPREAD) ** 2) / 2
    in_doubt = -(((heights - parameters.ASKED_MARGIN) / parameters.ASKED_SPREAD) ** 2) / 2
    reductions = np.exp(mattering - mattering.max()) @ posterior**2 / (variances + parameters.ANSWER_NOISE)
    return int(candidates[np.argmax(np.log(reductions + 1e-12) + in_doubt)])


def _prior_covariances(
    places: Array, margins: Array, vectors: Vectors, background: Background, space: SemanticSpace
) -> Array:
    taken = matrix.take(vectors, places)
    vocabulary, rows = matrix.own_rows(taken, background.pivot)
    rows.values[:] *= background.idfs(vocabulary.terms)[rows.columns]
    points, heights = space.points(taken, background.pivot), margins[places] - BOUNDARY_MARGIN
    covariances: Array = (
        parameters.WORD_VARIANCE * gram_matrix(rows, len(vocabulary.terms))
        + parameters.MEANING_VARIANCE * points @ points.T
        + parameters.STEEPENING_VARIANCE * np.outer(heights, heights)
        + parameters.FIRST_BIAS_VARIANCE
    )
    return covariances

"""Which document to ask about next.

The best question is one whose answer is in doubt, and that would settle most about the other documents near the
threshold: the one that most reduces their variance under the regression's posterior. So questions vary, as one answer
makes its near copies pointless, and they follow the threshold to the topic's true breadth.
"""

import numpy as np

from filterd.core.kernel import Array
from filterd.learning import tuned
from filterd.learning.feedback.rows import Rows
from filterd.learning.solvers import matrix
from filterd.signals.probability import margin_of, probability_of, steepness_at

COMPARED = 60  # candidates, and as many of the newest answers; it bounds the time

# The best questions lie between the threshold and an even chance.
_ASKED_MARGIN, _EVEN_CHANCE = margin_of(np.array([0.4, 0.5])).tolist()
_LEAST_PROBABILITY = 1e-4  # below it, the answer is known


def in_doubt(margins: Array) -> Array:
    """Return the places of the candidates that are worth comparing."""
    places = np.argsort(np.abs(margins - _ASKED_MARGIN), kind="stable")[:COMPARED]
    worth_asking: Array = places[probability_of(margins[places]) >= _LEAST_PROBABILITY]
    return worth_asking


def most_telling(rows: Rows, candidates: int) -> int:
    """The rows are those of so many candidates, and then of the answered documents."""
    words, dense = matrix.as_scipy(rows.words, len(rows.terms)), np.hstack((rows.meaning, rows.concepts))
    prior = (words @ words.T).toarray() + dense @ dense.T
    answered = rows.margins[candidates:]
    noises = np.diag(1 / _information(answered))
    explained = np.linalg.solve(prior[candidates:, candidates:] + noises, prior[candidates:, :candidates])
    posterior = prior[:candidates, :candidates] - prior[:candidates, candidates:] @ explained
    variances = posterior.diagonal().copy()
    np.fill_diagonal(posterior, 0)

    information = _information(rows.margins[:candidates] - _ASKED_MARGIN + _EVEN_CHANCE)
    reductions = (information @ posterior**2 + 1e-9) / (variances + 1 / information)
    return int(np.argmax(np.log(reductions) + tuned.INFORMATION_POWER * np.log(information)))


def _information(margins: Array) -> Array:
    """Return Fisher's: how much one verdict says of a margin."""
    probabilities = probability_of(margins)
    information: Array = probabilities * (1 - probabilities) * steepness_at(np.maximum(margins, _EVEN_CHANCE)) ** 2
    return information + 1e-12

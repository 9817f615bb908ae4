"""Term weights from a few known documents and an unlabelled background.

The background is mostly not relevant, so it serves as weak counterexamples, except for the part nearest the examples:
that is set aside, and its very top lends the examples its vocabulary (pseudo-relevance feedback).
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.background import PIVOT, Background
from filterd.learning.evidence import strongest
from filterd.learning.solvers import matrix
from filterd.learning.solvers.svm import separate
from filterd.signals.terms.vectors import Vectors

_BASE_TERMS, _TERMS_A_DOCUMENT, _MOST_TERMS = 200, 30, 3000
_RELEVANT_COST, _OTHER_COST, _BACKGROUND_COST = 0.3, 0.15, 6.0  # the last is shared by all the background's rows
_LONE_OTHER_COST = 1.0  # with no background, the judged documents are all that the topic is told from
_BACKGROUND_ROWS = 600
_SET_ASIDE = 0.1  # of the background
_NEIGHBOURS = 50
_NEIGHBOUR_VOICE = 4.0  # in the choice of terms, against their weight as examples
_OWN_SHARE = 0.9  # of a row's effect on its own score, the part that other rows would not make up for

_NO_WORDS = matrix.Matrix(np.zeros(2, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32))


class Known(NamedTuple):
    """Documents whose relevance is known."""

    vectors: Vectors
    relevant: Array
    weights: Array
    typical_mass: float  # in the background or, without one, among these


class Ranker(NamedTuple):
    terms: Array  # ascending
    weights: Array
    length: float  # of the weights, in the space where documents have unit length
    best_word: float  # what the strongest term, once in a usual document, scores
    known_scores: Array  # estimates of what each known document would score had it not been learned from
    background_scores: Array  # likewise, for the unjudged part of the background


def learn_ranker(known: Known, background: Background, unjudged: Array) -> Ranker:
    """`unjudged` marks the background's documents that are not among the known ones."""
    neighbours, negatives = _split_background(known, background, unjudged)
    known_count, relevant_weight = len(known.relevant), np.sum(known.weights * known.relevant)
    # Together the neighbours weigh about as much as one example, and less as real examples gather. The fewer those
    # are, the less sure the ranking is, and the more of the weight goes to its very top.
    nearness = np.arange(1.0, len(neighbours) + 1) ** -(1 / max(relevant_weight, 1) ** 2)
    neighbour_weights = nearness / (nearness.sum() * (1 + relevant_weight / 10))
    vectors = matrix.join([known.vectors, matrix.take(background.batch.vectors, neighbours)])
    terms, support = _choose_terms(vectors, np.r_[known.weights * known.relevant, _NEIGHBOUR_VOICE * neighbour_weights])

    vocabulary, pivot = matrix.vocabulary_of(terms), PIVOT * known.typical_mass
    rows = matrix.stack(
        matrix.project(vectors, np.arange(len(vectors.masses)), vocabulary, pivot),
        matrix.project(background.batch.vectors, negatives, vocabulary, pivot) if len(negatives) else _NO_WORDS,
    )
    others = max(1, len(negatives))
    targets = np.r_[np.where(known.relevant, 1.0, -1.0), np.ones(len(neighbours)), -np.ones(others)]
    costs = np.r_[
        known.weights * np.where(known.relevant, _RELEVANT_COST, _OTHER_COST if len(negatives) else _LONE_OTHER_COST),
        neighbour_weights * _RELEVANT_COST,
        np.full(others, _BACKGROUND_COST / others),
    ]
    frequencies, rarities = background.frequencies(terms), background.rarities(terms)
    by_chance = relevant_weight * (frequencies + 1) / (len(background) + 100)
    variances = rarities**2.4 * ((1 + support) / (1 + by_chance / 2)) ** 1.25
    separator = separate(rows, targets, costs, variances.astype(np.float32))

    size = min(_BASE_TERMS + _TERMS_A_DOCUMENT * known_count, _MOST_TERMS)
    kept = strongest(terms, np.abs(separator.weights) * np.sqrt(frequencies + support + 1), size)
    weights = np.zeros(len(terms))
    weights[kept] = separator.weights[kept]
    own_shares = _OWN_SHARE * separator.pulls * matrix.times(matrix.squared(rows), variances * (weights != 0))
    background_scores = background.scores(terms[kept], weights[kept])
    used = np.r_[neighbours, negatives]
    background_scores[used] -= own_shares[known_count : known_count + len(used)]
    return Ranker(
        terms[kept],
        weights[kept],
        float(np.sqrt(np.sum((weights / rarities) ** 2))),
        float(np.abs(weights).max(initial=0) / np.sqrt(known.typical_mass + pivot)),
        (matrix.times(rows, weights) - own_shares)[:known_count],
        background_scores[unjudged],
    )


def _split_background(known: Known, background: Background, unjudged: Array) -> tuple[Array, Array]:
    """Rank the background by Rocchio's method. Return the places of its top, and of a sample of its safe part."""
    places = np.flatnonzero(unjudged)
    vocabulary = matrix.vocabulary_of(known.vectors.terms[np.repeat(known.relevant, np.diff(known.vectors.bounds))])
    terms, relevant = vocabulary.terms, np.flatnonzero(known.relevant)
    rows = matrix.project(known.vectors, relevant, vocabulary, background.pivot)
    centroid = matrix.column_sums(rows, known.weights[relevant] / known.weights[relevant].sum(), len(terms), False)
    weights = np.maximum(centroid - 2.5 * background.means(terms), 0) * background.rarities(terms) ** 2
    kept = strongest(terms, weights * np.sqrt(background.frequencies(terms)), _BASE_TERMS)
    scores = background.scores(terms[kept], weights[kept])[places]

    set_aside = int(_SET_ASIDE * len(places))
    bar = np.partition(scores, -set_aside - 1)[-set_aside - 1] if len(places) else 0.0
    near = np.flatnonzero(scores > bar)
    nearest = near[np.argsort(-scores[near], kind="stable")[: min(_NEIGHBOURS, len(places) // 50)]]
    return places[nearest], places[scores <= bar][:_BACKGROUND_ROWS]


def _choose_terms(vectors: Vectors, voices: Array) -> tuple[Array, Array]:
    """Return the terms that the relevant documents speak for or that recur, and how loudly each is spoken for."""
    vocabulary = matrix.vocabulary_of(vectors.terms)
    numbers = matrix.numbers_in(vocabulary, vectors.terms)
    support = np.bincount(numbers, np.repeat(voices, np.diff(vectors.bounds)), len(vocabulary.terms))
    chosen = (support >= 0.5 * min(1, voices.max())) | (vocabulary.counts >= 3)
    return vocabulary.terms[chosen], support[chosen]

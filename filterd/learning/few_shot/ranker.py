"""Term weights from a few judged documents and an unlabelled background: a linear SVM on positive and unlabelled data.

The background is mostly not relevant, so it serves as weak counterexamples, except for the part nearest the examples:
that is set aside, and its very top lends the examples its vocabulary (pseudo-relevance feedback).
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.background import Background
from filterd.learning.evidence import strongest
from filterd.learning.few_shot import parameters
from filterd.learning.parameters import BACKGROUND_PIVOT
from filterd.learning.solvers import matrix
from filterd.learning.solvers.svm import fit_svm
from filterd.signals.terms.vectors import Vectors

_NO_WORDS = matrix.Matrix(np.zeros(2, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32))


class JudgedVectors(NamedTuple):
    """Documents whose relevance is known."""

    vectors: Vectors
    relevant: Array
    weights: Array
    typical_squared_norm: float  # in the background or, without one, among these


class Ranker(NamedTuple):
    terms: Array  # ascending
    weights: Array
    weight_norm: float  # in the space where documents have unit length
    best_term_score: float  # what the strongest term, once in a usual document, scores
    known_scores: Array  # leave-one-out estimates: what each would score had it not been learned from
    background_scores: Array  # likewise, for the unjudged part of the background


def learn_ranker(known: JudgedVectors, background: Background, unjudged: Array) -> Ranker:
    """`unjudged` marks the background's documents that are not among the known ones."""
    neighbours, negatives = _split_background(known, background, unjudged)
    known_count, relevant_weight = len(known.relevant), np.sum(known.weights * known.relevant)
    # Together the neighbours weigh about as much as one example, and less as real examples gather. The fewer those
    # are, the less sure the ranking is, and the more of the weight goes to its very top.
    nearness = np.arange(1.0, len(neighbours) + 1) ** -(1 / max(relevant_weight, 1) ** parameters.NEIGHBOUR_RANK_POWER)
    neighbour_weights = nearness / (nearness.sum() * (1 + relevant_weight / parameters.NEIGHBOUR_HALVING_EXAMPLES))
    vectors = matrix.join([known.vectors, matrix.take(background.batch.vectors, neighbours)])
    terms, support = _choose_terms(
        vectors, np.r_[known.weights * known.relevant, parameters.NEIGHBOUR_SUPPORT * neighbour_weights]
    )

    vocabulary, pivot = matrix.vocabulary_of(terms), BACKGROUND_PIVOT * known.typical_squared_norm
    rows = matrix.stack(
        matrix.project(vectors, np.arange(len(vectors.squared_norms)), vocabulary, pivot),
        matrix.project(background.batch.vectors, negatives, vocabulary, pivot) if len(negatives) else _NO_WORDS,
    )
    others = max(1, len(negatives))
    targets = np.r_[np.where(known.relevant, 1.0, -1.0), np.ones(len(neighbours)), -np.ones(others)]
    non_relevant_cost = (
        parameters.NON_RELEVANT_COST if len(negatives) else parameters.NON_RELEVANT_COST_WITHOUT_BACKGROUND
    )
    costs = np.r_[
        known.weights * np.where(known.relevant, parameters.RELEVANT_COST, non_relevant_cost),
        neighbour_weights * parameters.RELEVANT_COST,
        np.full(others, parameters.BACKGROUND_COST / others),
    ]
    frequencies, idfs = background.frequencies(terms), background.idfs(terms)
    expected = relevant_weight * (frequencies + 1) / (len(background) + parameters.EXPECTED_SUPPORT_PRIOR_DOCUMENTS)
    lifts = (1 + support) / (1 + parameters.EXPECTED_SUPPORT_SHARE * expected)
    variances = idfs**parameters.IDF_POWER * lifts**parameters.LIFT_POWER
    solution = fit_svm(rows, targets, costs, variances.astype(np.float32))

    size = min(parameters.BASE_TERMS + parameters.TERMS_PER_DOCUMENT * known_count, parameters.MOST_TERMS)
    kept = strongest(terms, np.abs(solution.weights) * np.sqrt(frequencies + support + 1), size)
    weights = np.zeros(len(terms))
    weights[kept] = solution.weights[kept]
    # A row adds `dual · Σ variance · value²` to its own score. Taking that off approximates leaving the row out.
    self_products = matrix.times(matrix.squared(rows), variances * (weights != 0))
    own_shares = parameters.LEAVE_ONE_OUT_SHARE * solution.duals * self_products
    background_scores = background.scores(terms[kept], weights[kept])
    used = np.r_[neighbours, negatives]
    background_scores[used] -= own_shares[known_count : known_count + len(used)]
    return Ranker(
        terms[kept],
        weights[kept],
        float(np.sqrt(np.sum((weights / idfs) ** 2))),
        float(np.abs(weights).max(initial=0) / np.sqrt(known.typical_squared_norm + pivot)),
        (matrix.times(rows, weights) - own_shares)[:known_count],
        background_scores[unjudged],
    )


def _split_background(known: JudgedVectors, background: Background, unjudged: Array) -> tuple[Array, Array]:
    """Rank the background by Rocchio's method. Return the places of its top, and of a sample of its safe part."""
    places = np.flatnonzero(unjudged)
    vocabulary = matrix.vocabulary_of(known.vectors.terms[np.repeat(known.relevant, np.diff(known.vectors.bounds))])
    terms, relevant = vocabulary.terms, np.flatnonzero(known.relevant)
    rows = matrix.project(known.vectors, relevant, vocabulary, background.pivot)
    centroid = matrix.column_sums(rows, known.weights[relevant] / known.weights[relevant].sum(), len(terms), False)
    rocchio = centroid - parameters.ROCCHIO_BACKGROUND_WEIGHT * background.means(terms)
    weights = np.maximum(rocchio, 0) * background.idfs(terms) ** 2
    kept = strongest(terms, weights * np.sqrt(background.frequencies(terms)), parameters.BASE_TERMS)
    scores = background.scores(terms[kept], weights[kept])[places]

    set_aside = int(parameters.SET_ASIDE_SHARE * len(places))
    cutoff = np.partition(scores, -set_aside - 1)[-set_aside - 1] if len(places) else 0.0
    near = np.flatnonzero(scores > cutoff)
    count = min(parameters.NEIGHBOURS, len(places) // parameters.BACKGROUND_PER_NEIGHBOUR)
    nearest = near[np.argsort(-scores[near], kind="stable")[:count]]
    return places[nearest], places[scores <= cutoff][: parameters.BACKGROUND_ROWS]


def _choose_terms(vectors: Vectors, document_weights: Array) -> tuple[Array, Array]:
    """Return the terms that recur or have enough support, and that support: their weighted document frequency."""
    vocabulary = matrix.vocabulary_of(vectors.terms)
    numbers = matrix.numbers_in(vocabulary, vectors.terms)
    support = np.bincount(numbers, np.repeat(document_weights, np.diff(vectors.bounds)), len(vocabulary.terms))
    least_support = parameters.LEAST_SUPPORT * min(1, document_weights.max())
    chosen = (support >= least_support) | (vocabulary.counts >= parameters.LEAST_DOCUMENT_FREQUENCY)
    return vocabulary.terms[chosen], support[chosen]

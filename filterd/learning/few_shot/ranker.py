"""Term weights from a few judged documents and an unlabelled background: a linear SVM on positive and unlabelled data.

The background is mostly not relevant, so it serves as weak counterexamples, except for the part nearest the examples:
that is set aside, and its very top lends the examples its vocabulary (pseudo-relevance feedback).
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.background import Background
from filterd.learning.collection import median_squared_norm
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
    places: Array  # among the query and then the documents, of which the empty ones are left out

    @property
    def pivot(self) -> float:
        return BACKGROUND_PIVOT * self.typical_squared_norm

    @property
    def held_out_examples(self) -> Array:
        """Mark the relevant documents, if anything remains to score one by when it is left out."""
        marks: Array = self.relevant & (self.places > 0) & (self.relevant.sum() > 1)
        return marks


def judged_vectors(
    query: Vectors, documents: Vectors, relevant: Array, weights: Array, background: Background
) -> JudgedVectors:
    """Put the query, as one more relevant document, before the documents."""
    vectors = matrix.join([query, documents])
    places = np.flatnonzero(vectors.squared_norms)
    typical = background.typical_squared_norm if len(background) else median_squared_norm(documents.squared_norms)
    vectors.squared_norms[0] -= BACKGROUND_PIVOT * typical  # it is short by nature, and is not to be discounted for it
    return JudgedVectors(
        matrix.take(vectors, places), np.r_[True, relevant][places], np.r_[1.0, weights][places], typical, places
    )


class Ranker(NamedTuple):
    terms: Array  # ascending
    weights: Array
    weight_norm: float  # in the space where documents have unit length
    best_term_score: float  # what the strongest term, once in a usual document, scores
    known_scores: Array  # leave-one-out estimates: what each would score had it not been learned from
    background_scores: Array  # likewise, for the unjudged part of the background


class BackgroundSplit(NamedTuple):
    """Places in the background."""

    unjudged: Array  # bool: those that are not among the known documents
    neighbours: Array  # the nearest to the topic, nearest first
    nearness: Array  # their weights, which add up to 1
    negatives: Array  # a sample of those that are safely far from it


def learn_ranker(
    known: JudgedVectors, background: Background, split: BackgroundSplit, tuning: parameters.Tuning
) -> Ranker:
    unjudged, neighbours, nearness, negatives = split
    known_count, relevant_weight = len(known.relevant), np.sum(known.weights * known.relevant)
    # Together the neighbours weigh about as much as one example, and less as real examples gather.
    neighbour_weights = nearness / (1 + relevant_weight / parameters.NEIGHBOUR_HALVING_EXAMPLES)
    vectors = matrix.join([known.vectors, matrix.take(background.batch.vectors, neighbours)])
    terms, support = _choose_terms(
        vectors, np.r_[known.weights * known.relevant, tuning.neighbour_support * neighbour_weights]
    )

    vocabulary, pivot = matrix.quick_vocabulary_of(terms), known.pivot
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
        known.weights * np.where(known.relevant, tuning.relevant_cost, non_relevant_cost),
        neighbour_weights * tuning.relevant_cost,
        np.full(others, tuning.background_cost / others),
    ]
    in_background = background.look_up(terms)
    frequencies, idfs = in_background.frequencies(), in_background.idfs()
    expected = relevant_weight * (frequencies + 1) / (len(background) + parameters.EXPECTED_SUPPORT_PRIOR_DOCUMENTS)
    lifts = (1 + support) / (1 + parameters.EXPECTED_SUPPORT_SHARE * expected)
    variances = idfs**tuning.idf_power * lifts**tuning.lift_power
    solution = fit_svm(rows, targets, costs, variances.astype(np.float32))

    size = min(parameters.BASE_TERMS + parameters.TERMS_PER_DOCUMENT * known_count, parameters.MOST_TERMS)
    kept = strongest(terms, np.abs(solution.weights) * np.sqrt(frequencies + support + 1), size)
    weights = np.zeros(len(terms))
    weights[kept] = solution.weights[kept]
    # A row adds `dual · Σ variance · value²` to its own score. Taking that off approximates leaving the row out.
    self_products = matrix.times(matrix.squared(rows), variances * (weights != 0))
    own_shares = tuning.leave_one_out_share * solution.duals * self_products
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


def rocchio_scores(known: JudgedVectors, background: Background, tuning: parameters.Tuning) -> Array:
    """Score the background by the relevant documents' centroid, less its own."""
    relevant = np.flatnonzero(known.relevant)
    vocabulary, rows = matrix.own_rows(matrix.take(known.vectors, relevant), background.pivot)
    terms, in_background = vocabulary.terms, background.look_up(vocabulary.terms)
    centroid = matrix.column_sums(rows, known.weights[relevant] / known.weights[relevant].sum(), len(terms), False)
    rocchio = centroid - tuning.rocchio_background_weight * in_background.means()
    weights = np.maximum(rocchio, 0) * in_background.idfs() ** 2
    kept = strongest(terms, weights * np.sqrt(in_background.frequencies()), parameters.BASE_TERMS)
    return background.scores(terms[kept], weights[kept])


def split_background(scores: Array, unjudged: Array, rank_power: float) -> BackgroundSplit:
    """A neighbour weighs `rank ** -rank_power`."""
    places = np.flatnonzero(unjudged)
    scores = scores[places]
    set_aside = int(parameters.SET_ASIDE_SHARE * len(places))
    cutoff = np.partition(scores, -set_aside - 1)[-set_aside - 1] if len(places) else 0.0
    near = np.flatnonzero(scores > cutoff)
    count = min(parameters.NEIGHBOURS, len(places) // parameters.BACKGROUND_PER_NEIGHBOUR)
    nearest = near[np.argsort(-scores[near], kind="stable")[:count]]
    nearness = np.arange(1.0, len(nearest) + 1) ** -rank_power
    negatives = places[scores <= cutoff][: parameters.BACKGROUND_ROWS]
    return BackgroundSplit(unjudged, places[nearest], nearness / nearness.sum(), negatives)


def _choose_terms(vectors: Vectors, document_weights: Array) -> tuple[Array, Array]:
    """Return the terms that recur or have enough support, and that support: their weighted document frequency."""
    vocabulary, numbers = matrix.numbered(vectors.terms)
    rows = matrix.Matrix(vectors.bounds, numbers, vectors.values)
    support = matrix.column_sums(rows, document_weights, len(vocabulary.terms), True)
    least_support = parameters.LEAST_SUPPORT * min(1, document_weights.max())
    chosen = np.flatnonzero((support >= least_support) | (vocabulary.counts >= parameters.LEAST_DOCUMENT_FREQUENCY))
    return vocabulary.terms[chosen], support[chosen]

"""What the prior knows of a topic: three scores of a document, its concepts, and the traits that tell its breadth."""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning import parameters, tuned
from filterd.learning.background import Background
from filterd.learning.concepts.finding import FoundConcepts
from filterd.learning.evidence import strongest, summed
from filterd.learning.meaning.space import SemanticSpace, along
from filterd.learning.meaning.term_vectors import unit
from filterd.learning.solvers import matrix
from filterd.signals.terms.vectors import Vectors

# More gain little, and cost time on the stream.
CENTROID_TERMS = 200
MEANING_TERMS = 800

_LEAST_LEAD = 0.3  # in coverage, of the very best documents over those that they are compared with
_BACKGROUND_A_NEIGHBOUR = 25  # so a small background has fewer


class Linear(NamedTuple):
    """A score that is a `terms` signal and an offset."""

    terms: Array
    weights: Array
    offset: float = 0.0

    def of(self, documents: Background, pivot: float) -> Array:
        return self.offset + documents.scores_with_pivot(self.terms, self.weights, pivot)


class TopicTraits(NamedTuple):
    """The numbers from which few_shot/prior.py weighs the features. Each may also be an array, of many topics."""

    is_described: Array | bool  # and not known from examples
    breadth_traits: Array  # weighed by DESCRIPTION_BREADTH or EXAMPLES_BREADTH
    best_coverage: Array | float  # the mean of the background's best
    full_coverage: Array | float  # of a document that has every concept in full
    unchecked: Array | float  # from 1 for no background, to 0 for a large one


class Features(NamedTuple):
    words: Linear  # the tf-idf cosine to the author's words, or to the examples
    meaning: Linear  # how far a document lies in their direction, among the term vectors
    neighbours: Linear  # the same, for the direction of the background's best documents
    concepts: FoundConcepts
    topic: TopicTraits


def of_description(
    query: Vectors, point: Array | None, concepts: FoundConcepts, background: Background, space: SemanticSpace
) -> Features:
    """`point` is where an encoder put the author's words: so few say too little for their terms to place them well."""
    idfs = background.idfs(query.terms)
    words = _cosine_to(query.terms, query.values * idfs, idfs, background.pivot)
    if point is None:
        point = tuned.LATENT_TRUST * unit(space.points(query, background.pivot)[0] + space.mean)
    features, likeness, spread = _with_neighbours(
        words, point, concepts, np.ones(len(background), np.bool_), background, space
    )
    effective_concepts = max(concepts.shares.sum() ** 2, 1)
    traits = [1, np.log(effective_concepts), concepts.is_name.any(), np.log(likeness + 0.01), spread]
    topic = features.topic._replace(is_described=True, breadth_traits=np.array(traits))
    if len(concepts.is_name) and concepts.is_name.all():  # a name means itself, however common it is
        topic = topic._replace(best_coverage=(topic.full_coverage - 1) / 3, unchecked=0.0)
    return features._replace(topic=topic)


def of_examples(
    vectors: Vectors, pivot: float, concepts: FoundConcepts, others: Array, background: Background, space: SemanticSpace
) -> Features:
    """`others` marks the background apart from the examples."""
    count = len(vectors.squared_norms)
    vocabulary, rows = matrix.own_rows(vectors, pivot)
    idfs, centroid = (
        background.idfs(vocabulary.terms),
        matrix.column_sums(rows, np.ones(count), len(vocabulary.terms), False),
    )
    # What one example alone has is likelier to be its own story than the topic.
    values = centroid * idfs * vocabulary.counts / count**2
    kept = strongest(vocabulary.terms, values, CENTROID_TERMS)
    words = _cosine_to(vocabulary.terms[kept], values[kept], idfs[kept], np.sqrt(pivot * background.pivot))
    point = unit(unit(space.points(vectors, pivot)).mean(axis=0))
    features, _, spread = _with_neighbours(words, point, concepts, others, background, space)
    self_likeness = float(words.weights @ centroid[kept]) / count
    traits = [1, np.log(np.linalg.norm(values[kept]) + 0.01), self_likeness, spread, 1 / count]
    return features._replace(topic=features.topic._replace(breadth_traits=np.array(traits)))


def _with_neighbours(
    words: Linear, point: Array, concepts: FoundConcepts, others: Array, background: Background, space: SemanticSpace
) -> tuple[Features, float, float]:
    """Also return how alike the neighbours are, and the logarithm of the spread of the background's `words`."""
    places = np.flatnonzero(others)
    by_words, coverage = (
        words.of(background, background.pivot)[places],
        concepts.in_background[places] @ concepts.shares,
    )
    first_margins = (
        tuned.WORDS[0] * by_words
        + tuned.NARROW_MEANING * along(space.background_points, point)[places]
        + tuned.NARROW_COVERAGE[0] * coverage
        + tuned.NAME * concepts.in_background[places] @ concepts.is_name
    )
    best = np.argsort(-first_margins, kind="stable")[: min(tuned.NEIGHBOURS, len(places) // _BACKGROUND_A_NEIGHBOUR)]
    neighbours = places[best[(by_words[best] > 0) | (coverage[best] > 0)]]
    nearness = np.arange(1.0, len(neighbours) + 1) ** -0.5
    nearness /= nearness.sum()

    vocabulary, rows = matrix.own_rows(matrix.take(background.batch.vectors, neighbours), background.pivot)
    idfs = background.idfs(vocabulary.terms)
    values = matrix.column_sums(rows, nearness, len(idfs), False) * idfs * (vocabulary.counts > 1)
    likeness = float(np.linalg.norm(np.sort(values)[-CENTROID_TERMS:])) or 1.0
    meaning, neighbours_meaning = _directions(
        [point, unit(along(space.background_points[neighbours].T, nearness))], background, space
    )

    unchecked = parameters.IDF_PRIOR_DOCUMENTS / (parameters.IDF_PRIOR_DOCUMENTS + len(places))
    full_coverage = max(float(concepts.shares.sum()), 1)
    # Where the background has none of the concepts, one of several must still not pass for them all.
    bar = max((1 - unchecked) * _coverage_of_the_best(coverage), (full_coverage - 1) / 2)
    topic = TopicTraits(False, np.empty(0), bar, full_coverage, unchecked)
    spread = float(np.log((by_words.std() if len(neighbours) else 0) + 1e-3))
    features = Features(words, meaning, neighbours_meaning, concepts, topic)
    return features, likeness, spread


def _coverage_of_the_best(coverage: Array) -> float:
    """Where the best are all much alike, the topic is common. That is no reason to ask for more than they have."""
    best = np.sort(np.r_[coverage, 0])[::-1][: max(int(tuned.BEST_SHARE * len(coverage)), 1)]
    return min(float(best.mean()), float(best[: len(best) // 8 + 1].mean()) - _LEAST_LEAD)


def _cosine_to(terms: Array, values: Array, idfs: Array, pivot: float) -> Linear:
    """Long documents spread over more terms, so all their cosines to a few words are lower. That is made up for."""
    factor = np.sqrt(pivot / parameters.BACKGROUND_PIVOT / parameters.USUAL_SQUARED_NORM)
    return Linear(*summed((terms, factor * unit(values) * idfs)))


def _directions(directions: list[Array], background: Background, space: SemanticSpace) -> list[Linear]:
    """Score by directions among the term vectors, from the background's mean, with the terms that matter most."""
    weights = [space.term_weights(direction) for direction in directions]
    importance = np.abs(weights).sum(axis=0) * np.sqrt(background.frequencies(space.terms))
    kept = strongest(space.terms, importance, MEANING_TERMS)
    means = background.means(space.terms[kept])
    return [Linear(space.terms[kept], row[kept], -float(row[kept] @ means)) for row in weights]

"""Correcting a few-shot profile by its judgements.

The first day's profile is the prior of a Bayesian logistic regression on the judgements. Four things may move: the
weights of the judged documents' terms, the direction of meaning, the steepness of the first scores, and the bias. A
verdict that the profile expected moves it little, and several about one story move it little more than one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import summed
from filterd.learning.feedback import parameters
from filterd.learning.feedback.volume import allowed_growth
from filterd.learning.few_shot.calibrating import BOUNDARY_MARGIN
from filterd.learning.few_shot.parameters import LEAST_BACKGROUND
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers import matrix
from filterd.learning.solvers.logistic import most_probable_changes, with_margin_variance
from filterd.model.schema import Scoring
from filterd.signals.keywords import KeywordMatcher
from filterd.text.tokens import tokenise


class _Changes(NamedTuple):
    terms: Array  # ascending
    weights: Array
    direction: Array
    steepening: float  # the share by which the first scores grow, about the decision boundary
    bias: float


def regressed(
    first: Scoring, judgements: Sequence[Judgement], weights: Array, background: Background, space: SemanticSpace
) -> Scoring:
    changes = _changes(first, judgements, weights, background, space)
    terms, new_weights = summed(
        (np.frombuffer(first.terms, "<u8"), (1 + changes.steepening) * np.frombuffer(first.weights, "<f4")),
        (changes.terms, changes.weights),
        (space.terms, space.term_weights(changes.direction)),
    )
    bias = first.bias + changes.bias + changes.steepening * (first.bias - BOUNDARY_MARGIN)
    bias -= float(np.sum(space.mean * changes.direction))
    return replace(first, terms=terms.astype("<u8").tobytes(), weights=new_weights.astype("<f4").tobytes(), bias=bias)


def _changes(
    first: Scoring, judgements: Sequence[Judgement], weights: Array, background: Background, space: SemanticSpace
) -> _Changes:
    documents = [judgement.document for judgement in judgements]
    vectors, relevant = background.vectors_of(documents), np.array([judgement.relevant for judgement in judgements])
    weights = weights * (vectors.squared_norms > 0)
    vocabulary, rows = matrix.own_rows(vectors, first.pivot)
    margins = first.bias + matrix.times(rows, _weights_by_number(first, vocabulary))
    heights = margins - BOUNDARY_MARGIN
    if first.keywords:
        mentions = KeywordMatcher([first]).find(tokenise(documents))
        margins[mentions.documents] = mentions.added_to(margins[mentions.documents])

    dense = np.column_stack([space.points_of(documents, first.pivot), heights.astype(np.float32)])
    variances = np.r_[
        _term_variances(rows, vocabulary, relevant, weights, background),
        np.full(space.size, parameters.MEANING_VARIANCE),
        parameters.STEEPENING_VARIANCE,
    ]
    # With no background, the volume cannot be measured and held afterwards, so approvals alone move everything less.
    caution = 1.0
    if len(background) < LEAST_BACKGROUND and relevant.all():
        caution = max(1 - 1 / allowed_growth(relevant, weights), parameters.LEAST_CAUTION)
    width = len(vocabulary.terms)
    found, bias = most_probable_changes(
        rows,
        margins,
        relevant,
        weights,
        caution * variances,
        caution * parameters.FIRST_BIAS_VARIANCE,
        parameters.PASSES,
        dense,
    )
    steepening = max(float(found[-1]), parameters.LEAST_STEEPENING)
    order = matrix.ascending(vocabulary)
    return _Changes(vocabulary.terms[order], found[order], found[width:-1], steepening, bias)


def _weights_by_number(scoring: Scoring, vocabulary: matrix.Vocabulary) -> Array:
    weights = np.zeros(len(vocabulary.terms) + 1)  # the last takes those of the terms that it lacks
    weights[matrix.numbers_in(vocabulary, np.frombuffer(scoring.terms, "<u8"))] = np.frombuffer(scoring.weights, "<f4")
    return weights[:-1]


def _term_variances(
    rows: matrix.Matrix,
    vocabulary: matrix.Vocabulary,
    relevant: Array,
    weights: Array,
    background: Background,
) -> Array:
    """A term may move far if it is rare, and if more of the right or the wrong documents have it than by chance.

    The second counts only as wrong matches show what the topic is not. Until then, whatever a few liked stories
    happen to share, such as a company's name, would pass for the topic.
    """
    right, wrong = np.sum(weights * relevant), np.sum(weights * ~relevant)
    support = matrix.column_sums(rows, weights * relevant, len(vocabulary.terms), True)
    opposition = matrix.column_sums(rows, weights * ~relevant, len(vocabulary.terms), True)
    known = background.look_up(vocabulary.terms)
    frequencies = known.frequencies()
    shares = (frequencies + opposition + 1) / (len(background) + wrong + parameters.UNSEEN_DOCUMENTS)
    usual_shares = (frequencies + 1) / (len(background) + parameters.UNSEEN_DOCUMENTS)
    lifts = (1 + support) / (1 + parameters.EXPECTED_SUPPORT_SHARE * right * shares)
    against = (1 + opposition) / (1 + support + parameters.EXPECTED_SUPPORT_SHARE * wrong * usual_shares)
    lifts = np.maximum(lifts, against**parameters.AGAINST_POWER)
    lift_power = parameters.LIFT_POWER * wrong / (wrong + parameters.LIFT_HALVING_ERRORS)
    variances: Array = known.idfs() ** parameters.IDF_POWER * lifts**lift_power
    return with_margin_variance(rows, variances, parameters.WORD_VARIANCE)

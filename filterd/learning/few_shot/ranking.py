"""A new profile's term weights: those of its words, joined with those of its meaning.

The words (few_shot/ranker.py) tell a narrow topic from its relatives. The meaning, a direction among the term vectors,
finds a broad topic's documents that have none of the author's words. Both borrow from the same neighbours in the
background.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.learning.background import Background
from filterd.learning.common_words import telling_shares
from filterd.learning.evidence import Evidence, strongest, summed
from filterd.learning.few_shot import parameters
from filterd.learning.few_shot.intent import LANGUAGE_EXAMPLES, Intent, language_of_profile, whole_word_terms
from filterd.learning.few_shot.ranker import (
    JudgedVectors,
    Ranker,
    judged_vectors,
    learn_ranker,
    rocchio_scores,
    split_background,
)
from filterd.learning.meaning.space import SemanticSpace, along, length
from filterd.learning.meaning.term_vectors import unit
from filterd.learning.solvers import matrix
from filterd.learning.vectoriser import contents_of
from filterd.signals.terms.vectors import Vectors, vectorise
from filterd.text.languages import ENGLISH
from filterd.text.tokens import tokenise

_NO_WEIGHTS = np.empty(0)


class Ranking(NamedTuple):
    ranker: Ranker
    known: JudgedVectors  # the query, the examples, the counterexamples, the judged documents, and what is ruled out


def learn_ranking(
    intent: Intent,
    evidence: Evidence,
    background: Background,
    space: SemanticSpace,
    judgements: Sequence[Judgement] = (),
    weights: Array = _NO_WEIGHTS,
) -> Ranking | None:
    """Return None if nothing relevant has any words. `weights` are those of the judgements."""
    given = [*evidence.examples, *evidence.counterexamples]
    documents = [*given, *(judgement.document for judgement in judgements), Document("", text=intent.unwanted)]
    relevant = np.r_[np.arange(len(given)) < len(evidence.examples), [one.relevant for one in judgements], False] > 0
    telling = _telling_vectors(intent, documents, background)
    query, vectors = telling or (intent.query, background.vectors_of(documents))
    known = judged_vectors(query, vectors, relevant, np.r_[np.ones(len(given)), weights, 1], background)
    if not known.relevant.any():
        return None
    tuning, liked = _tuning(background, int(relevant.sum())), known.relevant & (known.places > 0)
    if judgements:
        tuning = tuning._replace(leave_one_out_share=parameters.JUDGED_LEAVE_ONE_OUT_SHARE)
    unjudged = background.other_than(documents)
    by_words = rocchio_scores(known, background, tuning)
    if not (space.size and by_words[unjudged].any()):  # a background with none of the words has no neighbours to lend
        split = split_background(by_words, unjudged, parameters.NEIGHBOUR_RANK_POWER)
        return Ranking(_as_intended(learn_ranker(known, background, split, tuning), intent, background), known)

    mapped = space.points(known.vectors, known.pivot) if telling else _remembered_points(known, documents, space)
    points = unit(mapped)
    if known.places[0] == 0:
        points[0] = unit(mapped[0] + space.mean) if intent.point is None else intent.point
    blend = parameters.ENCODED_BLEND if space.is_encoded else parameters.LATENT_BLEND
    shares = _direction_shares(known)
    own_direction = along(points.T, shares)
    by_meaning = along(space.background_points, own_direction)
    first_scores = _standardised(by_words) + blend.in_neighbours * _standardised(by_meaning)
    first_scores = _standardised(first_scores) + parameters.AGREEMENT * _agreement(known, points, background, space)
    split = split_background(first_scores, unjudged, parameters.NEIGHBOUR_RANK_POWER)
    words = learn_ranker(known, background, split, tuning)
    if not words.background_scores.any():  # the background knows nothing of the topic's words
        return Ranking(_as_intended(words, intent, background), known)

    neighbours = space.background_points[split.neighbours]
    centroid = along(neighbours.T, split.nearness)
    pull = parameters.NEIGHBOUR_PULL / (1 + (liked.sum() / parameters.NEIGHBOUR_HALVING_EXAMPLES) ** 2)
    pull *= length(own_direction) / (length(centroid) + 1e-6)
    direction = own_direction + pull * centroid
    # Each document's own part in the direction is taken off its score, which approximates leaving it out.
    of_mean = np.sum(space.mean * direction)
    known_scores = along(mapped, direction) - shares * np.sum(mapped * points, axis=1) + of_mean
    background_scores = along(space.background_points, direction) + of_mean
    background_scores[split.neighbours] -= pull * split.nearness * np.sum(neighbours**2, axis=1)
    meaning = words._replace(
        terms=space.terms,
        weights=space.term_weights(direction),
        known_scores=known_scores,
        background_scores=background_scores[unjudged],
    )
    size = (
        parameters.MEANING_TERMS if intent.settings.description or judgements else parameters.MEANING_TERMS_UNDESCRIBED
    )
    share = _meaning_share(words, meaning, blend, bool(relevant.any()))
    joined = _joined(words, meaning, share, size, background, unjudged)
    return Ranking(_as_intended(joined, intent, background), known)


def _tuning(background: Background, examples: int) -> parameters.Tuning:
    tuning = (
        parameters.TUNING if len(background) >= parameters.LEAST_BACKGROUND else parameters.TUNING_WITHOUT_BACKGROUND
    )
    return tuning if examples < parameters.MANY_EXAMPLES else tuning._replace(lift_power=parameters.LIFT_POWER_OF_MANY)


def _telling_vectors(
    intent: Intent, documents: list[Document], background: Background
) -> tuple[Vectors, Vectors] | None:
    """Return the query's vector and the documents', without the common words of a language that nothing else knows.

    Return None if the language is known, and they can stay as they are.
    """
    examples = documents[:-1][:LANGUAGE_EXAMPLES]
    key = "language", intent.settings.description, *contents_of(examples)
    language = background.memo.get_one(key, lambda: language_of_profile(intent.settings, examples))
    if language == ENGLISH or (language == background.language and len(background) >= parameters.LEAST_BACKGROUND):
        return None
    query, tokens = intent.query, tokenise(documents)
    vectors = vectorise(tokens)
    if language is not None and not intent.settings.keywords:
        shares = telling_shares(tokenise([Document("", text=intent.settings.description)]), query)
        query = query._replace(values=(query.values * shares).astype(np.float32))
    return query, vectors._replace(values=(vectors.values * telling_shares(tokens, vectors)).astype(np.float32))


def _remembered_points(known: JudgedVectors, documents: list[Document], space: SemanticSpace) -> Array:
    """Return the points of the known vectors, of which all but the query's are those of `documents`."""
    query = space.points(matrix.take(known.vectors, np.flatnonzero(known.places == 0)), known.pivot)
    return np.vstack([query, space.points_of(documents, known.pivot)[known.places[len(query) :] - 1]])


def _direction_shares(known: JudgedVectors) -> Array:
    """Return each known document's weight in the profile's direction."""
    shares = np.where(known.places == 0, parameters.QUERY_EXAMPLES, known.weights) * known.relevant
    against = known.weights * ~known.relevant
    against *= parameters.COUNTEREXAMPLE_PULL / (against.sum() + 1)
    signed: Array = shares / shares.sum() - against
    return signed


def _agreement(known: JudgedVectors, points: Array, background: Background, space: SemanticSpace) -> Array:
    """Score the background by its likeness to the least like of a few examples: their topic is what they all share."""
    relevant = np.flatnonzero(known.relevant)
    if not 1 < len(relevant) <= parameters.FEW_EXAMPLES:
        return np.zeros(len(background))
    directions, likenesses = unit(space.background_points), []
    for place in relevant:
        own = matrix.take(known.vectors, np.array([place]))
        by_words = background.scores(own.terms, own.values * background.idfs(own.terms) ** 2)
        likenesses.append(_standardised(by_words) + _standardised(along(directions, points[place])))
    return _standardised(np.min(likenesses, axis=0))


def _meaning_share(words: Ranker, meaning: Ranker, blend: parameters.Blend, has_examples: bool) -> float:
    scores = _standardised(words.background_scores)
    sharpness = max(np.sort(scores)[-10:].mean(), 1)
    correlation = np.mean(scores * _standardised(meaning.background_scores))
    log_odds = (
        (blend.from_examples if has_examples else blend.from_text)
        + blend.by_correlation * (correlation - parameters.USUAL_CORRELATION)
        + blend.by_sharpness * np.log(sharpness / parameters.USUAL_SHARPNESS)
    )
    return float(1 / (1 + np.exp(-log_odds)))


def _joined(words: Ranker, meaning: Ranker, share: float, size: int, background: Background, unjudged: Array) -> Ranker:
    """Add the two, each in standard deviations of the background's scores. Keep the words' terms, and some others."""
    factor = share / (1 - share) * words.background_scores.std() / (meaning.background_scores.std() + 1e-9)
    terms, weights = summed((words.terms, words.weights), (meaning.terms, factor * meaning.weights))
    in_background = background.look_up(terms)
    importance = np.abs(weights) * np.sqrt(in_background.frequencies())
    importance[np.searchsorted(terms, words.terms)] = np.inf
    kept = strongest(terms, importance, len(words.terms) + size)
    dropped = weights.copy()
    dropped[kept] = 0
    return words._replace(
        terms=terms[kept],
        weights=weights[kept],
        weight_norm=length(weights[kept] / background.idfs(terms[kept])),
        known_scores=words.known_scores + factor * meaning.known_scores - np.sum(dropped * in_background.means()),
        background_scores=words.background_scores
        + factor * meaning.background_scores
        - in_background.scores(dropped)[unjudged],
    )


def _as_intended(ranker: Ranker, intent: Intent, background: Background) -> Ranker:
    """Give every form of a keyword its weight, and turn the terms that the author ruled out against."""
    terms, weights = ranker.terms, ranker.weights.copy()
    weights[np.isin(terms, intent.barred) & (weights > 0)] = 0
    if len(intent.against):
        idfs = background.idfs(intent.against)
        penalties = parameters.RULED_OUT_SHARE * weights.max(initial=0) * (idfs / idfs.max()) ** 2
        terms, weights = summed((terms, weights), (intent.against, -penalties))
    for keyword in intent.keywords:
        forms = whole_word_terms(keyword.forms)
        if keyword.text in intent.settings.keywords and (weight := weights[terms == forms[0]].sum()) > 0:
            forms = np.setdiff1d(forms, np.r_[np.uint64(0), intent.barred])
            terms, weights = summed((terms, weights), (forms, np.zeros(len(forms))))
            places = np.searchsorted(terms, forms)
            weights[places] = np.maximum(weights[places], weight)
    terms, weights = terms[weights != 0], weights[weights != 0]
    return ranker._replace(terms=terms, weights=weights)


def _standardised(scores: Array) -> Array:
    standardised: Array = (scores - scores.mean()) / (scores.std() + 1e-9)
    return standardised

"""The one learner: a Bayesian logistic regression whose prior mean is the trained profile.

Examples, answers and verdicts are its rows. Three things may move: the weights of their terms, the direction of
meaning, and the weights of the concepts. A verdict that the profile expected moves it little, and several about one
story move it little more than one.
"""

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.learning import tuned
from filterd.learning.background import Background
from filterd.learning.evidence import strongest, summed
from filterd.learning.feedback.rows import NO_CONCEPTS, USUAL_PRESENCE, Rows
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers.logistic import most_probable_changes
from filterd.model.schema import Keywords, Scoring

# These bound time and the model's size.
NEW_TERMS = 1500
_TERMS_A_ROW = 200
_ROW_VISITS, _PASSES = 2000, (5, 40)

_HIGHEST_BIAS = -1.5  # so that a stray term never makes a match


def regressed(
    prior: Scoring, rows: Rows, relevant: Array, weights: Array, background: Background, space: SemanticSpace
) -> Scoring:
    """Return the most probable scoring. It uses the rows up."""
    is_empty = np.diff(rows.words.bounds) == 0
    prior, weights = _with_names_required(prior, rows.has[relevant & ~is_empty]), weights * ~is_empty
    if not weights.any():
        return prior

    # A wrong document that lacks a concept shows that the concept matters, and nothing of the documents that have it.
    lacks = (
        ~rows.has & _needed_concepts(prior, bool(weights[relevant].any())) & ~(relevant | rows.is_prominent)[:, None]
    )
    is_whole = ~lacks.any(axis=1)
    rows.words.values[:] *= is_whole.repeat(np.diff(rows.words.bounds))
    dense = np.hstack((rows.meaning, rows.concepts))
    dense[~is_whole] = 0
    dense[:, space.size :] += rows.concepts * lacks

    passes = int(np.clip(_ROW_VISITS // len(weights), *_PASSES))
    of_words, of_dense = most_probable_changes(
        rows.words, len(rows.terms), dense, rows.margins, relevant, weights, passes
    )
    return _changed(prior, rows, of_words, of_dense, background, space)


def _needed_concepts(prior: Scoring, is_any_approved: bool) -> Array:
    """Mark the required names; and the author's other concepts too, while no approval balances the objections."""
    concepts = prior.concepts or NO_CONCEPTS
    is_needed = {"name": concepts.requires_name, "word": not is_any_approved}
    return np.array([is_needed.get(concept.kind, False) for concept in concepts.listed], np.bool_)


def _with_names_required(prior: Scoring, approved: Array) -> Scoring:
    """An approved document with none of the names shows that the topic has other names too."""
    if not (prior.concepts and prior.concepts.requires_name):
        return prior
    is_name = [concept.kind == "name" for concept in prior.concepts.listed]
    return replace(prior, concepts=replace(prior.concepts, requires_name=bool(approved[:, is_name].any(axis=1).all())))


def _changed(
    prior: Scoring, rows: Rows, of_words: Array, of_dense: Array, background: Background, space: SemanticSpace
) -> Scoring:
    """Turn the solver's changes into a scoring, with the terms that matter most."""
    direction = np.sqrt(tuned.MEANING_VARIANCE) * of_dense[: space.size]
    terms, changes = summed((space.terms, space.term_weights(direction)), (rows.terms, rows.term_deviations * of_words))
    known = background.look_up(terms)
    kept = strongest(
        terms, np.abs(changes) * np.sqrt(known.frequencies() + 2), min(_TERMS_A_ROW * len(rows.margins), NEW_TERMS)
    )
    # The terms that are left out are replaced by what they add to a usual document.
    means = known.means()
    shift = float(changes @ means - changes[kept] @ means[kept] - space.mean @ direction)
    terms, changes = terms[kept], changes[kept]

    concepts, bias = prior.concepts, prior.bias + shift
    if concepts:
        before = np.array([concept.weight for concept in concepts.listed])
        after = before + rows.concept_deviations * of_dense[space.size :]
        after = np.where(before * after > 0, after, 0)  # what the author asked for never counts against
        bias -= USUAL_PRESENCE * float(np.sum(after - before))
        listed = (replace(one, weight=weight) for one, weight in zip(concepts.listed, after.tolist(), strict=True))
        concepts = replace(concepts, listed=tuple(listed))
    keywords = prior.keywords or UNSET
    if keywords:
        floor_terms, floor_weights = _with_changes(keywords, terms, changes)
        keywords = replace(
            keywords, bias=keywords.bias + shift, terms=floor_terms, weights=floor_weights, moves_floor_only=True
        )
    new_terms, new_weights = _with_changes(prior, terms, changes)
    bias = float(min(bias, max(prior.bias, _HIGHEST_BIAS)))
    return replace(prior, terms=new_terms, weights=new_weights, bias=bias, concepts=concepts, keywords=keywords)


def _with_changes(before: Scoring | Keywords, terms: Array, changes: Array) -> tuple[Array, Array]:
    terms, weights = summed((before.terms, before.weights), (terms, changes))
    return terms, weights.astype(np.float32)

"""What is known of one profile's topic, in the forms that the learners share."""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.learning import parameters
from filterd.profiles.profile import Settings
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM


class Evidence(NamedTuple):
    settings: Settings
    examples: list[Document]
    counterexamples: list[Document]


def idfs(terms: Array, frequencies: Array, documents: int, power: float = 1.0) -> Array:
    """Return the smoothed IDF, `(1 + log((documents + 1) / (frequency + 1))) ** power`, discounted for pairs."""
    shares: Array = np.where(terms & KIND_MASK == PAIR_TERM, parameters.PAIR_IDF_SHARE, 1)
    weights: Array = shares * (1 + np.log((documents + 1) / (frequencies + 1))) ** power
    return weights


def strongest(terms: Array, importance: Array, limit: int) -> Array:
    """Return the places of the most important terms, in the ascending order of terms that a model stores."""
    places = np.flatnonzero(importance != 0)
    if len(places) > limit:
        importance = importance[places]
        least = np.partition(importance, -limit)[-limit]
        above, tied = places[np.flatnonzero(importance > least)], places[importance == least]
        places = np.concatenate((above, tied[np.argsort(terms[tied])[: limit - len(above)]]))
    return places[np.argsort(terms[places], kind="stable")]


def summed(*parts: tuple[Array, Array]) -> tuple[Array, Array]:
    """Add lists of terms and their weights. Return the distinct terms, ascending, and their totals."""
    terms, weights = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(terms, kind="stable")  # which only merges the lists, if each ascends
    terms, is_first = terms[order], np.ones(len(terms), np.bool_)
    np.not_equal(terms[1:], terms[:-1], out=is_first[1:])
    return terms[np.flatnonzero(is_first)], np.bincount(is_first.cumsum(), weights[order])[1:]

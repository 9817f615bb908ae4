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
    places = np.flatnonzero(importance)
    if len(places) > limit:
        least = np.partition(importance[places], -limit)[-limit]
        above, tied = places[importance[places] > least], places[importance[places] == least]
        places = np.r_[above, tied[np.argsort(terms[tied])[: limit - len(above)]]]
    return places[np.argsort(terms[places])]

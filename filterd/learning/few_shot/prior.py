"""Where relevance begins among a ranker's scores, before any delivery has been judged.

The bar is the score at which a document has one chance in three of being relevant. It is a product of powers of a few
clues, each a ratio, so that it carries over to other languages and lengths of text. The telling clue is how well the
examples score when each is left out. Those of a narrow topic find each other easily and those of a broad one do not,
so a broad topic gets a low bar at once.
"""

from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.learning.few_shot.ranker import Ranker

LEAST_BACKGROUND = 30


class Clues(NamedTuple):
    situation: str
    usual_score: float  # of a document that is not relevant
    relevant_score: float | None  # the examples' mean, if it is known
    unit: float
    logarithms: Array


class Prior(NamedTuple):
    powers: tuple[float, ...]
    slope: float  # the rise in margin from the usual score to the bar


PRIORS = {
    "examples": Prior(powers=(-0.46, 0.53, -0.08), slope=7.89),
    "examples, background": Prior(powers=(-0.61, 1.0, 1.32, 0.0), slope=6.28),
    "keywords": Prior(powers=(-0.24, 0.74), slope=5.7),
    "keywords, background": Prior(powers=(2.18, 1.38, 0.02), slope=5.99),
    "one text": Prior(powers=(-1.48,), slope=6.15),
    "one text, background": Prior(powers=(2.42, 1.04), slope=5.45),
}
"""Fitted on splits of three corpora's training sets, by `python -m benchmarks.fit_priors`."""


def clues_of(ranker: Ranker, example_scores: Array, example_weights: Array, has_keywords: bool) -> Clues:
    """`example_scores` are the left-out scores of the relevant documents, where anything remains without them."""
    has_background = len(ranker.background_scores) >= LEAST_BACKGROUND
    usual = float(np.median(ranker.background_scores)) if has_background else 0.0
    spread = np.hypot(ranker.background_scores.std() / ranker.length, 0.01) if has_background else 0.03
    relevant = float(np.average(example_scores, weights=example_weights)) if len(example_scores) else None
    if relevant is not None:
        height = (relevant - usual) / ranker.length
        fewness = np.exp((1 + example_weights.sum()) ** -0.5)  # leaving out one of a few lowers its score the most
        situation, clues = "examples", [np.hypot(max(height, 0), spread), fewness]
    elif has_keywords:
        situation, clues = "keywords", [ranker.best_word / ranker.length]
    else:
        situation, clues = "one text", []
    if has_background:
        situation, clues = f"{situation}, background", [*clues, spread]
    return Clues(situation, usual, relevant, ranker.length, np.log([np.e, *clues]))


def heights(clues: Clues, prior: Prior) -> tuple[float, float]:
    """Return the scale and offset that put a usual score at -1 and the bar at 0."""
    bar = clues.unit * float(np.exp(np.sum(clues.logarithms * prior.powers)))
    return 1 / bar, -clues.usual_score / bar - 1

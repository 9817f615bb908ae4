"""Where relevance begins among a ranker's scores, before any delivery has been judged.

The bar is the score at which a document has one chance in three of being relevant. It is a product of powers of a few
clues, each a ratio, so that it carries over to other languages and lengths of text. The telling clue is how well the
examples score when each is left out. Those of a narrow topic find each other easily and those of a broad one do not,
so a broad topic gets a low bar at once.
"""

from typing import NamedTuple

import numpy as np

from filterd.kernel import Array
from filterd.learning.ranker import Ranker

LEAST_BACKGROUND = 30


class Clues(NamedTuple):
    situation: str
    usual_score: float  # of a document that is not relevant
    unit: float
    logarithms: Array


class Prior(NamedTuple):
    powers: tuple[float, ...]
    slope: float  # the rise in margin from the usual score to the bar


PRIORS = {
    "examples": Prior(powers=(-0.66, 0.5, 0.48), slope=7.95),
    "examples, background": Prior(powers=(-1.22, 1.07, 1.54, -0.18), slope=6.34),
    "keywords": Prior(powers=(-0.55, 0.56), slope=5.7),
    "keywords, background": Prior(powers=(1.79, 1.04, 0.17), slope=5.89),
    "one text": Prior(powers=(-1.35,), slope=5.91),
    "one text, background": Prior(powers=(2.98, 1.18), slope=5.31),
}
"""Fitted on splits of three corpora's training sets, by `python -m benchmarks.fit_priors`."""


def clues_of(ranker: Ranker, example_scores: Array, example_weights: Array, has_keywords: bool) -> Clues:
    """`example_scores` are the left-out scores of the relevant documents, where anything remains without them."""
    has_background = len(ranker.background_scores) >= LEAST_BACKGROUND
    usual = float(np.median(ranker.background_scores)) if has_background else 0.0
    spread = np.hypot(ranker.background_scores.std() / ranker.length, 0.01) if has_background else 0.03
    if len(example_scores):
        height = (np.average(example_scores, weights=example_weights) - usual) / ranker.length
        fewness = np.exp((1 + example_weights.sum()) ** -0.5)  # leaving out one of a few lowers its score the most
        situation, clues = "examples", [np.hypot(max(height, 0), spread), fewness]
    elif has_keywords:
        situation, clues = "keywords", [ranker.best_word / ranker.length]
    else:
        situation, clues = "one text", []
    if has_background:
        situation, clues = f"{situation}, background", [*clues, spread]
    return Clues(situation, usual, ranker.length, np.log([np.e, *clues]))


def heights(clues: Clues, prior: Prior) -> tuple[float, float]:
    """Return the scale and offset that put a usual score at -1 and the bar at 0."""
    bar = clues.unit * float(np.exp(np.sum(clues.logarithms * prior.powers)))
    return 1 / bar, -clues.usual_score / bar - 1

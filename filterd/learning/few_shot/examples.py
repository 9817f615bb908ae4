"""What examples show beyond their features: where their topic ends, and how high a document of it scores."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.records import Document
from filterd.learning import tuned
from filterd.learning.background import Background
from filterd.learning.feedback.regression import regressed
from filterd.learning.feedback.rows import rows_of
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD
from filterd.model.schema import Scoring, TrainedProfile
from filterd.signals.probability import probability_of
from filterd.signals.scorer import margins_of

_LEAST_CONTRASTED = 5  # examples
_CONTRASTING_ROWS = 300  # of the background; it bounds the time
_EXAMPLE_MARGIN = 5.0  # less than any three examples of the public corpora give themselves


def contrasted(
    prior: TrainedProfile, examples: Sequence[Document], background: Background, space: SemanticSpace
) -> Scoring:
    """Let many examples show where their topic ends, against the background that the prior only just passes over.

    Together they stand for the relevant documents that the background is expected to have.
    """
    others = np.flatnonzero(background.other_than(examples))
    if len(examples) < _LEAST_CONTRASTED or not len(others):
        return _matching(prior, examples, background)
    probabilities = probability_of(margins_of(prior, background.batch))[others]
    falling = np.argsort(-probabilities, kind="stable")
    passed_over = others[falling[probabilities[falling] < UTILITY_THRESHOLD]][: 2 * _CONTRASTING_ROWS : 2]
    documents = [*examples, *(background.documents[place] for place in passed_over.tolist())]
    order = np.random.default_rng(0).permutation(len(documents))
    relevant, expected = order < len(examples), max(probabilities.sum(), _LEAST_CONTRASTED)
    weights = np.minimum(np.where(relevant, expected / len(examples), len(examples) / tuned.TRUSTED_EXAMPLES), 1)
    rows = rows_of(prior, [documents[at] for at in order.tolist()], background, space)
    return regressed(prior.scoring or Scoring(), rows, relevant, weights, background, space)


def _matching(prior: TrainedProfile, examples: Sequence[Document], background: Background) -> Scoring:
    """Examples of a few words score low even themselves. A profile that misses them would never deliver."""
    scoring, batch = prior.scoring or Scoring(), background.batch.like(examples)
    margins = margins_of(prior, batch)[batch.vectors.squared_norms > 0]
    if not 0 < len(margins) < _LEAST_CONTRASTED or prior.settings.description:
        return scoring
    return replace(scoring, bias=scoring.bias + max(_EXAMPLE_MARGIN - float(np.median(margins)), 0))

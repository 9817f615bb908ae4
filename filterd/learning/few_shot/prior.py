"""The prior: a margin for every document, before anything has been judged.

It is a mixture of two experts. To the narrow one, a relevant document covers the concepts better than the background's
best do. To the broad one, it lies in the topic's direction of meaning, whatever its words. The topic's traits say how
far each is believed. Both are linear in the features, so their mixture is one set of weights.
"""

from typing import NamedTuple

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.learning import tuned
from filterd.learning.evidence import summed
from filterd.learning.few_shot.features import Features, TopicTraits
from filterd.model.schema import Scoring


class Coefficients(NamedTuple):
    """What each feature adds to the margin."""

    bias: Array
    words: Array
    meaning: Array
    neighbours: Array
    coverage: Array
    names: Array


def coefficients_for(topic: TopicTraits) -> Coefficients:
    def by_source(description: float | Array, examples: float | Array) -> Array:
        return np.where(topic.is_described, description, examples)

    traits = topic.breadth_traits
    log_odds = by_source(traits @ np.array(tuned.DESCRIPTION_BREADTH), traits @ np.array(tuned.EXAMPLES_BREADTH))
    broad = np.exp(-np.logaddexp(0, -log_odds)) * (1 - topic.unchecked)  # without a background there is no meaning
    narrow = 1 - broad
    coverage = narrow * by_source(*tuned.NARROW_COVERAGE)
    bias = broad * by_source(*tuned.BROAD_BIAS) + narrow * by_source(*tuned.NARROW_BIAS)
    return Coefficients(
        bias=bias - coverage * topic.best_coverage + tuned.UNCHECKED * topic.unchecked * topic.full_coverage,
        words=by_source(1, narrow) * by_source(*tuned.WORDS),
        meaning=broad * by_source(*tuned.BROAD_MEANING) + narrow * tuned.NARROW_MEANING,
        neighbours=broad * tuned.BROAD_MEANING[0],
        coverage=coverage,
        names=np.full_like(broad, tuned.NAME),
    )


def prior_of(sources: list[tuple[Features, float]], pivot: float) -> Scoring:
    """Return the weighted mean of the priors from a description, from examples, or from both."""
    parts, bias, concepts = [], 0.0, []
    for features, share in sources:
        scaled = Coefficients(*(share * value for value in coefficients_for(features.topic)))
        linear = list(zip(features[:3], scaled[1:4], strict=True))
        parts += [(one.terms, coefficient * one.weights) for one, coefficient in linear]
        # A name that is there adds nothing, and one that is not takes.
        names = scaled.names * features.concepts.name_shares
        bias += float(scaled.bias + sum(coefficient * one.offset for one, coefficient in linear) - names.sum())
        weights = (scaled.coverage * features.concepts.shares + names).tolist()
        concepts += [
            replace(one, weight=weight) for one, weight in zip(features.concepts.concepts.listed, weights, strict=True)
        ]
    terms, weights = summed(*parts)
    return Scoring(
        terms=terms[weights != 0],
        weights=weights[weights != 0].astype(np.float32),
        pivot=pivot,
        bias=bias,
        concepts=replace(sources[0][0].concepts.concepts, listed=tuple(concepts)) if concepts else UNSET,
    )

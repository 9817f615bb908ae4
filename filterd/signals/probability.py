"""From a `fused` margin to a probability of relevance, and back.

The first evidence for a topic raises its odds far more than the same amount does later, in every corpus measured. So
the log-odds follow the margin up to a knee, and its logarithm from there. A plain logistic curve would be too timid
about weak matches, which are all that a rare topic has, and too sure of strong ones.
"""

import numpy as np

from filterd.core.kernel import Array

# Set by trial on splits of the training sets. Stored weights depend on both, so they are part of the model format.
KNEE = -3.0
BEND = 3.5


def log_odds_of(margins: Array) -> Array:
    log_odds: Array = np.minimum(margins, KNEE) + BEND * np.log1p(np.maximum(margins - KNEE, 0) / BEND)
    return log_odds


def steepness_at(margins: Array) -> Array:
    """Return the derivative of `log_odds_of`."""
    steepness: Array = BEND / (BEND + np.maximum(margins - KNEE, 0))
    return steepness


def probability_of(margins: Array) -> Array:
    probabilities: Array = np.exp(-np.logaddexp(0, -log_odds_of(margins)))
    return probabilities


def margin_of(probabilities: Array) -> Array:
    """Invert `probability_of`. From 1 up, no margin is enough.

    >>> probability_of(margin_of(np.array([0.01, 0.9]))).round(9).tolist()
    [0.01, 0.9]
    """
    with np.errstate(divide="ignore"):
        log_odds = np.log(probabilities) - np.log(np.maximum(1 - probabilities, 0))
    margins: Array = np.minimum(log_odds, KNEE) + BEND * np.expm1(np.maximum(log_odds - KNEE, 0) / BEND)
    return margins

"""The constants of training from a few examples.

PRIORS is fitted to the rankers that the rest give. After changing a constant of the ranker or of the prior's features,
run `python -m benchmarks.fit_priors` and paste what it prints.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    powers: tuple[float, ...]  # of the features, whose product is the decision boundary
    slope: float  # the rise in margin from the usual score to the decision boundary


# Fitted on splits of three corpora's training sets, by `python -m benchmarks.fit_priors`.

PRIORS = {
    "examples": Prior(powers=(-0.46, 0.53, -0.08), slope=7.89),
    "examples, background": Prior(powers=(-0.61, 1.0, 1.32, 0.0), slope=6.28),
    "keywords": Prior(powers=(-0.24, 0.74), slope=5.7),
    "keywords, background": Prior(powers=(2.18, 1.38, 0.02), slope=5.99),
    "one text": Prior(powers=(-1.48,), slope=6.15),
    "one text, background": Prior(powers=(2.42, 1.04), slope=5.45),
}

# The rest was set by trial on the same splits, or by judgement where it says so. No script repeats that search.

# Pseudo-relevance feedback
ROCCHIO_BACKGROUND_WEIGHT = 2.5  # of the background's centroid, against the examples'
SET_ASIDE_SHARE = 0.1  # of the background: too near the examples to serve as negatives
NEIGHBOURS = 50  # the very nearest, which serve as weak positives
BACKGROUND_PER_NEIGHBOUR = 50  # so a small background gives fewer
NEIGHBOUR_HALVING_EXAMPLES = 10  # so many real examples halve the neighbours' weight
NEIGHBOUR_RANK_POWER = 2  # a neighbour weighs `rank ** -(1 / examples ** this)`

# Feature selection
NEIGHBOUR_SUPPORT = 4.0  # a neighbour's weight in a term's support, against its weight as an example
LEAST_SUPPORT = 0.5  # in examples
LEAST_DOCUMENT_FREQUENCY = 3  # for a term with less support
BASE_TERMS = 200  # a profile keeps so many terms,
TERMS_PER_DOCUMENT = 30  # and so many more for each judged document,
MOST_TERMS = 3000  # up to this, set by judgement to bound time and the model's size

# The SVM's costs
RELEVANT_COST = 0.3
NON_RELEVANT_COST = 0.15
NON_RELEVANT_COST_WITHOUT_BACKGROUND = 1.0  # the judged documents are then all that the topic is told from
BACKGROUND_COST = 6.0  # shared by all the background's rows
BACKGROUND_ROWS = 600

# A term's variance is `idf ** IDF_POWER * ((1 + support) / (1 + EXPECTED_SUPPORT_SHARE * expected)) ** LIFT_POWER`.
IDF_POWER = 2.4
LIFT_POWER = 1.25
EXPECTED_SUPPORT_SHARE = 0.5
EXPECTED_SUPPORT_PRIOR_DOCUMENTS = 100  # added to the background's size, in the support expected by chance

LEAVE_ONE_OUT_SHARE = 0.9  # of a row's effect on its own score, the part that other rows would not make up for

# The prior's features
LEAST_BACKGROUND = 30  # documents, for their scores to count; set by judgement
LEAST_SPREAD = 0.01  # of the background's scores, for weights of unit norm
SPREAD_WITHOUT_BACKGROUND = 0.03

# Calibration by judgements. A normalised score is 0 at the decision boundary, and -1 for a usual document.
BOUNDARY_MARGIN_SPREAD = 2.0  # the prior's standard deviation
SLOPE_SPREAD = 0.7  # likewise
LEAST_SLOPE_SHARE = 0.25  # of the prior's slope
LOWEST_RELEVANT_SCORE = -0.3  # normalised

# Exploration: the share by which the threshold lies below break-even
FIRST_EXPLORATION = 0.4  # until a delivery is confirmed
EXPLORATION = 0.75
EXPLORATION_HALVING_ERRORS = 12  # so many wrong deliveries halve it

# For a target precision or recall: how far relevant documents score above the usual one, as shares of how far the
# examples do. The mean is under 1, as examples resemble each other more than they do what comes later.
RELEVANT_SCORE_MEAN = 0.75
RELEVANT_SCORE_SPREAD = 0.42
RELEVANT_SCORE_FLOOR = 0.15

"""The constants of training from a few examples.

PRIORS is fitted to the rankers that the rest give. After changing a constant of the ranker or of the prior's features,
run `python -m benchmarks.fit_priors` and paste what it prints.
"""

from typing import NamedTuple


class Prior(NamedTuple):
    powers: tuple[float, ...]  # of the features, whose product is the decision boundary
    slope: float  # the rise in margin from the usual score to the decision boundary


class Tuning(NamedTuple):
    """The constants of few_shot/ranker.py that format 1 sets otherwise. It shares the others, so they cannot change."""

    rocchio_background_weight: float  # of the background's centroid, against the examples'
    neighbour_support: float  # a neighbour's weight in a term's support, against its weight as an example
    relevant_cost: float
    background_cost: float  # shared by all the background's rows
    # A term's variance is `idf ** idf_power * ((1 + support) / (1 + EXPECTED_SUPPORT_SHARE * expected)) ** lift_power`.
    idf_power: float
    lift_power: float
    leave_one_out_share: float  # of a row's effect on its own score, what is taken off it


class Blend(NamedTuple):
    """How much meaning counts beside words. The last four give the log-odds of its share of the score."""

    in_neighbours: float  # its weight in choosing the neighbours, where that of the words is 1
    from_text: float
    from_examples: float
    by_correlation: float  # of the two scores: meaning adds most where it differs from the words
    by_sharpness: float  # of the words' scores: words that pick out a few documents have found a narrow topic


# Fitted on splits of three corpora's training sets, by `python -m benchmarks.fit_priors`.

PRIORS = {
    "description": Prior(powers=(-2.55, -1.43, -0.39), slope=5.51),
    "description, background": Prior(powers=(-1.5, 0.33, -0.66, -0.09, -0.4, 0.02, -0.14), slope=6.12),
    "examples": Prior(powers=(-1.23, 0.0, -0.54, -0.09), slope=7.05),
    "examples, background": Prior(powers=(-1.26, 0.61, -0.69, -0.12, -0.27), slope=6.08),
    "keywords": Prior(powers=(-4.11, -1.13, -0.16, 1.27), slope=4.99),
    "keywords, background": Prior(powers=(-0.64, 0.83, -0.25, -0.03, 0.6, -0.15, -0.12), slope=5.75),
    "one example": Prior(powers=(-1.54,), slope=5.73),
    "one example, background": Prior(powers=(0.26, 0.47, -1.13, -0.08), slope=5.32),
}

# The rest was set by trial on the same splits, or by judgement where it says so. No script repeats that search.

TUNING = Tuning(
    rocchio_background_weight=2.5,
    neighbour_support=2.5,
    relevant_cost=0.15,
    background_cost=30.0,
    idf_power=3.6,
    lift_power=1.9,
    leave_one_out_share=0.9,
)

TUNING_WITHOUT_BACKGROUND = TUNING._replace(relevant_cost=0.3, background_cost=6.0, lift_power=1.5)
JUDGED_LEAVE_ONE_OUT_SHARE = 1.1  # more, as judged documents were found by the very terms that they then teach
MANY_EXAMPLES = 12
LIFT_POWER_OF_MANY = 1.3  # a broad topic then has many terms that recur, and not one or two

# Meaning
ENCODED_BLEND = Blend(in_neighbours=3.0, from_text=0.65, from_examples=0.4, by_correlation=-3.0, by_sharpness=-0.5)
LATENT_BLEND = Blend(in_neighbours=0.0, from_text=0.0, from_examples=-0.6, by_correlation=-2.0, by_sharpness=-2.5)
USUAL_CORRELATION = 0.7
USUAL_SHARPNESS = 8.0  # the mean of the ten best scores, in standard deviations
NEIGHBOUR_PULL = 1.5  # of the neighbours' centroid on the direction, against the author's own evidence
QUERY_EXAMPLES = 2.0  # as how many examples the author's words count there
COUNTEREXAMPLE_PULL = 0.5  # set by judgement
AGREEMENT = 1.0  # the weight, in choosing neighbours, of being like every example,
FEW_EXAMPLES = 5  # if there are no more than these
MEANING_TERMS = 1000  # that a profile keeps beside its words'; more gain little, and cost time on the stream
MEANING_TERMS_UNDESCRIBED = 400  # instead, if it has no description

# The author's words
EXAMPLES_A_DESCRIPTION = 4.0  # so many examples count for as much as the words alone
RULED_OUT_SHARE = 0.5  # of the strongest weight: what counts against the rarest of the words ruled out; by judgement

# Pseudo-relevance feedback
SET_ASIDE_SHARE = 0.1  # of the background: too near the examples to serve as negatives
NEIGHBOURS = 50  # the very nearest, which serve as weak positives
BACKGROUND_PER_NEIGHBOUR = 50  # so a small background gives fewer
NEIGHBOUR_HALVING_EXAMPLES = 10  # so many real examples halve the neighbours' weight
NEIGHBOUR_RANK_POWER = 0.75  # a neighbour weighs `rank ** -this`

# Feature selection
LEAST_SUPPORT = 0.5  # in examples
LEAST_DOCUMENT_FREQUENCY = 3  # for a term with less support
BASE_TERMS = 200  # a profile keeps so many terms,
TERMS_PER_DOCUMENT = 30  # and so many more for each judged document,
MOST_TERMS = 3000  # up to this, set by judgement to bound time and the model's size

# The SVM's costs
NON_RELEVANT_COST = 0.15
NON_RELEVANT_COST_WITHOUT_BACKGROUND = 1.0  # the judged documents are then all that the topic is told from
BACKGROUND_ROWS = 600

EXPECTED_SUPPORT_SHARE = 0.5
EXPECTED_SUPPORT_PRIOR_DOCUMENTS = 100  # added to the background's size, in the support expected by chance

# The prior's features
LEAST_BACKGROUND = 30  # documents, for their scores to count; set by judgement
LEAST_SPREAD = 0.01  # of the background's scores, for weights of unit norm
SPREAD_WITHOUT_BACKGROUND = 0.03
FITTED_SQUARED_NORMS = (150.0, 1200.0)  # of a typical document; the prior is not extrapolated beyond them
MOST_OF_THE_WORDS = 0.6
SHARE_PRIOR_DOCUMENTS = 100
LEAST_SHARE = 0.001

# With no background there is nothing to ask about, so a profile can learn only from what it delivers.
THRESHOLD_WITHOUT_BACKGROUND = 0.25
WARY_PIVOT = 1.5  # in typical squared norms, where short texts must not be favoured; set by judgement
KEYWORD_FLOOR = 1.75  # the margin of a prominent keyword: an even chance; set by judgement

# Calibration by counterexamples. A normalised score is 0 at the decision boundary, and -1 for a usual document.
BOUNDARY_MARGIN_SPREAD = 2.0  # the prior's standard deviation
SLOPE_SPREAD = 0.7  # likewise
LEAST_SLOPE_SHARE = 0.25  # of the prior's slope
LOWEST_RELEVANT_SCORE = -0.3  # normalised

# For a target precision or recall: how far relevant documents score above the usual one, as shares of how far the
# examples do. The mean is under 1, as examples resemble each other more than they do what comes later.
RELEVANT_SCORE_MEAN = 0.75
RELEVANT_SCORE_SPREAD = 0.42
RELEVANT_SCORE_FLOOR = 0.15

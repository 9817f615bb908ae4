"""The constants of training from fully judged documents. Held-out folds choose the rest: see model_selection.py."""

# Set by trial on splits of the training sets (benchmarks/corpora.py). No script repeats that search.

TERMS = 8000  # that a profile keeps
UNSPACED_TERMS = 24_000  # instead, in scripts without spaces, where it takes several pairs to spell a word
PIVOTS = (1.5, 0.05)  # the candidates, in typical squared norms
KEYWORD_SCALE = 2.0  # of a term that the author named
LEAST_DOCUMENT_FREQUENCY = 2  # of any other term
RELEVANT_TARGET = 2.0  # uneven margins: any other document's target is -1

# The SVMs, and the formulas by which they scale terms; ensemble.py has those.
LOG_RATIO_COST = 0.5
LOG_RATIO_PRIOR_DOCUMENTS = 30  # that draw a term's rate in the topic toward its overall rate
LOG_RATIO_BASE = 0.5
LOG_RATIO_FOR = 0.5  # the slope for a term that speaks for the topic
LOG_RATIO_AGAINST = 0.15

OVERLAP_COST = 0.3
OVERLAP_DICE_WEIGHT = 2
OVERLAP_COVERAGE_BASE = 0.6

PRECISION_COST = 0.5
PRECISION_IDF_POWER = 0.5
PRECISION_BASE = 0.5
PRECISION_WEIGHT = 3
PRECISION_PRIOR_DOCUMENTS = 2

LSA_COST = 2.0
LSA_COMPONENTS = 60
LSA_VARIANCE = 3.0

# The pooled calibration is `margin = a + b · score + (c + d · score) · log(relevant documents / USUAL_TOPIC_SIZE)`.
USUAL_TOPIC_SIZE = 20
POOLED_MEAN = (4.0, 10.0, -0.8, -1.0)  # the prior of a, b, c and d
POOLED_SPREAD = (2.0, 2.0, 0.5, 0.5)
TOPIC_SPREAD = (0.7, 0.7)  # of one topic's bias and slope around the pooled ones
SIGNAL_SPREAD = 3.0  # of another signal's weight around 0

# Set by judgement.

FOLDS = 4
SELECTION_TOPICS = 64  # on which hyperparameters are compared; it bounds the time
STANDARD_ERRORS = 1.5  # by which a smaller ensemble must beat the full one
BOUNDARY_GRID = (-0.7, 0.2, 0.1)  # the start, stop and step of the scores tried as a decision boundary
LEAST_SLOPE = 1.0  # of a topic's expected calibration
LEAST_GAIN = 3.0  # in held-out log-likelihood, for a signal to be worth its cost
LSA_ITERATIONS = 4

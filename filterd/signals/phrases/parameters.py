"""The constants of the `phrases` signal."""

# Set by trial on splits of the training sets (benchmarks/corpora.py). No script repeats that search.

LEAST_LIFT = 3.0  # how many times more of the examples than of the corpus must have a mined phrase
LIFT_PRIOR_DOCUMENTS = 100  # added to the corpus's size, so that a small one does not rule every phrase out

# Set by judgement, to bound time and the model's size.

MINED_PHRASES = 12
CANDIDATE_PHRASES = 4 * MINED_PHRASES
SAMPLED_EXAMPLES = 100
NEWEST_EXAMPLES = 40  # where mining happens after every judgement

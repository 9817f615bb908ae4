"""The constants of learning from judgements."""

# Profiles from a labelled set. Set by trial on splits of the training sets. No script repeats that search.

MARGIN_VARIANCE = 80.0  # of the error in a typical document's margin, before any judgement
BIAS_VARIANCE = 0.25
ERROR_POWER = 2  # on a term's share of the errors, in its variance

# Few-shot profiles. Set by trial on the same splits; `python -m benchmarks.fit_feedback` searches around them.

# The variance of the error in a typical document's first margin, by its source
WORD_VARIANCE = 25.0
MEANING_VARIANCE = 40.0
STEEPENING_VARIANCE = 0.15
FIRST_BIAS_VARIANCE = 1.0
# A term's share of WORD_VARIANCE follows `idf ** IDF_POWER * lift ** LIFT_POWER`; see feedback/regression.py.
IDF_POWER = 2.5
LIFT_POWER = 3.0
AGAINST_POWER = 0.4  # on the lift of a term that speaks against
LIFT_HALVING_ERRORS = 2.0
EXPECTED_SUPPORT_SHARE = 0.5

TRUSTED_JUDGEMENTS = 7.0  # with so many, an approval has half its weight beside the author's words
ANSWER_VARIETY = 2.5  # as how many of those an answer counts
ANSWERS_OFFSET = 0.25  # of margin: what answers teach is otherwise too timid, in every corpus
OFFSET_ANSWERS = 20  # by which it is reached
RETRAINED_SHARE = 0.55  # of the margin, once many verdicts are against
RETRAINED_HALVING_ERRORS = 0.5

EXPLORATION = 1.1  # in margin: the most that the threshold lies below break-even
EXPLORATION_HALVING_APPROVALS = 3.0
EXPLORATION_HALVING_ERRORS = 12.0

# Questions. Margins count from the decision boundary.
ASKED_MARGIN = 1.0  # where a yes and a no are about equally likely
ASKED_SPREAD = 0.9  # how far from there a question may lie
TELLING_SPREAD = 2.0  # how far from the boundary it still matters what a document's margin is

# Set by judgement.

FREE_APPROVALS = 4  # leave the volume as it is. Each one more may double it,
MOST_DOUBLINGS = 2.5  # so many times.
DOUBLINGS_A_PAIR = 0.75  # And each pair of a verdict for and one against adds this, without limit
LEAST_CAUTION = 0.05  # with no background: the share of the variances that those first approvals get
LEAST_STEEPENING = -0.7
HIGHEST_BIAS = -1.5  # so that a stray term never makes a match
UNSEEN_DOCUMENTS = 100  # added to the background's size, in a term's expected support
TERMS_A_JUDGEMENT = 200  # that a few-shot profile may gain, up to NEW_TERMS
PASSES = 12  # of the solver
DOUBT_VARIANCE = 200.0  # of the error in the margin of a prominent keyword, by a document's other words
FLOOR_VARIANCE = 1.0  # and for all documents alike
DOUBT_CLEARANCE = 4.0  # how much further down a wrong one is put, so that stories like it fall short too
CANDIDATES = 300  # of which a question is chosen
ANSWER_NOISE = 8.0  # the variance of what one answer says of a margin

LEARNED_BYTES = 750_000  # of judged text, newest first; it bounds the time that a judgement takes
NEW_TERMS = 2000  # that judgements may add to a profile
FORGOTTEN_WEIGHT = 0.01  # a judgement that has faded to this is left out
MEMORISED_WEIGHT = 0.5  # one that has faded to this is no longer memorised
MEMORISED_JUDGEMENTS = 40  # the newest
MEMORISING_TERMS = 24  # of each of their documents, the rarest
CLEARANCE = 1.5  # in margin: how far on the judged side of the threshold such a document is put

"""The constants of learning from judgements."""

# Set by trial on splits of the training sets (benchmarks/corpora.py). No script repeats that search.

MARGIN_VARIANCE = 80.0  # of the error in a typical document's margin, before any judgement
BIAS_VARIANCE = 0.25
ERROR_POWER = 2  # on a term's share of the errors, in its variance

# Set by judgement.

LEARNED_BYTES = 750_000  # of judged text, newest first; it bounds the time that a judgement takes
NEW_TERMS = 2000  # that a correction may add to a profile
FORGOTTEN_WEIGHT = 0.01  # a judgement that has faded to this is left out
MEMORISED_WEIGHT = 0.5  # one that has faded to this is no longer memorised
MEMORISED_JUDGEMENTS = 40  # the newest
MEMORISING_TERMS = 24  # of each of their documents, the rarest
CLEARANCE = 1.5  # in margin: how far on the judged side of the threshold such a document is put

"""Every tuned constant of the learner. docs/design.md gives the formulas.

`python -m benchmarks.fit` fits them all on splits of the training sets, and writes them here.
"""

# What each feature adds to the prior's margin. A pair is for a description, and for examples.
WORDS = (16.4, 26.15)
NAME = 3.11
UNCHECKED = -1.27  # where there is no background to compare the coverage with
NARROW_BIAS = (-6.3, -7.48)
NARROW_COVERAGE = (8.61, 3.31)
NARROW_MEANING = 3.79
BROAD_BIAS = (-2.76, -3.66)
BROAD_MEANING = (11.64, 21.72)  # the first is also that of the neighbours' meaning, for both

# The log-odds that a topic is broad: a weight for each of its traits, which few_shot/features.py lists.
DESCRIPTION_BREADTH = (7.96, -1.02, -4.6, -5.76, 3.74)
EXAMPLES_BREADTH = (-6.4, -6.44, 8.69, 3.0, 7.53)

# The prior's features
HALF_PRESENCE = 0.5  # mentions, at which a concept is half present in a document of the usual length
LENGTH_SHARE = 0.4  # of that, which grows with the document's length: BM25's b
LIKENESS_POWER = 5.0  # a wording's strength is this power of its cosine to the author's word
SHARING_POWER = 3.0  # on the weight of a concept that examples share
NEIGHBOURS = 30  # the background's best documents, which lend their meaning
BEST_SHARE = 0.02  # of the background, whose coverage a document's is compared with
LATENT_TRUST = 0.5  # in the meaning of a description that no encoder has read

# Term vectors
TERM_VECTOR_RIDGE = 0.3
ENCODED_WHITENING = 0.5  # each principal component is divided by this power of its standard deviation
LATENT_WHITENING = 0.25

# The regression. A variance is that of the error in a usual document's prior margin, from one source.
WORD_VARIANCE = 15.0
MEANING_VARIANCE = 60.0
CONCEPT_VARIANCE = 20.0
SLOPE_VARIANCE = 0.2  # of the share by which the prior's margins stretch about the decision boundary
APPROVAL_WEIGHT = 1.6  # of a relevant row, where any other weighs 1
TRUSTED_EXAMPLES = 50  # from so many, the background counts against them in full
DOUBT_POWER = 6.0  # how much it counts, in choosing a question, that its answer is in doubt

"""Every tuned constant of the learner. docs/design.md gives the formulas.

`python -m benchmarks.fit` fits them all on splits of the training sets, and writes them here.
"""

# What each feature adds to the prior's margin. A pair is for a description, and for examples.
WORDS = (14.79, 24.16)
NAME = 3.38
UNCHECKED = -0.58  # where there is no background to compare the coverage with
NARROW_BIAS = (-6.49, -7.54)
NARROW_COVERAGE = (9.43, 3.1)
NARROW_MEANING = 4.5
BROAD_BIAS = (-2.55, -3.56)
BROAD_MEANING = (11.6, 21.04)  # the first is also that of the neighbours' meaning, for both

# The log-odds that a topic is broad: a weight for each of its traits, which few_shot/features.py lists.
DESCRIPTION_BREADTH = (7.32, -0.89, -3.85, -5.3, 3.41)
EXAMPLES_BREADTH = (-5.96, -6.09, 8.11, 2.82, 7.14)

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
WORD_VARIANCE = 35.0
MEANING_VARIANCE = 55.0
CONCEPT_VARIANCE = 20.0
APPROVAL_WEIGHT = 1.5  # of a relevant row, where any other weighs 1
EXPLORATION = 2.0  # in margin: how far below break-even a large topic reaches at its first verdicts
TRUSTED_EXAMPLES = 50  # from so many, the background counts against them in full
INFORMATION_POWER = 6.0  # how much it counts, in choosing a question, that its answer is in doubt

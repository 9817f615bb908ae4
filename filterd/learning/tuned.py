"""Every tuned constant of the learner. docs/design.md gives the formulas.

`python -m benchmarks.fit` fits them all on splits of the training sets, and writes them here.
"""

# What each feature adds to the prior's margin. A pair is for a description, and for examples.
WORDS = 18.22
NAME = 3.43
UNCHECKED = -4.21  # where there is no background to compare the coverage with
NARROW_BIAS = (-5.95, -6.25)
NARROW_COVERAGE = (12.47, 6.54)
NARROW_MEANING = 3.88
NARROW_NEIGHBOURS = 2.06  # for a description only
BROAD_BIAS = (-2.48, -3.83)
BROAD_MEANING = (11.03, 20.96)  # the first is also that of the neighbours' meaning, for both

# The log-odds that a topic is broad: a weight for each of its traits, which few_shot/features.py lists.
DESCRIPTION_BREADTH = (10.31, -1.47, -4.46, -5.79, 4.23)
EXAMPLES_BREADTH = (-3.79, -5.8, 8.82, 3.34, 5.77)

# The prior's features
HALF_PRESENCE = 0.5  # mentions, at which a concept is half present in a document of the usual length
LENGTH_SHARE = 0.4  # of that, which grows with the document's length: BM25's b
LIKENESS_POWER = 5.0  # a wording's strength is this power of its cosine to the author's word
SHARING_POWER = 3.0  # on the weight of a concept that examples share
NEIGHBOURS = 30  # the background's best documents, which lend their words and meaning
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
ASKED_MARGIN = 0.5  # how far above the decision boundary the best questions lie
DOUBT_POWER = 6.0  # how much it counts that a question lies just there

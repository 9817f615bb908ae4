"""Every tuned constant of the learner. docs/design.md gives the formulas.

`python -m benchmarks.fit` fits them all on splits of the training sets, and writes them here.
"""

# The prior's two experts: what each feature adds to the margin.
BROAD_BIAS = -4.0
BROAD_WORDS = 18.0  # for a description only
BROAD_MEANING = 10.7
NARROW_WORDS = 17.0
NARROW_MEANING = 5.0
NAME = 3.5  # in both experts
DESCRIPTION_BIAS = -7.0
DESCRIPTION_COVERAGE = 12.0
DESCRIPTION_NEIGHBOURS = 6.0
DESCRIPTION_UNCHECKED = -2.0  # where there is no background to compare the coverage with
EXAMPLES_BIAS = -6.4
EXAMPLES_COVERAGE = 7.0
EXAMPLES_UNCHECKED = -2.0

# The log-odds that a topic is broad: a weight for each of its traits, which few_shot/features.py lists.
DESCRIPTION_BREADTH = (10.6, -1.5, -2.9, -7.2, 4.5)
EXAMPLES_BREADTH = (-8.3, -5.8, 6.6, 1.1, 0.0)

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
APPROVAL_WEIGHT = 1.8  # of a relevant row, where any other weighs 1
ASKED_MARGIN = 0.5  # how far above the decision boundary the best questions lie

"""The constants that several trainers share, and those of the papers' methods.

The learner's own are in tuned.py. They are fitted to features that use these, so run `python -m benchmarks.fit` after
changing one that `fused` reads.
"""

# Set by trial on splits of the training sets (benchmarks/corpora.py). No script repeats that search.

BACKGROUND_PIVOT = 0.15  # of length normalisation, in typical squared norms
PAIR_IDF_SHARE = 0.8  # pairs are many, so each gets only a share of its IDF

# Shares of a keyword's value in the query. A part of a keyword is far weaker evidence than the whole.
STEM_SHARE = 0.5  # "coffe", of "coffee"
WORD_SHARE = 0.25  # "export", of "export quota"
CHARACTER_SHARE = 0.05  # 太, of 太阳能
PAIRS_SHARE = 1.5  # all the adjacent pairs of a keyphrase together
DESCRIPTION_SHARE = 0.25  # each word of a description, beside keywords

# Set by judgement: round figures that stand in for a missing or small background.

USUAL_SQUARED_NORM = 150.0  # of a short news story
USUAL_TOKENS = 150  # likewise
USUAL_ROW_NORM = 6.0  # of a document's normalised vector, once weighted by IDF
IDF_PRIOR_DOCUMENTS = 50  # imagined documents, which weigh the list of common words against real counts
COMMON_WORD_SHARE = 0.4  # of those documents that have each common word
SHORT_WORD = 3  # letters
SHORT_WORD_SHARE = 0.3  # of its value that such a word keeps
UNIGRAM_PRIOR_WORDS = 20_000  # added to the denominator of a word's add-one probability

# Set by judgement, for the papers' methods.

DOUCET_QUERY_WORDS = 1000
DELIVERED_SHARE = 0.005  # of the background, when no labels say better
HELD_OUT_ONE_IN = 3  # labelled documents, on which the threshold is set
# Thresholds for when there is not even a background.
VISA_WORD_THRESHOLD = 0.7
VISA_SENTENCE_THRESHOLD = 0.995
DOUCET_THRESHOLD = 0.2

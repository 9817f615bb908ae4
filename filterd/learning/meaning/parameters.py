"""The constants of term vectors. Run `python -m benchmarks.fit_priors` after changing one."""

# Set by trial on splits of the training sets (benchmarks/corpora.py). No script repeats that search.

ENCODED_SIZE = 128  # principal components of the encoder's vectors that are kept
WHITENING = 0.5  # each is divided by this power of its standard deviation
RIDGE = 0.3  # of the regression from terms to those components
LATENT_SIZE = 32  # components of latent semantic analysis, where no encoder serves
LATENT_WHITENING = 0.25
LEAST_WORD_FREQUENCY = 2  # documents that must have a word for it to get a vector
LEAST_PAIR_FREQUENCY = 3  # likewise for a pair of characters, in scripts without spaces

# Set by judgement.

LEAST_DOCUMENTS = 100  # in the background, for term vectors to be made at all
LEAST_KNOWN_SHARE = 0.6  # of the background that an encoder must be able to read
MOST_TERMS = 40_000  # it bounds the model's size

"""The sizes of term vectors, which bound time and the model's size. What is tuned is in learning/tuned.py."""

ENCODED_SIZE = 128  # principal components of the encoder's vectors that are kept
LATENT_SIZE = 32  # components of latent semantic analysis, where no encoder serves
MOST_TERMS = 40_000
MOST_WORDS = 16_000  # that are encoded alone, to serve as wordings

LEAST_WORD_FREQUENCY = 2  # documents that must have a word for it to get a vector
LEAST_PAIR_FREQUENCY = 3  # likewise for a pair of characters, in scripts without spaces
LEAST_DOCUMENTS = 100  # in the background, for term vectors to be made at all
LEAST_KNOWN_SHARE = 0.6  # of the background that an encoder must be able to read

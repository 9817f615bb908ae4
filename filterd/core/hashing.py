"""The multiplier of multiplicative hashing, which spreads word codes over a table."""

import numpy as np

HASH_MULTIPLIER = np.uint64(0xD1342543DE82EF95)
"""Part of the model format: a stored term is a word's code times this. It is odd, so no two codes share a product."""

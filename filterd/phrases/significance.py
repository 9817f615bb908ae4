"""How surprising a sequence's support is, if words fell at random (chapter 4 of Doucet's thesis).

The chance of a sequence comes from an absorbing Markov chain, whose state is the number of its words seen so far. The
thesis raises the chain's matrix to a power through its Jordan form, which divides by differences of nearly equal
probabilities. Stepping the chain gives the same values in the same O(length × words), with no subtraction to lose them.
"""

import numpy as np

from filterd.kernel import Array, kernel


def probability(word_probabilities: Array, length: int) -> float:
    """Return the chance that words occur in this order, with any gaps, in a random sentence of this length.

    >>> round(27 * probability(np.array([1 / 3, 1 / 3]), 3), 9)
    7.0
    """
    bounds = np.array([0, len(word_probabilities)])
    return float(expected_supports(word_probabilities, bounds, np.array([length]))[0])


def expected_supports(
    word_probabilities: Array, bounds: Array, sentence_lengths: Array, max_gap: int | None = None
) -> Array:
    """Return in how many sentences each sequence `word_probabilities[bounds[s]:bounds[s+1]]` would occur by chance.

    This is exact without a gap limit. Under one it is an upper bound: the lesser, for each sentence, of that chance and
    the expected number of occurrences within the limit, which is close to the truth unless the words are very common.
    """
    histogram = np.bincount(sentence_lengths, minlength=1)
    stride = 0 if max_gap is None or max_gap >= len(histogram) else max_gap + 1
    return _expected_supports(np.ascontiguousarray(word_probabilities, np.float64), bounds, histogram, stride)


@kernel
def _expected_supports(word_probabilities: Array, bounds: Array, histogram: Array, stride: int) -> Array:
    expected = np.zeros(len(bounds) - 1)
    # For each sentence length, the chance of having seen the words so far, and the expected occurrences that end there.
    seen, ending = np.empty(len(histogram)), np.empty(len(histogram))
    for sequence in range(len(expected)):
        for length in range(len(histogram)):
            seen[length] = 1.0
            ending[length] = word_probabilities[bounds[sequence]] if length else 0.0
        for word in range(bounds[sequence], bounds[sequence + 1]):
            chance = word_probabilities[word]
            before, seen[0] = seen[0], 0.0
            for length in range(1, len(histogram)):
                before, seen[length] = seen[length], chance * before + (1 - chance) * seen[length - 1]
            if stride and word > bounds[sequence]:
                for length in range(len(histogram) - 1, 0, -1):
                    ending[length] = 0.0
                    for previous in range(max(0, length - stride), length):
                        ending[length] += chance * ending[previous]
        occurrences = 0.0
        for length in range(len(histogram)):
            occurrences += ending[length]
            expected[sequence] += histogram[length] * (min(seen[length], occurrences) if stride else seen[length])
    return expected


def t_scores(supports: Array, expected: Array, sentence_count: int) -> Array:
    """Return t as the thesis prints it. Times `sqrt(sentence_count)`, it is the t that has critical values."""
    return np.asarray((supports - expected) / np.sqrt(float(sentence_count) * supports))


def mutual_information(word_probabilities: Array, bounds: Array, supports: Array, word_count: int) -> Array:
    """Return pointwise mutual information in bits. It is defined for pairs, and is NaN for longer sequences."""
    by_chance = word_probabilities[bounds[:-1]] * word_probabilities[bounds[:-1] + 1]
    return np.where(np.diff(bounds) == 2, np.log2(supports / word_count / by_chance), np.nan)

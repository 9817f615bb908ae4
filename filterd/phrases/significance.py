"""How surprising a sequence's support is, if words fell at random (chapter 4 of Doucet's thesis).

The chance of a sequence comes from an absorbing Markov chain, whose state is the number of its words seen so far. The
thesis raises the chain's matrix to a power through its Jordan form, which divides by differences of nearly equal
probabilities. Stepping the chain gives the same values in the same O(length × words), and loses no precision.
"""

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel

_MOST_STATES_TO_SQUARE = 64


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

    This is exact without a gap limit. Under one it is an upper bound, close to the truth unless the words are very
    common: no more than that, and no more than the chance of one placement of the words, times the placements.
    """
    histogram = np.bincount(sentence_lengths)
    lengths = histogram.nonzero()[0]
    stride = 0 if max_gap is None or max_gap >= len(histogram) else int(max_gap) + 1
    chances = np.ascontiguousarray(word_probabilities, np.float64)
    expected = np.zeros(len(bounds) - 1)
    longest = int((bounds[1:] - bounds[:-1]).max(initial=0))
    matrices = np.empty((2, _MOST_STATES_TO_SQUARE, _MOST_STATES_TO_SQUARE))
    _add_expected(chances, bounds, lengths, histogram[lengths], stride, np.empty(longest + 1), matrices, expected)
    return expected


@lean_kernel
def _add_expected(
    word_chances: Array,
    bounds: Array,
    lengths: Array,
    counts: Array,
    stride: int,
    states: Array,
    matrices: Array,
    expected: Array,
) -> None:
    for sequence in range(len(expected)):
        chances = word_chances[bounds[sequence] : bounds[sequence + 1]]
        size = len(chances)
        states[0] = 1.0
        from_one_start = 1.0
        for word in range(size):
            states[word + 1] = 0.0
            from_one_start *= chances[word] * (stride if word else 1)
        for index in range(len(lengths)):
            steps = lengths[index] - (lengths[index - 1] if index else 0)
            if size < _MOST_STATES_TO_SQUARE and steps > 8 * size * size:
                _leap(states, chances, steps, matrices)
            else:
                for _ in range(steps):
                    _step(states, chances)
            within_gap = from_one_start * max(0, lengths[index] - size + 1) if stride else 1.0
            expected[sequence] += counts[index] * min(states[size], within_gap)


@inlined
def _step(states: Array, chances: Array) -> None:
    """Read one more word. The last state absorbs."""
    for state in range(len(chances) - 1, -1, -1):
        states[state + 1] += states[state] * chances[state]
        states[state] *= 1 - chances[state]


@inlined
def _leap(states: Array, chances: Array, steps: int, matrices: Array) -> None:
    """Read many words by squaring the triangular matrix, so that one endless sentence does not slow every sequence."""
    size = len(chances) + 1
    power, square = matrices[0], matrices[1]
    for row in range(size):
        for column in range(size):
            power[row, column] = row == column
        _step(power[row], chances)
    while steps:
        for column in range(size - 1, -1, -1):
            if steps & 1:
                states[column] *= power[column, column]
                for row in range(column):
                    states[column] += states[row] * power[row, column]
            for row in range(column + 1):
                square[row, column] = 0.0
                for middle in range(row, column + 1):
                    square[row, column] += power[row, middle] * power[middle, column]
        power, square = square, power
        steps >>= 1


def t_scores(supports: Array, expected: Array, sentence_count: int) -> Array:
    """Return t as the thesis prints it. Times `sqrt(sentence_count)`, it is the t that has critical values."""
    return np.asarray((supports - expected) / np.sqrt(float(sentence_count) * supports))


def mutual_information(word_probabilities: Array, bounds: Array, supports: Array, word_count: int) -> Array:
    """Return pointwise mutual information in bits. It is defined for pairs, and is NaN for longer sequences."""
    by_chance = word_probabilities[bounds[:-1]] * word_probabilities[bounds[:-1] + 1]
    return np.where(np.diff(bounds) == 2, np.log2(supports / word_count / by_chance), np.nan)

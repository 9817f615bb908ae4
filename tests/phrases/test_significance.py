import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.phrases.significance import expected_supports, mutual_information, probability, t_scores
from tests.phrases.reference import is_subsequence, subsequences

chances_of_three_words = st.tuples(*[st.integers(1, 20)] * 3).map(lambda counts: np.array(counts) / sum(counts))


def enumerated(chances, length, holds):
    sentences = itertools.product(range(len(chances)), repeat=length)
    return sum(math.prod(chances[word] for word in sentence) for sentence in sentences if holds(sentence))


def expected(chances, lengths, max_gap=None):
    return expected_supports(np.array(chances), np.array([0, len(chances)]), np.array(lengths, np.int64), max_gap)[0]


def test_the_running_example_of_the_thesis():
    assert probability(np.array([1 / 3, 1 / 3]), 3) == pytest.approx(7 / 27)


@given(chances_of_three_words, st.lists(st.integers(0, 2), min_size=1, max_size=4), st.integers(0, 6))
def test_probability_equals_enumeration(chances, sequence, length):
    truth = enumerated(chances, length, lambda sentence: is_subsequence(sequence, sentence))
    assert probability(chances[sequence], length) == pytest.approx(truth, rel=1e-9, abs=0)


@pytest.mark.parametrize("chance", [1e-9, 1e-4])
@pytest.mark.parametrize(("words", "length"), [(2, 40), (5, 30), (5, 100_000), (20, 5000)])
def test_equally_likely_words_give_the_binomial_tail_however_small(chance, words, length):
    from scipy.stats import binom

    truth = binom.sf(words - 1, length, chance)
    assert probability(np.full(words, chance), length) == pytest.approx(truth, rel=1e-8, abs=0)


def test_leaping_over_a_long_sentence_equals_stepping_through_it():
    chances = [0.002, 0.0005, 0.01]
    stepped = expected(chances, range(1001)) - expected(chances, range(1000))
    assert expected(chances, [1000]) == pytest.approx(stepped, rel=1e-9)


@given(st.lists(st.integers(0, 200), max_size=10))
def test_expected_support_sums_over_sentences(lengths):
    chances = np.array([0.1, 0.02, 0.3])
    assert expected(chances, lengths) == pytest.approx(sum(probability(chances, length) for length in lengths))


@given(chances_of_three_words, st.lists(st.integers(0, 2), min_size=2, max_size=3), st.integers(0, 2))
def test_under_a_gap_limit_the_expectation_is_an_upper_bound(chances, sequence, max_gap):
    truth = enumerated(chances, 4, lambda sentence: tuple(sequence) in subsequences(sentence, max_gap))
    assert truth - 1e-12 <= expected(chances[sequence], [4], max_gap) <= expected(chances[sequence], [4])


def test_that_bound_is_tight_for_rare_adjacent_words():
    chances = np.array([0.001, 0.002, 0.997])
    truth = enumerated(chances, 6, lambda sentence: (0, 1) in itertools.pairwise(sentence))
    assert expected(chances[:2], [6], 0) == pytest.approx(truth, rel=1e-4)


def test_t_of_table_4_1():
    scores = t_scores(np.array([103, 66], np.int32), np.array([0.08085, 1.54953]), 106_325)
    assert scores == pytest.approx([0.03109, 0.02432], abs=1e-5)


def test_mutual_information_of_table_4_3_and_none_for_longer_sequences():
    word_count = 2_638_000  # what the table implies; the thesis gives about 26 words in each of 106,325 sentences
    chances = np.array([11, 10, 12, 12, 14, 13, 5, 5, 5]) / word_count
    found = mutual_information(chances, np.array([0, 2, 4, 6, 9]), np.array([10, 12, 13, 5]), word_count)
    assert found == pytest.approx([17.872, 17.747, 17.524, math.nan], abs=1e-3, nan_ok=True)

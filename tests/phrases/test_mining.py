import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.phrases.mining import Budget, OverBudget, mine
from tests.phrases.reference import FIGURE_3_1, brute_force, flat, sentences_of, spelled

SMALL_BUDGET = Budget(work=50_000_000)


def mined(sentences, *arguments, **options):
    found = list(mine(*flat(sentences), *arguments, **options).items())
    assert len(found) == len(dict(found))
    return dict(found)


def edited_copies(seed):
    """Variants of a few sentences, which is where the search prunes most."""
    rng = random.Random(seed)
    vocabulary = rng.choice([2, 3, 5, 12])
    originals = [[rng.randrange(vocabulary) for _ in range(rng.randint(4, 8))] for _ in range(rng.randint(1, 3))]
    sentences = []
    for _ in range(rng.randint(2, 10)):
        sentence = list(rng.choice(originals))
        for _ in range(rng.randint(0, 2)):
            at = rng.randrange(len(sentence))
            sentence[at : at + rng.randint(0, 1)] = [rng.randrange(-1, vocabulary)] * rng.randint(0, 1)
        sentences.append(sentence)
    return sentences


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.integers(-1, 4), max_size=8), max_size=8),
    st.integers(1, 4),
    st.none() | st.integers(0, 3),
    st.none() | st.integers(1, 12),
)
def test_equals_brute_force(sentences, min_support, max_gap, max_word_frequency):
    expected = brute_force(sentences, min_support, max_gap, max_word_frequency)
    assert mined(sentences, min_support, max_gap, max_word_frequency=max_word_frequency) == expected


@pytest.mark.parametrize("max_gap", [None, 0, 1, 2, 10**30])
def test_equals_brute_force_on_edited_copies(max_gap):
    for seed in range(300):
        sentences = edited_copies(seed)
        owners = np.arange(len(sentences)) // 2 if seed % 3 == 0 else None
        min_support = 1 + seed % 4
        expected = brute_force(sentences, min_support, max_gap, owners=owners)
        assert mined(sentences, min_support, max_gap, owners=owners) == expected, seed


def test_under_a_gap_limit_a_sequence_can_be_part_of_another_with_no_step_between():
    sentences = [[0, 3], [0, 3], [0, 1, 2, 3], [0, 1, 2, 3]]
    assert mined(sentences, 2, 0) == {(0, 1, 2, 3): 2}


def test_figure_3_1_of_the_thesis():
    sentences = sentences_of(*FIGURE_3_1)
    found = spelled(sentences, mine(sentences.words, sentences.bounds, 2))
    assert found["congress retaliation against foreign unfair trade practices"] == 2
    assert found["the unfair practices"] == 2
    assert "unfair practices" not in found


def test_a_support_beyond_any_integer_finds_nothing():
    assert mined([[0, 1]] * 3, 10**30) == {}


def test_positions_point_at_an_occurrence():
    words, bounds = flat([[5, 0, 9, 1, 2], [0, 1, 7, 2]])
    found = mine(words, bounds, 2)
    assert found.positions.tolist() in ([1, 3, 4], [5, 6, 8])


@pytest.mark.parametrize("max_gap", [None, 0, 3])
class TestRepetition:
    def test_a_repeated_sentence(self, max_gap):
        sentence = list(range(500))
        assert mined([sentence] * 50, 10, max_gap, budget=SMALL_BUDGET) == {tuple(sentence): 50}

    def test_boilerplate_among_copies_that_each_lack_a_word(self, max_gap):
        sentence = list(range(40))
        variants = [sentence[:at] + sentence[at + 1 :] for at in range(40)]
        assert mined(variants + [sentence] * 10, 10, max_gap, budget=SMALL_BUDGET) == {tuple(sentence): 10}

    def test_a_repeated_table(self, max_gap):
        table = random.Random(1).choices(range(4), k=300)
        assert mined([table] * 12, 10, max_gap, budget=SMALL_BUDGET) == {tuple(table): 12}

    def test_rows_of_one_figure(self, max_gap):
        assert mined([[0] * length for length in range(200, 220)], 10, max_gap, budget=SMALL_BUDGET) == {(0,) * 210: 10}


def test_boilerplate_of_which_no_copy_is_frequent():
    sentence = list(range(40))
    variants = [sentence[:at] + sentence[at + 1 :] for at in range(40)] * 3
    assert mined(variants, 4) == dict.fromkeys(itertools.combinations(sentence, 38), 6)


@pytest.mark.parametrize(
    ("budget", "setting"), [(Budget(work=5_000_000), "--max-work"), (Budget(memory=1 << 20), "--max-memory")]
)
def test_an_answer_too_large_for_the_budget_is_refused(budget, setting):
    rng = random.Random(2)
    with pytest.raises(OverBudget, match=f"--min-support.*{setting}"):
        mined([rng.choices(range(10), k=200) for _ in range(30)], 5, budget=budget)


def test_progress_rises_towards_its_total():
    rng = random.Random(3)
    reports = []
    mined([rng.choices(range(30), k=25) for _ in range(3000)], 60, progress=lambda *report: reports.append(report))
    done = [done for step, done, total in reports if step == "mining words" and done < total == 30]
    assert len(set(done)) > 1
    assert done == sorted(done)

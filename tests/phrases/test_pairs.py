from typing import get_args

import pytest

from filterd.phrases.pairs import PRESETS, key_pairs, ordered_pairs, word_share
from filterd.profiles.profile import PhraseMatching

BALANCED = PRESETS["balanced"]


def named(keyphrases, preset):
    return {"".join(pair): integrity for pair, integrity in key_pairs(keyphrases, preset).items()}


def test_the_twelve_pairs_of_abcd():
    forward = {"AB": 1, "AC": 0.8, "AD": 0.64, "BC": 1, "BD": 0.8, "CD": 1}
    inverted = {pair[::-1]: integrity / 2 for pair, integrity in forward.items()}
    assert named(["ABCD"], BALANCED) == pytest.approx(forward | inverted)


@pytest.mark.parametrize(
    ("descriptor", "relevance"),
    # The thesis prints 0.8 × 0.5 for CB in the last row. Its definition, and its own list of pairs, give 0.5.
    [("AB", 1), ("ACD", 1 + 0.8 + 0.64), ("AFB", 1), ("ABC", 1 + 1 + 0.8), ("ACB", 1 + 0.8 + 0.5)],
)
def test_table_5_1(descriptor, relevance):
    pairs = key_pairs(["ABCD"], BALANCED)
    held = ordered_pairs(descriptor, BALANCED.max_distance)
    assert sum(pairs.get((first, second), 0) for first, second, _ in held) == pytest.approx(relevance)


def test_each_preset_does_what_its_name_says():
    assert set(PRESETS) == set(get_args(PhraseMatching))
    assert named(["ABC"], PRESETS["adj_baseline"]) == {"AB": 1, "BC": 1}
    assert named(["ABC"], PRESETS["no_inv"]) == {"AB": 1, "BC": 1, "AC": 0.8}
    assert named(["ABC"], PRESETS["dist_pen"])["AC"] == 0.2
    for name, furthest in {"balanced": "G", "max_d": "L"}.items():
        assert max(pair for pair in named(["ABCDEFGHIJKLMN"], PRESETS[name]) if pair[0] == "A") == "A" + furthest


def test_a_repeated_pair_keeps_its_best_value_and_gets_the_bonus_once():
    assert named(["AXB", "AB", "BA"], BALANCED)["AB"] == BALANCED.duplication


def test_a_word_twice_is_not_its_own_duplicate():
    assert named(["AA"], BALANCED) == {"AA": 1}


def test_lambda_of_inex_topic_47():
    keywords = ["concurrency control", "semantic transaction management", "application", "performance benefit"]
    keywords += ["prototype", "simulation", "analysis"]
    assert word_share([keyword.split() for keyword in keywords]) == 11 / 18
    assert word_share([["wheat"]]) == word_share([]) == 1

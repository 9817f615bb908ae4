import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.phrases.selection import MAX_WORDS, profile_phrases
from filterd.text.tokens import tokenise_texts


def rare(codes):
    return np.full(len(codes), 1e-4)


def phrases(*texts, frequency=rare, limit=20):
    return profile_phrases(tokenise_texts(texts), frequency, limit)


def supports(*texts, **options):
    return {phrase.text: phrase.support for phrase in phrases(*texts, **options)}


def test_shared_phrases_come_best_first_with_their_codes():
    found = phrases("Crude oil fell. Pipeline leak.", "A pipeline leak lifted CRUDE\nOIL.", "Crude oil stocks")
    assert [(phrase.text, phrase.support) for phrase in found] == [("crude oil", 3), ("pipeline leak", 2)]
    assert found[0].codes == tuple(tokenise_texts(["crude oil"]).codes.tolist())
    assert found[0].t == pytest.approx(3**0.5, abs=0.01)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("The Bank of England acted", "said the Bank of England", ["bank of england"]),
        ("long-term debt", "long-term debt", ["long-term debt"]),
        ("export wheat subsidy", "export subsidy", ["export subsidy"]),
        ("rose 12 pct", "rose 12 pct", ["rose pct"]),
        ("export one big new subsidy", "export subsidy", []),
        ("wheat, corn", "wheat, corn", []),
        ("of the 12 13", "of the 12 13", []),
        ("今天原油价格上涨", "昨日原油价格下跌", ["原油价格"]),
        ("原的油", "原油", []),
        ("原油，价格", "原油，价格", ["价格", "原油"]),
        ("цены на нефть выросли", "Цены на нефть упали", ["цены на нефть"]),
    ],
)
def test_what_makes_a_phrase_and_how_it_reads(first, second, expected):
    assert sorted(supports(first, second)) == expected


def test_one_example_cannot_make_a_phrase():
    assert supports("Crude oil rose. " * 50, "Wheat fell.") == {}
    assert supports("Crude oil rose. " * 50) == {}


def test_words_that_the_background_explains_make_no_phrase():
    texts = ["company said " + "x " * 20, "company said " + "y " * 20]
    assert supports(*texts) == {"company said": 2}
    assert supports(*texts, frequency=lambda codes: np.full(len(codes), 0.1)) == {}


def test_a_common_phrase_is_not_lost_in_a_longer_and_rarer_one():
    texts = [f"crude oil w{number}" for number in range(90)] + ["crude oil prices"] * 10
    assert list(supports(*texts).items()) == [("crude oil", 100), ("crude oil prices", 10)]
    assert supports(*texts, limit=1) == {"crude oil": 100}


def near_copies(count, vocabulary):
    rng = random.Random(6)
    words = [f"w{number}" for number in range(vocabulary)]
    original = rng.choices(words, k=5000)
    return [" ".join(rng.choice(words) if rng.random() < 0.1 else word for word in original) for _ in range(count)]


@pytest.mark.parametrize(("count", "vocabulary"), [(2, 2000), (8, 2000), (200, 2000), (2, 3), (8, 10), (200, 5)])
def test_near_copies_and_tables_give_short_phrases_and_the_same_each_time(count, vocabulary):
    found = phrases(*near_copies(count, vocabulary), limit=3)
    assert len(found) == 3
    assert max(len(phrase.codes) for phrase in found) <= MAX_WORDS
    assert found == phrases(*near_copies(count, vocabulary), limit=3)


@given(st.lists(st.text("ab 油价.,-1\n", max_size=30), max_size=5))
def test_any_text_gives_distinct_phrases_within_the_limit(texts):
    found = phrases(*texts, *texts, limit=3)
    assert len({phrase.codes for phrase in found}) == len(found) <= 3
    assert all(2 <= phrase.support <= 2 * len(texts) and len(phrase.codes) > 1 for phrase in found)

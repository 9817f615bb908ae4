import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.core.records import Document
from filterd.learning.collection import Collection
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.model.arrays import KEY_PAIR
from filterd.phrases.pairs import PRESETS, key_pairs
from filterd.signals.phrases import matching
from filterd.signals.phrases.learning import words_of
from filterd.text.tokens import tokenise_texts

WORDS = ["ash", "birch", "cedar", "dogwood", "fir"]
CODES = {word: code for word, (code,) in zip(WORDS, words_of(WORDS), strict=True)}
sentences = st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=8), max_size=4)


def text_of(document):
    return " ".join(", ".join(sentence) + "!" for sentence in document)


def sums(weights, max_distance, texts):
    pairs = np.array([(CODES[first], CODES[second], weight) for (first, second), weight in weights.items()], KEY_PAIR)
    table, places = matching.build_table([pairs.tobytes()], [[]], [max_distance]), np.arange(len(texts))
    return matching.pair_sums(table, tokenise_texts(texts), places, 0 * places).tolist()


@given(st.lists(sentences, min_size=1, max_size=4), st.sampled_from(WORDS), st.sampled_from(WORDS), st.integers(0, 5))
def test_scoring_and_training_see_a_pair_where_a_plain_search_does(documents, first, second, distance):
    expected = [
        any(
            word == first and second in words[at + 1 : at + distance + 2]
            for words in document
            for at, word in enumerate(words)
        )
        for document in documents
    ]
    texts = list(map(text_of, documents))
    assert sums({(first, second): 1}, distance, texts) == expected
    collection = Collection([Document("", text=text) for text in texts], DEFAULT_WEIBULL)
    pair, everything = np.array([[CODES[first], CODES[second]]], np.uint64), np.ones(len(texts), np.bool_)
    assert collection.pair_frequencies(pair, distance, everything).tolist() == [sum(expected)]


def test_documents_score_as_in_the_thesis_table_5_1():
    """With equal base weights, and the last row's misprint corrected."""
    texts = ["ash birch", "ash cedar dogwood", "ash fir birch", "ash birch cedar", "ash cedar birch"]
    expected = [1, 1 + 0.8 + 0.8**2, 1, 1 + 1 + 0.8, 1 + 0.8 + 0.5]
    assert sums(key_pairs([WORDS[:4]], PRESETS["balanced"]), 5, texts) == pytest.approx(expected)


def test_a_phrase_is_shown_only_when_all_its_links_hold():
    listed = [np.array(words, np.uint64).tobytes() for words in words_of(["ash birch cedar", "birch ash", "ash birch"])]
    tokens, places = tokenise_texts(["ash fir birch", "ash birch cedar", "birch! Ash"]), np.arange(3)
    held = matching.phrases_held(matching.build_table([b""], [listed], [1]), tokens, places, 0 * places)
    assert held.tolist() == [[2, -1, -1], [0, 2, -1], [-1, -1, -1]]

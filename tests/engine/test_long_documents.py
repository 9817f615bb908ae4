"""A long document is read in parts. That changes no result, and its tokens are nearly all the memory it takes."""

import random
import subprocess
import sys
from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from filterd import api
from filterd.documents.markup.inline import single_spaced
from filterd.model.arrays import KEY_PAIR
from filterd.rules.ruleset import RuleSet
from filterd.signals.phrases import matching
from filterd.signals.phrases.learning import words_of
from filterd.signals.terms import vectors
from filterd.text.places import MOST_HIGHLIGHTS
from filterd.text.tokens import tokenise, tokenise_texts
from tests.invented import stories


@pytest.mark.parametrize("run", [1, 7, 500])
@pytest.mark.parametrize("vectorise", [vectors.vectorise, vectors.word_counts])
def test_vectors_do_not_depend_on_the_length_of_a_run(monkeypatch, vectorise, run):
    joined = " ".join(story.text for story in stories(60))
    tokens = tokenise([*stories(3), api.Document("long", joined[:900], joined), api.Document("", text=joined)])
    whole = vectorise(tokens)
    monkeypatch.setattr(vectors, "_RUN", run)
    assert all(map(np.array_equal, vectorise(tokens), whole))


def test_words_are_counted_across_runs():
    tokens = tokenise_texts(["ash, fir ash " * 50_000])
    assert Counter(vectors.word_counts(tokens).values.tolist()) == {50_000: 1, 100_000: 1}


@pytest.mark.parametrize(
    ("between", "holds"),
    [("", True), ("oak, oak", True), ("oak oak oak", False), ("!", False), ("," * 3 * matching._WINDOW, True)],
    ids=["nothing", "near", "far", "sentence", "marks"],
)
def test_a_pair_is_seen_wherever_a_window_ends(between, holds):
    (words,) = words_of(["ash birch"])
    pairs, listed = np.array([(*words, 1.0)], KEY_PAIR).tobytes(), np.array(words, np.uint64).tobytes()
    table = matching.build_table([pairs], [[listed]], [2])
    starts = [0, *range(matching._WINDOW - 6, matching._WINDOW + 2)]
    texts = [
        f"{'fir ' * start}ash {between} Birch{' fir' * tail}" for start in starts for tail in (0, matching._WINDOW)
    ]
    tokens, places = tokenise_texts([*texts, "fir " * 2 * matching._WINDOW]), np.arange(len(texts) + 1)
    expected = [holds] * len(texts) + [False]
    assert matching.pair_sums(table, tokens, places, 0 * places).tolist() == expected
    assert (matching.phrases_held(table, tokens, places, 0 * places)[:, 0] == 0).tolist() == expected


@pytest.mark.parametrize("room", [1, 3, 20])
def test_rules_do_not_depend_on_the_room_for_occurrences(monkeypatch, room):
    chance, words = random.Random(0), ["ash", "birch", "cedar", "fir", "firm", "oak", "Oak", "1", ","]

    def text(most):
        return " ".join(chance.choices(words, k=chance.randint(0, most)))

    documents = [api.Document("", text(4), text(40), meta={"tags": [text(4), text(4)]}) for _ in range(200)]
    terms = ['"ash birch fir"', '"oak cedar"~2', "title:ash", '"ash fi*"', 'meta.tags:"ash oak"', '"1 ash 1"~1', "fir*"]
    rules = RuleSet([*terms, *(f"{one} AND NOT {other}" for one, other in permutations(terms, 2))])
    tokens = tokenise(documents)
    expected = rules.matches(documents, tokens)
    assert set(range(len(terms))) <= set(expected[1].tolist())
    monkeypatch.setattr("filterd.rules.ruleset._MOST_OCCURRENCES", room)
    for indexed in (True, False):
        assert np.array_equal(rules.matches(documents, tokens, indexed=indexed), expected)


def test_the_last_of_very_many_metadata_values_is_read():
    document = api.Document("", "Ash", meta={"tags": [*range(70_000), *[[1, 0]] * 10_000, [["birch"]]]})
    rules = RuleSet(["meta.tags:birch", "meta.tags:69999", "meta.tags:70000"])
    assert rules.matches([document], tokenise([document]))[1].tolist() == [0, 1]


def test_a_long_text_is_spaced_as_a_short_one():
    text = "".join(random.Random(0).choices(["ash", " ", "\n\u2003", " " * 70_000], [1e5, 5e4, 5e4, 1], k=300_000))
    assert single_spaced(text) == " ".join(text.split())


def test_highlights_are_limited_and_count_characters_to_the_end():
    engine = api.Engine(api.train([api.Profile("p", api.Settings(rule="café AND ferry"))]))
    text = "café " * 250_000 + "ferry"
    highlights = api.Explainer(engine, "p").explain(api.Document("1", text=text)).highlights
    assert MOST_HIGHLIGHTS <= len(highlights) <= MOST_HIGHLIGHTS + 1
    assert (highlights[-1].start, highlights[-1].text) == (len(text) - 5, "ferry")


MEASURE = """
from pathlib import Path
from filterd import api

def peak():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024

settings = api.Settings(keywords=("1 0",), threshold=0.0, rule='1* OR "0 1"~2 OR meta.tags:1', always="0 OR 1")
examples = [api.Document("example", text="1 0 1, 0 1.")]
doucet = api.Profile("doucet", api.Settings(method="doucet"), examples)
engine = api.Engine(api.train([api.Profile("p", settings, examples), doucet]))
engine.match(examples)
Path("/proc/self/clear_refs").write_text("5")
before = peak()
for record in ({"text": "1,0," * 2**21}, {"html": "<b>1," * 2**19}, {"text": "1", "tags": [1, 0] * 2**19}):
    assert engine.match([api.document_of(record)])
print(peak() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_long_document_takes_little_more_than_its_tokens():
    grown = int(subprocess.run([sys.executable, "-c", MEASURE], check=True, capture_output=True).stdout)
    assert 25 * 2**23 < grown < 36 * 2**23

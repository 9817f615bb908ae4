import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.phrases.description import describe
from filterd.phrases.mining import Budget, OverBudget, mine
from filterd.phrases.partitions import kmeans_parts, random_parts
from filterd.phrases.sentences import Sentences
from filterd.phrases.sweep import mine_sweep
from tests.phrases.reference import brute_force, flat, sentences_of, spelled, subsequences

small_collections = st.lists(st.lists(st.integers(-1, 3), max_size=7), max_size=10)
gaps = st.none() | st.integers(0, 2)


def collection(sentences):
    """Two sentences to a document."""
    return Sentences(*flat(sentences), np.arange(len(sentences)) // 2, [], None, None, None)


@given(small_collections, st.integers(1, 3), st.integers(1, 3), gaps)
def test_the_union_of_the_parts_with_supports_in_the_whole(sentences, count, min_support, max_gap):
    parts = random_parts(collection(sentences), count)
    union = set()
    for part in range(count):
        union.update(brute_force(list(itertools.compress(sentences, parts == part)), min_support, max_gap))
    held = [subsequences(sentence, max_gap) for sentence in sentences]
    expected = sorted((sequence, sum(sequence in own for own in held)) for sequence in union)
    assert sorted(mine_sweep(collection(sentences), parts, min_support, max_gap).items()) == expected


@given(small_collections, st.integers(1, 3), gaps)
def test_the_measures_of_a_description_equal_their_definitions(sentences, min_support, max_gap):
    found = mine(*flat(sentences), min_support, max_gap)
    descriptors = pairs = 0
    for start in range(0, len(sentences), 2):
        held = set().union(*(subsequences(sentence, max_gap) for sentence in sentences[start : start + 2]))
        own = held.intersection(dict(found.items()))
        descriptors += len(own)
        pairs += len({pair for sequence in own for pair in itertools.combinations(sequence, 2)})
    description = describe(collection(sentences), found, max_gap)
    assert description == (descriptors, pairs)
    assert description.density * descriptors == pytest.approx(pairs)


def test_only_like_sentences_in_one_part_give_phrases():
    sentences = sentences_of(
        "the miller ground rye", "probes orbit distant moons", "probes map moons", "the old miller sold rye"
    )
    by_kmeans = mine_sweep(sentences, kmeans_parts(sentences, 2), 2)
    assert spelled(sentences, by_kmeans) == {"the miller rye": 2, "probes moons": 2}
    assert spelled(sentences, mine_sweep(sentences, np.array([0, 0, 1, 1]), 2)) == {}


def test_kmeans_recovers_subjects_and_repeats_itself():
    rng = random.Random(4)
    texts = [" ".join(rng.choices([f"{'abc'[at % 3]}{word}" for word in range(8)], k=10)) for at in range(300)]
    parts = kmeans_parts(sentences_of(*texts), 3)
    assert sorted(parts[:3]) == [0, 1, 2]
    assert parts.tolist() == parts[:3].tolist() * 100 == kmeans_parts(sentences_of(*texts), 3).tolist()


def test_kmeans_with_nothing_to_tell_sentences_apart():
    sentences = sentences_of(*["same words"] * 6)
    assert len(set(kmeans_parts(sentences, 4))) == 1
    assert np.bincount(kmeans_parts(sentences.without(sentences.codes), 3)).tolist() == [2, 2, 2]


def test_one_part_over_the_budget_fails_the_whole():
    rng = random.Random(5)
    sentences = collection([[0, 1]] * 30 + [rng.choices(range(10), k=200) for _ in range(30)])
    with pytest.raises(OverBudget, match="--max-work"):
        mine_sweep(sentences, np.arange(60) // 30, 5, budget=Budget(work=1_000_000))


def test_describing_a_sequence_with_too_many_pairs_is_refused():
    sentences = [list(range(1000))] * 2
    with pytest.raises(OverBudget, match="--max-memory"):
        describe(collection(sentences), mine(*flat(sentences), 2), budget=Budget(memory=1 << 20))

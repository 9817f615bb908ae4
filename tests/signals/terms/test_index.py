import numpy as np
import pytest

from filterd.core.records import Document
from filterd.signals.concepts import ConceptIndex
from filterd.signals.scorer import NO_PAIRS
from filterd.signals.terms import selection
from filterd.signals.terms.index import build_index
from filterd.signals.terms.strongest import strongest_terms
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import WORD, spelling, tokenise
from tests.invented import stories


def random_profiles(vectors, count, chance):
    """Common terms go to many profiles and rare ones to few, so that there are both rows of ceilings and postings."""
    profiles = []
    for _ in range(count):
        own = np.unique(chance.choice(vectors.terms, chance.integers(0, 200)))
        profiles.append(dict(zip(own.tolist(), chance.normal(size=len(own)).astype(np.float32).tolist(), strict=True)))
    return profiles


def index_of(profiles):
    return build_index(
        [np.array(list(own), np.uint64) for own in profiles],
        [np.array(list(own.values()), np.float32) for own in profiles],
        np.full(len(profiles), 5, np.float32),
    )


def select(profiles, vectors, cutoff, forced=NO_PAIRS):
    index, filled = index_of(profiles), np.ones(len(profiles), np.float32)
    documents = len(vectors.squared_norms)
    coverage = ConceptIndex([None] * len(profiles)).coverage(tokenise([Document("")] * documents), documents)
    return selection.select(index, vectors, coverage, cutoff * filled, -7 * filled, forced, ranked=True)[0]


def plain_signal(profile, vectors, document):
    own = slice(*vectors.bounds[document : document + 2])
    gains = [
        profile[term] * value
        for term, value in zip(vectors.terms[own].tolist(), vectors.values[own], strict=True)
        if term in profile
    ]
    return sum(gains) / np.sqrt(vectors.squared_norms[document] + 5) if gains else -7


@pytest.mark.parametrize("count", [1, 3, 33, 300])
def test_signals_equal_plain_sums(count):
    vectors = vectorise(tokenise([*stories(70), Document("empty")]))
    profiles = random_profiles(vectors, count, np.random.default_rng(count))
    expected = [plain_signal(profile, vectors, document) for document in range(71) for profile in profiles]
    assert select(profiles, vectors, -np.inf).signals == pytest.approx(expected, abs=1e-3)


def test_a_signal_is_the_same_to_the_last_bit_whatever_else_is_indexed():
    vectors = vectorise(tokenise(stories(40)))
    profiles = random_profiles(vectors, 100, np.random.default_rng(0))
    together = select(profiles, vectors, -np.inf).signals.reshape(40, 100)
    for place in range(0, 100, 9):
        assert select([profiles[place]], vectors, -np.inf).signals.tolist() == together[:, place].tolist()


def test_selection_is_what_reaches_the_cutoff_and_what_is_forced():
    vectors = vectorise(tokenise(stories(30)))
    chance = np.random.default_rng(1)
    profiles = random_profiles(vectors, 40, chance)
    forced = chance.random((30, 40)) < 0.05
    wanted = (select(profiles, vectors, -np.inf).signals.reshape(30, 40) >= np.float32(0.5)) | forced
    found = select(profiles, vectors, 0.5, tuple(map(np.ascontiguousarray, np.nonzero(forced))))
    assert np.array_equal((found.documents, found.profiles), np.nonzero(wanted))


@pytest.mark.parametrize("seed", range(12))
def test_no_bound_rules_out_a_profile_that_only_just_reaches_its_cutoff(seed):
    """Each profile's cutoff is its very signal for some document, with values and weights of any size and sign."""
    chance = np.random.default_rng(seed)
    documents = [*stories(20, seed), Document("long", text=" ".join(one.text for one in stories(200))), Document("")]
    vectors = vectorise(tokenise(documents))
    if seed % 2:
        factors = 10 ** chance.uniform(-3, 4, len(vectors.values)) * chance.choice([1, 1, -1][: 2 + seed % 4 // 2])
        vectors = vectors._replace(values=(vectors.values * factors).astype(np.float32))
    profiles = [
        {term: weight * 10 ** chance.uniform(-4, 2) for term, weight in own.items()}
        for own in random_profiles(vectors, [5, 70, 400][seed % 3], chance)
    ]
    every = select(profiles, vectors, -np.inf)
    signals = every.signals.reshape(len(documents), -1)
    cutoffs = signals[chance.integers(len(documents), size=len(profiles)), range(len(profiles))].astype(np.float32)
    found, wanted = select(profiles, vectors, cutoffs), (signals >= cutoffs).ravel()
    assert all(np.array_equal(own, whole[wanted]) for own, whole in zip(found, every, strict=True))


def explained(text, weights, copies):
    """`weights` go to the text's terms in their order. With many copies of the profile, they are common."""
    tokens = tokenise([Document("1", ".", text)])
    vectors = vectorise(tokens)
    found = select([dict(sorted(zip(vectors.terms.tolist(), weights, strict=True)))] * copies, vectors, -np.inf)
    return strongest_terms(tokens, vectors, found.strongest).lists()[0]


@pytest.mark.parametrize("copies", [1, 20])
def test_the_strongest_terms_are_spelled_as_written(copies):
    # In order: crude, oil, crude oil, expor, exports, oil exports.
    assert explained("Crude\n OIL Exports", [1, -4, 5, 2, 3, 0], copies) == ["crude oil", "exports", "crude"]
    assert explained("地铁", [1, 1, 2], copies) == ["地铁", "地", "铁"]
    assert explained("b1, b2, b3, b4, b5, b6, b7, b8, b9", range(9), copies) == ["b9", "b8", "b7", "b6", "b5"]
    assert explained("wheat" + "é" * 5000, [1, 0], copies) == ["wheat" + "é" * 47]


def test_no_character_of_a_word_needs_an_escape_in_json():
    tokens = tokenise([Document("1", text=" ".join(f"a{chr(point)}b" for point in [*range(33), ord('"'), ord("\\")]))])
    words = np.flatnonzero(tokens.flags & WORD)
    assert {spelling(tokens, word) for word in words} == {"a", "b"}

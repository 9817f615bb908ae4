"""A verdict decides its document and the copies of it, whatever the weights say."""

import itertools
import random
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.engine import verdicts
from filterd.engine.copies import CopyIndex
from filterd.engine.engine import Engine
from filterd.learning.feedback.learner import Learner
from filterd.learning.live_training import LiveTrainer, taken_from
from filterd.model.judgements import LEARNED_CHARACTERS, LEARNED_JUDGEMENTS
from filterd.routing.near_duplicates import NearDuplicates
from filterd.text.sketches import sketches
from filterd.text.tokens import tokenise
from tests.invented import about, matches_of, stories

HIT = replace(about("grain", 1, seed=3)[0], id="hit", title="Wheat harvest")
MISS = replace(stories(1, seed=4, share=0)[0], id="miss", timestamp=HIT.timestamp)
PROFILES = {
    "grain": {},
    "twin": {},
    "always": {"always": "wheat"},
    "ruled": {"rule": "wheat"},
    "watching": {"watch": (("Wheat",),)},
    "fading": {"half_life": 86_400.0},
}


@pytest.fixture(scope="module")
def model():
    profiles = [api.Profile(name, api.Settings(keywords=("wheat",), **keys)) for name, keys in PROFILES.items()]
    profiles.append(api.Profile("countered", api.Settings(keywords=("wheat",)), counterexamples=[HIT]))
    return api.train(profiles, background=stories(300), encoder="none")


@pytest.fixture
def engine(model, monkeypatch):
    """Its weights stay as they are, so every change is the look-up's."""
    monkeypatch.setattr(Learner, "relearn", lambda _, deployed, *__: deployed)
    return Engine(model, keep_old_judgements=False)


def copies(document):
    return [document, replace(document, id="copy"), near_copy(document)]


def near_copy(document):
    return replace(document, id="near", text=f"{document.text} Reporting by our staff.")


def delivered(engine, documents, profile="grain"):
    return {match.doc_id: match.score for match in matches_of(engine, documents) if match.profile == profile}


def reasons(engine, documents, profile="grain"):
    return [one.reason for one in api.Explainer(engine, profile).explain_all(documents)]


def test_a_verdict_decides_the_document_and_its_copies_for_one_profile(engine):
    documents = [*copies(HIT), *about("grain", 20)]
    before = matches_of(engine, documents)
    assert len(delivered(engine, copies(HIT))) == 3 and not delivered(engine, copies(MISS))
    engine.judge("grain", HIT, False)
    engine.judge("grain", MISS, True)

    unjudged = [one for one in before if one.profile != "grain" or one.doc_id not in ("hit", "copy", "near")]
    assert matches_of(engine, documents) == unjudged
    assert delivered(engine, copies(MISS)) == {"miss": 1, "copy": 1, "near": 1}
    both = [*copies(HIT), *copies(MISS)]
    assert engine.scores(both, "grain").tolist() == [0, 0, 0, 1, 1, 1]
    hits = engine.rank(both, np.where([name == "grain" for name in engine.catalogue.deliveries], 0, np.inf))
    assert hits.scores[hits.profiles == list(engine.catalogue.deliveries).index("grain")].tolist() == [0, 0, 0, 1, 1, 1]
    assert [one.score for one in api.Explainer(engine, "grain").explain_all(both)] == [0, 0, 0, 1, 1, 1]
    assert reasons(engine, both[:4]) == [
        "the document was judged not relevant",
        "it is a copy of 'hit', which was judged not relevant",
        "it is a near copy of 'hit', which was judged not relevant",
        "the document was judged relevant",
    ]

    assert engine.withdraw("grain", "hit") and engine.withdraw("grain", "miss")
    assert matches_of(engine, documents) == before and not delivered(engine, copies(MISS))


def test_rules_and_watch_lists_come_first(engine):
    for name in PROFILES:
        engine.judge(name, HIT, False)
        engine.judge(name, MISS, True)
    found = {(one.doc_id, one.profile): (one.score, one.why.rule) for one in matches_of(engine, [HIT, MISS])}
    approved = {("miss", name): (1, None) for name in PROFILES if name not in ("ruled", "watching")}
    assert found == approved | {("hit", "always"): (0, "wheat")}
    assert reasons(engine, [HIT], "always") == ["`always` holds, so the score does not matter"]
    assert reasons(engine, [MISS], "ruled") == ["the rule does not hold"]


def test_a_counterexample_is_a_verdict_against_until_it_is_judged(engine):
    assert engine.scores(copies(HIT), "countered").tolist() == [0, 0, 0]
    assert reasons(engine, [HIT], "countered") == ["the document is a counterexample"]
    engine.judge("countered", replace(HIT, id="another", timestamp=None), True)
    assert engine.scores(copies(HIT), "countered").tolist() == [1, 1, 1]


def test_a_live_profile_keeps_its_verdicts_through_an_edit_but_not_into_a_new_life(engine, model):
    trainer = LiveTrainer(taken_from(model, "none"), "none")
    engine.catalogue.use_live_background(trainer.background)

    def put(life, counterexamples):
        profile = api.Profile("live", api.Settings(keywords=("wheat",)), counterexamples=counterexamples)
        trained, examples = trainer.train(profile)
        engine.catalogue.put(replace(trained, life=life), examples)

    put("1", [HIT])
    engine.judge("live", MISS, True)
    assert set(delivered(engine, [HIT, MISS], "live")) == {"miss"}
    put("1", [])
    assert set(delivered(engine, [HIT, MISS], "live")) == {"hit", "miss"}
    put("2", [])
    assert set(delivered(engine, [HIT, MISS], "live")) == {"hit"}


def test_conflicts_are_settled_whatever_the_order(engine):
    later = replace(HIT, id="later", timestamp=HIT.timestamp + timedelta(hours=1))
    given = [(HIT, False), (later, True), (replace(near_copy(later), timestamp=later.timestamp), False)]
    probes = [HIT, later, replace(HIT, id="unjudged"), near_copy(HIT), replace(HIT, id="new", text=f"{HIT.text} End.")]
    for order in itertools.permutations(given):
        for document, relevant in order:
            engine.judge("grain", document, relevant)
        assert engine.scores(probes, "grain").tolist() == [0, 1, 1, 0, 0]
        for document, _ in order:
            engine.withdraw("grain", document.id)


def test_a_verdict_decides_and_can_be_withdrawn_after_its_text_is_let_go(engine):
    engine.judge("grain", HIT, False)
    for document in stories(3 * LEARNED_JUDGEMENTS + 1, seed=5):
        engine.judge("grain", document, False)
    assert "hit" not in {one.document.id for one in engine.catalogue.judgements("grain")}
    assert not delivered(engine, copies(HIT))
    assert not engine.judge("grain", HIT, False) and engine.withdraw("grain", "hit")
    assert len(delivered(engine, copies(HIT))) == 3


def test_a_judgement_stops_deciding_when_it_has_faded_to_half(engine):
    engine.judge("fading", HIT, False)
    for hours, decides in ((23, True), (25, False)):
        engine.judge("fading", replace(MISS, timestamp=HIT.timestamp + timedelta(hours=hours)), False)
        assert bool(delivered(engine, [HIT], "fading")) != decides
    engine.withdraw("fading", "miss")
    assert not delivered(engine, [HIT], "fading")


@pytest.mark.parametrize("letter", ["e", "é"])
def test_a_very_long_document_is_decided_by_its_opening(engine, letter):
    long, other = (
        api.Document(
            name, "Wheat harvest", " ".join(one.text for one in about("grain", 900, seed)).replace("e", letter)
        )
        for seed, name in enumerate(("long", "other"))
    )
    assert len(long.text) > 4 * LEARNED_CHARACTERS
    engine.judge("grain", long, False)
    assert set(delivered(engine, [HIT, long, other, replace(long, id="edited", text=f"Update. {long.text}")])) == {
        "hit",
        "other",
    }
    assert reasons(engine, [long]) == ["the document was judged not relevant"]


def test_an_approved_document_with_no_words_has_no_copies(engine):
    engine.judge("grain", api.Document("empty"), True)
    assert not delivered(engine, [api.Document("another")])


def test_a_look_up_that_stops_early_loses_nothing(engine, monkeypatch):
    monkeypatch.setattr(verdicts, "BATCH_PAIRS", 3)
    for name in ("grain", "twin"):
        engine.judge(name, MISS, True)
    flood = [replace(MISS, id=str(number)) for number in range(20)]
    assert len(matches_of(engine, flood)) == 40 and all(engine.deciding_verdicts(flood, "twin"))


def test_the_index_finds_what_the_router_calls_near_duplicates():
    originals = stories(150, seed=6)
    documents = [*originals, *map(near_copy, originals), *originals[:20]]
    made = sketches(tokenise(documents), np.arange(len(documents)))
    index, chance = CopyIndex(), random.Random(0)
    places = {index.add(sketch): place for place, sketch in enumerate(made.tolist())}
    for slot in chance.sample(sorted(places), 100):
        index.remove(slot)
        del places[slot]
    for sketch in chance.choices(made.tolist(), k=1000):  # so that the slots of dropped ones are used again
        index.remove(slot := index.add(sketch))
        assert slot not in places and slot < 1024
    size, rows = index.find(made, 10**9)
    found = sorted((place, places[slot]) for place, slot in rows.tolist() if places[slot] < place)
    expected = [(one, other) for one, other in NearDuplicates(1000).add(made).tolist() if other in places.values()]
    assert size == len(documents) and found == expected and len(found) > 100

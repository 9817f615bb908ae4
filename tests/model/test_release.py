"""Files that filterd 0.1.0 wrote with `train` and `replay --feedback --save`, and the matches that it gave.

They are never made again: a new format needs a migration. Only variants.unjudged.run is later: it has the scores that
f38ab3e, which still scored format 1 as 0.1.0 did, gave with variants.msgpack less its judgements.
"""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.signals.terms.vectors import vectorise
from filterd.text.characters import FOLDING, FORMAT_1_FOLDING
from filterd.text.tokens import tokenise
from tests.invented import about, matches_of, stories

FOLDER = Path(__file__).parent / "release-0.1.0"
DOCUMENTS = list(api.read_documents(FOLDER / "documents.jsonl"))
VARIANTS = list(api.read_documents(FOLDER / "variants.documents.jsonl"))
LEARNERS = ["examples", "keywords", "tide"]

each_model = pytest.mark.parametrize("name", ["trained", "exported"])


def matches_then_and_now(name):
    model = api.load_model(FOLDER / f"{name}.msgpack")
    then = list(map(json.loads, (FOLDER / f"{name}.matches.jsonl").read_bytes().splitlines()))
    assert {match["profile"] for match in then} == {profile.name for profile in model.profiles}
    return then, json.loads(msgspec.json.encode(matches_of(api.Engine(model), DOCUMENTS)))


@pytest.mark.parametrize(("name", "judged"), [("trained", []), ("exported", LEARNERS)])
def test_profiles_without_judgements_give_the_matches_that_they_gave(name, judged):
    expected, found = ([one for one in own if one["profile"] not in judged] for own in matches_then_and_now(name))
    assert [match["score"] for match in found] == pytest.approx([match["score"] for match in expected], abs=1e-4)
    apart = {"score": None, "source": None}
    for match, earlier in zip(found, expected, strict=True):
        # A rule's terms have since been added.
        assert set(match["why"].pop("terms")) >= set(earlier["why"].pop("terms"))
        assert match | apart == earlier | apart


@pytest.mark.parametrize(("profile", "topic"), [("examples", "grain"), ("keywords", "rail"), ("tide", "tide")])
def test_a_judged_profile_keeps_its_right_matches_and_gains_no_wrong_one(profile, topic):
    """Today's learner learns its judgements, so the scores differ."""
    then, now = (
        {one["doc_id"] for one in own if one["profile"] == profile} for own in matches_then_and_now("exported")
    )
    relevant = {document.id for document in DOCUMENTS if topic in document.topics}
    assert set() < then & relevant <= now <= then | relevant


def test_words_whose_spelling_is_now_unified_keep_their_old_codes():
    engine = api.Engine(replace(api.load_model(FOLDER / "variants.msgpack"), judgements={}))
    run = (FOLDER / "variants.unjudged.run").read_text()
    for profile, _, doc_id, _, score, _ in map(str.split, run.splitlines()):
        assert engine.scores(VARIANTS, profile)[int(doc_id)] == pytest.approx(float(score), rel=1e-3, abs=1e-5)


def test_judgements_are_learned_under_the_old_codes():
    model = api.load_model(FOLDER / "variants.msgpack")
    engine = api.Engine(model)
    old, unified = (
        set(vectorise(tokenise(VARIANTS, folding=folding)).terms) for folding in (FORMAT_1_FOLDING, FOLDING)
    )
    for profile, judgements in model.judgements.items():
        scores = engine.scores([one.document for one in judgements], profile)
        assert scores.tolist() == [one.relevant for one in judgements]
        terms = set(engine.profile(profile).scoring.terms)
        assert terms & (old - unified) and not terms & (unified - old)


def test_the_rules_of_an_old_model_know_spelling_variants():
    model = api.load_model(FOLDER / "variants.msgpack")
    model.profiles[0].settings = api.Settings(always="самолёт")
    found = matches_of(api.Engine(model), [api.Document("1", text="Самолёт"), api.Document("2", text="Самолет")])
    assert [one.doc_id for one in found if one.why.rule] == ["1", "2"]


@each_model
@pytest.mark.parametrize("profile", LEARNERS)
def test_the_model_takes_more_feedback(name, profile):
    model = api.load_model(FOLDER / f"{name}.msgpack")
    engine = api.Engine(model)
    best = DOCUMENTS[engine.scores(DOCUMENTS, profile).argmax()]
    assert engine.scores([best], profile)[0] >= engine.threshold(profile)
    assert engine.judge(profile, best, False)
    assert engine.scores([best], profile)[0] < engine.threshold(profile)
    assert len(engine.export().judgements[profile]) == len(model.judgements.get(profile, [])) + 1


def test_the_judgements_outlive_training():
    previous = api.load_model(FOLDER / "exported.msgpack")
    assert sorted(previous.judgements) == LEARNERS
    profiles = [api.Profile(one.name, one.settings, about("grain", 3)) for one in previous.profiles]
    model = api.train(profiles, labelled=stories(110), previous=previous)
    assert api.Engine(model).export().judgements == previous.judgements


def test_what_the_releases_api_let_into_a_model_still_loads(tmp_path):
    """It took any settings, and times without a zone."""
    model = api.load_model(FOLDER / "exported.msgpack")
    model.profiles[0].settings = replace(model.profiles[0].settings, threshold=5, delivery=api.Delivery(window=0))
    expected = matches_of(api.Engine(model), DOCUMENTS)
    judged = model.judgements["examples"][0].document
    judged.timestamp = judged.timestamp.replace(tzinfo=None)
    api.save_model(model, tmp_path / "model")
    found = matches_of(api.Engine(api.load_model(tmp_path / "model")), DOCUMENTS)
    assert [(one.id, one.score) for one in found] == [(one.id, one.score) for one in expected]

"""Files that filterd 0.1.0 wrote with `train` and `replay --feedback --save`, and the matches that it gave.

They are never made again: a new format needs a migration.
"""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from filterd import api
from tests.invented import about, matches_of, stories

FOLDER = Path(__file__).parent / "release-0.1.0"
DOCUMENTS = list(api.read_documents(FOLDER / "documents.jsonl"))
LEARNERS = ["examples", "keywords", "tide"]

each_model = pytest.mark.parametrize("name", ["trained", "exported"])


@each_model
def test_the_model_gives_the_matches_that_it_gave(name):
    model = api.load_model(FOLDER / f"{name}.msgpack")
    expected = list(map(json.loads, (FOLDER / f"{name}.matches.jsonl").read_bytes().splitlines()))
    found = json.loads(msgspec.json.encode(matches_of(api.Engine(model), DOCUMENTS)))
    assert {match["profile"] for match in expected} == {profile.name for profile in model.profiles}
    assert [match["score"] for match in found] == pytest.approx([match["score"] for match in expected], abs=1e-4)
    apart = {"score": None, "source": None}
    for match, earlier in zip(found, expected, strict=True):
        # A rule's terms have since been added.
        assert set(match["why"].pop("terms")) >= set(earlier["why"].pop("terms"))
        assert match | apart == earlier | apart


def test_words_whose_spelling_is_now_unified_keep_their_old_codes():
    engine = api.Engine(api.load_model(FOLDER / "variants.msgpack"))
    documents = list(api.read_documents(FOLDER / "variants.documents.jsonl"))
    for profile, _, doc_id, _, score, _ in map(str.split, (FOLDER / "variants.run").read_text().splitlines()):
        verdict = engine.deciding_verdicts(documents, profile)[int(doc_id)]
        expected = float(verdict.relevant if verdict else score)
        assert engine.scores(documents, profile)[int(doc_id)] == pytest.approx(expected, rel=1e-3, abs=1e-5)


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

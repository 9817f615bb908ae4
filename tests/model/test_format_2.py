"""A model of format 2 as commit f38ab3e wrote it, of invented text, and the matches that it gave.

It is never made again: a new format needs a migration. Judged profiles are learned by today's learner, so their scores
may differ from those in the file.
"""

import json
from pathlib import Path

import msgspec
import pytest

from filterd import api
from filterd.model.arrays import encode
from tests.invented import matches_of

FOLDER = Path(__file__).parent / "release-f38ab3e"
DOCUMENTS = list(api.read_documents(FOLDER / "documents.jsonl"))
MATCHES = list(map(json.loads, (FOLDER / "matches.jsonl").read_text().splitlines()))
STORED = msgspec.msgpack.decode((FOLDER / "model.msgpack").read_bytes())
JUDGED = ["examples-judged", "keywords-judged", "labelled-judged", "line-judged"]
NOTES = {
    "always-alert": "Tell the night editor",
    "rule-alert": "For the harbour desk",
    "watch-alert": "Our suppliers",
}


@pytest.fixture(params=["as stored", "saved again"])
def model(request, tmp_path):
    model = api.load_model(FOLDER / "model.msgpack")
    if request.param == "as stored":
        return model
    api.save_model(api.Engine(model).export(), tmp_path / "model")
    assert (STORED["format_version"], msgspec.msgpack.decode((tmp_path / "model").read_bytes())["format_version"]) == (
        2,
        3,
    )
    return api.load_model(tmp_path / "model")


def assert_matches_as_it_did(model, names):
    expected = {one["id"]: one["score"] for one in MATCHES if one["profile"] in names}
    found = {one.id: one.score for one in matches_of(api.Engine(model), DOCUMENTS) if one.profile in names}
    assert found == pytest.approx(expected, abs=1e-4)
    assert {one["profile"] for one in MATCHES} >= set(names)


def test_the_weights_and_all_the_judgements_are_kept(model):
    for profile, stored in zip(model.profiles, STORED["model"]["profiles"], strict=True):
        for key in ("terms", "weights", "bias", "threshold") if stored["scoring"] else ():
            assert encode(getattr(profile.scoring, key)) == encode(stored["scoring"][key])
    kept = msgspec.msgpack.decode(msgspec.msgpack.encode(api.Engine(model).export().judgements))
    assert kept == STORED["model"]["judgements"] and [len(kept[name]) for name in JUDGED] == [6] * 4


def test_unjudged_profiles_and_plain_alerts_match_as_they_did(model):
    assert_matches_as_it_did(model, [one.name for one in model.profiles if one.name not in JUDGED])


@pytest.mark.parametrize("name", JUDGED)
def test_every_verdict_holds_and_more_can_be_taught(model, name):
    engine = api.Engine(model)
    verdicts = [one.relevant for one in model.judgements[name]]
    assert engine.delivers([one.document for one in model.judgements[name]], name).tolist() == verdicts
    api.Teacher(engine, name, DOCUMENTS).answer(True)
    assert len(engine.catalogue.judgements(name)) == 7


def test_only_a_plain_alerts_description_becomes_its_note_and_it_is_trained_again_to_the_same(model):
    assert {one.name: one.settings.note for one in model.profiles if one.settings.note} == NOTES
    alerts = [api.Profile(one.name, one.settings) for one in model.profiles if one.name in NOTES]
    assert_matches_as_it_did(api.train(alerts, previous=model), NOTES)

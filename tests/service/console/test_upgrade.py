"""The live profiles that commit f38ab3e stored in Kafka are taken up whole, and trained again by the console.

release-f38ab3e/ holds its judgements topic as compaction leaves it: a background, profiles, judgements and lessons.
shown.json has what its console showed, and matches.jsonl what its daemon published for the format 2 model's documents.
"""

import json
from pathlib import Path

import msgspec
import pytest

from filterd import api
from filterd.engine.catalogue import ProfileCatalogue
from filterd.kafka.structs import Outgoing, Record
from filterd.learning import live_training
from filterd.service.reloading import model_at
from filterd.service.state.stored import StoredState
from tests.model.test_format_2 import FOLDER, NOTES
from tests.service.console.client import Console, profile_path
from tests.service.harness import eventually, json_lines

RELEASE = Path(__file__).parents[1] / "release-f38ab3e"
RECORDS = msgspec.msgpack.decode((RELEASE / "judgements-topic.msgpack").read_bytes())
SHOWN = json.loads((RELEASE / "shown.json").read_text())
MATCHES = json_lines((RELEASE / "matches.jsonl").read_text())
DOCUMENTS = json_lines((FOLDER / "documents.jsonl").read_text())


@pytest.fixture
def site(deploy):
    site = deploy(None)
    site.create("internal.judgements")
    site.topics.publisher().publish([Outgoing(site.topic("internal.judgements"), 0, *record) for record in RECORDS])
    return site


def assert_matches_as_it_did(site, names):
    site.send(DOCUMENTS)
    found, expected = (
        {one["id"]: one["score"] for one in matches if one["profile"] in names}
        for matches in (site.await_routing(), MATCHES)
    )
    assert found == pytest.approx(expected, abs=1e-4)
    assert {one["profile"] for one in MATCHES} >= set(names)


def exported(site, path):
    site.cli("export", "-o", path)
    return api.load_model(path)


def test_a_replica_alone_matches_as_that_release_did_and_has_every_verdict(site, tmp_path):
    replica = site.start().wait_ready()
    assert (
        replica.events("model loaded")[0]["judgements"] == sum(len(one["judgements"]) for one in SHOWN.values()) == 17
    )
    assert_matches_as_it_did(site, [name for name, one in SHOWN.items() if not one["judgements"]])
    engine = api.Engine(exported(site, tmp_path / "model"))
    assert engine.catalogue.deployed.keys() == SHOWN.keys()
    for name, shown in SHOWN.items():
        documents = [one.document for one in engine.catalogue.judgements(name)]
        delivered = zip(documents, engine.delivers(documents, name), strict=True)
        assert {document.id: is_delivered for document, is_delivered in delivered} == shown["judgements"]


def test_the_console_trains_them_again_and_plain_alerts_outlive_being_saved(site, tmp_path):
    stored = StoredState(ProfileCatalogue(model_at(None)))
    stored.apply(Record("log", 0, offset, 0, *record) for offset, record in enumerate(RECORDS))
    old, console = stored.catalogue.live_background, Console(site).wait_ready()
    assert live_training.is_outdated(old)
    eventually(lambda: site.count("internal.judgements") > len(RECORDS) + 2, "a new background")
    eventually(lambda: not console.fetch("/api/background")["outdated"], "the training")
    model = exported(site, tmp_path / "model")
    new = model.live_background
    assert new.documents == old.documents and new.id != old.id and not live_training.is_outdated(new)
    assert {one.inputs for one in model.profiles if one.name not in NOTES} == {new.id}
    for name, shown in SHOWN.items():
        keys = console.fetch(profile_path(name))
        assert {"revision": keys["revision"], "judgements": console.judgements(name)} == shown
        assert (keys.get("note"), keys["learns"]) == (NOTES.get(name), name not in NOTES)
        assert (
            console.put(name, **{key: value for key, value in keys.items() if key != "name"}).json["learns"]
            == keys["learns"]
        )
    site.start().wait_ready()
    assert_matches_as_it_did(site, NOTES)
    assert not console.events("a chore failed; trying again") + console.events("a live profile was not trained again")

"""The daemon's main job."""

import gzip
import json
import signal
import time
from datetime import UTC, datetime

import msgspec
import pytest

from filterd.core.records import Delivery
from filterd.model.file import load_model
from filterd.profiles.profile import Settings
from tests.service import wire_service
from tests.service.harness import Deployment, Results, eventually, filterd, json_lines, write_documents
from tests.service.wire_service import story


@pytest.fixture(scope="module")
def reuters(corpora, tmp_path_factory):
    """All the test stories, and profiles from a fifth of the training stories, since their quality is no matter."""
    folder = tmp_path_factory.mktemp("reuters")
    labelled, stories = (
        json_lines(gzip.decompress((corpora / "reuters" / f"{part}.jsonl.gz").read_bytes()).decode())
        for part in ("train", "test")
    )
    filterd("train", "--labelled", write_documents(folder / "labelled.jsonl", labelled[::5]), "-o", folder / "model")
    ordered = write_documents(folder / "ordered.jsonl", sorted(stories, key=lambda story: story["timestamp"]))
    return folder / "model", ordered, len(stories), Results.of_replay(folder / "model", ordered)


@pytest.mark.kafka
@pytest.mark.parametrize("count", [1, 2])
def test_reuters_gives_the_matches_and_digests_of_a_replay(deploy, reuters, count):
    model, documents, total, expected = reuters
    site = deploy(model, idle="2s", forked=False)
    replicas = site.start_sharing(count)
    # Partitions that have been idle must still be waited for when the burst comes.
    eventually(lambda: site.count("internal.candidates") >= 6 * count, "reports of idleness")
    site.cli("send", documents)
    assert site.await_results(expected).repeats == 0
    counted = {"documents": total, "matches": len(expected.matches), "digests": len(expected.digests), "late": 0}
    for name, number in counted.items():
        eventually(lambda n=name, c=number: sum(r.metric(f"filterd_{n}_total") for r in replicas) == c, name)
    assert all(replica.metric("filterd_documents_total") for replica in replicas)


@pytest.mark.kafka
def test_a_newcomer_gets_matches_and_a_digest_with_the_defaults(broker, tmp_path):
    keywords = Settings(keywords=("export subsidy", "tariff"))
    model = wire_service.write_model(tmp_path / "model", trade=keywords)
    subsidy = {"title": "Subsidy\x1b[2J row", "text": "The export subsidy and a tariff anger rivals.", "url": "/1"}
    documents = write_documents(tmp_path / "in.jsonl", [subsidy, story("dull")])
    with Deployment(broker.address, model, tmp_path) as site:
        replica = site.start().wait_ready()
        assert "sent 2 documents" in site.cli("send", documents).stderr
        match, digest = json_lines(site.cli("tail", "--limit", 2).stdout)
        assert (match["profile"], match["meta"], match["model"]) == ("trade", {"url": "/1"}, load_model(model).version)
        assert "export subsidy" in match["why"]["phrases"]
        assert match["source"]["topic"] == site.topic("documents")
        assert (digest["total"], digest["results"][0]["source"]) == (1, match["source"])
        readable = site.cli("tail", "--no-follow", "--format", "text").stdout
        assert "export subsidy" in readable and "1 matched" in readable and "\x1b" not in readable
        assert replica.get("/healthz")[0] == replica.get("/readyz")[0] == 200
        assert replica.metric("filterd_latency_seconds_count") == 1
        assert replica.metric("filterd_stage_seconds_total", stage="match") > 0
        replica.stop()
        assert "Subsidy" not in replica.log.read_text()


def test_routes_caps_repeats_and_duplicates_survive_a_clean_restart(deploy, tmp_path):
    route, month = f"desk.{tmp_path.name[-20:]}", 30 * 86400.0
    profiles = {
        "all": ("wheat", Delivery(route=route, window=month)),
        "capped": ("wheat", Delivery(cap=2, cap_period=1e9)),
    }
    site = deploy(wire_service.write_rules(tmp_path / "model", **profiles), encoding="msgpack", idle="1h")
    days = [story(f"day{day}", timestamp=f"2020-01-{day}T00:00:00Z") for day in (10, 11, 12, 13)]
    days = [day | {"text": day["text"] + " wheat"} for day in days]
    first = site.start().wait_ready()
    site.send(days[:3])
    eventually(lambda: first.metric("filterd_documents_total") == 3, "the documents")
    first.stop()
    assert (site.count("matches"), site.count("digests")) == (2, 0)

    second = site.start(idle="0.5s")
    site.send([days[0], days[3], days[1] | {"id": "copy"}])
    routed = json_lines(site.cli("tail", route, "--limit", 6).stdout)
    marks = {match["doc_id"]: match.get("duplicate_of") for match in routed[:5]}
    assert marks == {"day10": None, "day11": None, "day12": None, "day13": None, "copy": "day11"}
    assert (routed[5]["total"], len(routed[5]["results"])) == (5, 4)
    totals = [digest["total"] for digest in site.await_records("digests", 2)]  # the cap merges all but the first day
    assert sorted(totals) == [1, 4]
    assert [msgspec.msgpack.decode(record.value)["doc_id"] for record in site.raw("matches")] == ["day10", "day11"]
    assert (second.metric("filterd_held_total", profile="capped"), second.metric("filterd_repeats_total")) == (2, 2)


def test_a_model_is_replaced_without_losing_a_document_and_a_broken_one_is_not(deploy, tmp_path):
    model = wire_service.write_rules(tmp_path / "model", always="story")
    site = deploy(model)
    replica, sent = site.start().wait_ready(), []

    def send_until(name, value, **labels):
        def reached():
            sent.extend(site.send([story(f"s{len(sent) + number}") for number in range(5)]))
            return replica.metric(name, **labels) == value

        eventually(reached, name)

    model.write_bytes(model.read_bytes()[:-5])
    send_until("filterd_last_reload_successful", 0)
    wire_service.write_rules(model, always="story", loop=("story", Delivery(route=site.topic("documents"))))
    send_until("filterd_reloads_total", 2, result="failure")
    assert "choose another route" in replica.events("reload failed; the old model goes on")[1]["cause"]
    wire_service.write_rules(model, always="story", added="story")
    send_until("filterd_model_info", 1, version=load_model(model).version)
    replica.process.send_signal(signal.SIGHUP)
    send_until("filterd_reloads_total", 2, result="success")
    assert replica.metric("filterd_last_reload_successful") == 1

    eventually(lambda: replica.metric("filterd_matches_total", profile="always") == len(sent), "every match")
    replica.stop()
    matches = site.read("matches")
    assert len({match["doc_id"] for match in matches if match["profile"] == "always"}) == len(sent)
    assert {match["model"] for match in matches if match["profile"] == "added"} == {load_model(model).version}


@pytest.mark.parametrize("start", ["latest", "2021-01-01T00:00:00Z"])
def test_start_applies_only_to_a_new_group(deploy, tmp_path, start):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"), start=start)
    site.send([story("old")], timestamp_ms=int(datetime(2020, 1, 1, tzinfo=UTC).timestamp() * 1000))
    site.send([story("recent")])
    site.start().wait_ready().stop()
    site.send([story(f"while-down-{number}") for number in range(8)])
    site.start()
    wanted = {f"while-down-{number}" for number in range(8)} | (set() if start == "latest" else {"recent"})
    assert {match["doc_id"] for match in site.await_records("matches", len(wanted))} == wanted


def test_existing_topics_with_other_field_names_are_read_and_sampled(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", grain="wheat"))
    config = tmp_path / "filterd.toml"
    config.write_text(f'topics = {json.dumps([site.topic("a"), site.topic("b")])}\n[field]\nsummary = "text"\n')
    site.settings["config"] = config
    site.send([{"id": number, "summary": f"barley {number}"} for number in range(1000)], "a")
    (sent,) = site.send([msgspec.msgpack.encode({"summary": "wheat"})], "b")
    site.start(stages="match")
    site.start(stages="route")
    (match,) = site.await_records("matches", 1)
    assert match["doc_id"] == f"{sent.topic}:{sent.partition}:{sent.offset}"

    site.cli("sample", "--size", 300, "-o", tmp_path / "background.jsonl.gz")
    sampled = json_lines(gzip.decompress((tmp_path / "background.jsonl.gz").read_bytes()).decode())
    assert len({document["id"] for document in sampled}) == 300
    tenths = {int(document["id"]) // 100 for document in sampled if document["text"].startswith("barley")}
    assert tenths == set(range(10))
    assert len(json_lines(site.cli("sample").stdout)) == 1001


def test_a_slow_feed_gets_one_digest_a_window(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always=("story", Delivery(window=1e9))), idle="0.3s")
    replica = site.start().wait_ready()
    site.send([story("first")])
    assert site.await_records("digests", 1)[0]["total"] == 1
    for number in range(2):
        site.send([story(f"later-{number}")])
        time.sleep(1.5)
    site.await_records("matches", 3)
    assert (site.count("digests"), replica.metric("filterd_open_windows")) == (1, 1)

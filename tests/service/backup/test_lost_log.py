"""Kafka loses the profiles and judgements under a daemon and a console that keep running."""

import pytest

from tests.kafka.broker import Broker
from tests.service import wire_service
from tests.service.console.client import Console, profile_path
from tests.service.harness import QUICK, Deployment, eventually
from tests.service.wire_service import SUBJECTS, story

LOSS = "stored profiles and judgements are gone; going on with what Kafka has now"
STREAM = [one for hour in wire_service.hours(4) for one in hour]


def names_in(console):
    answer = console.call("GET", "/api/profiles")
    return answer.status == 200 and [one["name"] for one in answer.json["profiles"]]


def test_a_judgements_topic_that_is_created_again_is_followed_even_if_it_is_already_longer(deploy):
    site = deploy(None)
    site.send(STREAM)
    console, replica = Console(site), site.start()
    console.wait_ready().put("gone", rule="probe")
    assert console.matching() == {"gone"}

    site.delete("internal.judgements")
    site.create("internal.judgements")
    site.send([None] * 50, "internal.judgements")
    eventually(lambda: console.call("PUT", profile_path("new"), {"keywords": SUBJECTS["oil"]}).status < 300, "a save")
    console.judge("new", story("liked", "oil"), True)
    assert names_in(console) == ["new"]
    eventually(lambda: replica.metric("filterd_judgements_applied_total") == 1, "the verdict")
    assert replica.events(LOSS) and console.events(LOSS) and console.matching("oil") == {"new"}
    eventually(lambda: console.fetch("/api/background")["documents"] > 100, "a new background")


@pytest.mark.kafka
def test_brokers_that_come_back_empty_are_followed_and_a_backup_brings_all_back(tmp_path):
    def scores(doc_id):
        site.send([{"id": f"{doc_id}-{subject}", "text": wire_service.text("probe", subject)} for subject in SUBJECTS])
        matches = (one for one in site.await_routing() if one["doc_id"].startswith(doc_id))
        return {(one["profile"], one["doc_id"].removeprefix(doc_id)): one["score"] for one in matches}

    with Broker(tmp_path) as broker, Deployment(broker.address, None, tmp_path, **QUICK) as site:
        site.send(STREAM)
        site.send([{"profile": "nobody", "doc_id": "1", "relevant": True}] * 5, "feedback")  # so that offsets differ
        console, replica = Console(site), site.start()
        console.wait_ready().put("desk", keywords=["zinc"], owner="ann")
        for number in range(4):
            console.judge("desk", story(f"judged-{number}", "ships" if number else "oil"), bool(number))
        eventually(lambda: replica.metric("filterd_judgements_applied_total") == 4, "the verdicts")
        before, shown, verdicts = scores("before"), console.fetch(profile_path("desk")), console.judgements("desk")
        assert "1 live profile and 4 judgements" in site.cli("backup", tmp_path / "backup").stderr

        site.close_producer()
        broker.start_empty()
        eventually(lambda: names_in(console) == [] and replica.events(LOSS), "both to notice")
        replica.wait_ready()
        assert not scores("meanwhile") and "joining the consumer group has stalled" not in replica.log.read_text()

        site.cli("restore", tmp_path / "backup")
        eventually(lambda: replica.metric("filterd_judgements_applied_total") == 8, "the restored verdicts")
        assert scores("after") == before != {}
        assert (console.fetch(profile_path("desk")), console.judgements("desk")) == (shown, verdicts)

        site.cli("feedback", "desk", "judged-0", "--withdraw", "--wait", 60)
        assert console.put("desk", keywords=SUBJECTS["banks"]).status == 200
        assert console.matching("banks") == {"desk"} and len(console.judgements("desk")) == 3

"""What release 0.1.0 stored in Kafka is taken up whole.

release-0.1.0/ holds the topics and commits that its daemon left, with windows open, a cap partly used, and judgements
replaced and withdrawn. sequel.json has what the same daemon then published for one more judgement and more documents.
"""

import json
from operator import itemgetter
from pathlib import Path

import msgspec
import pytest

from filterd.kafka.structs import Outgoing, Partition
from tests.service.harness import eventually

pytestmark = pytest.mark.kafka

RELEASE = Path(__file__).parent / "release-0.1.0"


def restore(site, state):
    """A checkpoint's key names the candidates topic by an id that the broker picks, so only that is rewritten."""
    candidates = site.topic("internal.candidates")
    old_id, new_id = state["candidates_id"].encode(), site.topics.require([candidates], "READ")[candidates].id.encode()
    publisher = site.topics.publisher()
    for name, records in state["records"].items():
        topic = site.topic(name)
        publisher.publish(
            [Outgoing(topic, at, key and key.replace(old_id, new_id), value) for at, key, value in records]
        )
    for stage, commits in state["commits"].items():
        site.cluster.move_group(site.topic(stage), {Partition(topic, at): offset for topic, at, offset in commits})


def test_the_daemon_goes_on_from_a_released_state_as_that_release_did(deploy):
    state = msgspec.msgpack.decode((RELEASE / "kafka-state.msgpack").read_bytes())
    sequel = json.loads((RELEASE / "sequel.json").read_text())
    site = deploy(RELEASE / "model.msgpack", prefix=state["prefix"], partitions=1, idle="1h")
    restore(site, state)
    replica = site.start().wait_ready()
    assert replica.events("model loaded")[0]["judgements"] == 2
    applied = replica.metric("filterd_judgements_applied_total")

    site.cli("feedback", "learner", "a4", "--relevant", "--wait", 60)
    eventually(lambda: replica.metric("filterd_judgements_applied_total") > applied, "the judgement")
    site.send(sequel["later"])
    for name in ("matches", "digests"):
        got = site.await_records(name, len(sequel[name]))
        assert sorted(got, key=itemgetter("id")) == sorted(sequel[name], key=itemgetter("id"))

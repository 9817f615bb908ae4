"""What release 0.1.0 stored in Kafka is taken up whole.

release-0.1.0/ holds the topics and commits that its daemon left, with windows open, a cap partly used, and judgements
replaced and withdrawn. sequel.json has what the same daemon then published for one more judgement and more documents.
"""

import json
from operator import itemgetter
from pathlib import Path

import msgspec
import pytest

from filterd.kafka.structs import Commit, Outgoing, Partition
from tests.service.harness import eventually

RELEASE = Path(__file__).parent / "release-0.1.0"


@pytest.fixture
def site(deploy):
    """The records name their topics, so each test needs the same prefix, and leaves none of its topics behind."""
    state = msgspec.msgpack.decode((RELEASE / "kafka-state.msgpack").read_bytes())
    site = deploy(RELEASE / "model.msgpack", prefix=state["prefix"], partitions=1, idle="1h")
    restore(site, state)
    yield site
    for replica in site.replicas:
        replica.stop()
    for name in (*state["records"], "matches", "digests"):
        site.delete(name)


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
        site.cluster.move_group(
            site.topic(stage), {Partition(topic, at): Commit(offset) for topic, at, offset in commits}
        )


def test_the_daemon_goes_on_from_a_released_state_as_that_release_did(site):
    sequel = json.loads((RELEASE / "sequel.json").read_text())
    replica = site.start().wait_ready()
    assert replica.events("model loaded")[0]["judgements"] == 2
    applied = replica.metric("filterd_judgements_applied_total")

    site.cli("feedback", "learner", "a4", "--relevant", "--wait", 60)
    eventually(lambda: replica.metric("filterd_judgements_applied_total") > applied, "the judgement")
    site.send(sequel["later"])
    # Today's learner learns the judgements, so it scores the later documents its own way. Stored scores must stay.
    matches = site.await_records("matches", len(sequel["matches"]))
    learned = {match["doc_id"]: match["score"] for match in matches if match["profile"] == "learner"}
    assert learned["copy"] == 1  # of a4, so that verdict decides it
    assert learned["b1"] > max(10 * learned["b2"], 0.1)  # ships were approved and oil was not; untaught, both score 0
    (digest,) = (digest for digest in sequel["digests"] if digest["profile"] == "learner")
    for result in (*(match for match in sequel["matches"] if match["profile"] == "learner"), *digest["results"]):
        result["score"] = learned.get(result["doc_id"], result["score"])
    digest["results"].sort(key=itemgetter("score"), reverse=True)
    for rank, result in enumerate(digest["results"], 1):
        result["rank"] = rank
    for name, order in (("matches", "id"), ("digests", "profile")):
        got = site.await_records(name, len(sequel[name]))
        for now, earlier in zip(
            *(sorted(results, key=itemgetter(order)) for results in (got, sequel[name])), strict=True
        ):
            if name == "matches" and now["profile"] == "learner":
                del now["why"], earlier["why"]
            elif name == "matches":  # a rule's terms have since been added
                assert set(now["why"].pop("terms")) >= set(earlier["why"].pop("terms"))
            else:  # a digest's id is a hash of its content
                del now["id"], earlier["id"]
            assert now == earlier


def test_reprocessing_can_be_the_first_thing_done_with_a_released_state(site):
    site.cli("reprocess", "--since", "earliest")
    site.start()
    learned = [match["doc_id"] for match in site.await_records("matches", 8) if match["profile"] == "learner"]
    assert learned == [f"a{number}" for number in range(7)]

"""Work that cannot go on is seen and named, and work that only seems stuck goes on."""

import pytest
from kafka import KafkaProducer

from filterd.core.records import Delivery
from filterd.kafka.structs import Commit
from tests.service import wire_service
from tests.service.harness import eventually
from tests.service.wire_service import story


@pytest.fixture
def site(deploy, tmp_path):
    return deploy(wire_service.write_rules(tmp_path / "model", always="story"), stall_timeout="2s", partitions=1)


@pytest.fixture
def transaction(site):
    with KafkaProducer(bootstrap_servers=site.settings["brokers"], transactional_id=site.prefix) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        yield producer


def await_stall(replica, stage, words):
    eventually(lambda: words in replica.get("/readyz")[1], f"/readyz to say {words!r}")
    eventually(lambda: replica.metric("filterd_stalled", stage=stage) == 1, "the metric")
    eventually(lambda: stage in {event["stage"] for event in replica.events("stage stalled")}, "the log")
    assert replica.get("/healthz")[0] == 200


@pytest.mark.kafka
def test_records_behind_an_open_transaction_are_lag_and_a_stall(site, transaction):
    replica = site.start().wait_ready()
    site.send([story("open")], producer=transaction)
    site.send([story(f"behind-{number}") for number in range(9)])
    await_stall(replica, "match", "behind an open transaction")
    assert replica.metric("filterd_consumer_lag", stage="match") == 10

    transaction.commit_transaction()
    site.await_records("matches", 10)
    replica.wait_ready()
    eventually(lambda: replica.events("stage moves again"), "the log")
    replica.stop()

    site.expire("documents")  # the transaction's marker goes too
    assert site.start().wait_ready().metric("filterd_expired_records_total") == 0


@pytest.mark.kafka
def test_an_offset_inside_an_open_transaction_is_kept(site, transaction):
    site.send([story("skipped")])
    site.send([story("skipped too")], producer=transaction)
    written = site.cluster.high_watermarks(site.partitions("documents"))
    site.cluster.move_group(site.topic("match"), {partition: Commit(end) for partition, end in written.items()})
    replica = site.start().wait_ready()
    site.send([story("next")])
    transaction.commit_transaction()
    assert [match["doc_id"] for match in site.await_records("matches", 1)] == ["next"]
    eventually(lambda: replica.metric("filterd_documents_total") == 1, "the count")


def test_a_topic_that_refuses_every_match_stalls_the_route_stage_with_the_cause(site):
    site.create("matches")
    site.configure("matches", {"max.message.bytes": "100"})
    replica = site.start().wait_ready()
    site.send([story("refused")])
    await_stall(replica, "route", "max.message.bytes")


def test_a_checkpoint_that_cannot_be_stored_is_a_stall(site):
    replica = site.start().wait_ready()
    site.configure("internal.checkpoints", {"max.message.bytes": "80"})
    site.send([story("unsaved")])
    await_stall(replica, "route", "a checkpoint waits")


def test_digests_that_wait_for_a_partition_that_nobody_matches_are_a_stall(site):
    site.send([story("waiting")])
    matcher = site.start(stages="match", idle="1h")
    site.await_matching()
    matcher.stop()
    await_stall(site.start(stages="route"), "route", "which no replica is matching")


@pytest.mark.kafka
def test_a_route_that_refuses_timestamps_harms_only_its_profile(site):
    wire_service.write_rules(site.model, shared="story", routed=("story", Delivery(route=site.topic("desk"))))
    site.create("desk")
    site.configure("desk", {"message.timestamp.before.max.ms": "0", "message.timestamp.after.max.ms": "0"})
    replica = site.start().wait_ready()
    site.send([story(f"s{number}") for number in range(500)])
    site.await_records("matches", 500)
    assert "InvalidTimestampError" in site.await_records("rejected", 1)[0]["reason"]
    assert replica.metric("filterd_restarts_total") == 0


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_matches_that_expire_before_they_are_routed_are_counted(site, has_checkpoint):
    if has_checkpoint:
        first = site.start()
        site.send([story("delivered")])
        site.await_records("matches", 1)
        first.stop()
    matcher = site.start(stages="match")
    site.send([story(f"s{number}") for number in range(100)])
    site.await_matching()
    matcher.kill()
    site.expire("internal.candidates")
    replica = site.start()
    assert eventually(lambda: replica.metric("filterd_expired_records_total", stage="route"), "the count") == 100


@pytest.mark.kafka
def test_large_records_cross_a_slow_link_both_ways(site, broker, tmp_path):
    (tmp_path / "long.txt").write_text("story " * 400_000)
    site.settings |= {"brokers": broker.link.address, "request_timeout": "3s"}
    replica = site.start().wait_ready()
    broker.link.rate = 400_000
    try:
        site.cli("send", tmp_path / "long.txt")
        site.await_records("matches", 1)
    finally:
        broker.link.mend()
    assert (site.count("documents"), replica.metric("filterd_restarts_total")) == (1, 0)

"""One cluster of three brokers: a frozen broker, a dead route, and the short form of the fault suite.

`python -m benchmarks.soak faults` runs the long form.
"""

import time
from contextlib import contextmanager

import pytest
from kafka.protocol.metadata import FindCoordinatorRequest

from filterd.core.records import Delivery
from filterd.kafka.cluster import Cluster
from filterd.kafka.connection_settings import ConnectionSettings
from filterd.kafka.group import GroupConsumer
from tests.kafka.broker import ThreeBrokers
from tests.service import wire_service
from tests.service.console.client import Console
from tests.service.faults import FAULTS, Storm, plan_of, storm_site
from tests.service.harness import QUICK, Deployment, eventually
from tests.service.wire_service import story

pytestmark = pytest.mark.kafka

SLOW_FAULTS = ("kill_all_brokers", "slow_link", "leave_and_join")  # test_faults.py and test_stalls.py have their like


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with ThreeBrokers(tmp_path_factory.mktemp("three")) as running:
        yield running


@pytest.fixture(autouse=True)
def shown_logs(tmp_path):
    yield
    for log in sorted(tmp_path.glob("*.log")):
        print(f"{log.name}:\n{log.read_text()[-3000:]}")


@contextmanager
def frozen(broker, site):
    site.await_replication()
    broker.freeze()
    try:
        yield
    finally:
        broker.thaw()
        site.await_replication()


def seconds_until(condition, what):
    began = time.monotonic()
    eventually(condition, what)
    return time.monotonic() - began


def test_a_silent_broker_that_the_cluster_still_lists_delays_no_connection_and_no_question(kafka):
    settings = ConnectionSettings(brokers=tuple(link.address for link in kafka.links))
    kafka.links[0].cut()
    try:
        for _ in range(10):
            began = time.monotonic()
            with Cluster(settings, "test") as cluster:
                assert cluster.describe(["missing"]) == {}
            assert time.monotonic() - began < settings.connect_timeout / 2
    finally:
        kafka.links[0].mend()


def test_a_consumer_whose_coordinator_freezes_as_it_joins_goes_on_to_the_next(kafka, tmp_path):
    with Deployment(kafka.addresses, None, tmp_path, partitions=1) as site:
        site.create("documents")
        group, client = site.topic("match"), site.cluster.open_client()

        def coordinator():
            asked = client.send(None, FindCoordinatorRequest(key_type=0, coordinator_keys=[group]))
            client.poll(future=asked)
            return kafka.brokers.get(asked.value.coordinators[0].node_id)

        def has_joined():
            consumer.poll(0.5, 1)
            return consumer.assignment()  # which raises if the joining has stalled

        options = {"session_timeout": 3, "wait": 0.1, "hand_over": lambda: None}
        consumer = GroupConsumer(site.cluster, group, [site.topic("documents")], **options)
        with frozen(eventually(coordinator, "a coordinator"), site):
            eventually(has_joined, "the partition")


def test_beside_a_frozen_broker_and_its_route_all_else_goes_on_and_nothing_is_lost(kafka, tmp_path):
    """The requests' timeout is the default, so a stage that waited for it would be too late."""
    with Deployment(kafka.addresses, tmp_path / "model", tmp_path, forked=True, **QUICK) as site:
        wire_service.write_rules(site.model, shared="story", routed=("story", Delivery(route=site.topic("desk"))))
        site.create_on(3, "desk", "desk.digests")
        replica, console = site.start().wait_ready(), Console(site).wait_ready()
        publisher = site.topics.publisher()

        def is_shown(profile, doc_id):
            matches = console.fetch(f"/api/matches?profile={profile}")["matches"]
            return doc_id in {match["doc_id"] for match in matches}

        def seconds_to_match(doc_id):
            matched = site.count("matches")
            site.publish(publisher, [story(doc_id)], 0)
            return seconds_until(lambda: site.count("matches") > matched, "the match")

        seconds_to_match("before")
        eventually(lambda: is_shown("routed", "before"), "the route's first match")
        with frozen(kafka.brokers[3], site):
            # The first match can come before any stage has asked the frozen broker, so the failover ends later.
            failover = seconds_to_match("failover")
            failover += seconds_until(lambda: replica.events("route is down; its results are deferred"), "the log")
            assert failover < 20
            assert max(seconds_to_match(f"beside-{number}") for number in range(3)) < 5
            assert seconds_until(lambda: is_shown("shared", "beside-2"), "the console") < 20
            assert replica.metric("filterd_restarts_total") == 0
            replica.stop()
            replica = site.start()
            eventually(lambda: replica.events("model loaded"), "the start")  # which takes what CPU the machine spares
            assert seconds_until(lambda: replica.get("/readyz")[0] == 200, "readiness") < 20
            assert seconds_to_match("restarted") < 5
            assert replica.metric("filterd_deferred_results") >= 5
        sent = ["before", "failover", "beside-0", "beside-1", "beside-2", "restarted"]
        eventually(lambda: is_shown("routed", "restarted"), "the route's last match")
        assert list(dict.fromkeys(match["doc_id"] for match in site.read("desk"))) == sent
        assert site.count("rejected") == 0


def test_a_storm_changes_no_match_and_no_digest(kafka, receiver, tmp_path):
    plan = [fault for fault in plan_of(len(FAULTS), seed=1) if fault not in SLOW_FAULTS]
    with storm_site(kafka, tmp_path, forked=True) as site:
        storm = Storm(site, kafka, receiver, plan, seed=1)
        storm.run()
        got = storm.await_results()
        assert len(got.matches) > 1200 and len(got.digests) > 150
        assert all(storm.editor.done[kind] for kind in ("rival edits", "judgements", "read marks"))
        for replica in storm.running:
            replica.wait_ready()
            eventually(lambda one=replica: one.metric("filterd_consumer_lag") == 0, "every partition to advance")

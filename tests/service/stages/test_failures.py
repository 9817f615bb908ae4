"""Faults that cannot be inflicted from outside, with the stages run in this process."""

import os
import threading

import pytest
from kafka.record import default_records

from filterd.engine import Engine
from filterd.kafka.cluster import Cluster
from filterd.kafka.errors import Unreachable
from filterd.kafka.publisher import Publisher
from filterd.model.file import load_model
from filterd.records import Delivery
from filterd.routing.windows import Entry, Window
from filterd.service.live_model import LiveModel
from filterd.service.metrics import Metrics
from filterd.service.settings import Settings
from filterd.service.stages.loop import Loop
from filterd.service.stages.match.stage import MatchStage
from filterd.service.stages.route.checkpoints import CheckpointStore
from filterd.service.stages.route.shard import Checkpoint
from tests.kafka.broker import free_port
from tests.service import wire_service
from tests.service.harness import eventually
from tests.service.wire_service import story

pytestmark = pytest.mark.kafka


def test_the_match_stage_outlives_a_codec_error_and_a_document_that_breaks_the_engine(deploy, tmp_path, monkeypatch):
    def fail_once(payload):
        monkeypatch.setattr(default_records, "gzip_decode", gzip_decode)
        raise OSError("damaged in transit")

    def match(engine, documents):
        if any(document.id == "s13" for document in documents):
            raise IndexError("secret text")
        return engine_match(engine, documents)

    gzip_decode, engine_match = default_records.gzip_decode, Engine.match
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    for topic in ("documents", "internal.judgements"):
        site.create(topic)
    site.configure("documents", {"compression.type": "gzip"})
    site.send([story(f"s{number}") for number in range(40)])
    settings, metrics = site.cluster.settings, Metrics(0)
    live = LiveModel(settings, metrics)
    live.deploy(load_model(site.model), site.cluster)
    monkeypatch.setattr(default_records, "gzip_decode", fail_once)
    monkeypatch.setattr(Engine, "match", match)

    loop = Loop("match", lambda cluster: MatchStage(cluster, settings, metrics, live, {}), settings, metrics)
    loop.start()
    try:
        eventually(lambda: metrics.registry.get_sample_value("filterd_documents_total") == 39, "the other documents")
    finally:
        loop.stopping.set()
        loop.join()
    assert metrics.registry.get_sample_value("filterd_restarts_total", {"stage": "match"}) == 1
    (rejection,) = site.read("rejected")
    assert "IndexError" in rejection["reason"] and "secret" not in rejection["reason"]


def test_failing_to_connect_leaves_no_thread_behind():
    before = threading.active_count()
    for _ in range(3):
        with pytest.raises(Unreachable):
            Cluster(Settings(brokers=(f"127.0.0.1:{free_port()}",), connect_timeout=0.1))
    assert threading.active_count() <= before


def test_the_furthest_whole_checkpoint_is_loaded_and_the_others_are_deleted(deploy):
    def checkpoint(offset):
        entries = [Entry(-0.5, 0.0, "d", os.urandom(400_000), "", {}, {}) for _ in range(3)]
        return Checkpoint(offset, 0, windows=[Window("p", 0.0, 1.0, Delivery(), 3, entries)])

    site = deploy(None)
    site.create("internal.checkpoints")
    publisher = Publisher(site.cluster)
    topic = site.topic("internal.checkpoints")
    owner, stale, heir = (CheckpointStore(site.cluster, publisher, topic, "now") for _ in range(3))
    CheckpointStore(site.cluster, publisher, topic, "deleted").save({0: Checkpoint(50, 0)})
    owner.save({0: checkpoint(10)})
    owner.save({0: (good := checkpoint(20))})
    stale.save({0: checkpoint(15)})
    publisher.publish(owner._cut(0, checkpoint(30))[:-1])  # and then the owner is killed
    assert heir.load(0, 100) == good
    assert heir.load(1, 100) is None
    heir.save({0: Checkpoint(40, 0)})
    assert len(heir._read(0)) == 1

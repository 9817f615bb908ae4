"""Bad records, topics that refuse or vanish, and an outage, each on one broker."""

import base64
import time

import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder

from filterd.core.records import Delivery
from tests.service import wire_service
from tests.service.harness import eventually
from tests.service.wire_service import story


def test_a_bad_record_is_rejected_with_its_reason_place_and_bytes(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    replica = site.start().wait_ready()
    huge = b"secret " * 400_000
    sent = site.send([{"id": 1, "secret key": "x"}, huge, None, story("good")], partition=0)
    site.send([b"not filterd's"], "internal.candidates")
    assert site.await_records("matches", 1)[0]["doc_id"] == "good"
    rejected = {(record["topic"], record["offset"]): record for record in site.await_records("rejected", 3)}
    keyless, large = (rejected[place.topic, place.offset] for place in sent[:2])
    assert "'secret key'" in keyless["reason"] and base64.b64decode(keyless["value"]) == b'{"id":1,"secret key":"x"}'
    assert large["size"] == len(huge) and huge.startswith(kept := base64.b64decode(large["value"])) and len(kept) > 1000
    eventually(lambda: replica.metric("filterd_rejected_total") == 3, "the count")
    assert (replica.metric("filterd_tombstones_total"), replica.metric("filterd_documents_total")) == (1, 1)
    assert "secret" not in replica.log.read_text()


@pytest.mark.kafka
def test_headers_that_the_client_library_cannot_read_or_write_do_not_stall_the_stream(deploy, tmp_path, monkeypatch):
    class NotUtf8(str):
        def encode(self, *_):
            return b"\xff\xfe"

    def append(builder, offset, timestamp, key, value, _):
        return plain_append(builder, offset, timestamp, key, value, [("null", None), (NotUtf8("name"), b"value")])

    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    plain_append = DefaultRecordBatchBuilder.append
    monkeypatch.setattr(DefaultRecordBatchBuilder, "append", append)
    site.send([story("before"), b"{", b"[", story("odd")], partition=0)
    monkeypatch.undo()
    site.send([story("after")], partition=0)
    site.start()
    assert {match["doc_id"] for match in site.await_records("matches", 3)} == {"before", "odd", "after"}
    assert len(site.await_records("rejected", 2)) == 2


def test_an_oversized_result_is_shortened_and_a_refusing_route_harms_only_its_profile(deploy, tmp_path):
    site = deploy(tmp_path / "model")
    wire_service.write_rules(site.model, shared="story", routed=("story", Delivery(route=site.topic("desk"))))
    for topic, limit in {"matches": "2000", "digests": "2000", "desk": "100"}.items():
        site.create(topic)
        site.configure(topic, {"max.message.bytes": limit})
    site.send([story("long", title="Story " * 500_000, url="x" * 2_000_000), *(story(f"s{n}") for n in range(6))])
    replica = site.start()
    matches = {match["doc_id"]: match for match in site.await_records("matches", 7)}
    assert (matches["long"]["title"], matches["long"]["meta"]) == (("Story " * 40)[:200], {})
    assert site.await_records("digests", 1)[0]["total"] == 7
    rejected = site.await_records("rejected", 7)
    assert all("max.message.bytes" in record["reason"] and record["topic"] == site.topic("desk") for record in rejected)
    assert all(b'"profile":"routed"' in base64.b64decode(record["value"]) for record in rejected)
    assert replica.metric("filterd_matches_total", profile="routed") == replica.metric("filterd_restarts_total") == 0


def test_records_that_expired_unread_are_counted(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    site.start().wait_ready().stop()
    site.send([story(f"s{number}") for number in range(10)], partition=0)
    site.expire("documents", {0: 7})
    replica = site.start()
    assert {match["doc_id"] for match in site.await_records("matches", 3)} == {"s7", "s8", "s9"}
    assert replica.metric("filterd_expired_records_total", stage="match") == 7


@pytest.mark.kafka
def test_deleted_topics_are_created_anew_as_configured(deploy, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"))
    site.start()
    site.send([story("before")])
    site.await_records("digests", 1)
    site.cluster.admin.delete_topics([site.topic("internal.candidates"), site.topic("matches")])
    eventually(lambda: not site.partitions("matches"), "the deletion")
    site.send([story("after")])
    assert [match["doc_id"] for match in site.await_records("matches", 1)] == ["after"]
    assert len(site.partitions("internal.candidates")) == len(site.partitions("internal.checkpoints"))


@pytest.mark.kafka
def test_with_the_broker_down_a_replica_is_healthy_but_not_ready_and_still_stops(deploy, broker, tmp_path):
    site = deploy(wire_service.write_rules(tmp_path / "model", always="story"), forked=False)
    replica = site.start().wait_ready()
    site.send([story(f"s{number}") for number in range(200)])
    broker.kill()
    try:
        eventually(lambda: replica.get("/readyz")[0] == 503, "the outage to show")
        assert replica.get("/healthz")[0] == 200
        began = time.monotonic()
        replica.stop()
        assert time.monotonic() - began < 25
    finally:
        broker.start()

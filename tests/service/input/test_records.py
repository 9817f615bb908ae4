"""Envelopes, headers and framed records, alone and through the daemon."""

import pytest

from filterd.core.errors import BadRecord, FilterdError
from filterd.kafka.failures import Unavailable
from filterd.profiles.profile import Settings
from filterd.service.input.decoding import decoder_for
from filterd.service.settings import load_settings
from tests.service import wire_service
from tests.service.harness import eventually, json_lines
from tests.service.input.mock_registry import AVRO, GUID, JSON, PASSWORD, PROTOBUF, UNKNOWN, MockRegistry, framed

STORY = {"id": "avro", "body": "The zeppelin is late.", "author": {"name": "Ann"}}


@pytest.fixture
def registry():
    with MockRegistry() as running:
        yield running


@pytest.fixture
def model(tmp_path):
    rules = {"air": "zeppelin", "urgent": "meta.headers.priority:high"}
    return wire_service.write_model(tmp_path / "model", **{name: Settings(rule=rule) for name, rule in rules.items()})


def decode(raw, settings, topic="news", headers=None):
    return decoder_for(load_settings(settings, environment={})).decode(raw, {"topic": topic}, headers)


def test_an_id_is_looked_up_in_its_topic_s_context(registry):
    usual, staged, unlisted = (
        decode(framed(AVRO, STORY), registry.settings, one) for one in ("a", "staged", "unlisted")
    )
    assert (usual.id, usual.title) == (unlisted.id, unlisted.title) == ("avro", "")
    assert (staged.title, staged.meta) == ("avro", {"author": {"pen_name": "Ann"}})


@pytest.mark.parametrize(
    ("frame", "headers"),
    [
        (b"\1" + GUID.bytes, None),
        (b"", {"__value_schema_id": "01" + GUID.hex}),
        (b"", {"__value_schema_id": f"{AVRO:010x}"}),
        (b"", {"apicurio.value.contentId": f"{AVRO:016x}"}),
    ],
)
def test_a_schema_may_be_named_by_a_guid_or_in_a_header(registry, frame, headers):
    assert decode(frame + framed(AVRO, STORY)[5:], registry.settings, headers=headers).text == STORY["body"]


def test_an_id_that_the_registry_would_mistake_is_refused(registry):
    with pytest.raises(BadRecord, match="use-id=contentId"):
        decode(framed(AVRO, STORY)[5:], registry.settings, headers={"apicurio.value.globalId": f"{AVRO:016x}"})


def test_a_schema_is_fetched_once_with_its_references(registry):
    assert decode(framed(AVRO, STORY), registry.settings).meta == {"author": {"name": "Ann"}}
    registry.is_down = True
    assert decode(framed(AVRO, STORY), registry.settings).text == STORY["body"] and registry.requests == 2


@pytest.mark.parametrize(("schema", "cause"), [(UNKNOWN, "no such schema"), (PROTOBUF, "only Avro and JSON")])
def test_a_record_that_the_registry_cannot_help_with_is_bad(registry, schema, cause):
    with pytest.raises(BadRecord, match=cause):
        decode(framed(schema, STORY), registry.settings)


def test_a_wrong_password_or_url_is_no_fault_of_the_record(registry):
    for wrong in ({"schema_registry_password": "wrong"}, {"schema_registry_url": registry.url + "/elsewhere"}):
        with pytest.raises(Unavailable, match="HTTP 40"):
            decode(framed(AVRO, STORY), registry.settings | wrong)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"username": "a"}, "no effect without schema_registry_url"),
        ({"url": "https://registry.invalid", "username": "a"}, "needs both"),
        ({"url": "http://registry.invalid", "username": "a", "password": PASSWORD}, "must start with https"),
        ({"url": f"https://a:{PASSWORD}@registry.invalid"}, "no user or password"),
        ({"url": "file:///etc"}, "must have the form"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, cause):
    with pytest.raises(FilterdError, match=cause) as refusal:
        decoder_for(load_settings({f"schema_registry_{key}": value for key, value in settings.items()}, environment={}))
    assert PASSWORD not in str(refusal.value)


def test_each_shape_of_record_becomes_a_match(deploy, model, registry):
    site = deploy(model, meta="author.name,headers.priority", **registry.settings)
    replica = site.start()
    change = {"op": "c", "before": None, "after": STORY | {"id": "debezium"}, "source": {"ts_ms": 1710504000000}}
    event = {"specversion": "1.0", "id": "event", "source": "/a", "type": "b", "data": {"text": "A zeppelin!"}}
    undated = {"id": "undated", "text": "One zeppelin.", "timestamp": "Di, 23 Jan 2018", "note": "Long words. " * 20}
    site.send([{"schema": {}, "payload": change}, change | {"op": "d", "after": None}, event, undated])
    site.send([framed(AVRO, STORY), framed(JSON, STORY | {"id": "json"})])
    site.send([framed(AVRO, STORY | {"id": "guid"})[5:]], headers=[("__value_schema_id", b"\1" + GUID.bytes)])
    headers = {"ce_specversion": b"1.0", "ce_id": b"binary", "content-type": b"text/plain", "priority": b"high"}
    site.send([b"Storm warning"], headers=list(headers.items()))

    by_author = {"author.name": "Ann"}
    assert {match["doc_id"]: (match["profile"], match["meta"]) for match in site.await_records("matches", 7)} == {
        "guid": ("air", by_author),
        **dict.fromkeys(("debezium", "avro", "json"), ("air", by_author)),
        **dict.fromkeys(("event", "undated"), ("air", {})),
        "binary": ("urgent", {"headers.priority": "high"}),
    }
    eventually(lambda: replica.metric("filterd_tombstones_total") == 1, "the deletion to be counted")
    assert [replica.metric("filterd_incomplete_total", kind=kind) for kind in ("undated", "unread_text")] == [1, 1]
    assert site.count("rejected") == 0 and "long text under 'note'" in replica.log.read_text()
    assert STORY["body"] in [one["text"] for one in json_lines(site.cli("sample").stdout) if one["id"] == "avro"]


def test_a_registry_that_is_down_holds_the_stream_back(deploy, model, registry):
    site = deploy(model, **registry.settings)
    registry.is_down = True
    site.send([framed(AVRO, STORY)])
    replica = site.start(stall_timeout="2s")
    eventually(lambda: registry.requests >= 2, "a second try")
    eventually(lambda: "the Schema Registry" in replica.get("/readyz")[1], "the stall to be reported")
    assert site.count("matches") == site.count("rejected") == 0
    registry.is_down = False
    assert [match["doc_id"] for match in site.await_records("matches", 1)] == ["avro"]
    assert site.count("rejected") == 0 and PASSWORD not in replica.log.read_text()

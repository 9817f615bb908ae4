import re
from dataclasses import fields
from pathlib import Path

import pytest

from filterd.core.errors import FilterdError
from filterd.core.records import Delivery
from filterd.kafka.security import security_options
from filterd.routing.router import GRACE, REMEMBERED
from filterd.service.names import Names
from filterd.service.settings import AllSettings, DaemonSettings, load_settings


def from_file(tmp_path, content, flags=None, environment=None):
    (tmp_path / "filterd.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(flags or {}, tmp_path / "filterd.toml", environment or {})


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    content = 'prefix = "file"\nidle = 9\nbatch = 7\n'
    settings = from_file(tmp_path, content, {"prefix": "flag"}, {"FILTERD_PREFIX": "env", "FILTERD_IDLE": "2m"})
    assert (settings.prefix, settings.idle, settings.batch, settings.partitions) == ("flag", 120, 7, 8)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_as_an_editor_saves_it_reads_as_the_clean_one(tmp_path, encoding):
    content = (
        'Brokers = ["a:1", "b:2"]\r\n\r\nroute-partitions = "3"\r\nstart = 2020-01-01\r\ntls_ca_file = "ca.pem"\r\n'
    )
    expected = AllSettings(
        brokers=("a:1", "b:2"), route_partitions=3, start=1577836800, tls_ca_file=tmp_path / "ca.pem"
    )
    assert from_file(tmp_path, content.encode(encoding)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('brokerz = "a:1"', "did you mean brokers"),
        ('brokers = "a"', "HOST:PORT"),
        ("batch = 0", "from 1 to"),
        ("batch = true", "whole number"),
        ('idle = "soon"', "not a duration"),
        ('stages = "match,rout"', "one of match, route, learn"),
        ('start = "yesterday"', "not a date"),
        ('prefix = "a b"', "letters, digits"),
        ("prefix = ", "not valid TOML"),
        ('sasl_password = "hunter2"', "is a secret"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(FilterdError, match=f"filterd.toml.*{message}") as refusal:
        from_file(tmp_path, content)
    assert "hunter2" not in str(refusal.value)


def test_a_password_is_not_sent_in_the_clear_unless_tls_is_turned_off():
    environment = {"FILTERD_SASL_MECHANISM": "PLAIN", "FILTERD_SASL_USERNAME": "me", "FILTERD_SASL_PASSWORD": "hunter2"}
    settings = load_settings({}, None, environment)
    assert "hunter2" not in repr(settings)
    assert security_options(settings)["security_protocol"] == "SASL_SSL"
    assert security_options(load_settings({"tls": False}, None, environment))["security_protocol"] == "SASL_PLAINTEXT"


@pytest.mark.parametrize("url", ["https://me:hunter2@127.0.0.1:1/token", "https://127.0.0.1:1/token?key=hunter2"])
def test_no_error_repeats_a_secret_in_the_token_url(url):
    client = {"sasl_mechanism": "oauthbearer", "sasl_username": "me", "sasl_password": "secret"}
    with pytest.raises(FilterdError) as refusal:
        security_options(DaemonSettings(sasl_token_url=url, **client))
    assert "hunter2" not in str(refusal.value)


def test_the_daemon_and_replay_route_by_the_same_defaults():
    assert (DaemonSettings().grace, DaemonSettings().remembered) == (GRACE, REMEMBERED)


@pytest.mark.parametrize(
    "route",
    ["filterd.documents", "filterd_feedback", "filterd.internal.candidates", "filterd.rejected", "news", "wire", "__x"],
)
def test_a_route_cannot_point_at_an_input_or_an_internal_topic(route):
    names = Names(DaemonSettings(topics=("news", "wire.digests")))
    assert names.routes({"fine": Delivery(route="desk")}) == ["desk", "desk.digests"]
    with pytest.raises(FilterdError, match="profile loop"):
        names.routes({"fine": Delivery(), "loop": Delivery(route=route)})


def test_the_manual_lists_every_setting():
    listed = set(re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs" / "kafka.md").read_text()))
    assert {setting.name for setting in fields(DaemonSettings)} <= listed

"""One attempt, and the settings that lead to it."""

import base64
import re
import socket
import threading
import time

import msgspec
import pytest

from filterd.core.errors import FilterdError
from filterd.core.records import Delivery
from filterd.documents.links import link_of
from filterd.service.names import Names
from filterd.service.notifications.message import message_of
from filterd.service.settings import DaemonSettings, load_settings
from filterd.service.stages.notify import pause_after, sender_for
from filterd.service.wire import Notification
from tests.service.notifications.mocks import KEY, SECRET, Mailbox, write_settings

PINGS = (
    "<!channel> @everyone <@U123> <at>all</at> &lt;!here&gt; [x](javascript:1) \r\nBcc: thief@example.org\u2028/kick"
)
MATCH = {"id": "ab12", "profile": "grain", "doc_id": "1", "score": 0.9, "title": "Wheat is up", "meta": {}}
MATCH |= {"why": {"terms": ["wheat"], "phrases": []}}


@pytest.fixture
def sender(tmp_path):
    def make(apprise=None, **keys):
        if apprise:
            (tmp_path / "url").write_text(apprise + "\r\n")
            keys["apprise_file"] = "url"
        return sender_for(load_settings({}, write_settings(tmp_path, desk=keys), {}).destinations[0])

    return make


def notification(**keys):
    return Notification("match", (MATCH | keys)["id"], 60.0, msgspec.json.encode(MATCH | keys))


def test_a_webhook_is_signed_with_every_secret_that_its_file_has_now(sender, receiver, tmp_path):
    desk, new_key = sender(webhook=receiver.url("desk"), secret_file="secret"), b"n" * 24
    assert desk.send(notification(title="小麦")) is None
    (tmp_path / "secret").write_text(f"whsec_{base64.b64encode(new_key).decode()}\n{SECRET}\n")
    desk.send(notification())
    first, second = receiver.acknowledged["desk"]
    assert first.json == {"type": "match", "timestamp": "1970-01-01T00:01:00Z", "data": MATCH | {"title": "小麦"}}
    assert first.headers["webhook-id"] == "ab12" and abs(int(first.headers["webhook-timestamp"]) - time.time()) < 60
    assert first.is_signed_with(KEY) and not first.is_signed_with(new_key)
    assert second.is_signed_with(KEY) and second.is_signed_with(new_key)


@pytest.mark.parametrize(
    ("answer", "reason", "is_final", "retry_after"),
    [
        (422, "status 422", True, None),
        (401, "status 401", False, None),
        ((429, {"Retry-After": "7"}), "status 429", False, 7),
        ((503, {"Retry-After": "-1"}), "status 503", False, None),
        ((307, {"Location": "/elsewhere"}), "redirects are not followed", False, None),
        ("hang up", "connection failed", False, None),
        ("drip", "did not answer within 1s", False, None),
    ],
)
def test_a_failure_is_told_without_the_url(sender, receiver, answer, reason, is_final, retry_after):
    receiver.answers["desk"] = lambda _: answer
    failure = sender(webhook=receiver.url("desk"), timeout="1s").send(notification())
    assert reason in failure.reason and failure[1:] == (is_final, retry_after)
    assert "hunter2" not in failure.reason and list(receiver.attempts) == ["desk"]


def test_a_closed_port_is_told_as_such(sender, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        (tmp_path / "url").write_text(f"http://127.0.0.1:{reserved.getsockname()[1]}/hunter2\n")
        assert sender(webhook_file="url").send(notification()).reason == "the connection failed: Connection refused"


def test_pauses_grow_to_a_limit_and_heed_the_destination():
    assert pause_after(1, None) <= 1 < pause_after(2, None) < 45 <= pause_after(10**6, 0) <= 60
    assert (pause_after(1, 300), pause_after(1, float("inf"))) == (300, 3600)


def test_a_document_cannot_add_a_header_or_markup_to_a_mail(sender):
    title = "Up =?utf-8?q?=0D=0ABcc:_x?= <b>" + PINGS
    with Mailbox() as mailbox:
        assert sender(mailbox.url).send(notification(title=title, meta={"url": "https://news.example/1"})) is None
    (mail,) = mailbox.messages
    assert mailbox.recipients == ["desk@example.org"] and "bcc" not in mail
    assert mail["subject"].startswith("[grain] Up = ?utf-8?q?=0D=0ABcc:_x?= ‹b›")
    assert "https://news.example/1" in mail.get_body(("plain",)).get_content()


@pytest.mark.parametrize("kind", ["match", "digest"])
def test_no_part_of_a_message_can_mention_anyone(kind):
    entry = {"doc_id": PINGS, "title": PINGS, "score": 1, "meta": {"url": "https://news.example/@all?<!here>&gt;"}}
    match = entry | {"why": {"terms": [PINGS], "phrases": []}, "duplicate_of": PINGS, "snippet": {"text": PINGS}}
    digest = {"window_start": None, "total": 3, "results": [entry | {"rank": 1}]}
    title, body = message_of(kind, {"profile": PINGS} | (match if kind == "match" else digest))
    assert "everyone" in body and "https://news.example/%40all" in body and len(title.splitlines()) == 1
    assert not re.search(r"[@<>]|&\w+;|\]\(|^(Bcc|/)", "\n".join(f"{title}\n{body}".splitlines()), re.MULTILINE)


@pytest.mark.parametrize(
    "url",
    ["javascript:alert(1)", "//a.example", "https://", "https://a.example@b.example", "http://a.example/\x1b[2J", 7],
)
def test_only_a_plain_web_address_is_a_link(url):
    assert link_of({"url": url}) is None


@pytest.mark.parametrize(("status", "is_final"), [(307, False), (500, False), (400, True)])
def test_chat_tells_its_status_and_follows_no_redirect(sender, receiver, status, is_final):
    receiver.answers["chat"] = lambda _: (status, {"Location": "/elsewhere"})
    failure = sender(f"json://{receiver.address}/chat/hunter2?redirect=yes").send(notification())
    assert f"status {status}" in failure.reason and failure.is_final == is_final
    assert list(receiver.attempts) == ["chat"]


def test_chat_that_hangs_gets_one_attempt_at_a_time_whose_success_counts(sender, receiver):
    released = threading.Event()
    receiver.answers["chat"] = lambda _: released.wait(60) and 200
    chat = sender(f"json://{receiver.address}/chat?rto=60", timeout="0.3s")
    for result_id in ("first", "second", "first"):
        assert "did not answer" in chat.send(notification(id=result_id)).reason
    released.set()
    assert any(chat.send(notification(id="first")) is None for _ in range(100))
    assert len(receiver.attempts["chat"]) == 1


@pytest.mark.parametrize(
    ("keys", "content", "message"),
    [
        ({}, "", "desk: give exactly one of"),
        ({"webhook": "ftp://127.0.0.1/hunter2"}, "", "desk: webhook must be a URL"),
        ({"webhook": "http://127.0.0.1:hunter2/"}, "", "desk: webhook must be a URL"),
        ({"webhook_file": "file", "sned": "digests"}, "", "desk: there is no key 'sned'"),
        ({"webhook_file": "file", "send": "both"}, "", "desk: send must be one of matches, digests"),
        ({"webhook_file": "file"}, "hunter2", "desk: .*file must hold one URL"),
        ({"webhook_file": "gone"}, "", "desk: .*gone: No such file"),
        ({"apprise_file": "json://127.0.0.1/hunter2"}, "", "desk: apprise_file must be the path of a file"),
        ({"apprise_file": "file"}, "nothing://hunter2", "desk: .*file must hold one URL that Apprise knows"),
        ({"apprise_file": "file", "secret_file": "secret"}, "", "desk: secret_file signs webhooks"),
        ({"webhook": "http://127.0.0.1/", "secret_file": "file"}, "hunter2", "desk: .*file: a secret must be"),
        ({"webhook": "http://127.0.0.1/", "secret_file": "file"}, "\n", "desk: .*file: a secret must be"),
    ],
)
def test_a_wrong_destination_is_refused_without_its_secrets(sender, tmp_path, keys, content, message):
    (tmp_path / "file").write_text(content)
    with pytest.raises(FilterdError, match=message) as refusal:
        sender(**keys)
    assert "hunter2" not in str(refusal.value)


def test_the_settings_show_names_and_no_url(tmp_path):
    settings = load_settings({}, write_settings(tmp_path, desk={"webhook": "http://127.0.0.1/hunter2"}), {})
    assert settings.destination_names == ("desk",) and "hunter2" not in repr(settings)


def test_a_route_cannot_point_at_a_destination():
    with pytest.raises(FilterdError, match="internal topic"):
        Names(DaemonSettings()).routes({"forger": Delivery(route="filterd.internal.notifications.desk")})

"""Notifications from a real daemon."""

import base64
import json
import time
from itertools import pairwise

from filterd.core.records import Delivery
from tests.service.harness import eventually
from tests.service.notifications.mocks import KEY, Mailbox, Receiver, write_settings
from tests.service.wire_service import story, write_rules


def ids(results):
    return [result["doc_id"] for result in results]


def test_each_destination_gets_its_own_results_whatever_the_others_do(deploy, tmp_path):
    with Receiver() as receiver, Mailbox() as mailbox:
        names = ("desk", "dead", "broken", "slow", "picky", "busy", "brief")
        hooks = {name: {"webhook": receiver.url(name)} for name in names}
        hooks["desk"]["secret_file"], hooks["brief"]["retry_for"], hooks["slow"]["timeout"] = "secret", "0s", "2s"
        (tmp_path / "mail").write_text(mailbox.url)
        config = write_settings(tmp_path, **hooks, mail={"apprise_file": "mail", "send": "digests"})
        receiver.answers = {
            "dead": lambda _: 401,
            "broken": lambda _: 503,
            "brief": lambda _: 503,
            "slow": lambda _: "drip",
            "picky": lambda request: {"0": 422, "1": 500}.get(request.json["data"]["doc_id"], 200),
            "busy": lambda _: 200 if receiver.attempts["busy"][1:] else (429, {"Retry-After": "3"}),
        }
        model = write_rules(
            tmp_path / "model",
            everyone=("story", Delivery(notify=(*hooks, "mail"))),
            routed=("special", Delivery(route=f"route-{tmp_path.name}", notify=("desk",))),
            quiet="story",
        )
        site = deploy(model, config=config, encoding="msgpack", log_level="debug", stall_timeout="4s")
        replica = site.start().wait_ready()
        stalls_in_joining = replica.events("stage stalled")
        sent = [str(number) for number in range(20)]
        site.send([*map(story, sent), {"id": "own-route", "text": "special"}], partition=0)

        eventually(lambda: len(receiver.results("desk")) == 21, "the healthy destination")
        assert [result for result in receiver.results("desk") if result["profile"] == "everyone"] == [
            match for match in site.read("matches") if match["profile"] == "everyone"
        ]
        assert "own-route" in ids(receiver.results("desk"))
        assert all(request.is_signed_with(KEY) for request in receiver.acknowledged["desk"])

        eventually(lambda: ids(receiver.results("busy")) == sent, "the busy destination")
        assert receiver.attempts["busy"][1].at - receiver.attempts["busy"][0].at >= 3
        eventually(lambda: ids(receiver.results("picky")) == sent[2:], "those behind one that always fails")
        assert eventually(lambda: mailbox.messages, "the digest")[0]["subject"] == "[everyone] 20 matches"
        assert len(mailbox.messages) == 1

        gaps = [later.at - earlier.at for earlier, later in pairwise(receiver.attempts["dead"])]
        assert gaps[0] >= 0.75 and gaps[1] >= 1.5
        assert len(receiver.attempts["broken"]) <= 2 + 6 * (time.monotonic() - receiver.attempts["broken"][0].at)
        eventually(lambda: replica.metric("filterd_consumer_lag", stage="notify.dead") == 20, "the lag")
        assert replica.metric("filterd_notification_delay_seconds", destination="dead") > 3
        assert replica.metric("filterd_notifications_total", destination="desk", result="sent") == 21
        assert replica.get("/readyz")[0] == 200 and replica.events("stage stalled") == stalls_in_joining

        rejected = site.await_records("rejected", 21)
        assert sorted((one["reason"], json.loads(one["value"])["doc_id"]) for one in rejected) == sorted(
            [("destination brief: it answered with status 503, and retry_for has passed", one) for one in sent]
            + [("destination picky: it answered with status 422", "0")]
        )
        replica.stop()
        told = replica.log.read_text() + repr(rejected)
        assert "status 503" in told
        assert not any(secret in told for secret in ("hunter2", receiver.address, base64.b64encode(KEY).decode()))


def test_a_new_destination_is_not_sent_the_past_and_an_unknown_one_is_refused(deploy, tmp_path):
    with Receiver() as receiver:
        model = write_rules(tmp_path / "model", grain="story")
        site = deploy(model, config=write_settings(tmp_path, desk={"webhook": receiver.url("desk")}))
        site.send([story("past")])
        replica = site.start().wait_ready()
        site.await_records("matches", 1)

        write_rules(model, grain=("story", Delivery(notify=("dsek",))))
        (failure,) = eventually(lambda: replica.events("reload failed; the old model goes on"), "the refusal")
        assert (
            failure["cause"] == "profile grain: notify names 'dsek', which is not a destination; the settings have desk"
        )

        write_rules(model, grain=("story", Delivery(notify=("desk",))))
        eventually(lambda: len(replica.events("model loaded")) == 2, "the reload")
        site.send([story("present")])
        assert ids(eventually(lambda: receiver.results("desk"), "the notification")) == ["present"]

"""On a real daemon, no profile and no failing notification delays, floods or outlives another."""

import json
import time
from collections import Counter
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import pytest

from filterd.core.records import Delivery
from filterd.kafka.structs import Commit, Outgoing, Partition
from tests.service.console.client import Console
from tests.service.harness import QUICK, Deployment, eventually
from tests.service.notifications.mocks import Mailbox, Receiver, write_settings
from tests.service.wire_service import write_rules

HOOKS = ("picky", "slow", "busy", "deleted")


class Office(NamedTuple):
    site: Deployment
    receiver: Receiver
    mailbox: Mailbox

    def send(self, word, *ids):
        self.site.send([{"id": one, "title": f"Story {one}", "text": f"{word} {one}"} for one in ids], partition=0)

    def ids(self, hook):
        return [result["doc_id"] for result in self.receiver.results(hook)]

    def seconds_for(self, hook, word, doc_id):
        """Send a document, and return how long its notification takes."""
        began = time.monotonic()
        self.send(word, doc_id)
        eventually(lambda: doc_id in self.ids(hook), f"the notification of {doc_id}")
        return time.monotonic() - began

    def counted(self, destination, result):
        return self.site.replicas[0].metric("filterd_notifications_total", destination=destination, result=result)

    def mails(self, profile):
        return [mail for mail in list(self.mailbox.messages) if mail["subject"].startswith(f"[{profile}]")]


def named(prefix, number):
    return [f"{prefix}{n}" for n in range(number)]


def write_model(path, *without):
    hooks = {"grain": "picky", "flood": "slow", "alarm": "slow", "chatter": "mail", "lost": "deleted"}
    return write_rules(
        path, **{name: (name, Delivery(notify=(to,))) for name, to in hooks.items() if name not in without}
    )


@pytest.fixture(scope="module")
def office(memory_broker, tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    with Receiver() as receiver, Mailbox() as mailbox:
        (folder / "mail").write_text(f"{mailbox.url},gone@example.org")
        mailbox.replies["gone@example.org"] = 550
        hooks = {name: {"webhook": receiver.url(name)} for name in HOOKS}
        config = write_settings(folder, **hooks, mail={"apprise_file": "mail"})
        model = write_model(folder / "model")
        with Deployment(memory_broker.address, model, folder, forked=True, **QUICK, config=config) as site:
            site.start().wait_ready()
            yield Office(site, receiver, mailbox)


def test_a_good_match_arrives_within_5_s_beside_ten_that_fail(office):
    office.receiver.answers["picky"] = lambda request: 500 if "bad" in request.json["data"]["doc_id"] else 200
    office.send("grain", *named("bad", 10))
    assert all(office.seconds_for("picky", "grain", good) < 5 for good in named("good", 3))


def test_a_flood_delays_no_other_profile_and_stops_when_its_profile_is_removed(office):
    office.receiver.answers["slow"] = lambda _: time.sleep(0.1) or 200
    office.send("flood", *named("f", 3000))
    eventually(lambda: office.counted("slow", "queued") == 3000, "the flood")
    assert office.seconds_for("slow", "alarm", "urgent") < 5

    write_model(office.site.model, "flood")
    eventually(lambda: office.counted("slow", "dropped") + office.counted("slow", "sent") == 3001, "the drop", 30)
    assert len(office.ids("slow")) < 500


def test_mail_that_is_behind_is_folded_and_a_refused_recipient_causes_no_repeats(office):
    office.send("chatter", *named("c", 300))
    eventually(lambda: office.counted("mail", "sent") == 300, "the mails", 30)
    subjects = [mail["subject"].split()[1] for mail in office.mails("chatter")]
    assert len(subjects) <= 3 and sum(int(word) if word.isdigit() else 1 for word in subjects) == 300
    assert office.mailbox.recipients == ["desk@example.org"] * len(subjects)
    assert "gone@example.org" in office.site.replicas[0].log.read_text()
    assert "gone@example.org with 550" in office.site.await_records("rejected", 1)[0]["reason"]


def test_a_live_profiles_queue_ends_with_a_pause_or_its_life_and_not_with_an_edit(office):
    console, names = Console(office.site).wait_ready(), ("paused", "reborn", "edited")
    office.receiver.answers["busy"] = lambda _: (429, {"Retry-After": "1"})
    for name in names:
        console.put(name, rule="wheat", notify=["busy"])
    console.matching()
    office.send("wheat", *named("w", 5))
    eventually(lambda: office.counted("busy", "queued") == 15, "the queues")

    console.put("paused", rule="wheat", notify=["busy"], enabled=False)
    console.delete("reborn")
    console.put("reborn", rule="wheat", notify=["busy"])
    console.put("edited", rule="wheat OR rye", notify=["busy"])
    eventually(lambda: office.counted("busy", "dropped") == 10, "the drop", 30)
    console.kill()
    del office.receiver.answers["busy"]
    office.send("wheat", "later")
    eventually(lambda: len(office.ids("busy")) == 7, "the notifications")
    assert Counter(result["profile"] for result in office.receiver.results("busy")) == {"edited": 6, "reborn": 1}


def test_a_deleted_topic_is_created_again(office):
    office.seconds_for("deleted", "lost", "before")
    office.site.delete("internal.notifications.deleted")
    eventually(lambda: office.site.partitions("internal.notifications.deleted"), "the topic", 30)
    office.site.replicas[0].wait_ready()
    office.seconds_for("deleted", "lost", "after")
    assert office.ids("deleted") == ["before", "after"]


def test_a_kill_loses_and_repeats_nothing_and_what_the_last_release_queued_is_sent(deploy, receiver, tmp_path):
    config = write_settings(tmp_path, desk={"webhook": receiver.url("desk")})
    site = deploy(write_rules(tmp_path / "model", grain=("grain", Delivery(notify=("desk",)))), config=config)
    office, topic = Office(site, receiver, None), site.topic("internal.notifications.desk")

    def released(doc_id):
        result = json.dumps({"id": doc_id, "profile": "grain", "doc_id": doc_id, "padding": "." * 50_000}).encode()
        fields = {"kind": "match", "id": doc_id, "queued_at": time.time(), "result": result}
        return Outgoing(topic, 0, doc_id.encode(), b"fltd\x01" + msgspec.msgpack.encode(fields))

    waiting = named("r", 300)  # more than is held in memory
    site.topics.publisher().publish(list(map(released, ["sent", "hanging", "bad", *waiting])))
    site.cluster.move_group(site.topic("notify.desk"), {Partition(topic, 0): Commit(1)})
    receiver.answers["desk"] = lambda request: {"hanging": "drip", "bad": 500}.get(request.headers["webhook-id"], 200)
    replica = site.start().wait_ready()
    eventually(lambda: len(office.ids("desk")) >= 300, "the others")
    eventually(lambda: replica.metric("filterd_consumer_lag", stage="notify.desk") == 2, "them to be settled")
    replica.kill()
    receiver.answers.clear()
    site.start().wait_ready()
    eventually(lambda: {"hanging", "bad"} <= set(office.ids("desk")), "those that had failed")
    office.seconds_for("desk", "grain", "last")
    assert sorted(office.ids("desk")) == sorted(["hanging", "bad", *waiting, "last"])
    eventually(lambda: site.committed("notify.desk") == site.cluster.ends([Partition(topic, 0)]), "the commit")


def test_people_get_one_line_about_old_news_and_reprocessing_notifies_only_when_asked(deploy, receiver, tmp_path):
    with Mailbox() as mailbox:
        (tmp_path / "mail").write_text(mailbox.url)
        hooks = {kind: {"webhook": receiver.url(kind), "send": kind} for kind in ("matches", "digests")}
        config = write_settings(tmp_path, **hooks, mail={"apprise_file": "mail", "send": "digests"})
        model = write_rules(tmp_path / "model", grain=("grain", Delivery(notify=(*hooks, "mail"))))
        site = deploy(model, config=config, partitions=1)
        office, dates = (
            Office(site, receiver, mailbox),
            [datetime.fromtimestamp(3600 * n, UTC) for n in range(400_000, 400_173)],
        )
        site.send([{"id": n, "text": f"grain {n}", "timestamp": date.isoformat()} for n, date in enumerate(dates)])
        replica = site.start().wait_ready()
        eventually(lambda: office.counted("mail", "old") == 173, "the old digests")
        eventually(lambda: len(receiver.results("matches")) == len(receiver.results("digests")) == 173, "the webhooks")

        replica.stop()
        site.cli("reprocess", "--since", "earliest")
        site.send([{"id": "new", "text": "grain today", "timestamp": datetime.now(UTC).isoformat()}])
        replica = site.start().wait_ready()
        eventually(lambda: office.mails("grain") and len(receiver.results("digests")) > 173, "today's digest")
        assert site.count("matches") == 2 * 173 + 1 and office.ids("matches")[173:] == ["new"]
        (line,) = eventually(lambda: office.mails("filterd"), "the line")
        assert line["subject"] == "[filterd] 173 digests about old news"
        assert len(receiver.results("digests")) == 174 and len(mailbox.messages) == 2

        replica.stop()
        site.cli("reprocess", "--since", "earliest", "--notify")
        site.start()
        eventually(lambda: len(office.ids("matches")) == 2 * 174, "the matches again")

"""Faults to inflict on a deployment while a time-ordered stream flows through it."""

import random
import signal
import time
from collections import Counter
from contextlib import nullcontext

from kafka import KafkaProducer

from tests.service.console.editor import Editor
from tests.service.harness import Results, eventually
from tests.service.notifications.mocks import KEY, write_settings
from tests.service.wire_service import story

REQUEST_TIMEOUT = 4
KINDS = ("matches", "digests")
WEBHOOK_FAILURES = (500, 404, (429, {"Retry-After": "1"}), (307, {"Location": "/elsewhere"}), "hang up", "drip")
CODECS = ("gzip", "snappy", "lz4", "zstd")
POISON = (b"", b"{", b"\xff\xfe\x00", b"[1]", b'{"id": "no content"}', b"[" * 100_000, b"\x81\xa4text\xc1", None)


class Storm:
    """Sends the stream an hour at a time, and after each hour does one thing to the deployment.

    Only whole hours are sent, because a window that an idle input closes early is rightly published in two parts.
    With a `receiver`, the model must be one of `wire_service.write_notifying_model`. With `edits`, someone keeps
    changing and judging live profiles all the while.
    """

    def __init__(self, site, broker, hours, seed, receiver=None, edits=False):
        self.site, self.broker, self.hours, self.receiver = site, broker, list(hours), receiver
        if receiver:
            hooks = {kind: {"webhook": receiver.url(kind), "send": kind, "secret_file": "secret"} for kind in KINDS}
            hooks["matches"]["timeout"] = "2s"
            site.settings["config"] = write_settings(site.folder, **hooks)
        self.chance = random.Random(seed)
        site.settings |= {"brokers": broker.link.address, "request_timeout": f"{REQUEST_TIMEOUT}s"}
        self.running = site.start_sharing(2)
        self.editor = Editor(site, seed) if edits else None
        self.sent = []
        self.inflicted = Counter()
        self.poisoned = 0

    def run(self, faults):
        with self.editor.at_work() if self.editor else nullcontext():
            for fault in faults:
                self.feed()
                time.sleep(self.chance.uniform(0, 0.08))  # a batch takes about as long to pass both stages
                getattr(self, fault)()
                self.inflicted[fault] += 1
        while self.hours:
            self.feed()

    def feed(self, **options):
        if self.hours:
            self._send(self.hours.pop(0), **options)

    def await_results(self):
        """Insist on the matches and digests of a replay of all that was sent, and on every rejection."""
        got = self.site.await_results(self.site.replay(self.sent))
        if self.receiver:
            self._await_notifications(got)
        eventually(lambda: len(self._rejected()) >= self.poisoned, "the rejections")
        assert len(self._rejected()) == self.poisoned
        if self.editor:
            self.editor.await_results(self.sent)
        return got

    def kill(self):
        self._take_one().kill()
        self.feed()
        self.join()

    def kill_all(self):
        count = len(self.running)
        while self.running:
            self.running.pop().kill()
        self.feed()
        self.running += [self.site.start() for _ in range(count)]
        for replica in self.running:
            replica.wait_ready()

    def kill_console(self):
        self.editor.await_progress()
        self.editor.replace_console()
        self.editor.await_progress()

    def kill_while_joining(self):
        replica = self.site.start()
        eventually(lambda: replica.events("model loaded"), "the start")
        self.feed()
        time.sleep(self.chance.uniform(0, 1))
        replica.kill()

    def join(self):
        self.running.append(self.site.start().wait_ready())

    def leave_and_join(self):
        self._take_one().stop()
        self.feed()
        self.join()

    def freeze(self):
        """Hold a replica still until the others have taken over its partitions and moved on."""
        frozen = self._take_one()
        frozen.process.send_signal(signal.SIGSTOP)
        self.feed()
        for stage, topic in {"match": "documents", "route": "internal.candidates"}.items():
            total = len(self.site.partitions(topic))
            eventually(lambda s=stage, t=total: self._assigned(s) == t, "the others to take over")
        self.feed()
        time.sleep(self.chance.uniform(0, 0.5))
        frozen.process.send_signal(signal.SIGCONT)
        self.running.append(frozen)

    def restart_broker(self):
        self.broker.kill()
        self.broker.start()
        eventually(self._broker_answers, "the broker")

    def add_partitions(self):
        count = len(self.site.partitions("documents")) + 1
        self.site.cluster.admin.create_partitions({self.site.topic("documents"): count})
        eventually(lambda: len(self.site.partitions("documents")) == count, "the partition")
        self.site.close_producer()

    def refuse_output(self):
        before = self._total("filterd_restarts_total", stage="route")
        self.site.configure("matches", {"max.message.bytes": "100"})

        def refused():
            self.feed()
            time.sleep(0.5)
            return self._total("filterd_restarts_total", stage="route") > before

        eventually(refused, "a refusal")
        self.site.configure("matches", {"max.message.bytes": "1000000"})

    def fail_webhook(self):
        """Have the matches' webhook fail, and meanwhile kill the replica that is trying it."""
        failed = []

        def fail(_):
            failed.append(self.chance.choice(WEBHOOK_FAILURES))
            return failed[-1]

        def owners():
            return [one for one in self.running if one.metric("filterd_assigned_partitions", stage="notify.matches")]

        self.receiver.answers["matches"] = fail
        self.feed()
        eventually(lambda: len(failed) > 1, "a retry")
        owner = eventually(owners, "the webhook's replica")[0]
        self.running.remove(owner)
        owner.kill()
        del self.receiver.answers["matches"]
        self.feed()
        self.join()

    def poison(self):
        self.site.send([value and value + b" " * self.poisoned for value in POISON], partition=0)
        self.poisoned += len(POISON) - 1  # a tombstone is skipped

    def compress(self):
        for codec in CODECS:
            with KafkaProducer(bootstrap_servers=self.broker.address, compression_type=codec, linger_ms=50) as producer:
                self.feed(producer=producer)

    def abort(self):
        """Abort stories that would match, between committed ones."""
        ghosts = [one | {"id": f"aborted-{one['id']}"} for hour in self.hours[:1] for one in hour]
        with KafkaProducer(bootstrap_servers=self.broker.address, transactional_id=self.site.prefix) as producer:
            producer.init_transactions()
            for stories, commit in ((ghosts, False), (None, True), (ghosts, False)):
                producer.begin_transaction()
                if commit:
                    self.feed(producer=producer)
                    producer.commit_transaction()
                else:
                    self.site.send(stories, producer=producer)
                    producer.abort_transaction()

    def slow_link(self):
        """Send a batch that takes longer to fetch than any request may stay silent."""
        self.broker.link.rate = 400_000
        self._send([{"id": f"filler-{len(self.sent)}", "text": "." * 400_000 * (REQUEST_TIMEOUT + 1)}])
        self.feed()
        self.site.await_matching()
        self.broker.link.rate = None

    def cut_link(self):
        """Lose every packet, for less or for more than the timeouts."""
        self.broker.link.cut()
        self.feed()
        time.sleep(self.chance.choice((1, 2.5)) * REQUEST_TIMEOUT)
        self.broker.link.mend()

    def reset_link(self):
        for _ in range(3):
            self.broker.link.reset()
            time.sleep(self.chance.uniform(0, 0.3))

    def undated(self):
        """An undated story takes the date of the one before it in its partition, so send the two together."""
        if self.hours:
            hour, undated = self.hours.pop(0), story(f"undated-{len(self.sent)}", "grain", "oil")
            self._send([*hour, undated], partition=self.chance.randrange(len(self.site.partitions("documents"))))

    def tombstones(self):
        """Keep one partition busy with nothing but tombstones, until the others' hour has its digests."""
        if self.hours:
            hour = self.hours.pop(0)
            self._send(hour, partition=0)
            start = hour[0]["timestamp"][:13]

            def has_digests():
                self.site.send([None] * 5, partition=1)
                return any(digest["window_start"].startswith(start) for digest in self.site.read("digests"))

            eventually(has_digests, "digests despite the tombstones")

    def recreate_topic(self):
        """Unread documents would go with the topic, so wait for them. The new one soon passes the old offsets."""
        self.site.await_matching()
        longest = max(self.site.cluster.ends(self.site.partitions("documents")).values())
        self.site.delete("documents")
        self.feed()
        self.site.send([None] * longest, partition=0)

    def _send(self, stories, **options):
        self.site.send(stories, **options)
        self.sent += stories

    def _await_notifications(self, published):
        def acknowledged():
            return Results(*map(self.receiver.results, KINDS))

        def arrived():
            got = acknowledged()
            return got.matches.keys() >= published.matches.keys() and got.digests.keys() >= published.digests.keys()

        eventually(arrived, "the notifications")
        self.notified = acknowledged()
        assert (self.notified.matches, self.notified.digests) == (published.matches, published.digests)
        assert all(request.is_signed_with(KEY) for kind in KINDS for request in self.receiver.acknowledged[kind])
        assert set(self.receiver.attempts) == set(KINDS)

    def _rejected(self):
        """A verdict is rightly rejected if its profile is deleted before a replica reads it."""
        rejected = [one for one in self.site.read("rejected") if one["topic"] != self.site.topic("feedback")]
        return {(one["partition"], one["offset"], one["size"]) for one in rejected}

    def _take_one(self):
        return self.running.pop(self.chance.randrange(len(self.running)))

    def _assigned(self, stage):
        return self._total("filterd_assigned_partitions", stage=stage)

    def _total(self, name, **labels):
        return sum(replica.metric(name, **labels) for replica in self.running)

    def _broker_answers(self):
        try:
            return self.site.count("documents") > 0
        except Exception:
            return False

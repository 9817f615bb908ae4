"""Faults to inflict on a deployment on three brokers, while a time-ordered stream flows through it."""

import random
import signal
import time
from collections import Counter

from kafka import KafkaProducer

from filterd.core.records import Delivery
from filterd.profiles.profile import Settings
from tests.service import wire_service
from tests.service.console.editor import Editor
from tests.service.harness import QUICK, Deployment, Results, eventually
from tests.service.notifications.mocks import KEY, write_settings
from tests.service.wire_service import story

FAULTS = {  # each with its share of 300; those that start a process take most of the time
    "kill": 20,
    "kill_all": 5,
    "kill_while_joining": 8,
    "leave_and_join": 6,
    "freeze": 10,
    "kill_console": 6,
    "lose_archive": 4,
    "fail_webhook": 8,
    "kill_broker": 6,
    "kill_all_brokers": 1,
    "freeze_broker": 16,
    "dead_route": 12,
    "passing_errors": 46,
    "quota": 12,
    "refuse_output": 8,
    "slow_link": 3,
    "cut_links": 10,
    "reset_links": 35,
    "add_partitions": 5,
    "recreate_topic": 6,
    "tombstones": 5,
    "poison": 20,
    "undated": 20,
    "abort": 16,
    "compress": 12,
}
REQUEST_TIMEOUT = 3
KINDS = ("matches", "digests")
ROUTE, BROKER_OF_ROUTE = "harbour", 3  # the profile `ships` has this route, whose only replica is on that broker
PASSING_ERRORS = (2, 8, 44, -1, 7, 19, 999)  # the last is unknown to every client
WEBHOOK_FAILURES = (500, 404, (429, {"Retry-After": "1"}), (307, {"Location": "/elsewhere"}), "hang up", "drip")
CODECS = ("gzip", "snappy", "lz4", "zstd")
POISON = (b"", b"{", b"\xff\xfe\x00", b"[1]", b'{"id": "no content"}', b"[" * 100_000, b"\x81\xa4text\xc1", None)


def plan_of(count, seed):
    """Return so many faults in a seeded order. Every kind comes once before any comes by its share."""
    chance = random.Random(seed)
    repeats = [fault for fault, share in FAULTS.items() for _ in range(share - 1)]
    plan = []
    while len(plan) < count:
        plan += chance.sample(list(FAULTS), len(FAULTS)) + chance.sample(repeats, len(repeats))
    return chance.sample(plan[:count], count)


def storm_site(kafka, folder, forked=False):
    """Return a deployment that reaches the brokers through their links. Every profile notifies two webhooks."""
    quick = QUICK | {"session_timeout": "2s", "request_timeout": f"{REQUEST_TIMEOUT}s"}
    site = Deployment(kafka.addresses, folder / "model", folder, forked=forked, **quick)
    site.settings["brokers"] = kafka.link_addresses
    routes = dict.fromkeys(wire_service.SUBJECTS) | {"ships": site.topic(ROUTE)}
    deliveries = {name: Delivery(top_k=3, notify=KINDS, route=route) for name, route in routes.items()}
    wire_service.write_model(site.model, **{name: Settings(delivery=how) for name, how in deliveries.items()})
    site.create_on(BROKER_OF_ROUTE, ROUTE, f"{ROUTE}.digests")
    return site


class Storm:
    """Sends the stream an hour at a time, and after each hour does one thing to a `storm_site`.

    Only whole hours are sent, because a window that an idle input closes early is rightly published in two parts.
    All the while, someone keeps changing, judging and reading live profiles, through two consoles.
    """

    def __init__(self, site, kafka, receiver, plan, seed):
        self.site, self.kafka, self.receiver, self.plan = site, kafka, receiver, plan
        self.hours = wire_service.hours(200 + 6 * len(plan), seed)  # more than the faults use
        hooks = {kind: {"webhook": receiver.url(kind), "send": kind, "secret_file": "secret"} for kind in KINDS}
        hooks["matches"]["timeout"] = "1s"
        site.settings["config"] = write_settings(site.folder, **hooks)
        self.chance = random.Random(seed)
        self.running = site.start_sharing(2)
        self.editor = Editor(site, seed)
        self.sent = []
        self.inflicted, self.seconds = Counter(), Counter()  # by fault
        self.poisoned = 0
        self._feeder = site.topics.publisher()

    def run(self):
        with self.editor.at_work():
            for number, fault in enumerate(self.plan, 1):
                print(f"{number} of {len(self.plan)}: {fault}", flush=True)
                began = time.monotonic()
                self.feed()
                time.sleep(self.chance.uniform(0, 0.08))  # a batch takes about as long to pass both stages
                getattr(self, fault)()
                self.site.await_matching()  # so that the next fault finds work going on
                self.inflicted[fault] += 1
                self.seconds[fault] += time.monotonic() - began

    def feed(self, **options):
        self._send(self.hours.pop(0), **options)

    def await_results(self):
        """Insist on the matches and digests of a replay of all that was sent, and on no rejection but the poison's."""
        got = self.site.await_results(self.site.replay(self.sent), routes=[ROUTE])
        self._await_notifications(got)
        eventually(lambda: len(self._rejected()) >= self.poisoned, "the rejections")
        assert len(self._rejected()) == self.poisoned
        assert self._total("filterd_expired_records_total") == 0
        self.editor.await_results(self.sent)
        return got

    def kill(self):
        self._replace(self.chance.choice(self.running))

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
        for place in self.chance.choice(([0], [1], [0, 1])):
            self.editor.replace_console(place)
        self.editor.await_progress()

    def lose_archive(self):
        self.editor.await_progress()
        self.editor.replace_console(self.chance.randrange(2), without_archive=True)
        self.editor.await_progress()

    def kill_while_joining(self):
        replica = self.site.start()
        eventually(lambda: replica.events("model loaded"), "the start")
        self.feed()
        time.sleep(self.chance.uniform(0, 1))
        replica.kill()

    def leave_and_join(self):
        self._take_one().stop()
        self.feed()
        self._join()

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

    def kill_broker(self):
        broker = self._any_broker()
        broker.kill()
        self._go_on_without_a_broker()
        broker.start()
        self.site.await_replication()

    def kill_all_brokers(self):
        for broker in self.kafka.brokers.values():
            broker.kill()
        self.kafka.start()
        self.site.await_replication()

    def freeze_broker(self):
        """Hold a broker still, for a moment or until the deployment has gone on without it."""
        broker = self._any_broker()
        broker.freeze()
        if self.chance.random() < 0.25:
            time.sleep(self.chance.uniform(0.1, self.kafka.SECONDS_TO_FENCE))
        else:
            self._go_on_without_a_broker()
        broker.thaw()
        self.site.await_replication()

    def dead_route(self):
        """Freeze the route's only broker until results wait for it. Sometimes kill the replica that knows of them."""
        broker = self.kafka.brokers[BROKER_OF_ROUTE]
        broker.freeze()
        self._go_on_without_a_broker()
        self._feed_until(lambda: self._total("filterd_deferred_results"), "deferred results")
        published = self.site.count("matches")
        self._feed_until(lambda: self.site.count("matches") > published, "the other profiles' matches")
        if self.chance.random() < 0.3:
            self._replace(max(self.running, key=lambda replica: replica.metric("filterd_deferred_results")))
        broker.thaw()
        self.site.await_replication()

    def passing_errors(self):
        """Answer the next few writes with an error that passes."""
        code, answered = self.chance.choice(PASSING_ERRORS), []

        def error_for(topics):
            answered.extend(topics)
            # Every other write to an internal topic goes through, so that there are results to write.
            return code if not any(".internal." in topic for topic in topics) or len(answered) % 2 else None

        for link in self.kafka.links:
            link.error_for = error_for
        self._feed_until(lambda: answered.count(self.site.topic("matches")) > 1, "a retry")
        for link in self.kafka.links:
            link.error_for = None

    def quota(self):
        before = self._total("filterd_stage_seconds_total", stage="throttled")
        with self.site.producer_quota(20_000):
            self._feed_until(lambda: self._total("filterd_stage_seconds_total", stage="throttled") > before, "a pause")

    def add_partitions(self):
        count = len(self.site.partitions("documents")) + 1
        self.site.administer("create_partitions", {self.site.topic("documents"): count})
        self.site.await_replication()
        eventually(lambda: len(self.site.partitions("documents")) == count, "the partition")
        self._renew_senders()

    def refuse_output(self):
        before = self._total("filterd_restarts_total", stage="route")
        self.site.configure("matches", {"max.message.bytes": "100"})
        self._feed_until(lambda: self._total("filterd_restarts_total", stage="route") > before, "a refusal")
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
        self._replace(eventually(owners, "the webhook's replica")[0])
        del self.receiver.answers["matches"]

    def poison(self):
        self.site.send([value and value + b" " * self.poisoned for value in POISON], partition=0)
        self.poisoned += len(POISON) - 1  # a tombstone is skipped

    def compress(self):
        for codec in CODECS:
            with KafkaProducer(
                bootstrap_servers=self.kafka.addresses, compression_type=codec, linger_ms=50
            ) as producer:
                self.feed(producer=producer)

    def abort(self):
        """Abort stories that would match, between committed ones."""
        ghosts = [one | {"id": f"aborted-{one['id']}"} for one in self.hours[0]]
        with KafkaProducer(bootstrap_servers=self.kafka.addresses, transactional_id=self.site.prefix) as producer:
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
        for link in self.kafka.links:
            link.rate = 400_000
        self._send([{"id": f"filler-{len(self.sent)}", "text": "." * 400_000 * (REQUEST_TIMEOUT + 1)}])
        self.feed()
        self.site.await_matching()
        for link in self.kafka.links:
            link.mend()

    def cut_links(self):
        """Lose every packet to one broker or to all, for less or for more than the timeouts. The cluster is well."""
        links = self.chance.sample(self.kafka.links, self.chance.choice((1, 1, 3)))
        for link in links:
            link.cut()
        self.feed()
        time.sleep(self.chance.choice((0.5, 1.5)) * REQUEST_TIMEOUT)
        for link in links:
            link.mend()

    def reset_links(self):
        for _ in range(3):
            for link in self.kafka.links:
                link.reset()
            time.sleep(self.chance.uniform(0, 0.2))

    def undated(self):
        """An undated story takes the date of the one before it in its partition, so send the two together."""
        undated = story(f"undated-{len(self.sent)}", "grain", "oil")
        self._send([*self.hours.pop(0), undated], partition=self._any_partition())

    def tombstones(self):
        """Keep one partition busy with nothing but tombstones, until the others' hour has its digests."""
        start = self.hours[0][0]["timestamp"][:13]
        self.feed(partition=0)

        def has_digests():
            self.site.publish(self._feeder, [None] * 5, 1)
            return any(digest["window_start"].startswith(start) for digest in self.site.read("digests", last=20))

        eventually(has_digests, "digests despite the tombstones")

    def recreate_topic(self):
        """Unread documents would go with the topic, so wait for them. The new one soon passes the old offsets."""
        self.site.await_matching()
        longest = max(self.site.cluster.ends(self.site.partitions("documents")).values())
        self.site.delete("documents")
        self._renew_senders()
        self.feed(partition=self._any_partition())
        self.site.publish(self._feeder, [None] * longest, 0)
        self.site.await_replication()

    def _send(self, stories, producer=None, partition=None):
        if producer:
            self.site.send(stories, producer=producer)
        else:
            self.site.publish(self._feeder, stories, partition)
        self.sent += stories

    def _renew_senders(self):
        """They keep to the partitions that they have seen."""
        self.site.close_producer()
        self.site.create("documents")
        self._feeder = self.site.topics.publisher()

    def _feed_until(self, condition, what):
        """Send an hour each second. Each goes to one partition, so it arrives at once even if a broker is away."""
        fed_at = 0.0

        def is_met():
            nonlocal fed_at
            if time.monotonic() > fed_at + 1:
                self.feed(partition=self._any_partition())
                fed_at = time.monotonic()
            return condition()

        eventually(is_met, what)

    def _go_on_without_a_broker(self):
        self.feed(partition=self._any_partition())
        self.site.await_matching()

    def _replace(self, replica):
        self.running.remove(replica)
        replica.kill()
        self.feed(partition=self._any_partition())
        self._join()

    def _join(self):
        self.running.append(self.site.start().wait_ready())

    def _any_broker(self):
        return self.chance.choice(list(self.kafka.brokers.values()))

    def _any_partition(self):
        return self.chance.randrange(100)  # it is taken modulo their number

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

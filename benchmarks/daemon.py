"""The daemon on a real broker: its speed beside the last release and the peers, its latency, and idling.

python -m benchmarks.daemon [--documents N] [--rounds N]
"""

import argparse
import itertools
import os
import random
import statistics
import tempfile
import time
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.builds import CURRENT, RELEASE
from benchmarks.peers.throughput import reuters_peers
from benchmarks.prepared import records, trained
from filterd.core.memory import collection_paused
from filterd.kafka.structs import Outgoing
from tests.kafka.broker import Broker
from tests.service.harness import Deployment, eventually

DOCUMENTS = 100_000
ROUNDS = 3
_WARM_UP = 10_000
_LATENCY_SECONDS = 20
_SENDING_SECONDS = 0.01
_LONE_DOCUMENTS_A_SECOND = 5
_IDLE_SECONDS = 30


def read_reuters(name):
    return records("reuters", name)


def endless(stories, first_pass=0):
    """Yield the stories over and over as JSON, with new ids, dated a second apart.

    After the first pass their words are shuffled, or the stream would be nothing but near-duplicates.
    """
    first, chance = datetime(2020, 1, 1, tzinfo=UTC), random.Random(first_pass)
    for number in itertools.count(first_pass * len(stories)):
        story = stories[number % len(stories)] | {"id": str(number), "timestamp": first + timedelta(seconds=number)}
        if number >= len(stories):
            words = story["text"].split(" ")
            chance.shuffle(words)
            story["text"] = " ".join(words)
        yield msgspec.json.encode(story)


class Site(Deployment):
    """A deployment of one build, with default settings. Its model is 90 profiles trained on Reuters, or one given."""

    def __init__(self, build, broker, folder, model=None, **settings):
        super().__init__(broker.address, model or trained("reuters", build), folder, **settings)
        self.build = build

    def environment(self, **settings):
        return super().environment(**settings) | self.build.environment


@contextmanager
def own_broker():
    with tempfile.TemporaryDirectory() as folder, Broker(folder, quick_start=False) as broker:
        yield broker, folder


@contextmanager
def reuters_site():
    with own_broker() as (broker, folder), Site(CURRENT, broker, folder) as site:
        yield site


@contextmanager
def both_builds():
    """Yield a site of each build on one broker, with a replica that is ready."""
    with own_broker() as place, Site(CURRENT, *place) as site, Site(RELEASE, *place) as released:
        for own in (site, released):
            own.start().wait_ready()
        yield site, released


def load(site, values, producer=None):
    producer, topic, partitions = producer or site.producer, site.topic("documents"), site.create("documents")
    for number, value in enumerate(values):
        producer.send(topic, value, partition=number % partitions)
        if number % 2000 == 1999:
            producer.flush()
    producer.flush()


def cpu_seconds(replica):
    user, system = Path(f"/proc/{replica.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def work_off(site, replica, values, meanwhile=None):
    """Give the daemon a backlog all at once. Return the CPU and wall seconds until it has delivered the last match.

    `meanwhile` is a context that lasts while the daemon matches.
    """
    options = {"transactional_id": site.prefix, "transaction_timeout_ms": 600_000, "linger_ms": 100}
    with KafkaProducer(bootstrap_servers=site.settings["brokers"], batch_size=256 << 10, **options) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        load(site, values, producer)
        goal = _committed(site, "match") + len(values)
        cpu, began = cpu_seconds(replica), time.perf_counter()
        producer.commit_transaction()
    # The broker is asked, and not /metrics, whose cost would count against the daemon.
    with meanwhile or nullcontext():
        eventually(lambda: _committed(site, "match") >= goal, "the match stage", 3600)
    forwarded, delivered = site.count("internal.candidates"), -1
    while delivered < 0 or _committed(site, "route") < forwarded:
        if delivered < (delivered := site.count("matches")):
            ended = time.perf_counter()
        time.sleep(0.1)
    return cpu_seconds(replica) - cpu, ended - began


def _committed(site, stage):
    return sum(site.committed(stage).values())


def peer_cpu_seconds(site, peer, starts, count):
    """The loop that one would write by hand. Its producer batches as generously as the daemon's does."""
    brokers, output = site.settings["brokers"], site.topic("peer")
    site.create("peer")
    starts = {TopicPartition(*partition): offset for partition, offset in starts.items()}
    consumer = KafkaConsumer(bootstrap_servers=brokers, group_id=output, enable_auto_commit=False)
    with consumer, KafkaProducer(bootstrap_servers=brokers, batch_size=256 << 10, linger_ms=20) as producer:
        consumer.assign(list(starts))
        for partition, offset in starts.items():
            consumer.seek(partition, offset)
        done, began = 0, time.process_time()
        while done < count:
            values = [record.value for polled in consumer.poll(500, 1000).values() for record in polled]
            if values:
                for match in peer.match(values):
                    producer.send(output, match)
                producer.flush()
                consumer.commit()
                done += len(values)
        return time.process_time() - began


def latencies(site, stream, rate):
    """Send at a steady rate. Return the seconds from when each document is due to the broker's storing of its matches.

    filterd's publisher sends them, as KafkaProducer would take a whole core from the broker and the daemon.
    """
    site.configure("matches", {"message.timestamp.type": "LogAppendTime"})
    values = list(itertools.islice(stream, int(rate * _LATENCY_SECONDS)))
    ids = [msgspec.json.decode(value)["id"] for value in values]
    records = [Outgoing(site.topic("documents"), number, None, value) for number, value in enumerate(values)]
    publisher, sent = site.topics.publisher(), 0
    with collection_paused():
        began = time.time()
        while sent < len(records):
            time.sleep(_SENDING_SECONDS)
            due = int((time.time() - began) * rate) + 1  # the first is due at once
            publisher.publish(records[sent:due])
            sent = due
    achieved = len(values) / (time.time() - began)
    sent_at = {doc_id: began + number / rate for number, doc_id in enumerate(ids)}
    time.sleep(3)
    stored = ((msgspec.json.decode(record.value)["doc_id"], record.timestamp) for record in site.raw("matches"))
    return achieved, [at / 1000 - sent_at[doc_id] for doc_id, at in stored if doc_id in sent_at]


def throughput(site, released, stream, count, rounds):
    """Give both builds and each peer the same backlogs in turn. Return their median rates, and filterd's a second."""
    peers, warm_up = reuters_peers(), list(itertools.islice(stream, min(count, _WARM_UP)))
    for own in (site, released):
        work_off(own, own.replicas[0], warm_up)
    for peer in peers.values():
        peer.match(warm_up[:1000])
    rates, wall_rates = {name: [] for name in (CURRENT.name, RELEASE.name, *peers)}, []
    for _ in range(rounds):
        starts, matches = site.cluster.ends(site.partitions("documents")), site.count("matches")
        ours, wall = work_off(site, site.replicas[0], backlog := list(itertools.islice(stream, count)))
        matches = site.count("matches") - matches
        rates[CURRENT.name].append(count / ours)
        wall_rates.append(count / wall)
        print(
            f"filterd {count / ours:,.0f} documents per CPU second "
            f"({count / wall:,.0f} a second, {matches / count:.2f} matches each)"
        )
        others = {RELEASE.name: work_off(released, released.replicas[0], backlog)[0]}
        others |= {name: peer_cpu_seconds(site, peer, starts, count) for name, peer in peers.items()}
        for name, theirs in others.items():
            rates[name].append(count / theirs)
            print(f"  {name} {count / theirs:,.0f}; ratio {theirs / ours:.2f}", flush=True)
    for name in (RELEASE.name, *peers):
        print(f"median ratio to {name} {np.median(np.divide(rates[CURRENT.name], rates[name])):.2f}")
    return {name: statistics.median(own) for name, own in rates.items()}, statistics.median(wall_rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=DOCUMENTS)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    options = parser.parse_args()
    stream = endless(read_reuters("all"))
    with both_builds() as (site, released):
        _, full_load = throughput(site, released, stream, options.documents, options.rounds)
        released.replicas[0].stop()
        replica = site.replicas[0]
        scored = replica.metric("filterd_documents_total")
        steps = [sample for sample in replica.samples() if sample.name == "filterd_stage_seconds_total"]
        print("wall µs a document:", ", ".join(f"{s.labels['stage']} {s.value / scored * 1e6:.1f}" for s in steps))

        for wanted in (full_load / 2, full_load / 4, _LONE_DOCUMENTS_A_SECOND):
            rate, delays = latencies(site, stream, wanted)
            median, p99, worst = np.percentile(delays, [50, 99, 100]) * 1000
            print(f"at {rate:,.0f} a second: median {median:.0f} ms, 99% within {p99:.0f} ms, worst {worst:.0f} ms")

        time.sleep(12)  # for the last digests
        cpu = cpu_seconds(replica)
        time.sleep(_IDLE_SECONDS)
        print(f"idle: {(cpu_seconds(replica) - cpu) / _IDLE_SECONDS:.1%} of a core")


if __name__ == "__main__":
    main()

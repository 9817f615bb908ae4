"""Real `filterd run` processes on a broker, driven as a user would drive them. Tests and benchmarks share this."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid
import zlib
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.protocol.admin import AlterClientQuotasRequest
from prometheus_client.parser import text_string_to_metric_families

from filterd.kafka.cluster import Cluster
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import MAX_RECORD_BYTES, Outgoing
from filterd.service import wire
from filterd.service.settings import DaemonSettings
from filterd.service.stages.route import format_1
from filterd.service.topics import Topics
from tests.service.forking import ForkedProcess, run_forked

FILTERD = [sys.executable, "-m", "filterd"]
QUICK = {"idle": "1s", "session_timeout": "3s", "checkpoint_interval": "0.5s", "partitions": 4, "route_partitions": 2}
PATIENCE = int(os.environ.get("FILTERD_TEST_PATIENCE", 120))  # seconds to wait for what should come at once

_for_routing = msgspec.msgpack.Decoder(wire.Forwarded | wire.Reports | wire.Deferred | format_1.LegacyForwarded)
_loopback = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(condition, what, seconds=PATIENCE):
    """Wait for a condition to return something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return result


def filterd(*arguments, environment=os.environ, status=0, forked=False):
    if forked:
        done = run_forked(arguments, environment, timeout=3 * PATIENCE)
    else:
        command = [*FILTERD, *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=3 * PATIENCE)
    assert done.returncode == status, done.stderr
    return done


def json_lines(text):
    return [json.loads(line) for line in text.split("\n") if line]


def write_documents(path, documents):
    Path(path).write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


class Replica:
    """A process of a deployment, with which it ends. A setting of None is left out."""

    def __init__(self, site, command="run", **settings):
        self.log = site.folder / f"{site.prefix}-{len(site.replicas)}.log"
        arguments, environment = [command, *([site.model] if site.model else [])], site.environment(**settings)
        if site.forked:
            self.process = ForkedProcess(arguments, environment, self.log, self.log)
        else:
            with self.log.open("w") as output:
                self.process = subprocess.Popen([*FILTERD, *arguments], env=environment, stdout=output, stderr=output)
        site.replicas.append(self)

    def events(self, name):
        whole_lines = self.log.read_text().rpartition("\n")[0].splitlines()
        return [event for line in whole_lines if line[:1] == "{" and (event := json.loads(line))["event"] == name]

    @cached_property
    def url(self):
        return "http://" + eventually(lambda: self._alive() and self.events("starting"), "a port")[0]["listen"]

    def get(self, path):
        try:
            with _loopback.open(self.url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            time.sleep(1)
            self._alive()  # its log says more than the socket does
            raise

    def samples(self):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """Sum the series of a metric that have these labels."""
        self._alive()
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def wait_ready(self):
        eventually(lambda: self._alive() and self.get("/readyz")[0] == 200, "readiness", 3 * PATIENCE)
        return self

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def _alive(self):
        assert self.process.poll() is None, f"the daemon exited:\n{self.log.read_text()}"
        return True


class Deployment:
    """Replicas that share a new prefix. Leaving it kills them. `settings` become FILTERD_* variables.

    With `forked`, its replicas and commands start several times sooner: see forking.py.
    """

    def __init__(self, address, model, folder, *, forked=False, **settings):
        self.model, self.folder, self.forked = model, Path(folder), forked
        self.prefix = settings.get("prefix") or f"t{uuid.uuid4().hex[:8]}"
        self.settings = {"brokers": address, "prefix": self.prefix, "listen": "127.0.0.1:0", **settings}
        self.replicas, self._clients = [], ExitStack()
        layout = {name: settings[name] for name in ("partitions", "route_partitions") if name in settings}
        client = DaemonSettings(brokers=tuple(address.split(",")), prefix=self.prefix, connect_timeout=60, **layout)
        self.cluster = self._clients.enter_context(Cluster(client, "harness"))  # outside the deployment's quota
        self.topics = Topics(self.cluster, client)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for replica in self.replicas:
            replica.kill()
        self._clients.close()

    def environment(self, **settings):
        given = {key: value for key, value in (self.settings | settings).items() if value is not None}
        variables = {f"FILTERD_{key.upper()}": str(value) for key, value in given.items()}
        return os.environ | {"XDG_STATE_HOME": str(self.folder / "state")} | variables

    def start(self, **settings):
        return Replica(self, **settings)

    def start_sharing(self, count):
        """Start replicas, and wait until each has its share of the documents and of the candidates."""
        replicas = [self.start() for _ in range(count)]
        for replica in replicas:
            replica.wait_ready()
        for stage, topic in {"match": "documents", "route": "internal.candidates"}.items():
            total = len(self.partitions(topic))

            def shared(stage=stage, total=total):
                shares = [replica.metric("filterd_assigned_partitions", stage=stage) for replica in replicas]
                return all(shares) and sum(shares) == total

            eventually(shared, f"the {stage} partitions to be shared")
        return replicas

    def cli(self, *arguments, status=0, **settings):
        return filterd(*arguments, environment=self.environment(**settings), status=status, forked=self.forked)

    def topic(self, name):
        return f"{self.prefix}.{name}"

    def partitions(self, name):
        return self.cluster.partitions([self.topic(name)])

    def administer(self, request, *arguments, **options):
        """Call the admin client, again if brokers have come or gone."""
        return self.cluster._ask(request, *arguments, **options)

    def create(self, name):
        return len(self.topics.require([self.topic(name)], "WRITE")[self.topic(name)].leaders)

    def create_on(self, broker, *names):
        """Create topics whose only replica is on one broker."""
        layout = {"assignments": {0: [broker], 1: [broker]}, "configs": {"min.insync.replicas": "1"}}
        self.administer("create_topics", dict.fromkeys(map(self.topic, names), layout))

    def await_replication(self):
        """Wait until every replica of every partition in the cluster is in sync, so that a broker can be spared."""

        def is_in_sync():
            partitions = [part for topic in self.administer("describe_topics") for part in topic["partitions"]]
            return all(
                one["leader_id"] > 0 and len(one["isr_nodes"]) == len(one["replica_nodes"]) for one in partitions
            )

        eventually(is_in_sync, "the brokers to catch up")

    @contextmanager
    def producer_quota(self, bytes_a_second, client_id=None):
        """Limit what the deployment's processes, or another client, may write to each broker."""
        entry, client = AlterClientQuotasRequest.EntryData, self.cluster.open_client()

        def alter(remove):
            entity = entry.EntityData(entity_type="client-id", entity_name=client_id or self.prefix)
            change = entry.OpData(key="producer_byte_rate", value=float(bytes_a_second), remove=remove)
            future = client.send(None, AlterClientQuotasRequest(entries=[entry(entity=[entity], ops=[change])]))
            client.poll(future=future)
            assert future.value.entries[0].error_code == 0

        alter(remove=False)
        try:
            yield
        finally:
            alter(remove=True)

    def delete(self, name):
        """Wait for the topic's id to go. Its name may be back at once, since a replica creates what it misses."""
        topic = self.topic(name)

        def ids():
            return [found.id for found in self.cluster.describe([topic]).values()]

        old = ids()
        self.close_producer()
        self.administer("delete_topics", [topic])
        eventually(lambda: ids() != old, "the deletion")

    def expire(self, name, offsets=None):
        """Delete a topic's records before the given offset of each partition, or all of them."""
        ends = {part.partition: end for part, end in self.cluster.high_watermarks(self.partitions(name)).items()}
        self.cluster.admin.delete_records(
            {TopicPartition(self.topic(name), n): at for n, at in (offsets or ends).items()}
        )

    def committed(self, stage):
        return {partition: commit.offset for partition, commit in self.cluster.commits(self.topic(stage)).items()}

    def await_matching(self):
        """Wait until the match stage has committed every document."""
        partitions = self.partitions("documents")
        eventually(lambda: self.committed("match") == self.cluster.ends(partitions), "the documents to be matched")

    def await_routing(self):
        """Wait until every document's matches are published, and return them."""
        self.await_matching()
        records = [wire.unpack(record.value, _for_routing) for record in self.raw("internal.candidates")]
        forwarded = [record.candidates.unpacked() for record in records if isinstance(record, wire.Forwarded)]
        due = {match.id for candidates in forwarded for match in candidates.matches()}
        eventually(lambda: due <= {match["id"] for match in self.read("matches")}, "the matches")
        return self.read("matches")

    def configure(self, name, configs):
        self.administer("alter_configs", [ConfigResource("TOPIC", self.topic(name), configs)], raise_on_unknown=False)

    @cached_property
    def producer(self):
        options = {"batch_size": 256 << 10, "linger_ms": 100, "max_request_size": MAX_RECORD_BYTES}
        brokers = list(self.cluster.settings.brokers)
        producer = KafkaProducer(bootstrap_servers=brokers, reconnect_backoff_max_ms=500, **options)
        return self._clients.enter_context(producer)

    def close_producer(self):
        """It keeps to the partitions that it has seen, and has the broker create any topic of its own that is gone."""
        if producer := vars(self).pop("producer", None):
            producer.close()

    def send(self, records, topic="documents", producer=None, **options):
        """Send mappings as JSON, and bytes or None as they are. Return where each went."""
        producer, count, futures = producer or self.producer, self.create(topic), []
        for record in records:
            value = msgspec.json.encode(record) if isinstance(record, dict) else record
            key = str(record.get("id")).encode() if isinstance(record, dict) else b"key"
            place = {"partition": zlib.crc32(key) % count} | options
            futures.append(producer.send(self.topic(topic), value, key, **place))
        producer.flush(PATIENCE)
        return [future.get(PATIENCE) for future in futures]

    def publish(self, publisher, stories, partition=None):
        """Send stories or tombstones with filterd's own publisher: kafka-python's waits long for a frozen broker."""
        records = []
        for one in stories:
            key, value = (one["id"].encode(), msgspec.json.encode(one)) if one else (b"key", None)
            shard = zlib.crc32(key) if partition is None else partition
            records.append(Outgoing(self.topic("documents"), shard, key, value))
        publisher.publish(records)

    @cached_property
    def _reader(self):
        return PartitionReader(self.cluster)

    def raw(self, name, last=None):
        """Return a topic's records, or the last of each partition."""
        ends = self.cluster.ends(self.partitions(name)).items()
        return [one for part, end in ends for one in self._reader.read(part, max(end - (last or end), 0), end)]

    def read(self, name, last=None):
        return [wire.decode_public(record.value) for record in self.raw(name, last)]

    def count(self, name):
        return sum(self.cluster.ends(self.partitions(name)).values())

    def await_records(self, name, count):
        eventually(lambda: self.count(name) >= count, f"{count} records in {name}")
        return self.read(name)

    def replay(self, documents):
        """Return what `filterd replay` makes of these documents."""
        return Results.of_replay(self.model, write_documents(self.folder / f"{self.prefix}.jsonl", documents))

    def await_results(self, expected, seconds=PATIENCE, routes=()):
        """Wait for as many matches and digests as a replay gave, and insist that they are the same."""
        topics = ["matches", *routes], ["digests", *(f"{route}.digests" for route in routes)]

        def arrived():
            matches, digests = (sum(map(self.count, names)) for names in topics)
            if matches < len(expected.matches) or digests < len(expected.digests):
                return False
            self.got = Results(*([result for name in names for result in self.read(name)] for names in topics))
            return self.got.ranked() >= expected.ranked() and len(self.got.matches) >= len(expected.matches)

        eventually(arrived, "the matches and digests", seconds)
        assert self.got.matches == expected.matches
        assert self.got.digests == expected.digests
        return self.got


class Results:
    """Matches and digests by id, without what rightly differs from a replay. A repeat must equal its first copy."""

    def __init__(self, matches, digests):
        self.matches = _by_id([_without(match, "source", "duplicate_of", "updates") for match in matches])
        self.digests = _by_id(
            [digest | {"results": [_without(result, "source") for result in digest["results"]]} for digest in digests]
        )
        self.repeats = len(matches) + len(digests) - len(self.matches) - len(self.digests)

    @classmethod
    def of_replay(cls, model, documents):
        outputs = [filterd("replay", model, documents, "--format", form).stdout for form in ("matches", "digests")]
        return cls(*map(json_lines, outputs))

    def ranked(self):
        return sum(digest["total"] for digest in self.digests.values())


def _without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def _by_id(records):
    first = {}
    for record in records:
        assert first.setdefault(record["id"], record) == record
    return first

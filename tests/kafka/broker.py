"""A real, throwaway Apache Kafka broker on loopback, with its jars from Maven Central.

`python -m tests.kafka.broker` runs one in the foreground on KAFKA_PORT; with `--fetch` it only downloads the jars.
"""

import argparse
import base64
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.kafka.link import Link

VERSION = "4.3.2"
OLDEST_JAVA = 17
JARS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "filterd" / f"kafka-{VERSION}"

_QUIET = [  # but for the line that says that it has started
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
]
_POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>filterd</groupId><artifactId>test-broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
"""


class Unavailable(Exception):
    """This machine cannot run the broker. The message says what is missing."""


def java():
    if not (path := shutil.which("java")):
        raise Unavailable(f"Kafka needs Java {OLDEST_JAVA} or later (Debian: apt install default-jre-headless)")
    banner = subprocess.run([path, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if not version or int(version[1]) < OLDEST_JAVA:
        raise Unavailable(f"Kafka needs Java {OLDEST_JAVA} or later, but {path} says: {banner.strip()[:200]}")
    return path


def fetch():
    """Download the jars, once."""
    java()
    if JARS.is_dir():
        return
    if not (maven := shutil.which("mvn")):
        raise Unavailable("fetching Kafka's jars needs Maven (Debian: apt install maven)")
    print(f"Fetching Kafka {VERSION} into {JARS}", file=sys.stderr)
    JARS.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as folder:
        Path(folder, "pom.xml").write_text(_POM)
        command = [maven, "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=jars"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"Maven could not fetch Kafka {VERSION}:\n{(done.stdout + done.stderr)[-2000:]}")
        if not JARS.is_dir():
            Path(folder, "jars").rename(JARS)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Broker:
    """One node that is both broker and controller. It keeps its data in `folder` from one `start` to the next.

    `listeners` maps the names of further listeners to their security protocols; their ports are in `ports`. Clients
    that connect to `link.address` stay on that link, which a test can slow down or cut.
    """

    def __init__(self, folder, port=None, *, listeners=None, properties=None, format_options=(), quick_start=True):
        self.folder = Path(folder)
        self.protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", "LINK": "PLAINTEXT", **(listeners or {})}
        self.ports = {name: free_port() for name in self.protocols} | ({"PLAINTEXT": port} if port else {})
        self.address = f"127.0.0.1:{self.ports['PLAINTEXT']}"
        self.link = Link(self.ports["LINK"])
        self.log = self.folder / "broker.log"
        self.process = None
        self._properties = properties or {}
        self._format_options = ["--standalone", *format_options]
        self._cluster = base64.urlsafe_b64encode(b"filterd" + uuid.uuid4().bytes[:9]).decode().rstrip("=")
        self._java_options = ["-Xmx1G", *(["-XX:TieredStopAtLevel=1"] if quick_start else [])]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.link.close()

    def start(self):
        fetch()
        run_java = [java(), "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true", *self._java_options]
        run_java += ["-cp", f"{JARS}/*{os.pathsep}{self.folder}"]
        config = self.folder / "server.properties"
        if not config.exists():
            self._format(run_java, config)
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*run_java, "kafka.Kafka", config], stdout=log, stderr=log, cwd=self.folder)
        try:
            self._await_start()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def start_empty(self):
        """Come back at the same address with no data, as a container without a volume does."""
        self.kill()
        shutil.rmtree(self.folder / "data")
        (self.folder / "server.properties").unlink()
        self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def _format(self, run_java, config):
        listeners = ",".join(f"{name}://127.0.0.1:{port}" for name, port in self.ports.items())
        properties = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "listeners": listeners,
            "advertised.listeners": listeners.replace(f"127.0.0.1:{self.ports['LINK']}", self.link.address),
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in self.protocols.items()),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.quorum.bootstrap.servers": f"127.0.0.1:{self.ports['CONTROLLER']}",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 2,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # After a kill, the node cannot register again until its old session has run out.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "quota.window.num": 2,  # so that a quota's pauses are short
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.index.size.max.bytes": 1 << 20,
        } | self._properties
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items() if value is not None))
        command = ["kafka.tools.StorageTool", "format", "-t", self._cluster, "-c", config]
        done = subprocess.run([*run_java, *command, *self._format_options], capture_output=True, text=True)
        if done.returncode:
            raise Unavailable(f"Kafka could not format {self.folder}:\n{(done.stdout + done.stderr)[-2000:]}")

    def _await_start(self):
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in (log := self.log.read_text(errors="replace")):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise Unavailable(f"Kafka did not start:\n{log[-3000:]}")
            time.sleep(0.1)


class ThreeBrokers:
    """A cluster that outlives any one of its nodes, and drops a silent one within about `SECONDS_TO_FENCE`.

    Each topic has three replicas unless it is created otherwise. `brokers` are by their ids, which are 1 to 3.
    """

    SECONDS_TO_FENCE = 1.5

    def __init__(self, folder, **properties):
        self.brokers = {number: Broker(Path(folder, f"broker-{number}")) for number in (1, 2, 3)}
        self.addresses = ",".join(broker.address for broker in self.brokers.values())
        self.links = [broker.link for broker in self.brokers.values()]
        self.link_addresses = ",".join(link.address for link in self.links)
        voters = ",".join(f"{number}@127.0.0.1:{one.ports['CONTROLLER']}" for number, one in self.brokers.items())
        shared = {
            "controller.quorum.voters": voters,
            "controller.quorum.bootstrap.servers": None,
            "initial.broker.registration.timeout.ms": 180_000,  # on a busy machine, elections can take long
            "num.network.threads": 1,
            "num.io.threads": 4,
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "offsets.topic.num.partitions": 3,
            "transaction.state.log.replication.factor": 3,
            "broker.session.timeout.ms": int(self.SECONDS_TO_FENCE * 1000),
            "broker.heartbeat.interval.ms": 300,
            "replica.fetch.backoff.ms": 100,
            "leader.imbalance.check.interval.seconds": 5,  # so that a broker that is back soon leads again
        }
        for number, broker in self.brokers.items():
            broker.folder.mkdir()
            broker._properties = shared | properties | {"node.id": number}
            broker._cluster, broker._format_options = self.brokers[1]._cluster, []
            broker._java_options += ["-Xmx300M", "-XX:-UsePerfData", *_QUIET]

    def start(self):
        fetch()
        with ThreadPoolExecutor(len(self.brokers)) as pool:  # none is ready without a quorum
            list(pool.map(Broker.start, self.brokers.values()))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for broker in self.brokers.values():
            broker.__exit__()


def _serve(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise Unavailable(f"cannot listen on port {port}: {os.strerror(error.errno)}; set KAFKA_PORT") from None
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    with (
        tempfile.TemporaryDirectory(prefix="filterd-kafka-") as folder,
        Broker(folder, port, quick_start=False) as broker,
    ):
        print(f"Kafka {VERSION} is ready on {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        broker.process.wait()
        raise Unavailable(f"Kafka stopped:\n{broker.log.read_text(errors='replace')[-3000:]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fetch", action="store_true", help="only download the jars")
    only_fetch = parser.parse_args().fetch
    port = os.environ.get("KAFKA_PORT") or "9092"
    try:
        if not port.isdecimal() or not 0 < int(port) < 65536:
            raise Unavailable(f"KAFKA_PORT must be a number from 1 to 65535, not {port!r}")
        fetch()
        if not only_fetch:
            _serve(int(port))
    except Unavailable as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()

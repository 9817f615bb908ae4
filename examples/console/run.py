"""`make console`: a throwaway broker, the daemon and the console on loopback, fed with invented stories.

CONSOLE_PORT is the console's port (8470), or 0 for any that is free. Of the FILTERD_* variables, only FILTERD_ENCODER
and FILTERD_CONSOLE_TOKEN are used, so that the demo cannot reach a real deployment.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from zlib import crc32

from examples.console.stories import Newsroom
from filterd.core.errors import FilterdError
from filterd.kafka.structs import Outgoing
from filterd.service.settings import DeploymentSettings
from filterd.service.topics import Topics, connect
from tests.kafka.broker import Broker, Unavailable, free_port

LOGS = Path("build")
ARCHIVED_STORIES = 400
SECONDS_BETWEEN_STORIES = 1.2
STARTER_PROFILES = {
    "food-recalls": {"rule": "recall AND (food OR listeria OR salmonella OR peanuts)"},
    "space-flight": {"description": "Rocket launches, satellites and space missions"},
}

_SECONDS_TO_START = 600
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    """The demo cannot go on. The message says why."""


class Program(NamedTuple):
    name: str
    process: subprocess.Popen
    log: Path

    def failure(self, what: str) -> Failure:
        end = "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
        return Failure(f"{self.name} {what}. The end of {self.log}:\n{end}")


class Server(NamedTuple):
    port: int
    token: str = ""

    def status_of(self, method: str, path: str, body: dict | None = None, timeout: float = 2) -> int | None:
        """Return None if there is no answer."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=timeout)) as connection:
                connection.request(method, path, body and json.dumps(body), headers)
                return connection.getresponse().status
        except (OSError, HTTPException):
            return None


class Feed:
    def __init__(self, topics: Topics) -> None:
        self._topic, self._partitions = topics.names.documents, topics.settings.partitions
        self._publisher = topics.publisher()

    def send(self, stories: list[dict]) -> None:
        keyed = [(story["id"].encode(), json.dumps(story).encode()) for story in stories]
        records = [Outgoing(self._topic, crc32(key) % self._partitions, key, value) for key, value in keyed]
        for refusal in self._publisher.offer(records):
            raise Failure(f"Kafka refused a story: {refusal.reason}")


def console_port() -> int:
    port = os.environ.get("CONSOLE_PORT") or "8470"
    if not port.isdecimal() or int(port) > 65535:
        raise Failure(f"CONSOLE_PORT must be a number from 0 to 65535, not {port!r}")
    try:
        socket.create_server(("127.0.0.1", int(port))).close()
    except OSError as error:
        reason = os.strerror(error.errno)
        raise Failure(
            f"Cannot listen on port {port}: {reason}. For any free port: make console CONSOLE_PORT=0"
        ) from None
    return int(port)


@contextmanager
def started(command: str, port: int, settings: dict[str, str]) -> Iterator[Program]:
    """Run a command of filterd. It is killed at the end, as there is nothing to save."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("FILTERD_")}
    environment |= {f"FILTERD_{name.upper()}": value for name, value in settings.items()}
    arguments = [sys.executable, "-m", "filterd", command, "--listen", f"127.0.0.1:{port}", "--log-format", "text"]
    log = LOGS / f"console-demo-{command}.log"
    with (
        log.open("w") as output,
        subprocess.Popen(arguments, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output) as process,
    ):
        try:
            yield Program(f"`filterd {command}`", process, log)
        finally:
            process.kill()


def pause(seconds: float, programs: list[Program]) -> None:
    time.sleep(seconds)
    for program in programs:
        if (status := program.process.poll()) is not None:
            raise program.failure(f"stopped with status {status}")


def await_answer(server: Server, path: str, programs: list[Program]) -> None:
    deadline = time.monotonic() + _SECONDS_TO_START
    while server.status_of("GET", path) != HTTPStatus.OK:
        pause(0.2, programs)
        if time.monotonic() > deadline:
            raise programs[-1].failure(f"did not answer within {_SECONDS_TO_START} seconds")


def add_starter_profiles(console: Server) -> None:
    for name, keys in STARTER_PROFILES.items():
        for _ in range(30):
            status = console.status_of("PUT", f"/api/profiles/{quote(name)}", keys, _SECONDS_TO_START)
            if status not in (None, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS):
                break
            time.sleep(1)
        if status not in (HTTPStatus.OK, HTTPStatus.CREATED):
            tell(f"The starter profile {name} was not saved ({status or 'no answer'}). The demo goes on without it.")


def serve(stack: ExitStack) -> None:
    port = console_port()
    LOGS.mkdir(exist_ok=True)
    tell("Starting Kafka...")
    broker = stack.enter_context(Broker(stack.enter_context(tempfile.TemporaryDirectory(prefix="filterd-kafka-"))))
    programs = [Program("Kafka", broker.process, broker.log)]

    feed, newsroom = Feed(stack.enter_context(connect(DeploymentSettings(brokers=(broker.address,))))), Newsroom()
    feed.send(newsroom.archive(ARCHIVED_STORIES, timedelta(days=7), datetime.now(UTC)))

    tell(f"Starting the daemon and the console, with their logs in {LOGS}/console-demo-*.log...")
    # Given a token, the console prints none, so its log holds none.
    console = Server(port or free_port(), os.environ.get("FILTERD_CONSOLE_TOKEN") or secrets.token_urlsafe(24))
    shared = {"brokers": broker.address}
    for_console = {
        "console_token": console.token,
        "console_data": stack.enter_context(tempfile.TemporaryDirectory(prefix="filterd-archive-")),
        "encoder": os.environ.get("FILTERD_ENCODER", ""),
    }
    programs.append(stack.enter_context(started("console", console.port, shared | for_console)))
    await_answer(console, "/healthz", programs)
    tell("Training two profiles. The first time, this compiles kernels and fetches an encoder, which takes a while...")
    add_starter_profiles(console)  # before the daemon starts, so that the inbox has their matches of the past week
    daemon = Server(free_port())
    programs.append(stack.enter_context(started("run", daemon.port, shared)))
    await_answer(daemon, "/readyz", programs)

    print(f"Sign in at http://127.0.0.1:{console.port}/#token={quote(console.token, safe='')}", flush=True)
    tell(
        f"Invented stories keep arriving, through Kafka on {broker.address}. Ctrl-C stops it all and deletes the data."
    )
    while True:
        pause(SECONDS_BETWEEN_STORIES, programs)
        feed.send([newsroom.story(datetime.now(UTC))])


def tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def stop(*_: object) -> None:
    for number in _STOP_SIGNALS:  # a second one must not cut the tidying short
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def main() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, stop)
    try:
        with ExitStack() as stack:
            serve(stack)
    except (Failure, FilterdError, Unavailable) as error:
        tell(str(error))
        sys.exit(2)


if __name__ == "__main__":
    main()

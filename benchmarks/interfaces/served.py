"""The daemon and the console on a real broker.

For the daemon, a small input is a lone document, and a large one a backlog; both are in its CPU time. For the console
they are a deployment with one live profile and with 300, in the time that a request takes.
"""

import json
import statistics
import time
from collections.abc import Iterator

from benchmarks import processes
from benchmarks.builds import BUILDS, CURRENT
from benchmarks.console import seconds_of
from benchmarks.daemon import Site, cpu_seconds, own_broker, work_off
from benchmarks.interfaces.inputs import Costs, documents, model_of, written
from tests.service.console.client import Console
from tests.service.harness import eventually

BACKLOG = 30_000
LIVE_PROFILES = 300
_LONE_DOCUMENTS = 20
_TRIES = 7

_RUNS = {
    "`run`": {},
    "`run`, writing msgpack": {"encoding": "msgpack"},
    "`run`, with snippets": {"include": "snippet"},
}


def kafka_rows() -> Iterator[tuple[str, Costs]]:
    values = [json.dumps(record).encode() for record in documents(BACKLOG + 3000)]
    with own_broker() as place:
        for work, settings in _RUNS.items():
            costs = {}
            for build in BUILDS:
                with Site(build, *place, model=model_of(build), **settings) as site:
                    replica = site.start().wait_ready()
                    work_off(site, replica, values[BACKLOG:])
                    large = work_off(site, replica, values[:BACKLOG])[0] / BACKLOG
                    costs[build] = _lone_document(site, replica) if build == CURRENT else None, large
            yield work, costs
        yield "`send`", {build: _sending(build, place[0].address) for build in BUILDS}


def _lone_document(site, replica) -> float:
    began = cpu_seconds(replica)
    for number, record in enumerate(documents(_LONE_DOCUMENTS)):
        site.send([record | {"id": f"lone{number}"}])
        time.sleep(0.1)
    return (cpu_seconds(replica) - began) / _LONE_DOCUMENTS


def _sending(build, address) -> tuple[float, float]:
    few, _, many = (
        processes.filterd("send", written("plain.jsonl", count), "--brokers", address, build=build).cpu
        for count in (100, 100, 60_000)
    )
    return few, (many - few) / 60_000


def http_rows() -> Iterator[tuple[str, Costs]]:
    known = documents(3000)
    with own_broker() as place, Site(CURRENT, *place, model=model_of(CURRENT)) as site:
        work_off(site, site.start().wait_ready(), [json.dumps(record).encode() for record in known])
        console = Console(site).wait_ready()
        eventually(lambda: console.call("POST", "/api/preview", {"description": "Asthma"}).status == 200, "previews")
        calls = {
            "`PUT /api/profiles/NAME`": lambda n: console.put("edited", description=known[n]["title"]),
            "`GET /api/profiles`": lambda _: console.fetch("/api/profiles"),
            "`GET /api/matches`": lambda _: console.fetch("/api/matches"),
            "`POST /api/preview`": lambda n: console.call("POST", "/api/preview", {"description": known[n]["title"]}),
            "`POST /api/feedback`": lambda n: console.judge("edited", known[n], n % 2 == 0),
            "`GET /api/profiles/NAME/questions`": lambda _: console.fetch("/api/profiles/edited/questions"),
        }

        def medians() -> list[float]:
            return [statistics.median(seconds_of(call, n) for n in range(_TRIES)) for call in calls.values()]

        few = medians()
        for number in range(LIVE_PROFILES - 1):
            console.put(f"live{number}", description=known[100 + number]["title"])
        for work, small, large in zip(calls, few, medians(), strict=True):
            yield work, {CURRENT: (small, large)}

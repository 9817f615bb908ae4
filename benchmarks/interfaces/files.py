"""Commands on files. A small input costs the whole command; a large one is by document, without start-up."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks import processes
from benchmarks.builds import BUILDS, CURRENT
from benchmarks.interfaces.inputs import Costs, model_of, written
from benchmarks.prepared import scratch
from filterd import api

SMALL = 100
ROUNDS = 2


class Job(NamedTuple):
    command: str
    kind: str = "plain.jsonl"
    count: int = 60_000


_REPLAY = "replay MODEL DOCS"
JOBS = {
    "`replay`, JSON Lines": Job(_REPLAY),
    "the same, with a `url` each": Job(_REPLAY, "linked.jsonl"),
    "gzipped": Job(_REPLAY, "jsonl.gz"),
    "change events": Job(_REPLAY, "nested.jsonl"),
    "HTML paragraphs": Job(_REPLAY, "html.jsonl", 30_000),
    "a JSON array": Job(_REPLAY, "json", 30_000),
    "CSV": Job(_REPLAY, "csv", 30_000),
    "msgpack": Job(_REPLAY, "msgpack", 30_000),
    "Avro": Job(_REPLAY, "avro", 30_000),
    "TREC SGML": Job(_REPLAY, "sgml", 20_000),
    "a folder of text files": Job(_REPLAY, "folder", 10_000),
    "a mailbox": Job(_REPLAY, "mbox", 3000),
    "an RSS feed": Job(_REPLAY, "rss", 3000),
    "`--format digests`": Job(f"{_REPLAY} --format digests"),
    "`--format trec`": Job(f"{_REPLAY} --format trec", count=30_000),
    "`--readable`": Job(f"{_REPLAY} --readable", count=30_000),
    "`--include snippet`": Job(f"{_REPLAY} --include snippet", count=30_000),
    "`--include document`": Job(f"{_REPLAY} --include document", count=30_000),
    "`--jobs 2`": Job(f"{_REPLAY} --jobs 2"),
    "`explain`": Job("explain MODEL PROFILE DOCS", count=5000),
    "`backtest`": Job("backtest MODEL DOCS -o REPORT", count=20_000),
    "`phrases`": Job("phrases DOCS --min-support 50", count=5000),
}


def rows() -> Iterator[tuple[str, Costs]]:
    profile = api.load_model(model_of(CURRENT)).profiles[0].name
    for work, job in JOBS.items():
        seconds = {(build, count): [] for build in BUILDS for count in (SMALL, job.count)}
        for _ in range(ROUNDS):
            for build, count in seconds:
                names = {"MODEL": model_of(build), "DOCS": written(job.kind, count), "PROFILE": profile}
                arguments = [
                    (names | {"REPORT": scratch("report.html")}).get(word, word) for word in job.command.split()
                ]
                seconds[build, count].append(processes.filterd(*arguments, build=build).cpu)
        small, large = ({build: min(seconds[build, count]) for build in BUILDS} for count in (SMALL, job.count))
        yield work, {build: (small[build], (large[build] - small[build]) / (job.count - SMALL)) for build in BUILDS}

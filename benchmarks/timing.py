"""Timing rivals side by side."""

import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from filterd import api
from filterd.cli.reading import Reader
from filterd.offline.replay import replay

ROUNDS = 9

Rates = dict[str, float]
"""Documents a CPU second, by the name of what ran."""


def collect_garbage_as_replay_does() -> None:
    """The peers in this process run with it too."""
    gc.set_threshold(50_000)


def lines_in(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def replay_file(engine: api.Engine, path: Path) -> int:
    """Do what `filterd replay` does, but for writing. Return the number of matches."""
    count = 0
    for matches, _ in replay(engine, Reader().batches([path])):
        matches.json_texts()
        count += len(matches)
    return count


def compare(
    runs: dict[str, Callable[[], int | None]],
    documents: int,
    commands: dict[str, Callable[[], float]] | None = None,
    rounds: int = ROUNDS,
) -> Rates:
    """Warm each run up, take turns, and print median CPU time against the first. A run returns its matches, if any.

    Each of `commands` runs another process and returns its CPU seconds. They go first.
    """
    matches = {name: run() for name, run in runs.items()}
    for command in (commands or {}).values():
        command()
    gc.freeze()
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for name, command in (commands or {}).items():
            seconds[name].append(command())
        for name, run in runs.items():
            began = time.process_time()
            run()
            seconds[name].append(time.process_time() - began)
    rates = {name: documents / statistics.median(times) for name, times in seconds.items()}
    own = next(iter(rates.values()))
    for name, rate in rates.items():
        found = "" if matches.get(name) is None else f", {matches[name] / documents:.2f} matches a document"
        print(f"  {name:<24}{1e6 / rate:8.1f} µs, {rate:9,.0f} a CPU second, {own / rate:5.2f} times{found}")
    return rates

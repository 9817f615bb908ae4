"""Timing rivals side by side."""

import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import msgspec

from filterd import api
from filterd.cli.reading import Reader

ROUNDS = 5


def lines_in(path: Path) -> int:
    return path.read_bytes().count(b"\n")


def replay_file(engine: api.Engine, path: Path) -> int:
    """Do what `filterd replay` does, but for writing. Return the number of matches."""
    encode, count = msgspec.json.Encoder().encode_lines, 0
    for matches, _ in api.replay(engine, Reader().batches([path])):
        encode(matches)
        count += len(matches)
    return count


def compare(
    runs: dict[str, Callable[[], int | None]], documents: int, command: Callable[[], float] | None = None
) -> None:
    """Warm each run up, take turns, and print median CPU time against the first. A run returns its matches, if any.

    `command` runs another process and returns its CPU seconds. It goes first.
    """
    matches = {name: run() for name, run in runs.items()}
    gc.freeze()
    seconds: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        if command is not None:
            seconds["filterd replay"].append(command())
        for name, run in runs.items():
            began = time.process_time()
            run()
            seconds[name].append(time.process_time() - began)
    own = statistics.median(next(iter(seconds.values())))
    for name, times in seconds.items():
        each = statistics.median(times) / documents
        found = "" if matches.get(name) is None else f", {matches[name] / documents:.2f} matches a document"
        ratio = each * documents / own
        print(f"  {name:<24}{each * 1e6:8.1f} µs, {1 / each:9,.0f} a CPU second, {ratio:5.2f} times{found}")

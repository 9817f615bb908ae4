"""What only a whole process shows: start-up, peak memory, and the gain from more cores."""

import hashlib
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import msgspec

from benchmarks.builds import BUILDS, CURRENT, ROOT, Build

_COMMAND = [sys.executable, "-m", "filterd"]
# A child's peak memory starts at its parent's, so a small process stands between, and reports on its child.
_MEASURER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


class Usage(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def filterd(*arguments: object, output: Path = Path(os.devnull), build: Build = CURRENT) -> Usage:
    began = time.perf_counter()
    with output.open("wb") as sink:
        command = [sys.executable, "-c", _MEASURER, *_COMMAND, *map(str, arguments)]
        done = subprocess.run(command, stdout=sink, stderr=subprocess.PIPE, check=True, env=build.environment)
    cpu, kilobytes = done.stderr.split()
    return Usage(time.perf_counter() - began, float(cpu), int(kilobytes) / 1024)


def long_stream(stories: Path, count: int) -> Path:
    """Write the stories again and again, with new ids and their lines shuffled, so that few are repeats of others."""
    records, chance = [msgspec.json.decode(line) for line in stories.read_bytes().splitlines()], random.Random(0)
    path = stories.with_name(f"stream-{count}.jsonl")
    with path.open("wb") as stream:
        for number in range(count):
            record = records[number % len(records)]
            lines = record["text"].split("\n")
            chance.shuffle(lines)
            stream.write(msgspec.json.encode(record | {"id": str(number), "text": "\n".join(lines)}) + b"\n")
    return path


def replay_seconds(model: Path, stories: Path, *options: str, build: Build = CURRENT) -> float:
    """Return the CPU seconds of `filterd replay` over the stories, less its start-up."""
    lines, few = stories.read_bytes().splitlines(keepends=True), stories.with_name("few.jsonl")
    few.write_bytes(b"".join(lines[:100]))
    whole, start = (filterd("replay", model, path, *options, build=build).cpu for path in (stories, few))
    return (whole - start) * len(lines) / (len(lines) - 100)


def replays(model_of: Callable[[Build], Path], stories: Path) -> dict[str, Callable[[], float]]:
    """Return a run of each build's command, with a model that it has trained itself."""
    return {build.name: partial(replay_seconds, model_of(build), stories, build=build) for build in BUILDS}


def cores(model: Path, stories: Path) -> None:
    stream, short, jobs = long_stream(stories, 400_000), long_stream(stories, 1000), os.cpu_count()
    outputs, seconds = {count: stream.with_suffix(f".{count}.out") for count in (1, jobs)}, {1: [], jobs: []}
    for count, output in outputs.items():
        filterd("replay", model, stream, "--jobs", count, output=output)
    for _ in range(3):
        for count in seconds:
            whole, start = (filterd("replay", model, path, "--jobs", count).wall for path in (stream, short))
            seconds[count].append(whole - start)
    one, all_cores = (statistics.median(seconds[count]) for count in (1, jobs))
    same = len({hashlib.sha256(output.read_bytes()).digest() for output in outputs.values()}) == 1
    print(f"400,000 stories, start-up subtracted: one core {one:.1f} s, {jobs} cores {all_cores:.1f} s")
    print(f"  {one / all_cores:.2f} times as fast; the output is {'the same' if same else 'DIFFERENT'}")


def start_up(model: Path, stories: Path) -> None:
    for name, arguments in (("--help", ["--help"]), ("replay's first match", ["replay", model, stories])):
        seconds = []
        for _ in range(5):
            began = time.perf_counter()
            with subprocess.Popen([*_COMMAND, *arguments], stdout=subprocess.PIPE) as process:
                process.stdout.readline()
                seconds.append(time.perf_counter() - began)
                process.kill()
        print(f"{name}: {statistics.median(seconds):.2f} s")


def memory(model: Path, stories: Path) -> None:
    for count in (100_000, 1_000_000):
        stream = long_stream(stories, count)
        print(f"replay of {count:,} stories: {filterd('replay', model, stream).megabytes:.0f} MB at its peak")
        stream.unlink()


def lengths(model: Path, stories: Path) -> None:
    text = "\n\n".join(msgspec.json.decode(line)["text"] for line in stories.read_bytes().splitlines()) * 10
    counts, paths = {}, {0: long_stream(stories, 100)}
    for size in (150, 1500, 15_000, 150_000, 1_500_000, 15_000_000):  # the last, with its escapes, is near the limit
        paths[size], counts[size] = stories.with_name(f"long-{size}.jsonl"), min(len(text) // size, 200_000)
        records = [{"id": str(at), "text": text[at * size : (at + 1) * size]} for at in range(counts[size])]
        paths[size].write_bytes(msgspec.json.Encoder().encode_lines(records))
    rounds = [{size: filterd("replay", model, path).cpu for size, path in paths.items()} for _ in range(5)]
    least, before = {size: min(own[size] for own in rounds) for size in paths}, None
    for size, count in counts.items():
        each = (least[size] - least[0]) / count
        print(f"{size:,} characters: {each * 1e3:.4f} CPU ms", f"({each / before:.1f} times)" if before else "")
        before = each


def compiling() -> None:
    """Run the commands of `make demo` with an empty cache of kernels, and then with a full one."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        seconds = []
        for model in (Path(folder, "first.model"), Path(folder, "second.model")):
            replay = ["replay", model, ROOT / "examples/stream.jsonl", "--readable"]
            commands = ["train", ROOT / "profiles", "-o", model], replay, [*replay, "--format", "digests"]
            seconds.append(sum(filterd(*command).wall for command in commands))
    print(f"the demo takes {seconds[0]:.1f} s the first time, of which {seconds[0] - seconds[1]:.1f} s are compiling")

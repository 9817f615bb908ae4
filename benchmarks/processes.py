"""What only a whole process shows: start-up, peak memory, and the gain from more cores."""

import hashlib
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.builds import CURRENT, Build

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


def replay_seconds(model: Path, stories: Path) -> float:
    """Return the CPU seconds of `filterd replay` over the stories, less its start-up."""
    lines, few = stories.read_bytes().splitlines(keepends=True), stories.with_name("few.jsonl")
    few.write_bytes(b"".join(lines[:100]))
    return (filterd("replay", model, stories).cpu - filterd("replay", model, few).cpu) * len(lines) / (len(lines) - 100)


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
    texts = [msgspec.json.decode(line)["text"] for line in stories.read_bytes().splitlines()]
    start = filterd("replay", model, long_stream(stories, 1)).cpu
    for joined in (10, 100, 1000, 10_000):
        path, starts = stories.with_name("long.jsonl"), range(0, 200_000, joined)
        with path.open("wb") as stream:
            for first in starts:
                text = "\n\n".join(texts[at % len(texts)] for at in range(first, first + joined))
                stream.write(msgspec.json.encode({"text": text}) + b"\n")
        each = (filterd("replay", model, path).cpu - start) / len(starts)
        print(f"a document of {joined:,} stories: {each * 1e3:.2f} CPU ms")

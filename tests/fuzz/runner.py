"""Runs a target's cases in short streams, each in a process of its own and under limits.

A target is a function that makes one case from a `random.Random` and checks it. It fails by raising, crashing or
passing a limit. It may write files in the current folder, and should `note` its input before it uses it.
"""

import os
import random
import resource
import signal
import tempfile
import traceback
from pathlib import Path
from typing import NamedTuple

CASES_A_STREAM = 5
CPU_SECONDS = 10
WALL_SECONDS = 300  # for a stream that waits instead of spinning
MEMORY_BYTES = 3 << 30

ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}
"""For the process that forks: the buffers of idle threads would count against MEMORY_BYTES."""

_NOTE, _TRACEBACK = ".input", ".traceback"
_LONGEST_NOTE = 3000


class Stream(NamedTuple):
    seed: int
    cpu_seconds: float
    fault: str | None


def note(*values):
    """Keep a case's input in a file, where it outlives a crash."""
    Path(_NOTE).write_text(ascii(values)[:_LONGEST_NOTE])


def run_stream(target, seed, cpu_seconds=CPU_SECONDS):
    """Fork and run one stream. It starts from this process's state and leaves that alone, so a seed always repeats."""
    with tempfile.TemporaryDirectory() as folder:
        child = os.fork()
        if child == 0:
            _run_and_exit(target, seed, Path(folder), cpu_seconds)
        _, status, usage = os.wait4(child, 0)
        fault = _describe(os.waitstatus_to_exitcode(status), Path(folder)) if status else None
    return Stream(seed, usage.ru_utime + usage.ru_stime, fault)


def _run_and_exit(target, seed, folder, cpu_seconds):
    try:
        # These signals end the process at once. A Python handler would never run while a kernel spins.
        for number in (signal.SIGPROF, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.alarm(WALL_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        os.chdir(folder)
        chance = random.Random(seed)
        for _ in range(CASES_A_STREAM):
            target(chance)
        os._exit(0)
    except BaseException:
        (folder / _TRACEBACK).write_text(traceback.format_exc(), errors="backslashreplace")
    finally:
        os._exit(1)


def _describe(exit_code, folder):
    if -exit_code in (signal.SIGPROF, signal.SIGALRM):
        cause = "passed the time limit"
    elif exit_code < 0:
        cause = f"was killed by {signal.Signals(-exit_code).name}"
    else:
        cause = f"raised\n{(folder / _TRACEBACK).read_text()}"
    noted = (folder / _NOTE).read_text() if (folder / _NOTE).exists() else "not noted"
    return f"{cause.rstrip()}\ninput: {noted}"

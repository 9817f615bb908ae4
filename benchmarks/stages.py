"""Where replay's time goes."""

import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.timing import ROUNDS, lines_in, replay_file
from filterd import api
from filterd.documents.chunks import JsonLines
from filterd.engine.candidates import CandidateWriter
from filterd.routing.local import LocalRouter
from filterd.signals import batch
from filterd.signals.scorer import Scorer

STAGES = {
    "read JSON": (JsonLines, "decode"),
    "tokenise": (batch, "tokenise"),
    "count terms": (batch, "vectorise"),
    "score": (Scorer, "score"),
    "explain": (Scorer, "explain"),
    "build matches": (CandidateWriter, "candidates"),
    "route": (LocalRouter, "route"),
}
THE_REST = "read, encode, the rest"


@contextmanager
def timed(stages: list[str], seconds: Counter):
    """Charge each stage with its own time, less that of the stages that it calls."""
    if not stages:
        yield
        return
    original = getattr(*STAGES[stages[0]])

    def measured(*arguments, **options):
        charged, began = seconds.total(), time.process_time()
        result = original(*arguments, **options)
        seconds[stages[0]] += time.process_time() - began - (seconds.total() - charged)
        return result

    with patch.object(*STAGES[stages[0]], measured), timed(stages[1:], seconds):
        yield


def seconds_by_stage(engine: api.Engine, stories: Path) -> Counter:
    """Return the CPU seconds of all rounds, for the stages that were called."""
    replay_file(engine, stories)
    seconds, began = Counter(), time.process_time()
    with timed(list(STAGES), seconds):
        for _ in range(ROUNDS):
            replay_file(engine, stories)
    seconds[THE_REST] = time.process_time() - began - seconds.total()
    return seconds


def report(engine: api.Engine, stories: Path) -> None:
    seconds = seconds_by_stage(engine, stories)
    print("CPU µs a Reuters story, by stage")
    for stage in (*STAGES, THE_REST):
        print(f"  {stage:<24}{seconds[stage] / ROUNDS / lines_in(stories) * 1e6:8.1f}")

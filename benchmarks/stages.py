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
    "decode JSON": (JsonLines, "decode"),
    "tokenise": (batch, "tokenise"),
    "count terms": (batch, "vectorise"),
    "score": (Scorer, "score"),
    "explain": (Scorer, "explain"),
    "build matches": (CandidateWriter, "candidates"),
    "route": (LocalRouter, "route"),
}


@contextmanager
def timed(stages: list[str], seconds: Counter):
    """Charge each stage with its own time, less that of the stages that it calls."""
    if not stages:
        yield
        return
    original = getattr(*STAGES[stages[0]])

    def measured(*arguments):
        charged, began = seconds.total(), time.process_time()
        result = original(*arguments)
        seconds[stages[0]] += time.process_time() - began - (seconds.total() - charged)
        return result

    with patch.object(*STAGES[stages[0]], measured), timed(stages[1:], seconds):
        yield


def report(matcher: api.Engine, stories: Path) -> None:
    replay_file(matcher, stories)
    seconds, began = Counter(dict.fromkeys(STAGES, 0.0)), time.process_time()
    with timed(list(STAGES), seconds):
        for _ in range(ROUNDS):
            replay_file(matcher, stories)
    seconds["read, encode, the rest"] = time.process_time() - began - seconds.total()
    print("CPU µs a Reuters story, by stage")
    for stage, spent in seconds.items():
        print(f"  {stage:<24}{spent / ROUNDS / lines_in(stories) * 1e6:8.1f}")

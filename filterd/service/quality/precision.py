"""Verdicts by profile, and whether the profile matched each document before it learned of the verdict."""

import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from filterd.core.records import Judgement
from filterd.engine.engine import Engine

_VERDICTS = {True: "relevant", False: "not_relevant"}


class Outcome(NamedTuple):
    profile: str
    relevant: bool
    matched: bool


def outcomes(engine: Engine, judgements: Sequence[tuple[str, Judgement]]) -> list[Outcome]:
    """Test profiles on judgements that they have not learned from.

    Any document can be judged, so verdicts alone would count a miss as a hit, and a teacher's "no" as a false match.
    """
    candidates = engine.match(judgement.document for _, judgement in judgements)
    matched = {(found.position, match.profile) for found in candidates for match in found.matches}
    return [Outcome(name, judgement.relevant, (at, name) in matched) for at, (name, judgement) in enumerate(judgements)]


class PrecisionMetrics(Collector):
    """Profiles that have no series of their own are summed under the name `others`."""

    def __init__(self, others: str) -> None:
        self._others, self._lock = others, threading.Lock()
        self._counts: dict[str, Counter[tuple[bool, bool]]] = {others: Counter()}

    def follow(self, profiles: Iterable[str]) -> None:
        with self._lock:
            self._counts = {name: self._counts.get(name, Counter()) for name in (*profiles, self._others)}

    def count(self, found: Iterable[Outcome]) -> None:
        with self._lock:
            for profile, relevant, matched in found:
                self._counts.get(profile, self._counts[self._others])[relevant, matched] += 1

    def collect(self) -> Iterable[Metric]:
        meaning = "Documents judged, by whether the profile matched them until then."
        judged = CounterMetricFamily("filterd_judged", meaning, labels=["profile", "verdict", "matched"])
        with self._lock:
            for (name, counts), relevant, matched in product(self._counts.items(), _VERDICTS, (True, False)):
                judged.add_metric([name, _VERDICTS[relevant], str(matched).lower()], counts[relevant, matched])
        return [judged]

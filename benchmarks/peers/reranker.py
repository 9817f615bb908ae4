"""The peer of a profile of one line: stemmed BM25 selects candidates, and a cross-encoder decides.

python -m benchmarks.peers.reranker [reuters-narrow] [npl] [events] [reuters] [ohsumed]

A document is a candidate for a line if its BM25 score is above that of 98% of the background. It is delivered if
the cross-encoder's logit is above 2. Neither step looks at the rest of the stream, or at any label.
The peer takes about a CPU minute for each corpus.
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
from rich.console import Console
from rich.progress import track

from benchmarks.corpora import Task, adaptive_task, descriptions_of
from benchmarks.peers.bm25 import Bm25
from benchmarks.peers.cross_encoder import CrossEncoder
from benchmarks.peers.scores import Measures, measures_above
from benchmarks.quality import delivered, sets
from filterd import api
from filterd.api import Document

ENGLISH_CORPORA = ("reuters-narrow", "npl", "events", "reuters", "ohsumed")
CANDIDATE_SHARE = 0.02  # of the background. The peer's cost is in proportion to it.
LEAST_LOGIT = 2.0
RATE = "documents a CPU second"


class Reranker:
    """Filters for fixed lines. `logit` scores a line and a passage; `stem` replaces the Snowball stemmer."""

    def __init__(
        self,
        lines: Mapping[str, str],
        background: Sequence[Document],
        logit: Callable[[str, str], float],
        stem: Callable[[str], str] | None = None,
    ) -> None:
        self._lines, self._logit = lines, logit
        self._bm25 = Bm25(lines, background, stem)
        self._cuts = {
            topic: np.quantile(scores, 1 - CANDIDATE_SHARE) for topic, scores in self._bm25.scores(background).items()
        }

    def logits(self, documents: Sequence[Document]) -> dict[str, np.ndarray]:
        """Return each line's logit for every document, or minus infinity where it is no candidate."""
        logits = {topic: np.full(len(documents), -np.inf) for topic in self._lines}
        console, selecting = Console(stderr=True), self._bm25.scores(documents).items()
        for topic, scores in track(selecting, "reranking", console=console, disable=not console.is_terminal):
            for at in np.flatnonzero(scores > self._cuts[topic]):
                logits[topic][at] = self._logit(self._lines[topic], f"{documents[at].title}\n{documents[at].text}")
        return logits

    def measure(self, task: Task) -> Measures:
        """Return the measures of what it delivers from the stream, and its speed under `RATE`."""
        began = time.process_time()
        logits = self.logits(task.stream)
        rate = len(task.stream) / (time.process_time() - began)
        return measures_above(task, logits, LEAST_LOGIT) | {RATE: rate}


_cross_encoder = cache(CrossEncoder)


def peer_measures(task: Task, lines: Mapping[str, str]) -> Measures:
    """Return the peer's measures, with `task.known` as the background, and its speed under `RATE`."""
    return Reranker(lines, task.known, _cross_encoder().logit).measure(task)


def filterd_measures(task: Task, lines: Mapping[str, str]) -> Measures:
    """Return the same for filterd with default settings. Training is not timed on either side."""
    profiles = [api.Profile(topic, api.Settings(description=line)) for topic, line in lines.items()]
    model = api.train(profiles, background=task.known)
    measures = delivered(model, task.stream, task.qrels)  # which also loads the kernels
    engine, began = api.Engine(model), time.process_time()
    engine.match(task.stream)
    return measures | {RATE: len(task.stream) / (time.process_time() - began)}


def report(label: str, measures: Measures) -> None:
    print(f"{label}: {sets(measures)}, {measures[RATE]:,.0f} {RATE}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=ENGLISH_CORPORA)
    corpora = parser.parse_args().corpora
    for corpus in corpora:
        if corpus not in ENGLISH_CORPORA:
            parser.error(f"the peer has no corpus {corpus!r}; choose from {', '.join(ENGLISH_CORPORA)}")
    for corpus in corpora:
        task, lines = adaptive_task(corpus), descriptions_of(corpus)
        report(f"{corpus}, {len(lines)} lines, filterd", filterd_measures(task, lines))
        report(f"{corpus}, {len(lines)} lines, BM25 and a reranker", peer_measures(task, lines))


if __name__ == "__main__":
    main()

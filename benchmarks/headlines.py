"""Measure the README's table again: on Reuters, each row with filterd and its peers from the same run.

The daemon's row needs the broker that the tests use. The percolator runs if FILTERD_OPENSEARCH names it (see
benchmarks/percolator.py). Details go to standard error as they come, and the table to standard output.
"""

import argparse
import sys
from contextlib import redirect_stdout
from typing import NamedTuple

from benchmarks import daemon, quality, rules, speed, timing
from benchmarks.corpora import adaptive_task
from benchmarks.peers.throughput import reuters_peers

CORPUS = "reuters"
RULES = max(rules.SIZES)


class Sizes(NamedTuple):
    rounds: int = timing.ROUNDS
    daemon_rounds: int = daemon.ROUNDS
    daemon_documents: int = daemon.DOCUMENTS
    stories_for_rules: int | None = None  # all of them


QUICK = Sizes(rounds=1, daemon_rounds=1, daemon_documents=5000, stories_for_rules=500)


class Row(NamedTuple):
    title: str
    ours: float
    peers: dict[str, float]
    format: str = ",.0f"

    def __str__(self) -> str:
        best_first = sorted(self.peers, key=self.peers.get, reverse=True)
        peers = "; ".join(f"{self.peers[name]:{self.format}}, {name}" for name in best_first)
        return f"| {self.title} | {self.ours:{self.format}} | {peers or 'not run'} |"


def labelled(_: Sizes) -> Row:
    ours = quality.from_labels(CORPUS, "fused")
    return _utilities("Utility (T11SU) from a labelled set", ours, quality.peers_from_labels(CORPUS))


def adaptive(_: Sizes) -> Row:
    ours = quality.from_examples(adaptive_task(CORPUS), background=True, feedback=True)
    return _utilities("Utility from three examples and feedback", ours, quality.peers_from_examples(CORPUS))


def replay(sizes: Sizes) -> Row:
    rates = speed.learned(sizes.rounds)
    peers = {name: rates[name] for name in reuters_peers()}
    return Row("Documents a CPU second, 90 learned profiles, in replay", rates["filterd"], peers)


def on_kafka(sizes: Sizes) -> Row:
    stream = daemon.endless(daemon.read_reuters("all"))
    with daemon.both_builds() as sites:
        rates, _ = daemon.throughput(*sites, stream, sizes.daemon_documents, sizes.daemon_rounds)
    return Row("Documents a CPU second, 90 learned profiles, on Kafka", rates.pop("filterd"), rates)


def many_rules(sizes: Sizes) -> Row:
    rates = rules.compare([RULES], most_stories=sizes.stories_for_rules)[RULES]
    return Row(f"Documents a CPU second, {RULES:,} rules", rates.pop("filterd"), rates)


def _utilities(title: str, ours: dict[str, float], peers: dict[str, dict[str, float]]) -> Row:
    return Row(title, ours["T11SU"], {name: measures["T11SU"] for name, measures in peers.items()}, ".2f")


HEADLINES = {"labelled": labelled, "adaptive": adaptive, "replay": replay, "daemon": on_kafka, "rules": many_rules}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.headlines", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(HEADLINES)}; all, if none is named")
    parser.add_argument("--quick", action="store_true", help="time small runs, to see that they work and not to quote")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in HEADLINES]:
        parser.error(f"there is no headline {unknown[0]!r}; choose from {', '.join(HEADLINES)}")
    timing.collect_garbage_as_replay_does()
    rows = []
    try:
        with redirect_stdout(sys.stderr):
            for name in options.names or HEADLINES:
                rows.append(HEADLINES[name](QUICK if options.quick else Sizes()))
    finally:  # a row that fails does not lose those before it
        print("| on Reuters news | filterd | peers |", "| --- | --- | --- |", *rows, sep="\n")


if __name__ == "__main__":
    main()

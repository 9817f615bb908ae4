"""Selective rules on Reuters: 200 against 20,000, and filterd against OpenSearch's percolator.

python -m benchmarks.rules

filterd is timed from JSON Lines to encoded matches, through the engine and the route stage. The peer runs if
FILTERD_OPENSEARCH names it (see benchmarks/percolator.py); only its server's CPU counts, at its best batch size.
"""

import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks import percolator
from benchmarks.corpora import documents_of
from benchmarks.prepared import unpacked
from benchmarks.timing import ROUNDS, Rates
from filterd import api
from filterd.api import Document
from filterd.cli.reading import Reader
from filterd.engine.engine import Engine
from filterd.offline.replay import replay
from filterd.rules.ruleset import RuleSet

SIZES = (200, 20_000)
PEER_BATCHES = (1, 10, 100, 1000)
PEER_TRIAL = 2000  # stories on which the peer warms up, and its batch size is chosen

Matches = set[tuple[int, int]]
"""Pairs of a story and a rule, by their numbers."""


def texts_of(stories: Sequence[Document]) -> list[str]:
    return [f"{story.title}\n{story.text}" for story in stories]


def selective_rules(count: int) -> list[str]:
    """Draw rules from the words that 5 to 300 of all the stories have."""
    texts = texts_of(documents_of("reuters", "all"))
    frequencies = Counter(word for text in texts for word in set(re.findall(r"[^\W_]+", text.lower())))
    words = sorted(word for word, stories in frequencies.items() if 5 <= stories <= 300 and word.isalpha())
    chance = random.Random(0)
    return ["({} OR {}) AND {} AND NOT {}".format(*chance.sample(words, 4)) for _ in range(count)]


def engine_for(rules: Sequence[str]) -> Engine:
    return Engine(api.train([api.Profile(str(number), api.Settings(rule=rule)) for number, rule in enumerate(rules)]))


def run_filterd(engine: Engine, path: Path, stories: Sequence[Document]) -> tuple[float, Matches]:
    began = time.process_time()
    output = [matches.json_texts().text.tobytes() for matches, _ in replay(engine, Reader().batches([path]))]
    seconds = time.process_time() - began
    places = {story.id: place for place, story in enumerate(stories)}
    matches = msgspec.json.Decoder().decode_lines(b"".join(output))
    return seconds, {(places[match["doc_id"]], int(match["profile"])) for match in matches}


def run_peer(
    peer: percolator.Percolator,
    rules: Sequence[str],
    stories: Sequence[Document],
    batches: Sequence[int] = PEER_BATCHES,
    trial: int = PEER_TRIAL,
    rounds: int = 3,
) -> tuple[float, int, Matches]:
    """Return the CPU seconds, the batch size and the matches."""

    def timed(some: Sequence[Document], batch: int) -> tuple[float, Matches]:
        began = peer.cpu_seconds()
        matches = peer.matches(index, some, batch)
        return peer.cpu_seconds() - began, matches

    index = f"rules-{len(rules)}"
    peer.load(index, rules)
    for batch in batches:
        peer.matches(index, stories[:trial], batch)
    best = min(batches, key=lambda batch: timed(stories[:trial], batch)[0])
    runs = [timed(stories, best) for _ in range(rounds)]
    return min(seconds for seconds, _ in runs), best, runs[-1][1]


def time_loading(rules: Sequence[str]) -> float:
    began = time.process_time()
    RuleSet(rules)
    return time.process_time() - began


def compare(sizes: Sequence[int], most_stories: int | None = None) -> dict[int, Rates]:
    """Return the rates for each number of rules. The percolator's is there only if it is installed."""
    whole = unpacked("reuters", "all")
    path = whole.with_name("for-rules.jsonl")
    path.write_bytes(b"".join(whole.read_bytes().splitlines(keepends=True)[:most_stories]))
    stories = list(api.read_documents(path))
    rules = selective_rules(max(sizes))
    engines = {size: engine_for(rules[:size]) for size in sizes}
    runs = [{size: run_filterd(engines[size], path, stories) for size in sizes} for _ in range(ROUNDS)]
    ours = {size: min(run[size][0] for run in runs) for size in sizes}
    rates = {size: {"filterd": len(stories) / ours[size]} for size in sizes}
    for size in sizes:
        cost = ours[size] / len(stories) * 1e6
        print(f"filterd, {size:,} rules: {cost:.1f} CPU µs a story, {len(runs[0][size][1]):,} matches", flush=True)

    if percolator.PREFIX is None:
        print("The peer was not run: FILTERD_OPENSEARCH is not set. benchmarks/percolator.py says how to install it.")
        return rates
    with percolator.running(percolator.PREFIX) as peer:
        for size in sizes:
            seconds, batch, theirs = run_peer(peer, rules[:size], stories)
            rates[size]["OpenSearch's percolator"] = len(stories) / seconds
            differing = theirs ^ runs[0][size][1]
            print(
                f"percolator, {size:,} rules, batches of {batch}: {seconds / len(stories) * 1e6:.1f} CPU µs a story,"
                f" {seconds / ours[size]:.1f} times filterd; {len(theirs):,} matches, {len(differing)} differ"
            )
            for story, rule in sorted(differing)[:20]:
                finder = "the peer" if (story, rule) in theirs else "filterd"
                print(f"  only {finder}: story {stories[story].id}, {rules[rule]}")
    return rates


def main() -> None:
    few, many = (rates["filterd"] for rates in compare(SIZES).values())
    print(f"{SIZES[1]:,} rules cost {few / many:.2f} times {SIZES[0]}")
    rules = selective_rules(100_000)
    print(f"{len(rules):,} rules are read and compiled in {time_loading(rules):.1f} CPU s")


if __name__ == "__main__":
    main()

"""From 100 selective profiles to a million: a tenth have keywords and the rest are rules. The percolator runs beside.

python -m benchmarks.selective [COUNT...]

filterd is the whole `replay` command, twice over the Reuters stories, with its start-up apart. The percolator runs if
FILTERD_OPENSEARCH names it (see benchmarks/percolator.py), on 500 stories, and takes a keyword as a phrase.
"""

import json
import random
import re
import sys
from collections import Counter
from contextlib import nullcontext
from functools import cache
from itertools import pairwise

from benchmarks import percolator, processes, rules
from benchmarks.builds import BUILDS
from benchmarks.corpora import documents_of
from benchmarks.prepared import model_of_profiles, scratch, unpacked
from benchmarks.timing import lines_in

COUNTS = (100, 1000, 10_000, 100_000, 1_000_000)
PEER_STORIES = 500


@cache
def _vocabulary() -> tuple[list[str], list[str]]:
    """Return the words that 5 to 400 of the stories have, and the pairs of such words that one to three have."""
    stories = [re.findall(r"[a-z]+", text.lower()) for text in rules.texts_of(documents_of("reuters", "all"))]
    frequencies = Counter(word for words in stories for word in set(words))
    chosen = {word for word, count in frequencies.items() if 5 <= count <= 400 and len(word) > 3}
    pairs = Counter(pair for words in stories for pair in set(pairwise(words)) if chosen >= set(pair))
    return sorted(chosen), sorted(" ".join(pair) for pair, count in pairs.items() if count <= 3)


def settings_of(count: int) -> list[dict]:
    """The first of a longer list are the same. Rules have several shapes, and nearly every phrase is another."""
    (words, pairs), chance, settings = _vocabulary(), random.Random(0), []
    shapes = (
        "({} OR {}) AND {} AND NOT {}",
        '{} AND {} AND NOT "{} {}"',
        '"{} {}" OR ({} AND title:{})',
        '"{} {}"~5 OR "{} {}"~5',
    )
    for number in range(count):
        if number % 10:
            settings.append({"rule": chance.choice(shapes).format(*chance.sample(words, 4))})
        else:
            settings.append({"keywords": (chance.choice(pairs), " ".join(chance.sample(words, 2)))})
    return settings


def time_build(build, settings: list[dict]) -> str:
    model, stories, output = model_of_profiles(build, settings), unpacked("reuters", "all"), scratch("matches.jsonl")
    stream, few = processes.long_stream(stories, 2 * lines_in(stories)), processes.long_stream(stories, 100)
    start = min((processes.filterd("replay", model, few, build=build) for _ in range(2)), key=lambda used: used.cpu)
    whole = processes.filterd("replay", model, stream, output=output, build=build)
    rate, matches = (lines_in(stream) - 100) / (whole.cpu - start.cpu), lines_in(output) / lines_in(stream)
    return (
        f"{rate:,.0f} stories a CPU second, {matches:.2f} matches each; "
        f"starts in {start.wall:.1f} s; {whole.megabytes:,.0f} MB"
    )


def time_peer(peer: percolator.Percolator, settings: list[dict]) -> str:
    texts = [keys.get("rule") or " OR ".join(map(json.dumps, keys["keywords"])) for keys in settings]
    stories = documents_of("reuters", "test")[:PEER_STORIES]
    seconds, batch, matches = rules.run_peer(peer, texts, stories, batches=(1, 10, 100), trial=100, rounds=1)
    return (
        f"{len(stories) / seconds:,.0f} stories a CPU second, {len(matches) / len(stories):.2f} matches each ({batch=})"
    )


def main() -> None:
    with percolator.running(percolator.PREFIX) if percolator.PREFIX else nullcontext() as peer:
        for count in map(int, sys.argv[1:] or COUNTS):
            settings = settings_of(count)
            for build in BUILDS:
                print(f"{count:>9,} {build.name}: {time_build(build, settings)}", flush=True)
            if peer:
                print(f"{count:>9,} the percolator: {time_peer(peer, settings)}", flush=True)


if __name__ == "__main__":
    main()

"""From 100 selective profiles to a million: a tenth have keywords and the rest are rules. The percolator runs beside.

python -m benchmarks.selective [COUNT...]

filterd is the whole `replay` command, over all the Reuters stories, with its start-up apart. The percolator runs if
FILTERD_OPENSEARCH names it (see benchmarks/percolator.py), on the first stories, and takes a keyword as a phrase.
"""

import random
import re
from collections import Counter
from functools import cache
from itertools import pairwise

from benchmarks import rules
from benchmarks.corpora import documents_of

COUNTS = (100, 1000, 10_000, 100_000, 1_000_000)
MOST_FOR_THE_RELEASE = 100_000
PEER_STORIES = 2000

# Run by each build, so that each trains a model of its own format.
_TRAIN = """
import json, sys
from filterd import api
profiles = [api.Profile(f"p{n}", api.Settings(**keys)) for n, keys in enumerate(json.load(open(sys.argv[1])))]
api.save_model(api.train(profiles), sys.argv[2])
"""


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
        "{} NEAR/5 ({} OR {} OR {})",
    )
    for number in range(count):
        if number % 10:
            settings.append({"rule": chance.choice(shapes).format(*chance.sample(words, 4))})
        else:
            settings.append({"keywords": (chance.choice(pairs), " ".join(chance.sample(words, 2)))})
    return settings

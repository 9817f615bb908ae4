"""Near-duplicate precision, recall and speed on Reuters-21578.

python -m benchmarks.duplicates [--errors]

The reference shares nothing with the sketches. It aligns two stories word by word, and reads what a sketch never sees:
their dates and their ticker symbols. Constants were chosen on the first half of the corpus; the second half reports.
"""

import re
import sys
import time
from collections.abc import Sequence
from datetime import timedelta
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.corpora import CORPORA
from filterd.cli.reading import Reader
from filterd.core.records import Document
from filterd.routing.near_duplicates import NearDuplicates
from filterd.text.sketches import sketches
from filterd.text.tokens import tokenise

SAME_WORDS = 0.8  # of both stories' words, aligned in order
RELATED_WORDS = 0.6
SAME_DAY = timedelta(hours=20)  # a daily report comes round again after about 24
WEEKEND = timedelta(days=3)  # after which a full story may be sent again
FULL_STORY = 120  # words
BATCH = 500
OTHER_NEWS = Path(__file__).with_name("duplicates_other_news.txt")

Pair = tuple[int, int]
"""A story's position, and that of an earlier one."""


class Quality(NamedTuple):
    marked: set[Pair]
    duplicates: set[Pair]
    rewrites: set[Pair]  # the same story, but more than lightly edited
    other_companies: set[Pair]  # similar reports under different tickers

    @property
    def precision(self) -> float:
        return len(self.marked & self.duplicates) / len(self.marked)

    @property
    def recall(self) -> float:
        return len(self.marked & self.duplicates) / len(self.duplicates)


def marked_pairs(stories: Sequence[Document]) -> tuple[set[Pair], float, float]:
    """Return the pairs that filterd marks, and the CPU seconds of sketching and of looking up."""
    memory = NearDuplicates(len(stories))
    pairs = set()
    sketching = looking_up = 0.0
    for start in range(0, len(stories), BATCH):
        batch = stories[start : start + BATCH]
        tokens = tokenise(batch)
        began = time.process_time()
        made = sketches(tokens, np.arange(len(batch)))
        sketched = time.process_time()
        pairs.update(map(tuple, memory.add(made).tolist()))
        sketching, looking_up = sketching + sketched - began, looking_up + time.process_time() - sketched
    return pairs, sketching, looking_up


def similar_pairs(texts: list[str]) -> set[Pair]:
    """Return every pair that shares a fifth of its word triples, by exact counting."""
    triples = CountVectorizer(binary=True, ngram_range=(3, 3), token_pattern=r"\w+", dtype=np.int32).fit_transform(
        texts
    )
    sizes = triples.getnnz(axis=1)
    pairs: set[Pair] = set()
    for start in range(0, len(texts), 1000):
        shared = (triples[start : start + 1000] @ triples[: start + 1000].T).tocoo()
        later, earlier = shared.row + start, shared.col
        close = (earlier < later) & (shared.data >= 0.2 * (sizes[later] + sizes[earlier] - shared.data))
        pairs.update(zip(later[close].tolist(), earlier[close].tolist(), strict=True))
    return pairs


def judge(stories: Sequence[Document]) -> Quality:
    texts = [f"{story.title}\n{story.text}".lower() for story in stories]
    words = [re.findall(r"\d[\d.,/-]*\d|\w+", text) for text in texts]
    tickers = [set(re.findall(r"<([A-Z]+)[.>]", story.title)) for story in stories]
    quality = Quality(marked_pairs(stories)[0], set(), set(), set())
    for pair in similar_pairs(texts) | quality.marked:
        one, other = pair
        dates = stories[one].timestamp, stories[other].timestamp
        soon = WEEKEND if min(len(words[one]), len(words[other])) >= FULL_STORY else SAME_DAY
        is_soon = dates[0] is None or dates[1] is None or abs(dates[0] - dates[1]) <= soon
        if tickers[one] and tickers[other] and not tickers[one] & tickers[other]:
            quality.other_companies.add(pair)
        elif words[one] == words[other]:
            quality.duplicates.add(pair)
        elif is_soon:
            aligned = SequenceMatcher(None, words[one], words[other], autojunk=False).ratio()
            if aligned >= RELATED_WORDS:
                (quality.duplicates if aligned >= SAME_WORDS else quality.rewrites).add(pair)
    return quality


def labelled_other_news(stories: Sequence[Document]) -> set[Pair]:
    places = {story.id: place for place, story in enumerate(stories)}
    pairs = re.findall(r"(\d+)-(\d+)", OTHER_NEWS.read_text())
    return {(places[later], places[earlier]) for earlier, later in pairs if earlier in places and later in places}


def show(label: str, pairs: set[Pair], stories: Sequence[Document]) -> None:
    for pair in sorted(pairs):
        new, old = (f"{stories[at].title} | {stories[at].text}".split() for at in pair)
        changes = [
            f"[{' '.join(old[a:b])[:40]} > {' '.join(new[c:d])[:40]}]"
            for kind, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
            if kind != "equal"
        ]
        print(label, stories[pair[1]].id, stories[pair[0]].id, stories[pair[1]].title[:40], *changes[:6])


def main() -> None:
    stories = list(Reader(None).documents([CORPORA / "reuters" / "all.jsonl.gz"]))
    middle = len(stories) // 2
    for name, half in (("first half", stories[:middle]), ("second half", stories[middle:])):
        quality = judge(half)
        marked, duplicates, rewrites, other_companies = quality
        print(
            f"{name}: precision {quality.precision:.3f} of {len(marked)} marked pairs,"
            f" recall {quality.recall:.3f} of {len(duplicates)};"
            f" {len(marked & rewrites)} marked pairs are heavier rewrites;"
            f" {len(marked & other_companies)} of {len(other_companies)} similar pairs under other tickers are marked"
        )
        if other_news := labelled_other_news(half):
            corrected = quality._replace(duplicates=duplicates - other_news)
            print(f"  recall {corrected.recall:.3f} without {len(duplicates & other_news)} model-labelled other news")
        if "--errors" in sys.argv:
            show(f"{name}: wrong", marked - duplicates - rewrites, half)
            show(f"{name}: missed", duplicates - marked, half)
    sketching, looking_up = np.min([marked_pairs(stories)[1:] for _ in range(5)], axis=0) / len(stories) * 1e6
    print(f"CPU µs a story: {sketching:.2f} to sketch, {looking_up:.2f} to look up")


if __name__ == "__main__":
    main()

"""Many profiles, and many judgements."""

import random
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks import processes
from benchmarks.builds import CURRENT, Build
from benchmarks.corpora import LABELLED, documents_of
from benchmarks.prepared import model_of_profiles
from benchmarks.timing import compare, lines_in
from filterd import api
from filterd.cli.reading import Reader
from filterd.core.packing import concatenated
from filterd.learning.solvers import matrix
from filterd.model.judgements import LEARNED_JUDGEMENTS
from filterd.signals.probability import margin_of


def three_example_model(count: int, build: Build = CURRENT) -> Path:
    """Give each profile three random training stories of one topic, taking the topics in turn."""
    by_topic, chance = defaultdict(list), random.Random(0)
    for place, story in enumerate(documents_of("reuters", "train")):
        for topic in story.topics:
            by_topic[topic].append(place)
    topics = [own for own in by_topic.values() if len(own) >= 10]
    return model_of_profiles(build, [{}] * count, [chance.sample(topics[at % len(topics)], 3) for at in range(count)])


class SparseProduct:
    """The model's term weights as one scipy matrix. It borrows filterd's vectors, and only counts its matches."""

    def __init__(self, engine: api.Engine) -> None:
        self._engine = engine
        scorings = [profile.scoring for profile in engine.model.profiles]
        terms, bounds = concatenated([own.terms for own in scorings], np.uint64)
        self._vocabulary, self._pivot = matrix.vocabulary_of(terms), scorings[0].pivot
        weights = concatenated([own.weights for own in scorings], np.float32)[0]
        self._weights = sparse.csr_array((weights, matrix.numbers_in(self._vocabulary, terms), bounds)).T.tocsr()
        self._cutoffs = np.array([margin_of(np.array(own.threshold)) - own.bias for own in scorings], np.float32)

    def run(self, path: Path) -> int:
        count = 0
        for documents in Reader().batches([path]):
            vectors = self._engine.batch(documents).vectors
            rows = matrix.project(vectors, np.arange(len(documents)), self._vocabulary, self._pivot)
            product = matrix.as_scipy(rows, self._weights.shape[0]) @ self._weights
            count += int(np.count_nonzero(product.data >= self._cutoffs[product.indices]))
        return count


def many_profiles(stories: Path) -> None:
    print("10,000 profiles of three examples")
    stories, engine = processes.long_stream(stories, 10_000), api.Engine(api.load_model(three_example_model(10_000)))
    peer = SparseProduct(engine)
    thresholds = np.array([profile.threshold for profile in engine.model.profiles])

    def scoring() -> int:
        return sum(len(engine.rank(documents, thresholds).scores) for documents in Reader().batches([stories]))

    runs = {"filterd, to scores": scoring, "scipy, to scores": lambda: peer.run(stories)}
    compare(runs, lines_in(stories), processes.replays(partial(three_example_model, 10_000), stories), rounds=3)


def most_profiles(stories: Path) -> None:
    path = three_example_model(100_000)
    empty = stories.with_name("empty.jsonl")
    empty.write_bytes(b'{"text": ""}\n')
    loading, running = processes.filterd("replay", path, empty), processes.filterd("replay", path, stories)
    each = (running.cpu - loading.cpu) / lines_in(stories)
    print(f"  the file has {path.stat().st_size / 1e6:.0f} MB, and replay starts in {loading.wall:.1f} s")
    print(f"  it runs at {1 / each:,.0f} documents a CPU second, in {running.megabytes:.0f} MB")


def judgements(labelled_model: api.Model) -> None:
    print("CPU ms from a judgement to the updated profile (median)")
    for corpus in LABELLED:
        model = api.train(examples=documents_of(corpus, "seeds"), background=documents_of(corpus, "background"))
        _time_judgements(f"{corpus}, from examples", model, corpus)
    _time_judgements("reuters, from labels", labelled_model, "reuters")


def _time_judgements(label: str, model: api.Model, corpus: str) -> None:
    engine, name, milliseconds = api.Engine(model), model.profiles[0].name, {}
    stream = iter(documents_of(corpus, "train"))
    for earlier, count in ((10, 10), (100, 80), (LEARNED_JUDGEMENTS, LEARNED_JUDGEMENTS)):
        times = []
        for at, document in zip(range(count + 9), stream, strict=False):
            began = time.process_time()
            engine.judge(name, document, name in document.topics)
            if at >= count:
                engine.catch_up()
                times.append(time.process_time() - began)
        milliseconds[earlier] = np.median(times) * 1e3
    print(f"  {label:<26}" + ", ".join(f"{spent:.0f} after {count:,}" for count, spent in milliseconds.items()))

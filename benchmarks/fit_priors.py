"""Fit PRIORS of filterd/learning/few_shot/parameters.py, on splits of the training sets alone.

Profiles are made as people would make them (keywords, a headline, one to 100 examples; with a large, a small or no
background), fed some judged deliveries, and tried on the rest of the split. Every topic and every corpus counts alike.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from benchmarks.corpora import LABELLED, Split, training_split
from filterd.core.progress import quiet
from filterd.core.records import Document, Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot.parameters import Prior
from filterd.learning.few_shot.prior import normalisation
from filterd.learning.few_shot.trainer import BOUNDARY_MARGIN, UncalibratedRanker, learn_uncalibrated
from filterd.learning.solvers.calibration import log_loss
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.learning.sources import gather
from filterd.profiles.profile import Settings

PROFILES_A_CORPUS = 1500
_RIDGE = 0.005


class Trial(NamedTuple):
    corpus: str
    uncalibrated: UncalibratedRanker
    scores: np.ndarray
    relevant: np.ndarray


def keywords_for(documents: list[Document], words: list[set[str]], topic: str) -> list[str]:
    """Stand in for an author: the words that best pick out the topic's documents."""
    inside = Counter(word for one, own in zip(documents, words, strict=True) if topic in one.topics for word in own)
    everywhere = Counter(word for own in words for word in own & inside.keys())
    size = sum(topic in one.topics for one in documents)
    return sorted(inside, key=lambda word: (-inside[word] / (size + 2 * everywhere[word]), word))[:8]


def words_in(document: Document) -> set[str]:
    text = f"{document.title} {document.text}".lower()
    found = text.split() if text.isascii() else map("".join, pairwise(text))
    return {word for word in found if word.isalpha()}


def made_up_evidence(examples: list[Document], keywords: list[str], random: np.random.Generator) -> Evidence:
    chosen = [examples[at] for at in random.permutation(len(examples))]
    count = random.choice([0, 0, 0, 0, 0, 1, 1, 2, 3, 3, 3, 5, 10, 30, 100])
    if count == 0 and random.random() < 0.25:
        return Evidence(Settings(description=chosen[0].title or chosen[0].text[:30]), [], [])
    named = random.permutation(keywords)[: random.integers(1, 7)] if count == 0 or random.random() < 0.25 else []
    return Evidence(Settings(keywords=tuple(map(str, named))), chosen[:count], [])


def trials(corpus: str, split: Split, random: np.random.Generator) -> Iterator[Trial]:
    sample = gather((), (), split.known, quiet).background
    backgrounds = [Background(documents, DEFAULT_WEIBULL) for documents in (sample, sample[:300], [])]
    stream = Background(split.stream, DEFAULT_WEIBULL)
    squared_norms = stream.batch.vectors.squared_norms
    words = [words_in(document) for document in split.known]
    keywords = {topic: keywords_for(split.known, words, topic) for topic in split.topics}
    for number in range(PROFILES_A_CORPUS):
        topic, setting = str(random.choice(split.topics)), random.integers(len(backgrounds))
        evidence = made_up_evidence([one for one in split.known if topic in one.topics], keywords[topic], random)
        relevant = np.array([topic in document.topics for document in split.stream])
        judgements: list[Judgement] = []
        start = 0
        for end in (len(relevant) // 10, len(relevant) // 3, len(relevant)):
            uncalibrated = learn_uncalibrated(evidence, judgements, np.ones(len(judgements)), backgrounds[setting])
            if uncalibrated is None or relevant[start:].sum() < 4:
                break
            scores = stream.scores(uncalibrated.ranker.terms, uncalibrated.ranker.weights)
            scores *= np.sqrt((squared_norms + stream.pivot) / (squared_norms + uncalibrated.pivot))
            yield Trial(corpus, uncalibrated, scores[start:], relevant[start:])
            if number % 3:  # feedback is dear to simulate, and matters less to the prior
                break
            order = np.argsort(-scores)
            depth = int((np.argmax(np.cumsum(3 * relevant[order] - 1)) + 1) * random.lognormal(-0.1, 0.4))
            delivered = np.sort(order[: max(5, depth)])
            judgements += [Judgement(split.stream[at], relevant[at]) for at in delivered if start <= at < end]
            start = end


def binned(trial: Trial) -> np.ndarray:
    """Return rows of score, relevance and count, in bins that widen down the ranking."""
    order = np.argsort(-trial.scores)
    edges = np.unique(np.geomspace(1, len(order) + 1, 40).astype(int)) - 1
    sizes = np.diff(edges)
    scores = np.add.reduceat(trial.scores[order], edges[:-1]) / sizes
    relevant = np.add.reduceat(trial.relevant[order].astype(int), edges[:-1])
    return np.array([np.r_[scores, scores], np.repeat([1, 0], len(sizes)), np.r_[relevant, sizes - relevant]])


def fit(chosen: list[Trial]) -> Prior:
    per_corpus = Counter(trial.corpus for trial in chosen)
    bins = [binned(trial) for trial in chosen]
    owners = np.repeat(np.arange(len(chosen)), [own.shape[1] for own in bins])
    scores, relevant, counts = np.hstack(bins)
    # Later on, judgements correct the prior. At the start it is all there is.
    weights = np.array(
        [(0.5 if len(one.uncalibrated.verdicts) else 1) / one.relevant.sum() / per_corpus[one.corpus] for one in chosen]
    )

    def loss(guess: np.ndarray) -> float:
        scale, offset = np.array(
            [normalisation(trial.uncalibrated.features, Prior(guess[1:], guess[0])) for trial in chosen]
        ).T
        margins = BOUNDARY_MARGIN + guess[0] * (scale[owners] * scores + offset[owners])
        return log_loss(margins, relevant, counts * weights[owners]) + _RIDGE * np.sum(guess[2:] ** 2)

    feature_count = len(chosen[0].uncalibrated.features.logarithms)
    best = minimize(loss, np.r_[5.0, -1.0, np.zeros(feature_count - 1)], method="L-BFGS-B").x.round(2).tolist()
    return Prior(tuple(best[1:]), best[0])


def main() -> None:
    random = np.random.default_rng(0)
    everything = [
        trial for corpus in LABELLED for trial in trials(corpus, training_split(corpus, least_relevant=4), random)
    ]
    for situation in sorted({trial.uncalibrated.features.situation for trial in everything}):
        chosen = [trial for trial in everything if trial.uncalibrated.features.situation == situation]
        print(f"{situation!r}: {fit(chosen)},")


if __name__ == "__main__":
    main()

"""Halves of the training sets as backgrounds and streams, with topics of many kinds."""

import json
import random
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.corpora import descriptions_of, documents_of
from benchmarks.prepared import encoded, encoded_words
from filterd.api import Document, Settings
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.feedback.learner import Learner
from filterd.learning.few_shot.intent import intent_of
from filterd.learning.few_shot.trainer import FewShotTrainer
from filterd.learning.meaning import parameters, term_vectors
from filterd.learning.meaning.encoder import STANDARD_ENCODER
from filterd.learning.meaning.source import EncodedQuery
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.learning.sources import BACKGROUND_DOCUMENTS
from filterd.model.schema import TermVectors, TrainedProfile

CORPORA = ("reuters", "ohsumed", "npl", "events", "sogou-zh")
LEAST_RELEVANT = 4  # in the stream

_OWN_TOPICS = Path(__file__).parents[1] / "training_topics"
_OWN_KINDS = [
    ("stories", "reuters-stories", "line"),
    ("paragraphs", "reuters-stories", "paragraph"),
    ("aspects", "reuters-aspects", "line"),
]


class Topic(NamedTuple):
    kind: str  # the corpus whose labels it has; or one of _OWN_KINDS
    line: str
    relevant: frozenset[str]


class World:
    """`half` says which half is the background, and `size` bounds that."""

    def __init__(self, corpus, half=0, size=BACKGROUND_DOCUMENTS, encoder=True):
        self.name = "standard" if encoder and size == BACKGROUND_DOCUMENTS else f"{size}" if encoder else "no encoder"
        self.corpus, self.known, self.stream = corpus, _halves(corpus)[half], _stream(corpus, 1 - half)
        self.background = Background(random.Random(0).sample(self.known, min(size, len(self.known))), DEFAULT_WEIBULL)
        self.topics = [one for one in _topics(corpus) if self.relevant(one).sum() >= LEAST_RELEVANT]
        self._has_encoder = encoder and corpus != "sogou-zh"
        self.prepare()

    def prepare(self):
        """Make the term vectors, which depend on some of the constants."""
        documents, self._vectors = self.background.documents, TermVectors()
        if len(documents) >= parameters.LEAST_DOCUMENTS and self._has_encoder:
            places, words = np.arange(len(documents)), self.background.recurring_words(parameters.MOST_WORDS)
            made = term_vectors.from_encoder(self.background, places, encoded(documents), STANDARD_ENCODER)
            self._vectors = term_vectors.with_words(made, words, encoded_words(words))
        elif len(documents) >= parameters.LEAST_DOCUMENTS:
            self._vectors = term_vectors.from_words(self.background)
        self.trainer = FewShotTrainer(self.background, self._vectors, self._encode)
        self.learner = Learner(self.background, self.trainer.space)

    def relevant(self, topic):
        return np.array([one.id in topic.relevant for one in self.stream.documents])

    def examples(self, topic, count, seed=0):
        """Return the first ones for a seed of 0, and none if there are too few."""
        own = [one for one in self.known if one.id in topic.relevant]
        return [] if len(own) < count else random.Random(seed).sample(own, count) if seed else own[:count]

    def profile(self, line="", examples=()):
        """Return it with its prior as its scoring."""
        settings = Settings(description=line)
        prior = self.trainer.prior(intent_of(settings, ()), Evidence(settings, list(examples), []))
        return TrainedProfile("", settings, "fused", prior)

    def _encode(self, text, words):
        if self._vectors.encoder is None:
            return None
        whole, *parts = encoded([Document("", text=one) for one in (text, *words)])
        return EncodedQuery(term_vectors.point_of(whole, self._vectors), whole, dict(zip(words, parts, strict=True)))


def scaled_utility(delivered, relevant):
    gain = np.sum(np.where(relevant, 2, -1) * delivered)
    return (max(gain / (2 * relevant.sum()), -0.5) + 0.5) / 1.5


@cache
def _stream(corpus, half):
    return Background(_halves(corpus)[half], DEFAULT_WEIBULL)


@cache
def _halves(corpus):
    """By time if the documents are dated, and otherwise at random. Events stay with their twins."""
    if corpus == "events":
        families = {doc_id: own["family"] for own in _own_topics("events") for doc_id in own["relevant"]}
        documents = documents_of(corpus, "background")
        return [[one for at, one in enumerate(documents) if families.get(one.id, at) % 2 == half] for half in (0, 1)]
    documents = documents_of(corpus, "train")
    if documents[0].timestamp is None:
        random.Random(0).shuffle(documents)
    return [documents[: len(documents) // 2], documents[len(documents) // 2 :]]


@cache
def _topics(corpus):
    if corpus == "events":
        return [Topic(corpus, own["line"], frozenset(own["relevant"])) for own in _own_topics("events")]
    topics = _labelled_topics(corpus)
    if corpus == "reuters":
        topics += _labelled_topics("reuters-narrow")
        for kind, name, key in _OWN_KINDS:
            topics += [Topic(kind, own[key], frozenset(own["relevant"])) for own in _own_topics(name) if key in own]
    return topics


def _labelled_topics(corpus):
    documents = documents_of(corpus, "train")
    return [
        Topic(corpus, line, frozenset(one.id for one in documents if name in one.topics))
        for name, line in descriptions_of(corpus).items()
    ]


def _own_topics(name):
    return json.loads((_OWN_TOPICS / f"{name}.json").read_bytes())["topics"].values()

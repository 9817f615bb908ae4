"""Settings for trying new profiles within a training set: a background, a stream, and what people might write.

The learners' constants are chosen here, so nothing in this module reads a test set.
"""

import random
from collections import Counter
from functools import cache
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from benchmarks.corpora import descriptions_of, documents_of
from benchmarks.prepared import encoded
from filterd.api import Document, Settings
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.few_shot.intent import intent_of
from filterd.learning.few_shot.trainer import learn_from_examples
from filterd.learning.keywords import KeywordReader
from filterd.learning.meaning import parameters, term_vectors
from filterd.learning.meaning.encoder import STANDARD_ENCODER
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL
from filterd.model.schema import TermVectors
from filterd.text.languages import ENGLISH

KNOWN_SHARE = 0.6
LEAST_RELEVANT = 6
_WORDY = {
    ENGLISH: ("Recent news and detailed reports concerning {}", "Articles that discuss {} around the world"),
    "zh": ("关于{}的最新新闻和重要报道", "我想了解{}方面的消息和发展情况"),
}


class World:
    """`size` bounds the background. `skewed` thins some topics at random, and `characters` cuts every text short."""

    def __init__(self, corpus, size=4000, encoder=True, skewed=False, characters=None, seed=0):
        self.corpus, self.chance, self.descriptions = corpus, random.Random(seed), descriptions_of(corpus)
        documents = [replace(one, text=one.text[:characters]) for one in _in_order(corpus)]
        if skewed:
            kept = {topic: self.chance.choice([1, 1, 0.4, 0.12]) for topic in self.descriptions}
            documents = [
                one for one in documents if self.chance.random() < min([1, *(kept.get(t, 1) for t in one.topics)])
            ]
        cut = int(KNOWN_SHARE * len(documents))
        self.known = documents[:cut]
        self.background = Background(self.chance.sample(self.known, min(size, cut)), DEFAULT_WEIBULL)
        self.stream = Background(documents[cut:], DEFAULT_WEIBULL)
        self.relevant = {
            topic: np.array([topic in one.topics for one in documents[cut:]]) for topic in self.descriptions
        }
        self.topics = [
            topic for topic, own in self.relevant.items() if own.sum() >= LEAST_RELEVANT and len(self.about(topic)) >= 3
        ]
        self.language = self.stream.language
        self.term_vectors = self._term_vectors(encoder and self.language == ENGLISH)
        self.space = SemanticSpace(self.term_vectors, self.background)
        self._reader = KeywordReader([word for own in _keywords(corpus).values() for word in own], self.language)

    def about(self, topic):
        return [one for one in self.known if topic in one.topics]

    def one_line(self, topic):
        return Evidence(Settings(description=self.descriptions[topic]), [], [])

    def examples(self, topic, count=3):
        own = self.about(topic)
        return Evidence(Settings(), self.chance.sample(own, min(count, len(own))), [])

    def other_evidence(self, topic):
        """Yield longer descriptions, keywords, other numbers of examples, and a line with examples."""
        line, words, chance = self.descriptions[topic], _keywords(self.corpus)[topic], self.chance
        listed = ", ".join([line, *chance.sample(words, chance.randint(2, len(words)))])
        for description in (listed, chance.choice(_WORDY[self.language]).format(line)):
            yield Evidence(Settings(description=description), [], [])
        for count in (1, chance.randint(2, 4)):
            yield Evidence(Settings(keywords=tuple(chance.sample(words, count))), [], [])
        for count in (1, chance.choice([2, 5]), chance.choice([10, 30, 100])):
            yield self.examples(topic, count)
        yield self.examples(topic, chance.choice([1, 3, 10]))._replace(settings=Settings(description=line))

    def intent(self, evidence):
        intent = intent_of(evidence.settings, self._reader.read_all(evidence.settings.keywords))
        if self.term_vectors.encoder is None or not intent.text:
            return intent
        return intent._replace(
            point=term_vectors.point_of(encoded([Document("", text=intent.text)])[0], self.term_vectors)
        )

    def first_scoring(self, evidence):
        return learn_from_examples(self.intent(evidence), evidence, self.background, self.space)

    def _term_vectors(self, with_encoder):
        documents = self.background.documents
        if len(documents) < parameters.LEAST_DOCUMENTS:
            return TermVectors()
        if not with_encoder:
            return term_vectors.from_words(self.background)
        return term_vectors.from_encoder(
            self.background, np.arange(len(documents)), encoded(documents), STANDARD_ENCODER
        )


def scaled_utility(gain, relevant):
    """Return the T11SU of so much linear utility."""
    return (np.maximum(gain / (2 * relevant.sum()), -0.5) + 0.5) / 1.5


@cache
def _in_order(corpus):
    """By time if the documents are dated, and otherwise at random."""
    documents = documents_of(corpus, "train")
    if documents[0].timestamp is None:
        random.Random(0).shuffle(documents)
    return documents


@cache
def _keywords(corpus):
    """Stand in for an author: the words that best pick out each topic's documents."""
    documents = _in_order(corpus)[: int(KNOWN_SHARE * len(_in_order(corpus)))]
    words = [_words_in(document) for document in documents]
    everywhere, found = Counter(word for own in words for word in own), {}
    for topic in descriptions_of(corpus):
        members = [own for one, own in zip(documents, words, strict=True) if topic in one.topics]
        inside = Counter(word for own in members for word in own)
        merits = {word: count / (len(members) + 2 * everywhere[word]) for word, count in inside.items()}
        found[topic] = sorted(merits, key=lambda word, merits=merits: (-merits[word], word))[:8]
    return found


def _words_in(document):
    text = f"{document.title} {document.text}".lower()
    found = text.split() if text.isascii() else map("".join, pairwise(text))
    return {word for word in found if word.isalpha()}

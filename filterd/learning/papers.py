"""Training the papers' own methods: `visa-word`, `visa-sentence` and `doucet`."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.collection import Collection
from filterd.learning.evidence import Evidence, strongest
from filterd.learning.query import query_of
from filterd.learning.solvers import matrix
from filterd.model.schema import IdfTable, Scoring, TrainedProfile
from filterd.phrases.pairs import PRESETS, word_share
from filterd.profiles.profile import Method, Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.phrases import matching
from filterd.signals.phrases.learning import learn_phrases, words_of
from filterd.signals.protocol import Examples, sample
from filterd.signals.scorer import margins_of
from filterd.signals.terms.vectors import word_counts
from filterd.signals.visa.prototypes import PROTOTYPES, prototypes_of, with_prototypes


def idf_table(collection: Collection) -> IdfTable:
    """Return `log(|D| / df)` for every word, or the same IDF for all where there is no collection."""
    if len(collection) < 2:
        return IdfTable()
    terms, frequencies = np.unique(word_counts(collection.batch.tokens).terms, return_counts=True)
    values = np.log(len(collection) / frequencies)
    return IdfTable(terms, values.astype(np.float32), float(np.log(len(collection))))


class PaperTrainer(ABC):
    """Sets the threshold, which these methods do alike. `batch` is the collection's documents, with its IDF table."""

    default_threshold: ClassVar[float]

    def __init__(self, method: Method, collection: Collection, batch: TokenisedBatch) -> None:
        self._method, self._collection, self._batch = method, collection, batch

    def train(self, evidence: Evidence, relevant: Array | None) -> Scoring:
        """`relevant` marks the topic's documents in the collection, if that is labelled for it."""
        settings, everything = evidence.settings, np.ones(len(self._collection), np.bool_)
        scoring = self._learn_from(everything, evidence, relevant)
        if relevant is not None and relevant.sum() >= 2:
            # A prototype is at no distance from itself, so the threshold is set on documents that were held out.
            used = np.where(relevant, np.cumsum(relevant), np.arange(len(relevant))) % parameters.HELD_OUT_ONE_IN != 0
            scores = self._scores(settings, self._learn_from(used, evidence, relevant))
            threshold = _most_useful_threshold(scores[~used], relevant[~used])
        elif len(self._collection) * parameters.DELIVERED_SHARE >= 1:
            threshold = float(np.quantile(self._scores(settings, scoring), 1 - parameters.DELIVERED_SHARE))
        else:
            threshold = self.default_threshold
        return replace(scoring, threshold=float(np.clip(threshold, 1e-6, 1)))

    @abstractmethod
    def _learn(self, settings: Settings, examples: list[Document], others: Array) -> Scoring:
        """`others` marks the collection's documents that are not known to be relevant."""

    def _learn_from(self, used: Array, evidence: Evidence, relevant: Array | None) -> Scoring:
        known = np.zeros_like(used) if relevant is None else relevant & used
        examples = evidence.examples + [self._collection.documents[place] for place in np.flatnonzero(known).tolist()]
        return self._learn(evidence.settings, examples, used & ~known)

    def _scores(self, settings: Settings, scoring: Scoring) -> Array:
        return margins_of(TrainedProfile("", settings, self._method, scoring), self._batch)


class VisaWordTrainer(PaperTrainer):
    """The nearest of a few prototypes, by word histograms (Visa et al., 2001)."""

    default_threshold = parameters.VISA_WORD_THRESHOLD

    def _learn(self, settings: Settings, examples: list[Document], others: Array) -> Scoring:
        chosen = sample(examples or [query_of(settings)], PROTOTYPES)
        return Scoring(prototypes=prototypes_of(TokenisedBatch(chosen, self._batch.weibull)), histogram_weight=1.0)


class VisaSentenceTrainer(PaperTrainer):
    """The nearest of all the examples, by Slant sentence vectors (Visa et al., 2001)."""

    default_threshold = parameters.VISA_SENTENCE_THRESHOLD

    def _learn(self, settings: Settings, examples: list[Document], others: Array) -> Scoring:
        chosen = examples or [query_of(settings)]
        return Scoring(prototypes=prototypes_of(TokenisedBatch(chosen, self._batch.weibull)), slant_weight=1.0)


class DoucetTrainer(PaperTrainer):
    """`λ · tf-idf cosine + (1 - λ) · phrase score`, each divided by its maximum over the collection (Doucet, 2005)."""

    default_threshold = parameters.DOUCET_THRESHOLD

    def _learn(self, settings: Settings, examples: list[Document], others: Array) -> Scoring:
        weibull = self._batch.weibull
        sources = TokenisedBatch([query_of(settings), *examples], weibull, self._batch.idf)
        vocabulary = matrix.vocabulary_of(sources.tf_idf.terms)
        rows = matrix.project(sources.tf_idf, np.arange(len(sources.documents)), vocabulary, 1e-9)
        centroid = matrix.column_sums(rows, np.ones(len(sources.documents)), len(vocabulary.terms), False)
        kept = strongest(vocabulary.terms, centroid, parameters.DOUCET_QUERY_WORDS)
        phrases, pairs = learn_phrases(
            Examples(settings, examples, self._collection, others, prefer_newest=False), stop_words=True
        )
        words_alone = Scoring(
            terms=vocabulary.terms[kept],
            weights=(centroid[kept] / np.sqrt(np.sum(centroid[kept] ** 2) or 1)).astype(np.float32),
            phrases=phrases,
            prototype_terms=[],
        )
        prototypes = TokenisedBatch(sample(examples, PROTOTYPES), weibull, self._batch.idf)
        words_alone = with_prototypes(words_alone, prototypes, prototypes.tf_idf)

        phrase_words = [phrase.codes.tolist() for phrase in phrases]
        single_words = [[word] for words in words_of([*settings.keywords, settings.description]) for word in words]
        share = word_share(single_words + phrase_words)
        best_cosine = self._scores(settings, words_alone).max(initial=0) or 1.0
        return replace(
            words_alone,
            weights=(words_alone.weights * (share / best_cosine)).astype(np.float32),
            key_pairs=self._max_normed(pairs, settings),
            phrase_weight=1 - share,
        )

    def _max_normed(self, key_pairs: bytes, settings: Settings) -> bytes:
        table = matching.build_table([key_pairs], [[]], [PRESETS[settings.phrase_matching].max_distance])
        places = np.arange(len(self._collection))
        pairs = table.pairs.copy()
        pairs["weight"] /= matching.pair_sums(table, self._batch.tokens, places, 0 * places).max(initial=0) or 1.0
        return pairs.tobytes()


PAPER_TRAINERS: dict[Method, type[PaperTrainer]] = {
    "visa-word": VisaWordTrainer,
    "visa-sentence": VisaSentenceTrainer,
    "doucet": DoucetTrainer,
}


def _most_useful_threshold(scores: Array, relevant: Array) -> float:
    """Return the threshold with the best T11U, or 1 if delivering nothing is best."""
    order = np.argsort(-scores, kind="stable")
    utilities = np.cumsum(np.where(relevant[order], 2, -1))
    return float(scores[order[np.argmax(utilities)]]) if utilities.max(initial=0) > 0 else 1.0

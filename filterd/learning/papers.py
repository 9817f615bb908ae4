"""Training the papers' own methods: `visa-word`, `visa-sentence` and `doucet`."""

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.learning.collection import Collection
from filterd.learning.evidence import Evidence, strongest
from filterd.learning.phrase_profile import learn_phrases, words_of
from filterd.learning.prototypes import PROTOTYPES, prototypes_of, sample
from filterd.learning.query import query_of
from filterd.learning.solvers import matrix
from filterd.model.schema import Scoring, TrainedProfile, WordRarity
from filterd.phrases.pairs import PRESETS, word_share
from filterd.profiles.profile import Method
from filterd.signals import phrases as phrase_signal
from filterd.signals.batch import Batch
from filterd.signals.scorer import Scorer
from filterd.signals.terms.vectors import word_counts

_QUERY_WORDS = 1000
_BACKGROUND_SHARE = 0.005  # delivered when no labels say better
_UNINFORMED_THRESHOLDS = {"visa-word": 0.7, "visa-sentence": 0.995, "doucet": 0.2}


def word_rarity(collection: Collection) -> WordRarity:
    """Return `log(|D| / df)` for every word, or the same rarity for all where there is no collection."""
    if len(collection) < 2:
        return WordRarity()
    terms, frequencies = np.unique(word_counts(collection.batch.tokens).terms, return_counts=True)
    values = np.log(len(collection) / frequencies)
    return WordRarity(terms.astype("<u8").tobytes(), values.astype("<f4").tobytes(), float(np.log(len(collection))))


class PaperTrainer:
    def __init__(self, collection: Collection, rarity: WordRarity) -> None:
        self._collection, self._rarity = collection, rarity
        self._batch = Batch(collection.documents, collection.batch.weibull, rarity)

    def train(self, method: Method, evidence: Evidence, relevant: Array | None) -> Scoring:
        """`relevant` marks the topic's documents in the collection, if that is labelled for it."""
        everything = np.ones(len(self._collection), np.bool_)
        scoring = self._scoring(method, evidence, relevant, everything)
        if relevant is not None and relevant.sum() >= 2:
            # A prototype is at no distance from itself, so the threshold is set on documents that were left out.
            used = np.where(relevant, np.cumsum(relevant) % 3 != 0, np.arange(len(relevant)) % 3 != 0)
            scores = self._scores(method, evidence, self._scoring(method, evidence, relevant, used))
            threshold = _most_useful_threshold(scores[~used], relevant[~used])
        elif len(self._collection) * _BACKGROUND_SHARE >= 1:
            threshold = float(np.quantile(self._scores(method, evidence, scoring), 1 - _BACKGROUND_SHARE))
        else:
            threshold = _UNINFORMED_THRESHOLDS[method]
        return replace(scoring, threshold=float(np.clip(threshold, 1e-6, 1)))

    def _scoring(self, method: Method, evidence: Evidence, relevant: Array | None, used: Array) -> Scoring:
        known = np.zeros_like(used) if relevant is None else relevant & used
        examples = evidence.examples + [self._collection.documents[place] for place in np.flatnonzero(known).tolist()]
        if method == "doucet":
            return self._doucet(evidence._replace(examples=examples), used & ~known)
        examples = examples or [query_of(evidence.settings)]
        if method == "visa-word":
            return Scoring(
                prototypes=prototypes_of(sample(examples, PROTOTYPES), self._batch.weibull), histogram_weight=1
            )
        return Scoring(prototypes=prototypes_of(examples, self._batch.weibull), slant_weight=1)

    def _doucet(self, evidence: Evidence, others: Array) -> Scoring:
        """Mix the cosine of words with the phrase score, each divided by its maximum over the collection."""
        settings, weibull = evidence.settings, self._batch.weibull
        sources = Batch([query_of(settings), *evidence.examples], weibull, self._rarity)
        vocabulary = matrix.vocabulary_of(sources.tf_idf.terms)
        rows = matrix.project(sources.tf_idf, np.arange(len(sources.documents)), vocabulary, 1e-9)
        centroid = matrix.column_sums(rows, np.ones(len(sources.documents)), len(vocabulary.terms), False)
        kept = strongest(vocabulary.terms, centroid, _QUERY_WORDS)
        phrases, pairs = learn_phrases(settings, evidence.examples, self._collection, others, stop_words=True)
        words_alone = Scoring(
            terms=vocabulary.terms[kept].astype("<u8").tobytes(),
            weights=(centroid[kept] / np.sqrt(np.sum(centroid[kept] ** 2) or 1)).astype("<f4").tobytes(),
            phrases=phrases,
            prototypes=prototypes_of(sample(evidence.examples, PROTOTYPES), weibull),
        )

        phrase_words = [np.frombuffer(phrase.words, "<u8").tolist() for phrase in phrases]
        single_words = [[word] for words in words_of([*settings.keywords, settings.description]) for word in words]
        share = word_share(single_words + phrase_words)
        best_cosine = self._scores("doucet", evidence, words_alone).max(initial=0) or 1.0
        return replace(
            words_alone,
            weights=(np.frombuffer(words_alone.weights, "<f4") * (share / best_cosine)).astype("<f4").tobytes(),
            key_pairs=self._max_normed(pairs, evidence),
            phrase_weight=1 - share,
        )

    def _max_normed(self, key_pairs: bytes, evidence: Evidence) -> bytes:
        table = phrase_signal.build_table([key_pairs], [[]], [PRESETS[evidence.settings.phrase_matching].max_distance])
        places = np.arange(len(self._collection))
        pairs = table.pairs.copy()
        pairs["weight"] /= phrase_signal.pair_sums(table, self._batch.tokens, places, 0 * places).max(initial=0) or 1.0
        return pairs.tobytes()

    def _scores(self, method: Method, evidence: Evidence, scoring: Scoring) -> Array:
        scorer = Scorer([TrainedProfile("", evidence.settings, method, scoring)], method)
        return scorer.score(self._batch, np.array([-np.inf])).margins


def _most_useful_threshold(scores: Array, relevant: Array) -> float:
    """Return the threshold with the best T11U, or 1 if delivering nothing is best."""
    order = np.argsort(-scores, kind="stable")
    utilities = np.cumsum(np.where(relevant[order], 2, -1))
    return float(scores[order[np.argmax(utilities)]]) if utilities.max(initial=0) > 0 else 1.0

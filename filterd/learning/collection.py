"""Documents like the stream's, and the statistics that training takes from them."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, kernel
from filterd.core.memo import Memo
from filterd.core.records import Document
from filterd.learning import parameters
from filterd.learning.solvers import matrix
from filterd.model.arrays import Weibull
from filterd.signals.batch import TokenisedBatch
from filterd.signals.terms.vectors import word_terms
from filterd.text.characters import FOLDING, Folding
from filterd.text.places import as_written
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import SENTENCE_START, WORD, tokenise_texts

_AHEAD = 8  # places of a word whose memory is asked for before it is needed
_REMEMBERED_BYTES = 8 << 20


def median_squared_norm(squared_norms: Array) -> float:
    return float(np.median(squared_norms[squared_norms > 0])) if squared_norms.any() else parameters.USUAL_SQUARED_NORM


class Collection:
    def __init__(self, documents: Sequence[Document], weibull: Weibull, folding: Folding = FOLDING) -> None:
        self.batch = TokenisedBatch(documents, weibull, folding=folding)
        self.documents = documents
        self.memo: Memo[Hashable, Any] = Memo(_REMEMBERED_BYTES)  # for whatever is worked out against these documents

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def vocabulary(self) -> matrix.Vocabulary:
        """Every term, with its document frequency."""
        return matrix.vocabulary_of(self.batch.vectors.terms)

    @cached_property
    def typical_squared_norm(self) -> float:
        return median_squared_norm(self.batch.vectors.squared_norms)

    def word_probabilities(self, codes: Array) -> Array:
        """Return the probability that a word of running text is each of these, with add-one smoothing."""
        counts = matrix.counts_in(self._words.vocabulary, word_terms(codes))
        probabilities: Array = (counts + 1) / (len(self._words.numbers) + parameters.UNIGRAM_PRIOR_WORDS)
        return probabilities

    def pair_frequencies(self, pairs: Array, max_distance: int, counted: Array) -> Array:
        """Return how many of the `counted` documents hold each pair of word codes, as the `phrases` signal sees it."""
        words = self._words
        numbers = matrix.numbers_in(words.vocabulary, word_terms(pairs.ravel())).reshape(-1, 2)
        return _pair_frequencies(
            numbers, max_distance, counted, words.numbers, words.sentences, words.documents, words.places, words.bounds
        )

    def recurring_words(self, most: int) -> list[str]:
        """Return the commonest content words of letters alone that are there twice or more, in lower case."""
        words = self._words
        stops = matrix.numbers_in(words.vocabulary, word_terms(stop_codes()))
        numbers = np.setdiff1d(np.flatnonzero(words.vocabulary.counts > 1), stops)
        numbers = numbers[np.argsort(-words.vocabulary.counts[numbers], kind="stable")]
        spelled = (word.lower() for word in self._spellings(words.places[words.bounds[numbers]]))
        return [word for word in spelled if word.isalpha() and len(word) > 2][:most]

    def spellings_within_sentences(self, word: str, most: int) -> list[str]:
        """Return how a word is written where it does not begin a sentence."""
        words, codes = self._words, tokenise_texts([word]).codes
        if not len(codes):  # such as a combining mark alone
            return []
        number = matrix.numbers_in(words.vocabulary, word_terms(codes))[0]
        places = words.places[words.bounds[number] : words.bounds[number + 1]] if number >= 0 else words.places[:0]
        return self._spellings(places[words.sentences[places] == words.sentences[places - 1]][:most])

    def _spellings(self, places: Array) -> list[str]:
        written, numbers = as_written(self.batch.tokens, self._words.tokens[places, None].repeat(2, axis=1))
        return [written[number] for number in numbers.tolist()]

    @cached_property
    def _words(self) -> "_WordIndex":
        return _WordIndex(self.batch)


class _WordIndex:
    """Running text as word numbers, and each word's places in it."""

    def __init__(self, batch: TokenisedBatch) -> None:
        tokens = batch.tokens
        words = self.tokens = np.flatnonzero(tokens.flags & WORD)
        terms = word_terms(tokens.codes[words])
        self.vocabulary, numbers = matrix.numbered(terms)
        self.numbers = numbers.view(np.int32)
        self.sentences = np.cumsum(tokens.flags & SENTENCE_START != 0, dtype=np.int32)[words]
        self.documents = (np.searchsorted(tokens.bounds[::2], words, side="right") - 1).astype(np.int32)
        self.places = np.argsort(self.numbers, kind="stable").astype(np.int32)
        self.bounds = np.r_[0, np.cumsum(self.vocabulary.counts)]


@kernel
def _pair_frequencies(
    pairs: Array,
    max_distance: int,
    counted: Array,
    numbers: Array,
    sentences: Array,
    documents: Array,
    places: Array,
    bounds: Array,
) -> Array:
    frequencies = np.zeros(len(pairs), np.int64)
    for at in range(len(pairs)):
        anchor, other, direction = pairs[at, 0], pairs[at, 1], 1
        if anchor < 0 or other < 0:
            continue
        if bounds[other + 1] - bounds[other] < bounds[anchor + 1] - bounds[anchor]:  # start from the rarer word
            anchor, other, direction = other, anchor, -1
        last_found = -1
        for entry in range(bounds[anchor], bounds[anchor + 1]):
            prefetch(numbers, places[min(entry + _AHEAD, len(places) - 1)])
            place = places[entry]
            for distance in range(1, max_distance + 2):
                near = place + direction * distance
                # Sentences and documents are read last and seldom, as each read misses the cache.
                if 0 <= near < len(numbers) and numbers[near] == other:
                    document = documents[place]
                    if document != last_found and counted[document] and sentences[near] == sentences[place]:
                        frequencies[at] += 1
                        last_found = document
                    break
    return frequencies

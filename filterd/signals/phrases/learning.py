"""A profile's phrases: the author's keyphrases, and those mined from its examples that tell it from the background."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128_digest

from filterd.core.kernel import Array
from filterd.model.arrays import KEY_PAIR
from filterd.model.schema import Phrase
from filterd.phrases.pairs import PRESETS, key_pairs
from filterd.phrases.selection import profile_phrases
from filterd.signals.phrases import matching, parameters
from filterd.signals.protocol import Corpus, Examples
from filterd.text.characters import FOLDING, Folding
from filterd.text.stopwords import stop_codes
from filterd.text.tokens import WORD, Tokens, tokenise_texts


class PhraseProfile(NamedTuple):
    phrases: list[Phrase]
    key_pairs: bytes


def words_of(texts: Sequence[str], folding: Folding = FOLDING) -> list[tuple[int, ...]]:
    """Return the codes of each text's words."""
    tokens = tokenise_texts(texts, folding)
    return [
        tuple(tokens.codes[start:end][tokens.flags[start:end] & WORD != 0].tolist())
        for start, end in pairwise(tokens.bounds[::2].tolist())
    ]


def learn_phrases(examples: Examples, stop_words: bool = False) -> PhraseProfile:
    """Return the phrases and their pairs. A pair weighs its IDF times its integrity (Doucet, 2005), scaled so that the
    best example scores 1. With `stop_words`, keyphrases keep theirs.
    """
    settings, corpus, others = examples.settings, examples.corpus, examples.others
    preset = PRESETS[settings.phrase_matching]
    most = parameters.NEWEST_EXAMPLES if examples.prefer_newest else parameters.SAMPLED_EXAMPLES
    tokens = corpus.batch.like(examples.at_most(most)).tokens
    # A verdict against a document leaves the examples as they were.
    texts = xxh3_128_digest(tokens.buffer.data), tokens.offsets.tobytes()
    key = "phrases", texts, xxh3_128_digest(others.tobytes()), preset.max_distance
    chosen = dict(corpus.memo.get_one(key, lambda: tuple(_mined(tokens, corpus, others, preset.max_distance).items())))
    if settings.keywords:
        stops = set() if stop_words else set(stop_codes().tolist())
        keyphrases = {
            tuple(word for word in words if word not in stops): text
            for text, words in zip(settings.keywords, words_of(settings.keywords, corpus.batch.folding), strict=True)
        }
        stated = {words: (text, 0) for words, text in keyphrases.items() if len(words) > 1}
        chosen = stated | {words: found for words, found in chosen.items() if words not in stated}
    if not chosen:
        return PhraseProfile([], b"")

    integrities = key_pairs(chosen, preset)
    words = np.array(list(integrities), np.uint64)
    frequencies = corpus.pair_frequencies(words, preset.max_distance, others)
    pairs = np.empty(len(words), KEY_PAIR)
    pairs["first"], pairs["second"] = words.T
    pairs["weight"] = np.log((others.sum() + 2) / (frequencies + 1)) * list(integrities.values())

    table = matching.build_table([pairs.tobytes()], [[]], [preset.max_distance])
    places = np.arange(len(tokens.bounds) // 2)
    best = matching.pair_sums(table, tokens, places, np.zeros_like(places)).max(initial=0)
    pairs["weight"] = (pairs["weight"] / max(best, pairs["weight"].max())).astype(np.float32)
    phrases = [Phrase(text, np.array(words, "<u8").tobytes(), support) for words, (text, support) in chosen.items()]
    return PhraseProfile(phrases, pairs.tobytes())


def _mined(tokens: Tokens, corpus: Corpus, others: Array, max_distance: int) -> dict[tuple[int, ...], tuple[str, int]]:
    """Return the text and support of the discriminative phrases, by their words, best first."""
    found = profile_phrases(tokens, corpus.word_probabilities, parameters.CANDIDATE_PHRASES)
    if not found:
        return {}
    links = np.array([link for phrase in found for link in pairwise(phrase.codes)], np.uint64)
    starts = np.cumsum([0, *(len(phrase.codes) - 1 for phrase in found[:-1])])
    # A phrase is no commoner than its rarest link.
    elsewhere = np.minimum.reduceat(corpus.pair_frequencies(links, max_distance, others), starts)
    shares = np.array([phrase.support for phrase in found]) / (len(tokens.bounds) // 2)
    lifts = shares * (others.sum() + parameters.LIFT_PRIOR_DOCUMENTS) / (elsewhere + 1)
    best = np.argsort(-shares * np.log(lifts), kind="stable")
    kept = best[lifts[best] >= parameters.LEAST_LIFT][: parameters.MINED_PHRASES]
    return {found[at].codes: (found[at].text, found[at].support) for at in kept}

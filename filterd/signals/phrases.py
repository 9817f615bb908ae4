"""The `phrases` signal: the weights of a profile's key pairs that a document holds, summed and capped at 1.

A document holds a pair when both words are in one sentence, in order, with few enough words between (Doucet, 5.3).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.kernel import Array, inlined, kernel
from filterd.signals.packing import bounds_of, packed
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

KEY_PAIR = np.dtype([("first", "<u8"), ("second", "<u8"), ("weight", "<f8")])
SHOWN_PHRASES = 3

_SCRAMBLE = np.uint64(0xD1342543DE82EF95)


class PhraseTable(NamedTuple):
    pairs: Array  # KEY_PAIR
    pair_bounds: Array  # by profile
    words: Array  # uint64
    word_bounds: Array  # by phrase
    phrase_bounds: Array  # by profile
    max_distances: Array  # by profile


class _Places(NamedTuple):
    """One document's words, chained by hash so that a word's places are found without a scan."""

    codes: Array
    sentences: Array
    earlier: Array  # the word before that has the same hash, or -1
    last: Array  # by hash


def build_table(
    pairs: Sequence[bytes], phrases: Sequence[Sequence[bytes]], max_distances: Sequence[int]
) -> PhraseTable:
    return PhraseTable(
        *packed(pairs, KEY_PAIR),
        *packed([words for own in phrases for words in own], "<u8"),
        bounds_of(map(len, phrases)),
        np.array(max_distances, np.int64),
    )


@inlined
def _hash(code: np.uint64, mask: int) -> np.uint64:
    return code * _SCRAMBLE >> np.uint64(36) & np.uint64(mask)


@inlined
def _chain(tokens: Tokens, document: int, places: _Places) -> int:
    """Fill `places` with a document's words. Return the mask of its hashes."""
    start, end = tokens.bounds[2 * document], tokens.bounds[2 * document + 2]
    size = sentence = 0
    for token in range(np.uint64(start), np.uint64(end)):
        sentence += tokens.flags[token] & SENTENCE_START
        places.codes[np.uint64(size)] = tokens.codes[token]
        places.sentences[np.uint64(size)] = sentence
        size += tokens.flags[token] & WORD
    places.sentences[size] = -1
    mask = 1023
    while mask < 4 * size:
        mask = 2 * mask + 1
    places.last[: mask + 1] = -1
    for word in range(np.uint64(size)):
        slot = _hash(places.codes[word], mask)
        places.earlier[word] = places.last[slot]
        places.last[slot] = word
    return mask


@inlined
def _holds(places: _Places, mask: int, first: np.uint64, second: np.uint64, max_distance: int) -> bool:
    word = places.last[_hash(first, mask)]
    if min(word, places.last[_hash(second, mask)]) < 0:
        return False
    while word >= 0:
        if places.codes[np.uint64(word)] == first:
            for later in range(np.uint64(word + 1), np.uint64(word + max_distance + 2)):
                if places.sentences[later] != places.sentences[np.uint64(word)]:
                    break
                if places.codes[later] == second:
                    return True
        word = places.earlier[np.uint64(word)]
    return False


@kernel
def _room_for(tokens: Tokens) -> _Places:
    room = 1
    for document in range(len(tokens.bounds) // 2):
        room = max(room, tokens.bounds[2 * document + 2] - tokens.bounds[2 * document] + 1)
    return _Places(
        np.empty(room, np.uint64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(8 * room + 1024, np.int32),
    )


@kernel
def pair_sums(table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array) -> Array:
    """Return the summed weights for pairs of a document and a profile, which are ordered by document."""
    sums = np.zeros(len(documents))
    places = _room_for(tokens)
    mask, chained = 0, -1
    for at, profile in enumerate(profiles):
        if documents[at] != chained:
            chained = documents[at]
            mask = _chain(tokens, chained, places)
        for key in range(table.pair_bounds[profile], table.pair_bounds[profile + 1]):
            pair = table.pairs[key]
            if _holds(places, mask, pair.first, pair.second, table.max_distances[profile]):
                sums[at] += pair.weight
    return sums


@kernel
def phrases_held(table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array) -> Array:
    """For each pair, list the profile's first few phrases whose neighbouring words the document all holds.

    Return a row of the phrases' numbers in the table, padded with -1.
    """
    held = np.full((len(documents), SHOWN_PHRASES), -1, np.int64)
    places = _room_for(tokens)
    mask, chained = 0, -1
    for at, profile in enumerate(profiles):
        size = 0
        for phrase in range(table.phrase_bounds[profile], table.phrase_bounds[profile + 1]):
            if documents[at] != chained:
                chained = documents[at]
                mask = _chain(tokens, chained, places)
            for word in range(table.word_bounds[phrase], table.word_bounds[phrase + 1] - 1):
                if not _holds(places, mask, table.words[word], table.words[word + 1], table.max_distances[profile]):
                    break
            else:
                held[at, size] = phrase
                size += 1
                if size == SHOWN_PHRASES:
                    break
    return held

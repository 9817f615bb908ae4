"""Finding a profile's key pairs and phrases in documents.

A document holds a pair when both words are in one sentence, in order, with few enough words between (Doucet, 5.3).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import ABSENT, HashTable, emptied, find, renumber
from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, inlined, lean_kernel, subroutine
from filterd.core.packing import bounds_of, packed
from filterd.model.arrays import KEY_PAIR
from filterd.text.tokens import SENTENCE_START, WORD, Tokens

SHOWN_PHRASES = 3

_WINDOW = 1 << 16  # tokens that are chained at a time
_SLOTS_A_WORD = 8


class PhraseTable(NamedTuple):
    pairs: Array  # KEY_PAIR
    pair_bounds: Array  # by profile
    words: Array  # uint64
    word_bounds: Array  # by phrase
    phrase_bounds: Array  # by profile
    max_distances: Array  # by profile


class _WordChains(NamedTuple):
    """The words of one window of a document, chained by code so that a word's places are found without a scan.

    Nearly every document is one window. Of a longer one, the flags tell what its earlier windows held.
    """

    codes: Array
    sentences: Array
    earlier: Array  # the word before that has the same code, or ABSENT
    slots: Array  # with `codes`, a hash table from a code to its last word
    held_pairs: Array  # bool, by key pair of the table
    held_links: Array  # bool, by word of the table's phrases: whether it was near the next


def build_table(
    pairs: Sequence[bytes], phrases: Sequence[Sequence[bytes]], max_distances: Sequence[int]
) -> PhraseTable:
    return PhraseTable(
        *packed(pairs, KEY_PAIR),
        *packed([words for of_profile in phrases for words in of_profile], "<u8"),
        bounds_of(map(len, phrases)),
        np.array(max_distances, np.int64),
    )


@inlined
def _chain(tokens: Tokens, start: int, end: int, places: _WordChains, size: int) -> tuple[int, HashTable]:
    """Add the words among some tokens to the `size` that `places` has.

    Return the number of words, or 0 if their last sentence has ended; and the table of each code's last word.
    """
    sentence = places.sentences[size - 1] if size else 0
    for token in range(np.uint64(start), np.uint64(end)):
        sentence += tokens.flags[token] & SENTENCE_START
        places.codes[np.uint64(size)] = tokens.codes[token]
        places.sentences[np.uint64(size)] = sentence
        size += tokens.flags[token] & WORD
    carried = size if size and places.sentences[size - 1] == sentence else 0
    places.sentences[size] = -1
    last = emptied(HashTable(places.slots, places.codes), _SLOTS_A_WORD * size + 1)
    for word in range(np.uint64(size)):
        places.earlier[word] = renumber(last, places.codes[word], word)
    return carried, last


@subroutine
def _holds(places: _WordChains, last: HashTable, first: np.uint64, second: np.uint64, max_distance: int) -> bool:
    word = find(last, first)
    if word == ABSENT or find(last, second) == ABSENT:
        return False
    while word != ABSENT:
        for later in range(np.uint64(word + 1), np.uint64(word + max_distance + 2)):
            if places.sentences[later] != places.sentences[np.uint64(word)]:
                break
            if places.codes[later] == second:
                return True
        word = places.earlier[np.uint64(word)]
    return False


def _room_for(tokens: Tokens, pairs: int = 0, links: int = 0) -> _WordChains:
    """Only what there are flags for is looked for in a long document's earlier windows."""
    longest = int(np.diff(tokens.bounds[::2]).max(initial=0))
    room = min(longest, 2 * _WINDOW) + 1
    is_long = longest > _WINDOW
    return _WordChains(
        np.empty(room, np.uint64),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.empty(_SLOTS_A_WORD * room, np.int32),
        np.empty(pairs * is_long, np.bool_),
        np.empty(links * is_long, np.bool_),
    )


@subroutine
def _read(
    table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array, first: int, places: _WordChains
) -> tuple[HashTable, bool]:
    """Chain the document of the pair `first`, up to its last window. Return its table, and whether there were others.

    What the others hold is flagged for the profiles of all that document's pairs.
    """
    document = documents[first]
    begin, end = tokens.bounds[2 * document], tokens.bounds[2 * document + 2]
    start, carried = begin, 0
    while True:
        size, last = _chain(tokens, start, min(start + _WINDOW, end), places, carried)
        if start + _WINDOW >= end:
            return last, start > begin
        at, reach = first, 0
        while at < len(documents) and documents[at] == document:
            _flag_held(table, profiles[at], places, last, start > begin)
            reach = max(reach, table.max_distances[profiles[at]] + 1)
            at += 1
        # A pair may lie across two windows, so the last few words begin the next.
        start, carried = start + _WINDOW, min(size, reach, _WINDOW)
        for word in range(carried):
            places.codes[word] = places.codes[size - carried + word]
            places.sentences[word] = places.sentences[size - carried + word]


@inlined
def _flag_held(table: PhraseTable, profile: int, places: _WordChains, last: HashTable, has_flags: bool) -> None:
    for key in range(table.pair_bounds[profile], min(table.pair_bounds[profile + 1], len(places.held_pairs))):
        places.held_pairs[key] = _holds_pair(table, profile, key, places, last, has_flags)
    for phrase in range(table.phrase_bounds[profile], table.phrase_bounds[profile + 1]):
        for word in range(table.word_bounds[phrase], min(table.word_bounds[phrase + 1] - 1, len(places.held_links))):
            places.held_links[word] = _holds_link(table, profile, word, places, last, has_flags)


@inlined
def _holds_pair(
    table: PhraseTable, profile: int, key: int, places: _WordChains, last: HashTable, has_flags: bool
) -> bool:
    if has_flags and places.held_pairs[key]:
        return True
    return _holds(places, last, table.pairs[key].first, table.pairs[key].second, table.max_distances[profile])


@inlined
def _holds_link(
    table: PhraseTable, profile: int, word: int, places: _WordChains, last: HashTable, has_flags: bool
) -> bool:
    if has_flags and places.held_links[word]:
        return True
    return _holds(places, last, table.words[word], table.words[word + 1], table.max_distances[profile])


def pair_sums(table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array) -> Array:
    """Return the summed weights for pairs of a document and a profile, which are ordered by document."""
    sums = np.zeros(len(documents))
    _sum_pairs(table, tokens, documents, profiles, _room_for(tokens, pairs=len(table.pairs)), sums)
    return sums


@lean_kernel
def _sum_pairs(
    table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array, places: _WordChains, sums: Array
) -> None:
    last, has_flags, chained = HashTable(places.slots, places.codes), False, -1
    for at, profile in enumerate(profiles):
        coming = profiles[min(at + 3, len(profiles) - 1)]
        for key in range(table.pair_bounds[coming], table.pair_bounds[coming + 1], 2):
            prefetch(table.pairs, key)
        if documents[at] != chained:
            chained = documents[at]
            last, has_flags = _read(table, tokens, documents, profiles, at, places)
        for key in range(table.pair_bounds[profile], table.pair_bounds[profile + 1]):
            if _holds_pair(table, profile, key, places, last, has_flags):
                sums[at] += table.pairs[key].weight


def phrases_held(table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array) -> Array:
    """For each pair, list the profile's first few phrases whose neighbouring words the document all holds.

    Return a row of the phrases' numbers in the table, padded with -1.
    """
    held = np.full((len(documents), SHOWN_PHRASES), -1, np.int32)
    _list_phrases(table, tokens, documents, profiles, _room_for(tokens, links=len(table.words)), held)
    return held


@lean_kernel
def _list_phrases(
    table: PhraseTable, tokens: Tokens, documents: Array, profiles: Array, places: _WordChains, held: Array
) -> None:
    last, has_flags, chained = HashTable(places.slots, places.codes), False, -1
    for at, profile in enumerate(profiles):
        prefetch(table.word_bounds, table.phrase_bounds[profiles[min(at + 6, len(profiles) - 1)]])
        prefetch(table.words, table.word_bounds[table.phrase_bounds[profiles[min(at + 3, len(profiles) - 1)]]])
        size = 0
        for phrase in range(table.phrase_bounds[profile], table.phrase_bounds[profile + 1]):
            if documents[at] != chained:
                chained = documents[at]
                last, has_flags = _read(table, tokens, documents, profiles, at, places)
            for word in range(table.word_bounds[phrase], table.word_bounds[phrase + 1] - 1):
                if not _holds_link(table, profile, word, places, last, has_flags):
                    break
            else:
                held[at, size] = phrase
                size += 1
                if size == SHOWN_PHRASES:
                    break

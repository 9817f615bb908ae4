"""Setting a search up: the text of the frequent words, and a first node for each of them."""

import numpy as np

from filterd.core.hash_table import empty_table
from filterd.core.kernel import Array, lean_kernel
from filterd.phrases.search import DEPTH, FAILED_PEELS, FIRST, LAST, PENDING, SUPPORT, Search, Text


def set_up(
    words: Array, bounds: Array, owners: Array, min_support: int, max_frequency: int, stride: int, gapped: bool
) -> tuple[Text, Array, Search]:
    """Return the text, the position in `words` of each of its words, and the search."""
    frequencies, supports, last_owners = np.zeros((3, int(words.max(initial=-1)) + 1), np.int64)
    _count_words(words, bounds, owners, frequencies, supports, last_owners)
    frequent = (supports >= min_support) & (frequencies <= max_frequency)
    new_ids = np.where(frequent, frequent.cumsum() - 1, -1)
    frequencies = frequencies[frequent]
    size, vocabulary = int(frequencies.sum()), len(frequencies)

    search = _empty_search(size, vocabulary, len(bounds))
    roots = search.pending[:vocabulary]
    roots[:, DEPTH], roots[:, SUPPORT] = 1, supports[frequent]
    roots[:, FIRST] = roots[:, LAST] = frequencies.cumsum() - frequencies
    search.counters[PENDING] = vocabulary

    text, positions = Text(*np.empty((len(Text._fields), size), np.int32)), np.empty(size, np.int64)
    _fill(words, bounds, owners, new_ids, stride, gapped, text, positions, search, np.full(vocabulary, -1))
    return text, positions, search


def _empty_search(size: int, vocabulary: int, sentence_count: int) -> Search:
    stacks = np.empty((3 * vocabulary, 4), np.int64), np.empty(3 * size, np.int32), np.zeros(3 * size, np.int32)
    found = np.empty((size + 1, 2), np.int32), np.empty(3 * size, np.int32)
    by_word = [*np.full((4, vocabulary), -1, np.int32), np.zeros(vocabulary, np.int64)]
    by_place = np.empty((3, size), np.int32)
    table = empty_table(sentence_count), np.empty(sentence_count, np.int32)
    return Search._make([np.zeros(FAILED_PEELS + 1, np.int64), *stacks, *found, *by_word, *by_place, *table])


@lean_kernel
def _count_words(
    words: Array, bounds: Array, owners: Array, frequencies: Array, supports: Array, last_owners: Array
) -> None:
    for sentence, owner in enumerate(owners):
        for word in words[bounds[sentence] : bounds[sentence + 1]]:
            if word >= 0:
                supports[word] += frequencies[word] == 0 or last_owners[word] != owner
                frequencies[word] += 1
                last_owners[word] = owner


@lean_kernel
def _fill(
    words: Array,
    bounds: Array,
    owners: Array,
    new_ids: Array,
    stride: int,
    gapped: bool,
    text: Text,
    positions: Array,
    search: Search,
    latest: Array,
) -> None:
    end = 0
    for sentence, owner in enumerate(owners):
        start = end
        for position in range(bounds[sentence], bounds[sentence + 1]):
            if words[position] >= 0 and new_ids[words[position]] >= 0:
                text.words[end], positions[end] = new_ids[words[position]], position
                end += 1
        behind = ahead = start
        for at in range(start, end):
            while positions[at] - positions[behind] > stride:
                behind += 1
            while ahead < end and positions[ahead] - positions[at] <= stride:
                ahead += 1
            word = text.words[at]
            text.owners[at], text.sentence_ends[at], text.reach_back[at], text.reach[at] = owner, end, behind, ahead
            text.shadows[at] = -1 if gapped else latest[word]
            latest[word] = at
            if text.shadows[at] < start:
                search.ends[search.pending[word, LAST]] = at
                search.pending[word, LAST] += 1

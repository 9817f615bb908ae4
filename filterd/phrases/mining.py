"""Exact mining of maximal frequent sequences (section 3.1 of Doucet's thesis), within a budget."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from filterd.errors import FilterdError
from filterd.kernel import Array
from filterd.phrases.search import DEPTH, FIRST, FOUND, FOUND_WORDS, LAST, PENDING, SUPPORT, WORK, Search, Text, explore
from filterd.phrases.trie import new_trie, sift
from filterd.progress import Progress, quiet

_WORK_BETWEEN_REPORTS = 20_000_000
_LOOKUP = 4  # the steps that one look into the trie counts for
_BYTES_TO_SIFT_A_WORD = 112


class OverBudget(FilterdError):
    """The job was given up, because its full answer costs more than the budget allows."""

    def __init__(self, resource: str, limit: str) -> None:
        super().__init__(
            f"mining needs more than its {resource} budget of {limit}. Raise --min-support, set a lower --max-gap or "
            f"--max-word-frequency, drop words with --drop-stop-words or --drop-numbers, or raise --max-{resource}"
        )


class Budget(NamedTuple):
    work: int = 20_000_000_000  # in steps, each a look at one word: the same job fails or passes on every machine
    memory: int = 1 << 30  # in bytes, for the search and its results
    sharers: int = 1  # the jobs that use this memory at once

    def check_work(self, steps: int) -> None:
        if steps > self.work:
            raise OverBudget("work", f"{self.work // 1_000_000:,} million steps")

    def check_memory(self, words_found: int, other_bytes: int = 0) -> None:
        if (words_found * _BYTES_TO_SIFT_A_WORD + other_bytes) * self.sharers > self.memory:
            raise OverBudget("memory", f"{self.memory >> 20:,} MB")


DEFAULT_BUDGET = Budget()


class Sequences(NamedTuple):
    """Sequence `s` is `words[bounds[s]:bounds[s+1]]`."""

    words: Array  # int32
    bounds: Array  # int64
    supports: Array  # int32
    positions: Array  # int64, beside `words`: where in the input one occurrence has each word

    def items(self) -> Iterator[tuple[tuple[int, ...], int]]:
        """Yield each sequence with its support."""
        words, bounds = self.words.tolist(), self.bounds.tolist()
        for start, end, support in zip(bounds, bounds[1:], self.supports.tolist(), strict=False):
            yield tuple(words[start:end]), support

    def take(self, chosen: Array) -> "Sequences":
        """Return the sequences with these indices, in this order."""
        indices, bounds = gather(self.bounds, chosen)
        return Sequences(self.words[indices], bounds, self.supports[chosen], self.positions[indices])


def bounds_of(lengths: Array) -> Array:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=bounds[1:])
    return bounds


def gather(bounds: Array, chosen: Array) -> tuple[Array, Array]:
    """Return the indices of the items in the chosen runs, and the runs' bounds among them."""
    starts = bounds[chosen]
    lengths = bounds[chosen + 1] - starts
    new_bounds = bounds_of(lengths)
    return (starts - new_bounds[:-1]).repeat(lengths) + np.arange(new_bounds[-1]), new_bounds


def mine(
    words: Array,
    sentence_bounds: Array,
    min_support: int,
    max_gap: int | None = None,
    *,
    max_word_frequency: int | None = None,
    owners: Array | None = None,
    cut_at: int | None = None,
    budget: Budget = DEFAULT_BUDGET,
    progress: Progress = quiet,
) -> Sequences:
    """Return each sequence of two words or more that is frequent and is part of no other frequent one, longest first.

    `words` are dense ids, and sentence `s` is `words[sentence_bounds[s]:sentence_bounds[s+1]]`. A negative id is a
    dropped word, and so is one that occurs more than `max_word_frequency` times. `max_gap` is the most words, dropped
    or not, between two neighbours of a sequence. Support counts sentences or, if each sentence is given an owner (in
    ascending order), owners. With `cut_at`, no sequence is followed past that many words: the answer is then no longer
    complete, but under a gap limit the search is linear in the input.

    >>> list(mine(np.array([0, 1, 2, 0, 3, 2], np.int32), np.array([0, 3, 6]), 2).items())
    [((0, 2), 2)]
    """
    if min_support < 1 or (max_gap is not None and max_gap < 0):
        raise ValueError("min_support must be 1 or more, and max_gap 0 or more")
    min_support = min(int(min_support), len(sentence_bounds))
    sentences = np.arange(len(sentence_bounds) - 1).repeat(sentence_bounds[1:] - sentence_bounds[:-1])
    owners = sentences if owners is None else owners[sentences]
    positions, supports = _frequent_words(words, owners, min_support, max_word_frequency)
    text, by_word = _lay_out(words, positions, sentences[positions], owners[positions], supports > 0, max_gap)
    search = _start(text, by_word, supports[supports > 0], len(sentence_bounds))
    search = _finish(text, search, min_support, max_gap is not None, cut_at or len(words), budget, progress)

    lengths, supports = search.found[: search.counters[FOUND]].T
    found = positions[search.found_places[: search.counters[FOUND_WORDS]]]
    candidates = Sequences(words[found].astype(np.int32, copy=False), bounds_of(lengths), supports, found)
    # Peeling can find a sequence twice. The higher support is the true one, so that copy goes first.
    return _keep_maximal(
        candidates.take(np.lexsort((-supports, -lengths))), int(search.counters[WORK]), budget, progress
    )


def _frequent_words(words: Array, owners: Array, min_support: int, max_frequency: int | None) -> tuple[Array, Array]:
    """Return the positions of the words worth mining, and each word's support: 0 for the others."""
    positions = (words >= 0).nonzero()[0]
    present = words[positions]
    frequencies = np.bincount(present)
    keys = present.astype(np.int64) << 32 | owners[positions]
    keys.sort()
    supports = frequencies - np.bincount(keys[1:][keys[1:] == keys[:-1]] >> 32, minlength=len(frequencies))
    supports[supports < min_support] = 0
    if max_frequency is not None:
        supports[frequencies > max_frequency] = 0
    return positions[supports[present] > 0], supports


def _lay_out(
    words: Array, positions: Array, sentences: Array, owners: Array, frequent: Array, max_gap: int | None
) -> tuple[Text, Array]:
    """Return the text of the frequent words, and its places in the order of their words."""
    renumbered = (frequent.cumsum() - 1)[words[positions]]
    keys = renumbered << 32 | np.arange(len(positions))
    keys.sort()
    by_word = keys & 0xFFFFFFFF

    text = Text(*np.empty((len(Text._fields), len(positions)), np.int32))
    text.words[:], text.owners[:], text.shadows[:] = renumbered, owners, -1
    lengths = np.bincount(sentences)
    text.reach[:] = text.sentence_ends[:] = lengths.cumsum()[sentences]
    text.reach_back[:] = text.sentence_ends - lengths[sentences]
    if max_gap is None:
        text.shadows[by_word[1:]] = np.where(keys[1:] >> 32 == keys[:-1] >> 32, by_word[:-1], -1)
    else:
        stride = min(max_gap, len(words)) + 1
        text.reach_back[:] = np.maximum(text.reach_back, positions.searchsorted(positions - stride))
        text.reach[:] = np.minimum(text.reach, positions.searchsorted(positions + stride, "right"))
    return text, by_word


def _start(text: Text, by_word: Array, supports: Array, sentence_count: int) -> Search:
    """Set up a search with one node for each word."""
    size, vocabulary = len(text.words), len(supports)
    places = by_word[(text.shadows < text.reach_back)[by_word]]
    ends, parents = np.zeros((2, 3 * size), np.int32)
    ends[: len(places)] = places

    bounds = bounds_of(np.bincount(text.words[places], minlength=vocabulary))
    pending = np.empty((3 * vocabulary, 4), np.int64)
    roots = pending[:vocabulary]
    roots[:, DEPTH], roots[:, FIRST], roots[:, LAST], roots[:, SUPPORT] = 1, bounds[:-1], bounds[1:], supports
    counters = np.zeros(6, np.int64)
    counters[PENDING] = vocabulary

    found = np.empty((size + 1, 2), np.int32), np.empty(3 * size, np.int32)
    scratch = [*np.full((4, vocabulary), -1, np.int32), np.zeros(vocabulary, np.int64)]
    by_place = np.empty((3, size), np.int32)
    table = np.empty(2 * sentence_count, np.int64), np.empty(2 * sentence_count, np.int32)
    return Search._make([counters, pending, ends, parents, *found, *scratch, *by_place, *table])


def _finish(
    text: Text, search: Search, min_support: int, gapped: bool, max_length: int, budget: Budget, progress: Progress
) -> Search:
    counters, vocabulary = search.counters, len(search.supports)
    while True:
        work_limit = min(int(counters[WORK]) + _WORK_BETWEEN_REPORTS, budget.work + 1)
        explore(text, search, min_support, gapped, int(max_length), work_limit)
        budget.check_work(int(counters[WORK]))
        budget.check_memory(int(counters[FOUND_WORDS]), 2 * search.ends.nbytes)
        if not counters[PENDING]:
            return search
        search = _with_room(search, len(text.words))
        waiting = np.count_nonzero(search.pending[: counters[PENDING], DEPTH] == 1)
        progress("mining words", max(0, vocabulary - int(waiting) - 1), vocabulary)


def _with_room(search: Search, size: int) -> Search:
    """Enlarge the arrays that the next node could overrun."""
    counters = search.counters
    top = search.pending[counters[PENDING] - 1, LAST]
    needs = {
        "pending": counters[PENDING] + len(search.supports),
        "ends": top + size,
        "parents": top + size,
        "found": counters[FOUND] + 1,
        "found_places": counters[FOUND_WORDS] + size,
    }
    for name, need in needs.items():
        array = getattr(search, name)
        if need > len(array):
            search = search._replace(**{name: np.concatenate((array, array))})
    return search


def _keep_maximal(candidates: Sequences, work: int, budget: Budget, progress: Progress) -> Sequences:
    """The search cannot settle this: under a gap limit, a part of a frequent sequence may take no single insertion."""
    trie = new_trie(candidates.words, candidates.bounds)
    kept = np.ones(len(candidates.supports), np.bool_)
    judged = 0
    while True:
        judged, steps = sift(trie, candidates.words, candidates.bounds, kept, judged, _WORK_BETWEEN_REPORTS // _LOOKUP)
        work += steps * _LOOKUP
        budget.check_work(work)
        if judged == len(kept):
            return candidates.take(kept.nonzero()[0])
        progress("keeping maximal sequences", judged, len(kept))

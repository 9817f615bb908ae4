"""Exact mining of maximal frequent sequences (section 3.1 of Doucet's thesis), within a budget."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from filterd.core.errors import FilterdError
from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.phrases.layout import set_up
from filterd.phrases.search import DEPTH, FOUND, FOUND_WORDS, LAST, PENDING, WORK, Search, Text, explore
from filterd.phrases.trie import new_trie, sift, stride_of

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
    words, bounds = np.ascontiguousarray(words, np.int32), np.ascontiguousarray(sentence_bounds, np.int64)
    owners = np.arange(len(bounds) - 1) if owners is None else np.ascontiguousarray(owners, np.int64)
    max_frequency = len(words) if max_word_frequency is None else max_word_frequency
    gapped = max_gap is not None
    text, positions, search = set_up(words, bounds, owners, min_support, max_frequency, stride_of(max_gap), gapped)
    search = _finish(text, search, min_support, gapped, cut_at or len(words), budget, progress)

    lengths, supports = search.found[: search.counters[FOUND]].T
    found = positions[search.found_places[: search.counters[FOUND_WORDS]]]
    candidates = Sequences(words[found], bounds_of(lengths), supports, found)
    # Peeling can find a sequence twice. The higher support is the true one, so that copy goes first.
    return _keep_maximal(
        candidates.take(np.lexsort((-supports, -lengths))), int(search.counters[WORK]), budget, progress
    )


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
            doubled: dict[str, Any] = {name: np.concatenate((array, array))}
            search = search._replace(**doubled)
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

"""MFS_MineSweep (section 3.2 of Doucet's thesis): mine the parts of a collection apart, and join the results."""

import os
import threading
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait

import numpy as np

from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.phrases.mining import DEFAULT_BUDGET, Budget, Sequences, bounds_of, gather, mine
from filterd.phrases.sentences import Sentences, occurrences

SENTENCES_IN_A_PART = 50_000

_SECONDS_BETWEEN_REPORTS = 0.5


def mine_sweep(
    sentences: Sentences,
    parts: Array,
    min_support: int,
    max_gap: int | None = None,
    budget: Budget = DEFAULT_BUDGET,
    progress: Progress = quiet,
) -> Sequences:
    """Return the sequences that are maximal and frequent in some part, with their support in the whole collection.

    `parts` gives each sentence's part. Each part has the whole work budget, and all share the memory budget.
    """
    order = np.argsort(parts, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(parts[order])) + 1)
    workers = min(
        len(members), len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    given_up = threading.Event()

    def stop_if_given_up(step: str, done: int, total: int | None) -> None:
        if given_up.is_set():
            raise CancelledError

    def mine_part(chosen: Array) -> Sequences:
        indices, bounds = gather(sentences.bounds, chosen)
        share = budget._replace(sharers=workers)
        found = mine(sentences.words[indices], bounds, min_support, max_gap, budget=share, progress=stop_if_given_up)
        return found._replace(positions=indices[found.positions])

    pool = ThreadPoolExecutor(workers)  # the kernels release the GIL
    try:
        jobs = [pool.submit(mine_part, chosen) for chosen in members]
        waiting, words_found = set(jobs), 0
        while waiting:
            progress("mining parts", len(jobs) - len(waiting), len(jobs))
            finished, waiting = wait(waiting, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            words_found += sum(len(job.result().words) for job in finished)
            budget.check_memory(words_found)
    finally:
        given_up.set()
        pool.shutdown(cancel_futures=True)
    return _recount(sentences, _join([job.result() for job in jobs]), max_gap, progress)


def _join(results: list[Sequences]) -> Sequences:
    words, _, supports, positions = map(np.concatenate, zip(*results, strict=True))
    lengths = np.concatenate([np.diff(result.bounds) for result in results])
    return Sequences(words, bounds_of(lengths), supports, positions).take(np.argsort(-lengths, kind="stable"))


def _recount(sentences: Sentences, joined: Sequences, max_gap: int | None, progress: Progress) -> Sequences:
    """Count support in all sentences. Of equal sequences only the first is counted, so this also merges them."""
    supports = np.zeros_like(joined.supports)
    for _, sequences in occurrences(sentences, joined, max_gap, progress):
        np.add.at(supports, sequences, np.int32(1))
    return joined._replace(supports=supports).take(np.flatnonzero(supports))

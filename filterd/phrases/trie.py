"""Finding which of many sequences occur in a run of words, by walking a trie of them along it."""

from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import ABSENT, HashTable, add, empty_table, find
from filterd.core.kernel import Array, inlined, lean_kernel, subroutine

SEQUENCE, SHORTEST, LATEST = range(3)
"""The sequence that ends in a node, the fewest words to one that ends below it, and where it last matched."""

_ROOT = 0
_EMPTY = -1
_NO_LIMIT = 1 << 62


class Trie(NamedTuple):
    """Good for one pass over a text, from left to right."""

    children: HashTable  # from a node and a word to the next node
    nodes: Array  # int64
    active: Array  # int32, scratch: the nodes that the next word could extend
    reached: Array  # int32, scratch: the nodes that it does lead to
    hits: Array  # int32: the sequences in the last run walked


def new_trie(words: Array, bounds: Array) -> Trie:
    """Store the sequences `words[bounds[s]:bounds[s+1]]`. Of equal ones, only the first is ever reported."""
    children, nodes = empty_table(len(words) + 1), np.full((len(words) + 1, 3), _EMPTY)
    _plant(children, nodes, words, bounds)
    active, reached = np.empty((2, len(words) + 1), np.int32)
    return Trie(children, nodes, active, reached, np.empty(len(bounds), np.int32))


def stride_of(max_gap: int | None) -> int:
    """Return how far apart two neighbours of a sequence may be."""
    return _NO_LIMIT if max_gap is None else min(int(max_gap) + 1, _NO_LIMIT)


@lean_kernel
def sift(trie: Trie, words: Array, bounds: Array, kept: Array, sequence: int, work_limit: int) -> tuple[int, int]:
    """Strike out each of the trie's own sequences, longest first, that is part of an earlier one.

    Go on from `sequence` up to the work limit. Return the next sequence, and the work done.
    """
    work = 0
    while sequence < len(kept) and work < work_limit:
        if kept[sequence]:
            count, steps = _walk(trie, words, bounds[sequence], bounds[sequence + 1], _NO_LIMIT)
            work += steps
            kept[sequence] = False  # unless it finds itself, it is a second copy
            for hit in trie.hits[:count]:
                if hit >= sequence:
                    kept[hit] = hit == sequence
        sequence += 1
    return sequence, work


@lean_kernel
def locate(
    trie: Trie, words: Array, bounds: Array, stride: int, sentence: int, pairs: Array, work_limit: int
) -> tuple[int, int]:
    """Fill `pairs` with a sentence and a sequence in it, from `sentence` on. Return the next one, and the rows used."""
    rows = work = 0
    while sentence < len(bounds) - 1 and rows + len(trie.hits) <= len(pairs) and work < work_limit:
        count, steps = _walk(trie, words, bounds[sentence], bounds[sentence + 1], stride)
        work += steps
        for hit in trie.hits[:count]:
            pairs[rows, 0], pairs[rows, 1] = sentence, hit
            rows += 1
        sentence += 1
    return sentence, rows


@inlined
def _edge(parent: int, word: int) -> int:
    return parent << 32 | word


@lean_kernel
def _plant(children: HashTable, nodes: Array, words: Array, bounds: Array) -> None:
    size = _ROOT + 1
    for sequence in range(len(bounds) - 1):
        node, end = _ROOT, bounds[sequence + 1]
        for place in range(bounds[sequence], end):
            if not 0 < nodes[node, SHORTEST] < end - place:
                nodes[node, SHORTEST] = end - place
            node = add(children, _edge(node, words[place]), size)
            size += node == size
        if nodes[node, SEQUENCE] == _EMPTY:
            nodes[node, SEQUENCE] = sequence


@subroutine
def _walk(trie: Trie, words: Array, start: int, end: int, stride: int) -> tuple[int, int]:
    """Put the sequences that occur in `words[start:end]` into `hits`. Return their number, and the work done."""
    nodes, active = trie.nodes, trie.active
    active[0] = _ROOT
    active_count = 1
    hit_count = work = 0
    for place in range(start, end):
        if words[place] < 0:
            continue
        work += active_count
        nodes[_ROOT, LATEST] = place
        staying = reached_count = 0
        for node in active[:active_count]:
            if place - nodes[node, LATEST] <= stride and 0 < nodes[node, SHORTEST] <= end - place:
                active[staying] = node
                staying += 1
                child = find(trie.children, _edge(np.int64(node), words[place]))  # type: ignore[arg-type]
                trie.reached[reached_count] = child
                reached_count += child != ABSENT
        active_count = staying
        for node in trie.reached[:reached_count]:
            is_new = nodes[node, LATEST] < start
            if is_new and nodes[node, SEQUENCE] != _EMPTY:
                trie.hits[hit_count] = nodes[node, SEQUENCE]
                hit_count += 1
            if is_new or place - nodes[node, LATEST] > stride:
                active[active_count] = node
                active_count += 1
            nodes[node, LATEST] = place
    return hit_count, work

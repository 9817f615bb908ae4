"""Dropping the sequences that are part of another.

The search cannot settle this alone. Under a gap limit a sequence may be part of a frequent one although no single word
can be added to it. All sequences go into a trie, and each that is kept strikes out its own subsequences there.
"""

from typing import NamedTuple

import numpy as np

from filterd.kernel import Array, inlined, lean_kernel

KEY, SEQUENCE, SHORTEST = range(3)
"""The columns of `Sieve.nodes`: parent and word, the sequence that ends here, the fewest words to one that ends below."""

_ROOT = 0
_EMPTY = -1
_HASH_BASE = 0x5851F42D4C957F2D


class Sieve(NamedTuple):
    words: Array  # int32
    bounds: Array  # int64: of the sequences, longest first. Of two equal ones, the first is kept
    kept: Array  # bool
    nodes: Array  # int64: the trie, as a hash table
    path: Array  # int64, scratch: a node and the next place to try, for each depth
    previous: Array  # int64, scratch: for each place of a sequence, the last one before it with the same word
    latest: Array  # int64, scratch, by word


def new_sieve(words: Array, bounds: Array) -> Sieve:
    longest = bounds[1] if len(words) else 0
    kept = np.zeros(len(bounds) - 1, np.bool_)
    nodes = np.full((len(words) * 3 // 2 + 2, 3), _EMPTY)
    scratch = np.empty((longest + 1, 2), np.int64), np.empty(longest, np.int64), np.full(words.max(initial=0) + 1, -1)
    return Sieve(words, bounds, kept, nodes, *scratch)


@lean_kernel
def sift(sieve: Sieve, sequence: int, work_limit: int) -> tuple[int, int]:
    """Go on from this sequence, up to the work limit. Return the next sequence, and the work done."""
    if sequence == 0:
        _plant(sieve)
    work = 0
    while sequence < len(sieve.kept) and work < work_limit:
        if sieve.kept[sequence]:
            work += _strike_out_parts(sieve, sequence)
        sequence += 1
    return sequence, work


@inlined
def _find(nodes: Array, parent: int, word: int) -> int:
    """Return the slot of a node's child, or the empty one where it belongs."""
    key = parent << 32 | word
    slot = 1 + ((((key ^ parent) * _HASH_BASE) >> 32 & 0x7FFFFFFF) * (len(nodes) - 1) >> 31)
    while nodes[slot, KEY] != key and nodes[slot, KEY] != _EMPTY:
        slot = slot + 1 if slot + 1 < len(nodes) else 1
    return slot


@inlined
def _plant(sieve: Sieve) -> None:
    nodes = sieve.nodes
    for sequence in range(len(sieve.kept)):
        node, end = _ROOT, sieve.bounds[sequence + 1]
        for place in range(sieve.bounds[sequence], end):
            nodes[node, SHORTEST] = end - place  # no earlier sequence was shorter
            child = _find(nodes, node, sieve.words[place])
            nodes[child, KEY] = node << 32 | sieve.words[place]
            node = child
        if nodes[node, SEQUENCE] == _EMPTY:
            nodes[node, SEQUENCE] = sequence
            sieve.kept[sequence] = True


@inlined
def _strike_out_parts(sieve: Sieve, sequence: int) -> int:
    nodes, path = sieve.nodes, sieve.path
    start, end = sieve.bounds[sequence], sieve.bounds[sequence + 1]
    for place in range(start, end):
        sieve.previous[place - start] = sieve.latest[sieve.words[place]]
        sieve.latest[sieve.words[place]] = place

    depth = work = 0
    path[0, 0], path[0, 1] = _ROOT, start
    while depth >= 0:
        node, place = path[depth, 0], path[depth, 1]
        if not 0 < nodes[node, SHORTEST] <= end - place:
            depth -= 1
            continue
        path[depth, 1] += 1
        work += 1
        if sieve.previous[place - start] >= (path[depth - 1, 1] if depth else start):
            continue  # this word was tried from an earlier place, which leads further
        child = _find(nodes, node, sieve.words[place])
        if nodes[child, KEY] != _EMPTY:
            if nodes[child, SEQUENCE] > sequence:
                sieve.kept[nodes[child, SEQUENCE]] = False
            depth += 1
            path[depth, 0], path[depth, 1] = child, place + 1
    return work

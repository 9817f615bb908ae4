"""The miner's depth-first search, which finds every maximal frequent sequence and few others.

A node is a frequent sequence with the places where it ends. Its children add one word. Listing all of them would take
2^n steps for a repeated sentence of n words, so two rules cut the tree, and neither can lose a maximal sequence:

- Absorption. If one word can be inserted at the same point of every occurrence, then whatever grows from this node can
  take that word too, so none of it is maximal.
- Peeling. If the node followed by the whole rest of some sentence is frequent, that is recorded at once. A sentence
  whose rest is part of it can support nothing else that is maximal, and leaves the node.

The search keeps its whole state in arrays, so that it can pause for progress, an interrupt or more room.
"""

from typing import NamedTuple

import numpy as np

from filterd.core.hash_table import HashTable, add, emptied
from filterd.core.kernel import Array, inlined, lean_kernel, subroutine

PENDING, FOUND, FOUND_WORDS, WORK, STAMP, FAILED_PEELS = range(6)
"""The entries of `Search.counters`."""

DEPTH, FIRST, LAST, SUPPORT = range(4)
"""The columns of `Search.pending`. A node's occurrences are `FIRST:LAST`."""

_SHALLOWEST_PEEL = 3  # shorter sequences occur in too many unlike sentences for the attempt to pay
_PATIENCE = 16  # after so many nodes in a row with nothing peeled, only one in as many tries
_HASH_BASE = 0x5851F42D4C957F2D


class Text(NamedTuple):
    """The frequent words of all sentences, as parallel int32 arrays. All but the first two hold indices into them."""

    words: Array
    owners: Array  # the number of the sentence, or the document, that counts once towards support
    sentence_ends: Array
    reach_back: Array  # the first word that can precede this one in a sequence
    reach: Array  # just past the last word that can follow it
    shadows: Array  # with no gap limit, the same word's last place before, which leads wherever this one does; or -1


class Search(NamedTuple):
    counters: Array  # int64
    pending: Array  # int64: a stack of nodes
    ends: Array  # int32, a stack of occurrences: where each ends
    parents: Array  # int32: the occurrence that it extends
    found: Array  # int32: the length and the support of each result
    found_places: Array  # int32: the words of one occurrence of each result
    # Scratch, by word:
    supports: Array  # int32
    sizes: Array  # int32
    last_owners: Array  # int32: -1 between uses
    touched: Array  # int32
    stamps: Array  # int64
    # Scratch, by word of the text:
    cursors: Array  # int32
    next_cursors: Array  # int32
    rest: Array  # int32
    # Scratch, with room for each sentence:
    digests: HashTable  # of the sentences' rests
    copies: Array  # int32, by digest


@lean_kernel
def explore(text: Text, search: Search, min_support: int, gapped: bool, max_length: int, work_limit: int) -> None:
    """Visit nodes until none is left, the work limit is reached, or the next may not fit in the arrays."""
    counters = search.counters
    while counters[PENDING] > 0 and counters[WORK] < work_limit:
        node = search.pending[counters[PENDING] - 1]
        depth, first, last, support = node[DEPTH], node[FIRST], node[LAST], node[SUPPORT]
        if (
            last + len(text.words) > len(search.ends)
            or counters[PENDING] + len(search.supports) > len(search.pending)
            or counters[FOUND] == len(search.found)
            or counters[FOUND_WORDS] + len(text.words) > len(search.found_places)
        ):
            return
        counters[PENDING] -= 1
        if _takes_insertion(text, search, first, last, depth, last - first, False):
            continue
        kept = last
        if _SHALLOWEST_PEEL <= depth < max_length:
            if counters[FAILED_PEELS] < _PATIENCE or counters[FAILED_PEELS] % _PATIENCE == 0:
                kept = _peel(text, search, first, last, depth, min_support, gapped, max_length)
            counters[FAILED_PEELS] = counters[FAILED_PEELS] + 1 if kept == last else 0
        if depth < max_length and _branch(text, search, first, kept, depth, min_support):
            continue
        if depth > 1 and kept == last and not _takes_insertion(text, search, first, last, depth, min_support, True):
            _record(search, first, depth, 0, support)


@subroutine
def _takes_insertion(
    text: Text, search: Search, first: int, last: int, depth: int, needed: int, by_owner: bool
) -> bool:
    """Tell whether one word fits before the same word of the sequence in `needed` occurrences, or owners."""
    cursors, stamps, tallies = search.cursors, search.stamps, search.supports
    count = last - first
    for index in range(count):
        cursors[index] = first + index
    stamp = search.counters[STAMP]
    best = work = 0
    for level in range(depth, 0, -1):
        first_stamp = stamp + 1
        best = 0
        owner = -1
        for index in range(count):
            if best >= needed or best + count - index < needed:
                break
            end = search.ends[cursors[index]]
            start = search.ends[search.parents[cursors[index]]] + 1 if level > 1 else text.reach_back[end]
            stamp += not by_owner or text.owners[end] != owner
            owner = text.owners[end]
            work += end - start
            for word in text.words[start:end]:
                if stamps[word] != stamp:
                    tallies[word] = tallies[word] + 1 if stamps[word] >= first_stamp else 1
                    stamps[word] = stamp
                    best = max(best, tallies[word])
        if best >= needed:
            break
        for index in range(count):
            cursors[index] = search.parents[cursors[index]]
        work += count
    search.counters[STAMP] = stamp
    search.counters[WORK] += work
    return best >= needed


@subroutine
def _followers(text: Text, search: Search, first: int, last: int, reach: Array) -> int:
    """List the places within reach of the occurrences in `cursors`, and whose they are in `next_cursors`."""
    count = np.uint64(0)
    scanned = work = 0
    for occurrence in range(first, last):
        end = search.ends[occurrence]
        start, scanned = max(end + 1, scanned), reach[end]
        work += scanned - start + 1
        for at in range(np.uint64(start), np.uint64(scanned)):
            search.cursors[count], search.next_cursors[count] = at, occurrence
            count += np.uint64(text.shadows[at] <= end)
    search.counters[WORK] += work
    return np.int64(count)  # type: ignore[return-value]


@subroutine
def _count(text: Text, search: Search, followers: int) -> int:
    """Count the support and the occurrences of each listed word. Return how many words are in `touched`."""
    last_owners, supports, sizes = search.last_owners, search.supports, search.sizes
    touched = 0
    for at in search.cursors[:followers]:
        word, owner = np.uint32(text.words[np.uint32(at)]), text.owners[np.uint32(at)]
        if last_owners[word] < 0:
            search.touched[touched] = word
            touched += 1
            supports[word] = sizes[word] = 0
        supports[word] += last_owners[word] != owner
        sizes[word] += 1
        last_owners[word] = owner
    for word in search.touched[:touched]:
        last_owners[word] = -1
    return touched


@inlined
def _branch(text: Text, search: Search, first: int, last: int, depth: int, min_support: int) -> bool:
    """Push a child for each word that follows often enough. Tell whether there was any."""
    supports, free = search.supports, search.sizes
    followers = _followers(text, search, first, last, text.reach)
    top = last
    for word in search.touched[: _count(text, search, followers)]:
        if supports[word] >= min_support:
            child = search.pending[search.counters[PENDING]]
            search.counters[PENDING] += 1
            child[DEPTH], child[SUPPORT] = depth + 1, supports[word]
            child[FIRST], child[LAST] = top, top + search.sizes[word]
            free[word], top = top, child[LAST]
    if top == last:
        return False

    for index in range(followers):
        at = search.cursors[index]
        word = np.uint32(text.words[np.uint32(at)])
        # A rare word is written past the end, not skipped: that choice is too erratic for the processor to guess.
        frequent = supports[word] >= min_support
        slot = np.uint64(free[word] if frequent else top)
        search.ends[slot], search.parents[slot] = at, search.next_cursors[index]
        free[word] += 1
    return True


@inlined
def _peel(
    text: Text, search: Search, first: int, last: int, depth: int, min_support: int, gapped: bool, max_length: int
) -> int:
    """Record the longest continuation that enough sentences share, and drop those it covers. Return the new `last`."""
    _count(text, search, _followers(text, search, first, last, text.sentence_ends))
    model = _longest_shared_rest(text, search, first, last, min_support)
    if model < 0:
        return last
    length = _rest(text, search, model, last, min_support, search.rest)[0]
    support = _support_of_rest(text, search, first, last, length, gapped) if depth + length <= max_length else 0
    if support < min_support:
        return last
    _record(search, model, depth, length, support)

    kept = occurrence = first
    while occurrence < last:
        rest_length, following = _rest(text, search, occurrence, last, min_support, search.cursors)
        covered = 0
        for at in search.rest[:length]:
            covered += covered < rest_length and text.words[at] == text.words[search.cursors[covered]]
        search.counters[WORK] += length
        if covered < rest_length:
            for staying in range(occurrence, following):
                search.ends[kept], search.parents[kept] = search.ends[staying], search.parents[staying]
                kept += 1
        occurrence = following
    return kept


@subroutine
def _rest(text: Text, search: Search, occurrence: int, last: int, min_support: int, places: Array) -> tuple[int, int]:
    """List the frequent words that a sequence could go on to use in the sentence of a first occurrence.

    Return their number, and the first occurrence in the next sentence.
    """
    at = search.ends[occurrence] + 1
    sentence_end = text.sentence_ends[at - 1]
    while occurrence < last and search.ends[occurrence] < sentence_end:
        occurrence += 1
    reach = text.reach[search.ends[occurrence - 1]]
    length = 0
    while at < reach:
        if search.supports[text.words[at]] >= min_support:
            places[length] = at
            length += 1
            reach = max(reach, text.reach[at])
        at += 1
    return length, occurrence


@inlined
def _longest_shared_rest(text: Text, search: Search, first: int, last: int, min_support: int) -> int:
    """Return an occurrence with the longest rest that seems to have `min_support` copies, or -1."""
    digests, distinct = emptied(search.digests, 2 * (last - first) + 1), 0
    model, longest = -1, 1
    occurrence = first
    while occurrence < last:
        length, following = _rest(text, search, occurrence, last, min_support, search.cursors)
        if length > longest:
            digest = 0
            for at in search.cursors[:length]:
                digest = (digest + text.words[at] + 1) * _HASH_BASE
            number = add(digests, digest, distinct)
            search.copies[number] = 1 if number == distinct else search.copies[number] + 1
            distinct += number == distinct
            if search.copies[number] >= min_support:
                model, longest = occurrence, length
        occurrence = following
    return model


@inlined
def _support_of_rest(text: Text, search: Search, first: int, last: int, length: int, gapped: bool) -> int:
    """Count the owners in which the words of `search.rest` follow the node."""
    ends, next_ends = search.cursors, search.next_cursors
    count = last - first
    for index in range(count):
        ends[index] = search.ends[first + index]
    for place in search.rest[:length]:
        next_count = scanned = 0
        for end in ends[:count]:
            start, scanned = max(end + 1, scanned), text.reach[end]
            for at in range(start, scanned):
                if text.words[at] == text.words[place]:
                    next_ends[next_count] = at
                    next_count += 1
                    if not gapped:
                        break
        search.counters[WORK] += count
        ends, next_ends, count = next_ends, ends, next_count
    support = 0
    for index in range(count):
        support += index == 0 or text.owners[ends[index]] != text.owners[ends[index - 1]]
    return support


@subroutine
def _record(search: Search, occurrence: int, depth: int, rest_length: int, support: int) -> None:
    result, start = search.found[search.counters[FOUND]], search.counters[FOUND_WORDS]
    result[0], result[1] = depth + rest_length, support
    for level in range(depth - 1, -1, -1):
        search.found_places[start + level] = search.ends[occurrence]
        occurrence = search.parents[occurrence]
    for index in range(rest_length):
        search.found_places[start + depth + index] = search.rest[index]
    search.counters[FOUND] += 1
    search.counters[FOUND_WORDS] += depth + rest_length

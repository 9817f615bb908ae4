"""Finding the profiles whose `terms` signal reaches a cutoff, without working it out for all the others.

As in MaxScore, an upper bound comes first. It is summed from the index's ceilings, in whole numbers and in any order.
Only a profile whose bound reaches its cutoff gets the exact sum. That runs in the document's order, so a signal does
not depend on which other profiles share the index. What a profile's concepts add is exact from the start, and counts as
part of the signal here.
"""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.intrinsics import add_product, prefetch
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.signals.concepts import Coverage, cover
from filterd.signals.terms.index import COMMON, LARGEST_CEILING, LARGEST_WEIGHT, TermIndex, entries_of, unpack
from filterd.signals.terms.vectors import Vectors
from filterd.text import octets

RANKED = 7  # terms of a pair; more than `why` shows, as a word and its stem are shown as one

_LEAST_ROOM = 1 << 14
_ROWS_AT_ONCE = 4
_PLACE_BITS = np.int64(0xFFFFFFFF)
_FORCED = 2
_LARGEST_STEP = -(-LARGEST_WEIGHT // LARGEST_CEILING)

_TERM = np.dtype([("place", "u4"), ("number", "u4"), ("value", "f4"), ("worth", "f4")], align=True)
"""A document's common term: its place in the vectors, its number in the index, and its value times its step."""

_POSTING = np.dtype([("next", "i4"), ("place", "u4"), ("weight", "i2"), ("commons_before", "u4")], align=True)
"""A rare term that a document shares with a profile, in a chain for that profile."""


class Selection(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    signals: Array
    strongest: Array  # int32: the places in the vectors of the terms that add most, padded with -1; if asked for


class _Room(NamedTuple):
    """What is known of the document at hand."""

    common: Array  # _TERM
    rare: Array  # uint32: each rare term's place, and the number of common terms before it
    postings: Array  # _POSTING
    chains: Array  # int32, by profile: its first posting, or -1
    bounds: Array  # int32, by profile
    marks: Array  # uint8, by profile: 1 if its bound reaches its cutoff, or _FORCED
    keys: Array  # int64: of one pair's terms that gain


def select(
    index: TermIndex,
    vectors: Vectors,
    coverage: Coverage,
    cutoffs: Array,
    blanks: Array,
    forced: tuple[Array, Array],
    *,
    ranked: bool,
    enough: int = 1 << 62,
) -> tuple[Selection, int]:
    """Return the pairs whose signal reaches the profile's cutoff, and the `forced` ones; and the documents' number.

    That is less than all if there were `enough` pairs sooner. A document with none of a profile's terms or concepts
    gets that profile's value in `blanks`, at most 0, for a signal.
    """
    entries, room = entries_of(index, vectors.terms), _room_for(index, vectors)
    forced_bounds = forced[0].searchsorted(np.arange(len(vectors.bounds)))
    parts: list[list[Array]] = []
    done, most = 0, min(_LEAST_ROOM, enough) + len(cutoffs)
    while not parts or (done < len(vectors.squared_norms) and enough > 0):
        strongest = np.empty((most, RANKED * ranked), np.int32)
        part = Selection(np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most), strongest)
        done, size = _select(
            index, vectors, entries, coverage, cutoffs, blanks, forced_bounds, forced[1], room, done, part
        )
        parts.append([column[:size] for column in part])
        enough -= size
    return Selection(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True)))), done


def _room_for(index: TermIndex, vectors: Vectors) -> _Room:
    """Only the pages that a document reaches are touched, and so take memory."""
    terms, width = int((vectors.bounds[1:] - vectors.bounds[:-1]).max(initial=0)), index.ceilings.shape[1]
    return _Room(
        np.empty(min(terms, len(index.ceilings)) + _ROWS_AT_ONCE, _TERM),
        np.empty((terms + 1, 2), np.uint32),
        np.empty(len(index.profiles), _POSTING),
        np.empty(width, np.int32),
        np.empty(width, np.int32),
        np.zeros(width + octets.WIDTH, np.uint8),
        np.empty(terms + 1, np.int64),
    )


@lean_kernel
def _select(
    index: TermIndex,
    vectors: Vectors,
    entries: Array,
    coverage: Coverage,
    cutoffs: Array,
    blanks: Array,
    forced_bounds: Array,
    forced: Array,
    room: _Room,
    document: int,
    found: Selection,
) -> tuple[int, int]:
    """Go on from `document` while `found` has room. Return the next document, and the number of pairs."""
    size = 0
    while document < len(vectors.squared_norms) and size + len(cutoffs) <= len(found.profiles):
        commons, rares, unit, slack = _sort_out(index, vectors, entries, document, room)
        _add_ceilings(index.ceilings, room.common, commons, unit, room.bounds)
        _add_postings(index, vectors.values, entries, rares, unit, room)
        cover(coverage, document)

        squared_norm, lifts = vectors.squared_norms[document], coverage.lifts
        for profile in range(len(cutoffs)):  # compared as signed squares, which spares a root and a division
            bound = (np.float32(room.bounds[profile]) + slack) * (unit * index.scales[profile])
            cutoff = cutoffs[profile] - lifts[profile]
            needed = cutoff * abs(cutoff) * (squared_norm + index.pivots[profile])
            room.marks[profile] = not bound * abs(bound) < needed
        for at in range(forced_bounds[document], forced_bounds[document + 1]):
            room.marks[forced[at]] = _FORCED

        first = end = size
        for start in range(0, len(cutoffs), octets.WIDTH):
            marked = octets.in_range(room.marks, start, 1, 2)
            while marked:
                found.profiles[end] = start + octets.lowest_bit(marked)
                end, marked = end + 1, marked & marked - np.uint64(1)
        for at in range(commons if first < end else 0):
            prefetch(index.common_weights[found.profiles[first]], room.common[at].number)
        for pair in range(first, end):
            profile, coming = found.profiles[pair], found.profiles[min(pair + 1, end - 1)]
            total, gaining = _exact_sum(index, vectors.values, profile, coming, commons, room)
            signal = total * index.scales[profile] / np.sqrt(squared_norm + index.pivots[profile])
            signal = signal + lifts[profile] if total != 0 or lifts[profile] > 0 else blanks[profile]
            if signal >= cutoffs[profile] or room.marks[profile] == _FORCED:
                found.documents[size], found.profiles[size], found.signals[size] = document, profile, signal
                if found.strongest.shape[1]:
                    _rank(room.keys, gaining, found.strongest[size])
                size += 1
        document += 1
    return document, size


@inlined
def _sort_out(
    index: TermIndex, vectors: Vectors, entries: Array, document: int, room: _Room
) -> tuple[int, int, Any, Any]:
    """List the document's common and rare terms. Each is written first and then kept or not, to spare branches.

    Return their numbers, a unit in which bounds fit their whole numbers, and how many units all rounding can lose.
    """
    commons = rares = np.uint64(0)
    total: Any = np.float32(0)  # of what one step of each term's ceilings is worth
    least = total
    for place in range(np.uint64(vectors.bounds[document]), np.uint64(vectors.bounds[document + 1])):
        (start, size), value = unpack(entries[place]), vectors.values[place]
        is_common = size >> np.uint64(31)
        worth = value * np.float32(np.int32((size & ~COMMON) * is_common))
        row = np.int64(start * is_common) * index.ceilings.shape[1]
        prefetch(index.ceilings, row)
        prefetch(index.ceilings, row + 64)
        term = room.common[commons]
        term.place, term.number, term.value, term.worth = place, start, value, worth
        room.rare[rares, 0], room.rare[rares, 1] = place, commons
        commons += is_common
        rares += np.uint64(size - np.uint64(1) < COMMON - np.uint64(1))
        total, least = total + abs(worth), min(least, value)
    for at in range(rares):
        start = unpack(entries[room.rare[at, 0]])[0]
        prefetch(index.profiles, start)
        prefetch(index.weights, start)
        total += abs(vectors.values[room.rare[at, 0]]) * np.float32(_LARGEST_STEP)

    largest_sum, terms = total * LARGEST_CEILING, int(commons + rares)
    unit = max(largest_sum / 2**30, 1e-30)
    in_floats = (terms + 32) * 2.0**-24 * largest_sum / unit  # what the exact sum may gain, and the comparison lose
    slack = in_floats + terms * 65 if least == 0 else np.inf  # a negative value would need a floor, not a ceiling
    return int(commons), int(rares), np.float32(unit), np.float32(slack)


@inlined
def _add_ceilings(ceilings: Array, common: Array, commons: int, unit: float, bounds: Array) -> None:
    """Rows are added four at a time, which spares loading and storing the bounds."""
    bounds[:] = 0
    for at in range(commons, commons + _ROWS_AT_ONCE - 1):
        common[at].number = common[at].worth = 0
    per_unit, half = np.float32(1) / unit, np.float32(0.5)
    for at in range(0, commons, _ROWS_AT_ONCE):
        a, b, c, d = (
            common[np.uint64(at)],
            common[np.uint64(at + 1)],
            common[np.uint64(at + 2)],
            common[np.uint64(at + 3)],
        )
        row_a, row_b, row_c, row_d = ceilings[a.number], ceilings[b.number], ceilings[c.number], ceilings[d.number]
        of_a, of_b = np.int32(a.worth * per_unit + half), np.int32(b.worth * per_unit + half)
        of_c, of_d = np.int32(c.worth * per_unit + half), np.int32(d.worth * per_unit + half)
        for profile in range(len(bounds)):
            bound = add_product(add_product(bounds[profile], of_a, row_a[profile]), of_b, row_b[profile])
            bounds[profile] = add_product(add_product(bound, of_c, row_c[profile]), of_d, row_d[profile])


@inlined
def _add_postings(index: TermIndex, values: Array, entries: Array, rares: int, unit: float, room: _Room) -> None:
    """Also chain each profile's postings. The last term comes first, so that the chains are in the document's order."""
    room.chains[:] = -1
    count = np.uint64(0)
    for at in range(rares - 1, -1, -1):
        place, commons_before = room.rare[at, 0], room.rare[at, 1]
        start, size = unpack(entries[place])
        factor = values[place] / unit
        for posting in range(start, start + size):
            profile, weight, link = index.profiles[posting], index.weights[posting], room.postings[count]
            room.bounds[profile] += np.int32(factor * np.float32(weight))
            link.next, link.place, link.weight, link.commons_before = (
                room.chains[profile],
                place,
                weight,
                commons_before,
            )
            room.chains[profile] = count
            count += np.uint64(1)


@inlined
def _exact_sum(
    index: TermIndex, values: Array, profile: int, coming: int, commons: int, room: _Room
) -> tuple[Any, int]:
    """Return the sum, and the number of terms that gain, whose keys it lists. `coming` is the next call's profile."""
    weights, ahead = index.common_weights[profile], index.common_weights[coming]
    total, gaining, done, posting = np.float32(0), np.uint64(0), np.uint64(0), room.chains[profile]
    while True:
        until = np.uint64(commons if posting < 0 else room.postings[posting].commons_before)
        for at in range(done, until):
            term = room.common[at]
            prefetch(ahead, term.number)
            total, gaining = _add(total, term.value, weights[term.number], term.place, room.keys, gaining)
        if posting < 0:
            return total, int(gaining)
        link = room.postings[posting]
        total, gaining = _add(total, values[link.place], link.weight, link.place, room.keys, gaining)
        done, posting = until, link.next


@inlined
def _add(total: Any, value: Any, weight: int, place: int, keys: Array, count: np.uint64) -> tuple[Any, np.uint64]:
    """A key is a term's gain above its place, inverted so that of equal gains the earlier term wins."""
    gain = np.int64(min(value, np.float32(1000)) * np.float32(64) * np.float32(weight))
    keys[count] = gain << 32 | _PLACE_BITS - place
    return total + value * np.float32(weight), count + np.uint64(gain > 0)


@inlined
def _rank(keys: Array, count: int, strongest: Array) -> None:
    """Keep the RANKED greatest keys in order. Exchanging by min and max has no branch to mispredict."""
    a = b = c = d = e = f = g = np.int64(0)
    for at in range(count):
        key = keys[at]
        g, f, e, d = max(g, min(f, key)), max(f, min(e, key)), max(e, min(d, key)), max(d, min(c, key))
        c, b, a = max(c, min(b, key)), max(b, min(a, key)), max(a, key)
    for rank, key in enumerate((a, b, c, d, e, f, g)):
        strongest[rank] = _PLACE_BITS - (key & _PLACE_BITS) if key else -1

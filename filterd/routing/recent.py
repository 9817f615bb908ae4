"""A bounded memory of matched documents, which knows a repeat or a near-duplicate of one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from filterd.core.candidates import ID, NO_CANDIDATES, Candidates
from filterd.core.hashing import HASH_MULTIPLIER
from filterd.core.kernel import Array, lean_kernel
from filterd.core.packing import ranges_within, spread_runs
from filterd.routing.near_duplicates import NearDuplicates

MATCHES_A_DOCUMENT = 120
FEWEST_MATCHES = 3_000_000
"""The memory has room for so many matches: MATCHES_A_DOCUMENT for each document, and at least FEWEST_MATCHES."""

_COMPARED_AT_ONCE = 200_000  # matches of near-duplicates

# No text is remembered. `previous` is the serial of the last document before with a like hash, and `start` and
# `end` count among the matches of all documents so far.
_DOCUMENT = np.dtype([("fingerprint", "u8", 2), ("time", "f8"), ("previous", "i8"), ("start", "i8"), ("end", "i8")])
_MATCH = np.dtype([("profile", "u8"), ("score", "f8")])
_STATE = np.dtype([(name, "i8") for name in ("admitted", "oldest", "matches", "first_serial", "first_match")])
"""How many documents and matches there have been, the oldest that is remembered, and the first that the logs hold."""


class Arrivals(NamedTuple):
    """The candidates that are no repeats."""

    candidates: Candidates
    places: Array  # of each document among those that were given
    lookalikes: Array  # rows of a document's number here and the serial of an earlier near-duplicate, in order


class Originals(NamedTuple):
    """For the matches `first:end`, the earlier near-duplicates that matched the same profile, oldest first."""

    first: int
    end: int
    rows: Array  # the match that each is an original of
    scores: Array
    times: Array
    doc_ids: Array
    fingerprints: Array


class RecentDocuments:
    """The last `capacity` matched documents, or as many of them as there is room for the matches of.

    What it answers does not depend on how they were batched. Serials count the admitted documents, from 0.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._room = capacity, max(FEWEST_MATCHES, MATCHES_A_DOCUMENT * capacity)
        self._near = NearDuplicates(capacity)
        self._state = np.zeros(1, _STATE)
        self._newest = np.full(1 << (2 * capacity).bit_length(), -1, np.int64)  # by hash
        self._documents, self._doc_ids, self._matches = np.empty(0, _DOCUMENT), np.empty(0, object), np.empty(0, _MATCH)

    @property
    def admitted(self) -> int:
        return int(self._state["admitted"][0])

    @property
    def oldest_serial(self) -> int:
        return int(self._state["oldest"][0])

    def warm_up(self) -> None:
        """Load the kernels, or compile them. It then holds a blank, and is of no more use."""
        self.admit(NO_CANDIDATES, np.empty(0))
        self._near.add(np.zeros(1, ID))

    def admit(self, candidates: Candidates, times: Array) -> Arrivals:
        """Remember candidates, and return them without the matches that were seen before."""
        first, kept_from = self.admitted, self.oldest_serial
        given, matches = np.empty(len(times), _DOCUMENT), np.empty(len(candidates), _MATCH)
        bounds = candidates.bounds()
        given["fingerprint"], given["time"] = candidates.fingerprints.view(np.uint64).reshape(-1, 2), times
        given["start"], given["end"] = bounds[:-1], bounds[1:]
        matches["profile"], matches["score"] = candidates.profile_codes(), candidates.scores
        self._make_room(len(given), len(matches), kept_from)

        horizons, is_new = np.full(len(given), -1, np.int64), np.ones(len(matches), np.bool_)
        at, earlier = self._append(given, matches, horizons, 0, False)
        while at < len(given):
            # Under a new model, the same document can match profiles that it did not match before.
            own, known = slice(bounds[at], bounds[at + 1]), self._matches_of(earlier)
            profiles = set(known["profile"].tolist())
            is_new[own] = news = [profile not in profiles for profile in matches["profile"][own].tolist()]
            if any(news):
                merged, again = np.concatenate([matches[own][news], known]), given[at : at + 1].copy()
                again["start"], again["end"] = 0, len(merged)
                self._make_room(len(given) - at, len(matches) - bounds[at] + len(merged), kept_from)
                self._append(again, merged, horizons[at:], 0, True)
            at, earlier = self._append(given, matches, horizons, at + 1, False)

        places = (horizons >= 0).nonzero()[0]
        if not is_new.all():
            candidates = candidates.take(is_new.nonzero()[0])
        start = first - self._state["first_serial"][0]
        self._doc_ids[start : start + len(places)] = candidates.origins.doc_ids
        lookalikes = self._near.add(candidates.sketches)
        return Arrivals(candidates, places, lookalikes[lookalikes[:, 1] >= horizons[places[lookalikes[:, 0]]]])

    def originals(self, arrivals: Arrivals) -> Iterator[Originals]:
        """Yield those of the last arrivals, for runs of matches that together are all."""
        candidates, (owners, serials) = arrivals.candidates, arrivals.lookalikes.T
        places, bounds = serials - self._state["first_serial"][0], candidates.bounds()
        documents = self._documents[places]
        starts, sizes = documents["start"] - self._state["first_match"][0], documents["end"] - documents["start"]
        # A key stands for a document and a profile.
        keys = candidates.profile_codes() + candidates.owners.astype(np.uint64) * HASH_MULTIPLIER
        costs = np.bincount(owners, sizes, len(bounds) - 1)
        for first, end in ranges_within(costs, _COMPARED_AT_ONCE):
            pairs = np.arange(*owners.searchsorted((first, end)))
            which, theirs = spread_runs(starts[pairs], sizes[pairs])
            which, theirs = pairs[which], self._matches[theirs]
            their_keys = theirs["profile"] + owners[which].astype(np.uint64) * HASH_MULTIPLIER
            rows = costs[candidates.owners[bounds[first] : bounds[end]]].nonzero()[0] + bounds[first]
            rows = rows[keys[rows].argsort()]
            rows = rows[keys[rows].searchsorted(their_keys) % max(len(rows), 1)]
            links = (keys[rows] == their_keys).nonzero()[0]
            links = links[rows[links].argsort(kind="stable")]
            own = documents[which[links]]
            columns = own["time"], self._doc_ids[places[which[links]]], own["fingerprint"].copy().view(ID)[:, 0]
            yield Originals(bounds[first], bounds[end], rows[links], theirs["score"][links], *columns)

    def _append(self, given: Array, matches: Array, horizons: Array, at: int, is_forced: bool) -> tuple[int, int]:
        logs = self._state, self._newest, self._documents, self._matches
        return _append_all(given, matches, horizons, at, is_forced, *logs, self._capacity, self._room)

    def _matches_of(self, serial: int) -> Array:
        *_, first_serial, first_match = self._state[0].item()
        *_, start, end = self._documents[serial - first_serial].item()
        return self._matches[start - first_match : end - first_match]

    def _make_room(self, documents: int, matches: int, kept_from: int) -> None:
        """The logs only grow at their ends. When one is full, what is not forgotten moves to a new one."""
        admitted, oldest, matched, first_serial, first_match = self._state[0].item()
        used, kept = admitted - first_serial, kept_from - first_serial
        kept_match = self._documents["start"][kept] if kept < used else matched
        if used + documents > len(self._documents):
            self._documents, self._doc_ids = (
                _moved(log[kept:used], documents) for log in (self._documents, self._doc_ids)
            )
            first_serial = kept_from
        if matched - first_match + matches > len(self._matches):
            self._matches = _moved(self._matches[kept_match - first_match : matched - first_match], matches)
            first_match = kept_match
        self._state[0] = admitted, oldest, matched, first_serial, first_match


def _moved(kept: Array, more: int) -> Array:
    log = np.empty(len(kept) + len(kept) // 4 + more, kept.dtype)
    plain = kept.dtype if kept.dtype == object else f"V{kept.itemsize}"  # which numpy copies many times faster
    log[: len(kept)].view(plain)[:] = kept.view(plain)
    return log


@lean_kernel
def _append_all(
    given: Array,
    matches: Array,
    horizons: Array,
    at: int,
    is_forced: bool,
    states: Array,
    newest: Array,
    documents: Array,
    logged: Array,
    capacity: int,
    room: int,
) -> tuple[int, int]:
    """Remember documents from `at` on, forget as needed, and note the oldest serial when each came.

    Unless forced, stop at a repeat. Return its place and the serial that it repeats.
    """
    state = states[0]
    for place in range(at, len(given)):
        new = given[place]
        slot = new.fingerprint[0] & np.uint64(len(newest) - 1)
        serial = newest[slot]
        while serial >= state.oldest and not is_forced:
            other = documents[serial - state.first_serial]
            if other.fingerprint[0] == new.fingerprint[0] and other.fingerprint[1] == new.fingerprint[1]:
                return place, serial
            serial = other.previous
        documents[state.admitted - state.first_serial] = new
        own = documents[state.admitted - state.first_serial]
        own.previous, own.start, newest[slot] = newest[slot], state.matches, state.admitted
        for match in range(new.start, new.end):
            logged[state.matches - state.first_match] = matches[match]
            state.matches += 1
        own.end, horizons[place] = state.matches, state.oldest
        while state.oldest < state.admitted and (
            state.admitted - state.oldest >= capacity
            or state.matches - documents[state.oldest - state.first_serial].start > room
        ):
            state.oldest += 1
        state.admitted += 1
    return len(given), -1

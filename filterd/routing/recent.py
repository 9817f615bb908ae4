"""A bounded memory of matched documents, which knows a repeat or a near-duplicate of one."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress, count
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from filterd.core.candidates import Candidates
from filterd.routing.near_duplicates import NearDuplicates

MATCHES_A_DOCUMENT = 120
FEWEST_MATCHES = 3_000_000
"""The memory has room for so many matches: MATCHES_A_DOCUMENT for each document, and at least FEWEST_MATCHES."""


class Seen(Struct, gc=False):
    """What is remembered of a document: no text, and 16 bytes for each profile that it matched."""

    fingerprint: bytes
    doc_id: str
    time: float
    profiles: tuple[str, ...]  # all documents share one copy of a name
    scores: "array[float]"
    is_sorted: bool = False  # few documents are ever asked for a score

    def score(self, profile: str) -> float:
        if not self.is_sorted:
            self.profiles, scores = zip(*sorted(zip(self.profiles, self.scores, strict=True)), strict=True)
            self.scores, self.is_sorted = array("d", scores), True
        return self.scores[bisect_left(self.profiles, profile)]


Originals = Mapping[str, Sequence[Seen]]
"""For each profile, the earlier near-duplicates of a document that matched it, oldest first."""


def is_revision(seen: Seen, originals: Sequence[Seen]) -> bool:
    """The same id with new text is a new result, however little has changed."""
    return originals[0].doc_id == seen.doc_id


class Arrivals(NamedTuple):
    """The candidates that are no repeats."""

    candidates: Candidates
    places: Sequence[int]  # of each document among those that were given
    seen: list[Seen]  # by document
    originals: dict[int, Originals]  # by document, for those that have near-duplicates


class RecentDocuments:
    """The last `capacity` matched documents, or as many of them as there is room for the matches of.

    What it answers does not depend on how they were batched.
    """

    def __init__(self, capacity: int) -> None:
        self.admitted = 0
        self._capacity = capacity
        self._near = NearDuplicates(capacity)
        self._by_fingerprint: dict[bytes, Seen] = {}
        self._remembered: list[Seen] = []  # from the serial `_first` on
        self._first = self._oldest = 0
        self._room = max(FEWEST_MATCHES, MATCHES_A_DOCUMENT * capacity)  # for more matches

    @property
    def oldest_serial(self) -> int:
        """The serial of the oldest document that is remembered. Serials count the admitted documents, from 0."""
        return self._oldest

    def admit(self, candidates: Candidates, times: Sequence[float]) -> Arrivals:
        """Remember candidates, and return them without the matches that were seen before."""
        profiles, scores = tuple(candidates.profiles.tolist()), array("d", candidates.scores.tobytes())
        bounds = candidates.bounds()
        runs, doc_ids = list(map(slice, bounds, bounds[1:])), map(attrgetter("doc_id"), candidates.origins)
        columns = map(profiles.__getitem__, runs), map(scores.__getitem__, runs)
        given = list(map(Seen, candidates.fingerprints, doc_ids, times, *columns))
        horizons, repeats = self._remember(given)
        places: Sequence[int] = range(len(given))
        if repeats:
            is_new = np.ones(len(candidates), np.bool_)
            for place, own in repeats.items():
                is_new[bounds[place] : bounds[place + 1]] = own
            places = [place for place in places if any(repeats.get(place, (True,)))]
            candidates, given = candidates.take(is_new.nonzero()[0]), list(map(given.__getitem__, places))

        originals, lookalikes = {}, self._near.add(candidates.sketches)
        for at in compress(count(), lookalikes):
            if known := [self._remembered[serial - self._first] for serial in lookalikes[at] if serial >= horizons[at]]:
                originals[at] = _by_profile(known)
        del self._remembered[: self._oldest - self._first]  # only now, as the batch's first arrivals still knew them
        self._first = self._oldest
        return Arrivals(candidates, places, given, originals)

    def _remember(self, given: list[Seen]) -> tuple[list[int], dict[int, list[bool]]]:
        """Remember what is new, and forget as needed.

        Return the oldest serial when each new document came; and by place, which matches of a repeat are new.
        """
        horizons, repeats = [], {}
        by_fingerprint, remembered, first = self._by_fingerprint, self._remembered, self._first
        serial, oldest, room, capacity = self.admitted, self._oldest, self._room, self._capacity
        for place, seen in enumerate(given):
            if (earlier := by_fingerprint.setdefault(seen.fingerprint, seen)) is not seen:
                # Under a new model, the same document can match profiles that it did not match before.
                known = set(earlier.profiles)
                is_new = repeats[place] = [profile not in known for profile in seen.profiles]
                if not any(is_new):
                    continue
                seen.profiles = (*compress(seen.profiles, is_new), *earlier.profiles)
                seen.scores = array("d", compress(seen.scores, is_new)) + earlier.scores
                by_fingerprint[seen.fingerprint] = seen
            remembered.append(seen)
            horizons.append(oldest)
            room -= len(seen.profiles)
            while serial - oldest >= capacity or (room < 0 and oldest < serial):
                forgotten = remembered[oldest - first]
                if (newer := by_fingerprint.pop(forgotten.fingerprint)) is not forgotten:
                    by_fingerprint[newer.fingerprint] = newer
                room += len(forgotten.profiles)
                oldest += 1
            serial += 1
        self.admitted, self._oldest, self._room = serial, oldest, room
        return horizons, repeats


def _by_profile(lookalikes: list[Seen]) -> Originals:
    first = lookalikes[0].profiles
    if all(other.profiles == first for other in lookalikes):
        return dict.fromkeys(first, lookalikes)
    originals = defaultdict(list)
    for other in lookalikes:
        for profile in other.profiles:
            originals[profile].append(other)
    return originals

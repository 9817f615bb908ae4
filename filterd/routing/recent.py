"""A bounded memory of matched documents, which knows a repeat or a near-duplicate of one."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from sys import intern

from msgspec import Struct

from filterd.core.records import Candidate, Match
from filterd.routing.near_duplicates import NearDuplicates

MATCHES_A_DOCUMENT = 120
FEWEST_MATCHES = 3_000_000
"""The memory has room for so many matches: MATCHES_A_DOCUMENT for each document, and at least FEWEST_MATCHES."""

_profile = attrgetter("profile")
_Columns = tuple[tuple[str, ...], Sequence[float]]  # of a document's matches and those it had before


class Seen(Struct, gc=False):
    """What is remembered of a document: no text, and 8 bytes for each profile that it matched, or 16 with scores."""

    serial: int
    fingerprint: bytes
    doc_id: str
    time: float
    profiles: tuple[str, ...]  # interned, so that all documents share one copy of a name
    scores: Sequence[float]  # kept only for digests, and then the profiles are sorted

    def score(self, profile: str) -> float:
        return self.scores[bisect_left(self.profiles, profile)]


def is_revision(seen: Seen, originals: Sequence[Seen]) -> bool:
    """The same id with new text is a new result, however little has changed."""
    return originals[0].doc_id == seen.doc_id


class Arrival(Struct, gc=False):
    """A candidate that is no repeat."""

    index: int  # among the candidates given to `admit`
    matches: list[Match]
    seen: Seen
    lookalikes: Sequence[Seen] = ()  # its earlier near-duplicates, oldest first

    def originals(self) -> Mapping[str, Sequence[Seen]]:
        """Return, for each profile, the lookalikes that matched it. There must be some."""
        first = self.lookalikes[0].profiles
        if all(other.profiles == first for other in self.lookalikes):
            return dict.fromkeys(first, self.lookalikes)
        originals = defaultdict(list)
        for other in self.lookalikes:
            for profile in other.profiles:
                originals[profile].append(other)
        return originals


class RecentDocuments:
    """The last `capacity` matched documents, or as many of them as there is room for the matches of.

    What it answers does not depend on how they were batched.
    """

    def __init__(self, capacity: int, keep_scores: bool) -> None:
        self.repeats = 0
        self.admitted = 0
        self._capacity = capacity
        self._keep_scores = keep_scores
        self._near = NearDuplicates(capacity)
        self._by_fingerprint: dict[bytes, Seen] = {}
        self._by_serial: dict[int, Seen] = {}
        self._oldest = 0
        self._room = max(FEWEST_MATCHES, MATCHES_A_DOCUMENT * capacity)  # for more matches

    @property
    def oldest_serial(self) -> int:
        """The serial of the oldest document that is remembered. Serials count the admitted documents, from 0."""
        return self._oldest

    def admit(self, candidates: Sequence[Candidate], times: Sequence[float]) -> list[Arrival]:
        """Remember candidates, and return them without the matches that were seen before."""
        arrivals, horizons = self._drop_repeats(candidates, times)
        if not arrivals:
            return arrivals
        lookalikes = self._near.add([candidates[arrival.index].sketch for arrival in arrivals])
        for arrival, horizon, serials in zip(arrivals, horizons, lookalikes, strict=True):
            if serials:
                arrival.lookalikes = [self._by_serial[serial] for serial in serials if serial >= horizon]
        for serial in range(horizons[0], self._oldest):  # only now, as the batch's first arrivals still knew them
            del self._by_serial[serial]
        return arrivals

    def _drop_repeats(self, candidates: Sequence[Candidate], times: Sequence[float]) -> tuple[list[Arrival], list[int]]:
        """Remember the rest, and forget as needed. Return their arrivals, and the oldest serial when each came."""
        arrivals, horizons = [], []
        by_fingerprint, by_serial, capacity = self._by_fingerprint, self._by_serial, self._capacity
        keep_scores = self._keep_scores
        columns = _with_scores if keep_scores else _without_scores
        serial, oldest, room = self.admitted, self._oldest, self._room
        profiles: tuple[str, ...]
        scores: Sequence[float]
        for index, candidate in enumerate(candidates):
            matches, fingerprint = candidate.matches, candidate.fingerprint
            earlier = by_fingerprint.get(fingerprint)
            if earlier is not None:
                # Under a new model, the same document can match profiles that it did not match before.
                known = set(earlier.profiles)
                matches = [match for match in matches if match.profile not in known]
                self.repeats += len(candidate.matches) - len(matches)
                if not matches:
                    continue
            first = matches[0]
            if earlier is None and len(matches) == 1:  # the usual case, which is spared a call
                profiles, scores = (intern(first.profile),), (first.score,) if keep_scores else ()
            else:
                profiles, scores = columns(matches, earlier)
            seen = Seen(serial, fingerprint, first.doc_id, times[index], profiles, scores)
            by_fingerprint[fingerprint] = by_serial[serial] = seen
            arrivals.append(Arrival(index, matches, seen))
            horizons.append(oldest)
            room -= len(profiles)
            while serial - oldest >= capacity or (room < 0 and oldest < serial):
                forgotten = by_serial[oldest]
                if by_fingerprint[forgotten.fingerprint] is forgotten:
                    del by_fingerprint[forgotten.fingerprint]
                room += len(forgotten.profiles)
                oldest += 1
            serial += 1
        self.admitted, self._oldest, self._room = serial, oldest, room
        return arrivals, horizons


def _without_scores(matches: list[Match], earlier: Seen | None) -> _Columns:
    return tuple(map(intern, map(_profile, matches))) + (earlier.profiles if earlier else ()), ()


def _with_scores(matches: list[Match], earlier: Seen | None) -> _Columns:
    scores = {intern(match.profile): match.score for match in matches}
    if earlier is not None:
        scores.update(zip(earlier.profiles, earlier.scores, strict=True))
    profiles = _shared(tuple(sorted(scores)))
    return profiles, array("d", list(map(scores.__getitem__, profiles)))


@lru_cache(maxsize=256)
def _shared(profiles: tuple[str, ...]) -> tuple[str, ...]:
    """Documents often match the same profiles, and can then keep one list of them."""
    return profiles

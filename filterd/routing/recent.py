"""A bounded memory of matched documents, which knows a repeat or a near-duplicate of one."""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Struct

from filterd.records import Candidate, Match
from filterd.routing.duplicates import NearDuplicates

_profile = attrgetter("profile")
_score = attrgetter("score")


class Seen(Struct, gc=False):
    """What is remembered of a document: no text, and a few bytes for each profile that it matched."""

    serial: int
    fingerprint: bytes
    doc_id: str
    time: float
    profiles: tuple[str, ...]
    scores: tuple[float, ...]  # kept only for digests


Original = tuple[Seen, int]
"""An earlier near-duplicate, and the place of one profile among its matches."""


def is_revision(seen: Seen, originals: Sequence[Original]) -> bool:
    """The same id with new text is a new result, however little has changed."""
    return originals[0][0].doc_id == seen.doc_id


class Arrival(Struct, gc=False):
    """A candidate that is no repeat."""

    index: int  # among the candidates given to `admit`
    matches: list[Match]
    seen: Seen
    originals: dict[str, list[Original]] | None = None  # by profile, oldest first


class RecentDocuments:
    """The last `capacity` matched documents. What it answers does not depend on how they were batched."""

    def __init__(self, capacity: int, keep_scores: bool) -> None:
        self.repeats = 0
        self.admitted = 0
        self._capacity = capacity
        self._keep_scores = keep_scores
        self._near = NearDuplicates(capacity)
        self._by_fingerprint: dict[bytes, Seen] = {}
        self._ring: list[Seen | None] = [None] * capacity

    def admit(self, candidates: Sequence[Candidate], times: Sequence[float]) -> list[Arrival]:
        """Remember candidates, and return them without the matches that were seen before."""
        arrivals = self._drop_repeats(candidates, times)
        if not arrivals:
            return arrivals
        ring, capacity, by_fingerprint = self._ring, self._capacity, self._by_fingerprint
        lookalikes = self._near.add([candidates[arrival.index].sketch for arrival in arrivals])
        for arrival, serials in zip(arrivals, lookalikes, strict=True):
            if serials:
                arrival.originals = self._originals(serials)
            seen = arrival.seen
            place = seen.serial % capacity
            oldest = ring[place]
            ring[place] = seen
            if oldest is not None and by_fingerprint[oldest.fingerprint] is oldest:
                del by_fingerprint[oldest.fingerprint]
        return arrivals

    def _drop_repeats(self, candidates: Sequence[Candidate], times: Sequence[float]) -> list[Arrival]:
        arrivals = []
        serial, by_fingerprint, keep_scores = self.admitted, self._by_fingerprint, self._keep_scores
        for index, candidate in enumerate(candidates):
            matches, fingerprint = candidate.matches, candidate.fingerprint
            earlier = by_fingerprint.get(fingerprint)
            if earlier is not None and earlier.serial < serial - self._capacity:
                earlier = None  # pushed out by this very batch
            if earlier is not None:
                # Under a new model, the same document can match profiles that it did not match before.
                known = set(earlier.profiles)
                matches = [match for match in matches if match.profile not in known]
                self.repeats += len(candidate.matches) - len(matches)
                if not matches:
                    continue
            scores = tuple(map(_score, matches)) if keep_scores else ()
            seen = Seen(serial, fingerprint, matches[0].doc_id, times[index], tuple(map(_profile, matches)), scores)
            if earlier is not None:
                seen.profiles += earlier.profiles
                seen.scores += earlier.scores
            by_fingerprint[fingerprint] = seen
            arrivals.append(Arrival(index, matches, seen))
            serial += 1
        self.admitted = serial
        return arrivals

    def _originals(self, serials: list[int]) -> dict[str, list[Original]]:
        originals: dict[str, list[Original]] = {}
        for serial in serials:
            seen = self._ring[serial % self._capacity]
            assert seen is not None
            for place, profile in enumerate(seen.profiles):
                originals.setdefault(profile, []).append((seen, place))
        return originals

"""The one driver of routing, for replay and the daemon alike: which matches are delivered, and how they rank."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from filterd.core.candidates import Candidates
from filterd.core.kernel import Array
from filterd.core.records import Delivery
from filterd.routing.recent import Arrivals, RecentDocuments, is_revision
from filterd.routing.windows import NO_TIME, Window, Windows

GRACE = 60.0
"""Seconds of event time for which a window waits for stragglers."""

REMEMBERED = 25_000
"""Matched documents among which repeats and near-duplicates are recognised."""


class Times(Struct, gc=False):
    """For each document of the candidates, in epoch seconds: its time, and the watermark and the clock when it came."""

    documents: Sequence[float]
    watermarks: Sequence[float]
    clocks: Sequence[float]


class Allowance(Struct, gc=False, array_like=True):
    """How much of its cap a profile has used in the period that began at `start`."""

    start: float
    used: int = 0


class Counts(Struct):
    """Of matches."""

    repeats: int = 0  # dropped because the same id with the same text had matched before
    duplicates: int = 0  # marked or dropped as near-duplicates
    late: int = 0  # that joined a later window because their own had closed
    held: Counter[str] = field(default_factory=Counter)  # back by a cap, by profile


def has_caps(deliveries: Mapping[str, Delivery]) -> bool:
    return any(delivery.cap is not None for delivery in deliveries.values())


class Router:
    """Routes the matches of some profiles. Its caller tells the time, and closes its windows by that time."""

    def __init__(
        self,
        grace: float,
        remembered: int,
        *,
        digests: bool = True,
        windows: Iterable[Window] = (),
        allowances: Mapping[str, Allowance] | None = None,
    ) -> None:
        self.recent = RecentDocuments(remembered)
        self.windows = Windows(grace, windows)
        self.allowances = dict(allowances or {})
        self.counts = Counts()
        self._digests = digests

    def route(
        self, candidates: Candidates, times: Times, deliveries: Mapping[str, Delivery], capped: bool
    ) -> Candidates:
        """Return the matches to deliver. `capped` is `has_caps(deliveries)`, which a caller may know already."""
        if not len(candidates):
            return candidates
        arrivals = self.recent.admit(candidates, times.documents)
        self.counts.repeats += len(candidates) - len(arrivals.candidates)
        if self._digests:
            self._rank(arrivals, times.watermarks, deliveries)
        routed, is_delivered = arrivals.candidates, np.ones(len(arrivals.candidates), np.bool_)
        if arrivals.originals:
            routed = replace(routed, duplicate_of=self._duplicates(arrivals, deliveries, is_delivered))
        if capped:
            rows, clocks = is_delivered.nonzero()[0], [times.clocks[place] for place in arrivals.places]
            is_delivered[rows] = [
                deliveries[profile].cap is None or self._allows(profile, deliveries[profile], clocks[owner])
                for profile, owner in zip(routed.profiles[rows].tolist(), routed.owners[rows].tolist(), strict=True)
            ]
        return routed if is_delivered.all() else routed.take(is_delivered.nonzero()[0])

    def _rank(self, arrivals: Arrivals, watermarks: Sequence[float], deliveries: Mapping[str, Delivery]) -> None:
        candidates, places, seen, by_document = arrivals
        add, late = self.windows.add, 0
        for profile, score, owner in zip(
            candidates.profiles.tolist(), candidates.scores.tolist(), candidates.owners.tolist(), strict=True
        ):
            originals = by_document[owner].get(profile, ()) if owner in by_document else ()
            origin, mark = candidates.origins[owner], watermarks[places[owner]]
            late += add(profile, score, origin, seen[owner], originals, deliveries[profile], mark)
        self.counts.late += late

    def _duplicates(self, arrivals: Arrivals, deliveries: Mapping[str, Delivery], is_delivered: Array) -> Array:
        """Return each match's `duplicate_of`. It is a duplicate only of a document that matched the same profile."""
        candidates = arrivals.candidates
        marks, bounds = np.empty(len(candidates), object), candidates.bounds()
        for owner, by_profile in arrivals.originals.items():
            seen, start = arrivals.seen[owner], bounds[owner]
            for row, profile in enumerate(candidates.profiles[start : bounds[owner + 1]].tolist(), start):
                originals = by_profile.get(profile)
                if originals is not None and not is_revision(seen, originals):
                    self.counts.duplicates += 1
                    marks[row], is_delivered[row] = originals[0].doc_id, not deliveries[profile].drop_duplicates
        return marks

    def _allows(self, profile: str, delivery: Delivery, clock: float) -> bool:
        start = clock if clock == NO_TIME else clock // delivery.cap_period * delivery.cap_period
        allowance = self.allowances.get(profile)
        # Replicas' clocks differ a little, so one step back does not begin a new period.
        if allowance is None or not start <= allowance.start <= start + delivery.cap_period:
            allowance = self.allowances[profile] = Allowance(start)
        if allowance.used >= (delivery.cap or 0):
            self.counts.held[profile] += 1
            return False
        allowance.used += 1
        return True

"""The one driver of routing, for replay and the daemon alike: which matches are delivered, and how they rank."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from filterd.core.candidates import Candidates
from filterd.core.kernel import Array
from filterd.core.records import Delivery
from filterd.routing.recent import Originals, RecentDocuments
from filterd.routing.windows import NO_TIME, Window, Windows

GRACE = 60.0
"""Seconds of event time for which a window waits for stragglers."""

REMEMBERED = 25_000
"""Matched documents among which repeats and near-duplicates are recognised."""


class Times(Struct, gc=False):
    """For each document of the candidates, in epoch seconds: its time, and the watermark and the clock when it came."""

    documents: Array
    watermarks: Array
    clocks: Array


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
        routed, is_delivered = arrivals.candidates, np.ones(len(arrivals.candidates), np.bool_)
        if not len(routed):
            return routed
        dates, watermarks = times.documents[arrivals.places], times.watermarks[arrivals.places]
        if len(arrivals.lookalikes):
            routed = replace(routed, duplicate_of=np.empty(len(routed), object))
            for originals in self.recent.originals(arrivals):
                self._mark_duplicates(routed, originals, deliveries, is_delivered)
                if self._digests:
                    self.counts.late += self.windows.add(routed, dates, watermarks, deliveries, originals)
        elif self._digests:
            self.counts.late += self.windows.add(routed, dates, watermarks, deliveries)
        if capped:
            rows = is_delivered.nonzero()[0]
            clocks = times.clocks[arrivals.places[routed.owners[rows]]].tolist()
            is_delivered[rows] = [
                deliveries[profile].cap is None or self._allows(profile, deliveries[profile], clock)
                for profile, clock in zip(routed.profiles[rows].tolist(), clocks, strict=True)
            ]
        return routed if is_delivered.all() else routed.take(is_delivered.nonzero()[0])

    def _mark_duplicates(
        self, routed: Candidates, originals: Originals, deliveries: Mapping[str, Delivery], is_delivered: Array
    ) -> None:
        """A match is a duplicate of its oldest original, unless that has its id: new text is then a new result."""
        rows, oldest = np.unique(originals.rows, return_index=True)
        is_copy = originals.doc_ids[oldest] != routed.origins.doc_ids[routed.owners[rows]]
        rows = rows[is_copy]
        assert routed.duplicate_of is not None
        routed.duplicate_of[rows] = originals.doc_ids[oldest[is_copy]]
        is_delivered[rows] = [not deliveries[profile].drop_duplicates for profile in routed.profiles[rows].tolist()]
        self.counts.duplicates += len(rows)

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

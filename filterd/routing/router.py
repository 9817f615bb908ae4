"""Decides which matches are delivered, and ranks them all."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from filterd.records import Candidate, Delivery, Match
from filterd.routing.recent import Arrival, RecentDocuments, Seen, is_revision
from filterd.routing.windows import NO_TIME, Windows

GRACE = 60.0
"""Seconds of event time for which a window waits for stragglers."""

REMEMBERED = 25_000
"""Matched documents among which repeats and near-duplicates are recognised."""

CLOCK_SKEW = 60.0
"""A date more than this many seconds ahead of the clock is not believed."""


class Times(Struct, gc=False):
    """For each candidate, in epoch seconds: its document's time, and the watermark and the clock when it came."""

    documents: Sequence[float]
    watermarks: Sequence[float]
    clocks: Sequence[float]


class Allowance(Struct, gc=False, array_like=True):
    """How much of its cap a profile has used in the period that began at `start`."""

    start: float
    used: int = 0


class Router:
    """The route stage of the profiles that one owner holds. Without `windows` it makes no digests."""

    def __init__(self, windows: Windows | None, remembered: int = REMEMBERED) -> None:
        self.recent = RecentDocuments(remembered, keep_scores=windows is not None)
        self.allowances: dict[str, Allowance] = {}
        self.duplicates = 0
        self.held: Counter[str] = Counter()
        self._windows = windows

    def route(
        self, candidates: Sequence[Candidate], times: Times, deliveries: Mapping[str, Delivery], capped: bool
    ) -> list[Match]:
        """Return the matches to deliver. `capped` tells whether any of the deliveries has a cap."""
        delivered: list[Match] = []
        windows = self._windows
        for arrival in self.recent.admit(candidates, times.documents):
            matches, originals = arrival.matches, arrival.originals() if arrival.lookalikes else {}
            if windows is not None:
                watermark = times.watermarks[arrival.index]
                for match in matches:
                    profile = match.profile
                    windows.add(match, arrival.seen, originals.get(profile, ()), deliveries[profile], watermark)
            if originals:
                matches = self._mark_duplicates(arrival, originals, deliveries)
            if capped:
                clock = times.clocks[arrival.index]
                matches = [match for match in matches if self._allows(match.profile, deliveries[match.profile], clock)]
            delivered += matches
        return delivered

    def _mark_duplicates(
        self, arrival: Arrival, by_profile: Mapping[str, Sequence[Seen]], deliveries: Mapping[str, Delivery]
    ) -> list[Match]:
        """A match is a duplicate only of a document that matched the same profile."""
        kept = []
        for match in arrival.matches:
            originals = by_profile.get(match.profile)
            if originals is None or is_revision(arrival.seen, originals):
                kept.append(match)
                continue
            self.duplicates += 1
            if not deliveries[match.profile].drop_duplicates:
                kept.append(replace(match, duplicate_of=originals[0].doc_id))
        return kept

    def _allows(self, profile: str, delivery: Delivery, clock: float) -> bool:
        if delivery.cap is None:
            return True
        start = clock if clock == NO_TIME else clock // delivery.cap_period * delivery.cap_period
        allowance = self.allowances.get(profile)
        # Replicas' clocks differ a little, so one step back does not begin a new period.
        if allowance is None or not start <= allowance.start <= start + delivery.cap_period:
            allowance = self.allowances[profile] = Allowance(start)
        if allowance.used >= delivery.cap:
            self.held[profile] += 1
            return False
        allowance.used += 1
        return True

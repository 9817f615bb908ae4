"""The one driver of routing, for replay and the daemon alike: which matches are delivered, and how they rank."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from filterd.core.records import Candidate, Delivery, Match
from filterd.routing.recent import Arrival, RecentDocuments, Seen, is_revision
from filterd.routing.windows import NO_TIME, Window, Windows

GRACE = 60.0
"""Seconds of event time for which a window waits for stragglers."""

REMEMBERED = 25_000
"""Matched documents among which repeats and near-duplicates are recognised."""


class Times(Struct, gc=False):
    """For each candidate, in epoch seconds: its document's time, and the watermark and the clock when it came."""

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
        self.recent = RecentDocuments(remembered, keep_scores=digests)
        self.windows = Windows(grace, windows)
        self.allowances = dict(allowances or {})
        self.counts = Counts()
        self._digests = digests

    def route(
        self, candidates: Sequence[Candidate], times: Times, deliveries: Mapping[str, Delivery], capped: bool
    ) -> list[Match]:
        """Return the matches to deliver. `capped` is `has_caps(deliveries)`, which a caller may know already."""
        delivered: list[Match] = []
        counts, add_to_window, repeats_before = self.counts, self.windows.add, self.recent.repeats
        arrivals = self.recent.admit(candidates, times.documents)
        counts.repeats += self.recent.repeats - repeats_before
        for arrival in arrivals:
            matches, originals = arrival.matches, arrival.originals() if arrival.lookalikes else {}
            if self._digests:
                seen, mark = arrival.seen, times.watermarks[arrival.index]
                for match in matches:
                    profile = match.profile
                    counts.late += add_to_window(match, seen, originals.get(profile, ()), deliveries[profile], mark)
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
            self.counts.duplicates += 1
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
            self.counts.held[profile] += 1
            return False
        allowance.used += 1
        return True

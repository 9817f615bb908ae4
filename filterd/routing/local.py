"""Routing one ordered source, such as the files of a replay."""

import time
from collections.abc import Callable, Mapping

import numpy as np

from filterd.core.candidates import Candidates
from filterd.core.kernel import Array
from filterd.core.records import Delivery
from filterd.routing.caps import has_caps
from filterd.routing.digests import Digest
from filterd.routing.event_time import EventClock, believable_dates
from filterd.routing.recent import RecentDocuments
from filterd.routing.router import GRACE, REMEMBERED, Counts, Router
from filterd.routing.windows import NO_TIME, Times


class LocalRouter:
    """Tells the router the time: the newest date so far is both the watermark and the clock of the caps.

    A document with no date, or a date after `now`, takes that newest date. Results do not depend on batch size.
    """

    def __init__(
        self,
        deliveries: Mapping[str, Delivery],
        digests: bool,
        *,
        grace: float = GRACE,
        remembered: int = REMEMBERED,
        now: float | None = None,
    ) -> None:
        self._deliveries, self._capped = deliveries, has_caps(deliveries)
        self._needs_time = digests or self._capped
        self._router = Router(grace, RecentDocuments(remembered), digests=digests)
        self._clock, self._now = EventClock(), now

    @property
    def counts(self) -> Counts:
        return self._router.counts

    def route(self, seconds: Callable[[], Array], candidates: Candidates) -> tuple[Candidates, list[Digest]]:
        """Route a batch's candidates. `seconds` gives the times of all its documents, with NaN for none."""
        matches = self._router.route(candidates, self._times(seconds, candidates), self._deliveries, self._capped)
        return matches, [window.digest() for window in self._router.windows.close_passed(self._clock.newest)]

    def finish(self) -> list[Digest]:
        """Close the windows that are still open."""
        return [window.digest() for window in self._router.windows.close_all()]

    def _times(self, seconds: Callable[[], Array], candidates: Candidates) -> Times:
        if not self._needs_time:
            unused = np.full(len(candidates.positions), NO_TIME)
            return Times(unused, unused, unused)
        dates = believable_dates(seconds(), time.time() if self._now is None else self._now)
        marks, dates = self._clock.advance(dates)[candidates.positions], dates[candidates.positions]
        return Times(np.where(dates == NO_TIME, marks, dates), marks, marks)

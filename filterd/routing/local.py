"""Routing one ordered source, such as the files of a replay."""

import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from filterd.core.candidates import Candidates
from filterd.core.records import Delivery
from filterd.routing.digests import Digest
from filterd.routing.event_time import EventClock, believable_dates
from filterd.routing.router import GRACE, REMEMBERED, Counts, Router, Times, has_caps
from filterd.routing.windows import NO_TIME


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
        self._router = Router(grace, remembered, digests=digests)
        self._clock, self._now = EventClock(), now

    @property
    def counts(self) -> Counts:
        return self._router.counts

    def route(self, timestamps: Iterable[datetime | None], candidates: Candidates) -> tuple[Candidates, list[Digest]]:
        """Route a batch's candidates. `timestamps` are those of all its documents, matched or not."""
        matches = self._router.route(candidates, self._times(timestamps, candidates), self._deliveries, self._capped)
        return matches, [window.digest() for window in self._router.windows.close_passed(self._clock.newest)]

    def finish(self) -> list[Digest]:
        """Close the windows that are still open."""
        return [window.digest() for window in self._router.windows.close_all()]

    def _times(self, timestamps: Iterable[datetime | None], candidates: Candidates) -> Times:
        if not self._needs_time:
            unused = [NO_TIME] * len(candidates.origins)
            return Times(unused, unused, unused)
        dates = believable_dates(timestamps, time.time() if self._now is None else self._now)
        newest = self._clock.advance(dates)
        places = candidates.positions.tolist()
        marks = [newest[place] for place in places]
        return Times([newest[place] if dates[place] == NO_TIME else dates[place] for place in places], marks, marks)

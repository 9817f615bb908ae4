"""The route stage for one ordered source, such as the files of a replay."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import accumulate

from filterd.records import Candidate, Delivery, Match
from filterd.routing.digests import Digest
from filterd.routing.router import CLOCK_SKEW, GRACE, REMEMBERED, Router, Times
from filterd.routing.windows import NO_TIME, Windows


class LocalRouter:
    """Routes batches in order. The newest date so far is both the watermark and the clock of the caps.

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
        self._deliveries = deliveries
        self._capped = any(delivery.cap is not None for delivery in deliveries.values())
        self._needs_time = digests or self._capped
        self._windows = Windows(grace)
        self._router = Router(self._windows if digests else None, remembered)
        self._now = now
        self._watermark = NO_TIME

    @property
    def repeats(self) -> int:
        """Matches dropped because the same id with the same text had matched before."""
        return self._router.recent.repeats

    @property
    def duplicates(self) -> int:
        """Matches marked or dropped as near-duplicates."""
        return self._router.duplicates

    @property
    def held(self) -> Counter[str]:
        """Matches that a cap held back, by profile."""
        return self._router.held

    @property
    def late(self) -> int:
        """Matches that joined a later window because their own had closed."""
        return self._windows.late

    def route(
        self, timestamps: Sequence[datetime | None], candidates: Sequence[Candidate]
    ) -> tuple[list[Match], list[Digest]]:
        """Route a batch's candidates. `timestamps` are those of all its documents, matched or not."""
        if self._needs_time:
            times = self._advance(timestamps, candidates)
        else:
            unused = [NO_TIME] * len(candidates)
            times = Times(unused, unused, unused)
        matches = self._router.route(candidates, times, self._deliveries, self._capped)
        return matches, [window.digest() for window in self._windows.close_passed(self._watermark)]

    def finish(self) -> list[Digest]:
        """Close the windows that are still open."""
        return [window.digest() for window in self._windows.close(self._windows.open.values())]

    def _advance(self, timestamps: Sequence[datetime | None], candidates: Sequence[Candidate]) -> Times:
        horizon = (time.time() if self._now is None else self._now) + CLOCK_SKEW
        dates = [NO_TIME if timestamp is None else timestamp.timestamp() for timestamp in timestamps]
        dates = [date if date <= horizon else NO_TIME for date in dates]
        newest = list(accumulate(dates, max, initial=self._watermark))
        self._watermark = newest[-1]
        marks = [newest[candidate.position + 1] for candidate in candidates]
        own_dates = [dates[candidate.position] for candidate in candidates]
        return Times(
            [mark if date == NO_TIME else date for date, mark in zip(own_dates, marks, strict=True)], marks, marks
        )

"""Giving each document of an ordered source the time that decides its window."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import accumulate

from msgspec import Struct

from filterd.routing.windows import NO_TIME

CLOCK_SKEW = 60.0
"""A date more than this many seconds ahead of the clock is not believed."""

SECONDS_A_DATE_IS_SHARED = 60.0
"""For so long after a dated document has arrived, an undated one is taken to be of the same backlog."""


def believable_dates(timestamps: Iterable[datetime | None], now: float) -> list[float]:
    """Return the dates in epoch seconds, with NO_TIME for one that is missing or in the future."""
    horizon = now + CLOCK_SKEW
    dates = [NO_TIME if timestamp is None else timestamp.timestamp() for timestamp in timestamps]
    return [date if date <= horizon else NO_TIME for date in dates]


class EventClock(Struct, gc=False, array_like=True):
    """The newest date of one source: the files of a replay, or a partition."""

    newest: float = NO_TIME
    dated_at: float = NO_TIME  # when the last dated document arrived

    def advance(self, dates: Sequence[float]) -> list[float]:
        """Return the newest date so far, as of each document."""
        newest = list(accumulate(dates, max, initial=self.newest))
        self.newest = newest[-1]
        return newest[1:]

    def complete(self, dates: Sequence[float], arrivals: Sequence[float]) -> list[float]:
        """Give undated documents the newest date so far, as a replay does, unless the dated ones came long before."""
        if dates and min(dates) > NO_TIME:  # as is usual
            self.newest, self.dated_at = max(self.newest, max(dates)), arrivals[-1]
            return list(dates)
        completed = []
        for date, newest, arrival in zip(dates, self.advance(dates), arrivals, strict=True):
            if date > NO_TIME:
                self.dated_at = arrival
            elif arrival - self.dated_at <= SECONDS_A_DATE_IS_SHARED:
                date = newest
            completed.append(date)
        return completed

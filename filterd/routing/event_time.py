"""Giving each document of an ordered source the time that decides its window."""

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.routing.windows import NO_TIME

CLOCK_SKEW = 60.0
"""A date more than this many seconds ahead of the clock is not believed."""

SECONDS_A_DATE_IS_SHARED = 60.0
"""For so long after a dated document has arrived, an undated one is taken to be of the same backlog."""


def believable_dates(seconds: Array, now: float) -> Array:
    """Return the dates, with NO_TIME for one that is NaN or in the future."""
    return np.where(seconds <= now + CLOCK_SKEW, seconds, NO_TIME)


class EventClock(Struct, gc=False, array_like=True):
    """The newest date of one source: the files of a replay, or a partition."""

    newest: float = NO_TIME
    dated_at: float = NO_TIME  # when the last dated document arrived

    def advance(self, dates: Array) -> Array:
        """Return the newest date so far, as of each document."""
        newest: Array = np.maximum(np.maximum.accumulate(dates), self.newest)
        self.newest = float(newest.max(initial=self.newest))
        return newest

    def complete(self, dates: Array, arrivals: Array) -> Array:
        """Give undated documents the newest date so far, as a replay does, unless the dated ones came long before."""
        is_dated, known = dates > NO_TIME, np.append(arrivals, self.dated_at)
        dated_at = known[np.maximum.accumulate(np.where(is_dated, np.arange(len(dates)), -1))]
        self.dated_at = float(dated_at[-1]) if len(dates) else self.dated_at
        return np.where(is_dated | (arrivals - dated_at > SECONDS_A_DATE_IS_SHARED), dates, self.advance(dates))

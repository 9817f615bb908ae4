"""The bars of a profile's volume over time."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

BARS = 30

_STEPS = {60: "minute", 600: "10 minutes", 3600: "hour", 6 * 3600: "6 hours", 86400: "day", 7 * 86400: "week"}


class Volume(NamedTuple):
    step: str
    bars: list[tuple[datetime, int]]


def volume_of(times: Sequence[float]) -> Volume | None:
    """Count epoch seconds by the shortest step that shows them all, up to the newest.

    >>> [count for _, count in volume_of([0, 10, 130]).bars[-3:]]
    [2, 0, 1]
    """
    if not times:
        return None
    step = next((step for step in _STEPS if max(times) // step - min(times) // step < BARS), max(_STEPS))
    counts, last = Counter(int(time // step) for time in times), int(max(times) // step)
    starts = range(max(last - BARS + 1, min(counts, default=0) - BARS), last + 1)
    return Volume(
        _STEPS[step], [(datetime.fromtimestamp(max(start * step, 0), UTC), counts[start]) for start in starts]
    )

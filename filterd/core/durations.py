"""Durations as people write them."""

import re

from filterd.core.errors import FilterdError
from filterd.core.limits import quote

_LONGEST_TEXT = 100
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_DURATION_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)")
_UNIT_SECONDS = {
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600.0),
    **dict.fromkeys(("d", "day", "days"), 86400.0),
    **dict.fromkeys(("w", "week", "weeks"), 604800.0),
}
_LONGEST_DURATION = 100 * 365 * 86400.0


def parse_duration(value: str | float) -> float:
    """Return the seconds in a duration, or raise FilterdError. A bare number counts seconds.

    >>> parse_duration("1h 30m")
    5400.0
    """
    text = str(value).strip().lower()
    if isinstance(value, float) or _NUMBER.fullmatch(text):
        seconds = float(text)
    else:
        parts = _DURATION_PART.findall(text) if len(text) <= _LONGEST_TEXT else []
        if not parts or _DURATION_PART.sub("", text) or any(unit not in _UNIT_SECONDS for _, unit in parts):
            raise FilterdError(f"{quote(value)} is not a duration; write it like 90s, 15m, 1h30m, 2d or 1w")
        seconds = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts)
    if not 0 <= seconds <= _LONGEST_DURATION:
        raise FilterdError(f"the duration {quote(value)} is not between 0 and 100 years")
    return seconds

"""Timestamps as people write them. What could be read in two ways is refused."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from filterd.core.errors import BadRecord
from filterd.core.limits import quote
from filterd.core.records import Document

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_EPOCH_SECOND = 1e10  # the year 2286; a larger number counts a finer unit
_FIRST_FINE_SECOND = 315_532_800  # 1980; before it, a number in a finer unit is more likely something else
_LONGEST_TIMESTAMP = 100
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(?:(\d\d|\d{4}|\d{6})|(\d{6})\.?(\d{3}))?")
# Python reads 18.05 as a fraction of an hour, and a date with a zone as a date with a time.
_ONLY_LIKE_ISO = re.compile(r"[Tt ]\d\d(?::\d\d)?[.,]\d|^\d{4}-\d\d-\d\d[+-]\d\d:\d\d$")
_DAY_AND_MONTH = re.compile(r"(?<![\d:])(\d\d?)[/-](\d\d?)[/-]\d{4}")
_REMARK = re.compile(r"\((.*)\)")
_CLOCK = re.compile(
    r"t?(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]+)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?(?!\d)(?:\s*utc)?)?"
)
_FILLER = re.compile(r"\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b|[年月日]")
_MONTHS = ("january", "february", "march", "april", "may", "june",
           "july", "august", "september", "october", "november", "december")  # fmt: skip
# RFC 2822's zones, and the others whose abbreviation has one meaning.
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9,
    "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip


class UnknownOrder(BadRecord):
    """A date could have the day or the month first."""


def parse_timestamp(value: object, day_first: bool | None = None) -> datetime:
    """Return a time in UTC, or raise BadRecord. A time without a zone is in UTC.

    >>> parse_timestamp("Thu, 26 Feb 1987 10:01:01 -0500").isoformat()
    '1987-02-26T15:01:01+00:00'
    """
    kind = BadRecord
    try:
        moment = _read_moment(value, day_first)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except BadRecord as ambiguity:
        kind, cause = type(ambiguity), str(ambiguity)
    except (ValueError, OverflowError):
        cause = "is not a date"
    raise kind(f"timestamp {quote(value)} {cause}; write it in ISO 8601, as in 2024-01-31T09:30:00Z")


def epoch_seconds(documents: Iterable[Document]) -> NDArray[np.float64]:
    """Return each document's time, or NaN if it has none."""
    return np.array([np.nan if one.timestamp is None else one.timestamp.timestamp() for one in documents], np.float64)


def shows_day_first(text: str) -> bool | None:
    """Tell the order of day and month in a date such as 15/03/2024, if it shows one."""
    numbers = _DAY_AND_MONTH.search(text, 0, _LONGEST_TIMESTAMP)
    return None if not numbers or (int(numbers[1]) > 12) == (int(numbers[2]) > 12) else int(numbers[1]) > 12


def _read_moment(value: object, day_first: bool | None) -> datetime:
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    if type(value) is int or type(value) is float:
        return _from_number(value)
    if not isinstance(value, str) or len(value) > _LONGEST_TIMESTAMP:
        raise ValueError
    text = value.strip()
    if _NUMBER.fullmatch(text):
        return _from_number(float(text) if "." in text else int(text))
    if _ONLY_LIKE_ISO.search(text):
        raise ValueError
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text.lower(), day_first)


def _from_number(number: float) -> datetime:
    digits = str(number).removesuffix(".0")
    compact = _COMPACT.fullmatch(digits)
    if compact and len(digits) != 10:
        return datetime.fromisoformat(f"{compact[1]}T{compact[2] or compact[3] or '00'}.{compact[4] or 0}")
    if compact and number > datetime.now(UTC).timestamp() + 86400:
        raise BadRecord("could be a date with its hour, or epoch seconds of a time to come")
    if 1000 <= number < 10**8:
        raise BadRecord("could be a short date, a spreadsheet's day number or epoch seconds")
    if number == 2**63 - 1:
        raise BadRecord('stands for "never"')
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(number) < _LAST_EPOCH_SECOND * per_second:
            if per_second > 1 and number < _FIRST_FINE_SECOND * per_second:
                break
            return _EPOCH + timedelta(microseconds=number * 10**6 // per_second)
    raise ValueError


def _from_words(text: str, day_first: bool | None) -> datetime:
    """A remark in parentheses is the zone, unless the clock has one or the remark is a weekday."""
    text = _FILLER.sub(" ", text)
    remark = found[1].strip() if (found := _REMARK.search(text)) and found[1].isascii() else ""
    text = _REMARK.sub(" ", text)
    clock = _CLOCK.search(text)
    if clock is None:
        return datetime.combine(_read_date(text, day_first), time())
    day = _read_date(f"{text[: clock.start()]} {text[clock.end() :]}", day_first)
    return datetime.combine(day, _read_clock(clock, remark))


def _read_clock(clock: re.Match[str], remark: str) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (clock["half"] == "p")
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0)) * int(clock["sign"] + "1")
    elif (zone := clock["zone"] or remark or "utc") in _ZONE_HOURS:
        offset = timedelta(hours=_ZONE_HOURS[zone])
    else:
        raise BadRecord(f"has the unknown or ambiguous time zone {zone.upper()}")
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, timezone(offset))


def _read_date(text: str, day_first: bool | None) -> date:
    numbers = re.findall(r"\d+", text)
    if names := re.findall(r"[^\W\d]+", text):
        (name,) = names
        (month,) = (number for number, full in enumerate(_MONTHS, 1) if len(name) >= 3 and full.startswith(name))
        day, year = numbers[::-1] if numbers and len(numbers[0]) == 4 else numbers
        if len(year) == 2:  # RFC 2822's rule for old mail
            year = ("20" if year < "50" else "19") + year
        if len(year) != 4:
            raise ValueError
        return date(int(year), month, int(day))

    first, second, third = map(int, numbers)
    if len(numbers[0]) == 4:
        return date(first, second, third)
    if len(numbers[2]) != 4:
        raise BadRecord("does not show which number is the year")
    if "." in text or first > 12 or first == second:  # those who write dots put the day first
        return date(third, second, first)
    if second > 12:
        return date(third, first, second)
    if day_first is None:
        raise UnknownOrder("could have the day or the month first")
    return date(third, second, first) if day_first else date(third, first, second)

"""Timestamps as people write them. What could be read in two ways is refused."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from filterd.core.errors import BadRecord
from filterd.core.limits import quote

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_EPOCH_SECOND = 1e11  # the year 5138; a larger number counts a finer unit
_LONGEST_TIMESTAMP = 100
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")
_CLOCK = re.compile(
    r"t?(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>[a-z]+)?"
    r"\s*(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?(?!\d)(?:\s*utc)?)?"
)
_FILLER = re.compile(r"\(.*\)|\b(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of)\b|(?<=\d)(?:st|nd|rd|th)\b|[年月日]")
_MONTHS = ("january", "february", "march", "april", "may", "june",
           "july", "august", "september", "october", "november", "december")  # fmt: skip
# RFC 2822's zones, and the others whose abbreviation has one meaning.
_ZONE_HOURS = {
    "z": 0, "ut": 0, "utc": 0, "gmt": 0, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8,
    "pdt": -7, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9,
    "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip


def parse_timestamp(value: object) -> datetime:
    """Return a time in UTC, or raise BadRecord. A time without a zone is in UTC.

    >>> parse_timestamp("Thu, 26 Feb 1987 10:01:01 -0500").isoformat()
    '1987-02-26T15:01:01+00:00'
    """
    try:
        moment = _read_moment(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except BadRecord as ambiguity:
        cause = str(ambiguity)
    except (ValueError, OverflowError):
        cause = "is not a date"
    raise BadRecord(f"timestamp {quote(value)} {cause}; write it in ISO 8601, as in 2024-01-31T09:30:00Z")


def _read_moment(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if type(value) is int or type(value) is float:
        return _from_number(value)
    if not isinstance(value, str) or len(value) > _LONGEST_TIMESTAMP:
        raise ValueError
    text = value.strip()
    if _NUMBER.fullmatch(text):
        if 4 <= len(text.partition(".")[0]) <= 8 and not _COMPACT.fullmatch(text):
            raise BadRecord("could be a short date, a spreadsheet's day number or epoch seconds")
        return _from_number(float(text) if "." in text else int(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _from_words(text.lower())


def _from_number(number: float) -> datetime:
    if compact := _COMPACT.fullmatch(str(number)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}")
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(number) < _LAST_EPOCH_SECOND * per_second:
            return _EPOCH + timedelta(microseconds=number * 10**6 // per_second)
    raise ValueError


def _from_words(text: str) -> datetime:
    text = _FILLER.sub(" ", text)
    clock = _CLOCK.search(text)
    if clock is None:
        return datetime.combine(_read_date(text), time())
    return datetime.combine(_read_date(f"{text[: clock.start()]} {text[clock.end() :]}"), _read_clock(clock))


def _read_clock(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            raise ValueError
        hour = hour % 12 + 12 * (clock["half"] == "p")
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0)) * int(clock["sign"] + "1")
    elif (zone := clock["zone"] or "utc") in _ZONE_HOURS:
        offset = timedelta(hours=_ZONE_HOURS[zone])
    else:
        raise BadRecord(f"has the unknown or ambiguous time zone {zone.upper()}")
    microsecond = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"]), int(clock["second"] or 0), microsecond, timezone(offset))


def _read_date(text: str) -> date:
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
    raise BadRecord("could have the day or the month first")

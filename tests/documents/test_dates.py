import email.utils
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.core.durations import parse_duration
from filterd.core.errors import BadRecord, FilterdError
from filterd.documents.dates import parse_timestamp

MOMENT = datetime(2024, 3, 15, 18, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-15T18:05:00Z",
        "2024-03-15t18:05:00z",
        " 2024-03-15 18:05 ",
        "2024-03-15T19:05:00+01:00",
        "2024-03-15 13:05:00 -0500",
        "2024-03-15 18:05:00 UTC",
        "2024-03-15 18:05:00 +0000 UTC",
        "20240315T180500Z",
        "20240315180500",
        "202403151805",
        202403151805,
        "20240315180500000",
        "March 15, 2024 1:05 PM (EST)",
        "2024-03-15 (Friday) 18:05",
        "Fri, 15 Mar 2024 18:05:00 GMT",
        "Fri, 15 Mar 2024 14:05:00 EDT",
        "Fri, 15 Mar 2024 19:05:00 +0100 (CET)",
        "15 Mar 24 19:05 CET",
        "Fri Mar 15 18:05:00 +0000 2024",
        "Fri Mar 15 18:05:00 2024",
        "Fri Mar 15 2024 19:05:00 GMT+0100 (Central European Standard Time)",
        "March 15th, 2024 at 6:05 p.m.",
        "15-MAR-2024 18:05:00.00",
        "15.03.2024 18:05",
        "15/03/2024 18:05",
        "3/15/2024 6:05 PM",
        "2024/3/15 18:05",
        "2024年3月15日 18:05",
        1710525900,
        1710525900.0,
        "1710525900",
        1710525900000,
        "1710525900000",
        1710525900000000,
        1710525900000000000,
        MOMENT.astimezone(timezone(timedelta(hours=9))),
    ],
)
def test_spellings_of_one_moment(spelling):
    moment = parse_timestamp(spelling)
    assert moment == MOMENT and moment.tzinfo is UTC


@pytest.mark.parametrize(
    ("spelling", "meaning"),
    [
        (20240315, "2024-03-15T00:00"),
        ("01.02.2024", "2024-02-01T00:00"),
        ("02/02/2024", "2024-02-02T00:00"),
        ("Sept 5, 2024 12:10 AM", "2024-09-05T00:10"),
        ("1701011200123", "2023-11-26T15:06:40.123"),  # also a valid ISO date in the year 1701
        (0, "1970-01-01T00:00"),
    ],
)
def test_spellings_that_invite_a_misreading(spelling, meaning):
    assert parse_timestamp(spelling) == datetime.fromisoformat(meaning + "Z")


@pytest.mark.parametrize(
    ("spelling", "cause"),
    [
        ("01/02/2024", "day or the month"),
        ("01/02/03", "which number is the year"),
        ("45601", "spreadsheet"),
        ("910514", "short date"),
        (2024, "short date"),
        (45601.5, "spreadsheet"),
        ("15 Jun 2024 6:05 PM (BST)", "time zone BST"),
        *[(bad, "is not a date") for bad in ("240315180500", "202413151805", "2024-03-15 18.05", "2024-03-15-05:00")],
        ("15 Mar 2024 18:05 IST", "time zone IST"),
        *[(bad, "is not a date") for bad in ("soon", "2024-02-30", True, [], float("nan"), 1e30, "9" * 5000)],
        ("0001-01-01T00:00:00+05:00", "is not a date"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubtful_timestamps_are_refused_with_the_cause(spelling, cause):
    with pytest.raises(BadRecord, match=cause):
        parse_timestamp(spelling)


@given(st.datetimes(datetime(1975, 1, 1), datetime(2100, 1, 1)), st.integers(-720, 840))
def test_the_standard_library_s_spellings(naive, minutes):
    moment = naive.replace(microsecond=0, tzinfo=timezone(timedelta(minutes=minutes)))
    spellings = (moment.isoformat(), email.utils.format_datetime(moment), moment.timestamp())
    assert [parse_timestamp(spelling) for spelling in spellings] == [moment] * 3


@pytest.mark.parametrize(
    ("spelling", "seconds"),
    [("1h", 3600), ("1H 30M", 5400), ("1.5 days", 129600), (90, 90), ("90", 90), ("250ms", 0.25)],
)
def test_durations(spelling, seconds):
    assert parse_duration(spelling) == seconds


@pytest.mark.parametrize("spelling", ["", "h", "1h30", "1,5h", "1 month", "-1h", -1, float("inf"), float("nan"), True])
def test_bad_durations(spelling):
    with pytest.raises(FilterdError, match="duration"):
        parse_duration(spelling)

"""What the match stage knows of each input partition's progress, and tells every route partition."""

import time
from collections.abc import Mapping

import msgspec
import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.kafka.structs import Offsets, Partition
from filterd.routing.event_time import EventClock, believable_dates
from filterd.routing.watermarks import Report
from filterd.routing.windows import NO_TIME
from filterd.service.stages.member import Bookmark

_SECONDS_BETWEEN_REPORTS = 1.0
_MOST_STORED_COUNTS = 200  # Kafka keeps 4 KB with a commit
_DELETIONS_A_REPORT = 1000


class _Stored(Struct):
    """What is kept with a partition's commit, so that its next reader goes on as this one would have."""

    newest: float | None = None
    dated_at: float | None = None
    forwarded: list[int] = []


class _SinceTick(Struct):
    has_documents: bool = False
    has_dates: bool = False
    last_arrival: float | None = None  # of any record


class PartitionProgress:
    def __init__(self, partition: Partition, bookmark: Bookmark, shards: int) -> None:
        stored = msgspec.convert(bookmark.state or {}, _Stored)
        is_dated = stored.newest is not None and stored.dated_at is not None
        self.partition = partition
        self.forwarded = (stored.forwarded + [0] * shards)[:shards]  # matches, by route partition
        self._clock = EventClock(stored.newest or 0, stored.dated_at or 0) if is_dated else EventClock()
        self.has_news = False  # dates that are not reported yet
        self._since_tick = _SinceTick(has_documents=True, has_dates=True)  # so that a first tick vouches for nothing
        self._written_at_tick = 0

    def stored(self) -> _Stored:
        clock, counts = self._clock, self.forwarded if len(self.forwarded) <= _MOST_STORED_COUNTS else []
        return _Stored(clock.newest, clock.dated_at, counts) if clock.newest > NO_TIME else _Stored(forwarded=counts)

    def read(self, seconds: Array, arrivals: Array, last_arrival: float) -> Array:
        """Note a run of records. Return the time of each of its documents: a date, or else its arrival."""
        dates = self._clock.complete(believable_dates(seconds, time.time()), arrivals)
        is_dated = bool(dates.max(initial=NO_TIME) > NO_TIME)
        self.has_news |= is_dated
        self._since_tick.has_dates |= is_dated
        self._since_tick.has_documents |= bool(len(dates))
        self._since_tick.last_arrival = last_arrival
        return np.where(dates == NO_TIME, arrivals, dates)

    def report(self) -> Report:
        newest, self.has_news = self._clock.newest if self.has_news else None, False
        return Report(*self.partition, newest)

    def tick(self, reached: int, lag: int) -> Report:
        """Tombstones and bad records do not keep a partition from being quiet, unless it is behind with them."""
        since, self._since_tick = self._since_tick, _SinceTick()
        keeps_up = not lag or (since.last_arrival is not None and reached >= self._written_at_tick)
        self._written_at_tick = reached + lag
        report = self.report()
        if since.has_dates and self._clock.newest > NO_TIME:
            report.newest = self._clock.newest  # again, in case that its report could not be sent
        report.tick, report.quiet = True, keeps_up and not since.has_documents
        # Behind a run of tombstones, a partition that has had dates is likely to have more, and is waited for.
        is_undated = not since.has_dates and (since.has_documents or self._clock.newest == NO_TIME)
        report.arrived = since.last_arrival if is_undated and not report.quiet else None
        return report


class Deletions:
    """The live profiles that have been deleted, and that the route stage has not been told of."""

    def __init__(self) -> None:
        self._lives: Mapping[str, str] = {}
        self._untold: list[tuple[str, str]] = []

    def take(self, lives: Mapping[str, str]) -> list[tuple[str, str]]:
        """Given the lives that there are now, return the names and lives for one report."""
        if lives is not self._lives:
            self._untold += [(name, life) for name, life in self._lives.items() if lives.get(name) != life]
            self._lives = lives
        taken, self._untold = self._untold[:_DELETIONS_A_REPORT], self._untold[_DELETIONS_A_REPORT:]
        return taken


class Reporter:
    """Says when one replica's partitions are reported on: each second while they bring dates, and at every tick."""

    def __init__(self, bookmarks: Mapping[Partition, Bookmark], shards: int, idle: float) -> None:
        self.partitions = {part: PartitionProgress(part, bookmark, shards) for part, bookmark in bookmarks.items()}
        self._idle = idle
        self._tick_at = self._report_at = 0.0

    def reports(self, reached: Offsets, lags: Offsets | None) -> list[Report]:
        """Return the reports that are due. A tick needs the lags of this very moment."""
        now = time.monotonic()
        if lags is not None and now >= self._tick_at:
            self._tick_at = now + 0.9 * self._idle  # surveys come at the same interval, and must not miss by a hair
            reports = [self.partitions[partition].tick(reached[partition], lag) for partition, lag in lags.items()]
        elif now >= self._report_at:
            reports = [progress.report() for progress in self.partitions.values() if progress.has_news]
        else:
            return []
        if reports:
            self._report_at = now + _SECONDS_BETWEEN_REPORTS
        return reports

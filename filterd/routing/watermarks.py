"""How far in event time a partitioned input has come, from the reports of whoever reads each partition.

Idleness is never a standing state. A partition that was empty a moment ago may hold a backlog now, and a dead reader is
silent too. So readers report at regular ticks, and a quiet tick vouches only for what was known at the tick before.

Only documents' dates move the watermark, because it decides what is late and never goes back: one undated document
would otherwise make a whole archive late. While no partition brings dates, windows close by the times of arrival.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from filterd.routing.windows import NO_TIME

# A tick that is stamped before the last one is a resent or a stale one, unless a clock was wrong by more than this.
_LONGEST_STEP_BACK = 600.0


class Report(Struct, gc=False, array_like=True):
    topic: str
    partition: int
    newest: float | None = None  # the partition's latest date, if dated documents were read since the last report
    tick: bool = False
    quiet: bool = False  # no document was read since the last tick, and none waits
    arrived: float | None = None  # if a tick that is not quiet follows only undated records: the last one's arrival


class _Source(Struct, gc=False, array_like=True):
    watermark: float = NO_TIME
    ticked_at: float = NO_TIME
    newest_at_tick: float = NO_TIME
    activity_at_tick: int = -1
    quiet_since_activity: int = -1
    arrived: float = NO_TIME  # its watermark in times of arrival
    newest_arrival_at_tick: float = NO_TIME
    dated_activity_at_tick: int = -1
    undated_since_activity: int = -1


class Watermarks(Struct):
    value: float = NO_TIME  # every partition has passed this date, or has brought none since the others did
    newest: float = NO_TIME
    activity: int = 0  # counts the signs of documents
    sources: dict[str, list[_Source]] = {}
    newest_arrival: float = NO_TIME
    dated_activity: int = 0  # counts the signs of dated documents

    def expect(self, partition_counts: Mapping[str, int]) -> None:
        """Say which partitions there are. One that has not reported yet holds the watermark back."""
        self.sources = {topic: self.sources.get(topic, []) for topic in partition_counts}
        for topic, sources in self.sources.items():
            sources.extend(_Source() for _ in range(partition_counts[topic] - len(sources)))

    def note_documents(self, dated: bool) -> None:
        self.activity += 1
        self.dated_activity += dated

    def update(self, reports: list[Report], clock: float) -> None:
        known = [
            (report, sources[report.partition])
            for report in reports
            if 0 <= report.partition < len(sources := self.sources.get(report.topic, ()))
        ]
        for report, source in known:
            if report.newest is not None:
                self.note_documents(dated=True)
                source.watermark = max(source.watermark, report.newest)
                self.newest = max(self.newest, report.newest)
            if report.arrived is not None:
                self.note_documents(dated=False)
                source.arrived = max(source.arrived, report.arrived)
                self.newest_arrival = max(self.newest_arrival, report.arrived)
        for report, source in known:
            if report.tick and not 0 <= source.ticked_at - clock < _LONGEST_STEP_BACK:
                self._tick(source, report, clock)
        self.value = max(self.value, min((source.watermark for source in self._all()), default=NO_TIME))

    def passed(self) -> float:
        """Return the time up to which windows can close."""
        if any(source.undated_since_activity != self.dated_activity for source in self._all()):
            return self.value
        return max(self.value, min((source.arrived for source in self._all()), default=NO_TIME))

    def idle_at(self) -> float | None:
        """If every partition has been quiet since the last document of any, return the clock time when all were."""
        if any(source.quiet_since_activity != self.activity for source in self._all()):
            return None
        return min((source.ticked_at for source in self._all()), default=None)

    def last_ticks(self) -> dict[tuple[str, int], float]:
        """Return the clock time of each partition's last tick."""
        return {
            (topic, partition): source.ticked_at
            for topic, sources in self.sources.items()
            for partition, source in enumerate(sources)
        }

    def _tick(self, source: _Source, report: Report, clock: float) -> None:
        if report.quiet:
            source.watermark = max(source.watermark, source.newest_at_tick)
            source.arrived = max(source.arrived, source.newest_arrival_at_tick)
        elif report.arrived is not None:  # its later documents are of no earlier time, as long as they are undated too
            source.watermark = max(source.watermark, min(source.newest_at_tick, report.arrived))
        source.quiet_since_activity = source.activity_at_tick if report.quiet else -1
        is_undated = report.quiet or report.arrived is not None
        source.undated_since_activity = source.dated_activity_at_tick if is_undated else -1
        source.ticked_at = clock
        source.newest_at_tick, source.newest_arrival_at_tick = self.newest, self.newest_arrival
        source.activity_at_tick, source.dated_activity_at_tick = self.activity, self.dated_activity

    def _all(self) -> Iterator[_Source]:
        return (source for sources in self.sources.values() for source in sources)

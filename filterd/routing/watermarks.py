"""How far in event time a partitioned input has come, from the reports of whoever reads each partition.

Idleness is never a standing state. A partition that was empty a moment ago may hold a backlog now, and a dead reader is
silent too. So readers report at regular ticks, and a quiet tick vouches only for what was known at the tick before.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct

from filterd.routing.windows import NO_TIME

# A tick that is stamped before the last one is a resent or a stale one, unless a clock was wrong by more than this.
_LONGEST_STEP_BACK = 600.0


class Report(Struct, gc=False, array_like=True):
    topic: str
    partition: int
    newest: float | None = None  # the latest date of the documents read since the last report, if any were read
    tick: bool = False
    quiet: bool = False  # nothing was read since the last tick, and nothing waits


class _Source(Struct, gc=False, array_like=True):
    watermark: float = NO_TIME
    ticked_at: float = NO_TIME
    newest_at_tick: float = NO_TIME
    activity_at_tick: int = -1
    quiet_since_activity: int = -1


class Watermarks(Struct):
    value: float = NO_TIME  # every partition has passed this time, or has been idle since the others did
    newest: float = NO_TIME
    activity: int = 0  # counts the signs of documents
    sources: dict[str, list[_Source]] = {}

    def expect(self, partition_counts: Mapping[str, int]) -> None:
        """Say which partitions there are. One that has not reported yet holds the watermark back."""
        self.sources = {topic: self.sources.get(topic, []) for topic in partition_counts}
        for topic, sources in self.sources.items():
            sources.extend(_Source() for _ in range(partition_counts[topic] - len(sources)))

    def note_documents(self) -> None:
        self.activity += 1

    def update(self, reports: list[Report], clock: float) -> None:
        known = [
            (report, sources[report.partition])
            for report in reports
            if 0 <= report.partition < len(sources := self.sources.get(report.topic, ()))
        ]
        for report, source in known:
            if report.newest is not None:
                self.note_documents()
                source.watermark = max(source.watermark, report.newest)
                self.newest = max(self.newest, report.newest)
        for report, source in known:
            if report.tick and not 0 <= source.ticked_at - clock < _LONGEST_STEP_BACK:
                self._tick(source, report.quiet, clock)
        self.value = max(self.value, min((source.watermark for source in self._all()), default=NO_TIME))

    def idle_at(self) -> float | None:
        """If every partition has been quiet since the last document of any, return the clock time when all were."""
        if any(source.quiet_since_activity != self.activity for source in self._all()):
            return None
        return min((source.ticked_at for source in self._all()), default=None)

    def _tick(self, source: _Source, quiet: bool, clock: float) -> None:
        if quiet:
            source.watermark = max(source.watermark, source.newest_at_tick)
        source.quiet_since_activity = source.activity_at_tick if quiet else -1
        source.ticked_at, source.newest_at_tick, source.activity_at_tick = clock, self.newest, self.activity

    def _all(self) -> Iterator[_Source]:
        return (source for sources in self.sources.values() for source in sources)

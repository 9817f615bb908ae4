"""The route stage's state for one partition of candidates.

It is a function of that partition's records alone: even its clock comes from them. So any checkpoint, even a stale
owner's, is a sound place to resume from, and what is published again is the same.
"""

from collections import Counter, deque

import msgspec
from msgspec import Struct

from filterd.errors import BadRecord, FilterdError
from filterd.records import Match
from filterd.routing.digests import Digest
from filterd.routing.router import Allowance, Router, Times
from filterd.routing.watermarks import Watermarks
from filterd.routing.windows import Window, Windows
from filterd.service import wire
from filterd.service.names import Names

_MOST_REREAD_RECORDS = 100_000
_decoder: "msgspec.msgpack.Decoder[wire.Candidates | wire.Reports]" = msgspec.msgpack.Decoder(
    wire.Candidates | wire.Reports
)


class Checkpoint(Struct):
    """The state before the record at `offset`. Recent documents are too many to store: they are read again."""

    offset: int
    reread_from: int
    watermarks: Watermarks = msgspec.field(default_factory=Watermarks)
    windows: list[Window] = []
    allowances: dict[str, Allowance] = {}
    previewed: set[str] = set()


class Output(Struct):
    """What is to be published, with its topics, and what is to be counted once it has been."""

    results: list[tuple[str, Match | Digest]] = []
    arrivals: list[float] = []
    held: Counter[str] = msgspec.field(default_factory=Counter)
    repeats: int = 0
    duplicates: int = 0
    late: int = 0


class Owner:
    def __init__(self, checkpoint: Checkpoint, names: Names, grace: float, remembered: int) -> None:
        self.offset = checkpoint.offset
        self.read_up_to = checkpoint.reread_from
        self.has_news = False  # whether starting again from the last checkpoint would publish anything
        self.windows = Windows(grace, checkpoint.windows)
        self._names = names
        self._remembered = remembered
        self._watermarks = checkpoint.watermarks
        self._previewed = checkpoint.previewed
        self._router = Router(self.windows, remembered)
        self._router.allowances = checkpoint.allowances
        self._admissions: deque[tuple[int, int]] = deque()  # a record's offset, and how many were admitted by its end

    def handle(self, offset: int, value: bytes | None, output: Output) -> None:
        """Add what follows from a record to `output`, or raise BadRecord. A record before `self.offset` is reread."""
        if offset < self.read_up_to:
            raise FilterdError(f"{self._names.candidates} has been cut short or created anew")
        is_reread = offset < self.offset
        self.offset, self.read_up_to = max(self.offset, offset + 1), offset + 1
        try:
            record = wire.unpack(value, _decoder)
        except BadRecord:
            if is_reread:
                return
            raise
        if isinstance(record, wire.Reports):
            if not is_reread:
                self._advance(record, output)
            return
        if is_reread:
            self._router.recent.admit(record.candidates, record.dates)
            self._router.recent.repeats = 0
        else:
            self._route(record, output)
        self._note_admissions(offset)

    def checkpoint(self) -> Checkpoint:
        oldest = self._admissions[0][0] if self._admissions else self.offset
        return Checkpoint(
            self.offset,
            max(oldest, self.offset - _MOST_REREAD_RECORDS),
            self._watermarks,
            list(self.windows.open.values()),
            self._router.allowances,
            self._previewed,
        )

    def _route(self, record: wire.Candidates, output: Output) -> None:
        self.has_news = True
        self._watermarks.note_documents()
        router, deliveries, count = self._router, record.deliveries, len(record.candidates)
        # Caps go by the clock and not by dates, so that a backlog of many days cannot flood anyone.
        times = Times(record.dates, [self._watermarks.value] * count, [record.clock] * count)
        capped = any(delivery.cap is not None for delivery in deliveries.values())
        matches = router.route(record.candidates, times, deliveries, capped)
        topics = {profile: self._names.matches_of(delivery.route) for profile, delivery in deliveries.items()}
        output.results += [(topics[match.profile], match) for match in matches]
        output.arrivals += record.arrivals
        output.held.update(router.held)
        output.repeats += router.recent.repeats
        output.duplicates += router.duplicates
        output.late += self.windows.late
        router.held.clear()
        router.recent.repeats = router.duplicates = self.windows.late = 0

    def _advance(self, record: wire.Reports, output: Output) -> None:
        self._watermarks.expect(record.partition_counts)
        self._watermarks.update(record.reports, record.clock)
        closed = self.windows.close_passed(self._watermarks.value)
        if (idle_at := self._watermarks.idle_at()) is not None:
            closed += self._close_when_idle(idle_at)
        self.has_news |= bool(closed)
        output.results += [(self._names.digests_of(window.delivery.route), window.digest()) for window in closed]

    def _close_when_idle(self, clock: float) -> list[Window]:
        """Close the windows that the clock has passed. If others closed too, a slow feed would get a digest a match.

        But once in its life, a profile gets its digest ahead of the clock, so that its author need not wait to see one.
        """
        due = [
            window
            for window in self.windows.open.values()
            if window.end <= clock or window.profile not in self._previewed
        ]
        self._previewed.update(window.profile for window in due if window.end > clock)
        return self.windows.close(due)

    def _note_admissions(self, offset: int) -> None:
        admitted, admissions = self._router.recent.admitted, self._admissions
        if not admissions or admissions[-1][1] < admitted:
            admissions.append((offset, admitted))
        while admissions[0][1] <= admitted - self._remembered:
            admissions.popleft()

"""The route stage's state for one partition of candidates, which holds the matches of a share of the profiles.

It is a function of that partition's records alone: even its clock comes from them. So any checkpoint, even a stale
replica's, is a sound place to resume from, and what is published again is the same.
"""

from itertools import filterfalse
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from filterd.core.candidates import NO_CANDIDATES, Candidates
from filterd.core.errors import BadRecord, FilterdError
from filterd.routing.caps import BACKLOG_SECONDS, Allowance, Caps, MergedDigest, has_caps
from filterd.routing.digests import Digest
from filterd.routing.recent import RecentDocuments, SavedMemory
from filterd.routing.router import Counts, Router
from filterd.routing.tenants import Tenant
from filterd.routing.watermarks import Watermarks
from filterd.routing.windows import Times, Window
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.notifications.records import Addressed
from filterd.service.notifications.reprocessed import Reprocessed
from filterd.service.stages.route import format_1
from filterd.service.stages.route.ledger import Ledger
from filterd.service.stages.route.lives import Lives

_RECORDS_BETWEEN_SNAPSHOTS = 10_000  # half a day of reports, so those to reread have seldom expired
_Record = wire.Forwarded | wire.Reports | wire.Deferred
_decoder: "msgspec.msgpack.Decoder[Any]" = msgspec.msgpack.Decoder(_Record | format_1.LegacyForwarded)


class Checkpoint(Struct):
    """The state before the record at `offset`, but for the memory of documents, which is too large to store so often.

    That is rebuilt from a snapshot between `reread_from` and `offset`, or from nothing, by reading the records since.
    """

    offset: int
    reread_from: int
    watermarks: Watermarks = field(default_factory=Watermarks)
    windows: list[Window] = []
    allowances: dict[str, Allowance] = {}
    previewed: set[str] = set()
    ledger: Ledger = field(default_factory=Ledger)
    reprocessed: Reprocessed = field(default_factory=Reprocessed)
    lives: Lives = field(default_factory=Lives)
    merged_digests: dict[str, MergedDigest] = {}
    backlogs: dict[str, wire.Backlog] = {}  # by route; the stage adds them, as they do not follow from the records


class Snapshot(Struct):
    """The memory of documents before the record at `offset`."""

    offset: int
    memory: SavedMemory


class Output(Struct):
    """What is to be published, with its topics, and what is to be counted once it has been."""

    matches: list[tuple[list[str], Candidates]] = []
    digests: list[tuple[str, Digest]] = []
    notifications: list[Addressed] = []
    arrivals: bytes = b""  # as in the records
    counts: Counts = field(default_factory=Counts)
    expired: int = 0  # matches


class Shard:
    def __init__(
        self, checkpoint: Checkpoint, names: Names, grace: float, remembered: int, snapshot: Snapshot | None = None
    ) -> None:
        self.offset = checkpoint.offset
        self.read_up_to = self._reread_from = snapshot.offset if snapshot else checkpoint.reread_from
        self.has_news = False  # whether starting again from the last checkpoint would publish or count anything
        self.watermarks = checkpoint.watermarks
        self._names, self._grace, self._remembered = names, grace, remembered
        self._reprocessed = checkpoint.reprocessed
        self._previewed, self._ledger, self._lives = checkpoint.previewed, checkpoint.ledger, checkpoint.lives
        recent = RecentDocuments(remembered, snapshot.memory if snapshot else None)
        caps = Caps(checkpoint.allowances, checkpoint.merged_digests)
        self._router = Router(grace, recent, windows=checkpoint.windows, caps=caps)
        self._documents_to_reread = 0

    @property
    def open_windows(self) -> int:
        return len(self._router.windows.open) + len(self._router.caps.merged)

    @property
    def needs_snapshot(self) -> bool:
        """Tell whether a replica that took over would have much to read again."""
        is_long = self.offset - self._reread_from >= _RECORDS_BETWEEN_SNAPSHOTS
        return self.read_up_to == self.offset and (is_long or self._documents_to_reread >= self._remembered)

    def handle(self, offset: int, value: bytes | None, output: Output) -> None:
        """Add what follows from a record to `output`, or raise BadRecord. A record before `self.offset` is reread."""
        if offset < self.read_up_to:
            raise FilterdError(f"{self._names.candidates} has been cut short or created anew")
        is_reread = offset < self.offset
        if offset > self.offset:
            self._ledger.note_gap()
        self.offset, self.read_up_to = max(self.offset, offset + 1), offset + 1
        try:
            record, candidates = _read(value)
        except BadRecord:
            if is_reread:
                return
            raise
        if isinstance(record, wire.Reports):
            self._forget(self._lives.tenants(record.deleted), is_reread)
            if not is_reread:
                self._advance(record, output)
        if not isinstance(record, wire.Forwarded):
            return
        said = {} if record.lives is None else dict.fromkeys(record.deliveries, "") | record.lives
        lives, replaced = self._lives.note(said, offset)
        self._forget(replaced, is_reread)
        self._documents_to_reread += len(candidates.positions)
        if is_reread:
            for _ in self._router.recent.admit(candidates, np.frombuffer(record.dates, "<f8"), lives):
                pass
        else:
            self._route(record, candidates, lives, output)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            self.offset,
            self._reread_from,
            self.watermarks,
            list(self._router.windows.open.values()),
            self._router.caps.allowances,
            self._previewed,
            self._ledger,
            self._reprocessed,
            self._lives,
            self._router.caps.merged,
        )

    def snapshot(self) -> Snapshot:
        """Later checkpoints rely on it, so it must be stored before them."""
        self._reread_from, self._documents_to_reread = self.read_up_to, 0
        return Snapshot(self.read_up_to, self._router.recent.saved())

    def _forget(self, tenants: list[Tenant], is_reread: bool) -> None:
        if not is_reread:
            self._router.forget(tenants)
            self._previewed.difference_update(tenant.key for tenant in tenants)
        elif tenants:  # the checkpoint has the rest
            self._router.recent.forget(tenants)

    def _route(self, record: wire.Forwarded, candidates: Candidates, lives: dict[str, str], output: Output) -> None:
        self.has_news = True
        self.watermarks.note_documents(dated=record.dates != record.arrivals)
        self._ledger.receive(record.counts)
        deliveries, dates = record.deliveries, np.frombuffer(record.dates, "<f8")
        # Caps go by the clock and not by dates, so that a backlog of many days cannot flood anyone.
        times = Times(dates, np.full(len(dates), self.watermarks.value), np.full(len(dates), record.clock))
        self._router.counts = output.counts
        matches = self._router.route(candidates, times, deliveries, has_caps(deliveries), lives)
        topics = {profile: self._names.matches_of(delivery.route) for profile, delivery in deliveries.items()}
        output.matches.append((list(map(topics.__getitem__, matches.profiles)), matches))
        if notified := {profile: delivery.notify for profile, delivery in deliveries.items() if delivery.notify}:
            wanted = matches.take(np.flatnonzero([profile in notified for profile in matches.profiles]))
            life_of = {name: self._lives.life_of(Tenant(name, lives.get(name, ""))) for name in notified}
            news = filterfalse(self._reprocessed.covers, wanted.matches())
            output.notifications += [
                Addressed(match, life_of[match.profile], notified[match.profile]) for match in news
            ]
        output.arrivals += record.arrivals

    def _advance(self, record: wire.Reports, output: Output) -> None:
        is_rewound = any(map(self._ledger.is_rewound, record.positions))
        if is_rewound or any(map(self._ledger.is_new_input, record.positions)):
            self.watermarks = Watermarks()  # what comes now may be of any date, and is not late
        reached = self._ledger.reached() if is_rewound else {}
        expired = sum(map(self._ledger.settle, record.positions))
        closed = self._start_over(record.positions[0].rewind_id) if is_rewound else []
        self.watermarks.expect(record.partition_counts)
        self.watermarks.update(record.reports, record.clock)
        passed = self.watermarks.passed()
        closed += self._router.windows.close_passed(passed)
        if (idle_at := self.watermarks.idle_at()) is not None:
            closed += self._close_when_idle(idle_at)
        is_caught_up = idle_at is not None or passed >= record.clock - BACKLOG_SECONDS
        closed = self._router.caps.limit_digests(closed, record.clock, is_caught_up)
        self.has_news |= bool(closed or expired)
        output.expired += expired
        for window in closed:
            digest, delivery = window.digest(), window.delivery
            output.digests.append((self._names.digests_of(delivery.route), digest))
            if delivery.notify and not self._reprocessed.covers(digest):
                output.notifications.append(Addressed(digest, self._lives.life_of(window.tenant), delivery.notify))
        if is_rewound:  # only now, as the windows that the rewind closed have not been notified yet
            self._reprocessed = self._reprocessed.after_rewind(reached, record.positions[0].rewind_id)
        self._reprocessed.forget_replaced_topics(record.positions)

    def _start_over(self, rewind_id: str) -> list[Window]:
        """Close every window and forget every document, so that reprocessing publishes what a replay would."""
        closed = self._router.windows.close_all()
        self._router = Router(self._grace, RecentDocuments(self._remembered), caps=self._router.caps)
        self._reread_from, self._documents_to_reread = self.offset, 0
        # Without a new ledger, the other replicas' fresh starts would undo what the first has done by then.
        self._ledger = Ledger(rewind_id=rewind_id)
        return closed

    def _close_when_idle(self, clock: float) -> list[Window]:
        """Close the windows that the clock has passed. If others closed too, a slow feed would get a digest a match.

        But once in its life, a profile gets its digest ahead of the clock, so that its author need not wait to see one.
        """
        windows = self._router.windows
        due = [one for one in windows.open.values() if one.end <= clock or one.tenant.key not in self._previewed]
        self._previewed.update(window.tenant.key for window in due if window.end > clock)
        return windows.close(due)


def _read(value: bytes | None) -> tuple[_Record, Candidates]:
    record = wire.unpack(value, _decoder)
    if isinstance(record, wire.Reports | wire.Deferred):
        return record, NO_CANDIDATES
    try:
        forwarded = record.migrated() if isinstance(record, format_1.LegacyForwarded) else record
        candidates = forwarded.candidates.unpacked()
    except (ValueError, LookupError):
        raise BadRecord(wire.DAMAGED) from None
    if not len(forwarded.dates) == len(forwarded.arrivals) == 8 * len(candidates.positions):
        raise BadRecord(wire.DAMAGED)
    return forwarded, candidates

"""Top-k windows in event time. A window's digest does not depend on the order in which its matches came."""

import heapq
import math
from bisect import insort
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from itertools import count
from operator import attrgetter
from typing import Any

import msgspec
import xxhash
from msgspec import Struct

from filterd.core.candidates import Candidates
from filterd.core.kernel import Array
from filterd.core.origins import Origins
from filterd.core.records import Delivery, Source
from filterd.routing.digests import Digest, Result
from filterd.routing.recent import Originals

NO_TIME = -math.inf
"""The watermark before any date has been seen."""

# One story can collapse several entries that are not near-duplicates of each other; spares then fill the digest.
_SPARE_ENTRIES = 4
_fingerprint = attrgetter("fingerprint")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECOND, _LAST_SECOND = -62135596800.0, 253402300799.0  # of the years 1 and 9999

_Key = tuple[float, str, float]  # end, profile, start: the order of closing

Rank = tuple[float, float, str, bytes]
"""The first four fields of an Entry."""


class Entry(Struct, gc=False, array_like=True, order=True):
    """A ranked match. Entries sort best first, and the first four fields tell any two apart."""

    minus_score: float
    time: float
    doc_id: str
    fingerprint: bytes
    title: str
    source: Source
    meta: dict[str, Any]


class Window(Struct, gc=False, array_like=True):
    profile: str
    start: float
    end: float
    delivery: Delivery
    total: int = 0
    entries: list[Entry] = []
    has_late: bool = False  # whether any entry may be dated outside the window

    def offer(self, rank: Rank, origins: Origins, owner: int, originals: Sequence[Rank]) -> None:
        """Rank a match of the document `owner`, if it is good enough."""
        if originals and self._collapse(rank, originals):
            return
        entries, room = self.entries, self.delivery.top_k + _SPARE_ENTRIES
        if len(entries) >= room and rank[0] > entries[-1].minus_score:
            return
        if rank[3] not in map(_fingerprint, entries):  # a repeat that has been forgotten
            insort(entries, Entry(*rank, *origins.shown(owner)))
            del entries[room:]

    def hide(self, fingerprint: bytes) -> None:
        self.entries = [entry for entry in self.entries if entry.fingerprint != fingerprint]

    def _collapse(self, rank: Rank, originals: Sequence[Rank]) -> bool:
        """Hide this window's near-duplicates that rank below a match. Tell whether any ranks above it."""
        ranked = set(map(_fingerprint, self.entries))
        outranked = False
        for other in originals:
            _, time, _, fingerprint = other
            is_ranked = fingerprint in ranked
            if self.start <= time < self.end or (is_ranked and self.has_late):
                if other < rank:
                    outranked = True
                elif is_ranked:
                    self.hide(fingerprint)
        return outranked

    def digest(self) -> Digest:
        """The id follows from the content, so a repeat keeps it, and a window that reopens gets a new one."""
        best = self.entries[: self.delivery.top_k]
        content = (self.profile, self.start, self.end, self.total, [entry.fingerprint for entry in best])
        results = [
            Result(rank, entry.doc_id, -entry.minus_score, entry.title, entry.source, entry.meta)
            for rank, entry in enumerate(best, 1)
        ]
        digest_id = xxhash.xxh3_128_hexdigest(msgspec.msgpack.encode(content))
        return Digest(digest_id, self.profile, _date(self.start), _date(self.end), self.total, results)


class Windows:
    """Every profile's open windows. A window stays open until the watermark passes its end by `grace` seconds."""

    def __init__(self, grace: float, windows: Iterable[Window] = ()) -> None:
        self.open = {(window.end, window.profile, window.start): window for window in windows}
        self._grace = grace
        self._closing_order = sorted(self.open)

    def add(
        self,
        matches: Candidates,
        times: Array,
        marks: Array,
        deliveries: Mapping[str, Delivery],
        originals: Originals | None = None,
    ) -> int:
        """Count and rank all the matches, or the run that `originals` is for. Return how many were late.

        Each document has a time, and came when the watermark stood at its mark.
        """
        run = slice(originals.first, originals.end) if originals else slice(0, len(matches))
        owners, origins, by_row = matches.owners[run], matches.origins, _by_row(originals)
        columns = -matches.scores[run], times[owners], origins.doc_ids[owners], matches.fingerprints[owners]
        ranks = zip(*(column.tolist() for column in columns), strict=True)
        latest: dict[str, Window] = {}  # by profile, to spare most matches the search for theirs
        grace, lates = self._grace, 0
        for row, profile, rank, owner, mark in zip(
            count(run.start), matches.profiles[run].tolist(), ranks, owners.tolist(), marks[owners].tolist()
        ):
            window, is_late = latest.get(profile), False
            if window is None or not window.start < rank[1] < window.end or window.end + grace <= mark:
                window, is_late = self._window_for(profile, rank[1], deliveries[profile], mark)
                latest[profile], lates = window, lates + is_late
            window.total += 1
            if row in by_row:
                self._offer_copy(window, rank, origins, owner, by_row[row], is_late)
            elif len(entries := window.entries) < window.delivery.top_k + _SPARE_ENTRIES or (
                rank[0] <= entries[-1].minus_score
            ):
                window.offer(rank, origins, owner, ())
        return lates

    def close_passed(self, watermark: float) -> list[Window]:
        closed = []
        while self._closing_order and self._closing_order[0][0] + self._grace <= watermark:
            closed.append(self.open.pop(heapq.heappop(self._closing_order)))
        return closed

    def close(self, windows: Iterable[Window]) -> list[Window]:
        """Close windows that the watermark has not passed. They reopen if more of their documents come."""
        keys = sorted((window.end, window.profile, window.start) for window in windows)
        closed = [self.open.pop(key) for key in keys]
        if closed:
            self._closing_order = sorted(self.open)
        return closed

    def close_all(self) -> list[Window]:
        return self.close(self.open.values())

    def _window_for(self, profile: str, time: float, delivery: Delivery, mark: float) -> tuple[Window, bool]:
        """Return a match's window, and whether that is a later one because its own has closed."""
        key = _key(profile, time, delivery.window)
        if is_late := key[0] + self._grace <= mark:
            key = _key(profile, mark, delivery.window)
        window = self.open.get(key)
        if window is None:
            window = self.open[key] = Window(profile, key[2], key[0], delivery)
            heapq.heappush(self._closing_order, key)
        window.delivery = delivery
        window.has_late |= is_late
        return window, is_late

    def _offer_copy(
        self, window: Window, rank: Rank, origins: Origins, owner: int, originals: list[Rank], is_late: bool
    ) -> None:
        if window.delivery.drop_duplicates:
            # Only a story's earliest copy is ranked, whichever windows the others are in.
            _, time, doc_id, _ = rank
            copies = [
                (their_time, fingerprint) for _, their_time, their_id, fingerprint in originals if their_id != doc_id
            ]
            for their_time, fingerprint in () if is_late else copies:
                if their_time > time and (
                    later := self.open.get(_key(window.profile, their_time, window.delivery.window))
                ):
                    later.hide(fingerprint)
            is_revision = originals[0][2] == doc_id
            if not is_revision and any(is_late or their_time <= time for their_time, _ in copies):
                return
            originals = [other for other in originals if other[2] == doc_id]
        window.offer(rank, origins, owner, originals)


def _by_row(originals: Originals | None) -> dict[int, list[Rank]]:
    by_row: dict[int, list[Rank]] = {}
    if originals:
        columns = -originals.scores, originals.times, originals.doc_ids, originals.fingerprints
        ranks = zip(*(column.tolist() for column in columns), strict=True)
        for row, rank in zip(originals.rows.tolist(), ranks, strict=True):
            by_row.setdefault(row, []).append(rank)
    return by_row


def _key(profile: str, time: float, length: float) -> _Key:
    if time == NO_TIME:
        return math.inf, profile, NO_TIME
    slot = time // length
    return (slot + 1) * length, profile, slot * length


def _date(seconds: float) -> datetime | None:
    if math.isinf(seconds):
        return None
    return _EPOCH + timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))

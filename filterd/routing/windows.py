"""Top-k windows in event time. A window's digest does not depend on the order in which its matches came."""

import heapq
import math
from bisect import insort
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from typing import Any

import msgspec
import xxhash
from msgspec import Struct

from filterd.core.candidates import Origin
from filterd.core.records import Delivery, Source
from filterd.routing.digests import Digest, Result
from filterd.routing.recent import Seen, is_revision

NO_TIME = -math.inf
"""The watermark before any date has been seen."""

# One story can collapse several entries that are not near-duplicates of each other; spares then fill the digest.
_SPARE_ENTRIES = 4
_fingerprint = attrgetter("fingerprint")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_SECOND, _LAST_SECOND = -62135596800.0, 253402300799.0  # of the years 1 and 9999

_Key = tuple[float, str, float]  # end, profile, start: the order of closing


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

    def add(self, score: float, origin: Origin, seen: Seen, originals: Sequence[Seen]) -> None:
        self.total += 1
        if originals and self._collapse(score, seen, originals):
            return
        entries, room = self.entries, self.delivery.top_k + _SPARE_ENTRIES
        if len(entries) >= room and -score > entries[-1].minus_score:
            return
        if seen.fingerprint not in map(_fingerprint, entries):  # a repeat that has been forgotten
            rank = (-score, seen.time, seen.doc_id, seen.fingerprint)
            insort(entries, Entry(*rank, origin.title, origin.source, origin.meta))
            del entries[room:]

    def hide(self, fingerprint: bytes) -> None:
        self.entries = [entry for entry in self.entries if entry.fingerprint != fingerprint]

    def _collapse(self, score: float, seen: Seen, originals: Sequence[Seen]) -> bool:
        """Hide this window's near-duplicates that rank below a match. Tell whether any ranks above it."""
        ranked = {entry.fingerprint for entry in self.entries}
        outranked = False
        for other in originals:
            is_ranked = other.fingerprint in ranked
            if outranked and not is_ranked:
                continue  # it can change nothing
            if self.start <= other.time < self.end or (is_ranked and self.has_late):
                their_rank = (-other.score(self.profile), other.time, other.doc_id, other.fingerprint)
                if their_rank < (-score, seen.time, seen.doc_id, seen.fingerprint):
                    outranked = True
                elif is_ranked:
                    self.hide(other.fingerprint)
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
        profile: str,
        score: float,
        origin: Origin,
        seen: Seen,
        originals: Sequence[Seen],
        delivery: Delivery,
        mark: float,
    ) -> bool:
        """Count and rank a match that came when the watermark stood at `mark`. Tell whether it was late."""
        key = _key(profile, seen.time, delivery.window)
        late = key[0] + self._grace <= mark
        if late:
            key = _key(profile, mark, delivery.window)
        window = self.open.get(key)
        if window is None:
            window = self.open[key] = Window(profile, key[2], key[0], delivery)
            heapq.heappush(self._closing_order, key)
        window.delivery = delivery
        window.has_late |= late
        if originals and delivery.drop_duplicates:
            # Only a story's earliest copy is ranked, whichever windows the others are in.
            copies = [other for other in originals if other.doc_id != seen.doc_id]
            if not late:
                self._hide_later_copies(profile, seen, copies, delivery.window)
            if not is_revision(seen, originals) and any(late or other.time <= seen.time for other in copies):
                window.total += 1
                return late
            originals = [other for other in originals if other.doc_id == seen.doc_id]
        window.add(score, origin, seen, originals)
        return late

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

    def _hide_later_copies(self, profile: str, seen: Seen, copies: list[Seen], length: float) -> None:
        for other in copies:
            if other.time > seen.time and (window := self.open.get(_key(profile, other.time, length))):
                window.hide(other.fingerprint)


def _key(profile: str, time: float, length: float) -> _Key:
    if time == NO_TIME:
        return math.inf, profile, NO_TIME
    slot = time // length
    return (slot + 1) * length, profile, slot * length


def _date(seconds: float) -> datetime | None:
    if math.isinf(seconds):
        return None
    return _EPOCH + timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))

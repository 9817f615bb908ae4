"""From the match stage to the route stage: candidates by profile, and each partition's progress in time."""

import time
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace

from filterd.kafka.batches import Record
from filterd.kafka.cluster import Partition
from filterd.records import Candidate, Delivery, Document, Match
from filterd.routing.router import CLOCK_SKEW
from filterd.routing.watermarks import Report
from filterd.routing.windows import NO_TIME
from filterd.service import wire
from filterd.service.stages.output import shard_of, shorten

LONGEST_TITLE = 10_000
LARGEST_META_BYTES = 16 << 10
_RECORD_BYTES = 512 << 10
_SECONDS_BETWEEN_REPORTS = 1.0
# A feed that dates everything in the future goes by its records' timestamps, or its windows would never close.
_FUTURE_DATES_OF_A_WRONG_CLOCK = 20

Dated = tuple[float, float, Candidate]  # the document's date, and its record's timestamp


def pack_candidates(
    dated: Sequence[Dated], deliveries: Mapping[str, Delivery], shards: int
) -> Iterator[tuple[int, bytes]]:
    """Yield records for the route partitions, each with the matches of that partition's profiles."""
    shares: list[list[Dated]] = [[] for _ in range(shards)]
    for entry in dated:
        date, arrived, candidate = entry
        matches = candidate.matches
        if len(matches[0].title) > LONGEST_TITLE or (matches[0].meta and _is_large(matches[0].meta)):
            short = shorten(matches[0], LONGEST_TITLE, LARGEST_META_BYTES)
            matches = candidate.matches = [replace(match, title=short.title, meta=short.meta) for match in matches]
        if len(matches) == 1:
            shares[shard_of(matches[0].profile) % shards].append(entry)
            continue
        by_shard: dict[int, list[Match]] = {}
        for match in matches:
            by_shard.setdefault(shard_of(match.profile) % shards, []).append(match)
        for shard, share in by_shard.items():
            shares[shard].append((date, arrived, Candidate(0, candidate.fingerprint, candidate.sketch, share)))
    for shard, entries in enumerate(shares):
        if entries:
            yield from ((shard, value) for value in _pack(entries, deliveries))


def _is_large(meta: object) -> bool:
    return len(msgspec.msgpack.encode(meta)) > LARGEST_META_BYTES


def _pack(entries: list[Dated], deliveries: Mapping[str, Delivery]) -> list[bytes]:
    dates, arrivals, candidates = map(list, zip(*entries, strict=True))
    used = {match.profile: deliveries[match.profile] for candidate in candidates for match in candidate.matches}
    value = wire.pack(wire.Candidates(time.time(), used, candidates, dates, arrivals))
    if len(value) <= _RECORD_BYTES or len(entries) == len(candidates[0].matches) == 1:
        return [value]
    if len(entries) == 1:
        matches, half = candidates[0].matches, len(candidates[0].matches) // 2
        parts = (matches[:half], matches[half:])
        entries = [(dates[0], arrivals[0], replace(candidates[0], matches=part)) for part in parts]
    size = -(-len(entries) // (len(value) // _RECORD_BYTES + 1))
    return [part for first in range(0, len(entries), size) for part in _pack(entries[first : first + size], deliveries)]


class Reporter:
    """Dates the documents of one replica's partitions, and reports how far each partition has come."""

    def __init__(self, partitions: Sequence[Partition], idle: float) -> None:
        self._idle = idle
        self._newest = dict.fromkeys(partitions, NO_TIME)
        self._unreported: set[Partition] = set()
        self._future_dates_in_a_row = dict.fromkeys(partitions, 0)
        self._read_since_tick = set(partitions)  # so that no first tick is quiet
        self._ticked_at = -idle
        self._reported_at = 0.0

    def date(self, partition: Partition, documents: Sequence[Document], records: Sequence[Record]) -> list[float]:
        """Return each document's time, else its record's. A date in the future joins the open window."""
        now = time.time()
        dates = [
            arrival(record, now) if document.timestamp is None else document.timestamp.timestamp()
            for document, record in zip(documents, records, strict=True)
        ]
        self._unreported.add(partition)
        self._read_since_tick.add(partition)
        newest = max(dates, default=NO_TIME)
        if newest > now + CLOCK_SKEW:
            self._replace_future_dates(partition, dates, records, now)
        elif dates:
            self._newest[partition] = max(self._newest[partition], newest)
            self._future_dates_in_a_row[partition] = 0
        return dates

    def reports(self, lags: Mapping[Partition, int] | None) -> list[Report]:
        """Return the reports that are due. A tick needs the lags of this very moment."""
        now = time.monotonic()
        # Surveys come at the same interval as ticks, so a tick must not miss one by a hair.
        if lags is not None and now - self._ticked_at >= 0.9 * self._idle:
            self._ticked_at = now
            reports = [self._tick(partition, lag) for partition, lag in lags.items()]
            self._read_since_tick.clear()
        elif now - self._reported_at >= _SECONDS_BETWEEN_REPORTS:
            reports = [Report(part.topic, part.partition, self._newest[part]) for part in self._unreported]
        else:
            return []
        if reports:
            self._reported_at = now
        self._unreported.clear()
        return reports

    def _tick(self, partition: Partition, lag: int) -> Report:
        newest = self._newest[partition] if partition in self._unreported else None
        quiet = not lag and partition not in self._read_since_tick
        return Report(partition.topic, partition.partition, newest, tick=True, quiet=quiet)

    def _replace_future_dates(
        self, partition: Partition, dates: list[float], records: Sequence[Record], now: float
    ) -> None:
        newest, in_a_row = self._newest[partition], self._future_dates_in_a_row[partition]
        for place, date in enumerate(dates):
            in_a_row = in_a_row + 1 if date > now + CLOCK_SKEW else 0
            if not in_a_row:
                newest = max(newest, date)
            elif in_a_row >= _FUTURE_DATES_OF_A_WRONG_CLOCK:
                dates[place] = newest = max(newest, arrival(records[place], now))
            else:
                known = newest if newest > NO_TIME else max(self._newest.values())
                dates[place] = known if known > NO_TIME else arrival(records[place], now)
        self._newest[partition], self._future_dates_in_a_row[partition] = newest, in_a_row


def arrival(record: Record, now: float) -> float:
    """Return a record's timestamp in seconds, if it is believable."""
    seconds: float = record.timestamp / 1000
    return seconds if 0 <= seconds <= now else now

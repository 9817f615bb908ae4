"""From the match stage to the route stage: candidates by profile, in records that fit."""

import time
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from filterd.core.records import Candidate, Delivery, Match
from filterd.service import wire
from filterd.service.stages.output import shard_of, shorten

LONGEST_TITLE = 10_000
LARGEST_META_BYTES = 16 << 10
LARGEST_DOCUMENT_BYTES = 256 << 10
_BYTES_OF_ALL_COPIES = 32 << 20  # each match of a document has its own

Dated = tuple[float, float, Candidate]  # the document's time, and its record's timestamp


def split_by_shard(dated: Sequence[Dated], shards: int) -> list[list[Dated]]:
    """Return, for each route partition, the candidates with the matches of that partition's profiles."""
    shares: list[list[Dated]] = [[] for _ in range(shards)]
    for entry in dated:
        date, arrived, candidate = entry
        matches = candidate.matches
        if len(matches[0].title) > LONGEST_TITLE or (matches[0].meta and _is_large(matches[0].meta)):
            short = shorten(matches[0], LONGEST_TITLE, LARGEST_META_BYTES)
            matches = candidate.matches = [replace(match, title=short.title, meta=short.meta) for match in matches]
        if matches[0].document and not _has_room_for_document(matches):
            matches = candidate.matches = [replace(match, document=None) for match in matches]
        if len(matches) == 1:
            shares[shard_of(matches[0].profile) % shards].append(entry)
            continue
        by_shard: dict[int, list[Match]] = {}
        for match in matches:
            by_shard.setdefault(shard_of(match.profile) % shards, []).append(match)
        for shard, share in by_shard.items():
            shares[shard].append((date, arrived, Candidate(0, candidate.fingerprint, candidate.sketch, share)))
    return shares


def _is_large(meta: object) -> bool:
    return len(msgspec.msgpack.encode(meta)) > LARGEST_META_BYTES


def _has_room_for_document(matches: Sequence[Match]) -> bool:
    size = len(msgspec.msgpack.encode(matches[0].document))
    return size <= LARGEST_DOCUMENT_BYTES and size * len(matches) <= _BYTES_OF_ALL_COPIES


def pack_candidates(entries: list[Dated], deliveries: Mapping[str, Delivery], record_bytes: int) -> list[bytes]:
    if not entries:
        return []
    dates, arrivals, candidates = map(list, zip(*entries, strict=True))
    used = {match.profile: deliveries[match.profile] for candidate in candidates for match in candidate.matches}
    value = wire.pack(wire.Candidates(time.time(), used, candidates, dates, arrivals))
    if len(value) <= record_bytes:
        return [value]
    if len(entries) == len(candidates[0].matches) == 1:
        if candidates[0].matches[0].document is None:
            return [value]
        candidates[0].matches[0].document = None  # or a topic with a low limit would stall the stream
        return pack_candidates(entries, deliveries, record_bytes)
    parts = len(value) // record_bytes + 1
    del value  # which can be large
    if len(entries) == 1:
        matches, half = candidates[0].matches, len(candidates[0].matches) // 2
        halves = (matches[:half], matches[half:])
        entries = [(dates[0], arrivals[0], replace(candidates[0], matches=own)) for own in halves]
    size = -(-len(entries) // parts)
    runs = (entries[first : first + size] for first in range(0, len(entries), size))
    return [value for run in runs for value in pack_candidates(run, deliveries, record_bytes)]

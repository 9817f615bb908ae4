"""From the match stage to the route stage: candidates by profile, in records that fit."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from filterd.core.candidates import Candidates, PackedCandidates
from filterd.core.kernel import Array
from filterd.core.records import Delivery
from filterd.service import wire
from filterd.service.stages.output import shard_of, shorten

LONGEST_TITLE = 10_000
LARGEST_META_BYTES = 16 << 10
LARGEST_DOCUMENT_BYTES = 256 << 10
_BYTES_OF_ALL_COPIES = 32 << 20  # each match of a document is published with its own
_BYTES_A_MATCH = 200  # roughly, besides its document's fields and its `why`

_encode = msgspec.msgpack.Encoder().encode


class Dated(NamedTuple):
    """Candidates, with three columns that are indexed by a document's position."""

    candidates: Candidates
    dates: Array
    arrivals: Array  # its record's timestamp
    sizes: Array  # of what its matches repeat of it, in bytes

    @classmethod
    def of(cls, candidates: Candidates, dates: Sequence[float], arrivals: Sequence[float]) -> "Dated":
        """Shorten, in place, what the matches would repeat too much of."""
        sizes = np.zeros(len(dates), np.int64)
        sizes[candidates.positions] = list(map(len, map(_encode, candidates.origins)))
        is_large = sizes[candidates.positions] > LONGEST_TITLE
        counts = np.bincount(candidates.owners)
        for at in np.flatnonzero(is_large | (sizes[candidates.positions] * counts > _BYTES_OF_ALL_COPIES)).tolist():
            origin = candidates.origins[at] = shorten(candidates.origins[at], LONGEST_TITLE, LARGEST_META_BYTES)
            if len(_encode(origin.document)) > min(LARGEST_DOCUMENT_BYTES, _BYTES_OF_ALL_COPIES / counts[at]):
                origin.document = None
            sizes[candidates.positions[at]] = len(_encode(origin))
        return cls(candidates, np.array(dates), np.array(arrivals), sizes)

    def take(self, rows: Array) -> "Dated":
        return self._replace(candidates=self.candidates.take(rows))


def split_by_shard(dated: Dated, shards: int) -> Iterator[tuple[int, Dated]]:
    """Yield each route partition that has matches, with them.

    They are in time order, so that, across input partitions, a copy follows its original.
    """
    candidates = dated.candidates
    own_shards = np.fromiter(map(shard_of, candidates.profiles), np.int64, len(candidates)) % shards
    positions = candidates.positions[candidates.owners]
    order = np.lexsort((dated.arrivals[positions], dated.dates[positions], own_shards))
    for shard, (start, end) in enumerate(pairwise(own_shards[order].searchsorted(np.arange(shards + 1)).tolist())):
        if start < end:
            yield shard, dated.take(order[start:end])


def pack_candidates(dated: Dated, deliveries: Mapping[str, Delivery], record_bytes: int) -> list[bytes]:
    """Return records that fit, also once their matches are written out, which bounds the route stage's memory."""
    candidates, positions = dated.candidates, dated.candidates.positions
    whys = candidates.whys
    written = int((dated.sizes[positions[candidates.owners]] + whys.ends - whys.starts + _BYTES_A_MATCH).sum())
    if written <= record_bytes or len(candidates) == 1:
        packed = PackedCandidates.of(candidates)
        used = {profile: deliveries[profile] for profile in packed.profiles}
        times = dated.dates[positions].tolist(), dated.arrivals[positions].tolist()
        value = wire.pack(wire.Forwarded(time.time(), used, packed, *times))
        if len(value) <= record_bytes:
            return [value]
        if len(candidates) == 1:
            if candidates.origins[0].document is None:
                return [value]
            candidates.origins[0] = msgspec.structs.replace(candidates.origins[0], document=None)
            return pack_candidates(dated, deliveries, record_bytes)  # or a topic with a low limit would stall it
    bounds = candidates.bounds() if len(positions) > 1 else range(len(candidates) + 1)
    step = -(-(len(bounds) - 1) // (written // record_bytes + 2))
    parts = (dated.take(np.arange(start, end)) for start, end in pairwise([*bounds[:-1:step], bounds[-1]]))
    return [value for part in parts for value in pack_candidates(part, deliveries, record_bytes)]

"""The route stage's checkpoints, in a compacted topic with one partition for each partition of candidates.

A checkpoint can be larger than a record, so it is cut into parts. No key is ever reused, and old parts are deleted only
when a newer checkpoint is whole, so neither a crash nor a stale replica can damage the last good one. Snapshots of the
memory of documents are kept in the same way, under keys of their own.
"""

import re
import secrets
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

import msgspec
import zstandard

from filterd.core.errors import BadRecord
from filterd.kafka.publisher import Publisher
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Outgoing, Partition
from filterd.service import wire
from filterd.service.stages.route.shard import Checkpoint, Snapshot
from filterd.service.topics import Topics

_KEY = re.compile(rb"(?P<source>[^.]*)\.(?P<name>(?P<offset>\d+)\.[0-9a-f]+)\.(?P<part>\d+)/(?P<parts>\d+)")
_SNAPSHOT_PREFIX = b"snapshot:"
_Stored = TypeVar("_Stored", Checkpoint, Snapshot)


class CheckpointStore:
    """`source` is Kafka's id of the candidates topic. If that is created anew, the old offsets mean nothing."""

    def __init__(self, topics: Topics, publisher: Publisher, source: str) -> None:
        self._cluster, self._publisher, self._source = topics.cluster, publisher, source or "None"
        self._topic = topics.names.checkpoints
        self._part_bytes = topics.record_bytes(self._topic)
        self._reader = PartitionReader(topics.cluster)
        self._keys: dict[tuple[int, bytes], list[bytes]] = defaultdict(list)  # to be replaced, by shard and prefix

    def load(self, shard: int, end: int) -> tuple[Checkpoint, Snapshot | None]:
        """Return the whole checkpoint that has come furthest without passing `end`, and a snapshot that fits it."""
        stored = self._read(shard)
        for prefix in (b"", _SNAPSHOT_PREFIX):
            self._keys[shard, prefix] = [key for key in stored if key.startswith(_SNAPSHOT_PREFIX) == bool(prefix)]
        checkpoint = self._furthest(stored, Checkpoint, range(end + 1)) or Checkpoint(0, 0)
        return checkpoint, self._furthest(stored, Snapshot, range(checkpoint.reread_from, checkpoint.offset + 1))

    def save(self, states: Mapping[int, Checkpoint | Snapshot]) -> int:
        """Store one for each of these shards, in place of the last of its kind. Return their size in bytes."""
        records = {(shard, _prefix_of(type(state))): self._cut(shard, state) for shard, state in states.items()}
        self._publisher.publish([record for parts in records.values() for record in parts])
        self._publisher.publish(
            [Outgoing(self._topic, shard, key, None) for shard, prefix in records for key in self._keys[shard, prefix]]
        )
        for series, parts in records.items():
            self._keys[series] = [part.key for part in parts if part.key]
        return sum(len(record.value or b"") for parts in records.values() for record in parts)

    def _furthest(self, stored: dict[bytes, bytes], kind: type[_Stored], offsets: range) -> _Stored | None:
        parts: dict[tuple[int, bytes, int], dict[int, bytes]] = defaultdict(dict)
        for key, value in stored.items():
            place = _KEY.fullmatch(key)
            if place and place["source"] == self._source_of(kind) and int(place["offset"]) in offsets:
                parts[int(place["offset"]), place["name"], int(place["parts"])][int(place["part"])] = value
        for (_, _, count), found in sorted(parts.items(), reverse=True):
            if len(found) == count:
                with suppress(BadRecord, zstandard.ZstdError):
                    whole = zstandard.decompress(b"".join(found[part] for part in sorted(found)))
                    return wire.unpack(whole, msgspec.msgpack.Decoder(kind))
        return None

    def _source_of(self, kind: type) -> bytes:
        return _prefix_of(kind) + self._source.encode()

    def _cut(self, shard: int, state: Checkpoint | Snapshot) -> list[Outgoing]:
        has_backlogs = isinstance(state, Checkpoint) and state.backlogs
        packed = wire.pack(state, 3 if has_backlogs else 1)  # an older replica would lose them
        whole = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(packed)
        name, size = f"{self._source_of(type(state)).decode()}.{state.offset}.{secrets.token_hex(8)}", self._part_bytes
        starts = range(0, len(whole), size)
        return [
            Outgoing(self._topic, shard, f"{name}.{part}/{len(starts)}".encode(), whole[start : start + size])
            for part, start in enumerate(starts)
        ]

    def _read(self, shard: int) -> dict[bytes, bytes]:
        partition = Partition(self._topic, shard)
        first, end = self._cluster.beginnings([partition])[partition], self._cluster.ends([partition])[partition]
        stored: dict[bytes, bytes] = {}
        for record in self._reader.read(partition, first, end):
            if record.key and record.value:
                stored[record.key] = record.value
            elif record.key:
                stored.pop(record.key, None)
        return stored


def _prefix_of(kind: type) -> bytes:
    return _SNAPSHOT_PREFIX if kind is Snapshot else b""

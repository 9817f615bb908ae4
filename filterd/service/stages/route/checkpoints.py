"""The route stage's checkpoints, in a compacted topic with one partition for each partition of candidates.

A checkpoint can be larger than a record, so it is cut into parts. No key is ever reused, and old parts are deleted only
when a newer checkpoint is whole, so neither a crash nor a stale replica can damage the last good one.
"""

import re
import secrets
from collections import defaultdict
from contextlib import suppress

import msgspec
import zstandard

from filterd.core.errors import BadRecord
from filterd.kafka.publisher import Publisher
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Outgoing, Partition
from filterd.service import wire
from filterd.service.stages.route.shard import Checkpoint
from filterd.service.topics import Topics

_KEY = re.compile(rb"(?P<source>[^.]*)\.(?P<name>(?P<offset>\d+)\.[0-9a-f]+)\.(?P<part>\d+)/(?P<parts>\d+)")
_decoder = msgspec.msgpack.Decoder(Checkpoint)


class CheckpointStore:
    """`source` is Kafka's id of the candidates topic. If that is created anew, the old offsets mean nothing."""

    def __init__(self, topics: Topics, publisher: Publisher, source: str) -> None:
        self._cluster, self._publisher, self._source = topics.cluster, publisher, source or "None"
        self._topic = topics.names.checkpoints
        self._part_bytes = topics.record_bytes(self._topic)
        self._reader = PartitionReader(topics.cluster)
        self._keys: dict[int, list[bytes]] = defaultdict(list)  # that the next checkpoint of a shard replaces

    def load(self, shard: int, end: int) -> Checkpoint | None:
        """Return the whole checkpoint that has come furthest without passing `end`."""
        stored = self._read(shard)
        self._keys[shard] = list(stored)
        parts: dict[tuple[int, bytes, int], dict[int, bytes]] = defaultdict(dict)
        for key, value in stored.items():
            place = _KEY.fullmatch(key)
            if place and place["source"] == self._source.encode() and int(place["offset"]) <= end:
                parts[int(place["offset"]), place["name"], int(place["parts"])][int(place["part"])] = value
        for (_, _, count), found in sorted(parts.items(), reverse=True):
            if len(found) == count:
                with suppress(BadRecord, zstandard.ZstdError):
                    return wire.unpack(zstandard.decompress(b"".join(found[part] for part in sorted(found))), _decoder)
        return None

    def save(self, checkpoints: dict[int, Checkpoint]) -> int:
        """Store a checkpoint for each of these shards. Return their size in bytes."""
        records = {shard: self._cut(shard, checkpoint) for shard, checkpoint in checkpoints.items()}
        self._publisher.publish([record for parts in records.values() for record in parts])
        self._publisher.publish(
            [Outgoing(self._topic, shard, key, None) for shard in records for key in self._keys[shard]]
        )
        for shard, parts in records.items():
            self._keys[shard] = [part.key for part in parts if part.key]
        return sum(len(record.value or b"") for parts in records.values() for record in parts)

    def _cut(self, shard: int, checkpoint: Checkpoint) -> list[Outgoing]:
        packed = wire.pack(checkpoint, 3 if checkpoint.backlogs else 1)  # an older replica would lose them
        whole = zstandard.ZstdCompressor(level=1, write_checksum=True).compress(packed)
        name, size = f"{self._source}.{checkpoint.offset}.{secrets.token_hex(8)}", self._part_bytes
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

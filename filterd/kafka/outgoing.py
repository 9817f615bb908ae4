"""Records to be written, as columns, so that publishing runs no Python code for each of them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.packing import packed
from filterd.core.splicing import Texts
from filterd.kafka.structs import Outgoing


class OutgoingColumns(NamedTuple):
    """A key or a value may be any bytes. A missing one ends a byte before its start, as Kafka gives it the size -1."""

    topics: list[str]
    shards: Array
    keys: Texts
    values: Texts

    @classmethod
    def of(cls, records: Sequence[Outgoing]) -> "OutgoingColumns":
        return cls(
            [record.topic for record in records],
            np.array([record.shard for record in records], np.int64),
            packed_bytes([record.key for record in records]),
            packed_bytes([record.value for record in records]),
        )

    @classmethod
    def joined(cls, parts: Sequence["OutgoingColumns"]) -> "OutgoingColumns":
        parts = [part for part in parts if part.topics] or [cls.of([])]
        if len(parts) == 1:
            return parts[0]
        topics, shards, keys, values = zip(*parts, strict=True)
        return cls(list(chain.from_iterable(topics)), np.concatenate(shards), Texts.joined(keys), Texts.joined(values))

    def take(self, indices: Array) -> "OutgoingColumns":
        topics = list(map(self.topics.__getitem__, indices.tolist()))
        return OutgoingColumns(topics, self.shards[indices], self.keys.take(indices), self.values.take(indices))

    def sizes(self) -> Array:
        """Return the bytes of each record's key and value."""
        keys, values = (np.maximum(column.ends - column.starts, 0) for column in (self.keys, self.values))
        return keys + values  # type: ignore[no-any-return]

    def record(self, index: int) -> Outgoing:
        key, value = (
            None if ends[index] < starts[index] else text[starts[index] : ends[index]].tobytes()
            for text, starts, ends in (self.keys, self.values)
        )
        return Outgoing(self.topics[index], int(self.shards[index]), key, value)


def packed_bytes(values: Sequence[bytes | None]) -> Texts:
    """Return keys or values as a column."""
    text, bounds = packed([value or b"" for value in values], np.uint8)
    starts, ends = bounds[:-1], bounds[1:].copy()
    ends[[place for place in np.flatnonzero(starts == ends).tolist() if values[place] is None]] -= 1
    return Texts(text, starts, ends)

"""Topics in memory. A partition keeps its record batches as they were produced, and never compacts them."""

import struct
import time
import uuid
from bisect import bisect_right
from typing import NamedTuple

from crc32c import crc32c
from kafka import errors
from kafka.record.default_records import DefaultRecordBatch

DEFAULT_CONFIGS = {
    "cleanup.policy": "delete",
    "max.message.bytes": "1048588",
    "message.timestamp.type": "CreateTime",
    # These are only kept: Kafka acts on them after minutes, and no test lasts so long.
    "retention.ms": "604800000",
    "retention.bytes": "-1",
    "delete.retention.ms": "86400000",
    "min.cleanable.dirty.ratio": "0.5",
    "segment.ms": "604800000",
    "segment.bytes": "1073741824",
}

# Places in a batch's header. The checksum covers all from the attributes on.
_BASE_OFFSET, _CHECKSUM, _ATTRIBUTES, _MAX_TIMESTAMP = 0, 17, 21, 35
_LOG_APPEND_TIME = 0x08  # among the attributes


class Topic:
    def __init__(self, partitions, configs):
        self.id = uuid.uuid4()
        self.configs = DEFAULT_CONFIGS | configs
        self.logs = [Log(self.configs) for _ in range(partitions)]


class _Stored(NamedTuple):
    next_offset: int
    data: bytes


class Log:
    """One partition. It holds the offsets from `start` up to `end`."""

    def __init__(self, configs):
        self.start = self.end = 0
        self._configs, self._batches = configs, []

    def append(self, data):
        """Store a batch, and return its first offset."""
        batch, data = DefaultRecordBatch(data), bytearray(data)
        if len(data) > int(self._configs["max.message.bytes"]):
            raise errors.MessageSizeTooLargeError
        if not batch.validate_crc():
            raise errors.CorruptRecordError
        if "compact" in self._configs["cleanup.policy"] and any(record.key is None for record in batch):
            raise errors.InvalidRecordError
        if self._configs["message.timestamp.type"] == "LogAppendTime":
            struct.pack_into(">h", data, _ATTRIBUTES, batch.attributes | _LOG_APPEND_TIME)
            struct.pack_into(">q", data, _MAX_TIMESTAMP, int(time.time() * 1000))
            struct.pack_into(">I", data, _CHECKSUM, crc32c(data[_ATTRIBUTES:]))
        first, self.end = self.end, self.end + batch.records_count
        struct.pack_into(">q", data, _BASE_OFFSET, first)
        self._batches.append(_Stored(self.end, bytes(data)))
        return first

    def read(self, offset, most_bytes, *, at_least_one):
        """Return whole batches, from the one that holds the offset."""
        if not self.start <= offset <= self.end:
            raise errors.OffsetOutOfRangeError
        found = bytearray()
        for data in self._batches_from(offset):
            if len(found) + len(data) > most_bytes and (found or not at_least_one):
                break
            found += data
        return bytes(found)

    def first_since(self, timestamp):
        """Return the offset of the first record that is dated so late, or -1."""
        records = (record for data in self._batches_from(self.start) for record in DefaultRecordBatch(data))
        return next((one.offset for one in records if one.offset >= self.start and one.timestamp >= timestamp), -1)

    def delete_before(self, offset):
        if offset > self.end:
            raise errors.OffsetOutOfRangeError
        self.start = max(self.start, offset)

    def _batches_from(self, offset):
        first = bisect_right(self._batches, offset, key=lambda stored: stored.next_offset)
        return (self._batches[index].data for index in range(first, len(self._batches)))

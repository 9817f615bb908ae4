"""Reading chosen partitions, outside any consumer group."""

import time
from collections.abc import Iterator

from kafka import TopicPartition

from filterd.kafka.cluster import Cluster
from filterd.kafka.failures import Unavailable, translated
from filterd.kafka.internals import ConsumerInternals
from filterd.kafka.structs import Offsets, Partition, Record

_PATIENCE_SECONDS = 30
_RECORDS_AT_ONCE = 2000


class PartitionReader:
    """Either reads one known stretch at a time, or follows partitions as they grow.

    `wait` is how long a broker may hold a fetch that finds nothing. That also holds up the next stretch.
    """

    def __init__(self, cluster: Cluster, wait: float = 0.01) -> None:
        self._consumer = cluster.open_consumer(fetch_max_wait_ms=int(wait * 1000), max_poll_records=_RECORDS_AT_ONCE)
        self._internals = ConsumerInternals(self._consumer)

    def read(self, partition: Partition, first: int, end: int) -> Iterator[Record]:
        """Yield the records that Kafka still holds from offset `first` up to `end`."""
        if first >= end:
            return
        self.follow({partition: first})
        reached, deadline = first, time.monotonic() + _PATIENCE_SECONDS
        while reached < end:
            yield from (record for record in self.poll(0.1) if record.offset < end)
            position = self.positions().get(partition, reached)
            if position > reached or self._internals.is_receiving():
                reached, deadline = max(reached, position), time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise Unavailable(f"cannot read {partition} at offset {reached}")

    @translated()
    def follow(self, offsets: Offsets) -> None:
        """Make `poll` read these partitions, from these offsets."""
        self._consumer.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    @translated()
    def poll(self, seconds: float) -> list[Record]:
        return [record for records in self._consumer.poll(seconds * 1000).values() for record in records]

    def positions(self) -> Offsets:
        return self._internals.positions()

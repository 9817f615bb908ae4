"""Reading a known stretch of a partition, outside any consumer group."""

import time
from collections.abc import Iterator

from kafka import errors

from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition

_PATIENCE_SECONDS = 30


class RangeReader:
    def __init__(self, cluster: Cluster) -> None:
        # A long poll at the end of one partition would hold up the next read.
        self._consumer = cluster.consumer(fetch_max_wait_ms=10, max_poll_records=2000)

    def read(self, partition: Partition, first: int, end: int) -> Iterator[Record]:
        """Yield the records that Kafka still holds from offset `first` up to `end`. One read runs at a time."""
        if first >= end:
            return
        consumer = self._consumer
        consumer.assign([partition])
        consumer.seek(partition, first)
        reached, deadline = first, time.monotonic() + _PATIENCE_SECONDS
        while reached < end:
            yield from (record for record in consumer.poll(100).get(partition, ()) if record.offset < end)
            position = consumer.position(partition, 1000)
            if position is not None and position > reached:
                reached, deadline = position, time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise errors.KafkaTimeoutError(f"cannot read {partition.topic} at {partition.partition}:{reached}")

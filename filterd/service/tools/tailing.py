"""Following the output topics, outside any consumer group."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from kafka import errors

from filterd.errors import FilterdError
from filterd.kafka.batches import Record
from filterd.kafka.cluster import Cluster, Partition
from filterd.service.names import Names
from filterd.service.settings import read_topic

_SECONDS_BETWEEN_LOOKS = 2.0


def topics_to_tail(cluster: Cluster, wanted: Sequence[str]) -> list[str]:
    """Expand the short names of filterd's own topics. A route brings its digests along."""
    names, topics = Names(cluster.settings), []
    short = {name: getattr(names, name) for name in ("matches", "digests", "rejected", "feedback", "documents")}
    for name in wanted or ("matches", "digests"):
        try:
            topics.append(short.get(name) or read_topic(name))
        except ValueError as error:
            raise FilterdError(f"a topic's name {error}, not {name!r}") from None
        if name not in short and cluster.partitions([f"{name}.digests"]):
            topics.append(f"{name}.digests")
    return topics


def tail(cluster: Cluster, topics: Sequence[str], start: str | float, follow: bool) -> Iterator[list[Record]]:
    """Yield batches of records. When following, pick up topics and partitions that appear later."""
    consumer = cluster.consumer(fetch_max_wait_ms=500 if follow else 10)
    positions = cluster.starts(cluster.partitions(topics), start)
    if not follow and not positions:
        raise FilterdError(f"the topic {topics[0]} does not exist; check --prefix and --brokers")
    ends = cluster.ends(positions)
    _assign(consumer, positions)
    looked_at = time.monotonic()
    while follow or any((consumer.position(partition, 1000) or 0) < end for partition, end in ends.items()):
        polled = consumer.poll(500)
        records = [record for batch in polled.values() for record in batch]
        positions |= {partition: batch[-1].offset + 1 for partition, batch in polled.items()}
        yield sorted((record for record in records if record.value is not None), key=lambda record: record.timestamp)
        if follow and time.monotonic() - looked_at > _SECONDS_BETWEEN_LOOKS:
            looked_at = time.monotonic()
            if new := _new_partitions(cluster, topics, positions):
                positions |= dict.fromkeys(new, 0)
                _assign(consumer, positions)


def _new_partitions(cluster: Cluster, topics: Sequence[str], known: dict[Partition, int]) -> list[Partition]:
    try:
        return [partition for partition in cluster.partitions(topics) if partition not in known]
    except errors.RetriableError:
        return []  # the consumer waits out a broker's absence, and so does this


def _assign(consumer: Any, positions: dict[Partition, int]) -> None:
    consumer.assign(list(positions))
    for partition, offset in positions.items():
        consumer.seek(partition, offset)

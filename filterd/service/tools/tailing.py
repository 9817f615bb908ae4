"""Following the output topics, outside any consumer group."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from filterd.core.errors import BadRecord, FilterdError
from filterd.core.topic_names import DIGESTS_SUFFIX, is_topic_name
from filterd.kafka.cluster import Cluster
from filterd.kafka.failures import Unavailable
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Offsets, Partition, Record
from filterd.service import wire
from filterd.service.settings import read_topic
from filterd.service.topics import Topics

_SECONDS_BETWEEN_LOOKS = 2.0


def topics_to_tail(topics: Topics, wanted: Sequence[str]) -> list[str]:
    """Expand the short names of filterd's own topics. A route brings its digests along."""
    short = {name: getattr(topics.names, name) for name in ("matches", "digests", "rejected", "feedback", "documents")}
    expanded = []
    for name in wanted or ("matches", "digests"):
        try:
            expanded.append(short.get(name) or read_topic(name))
        except ValueError as error:
            raise FilterdError(f"a topic's name {error}, not {name!r}") from None
        digests = name + DIGESTS_SUFFIX
        if name not in short and is_topic_name(digests) and topics.cluster.partitions([digests]):
            expanded.append(digests)
    return expanded


def tail(cluster: Cluster, topics: Sequence[str], start: str | float, follow: bool) -> Iterator[list[Record]]:
    """Yield batches of records. When following, pick up topics and partitions that appear later."""
    reader = PartitionReader(cluster, wait=0.5 if follow else 0.01)
    positions = cluster.starts(cluster.partitions(topics), start)
    if not follow and not positions:
        raise FilterdError(f"the topic {topics[0]} does not exist; check --prefix and --brokers")
    ends = cluster.ends(positions)
    reader.follow(positions)
    looked_at = time.monotonic()
    while follow or any(positions[partition] < end for partition, end in ends.items()):
        records = reader.poll(0.5)
        positions |= reader.positions()
        yield sorted((record for record in records if record.value is not None), key=lambda record: record.timestamp)
        if follow and time.monotonic() - looked_at > _SECONDS_BETWEEN_LOOKS:
            looked_at = time.monotonic()
            if new := _new_partitions(cluster, topics, positions):
                positions |= dict.fromkeys(new, 0)
                reader.follow(positions)


def of_profiles(records: Iterable[Record], profiles: Collection[str]) -> Iterable[Record]:
    """Keep the records that name one of the profiles, or all if none is given."""
    return (record for record in records if _profile_of(record) in profiles) if profiles else records


def _profile_of(record: Record) -> str | None:
    with suppress(BadRecord):
        if isinstance(profile := wire.decode_public(record.value).get("profile"), str):
            return profile
    return None


def _new_partitions(cluster: Cluster, topics: Sequence[str], known: Offsets) -> list[Partition]:
    try:
        return [partition for partition in cluster.partitions(topics) if partition not in known]
    except Unavailable:
        return []  # the reader waits out a broker's absence, and so does this

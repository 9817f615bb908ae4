"""Which partitions the archive reads, and from where: the shared topics, and those routes that answer."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from sqlite3 import Connection
from typing import NamedTuple

from filterd.kafka.cluster import Topic
from filterd.kafka.failures import Refused, Unavailable
from filterd.kafka.reachability import Reachability
from filterd.kafka.structs import Partition
from filterd.service.topics import Topics


class Bookmark(NamedTuple):
    topic_id: str  # offsets mean nothing in a later topic of the same name
    offset: int


class Unread(NamedTuple):
    """What is still to be read of one partition."""

    topic_id: str
    first: int
    end: int


def load_bookmarks(connection: Connection) -> dict[Partition, Bookmark]:
    return {Partition(*row[:2]): Bookmark(*row[2:]) for row in connection.execute("SELECT * FROM offsets")}


def save_bookmarks(connection: Connection, bookmarks: Mapping[Partition, Bookmark]) -> None:
    rows = [(*partition, *bookmark) for partition, bookmark in bookmarks.items()]
    connection.executemany("INSERT OR REPLACE INTO offsets VALUES (?, ?, ?, ?)", rows)


class Subscription:
    def __init__(self, topics: Topics) -> None:
        self._cluster, self._names, self._reachability = topics.cluster, topics.names, Reachability(topics.cluster)

    def unread(self, routes: Collection[str], bookmarks: Mapping[Partition, Bookmark]) -> dict[Partition, Unread]:
        """A route that cannot be read is left out. It keeps its bookmark, and is read when it can be."""
        names, cluster = self._names, self._cluster
        shared = cluster.describe([names.matches, names.digests])
        unread = self._unread(shared, cluster.partitions(shared), bookmarks)
        routed = {topic for route in routes for topic in (names.matches_of(route), names.digests_of(route))}
        with suppress(Unavailable), cluster.impatient():
            readable = self._readable(sorted(routed - shared.keys()))
            leaders = {
                Partition(name, number): broker
                for name, topic in readable.items()
                for number, broker in enumerate(topic.leaders)
            }
            answering = self._reachability.answering(set(leaders.values()))
            unread |= self._unread(readable, [part for part in leaders if leaders[part] in answering], bookmarks)
        return unread

    def _readable(self, topics: list[str]) -> dict[str, Topic]:
        """One that is forbidden makes the whole question fail, so it is asked again by halves."""
        try:
            return self._cluster.describe(topics, "READ") if topics else {}
        except Refused:
            half = len(topics) // 2
            return self._readable(topics[:half]) | self._readable(topics[half:]) if half else {}

    def _unread(
        self, topics: Mapping[str, Topic], partitions: list[Partition], bookmarks: Mapping[Partition, Bookmark]
    ) -> dict[Partition, Unread]:
        beginnings, ends, unread = self._cluster.beginnings(partitions), self._cluster.ends(partitions), {}
        for partition in partitions:
            topic_id, bookmark = topics[partition.topic].id, bookmarks.get(partition, Bookmark("", -1))
            holds = bookmark.topic_id == topic_id and beginnings[partition] <= bookmark.offset <= ends[partition]
            unread[partition] = Unread(topic_id, bookmark.offset if holds else beginnings[partition], ends[partition])
        return unread

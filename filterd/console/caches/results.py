"""The newest matches and digests, from the shared topics and the profiles' routes."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

import msgspec

from filterd.console.caches.mirror import StateMirror
from filterd.console.caches.watcher import CacheThread
from filterd.core.errors import BadRecord
from filterd.core.records import Match
from filterd.kafka.failures import Unavailable
from filterd.kafka.reachability import Reachability
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Offsets, Record
from filterd.routing.digests import Digest
from filterd.service import wire
from filterd.service.topics import Topics

MOST_MATCHES = 100_000
MOST_DIGESTS = 10_000
MOST_ROUTES = 200

_MOST_BYTES = 64 << 20  # of each kind's records
_SECONDS_BETWEEN_LOOKS = 2.0
_REST_A_WORK = 10

_Result = TypeVar("_Result", Match, Digest)


class Published(NamedTuple, Generic[_Result]):
    order: tuple[int, int, str]  # the record's timestamp in milliseconds and its offset, and the result's id
    result: _Result
    size: int

    @property
    def time(self) -> float:
        return self.order[0] / 1000


class ResultBuffer(Generic[_Result]):
    """The last results of one kind, each once."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._size = capacity, 0
        self._all: deque[Published[_Result]] = deque()
        self._by_profile: dict[str, dict[str, Published[_Result]]] = defaultdict(dict)
        self._lock = threading.Lock()

    def add(self, published: Published[_Result]) -> None:
        with self._lock:
            self._by_profile[published.result.profile][published.result.id] = published
            self._all.append(published)
            self._size += published.size
            while len(self._all) > self._capacity or self._size > _MOST_BYTES:
                old = self._all.popleft()
                self._size -= old.size
                if self._is_current(old):
                    del self._by_profile[old.result.profile][old.result.id]
                    if not self._by_profile[old.result.profile]:
                        del self._by_profile[old.result.profile]

    def of(self, profile: str | None) -> list[Published[_Result]]:
        """Return a profile's results, or those of all, in no order. Of all, some may be there twice."""
        with self._lock:
            return list(self._all if profile is None else self._by_profile.get(profile, {}).values())

    def find(self, profile: str, result_id: str) -> Published[_Result] | None:
        return self._by_profile.get(profile, {}).get(result_id)

    def count(self, profile: str) -> int:
        return len(self._by_profile.get(profile, ()))

    def _is_current(self, published: Published[_Result]) -> bool:
        return self.find(published.result.profile, published.result.id) is published


class ResultCache(CacheThread):
    def __init__(self, mirror: StateMirror) -> None:
        super().__init__("results", mirror.settings)
        self.matches: ResultBuffer[Match] = ResultBuffer(MOST_MATCHES)
        self.digests: ResultBuffer[Digest] = ResultBuffer(MOST_DIGESTS)
        self._mirror = mirror
        self._positions: Offsets = {}

    def follow(self, topics: Topics) -> Iterator[float]:
        """It rests for most of the time, and skips ahead when it falls behind, as only the newest are kept."""
        reader, followed = PartitionReader(topics.cluster, wait=0.3), None
        reachability = Reachability(topics.cluster)
        while True:
            ends = self._skip_ahead(topics, reachability)
            if (wanted := {partition: self._positions[partition] for partition in ends}) != followed:
                reader.follow(wanted)
            look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            while time.monotonic() < look_at:
                began = time.thread_time()
                for record in reader.poll(0.3 if self.loaded.is_set() else 0.05):
                    self._add(record)
                self._positions |= reader.positions()
                if self.loaded.is_set() or all(self._positions[part] >= end for part, end in ends.items()):
                    yield _REST_A_WORK * (time.thread_time() - began) * self.loaded.is_set()
            followed = {partition: self._positions[partition] for partition in ends}

    def _skip_ahead(self, topics: Topics, reachability: Reachability) -> Offsets:
        """Return the ends of the partitions to read. One whose broker is away keeps its place, and is read later."""
        names, cluster = topics.names, topics.cluster
        with self._mirror.state() as state:
            deliveries = state.catalogue.deliveries
        routes = [None, *sorted({delivery.route for delivery in deliveries.values() if delivery.route})[:MOST_ROUTES]]
        ends: Offsets = {}
        positions: Offsets = {}
        for topic_of, most in ((names.matches_of, MOST_MATCHES), (names.digests_of, MOST_DIGESTS)):
            leaders = cluster.leaders(set(map(topic_of, routes)))
            positions |= {partition: self._positions.get(partition, 0) for partition in leaders}
            shared = [partition for partition in leaders if partition.topic == topic_of(None)]
            answering = reachability.answering({leaders[part] for part in leaders.keys() - shared})
            routed = [partition for partition in leaders.keys() - shared if leaders[partition] in answering]
            beginnings, ends = cluster.beginnings(shared), ends | cluster.ends(shared)
            with suppress(Unavailable), cluster.impatient():
                beginnings, ends = beginnings | cluster.beginnings(routed), ends | cluster.ends(routed)
            for partition in beginnings:
                first = max(beginnings[partition], ends[partition] - most // len(leaders))
                if not first <= positions[partition] <= ends[partition]:
                    positions[partition] = first
        self._positions = positions
        return ends

    def _add(self, record: Record) -> None:
        with suppress(BadRecord, msgspec.ValidationError):  # others may write to a route too
            keys, size = wire.decode_public(record.value), len(record.value or b"")
            order = record.timestamp, record.offset, str(keys.get("id"))
            if "results" in keys:
                self.digests.add(Published(order, msgspec.convert(keys, Digest), size))
            else:
                self.matches.add(Published(order, msgspec.convert(keys | {"document": None}, Match), size))

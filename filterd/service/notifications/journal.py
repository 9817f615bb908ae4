"""A destination's topic as the store of its queues: looking notifications up, and recording what became of them."""

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from filterd.core.errors import BadRecord
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Outgoing, Partition
from filterd.service import wire
from filterd.service.metrics import Metrics
from filterd.service.notifications.records import SETTLED_KEY, Notification, Settled, read_record
from filterd.service.stages.output import Rejection, ResultWriter
from filterd.service.topics import Topics

_CACHED_BYTES = 8 << 20
_BYTES_OF_BOOKKEEPING = 500  # for each cached notification
_RECORDS_AHEAD, _BYTES_AHEAD = 500, 256 << 10  # read along with one that is not cached
_OFFSETS_IN_A_RECORD = 10_000


class Journal:
    """Nothing is stored before `flush`. What a crash loses of that is sent again."""

    def __init__(self, topics: Topics, metrics: Metrics, destination: str) -> None:
        topic = topics.names.notifications(destination)
        self.partition = Partition(topic, 0)
        self.topic_id = topics.require([topic], "READ")[topic].id
        self._cluster, self._metrics, self._destination = topics.cluster, metrics, destination
        self._writer = ResultWriter(topics, metrics)
        self._cache: OrderedDict[int, Notification] = OrderedDict()
        self._cached_bytes = self._end = 0
        self._appended: list[Notification] = []
        self._settled: list[int] = []
        self._rejections: list[Rejection] = []

    def remember(self, offset: int, notification: Notification) -> None:
        self._end = max(self._end, offset + 1)
        if offset not in self._cache:
            self._cache[offset] = notification
            self._cached_bytes += _size(notification)
            while self._cached_bytes > _CACHED_BYTES and len(self._cache) > 1:
                self._cached_bytes -= _size(self._cache.popitem(last=False)[1])

    def load(self, offsets: Iterable[int]) -> dict[int, Notification]:
        """Return the notifications at these offsets, without those that Kafka has deleted meanwhile."""
        found = {}
        for offset in offsets:
            if notification := self._cache.get(offset) or self._fetch(offset):
                found[offset] = notification
            else:
                self._metrics.expired.labels(f"notify.{self._destination}").inc()
        return found

    def append(self, notification: Notification) -> None:
        """It joins its queue when the stage reads it back."""
        self._appended.append(notification)

    def settle(self, offsets: Iterable[int]) -> None:
        self._settled += offsets

    def reject(self, offset: int | None, notification: Notification, reason: str) -> None:
        reason, result = f"destination {self._destination}: {reason}", notification.result
        self._rejections.append(Rejection(reason, *self.partition, offset, len(result), result))

    def reject_unreadable(self, rejections: Sequence[Rejection]) -> None:
        self._writer.reject("internal", rejections)

    def flush(self) -> None:
        """What takes a notification's place is stored before that is settled."""
        topic, publisher = self.partition.topic, self._writer.publisher
        for refusal in publisher.offer([notification.outgoing(topic) for notification in self._appended]):
            self.reject(None, self._appended[refusal.index], refusal.reason)
        self._writer.reject("notification", self._rejections)
        self.count("rejected", len(self._rejections))
        firsts = range(0, len(self._settled), _OFFSETS_IN_A_RECORD)
        parts = (Settled(self.topic_id, self._settled[first : first + _OFFSETS_IN_A_RECORD]) for first in firsts)
        # If the topic refuses these, the only harm is repeats after a restart.
        publisher.offer([Outgoing(topic, 0, SETTLED_KEY, wire.pack(part)) for part in parts])
        self._appended, self._rejections, self._settled = [], [], []

    def count(self, result: str, number: int = 1) -> None:
        self._metrics.notifications.labels(self._destination, result).inc(number)

    @cached_property
    def _reader(self) -> PartitionReader:
        return PartitionReader(self._cluster)

    def _fetch(self, offset: int) -> Notification | None:
        wanted, size = None, 0
        for record in self._reader.read(self.partition, offset, min(offset + _RECORDS_AHEAD, self._end)):
            with suppress(BadRecord):
                if isinstance(notification := read_record(record), Notification):
                    self.remember(record.offset, notification)
                    wanted = notification if record.offset == offset else wanted
            if (size := size + len(record.value or b"")) > _BYTES_AHEAD:
                break
        return wanted


def _size(notification: Notification) -> int:
    return len(notification.result) + _BYTES_OF_BOOKKEEPING

"""Records on their way to Kafka: which are stored, which are refused, and which wait for their partitions."""

import time
from collections.abc import Iterator
from itertools import count

import numpy as np
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.core.packing import grouped
from filterd.kafka.batches import RECORD_OVERHEAD
from filterd.kafka.outgoing import OutgoingColumns
from filterd.kafka.structs import MAX_RECORD_BYTES

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0
_PAUSE_A_SECOND_OF_FAILURE = 0.1


class RecordRefusal(Struct):
    """The broker will not take a record, and sending it again at once would not help."""

    index: int
    reason: str
    too_large: bool = False


class Failure(Struct):
    """A run of failures that may pass."""

    cause: str  # of the last
    first_at: float
    last_at: float

    @property
    def seconds(self) -> float:
        return self.last_at - self.first_at

    @property
    def retry_at(self) -> float:
        return self.last_at + min(_SHORTEST_PAUSE + _PAUSE_A_SECOND_OF_FAILURE * self.seconds, _LONGEST_PAUSE)


class Queue(Struct, eq=False):
    """The records for one partition, or for a topic whose partitions are not known yet."""

    topic: str
    partition: int | None
    indices: Array
    bytes_before: Array  # each record, and after the last
    done: int = 0
    batch_bytes: int = MAX_RECORD_BYTES  # less once the topic has refused a batch for its size
    is_in_flight: bool = False
    failure: Failure | None = None

    def leading(self, room: int) -> tuple[Array, int]:
        """Return the waiting records that fit, or else the first, and their size."""
        start = self.bytes_before[self.done]
        end = max(int(self.bytes_before.searchsorted(start + min(room, self.batch_bytes), "right")) - 1, self.done + 1)
        return self.indices[self.done : end], int(self.bytes_before[end] - start)

    def fail(self, cause: object) -> None:
        now = time.monotonic()
        words = f"cannot write to the topic {self.topic}: {cause}"
        self.failure = Failure(words, self.failure.first_at if self.failure else now, now)


class Transfer:
    """The records that a publisher was given at once. It is done when it has no queues."""

    def __init__(self, records: OutgoingColumns, may_retry: bool = True) -> None:
        self.records, self.may_retry = records, may_retry
        self.offsets = np.full(len(records.topics), -1)  # of those that are stored
        self.refusals: list[RecordRefusal] = []
        self.queues: dict[Queue, None] = {}
        self.advanced_at = time.monotonic()
        self._sizes = records.sizes() + RECORD_OVERHEAD
        is_large = self._sizes > MAX_RECORD_BYTES
        for index in np.flatnonzero(is_large).tolist():
            self.refusals.append(RecordRefusal(index, self.too_large(index), True))
        topics, fitting = list(dict.fromkeys(records.topics)), np.flatnonzero(~is_large)
        numbers = np.fromiter(map(dict(zip(topics, count())).__getitem__, records.topics), np.int64, len(is_large))
        for number, indices in grouped(fitting, numbers[fitting]):
            self._add_queue(topics[number], None, indices)

    def waiting(self) -> Iterator[tuple[str, Array]]:
        """Yield the records that are neither stored nor refused, by their topic, and in order within a partition."""
        return ((queue.topic, queue.indices[queue.done :]) for queue in self.queues)

    def failures(self, topic: str | None = None) -> list[Failure]:
        return [queue.failure for queue in self.queues if queue.failure and topic in (None, queue.topic)]

    def give_up(self, topic: str, note: str) -> None:
        """Refuse the records of a topic's failing partitions, with the last failure and the note as the reason."""
        for queue in list(self.queues):
            if queue.topic == topic and queue.failure:
                self.refuse(queue, None, queue.failure.cause + note)

    def spread(self, queue: Queue, partitions: int) -> None:
        """Replace a topic's queue with one for each partition."""
        del self.queues[queue]
        for partition, indices in grouped(queue.indices, self.records.shards[queue.indices] % partitions):
            self._add_queue(queue.topic, partition, indices)
        self.advanced_at = time.monotonic()

    def store(self, queue: Queue, indices: Array, first_offset: int) -> None:
        self.offsets[indices] = first_offset + np.arange(len(indices))
        self._finish(queue, len(indices))

    def refuse(self, queue: Queue, indices: Array | None, reason: str, too_large: bool = False) -> None:
        """Refuse a queue's leading records, or with None all that wait in it."""
        indices = queue.indices[queue.done :] if indices is None else indices
        self.refusals += [RecordRefusal(index, reason, too_large) for index in indices.tolist()]
        self._finish(queue, len(indices))

    def too_large(self, index: int, limit: str = "max.message.bytes of") -> str:
        size = max(self.records.values.ends[index] - self.records.values.starts[index], 0)
        return f"{size:,} bytes are more than {limit} the topic {self.records.topics[index]}"

    def _add_queue(self, topic: str, partition: int | None, indices: Array) -> None:
        self.queues[Queue(topic, partition, indices, np.append(0, self._sizes[indices].cumsum()))] = None

    def _finish(self, queue: Queue, records: int) -> None:
        queue.done, queue.failure, self.advanced_at = queue.done + records, None, time.monotonic()
        if queue.done == len(queue.indices):
            del self.queues[queue]

"""One destination's queues, one for each profile. They hold offsets; the notifications themselves stay in Kafka."""

from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from heapq import heapify, heappop, heappush

from filterd.service.notifications.records import Notification, QueueKey


class ProfileQueue:
    """What has failed waits apart from what has not been tried, so that it holds nothing up."""

    def __init__(self, key: QueueKey, waiting_since: float) -> None:
        self.key = key
        self.waiting_since = waiting_since  # when the notification at hand was queued
        self.untried: list[int] = []  # a heap of offsets
        self.failed: list[tuple[float, int]] = []  # a heap of times to retry, with offsets
        self.resume_at = 0.0  # of the untried ones
        self.retries_at_once = 0  # in one message, once such a message has failed
        self.was_last_a_retry = False
        self.keep_until = 0.0  # even if it is empty, as its retries are on their way through Kafka

    def __len__(self) -> int:
        return len(self.untried) + len(self.failed)

    def add(self, offsets: Iterable[int], retry_at: float | None = None) -> None:
        for offset in offsets:
            if retry_at is None:
                heappush(self.untried, offset)
            else:
                heappush(self.failed, (retry_at, offset))

    def has_retry_due(self, now: float) -> bool:
        return bool(self.failed) and self.failed[0][0] <= now

    def take_untried(self, most: int) -> list[int]:
        return [heappop(self.untried) for _ in range(min(most, len(self.untried)))]

    def take_failed(self, most: int) -> list[int]:
        return [heappop(self.failed)[1] for _ in range(min(most, len(self.failed)))]

    def take_oldest(self, count: int) -> list[int]:
        offsets = self.take_failed(count)
        return offsets + self.take_untried(count - len(offsets))

    def lowest_offsets(self) -> list[int]:
        """Return some offsets, among which is the lowest."""
        return self.untried[:1] + [offset for _, offset in self.failed]

    def discard(self, offsets: Collection[int]) -> None:
        self.untried = [offset for offset in self.untried if offset not in offsets]
        self.failed = [retry for retry in self.failed if retry[1] not in offsets]
        heapify(self.untried)
        heapify(self.failed)


class Queues:
    """The profiles take turns."""

    def __init__(self) -> None:
        self._queues: OrderedDict[QueueKey, ProfileQueue] = OrderedDict()

    def __iter__(self) -> Iterator[ProfileQueue]:
        return iter(self._queues.values())

    def count(self) -> int:
        return sum(map(len, self))

    def of(self, notification: Notification) -> ProfileQueue:
        key = notification.key
        if key not in self._queues:
            self._queues[key] = ProfileQueue(key, notification.queued_at)
        return self._queues[key]

    def add(self, offset: int, notification: Notification) -> None:
        self.of(notification).add([offset], notification.retry_at)

    def in_turn(self) -> Iterator[ProfileQueue]:
        """Yield each queue once at most. Those that were yielded come last the next time."""
        for _ in range(len(self._queues)):
            key = next(iter(self._queues))
            self._queues.move_to_end(key)
            yield self._queues[key]

    def forget_empty(self, busy: Collection[QueueKey], now: float) -> None:
        for queue in [queue for queue in self if not queue and queue.key not in busy and now >= queue.keep_until]:
            del self._queues[queue.key]

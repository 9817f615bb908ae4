"""Writing records and waiting for every acknowledgement. Nothing is committed until `publish` has returned.

It sends kafka-python's produce requests itself. KafkaProducer is built for records that come one by one: its locks and
futures cost more than scoring the document did, one refused record kills it, and it can hang when it is closed.
"""

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from kafka import errors
from kafka.protocol.producer import ProduceRequest
from kafka.record.default_records import DefaultRecordBatchBuilder
from msgspec import Struct

from filterd.kafka.cluster import MAX_RECORD_BYTES, REQUEST_SECONDS, Cluster
from filterd.service.topics import TopicError, require_leaders

_DELIVERY_SECONDS = 60
_SECONDS_BETWEEN_CHECKS = 5.0
_BATCH_BYTES = 768 << 10
_CODECS = ("none", "gzip", "snappy", "lz4", "zstd")  # in the order of their numbers
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_REFUSED = (*_TOO_LARGE, errors.TopicAuthorizationFailedError, errors.InvalidTopicError, errors.InvalidRecordError)
_Topic = ProduceRequest.TopicProduceData


class Outgoing(Struct, gc=False):
    topic: str
    shard: int  # modulo the topic's partition count
    key: bytes | None
    value: bytes | None
    offset: int = -1  # set when the record is stored


class Refusal(Struct):
    """The broker will not take a record, and sending it again at once would not help."""

    index: int
    reason: str
    too_large: bool = False


_Place = tuple[str, int]


class _Delivery(Struct):
    """The records of one call. Each partition has a queue of batches, and a batch lists indices of records."""

    records: Sequence[Outgoing]
    queues: dict[_Place, deque[list[int]]] = {}
    refusals: list[Refusal] = []

    def finish_batch(self, place: _Place) -> list[int]:
        batch = self.queues[place].popleft()
        if not self.queues[place]:
            del self.queues[place]
        return batch


class Publisher:
    """A partition has one batch in flight at a time, so a retry can repeat records but never reorder them."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._client = cluster.client()
        self._codec = _CODECS.index(cluster.settings.compression)
        self._leaders: dict[str, list[int]] = {}
        self._unusable: dict[str, tuple[float, str]] = {}  # until when, and why

    def publish(self, records: Sequence[Outgoing]) -> None:
        """Return only when every record is safely stored."""
        for refusal in self.offer(records):
            raise TopicError(refusal.reason)

    def offer(self, records: Sequence[Outgoing]) -> list[Refusal]:
        """Return when every record is either safely stored or refused. Raise if the fate of any is unknown."""
        delivery, deadline, pause = self._queue(records), time.monotonic() + _DELIVERY_SECONDS, 0.0
        while delivery.queues:
            failures = self._send_heads(delivery)
            if failures:
                if time.monotonic() > deadline:
                    raise next(iter(failures.values()))
                time.sleep(pause)
                pause = min(2 * pause + 0.05, 1.0)
                self._find_leaders_again(delivery, {topic for topic, _ in failures})
        return delivery.refusals

    def _queue(self, records: Sequence[Outgoing]) -> _Delivery:
        delivery, known = _Delivery(records), self._leaders
        queues, sizes = delivery.queues, defaultdict[_Place, int](lambda: _BATCH_BYTES)
        for index, record in enumerate(records):
            size = len(record.value or b"") + 64
            try:
                place = (record.topic, record.shard % len(known.get(record.topic) or self._open(record.topic)))
            except TopicError as error:
                delivery.refusals.append(Refusal(index, str(error)))
                continue
            if size > MAX_RECORD_BYTES:
                delivery.refusals.append(_refusal(index, record, errors.MessageSizeTooLargeError))
            elif sizes[place] + size > _BATCH_BYTES:
                queues.setdefault(place, deque()).append([index])
                sizes[place] = size
            else:
                queues[place][-1].append(index)
                sizes[place] += size
        return delivery

    def _send_heads(self, delivery: _Delivery) -> dict[_Place, Exception]:
        """Send each partition's first batch. Return the failures that are worth a retry."""
        by_leader = defaultdict(list)
        for topic, partition in delivery.queues:
            by_leader[self._leaders[topic][partition]].append((topic, partition))
        failures: dict[_Place, Exception] = {}
        sent = []
        for leader, places in by_leader.items():
            try:
                sent.append((places, self._client.send(leader, self._request(delivery, places))))
            except errors.UnknownBrokerIdError:
                failures |= dict.fromkeys(places, errors.LeaderNotAvailableError(places[0][0]))
        for places, future in sent:
            self._client.poll(2000 * REQUEST_SECONDS, future)
            if not future.is_done:
                raise errors.KafkaTimeoutError(f"no answer to a write to {places[0][0]}")
            if future.failed():
                if not future.retriable():
                    raise future.exception
                failures |= dict.fromkeys(places, future.exception)
                continue
            for topic in future.value.responses:
                for answer in topic.partition_responses:
                    if failure := _settle(delivery, (topic.name, answer.index), answer):
                        failures[topic.name, answer.index] = failure
        return failures

    def _request(self, delivery: _Delivery, places: list[_Place]) -> Any:
        batches, now = defaultdict(list), int(time.time() * 1000)
        for topic, partition in places:
            builder = DefaultRecordBatchBuilder(2, self._codec, False, -1, -1, -1, 2 * MAX_RECORD_BYTES)
            for number, index in enumerate(delivery.queues[topic, partition][0]):
                record = delivery.records[index]
                builder.append(number, now, record.key, record.value, ())
            batches[topic].append(_Topic.PartitionProduceData(index=partition, records=builder.build()))
        return ProduceRequest(
            transactional_id=None,
            acks=-1,  # from every replica in sync
            timeout_ms=REQUEST_SECONDS * 500,
            topic_data=[_Topic(name=topic, partition_data=own) for topic, own in batches.items()],
            max_version=9,  # later versions name a topic by its id
        )

    def _find_leaders_again(self, delivery: _Delivery, topics: set[str]) -> None:
        for topic in topics:
            counted = len(self._leaders.pop(topic))
            try:
                if len(self._open(topic)) < counted:
                    raise errors.UnknownTopicOrPartitionError(f"{topic} has lost partitions")
            except TopicError as error:
                for place in [place for place in delivery.queues if place[0] == topic]:
                    batches = delivery.queues.pop(place)
                    delivery.refusals += [Refusal(index, str(error)) for batch in batches for index in batch]
        self._client.poll(REQUEST_SECONDS * 1000, self._client.cluster.request_update())

    def _open(self, topic: str) -> list[int]:
        until, reason = self._unusable.get(topic, (0.0, ""))
        if time.monotonic() < until:
            raise TopicError(reason)
        try:
            self._leaders |= require_leaders(self._cluster, [topic], "WRITE")
        except TopicError as error:
            self._unusable[topic] = (time.monotonic() + _SECONDS_BETWEEN_CHECKS, str(error))
            raise
        return self._leaders[topic]


def _settle(delivery: _Delivery, place: _Place, answer: Any) -> Exception | None:
    """Act on the broker's answer to a partition's first batch. Return the error if it should be sent again."""
    error, queue = errors.for_code(answer.error_code), delivery.queues[place]
    if error is errors.NoError:
        for offset, index in enumerate(delivery.finish_batch(place), answer.base_offset):
            delivery.records[index].offset = offset
    elif error in _TOO_LARGE and len(queue[0]) > 1:
        batch = queue.popleft()
        queue.extendleft((batch[len(batch) // 2 :], batch[: len(batch) // 2]))
    elif error in _REFUSED:
        delivery.refusals += [_refusal(index, delivery.records[index], error) for index in delivery.finish_batch(place)]
    elif issubclass(error, errors.RetriableError):
        return error(place[0])  # type: ignore[no-any-return]
    else:
        raise error(place[0])
    return None


def _refusal(index: int, record: Outgoing, error: type[Exception]) -> Refusal:
    if error in _TOO_LARGE:
        size = len(record.value or b"")
        return Refusal(index, f"{size:,} bytes are more than max.message.bytes of the topic {record.topic}", True)
    if error is errors.TopicAuthorizationFailedError:
        return Refusal(index, f"no permission to write the topic {record.topic}")
    return Refusal(index, f"the topic {record.topic} refused the record: {error.__name__}")

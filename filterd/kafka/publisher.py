"""Writing records and waiting for every acknowledgement. Nothing is committed until `publish` has returned.

It sends kafka-python's produce requests itself. KafkaProducer is built for records that come one by one: its locks and
futures cost more than scoring the document did, one refused record kills it, and it can hang when it is closed.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from typing import Any

import numpy as np
from kafka import errors
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.producer import ProduceRequest
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.kafka.batches import write_batch
from filterd.kafka.cluster import Cluster
from filterd.kafka.connection_settings import CODECS
from filterd.kafka.failures import Refused, translated
from filterd.kafka.frames import RECORD_OVERHEAD
from filterd.kafka.outgoing import OutgoingColumns
from filterd.kafka.structs import MAX_RECORD_BYTES, Outgoing

_SECONDS_WITHOUT_PROGRESS = 60
_SECONDS_BETWEEN_CHECKS = 5.0
_REQUEST_BYTES = 960_000  # below the lowest limit of the managed services
_MODEST_REQUEST_BYTES = 32 << 10  # no broker hangs up on less for its size
_HANG_UPS_THAT_REFUSE = 3
_BATCH_OVERHEAD = 400  # bytes, at most
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_Topic = ProduceRequest.TopicProduceData

_Place = tuple[str, int]  # a topic and a partition


class Refusal(Struct):
    """The broker will not take a record, and sending it again at once would not help."""

    index: int
    reason: str
    too_large: bool = False


class _Queue(Struct):
    """The records for one partition."""

    indices: Array
    bytes_before: Array  # each record, and after the last
    done: int = 0
    batch_bytes: int = MAX_RECORD_BYTES  # less once the topic has refused a batch for its size

    def leading(self, room: int) -> tuple[Array, int]:
        """Return the waiting records that fit, or else the first, and their size."""
        start = self.bytes_before[self.done]
        end = max(int(self.bytes_before.searchsorted(start + min(room, self.batch_bytes), "right")) - 1, self.done + 1)
        return self.indices[self.done : end], int(self.bytes_before[end] - start)


class _PartitionBatch(Struct):
    place: _Place
    indices: Array
    size: int


class _Delivery(Struct):
    """The records of one call."""

    records: OutgoingColumns
    offsets: Array  # of those that are stored, and otherwise -1
    queues: dict[_Place, _Queue] = {}
    refusals: list[Refusal] = []
    hang_ups: dict[int, int] = {}  # in a row, by broker
    advanced_at: float = 0.0

    def finish(self, batch: _PartitionBatch) -> None:
        queue = self.queues[batch.place]
        queue.done += len(batch.indices)
        if queue.done == len(queue.indices):
            del self.queues[batch.place]
        self.advanced_at = time.monotonic()

    def refuse(self, batch: _PartitionBatch, reason: str, too_large: bool = False) -> None:
        self.refusals += [Refusal(index, reason, too_large) for index in batch.indices.tolist()]
        self.finish(batch)


class Publisher:
    """A partition has one batch in flight at a time, so a retry can repeat records but never reorder them.

    `find_leaders` returns the broker of each of a topic's partitions, or raises Refused. It may create the topic.
    """

    def __init__(self, cluster: Cluster, find_leaders: Callable[[str], list[int]]) -> None:
        self._client = cluster.open_client()
        self._codec = CODECS.index(cluster.settings.compression)
        self._timeout_ms = int(cluster.settings.request_timeout * 1000)
        self._find_leaders = find_leaders
        self._request_bytes = _REQUEST_BYTES
        self._leaders: dict[str, list[int]] = {}
        self._unusable: dict[str, tuple[float, str]] = {}  # until when, and why

    def publish(self, records: Sequence[Outgoing]) -> None:
        """Return only when every record is safely stored."""
        for refusal in self.offer(records):
            raise Refused(refusal.reason)

    def offer(self, records: Sequence[Outgoing]) -> list[Refusal]:
        """Return when every record is either safely stored or refused. Raise if the fate of any is unknown."""
        if not records:
            return []
        refusals, offsets = self.offer_columns(OutgoingColumns.of(records))
        for record, offset in zip(records, offsets.tolist(), strict=True):
            record.offset = offset
        return refusals

    @translated()
    def offer_columns(self, records: OutgoingColumns) -> tuple[list[Refusal], Array]:
        """Like `offer`. Also return the offset at which each record is stored."""
        delivery, pause = self._enqueue(records), 0.0
        while delivery.queues:
            if failures := self._send_round(delivery):
                if time.monotonic() - delivery.advanced_at > _SECONDS_WITHOUT_PROGRESS:
                    raise next(iter(failures.values()))
                time.sleep(pause)
                pause = min(2 * pause + 0.05, 1.0)
                self._find_leaders_again(delivery, {topic for topic, _ in failures})
        return sorted(delivery.refusals, key=lambda refusal: refusal.index), delivery.offsets

    def _enqueue(self, records: OutgoingColumns) -> _Delivery:
        delivery, sizes = _Delivery(records, np.full(len(records.topics), -1)), records.sizes() + RECORD_OVERHEAD
        topics = list(dict.fromkeys(records.topics))
        numbers = np.fromiter(map(dict(zip(topics, count())).__getitem__, records.topics), np.int64, len(sizes))
        for number, indices in _groups(numbers, np.arange(len(sizes))):
            topic, is_large = topics[number], sizes[indices] > MAX_RECORD_BYTES
            try:
                partitions = len(self._leaders.get(topic) or self._open(topic))
            except Refused as error:
                delivery.refusals += [Refusal(index, str(error)) for index in indices.tolist()]
                continue
            for index in indices[is_large].tolist():
                delivery.refusals.append(Refusal(index, _too_large(records, index, "max.message.bytes of"), True))
            indices = indices[~is_large]
            for partition, own in _groups(records.shards[indices] % partitions, indices):
                delivery.queues[topic, partition] = _Queue(own, np.append(0, sizes[own].cumsum()))
        delivery.advanced_at = time.monotonic()
        return delivery

    def _send_round(self, delivery: _Delivery) -> dict[_Place, Exception]:
        """Send each leader one request. Return the failures that are worth a retry."""
        by_leader = defaultdict(list)
        for topic, partition in delivery.queues:
            by_leader[self._leaders[topic][partition]].append((topic, partition))
        failures: dict[_Place, Exception] = {}
        sent = []
        for leader, places in by_leader.items():
            batches = self._fill_request(delivery, places)
            try:
                sent.append((leader, batches, self._client.send(leader, self._request(delivery, batches))))
            except errors.UnknownBrokerIdError:
                failures |= dict.fromkeys(places, errors.LeaderNotAvailableError(places[0][0]))
        for leader, batches, future in sent:
            self._await(future)
            if future.failed():
                if not future.retriable():
                    raise future.exception
                failures |= dict.fromkeys(batches, future.exception)
                if isinstance(future.exception, errors.KafkaConnectionError):
                    self._note_hang_up(delivery, leader, list(batches.values()))
                continue
            delivery.hang_ups[leader] = 0
            for topic in future.value.responses:
                for answer in topic.partition_responses:
                    if failure := _settle(delivery, batches[topic.name, answer.index], answer):
                        failures[topic.name, answer.index] = failure
        return failures

    def _fill_request(self, delivery: _Delivery, places: list[_Place]) -> dict[_Place, _PartitionBatch]:
        """Take the partitions' first records while there is room. A record larger than a request goes alone."""
        batches: dict[_Place, _PartitionBatch] = {}
        room = self._request_bytes
        for place in places:
            room -= _BATCH_OVERHEAD
            indices, size = delivery.queues[place].leading(room)
            if size > room and batches:
                break
            batches[place] = _PartitionBatch(place, indices, size)
            room -= size
        return batches

    def _request(self, delivery: _Delivery, batches: dict[_Place, _PartitionBatch]) -> Any:
        by_topic, now = defaultdict(list), int(time.time() * 1000)
        keys, values = delivery.records.keys, delivery.records.values
        for (topic, partition), batch in batches.items():
            written = write_batch(keys.take(batch.indices), values.take(batch.indices), self._codec, now)
            by_topic[topic].append(_Topic.PartitionProduceData(index=partition, records=written))
        return ProduceRequest(
            transactional_id=None,
            acks=-1,  # from every replica in sync
            timeout_ms=self._timeout_ms // 2,
            topic_data=[_Topic(name=topic, partition_data=own) for topic, own in by_topic.items()],
            max_version=9,  # later versions name a topic by its id
        )

    def _await(self, future: Any) -> None:
        """The connection fails the request once it has been silent for too long."""
        while not future.is_done:
            self._client.poll(self._timeout_ms, future)

    def _note_hang_up(self, delivery: _Delivery, leader: int, batches: list[_PartitionBatch]) -> None:
        """A broker refuses too large a request only by hanging up. Unlike a dead one, it answers a small one."""
        size = sum(batch.size for batch in batches)
        is_refusal = size > _MODEST_REQUEST_BYTES and self._answers(leader)
        delivery.hang_ups[leader] = delivery.hang_ups.get(leader, 0) + 1 if is_refusal else 0
        if delivery.hang_ups[leader] < _HANG_UPS_THAT_REFUSE:
            return
        delivery.hang_ups[leader], delivery.advanced_at = 0, time.monotonic()
        if len(batches) == len(batches[0].indices) == 1:
            reason = _too_large(delivery.records, batches[0].indices[0], "the brokers take in one request, for")
            delivery.refuse(batches[0], reason, too_large=True)
        else:
            self._request_bytes = size // 2

    def _answers(self, broker: int) -> bool:
        try:
            future = self._client.send(broker, ApiVersionsRequest(version=0))
        except errors.UnknownBrokerIdError:
            return False
        self._await(future)
        return bool(future.succeeded())

    def _find_leaders_again(self, delivery: _Delivery, topics: set[str]) -> None:
        for topic in topics:
            counted = len(self._leaders.pop(topic))
            try:
                if len(self._open(topic)) < counted:
                    raise errors.UnknownTopicOrPartitionError(f"{topic} has lost partitions")
            except Refused as error:
                for place in [place for place in delivery.queues if place[0] == topic]:
                    queue = delivery.queues.pop(place)
                    delivery.refusals += [Refusal(index, str(error)) for index in queue.indices[queue.done :].tolist()]
        self._client.poll(self._timeout_ms, self._client.cluster.request_update())

    def _open(self, topic: str) -> list[int]:
        until, reason = self._unusable.get(topic, (0.0, ""))
        if time.monotonic() < until:
            raise Refused(reason)
        try:
            self._leaders[topic] = self._find_leaders(topic)
        except Refused as error:
            self._unusable[topic] = (time.monotonic() + _SECONDS_BETWEEN_CHECKS, str(error))
            raise
        return self._leaders[topic]


def _groups(numbers: Array, indices: Array) -> Iterator[tuple[int, Array]]:
    """Yield each small number that occurs, with its indices in their order."""
    indices = indices[numbers.argsort(kind="stable")]
    for number, (start, end) in enumerate(pairwise([0, *np.bincount(numbers).cumsum().tolist()])):
        if start < end:
            yield number, indices[start:end]


def _settle(delivery: _Delivery, batch: _PartitionBatch, answer: Any) -> Exception | None:
    """Act on the broker's answer to a batch. Return the error if the batch should be sent again."""
    error, topic = errors.for_code(answer.error_code), batch.place[0]
    if error is errors.NoError:
        delivery.offsets[batch.indices] = answer.base_offset + np.arange(len(batch.indices))
        delivery.finish(batch)
    elif error in _TOO_LARGE and len(batch.indices) > 1:
        delivery.queues[batch.place].batch_bytes = batch.size // 2
    elif error in _TOO_LARGE:
        delivery.refuse(batch, _too_large(delivery.records, batch.indices[0], "max.message.bytes of"), too_large=True)
    elif issubclass(error, errors.RetriableError) or error is errors.UnknownError:
        return error(topic)  # type: ignore[no-any-return]
    elif error is errors.TopicAuthorizationFailedError:
        delivery.refuse(batch, f"no permission to write the topic {topic}")
    else:  # whatever a topic's settings or a policy forbid
        delivery.refuse(batch, f"the topic {topic} refused the record: {error.__name__}")
    return None


def _too_large(records: OutgoingColumns, index: int, limit: str) -> str:
    size = max(records.values.ends[index] - records.values.starts[index], 0)
    return f"{size:,} bytes are more than {limit} the topic {records.topics[index]}"

"""Writing records and waiting for every acknowledgement. Nothing is committed until `publish` has returned.

It sends kafka-python's produce requests itself. KafkaProducer is built for records that come one by one: its locks and
futures cost more than scoring the document did, one refused record kills it, and it can hang when it is closed.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from kafka import errors
from kafka.future import Future
from kafka.protocol.metadata import ApiVersionsRequest
from kafka.protocol.producer import ProduceRequest
from msgspec import Struct

from filterd.core.kernel import Array
from filterd.kafka.batches import write_batch
from filterd.kafka.cluster import Cluster
from filterd.kafka.connection_settings import CODECS
from filterd.kafka.connections import send_to
from filterd.kafka.failures import Refused, Unavailable, is_transient, translated
from filterd.kafka.outgoing import OutgoingColumns
from filterd.kafka.structs import Outgoing
from filterd.kafka.transfer import Queue, RecordRefusal, Transfer

_SECONDS_OF_FAILURE = 60  # after which `offer` raises
_SECONDS_BETWEEN_CHECKS = 5.0  # of a topic that cannot be used
_SECONDS_OF_LOOKUPS = 0.1  # at a time, as hundreds of topics can fail together
_POLL_MS = 50
_REQUEST_BYTES = 960_000  # below the lowest limit of the managed services
_MODEST_REQUEST_BYTES = 32 << 10  # no broker hangs up on less for its size
_HANG_UPS_THAT_REFUSE = 3
_BATCH_OVERHEAD = 400  # bytes, at most
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_Topic = ProduceRequest.TopicProduceData


class _Batch(Struct):
    """The leading records of a queue."""

    transfer: Transfer
    queue: Queue
    indices: Array
    size: int


class _Request(Struct):
    future: Any
    batches: dict[tuple[str, int | None], _Batch]  # by topic and partition
    is_probe: bool = False  # the broker hung up on these batches, and is asked whether it is there


class Publisher:
    """A queue has one batch in flight at a time, so a retry can repeat records but never reorder them.

    Each broker has a request of its own, so a silent one holds up only its partitions. There is no thread: records move
    only during a call.

    `find_leaders` returns the broker of each of a topic's partitions, or raises Refused. It may create the topic.
    `note_throttling` is told, as they pass, of the seconds for which a quota holds records back.
    """

    def __init__(
        self, cluster: Cluster, find_leaders: Callable[[str], list[int]], note_throttling: Callable[[float], None]
    ) -> None:
        self._cluster, self._client = cluster, cluster.open_client()
        self._codec = CODECS.index(cluster.settings.compression)
        self._replication_timeout_ms = int(cluster.settings.request_timeout * 750)  # so that its answer is in time
        self._find_leaders, self._note_throttling = find_leaders, note_throttling
        self._request_bytes = _REQUEST_BYTES
        self._leaders: dict[str, list[int]] = {}
        self._outdated: set[str] = set()  # topics that have failed since their leaders were found
        self._unusable: dict[str, tuple[float, str]] = {}  # until when, and why
        self._transfers: list[Transfer] = []
        self._requests: dict[int, _Request] = {}  # in flight, by broker
        self._hang_ups: Counter[int] = Counter()  # in a row, by broker
        self._any_answer = Future()

    def publish(self, records: Sequence[Outgoing]) -> None:
        """Return only when every record is safely stored."""
        for refusal in self.offer(records):
            raise Refused(refusal.reason)

    def offer(self, records: Sequence[Outgoing], may_retry: bool = True) -> list[RecordRefusal]:
        """Return when every record is either safely stored or refused. Raise if the fate of any is unknown.

        Without `may_retry` the first failure raises, so that no record is stored twice.
        """
        if not records:
            return []
        refusals, offsets = self.offer_columns(OutgoingColumns.of(records), may_retry)
        for record, offset in zip(records, offsets.tolist(), strict=True):
            record.offset = offset
        return refusals

    def offer_columns(self, records: OutgoingColumns, may_retry: bool = True) -> tuple[list[RecordRefusal], Array]:
        """Like `offer`. Also return the offset at which each record is stored."""
        transfer = self.begin(records, may_retry)
        try:
            while transfer.queues:
                self.wait([transfer], 1.0)
                for failure in transfer.failures():
                    if failure.seconds > _SECONDS_OF_FAILURE or not may_retry:
                        raise Unavailable(failure.cause)
        finally:
            transfer.queues.clear()
        return sorted(transfer.refusals, key=lambda refusal: refusal.index), transfer.offsets

    def begin(self, records: OutgoingColumns, may_retry: bool = True) -> Transfer:
        """Return at once. The records are tried during every later call, for as long as the transfer has queues."""
        self._transfers.append(Transfer(records, may_retry))
        return self._transfers[-1]

    @translated()
    def wait(self, transfers: Sequence[Transfer], patience: float) -> None:
        """Return when these transfers are done, or when none of them has advanced for `patience` seconds."""
        began = time.monotonic()
        self._client.poll(0)  # this closes the connections that have been idle for too long
        while True:
            self._read_answers()
            self._look_up_leaders()
            is_throttled, now = self._send(), time.monotonic()
            advanced_at = [max(transfer.advanced_at, began) for transfer in transfers if transfer.queues]
            if not advanced_at or now - max(advanced_at) > patience:
                break
            if not any(request.future.is_done for request in self._requests.values()):
                self._any_answer = Future()
                self._client.poll(_POLL_MS, self._any_answer)
            if is_throttled:
                self._note_throttling(time.monotonic() - now)
        self._transfers = [transfer for transfer in self._transfers if transfer.queues]

    def _due(self) -> Iterator[tuple[Transfer, Queue]]:
        now = time.monotonic()
        for transfer in self._transfers:
            for queue in list(transfer.queues):
                is_due = queue.failure is None or (transfer.may_retry and queue.failure.retry_at <= now)
                if is_due and not queue.is_in_flight:
                    yield transfer, queue

    def _look_up_leaders(self) -> None:
        """Find the leaders of the topics that are new or have failed, and give each partition a queue."""
        deadline, failed = time.monotonic() + _SECONDS_OF_LOOKUPS, {}
        for transfer, queue in self._due():
            topic = queue.topic
            if topic not in failed and (topic in self._outdated or topic not in self._leaders):
                if queue.failure and time.monotonic() > deadline:
                    continue
                try:
                    self._look_up(topic)
                except (Refused, Unavailable) as error:
                    failed[topic] = error
            if isinstance(failure := failed.get(topic), Refused):
                transfer.refuse(queue, None, str(failure))
            elif failure:
                queue.fail(failure)
            elif queue.partition is None:
                transfer.spread(queue, len(self._leaders[topic]))

    def _look_up(self, topic: str) -> None:
        until, reason = self._unusable.get(topic, (0.0, ""))
        if time.monotonic() < until:
            raise Refused(reason)
        try:
            with self._cluster.impatient():
                leaders = self._find_leaders(topic)
        except Refused as error:
            self._unusable[topic] = (time.monotonic() + _SECONDS_BETWEEN_CHECKS, str(error))
            raise
        if len(leaders) < len(self._leaders.get(topic, ())):
            raise errors.UnknownTopicOrPartitionError(f"{topic} has lost partitions")
        self._leaders[topic] = leaders
        self._outdated.discard(topic)

    def _send(self) -> bool:
        """Send a request to each leader that has none in flight. Tell whether a quota holds any back."""
        by_leader, is_throttled = defaultdict(list), False
        for transfer, queue in self._due():
            if queue.partition is not None and queue.topic not in self._outdated:
                by_leader[self._leaders[queue.topic][queue.partition]].append((transfer, queue))
        for leader, queues in by_leader.items():
            if leader < 0:
                for _, queue in queues:
                    self._fail(queue, f"its partition {queue.partition} has no leader")
            elif self._client.throttle_delay(leader):
                is_throttled = True
                for _, queue in queues:
                    queue.failure = None  # the wait is no part of a run of failures
            elif leader not in self._requests:
                batches = self._fill_request(queues)
                self._requests[leader] = _Request(self._ask(leader, self._produce_request(batches)), batches)
        return is_throttled

    def _ask(self, broker: int, request: Any) -> Any:
        return send_to(self._client, broker, request).add_both(lambda _: self._any_answer.success(None))

    def _fill_request(self, queues: list[tuple[Transfer, Queue]]) -> dict[tuple[str, int | None], _Batch]:
        """Take the partitions' first records while there is room. A record larger than a request goes alone."""
        batches: dict[tuple[str, int | None], _Batch] = {}
        room = self._request_bytes
        for transfer, queue in queues:
            if (queue.topic, queue.partition) in batches:
                continue
            room -= _BATCH_OVERHEAD
            indices, size = queue.leading(room)
            if size > room and batches:
                break
            batches[queue.topic, queue.partition], queue.is_in_flight = _Batch(transfer, queue, indices, size), True
            room -= size
        return batches

    def _produce_request(self, batches: dict[tuple[str, int | None], _Batch]) -> Any:
        by_topic, now = defaultdict(list), int(time.time() * 1000)
        for (topic, partition), batch in batches.items():
            keys, values = batch.transfer.records.keys, batch.transfer.records.values
            written = write_batch(keys.take(batch.indices), values.take(batch.indices), self._codec, now)
            by_topic[topic].append(_Topic.PartitionProduceData(index=partition, records=written))
        return ProduceRequest(
            transactional_id=None,
            acks=-1,  # from every replica in sync
            timeout_ms=self._replication_timeout_ms,
            topic_data=[_Topic(name=topic, partition_data=partitions) for topic, partitions in by_topic.items()],
            max_version=9,  # later versions name a topic by its id
        )

    def _read_answers(self) -> None:
        for broker, request in list(self._requests.items()):
            future, batches = request.future, list(request.batches.values())
            if not future.is_done:
                continue
            del self._requests[broker]
            for batch in batches:
                batch.queue.is_in_flight = False
            wanted = [batch for batch in batches if batch.queue in batch.transfer.queues]  # not given up meanwhile
            if request.is_probe:
                self._note_probe(broker, future.succeeded(), wanted)
            elif future.failed():
                self._note_lost_request(broker, request, wanted)
            else:
                self._hang_ups[broker] = 0
                topics = future.value.responses
                answers = {(topic.name, one.index): one for topic in topics for one in topic.partition_responses}
                for batch in wanted:
                    self._settle(batch, answers[batch.queue.topic, batch.queue.partition])

    def _note_lost_request(self, broker: int, request: _Request, batches: list[_Batch]) -> None:
        """A broker refuses too large a request only by hanging up. Unlike a dead one, it answers a small one."""
        error = request.future.exception
        if not request.future.retriable():
            raise error
        for batch in batches:
            self._fail(batch.queue, error)
        if isinstance(error, errors.KafkaConnectionError) and sum(one.size for one in batches) > _MODEST_REQUEST_BYTES:
            self._requests[broker] = _Request(self._ask(broker, ApiVersionsRequest(version=0)), request.batches, True)
            for batch in batches:
                batch.queue.is_in_flight = True
        else:
            self._hang_ups[broker] = 0

    def _note_probe(self, broker: int, is_answered: bool, batches: list[_Batch]) -> None:
        self._hang_ups[broker] = self._hang_ups[broker] + 1 if is_answered and batches else 0
        if self._hang_ups[broker] < _HANG_UPS_THAT_REFUSE:
            return
        self._hang_ups[broker], first = 0, batches[0]
        if len(batches) == len(first.indices) == 1:
            reason = first.transfer.too_large(first.indices[0], "the brokers take in one request, for")
            first.transfer.refuse(first.queue, first.indices, reason, too_large=True)
        else:
            self._request_bytes = sum(batch.size for batch in batches) // 2
            for batch in batches:
                batch.queue.failure = None

    def _settle(self, batch: _Batch, answer: Any) -> None:
        """Act on the broker's answer to a batch."""
        transfer, queue, indices, error = batch.transfer, batch.queue, batch.indices, errors.for_code(answer.error_code)
        if error is errors.NoError:
            transfer.store(queue, indices, answer.base_offset)
        elif error in _TOO_LARGE and len(indices) > 1:
            queue.batch_bytes = batch.size // 2
        elif error in _TOO_LARGE:
            transfer.refuse(queue, indices, transfer.too_large(indices[0]), too_large=True)
        elif is_transient(error):
            self._fail(queue, f"{error.__name__} (code {answer.error_code})")
        elif error is errors.TopicAuthorizationFailedError:
            transfer.refuse(queue, indices, f"no permission to write the topic {queue.topic}")
        else:  # whatever a topic's settings forbid
            transfer.refuse(queue, indices, f"the topic {queue.topic} refused the record: {error.__name__}")

    def _fail(self, queue: Queue, cause: object) -> None:
        queue.fail(cause)
        self._outdated.add(queue.topic)

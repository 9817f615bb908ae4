"""Writing records and waiting for every acknowledgement. Nothing is committed until `publish` has returned."""

import time
from collections.abc import Sequence
from contextlib import suppress

from kafka import errors
from msgspec import Struct

from filterd.stream.cluster import DELIVERY_SECONDS, Cluster, describe
from filterd.stream.topics import TopicError, require_topics

_SECONDS_BETWEEN_CHECKS = 5.0
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)
_REFUSED = (*_TOO_LARGE, errors.TopicAuthorizationFailedError, errors.InvalidTopicError, errors.InvalidRecordError)


class Outgoing(Struct, gc=False):
    topic: str
    shard: int  # modulo the topic's partition count
    key: bytes | None
    value: bytes | None


class Refusal(Struct):
    """The broker will not take a record, and sending it again at once would not help."""

    index: int
    reason: str
    too_large: bool = False


class Publisher:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = cluster.producer()
        self._partition_counts: dict[str, int] = {}
        self._unusable: dict[str, tuple[float, str]] = {}  # until when, and why

    def publish(self, records: Sequence[Outgoing]) -> None:
        """Return only when every record is safely stored."""
        for refusal in self.offer(records):
            raise TopicError(refusal.reason)

    def offer(self, records: Sequence[Outgoing]) -> list[Refusal]:
        """Return when every record is either safely stored or refused. Raise if the fate of any is unknown."""
        refusals, sent = [], []
        send, counts = self._producer.send, self._partition_counts
        for index, record in enumerate(records):
            try:
                count = counts.get(record.topic) or self._open(record.topic)
                sent.append((index, send(record.topic, record.value, record.key, None, record.shard % count)))
            except (TopicError, *_REFUSED) as error:
                refusals.append(_refusal(index, record, error))
        if sent:
            # This only hurries the batches along. It raises when one is split, and says nothing of failures.
            with suppress(errors.UnknownError):
                self._producer.flush(DELIVERY_SECONDS)
        for index, future in sent:
            if not future.succeeded():
                try:
                    future.get(DELIVERY_SECONDS)
                except _REFUSED as error:
                    refusals.append(_refusal(index, records[index], error))
        return refusals

    def _open(self, topic: str) -> int:
        until, reason = self._unusable.get(topic, (0.0, ""))
        if time.monotonic() < until:
            raise TopicError(reason)
        try:
            count = require_topics(self._cluster, [topic], "WRITE")[topic]
        except TopicError as error:
            self._unusable[topic] = (time.monotonic() + _SECONDS_BETWEEN_CHECKS, str(error))
            raise
        self._partition_counts[topic] = min(count, len(self._producer.partitions_for(topic)))
        return self._partition_counts[topic]


def _refusal(index: int, record: Outgoing, error: Exception) -> Refusal:
    if isinstance(error, _TOO_LARGE):
        size = len(record.value or b"")
        return Refusal(index, f"{size:,} bytes are more than max.message.bytes of the topic {record.topic}", True)
    if isinstance(error, TopicError | errors.TopicAuthorizationFailedError):
        return Refusal(index, describe(error))
    return Refusal(index, f"the topic {record.topic} refused the record: {type(error).__name__}")

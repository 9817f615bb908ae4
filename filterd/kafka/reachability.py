"""Which brokers answer. A cluster lists a dead one for some seconds, and one that is only cut off from us for ever."""

import time
from collections.abc import Collection
from typing import Any

from kafka.protocol.metadata import ApiVersionsRequest

from filterd.kafka.cluster import Cluster
from filterd.kafka.connections import send_to

_SECONDS_TO_ANSWER = 1.0


class Reachability:
    """For a reader that would rather do without some partitions than wait for them."""

    def __init__(self, cluster: Cluster) -> None:
        self._client = cluster.open_client()
        self._unanswered: dict[int, Any] = {}  # the futures of earlier questions, by broker

    def answering(self, brokers: Collection[int]) -> set[int]:
        """Return those that answer within a second. One that still owes an earlier answer is not waited for again."""
        self._client.poll(0)
        earlier = {broker: future for broker, future in self._unanswered.items() if not future.is_done}
        asked = {
            broker: send_to(self._client, broker, ApiVersionsRequest(version=0))
            for broker in brokers
            if broker >= 0 and broker not in earlier
        }
        deadline = time.monotonic() + _SECONDS_TO_ANSWER
        for future in asked.values():
            self._client.poll(max(deadline - time.monotonic(), 0) * 1000, future)
        self._unanswered = earlier | {broker: future for broker, future in asked.items() if not future.is_done}
        return {broker for broker, future in asked.items() if future.succeeded()}

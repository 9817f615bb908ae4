"""Checking that topics exist and may be used, and creating those that are missing."""

import time
from collections.abc import Collection
from operator import itemgetter
from typing import Any

from kafka import errors

from filterd.errors import FilterdError
from filterd.kafka.cluster import MAX_RECORD_BYTES, Cluster
from filterd.service.names import Names

_TOPICS_PER_REQUEST = 500
_SECONDS_TO_APPEAR = 30


class TopicError(FilterdError):
    """A topic is missing or forbidden."""


def require_topics(
    cluster: Cluster, topics: Collection[str], operation: str, longest_window: float = 0
) -> dict[str, int]:
    """Return the topics' partition counts, once they exist and permit the operation, READ or WRITE."""
    return {topic: len(own) for topic, own in require_leaders(cluster, topics, operation, longest_window).items()}


def require_leaders(
    cluster: Cluster, topics: Collection[str], operation: str, longest_window: float = 0
) -> dict[str, list[int]]:
    """As `require_topics`, but return the broker that leads each partition, or -1."""
    leaders: dict[str, list[int]] = {}
    wanted = list(dict.fromkeys(topics))
    for first in range(0, len(wanted), _TOPICS_PER_REQUEST):
        some = wanted[first : first + _TOPICS_PER_REQUEST]
        found = _describe(cluster, some, operation)
        if missing := [topic for topic in some if topic not in found]:
            _create(cluster, missing, longest_window)
        deadline = time.monotonic() + _SECONDS_TO_APPEAR
        while missing := [topic for topic in some if not found.get(topic)]:
            if time.monotonic() > deadline:
                raise errors.LeaderNotAvailableError(missing[0])
            time.sleep(0.05)
            found |= _describe(cluster, missing, operation)
        leaders |= found
    return leaders


def _describe(cluster: Cluster, topics: list[str], operation: str) -> dict[str, list[int]]:
    leaders = {}
    for topic in cluster.ask("describe_topics", topics):
        name, error = topic["name"], errors.for_code(topic["error_code"])
        if error is errors.UnknownTopicOrPartitionError:
            continue
        if error is errors.InvalidTopicError:
            raise TopicError(f"Kafka does not allow a topic to be named {name}")
        permitted = topic.get("authorized_operations") or [operation]  # an old broker does not say
        if error is errors.TopicAuthorizationFailedError or operation not in permitted:
            raise TopicError(f"no permission to {operation.lower()} the topic {name}")
        leaders[name] = [part["leader_id"] for part in sorted(topic["partitions"], key=itemgetter("partition_index"))]
    return leaders


def _create(cluster: Cluster, topics: list[str], longest_window: float) -> None:
    for topic in topics:
        if topic in cluster.settings.topics:
            raise TopicError(f"the input topic {topic} does not exist")
    if not cluster.settings.create_topics:
        raise TopicError(f"the topic {topics[0]} does not exist, and create_topics is off")
    layouts = {topic: _layout(cluster, topic, longest_window) for topic in topics}
    for answer in cluster.ask("create_topics", layouts, raise_errors=False)["topics"]:
        error = errors.for_code(answer["error_code"])
        if issubclass(error, errors.AuthorizationError):
            raise TopicError(f"the topic {answer['name']} does not exist, and there is no permission to create it")
        if issubclass(error, errors.RetriableError):
            raise error(answer["name"])
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise TopicError(f"cannot create the topic {answer['name']}: {answer['error_message'] or error.__name__}")


def _layout(cluster: Cluster, topic: str, longest_window: float) -> dict[str, Any]:
    settings, names = cluster.settings, Names(cluster.settings)
    retention = max(settings.retention, 2 * longest_window) if topic == names.candidates else settings.retention
    configs = {"cleanup.policy": "delete", "retention.ms": int(retention * 1000), "max.message.bytes": MAX_RECORD_BYTES}
    if topic in (names.checkpoints, names.judgements):
        configs |= {"cleanup.policy": "compact", "retention.ms": -1, "min.cleanable.dirty.ratio": 0.1}
    if topic == names.checkpoints:
        configs |= {"segment.ms": 600_000, "segment.bytes": 64 << 20, "delete.retention.ms": 600_000}
    if topic == names.feedback:
        configs["message.timestamp.type"] = "LogAppendTime"  # one clock puts the judgements in order
    one_log = topic in (names.feedback, names.rejected, names.index, names.judgements)
    partitions = 1 if one_log else settings.partitions if topic == names.documents else settings.route_partitions
    return {
        "num_partitions": partitions,
        "replication_factor": settings.replication or -1,
        "configs": {key: str(value) for key, value in configs.items()},
    }


def route_partition_count(cluster: Cluster) -> int:
    """Profiles are spread over this many owners for good, so partitions added to one of the two topics go unused."""
    names = Names(cluster.settings)
    return min(require_topics(cluster, [names.candidates, names.checkpoints], "WRITE").values())

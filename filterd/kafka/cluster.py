"""One connection to Kafka: its clients, with the defaults overridden that would lose data, and what it can be asked."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaConsumer, OffsetSpec, TopicPartition, errors
from kafka.net.compat import KafkaNetClient

from filterd.errors import FilterdError
from filterd.inputs.limits import MAX_DOCUMENT_BYTES
from filterd.kafka.batches import read_lean_records
from filterd.kafka.errors import Unreachable, describe, hearing_failures, why_unreachable
from filterd.kafka.security import security_options
from filterd.service.settings import Connection

Partition = Any  # kafka.TopicPartition

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES + (1 << 20)
REQUEST_SECONDS = 15
_PATIENCE_SECONDS = 30
_CLOSING_SECONDS = 2


class Cluster:
    """Closing it closes every client that it made."""

    def __init__(self, settings: Connection) -> None:
        self.settings = settings
        self._clients = ExitStack()
        self._patience = _PATIENCE_SECONDS
        self._options = {
            "bootstrap_servers": list(settings.brokers),
            "client_id": settings.prefix,
            "bootstrap_timeout_ms": settings.connect_timeout * 1000,
            "request_timeout_ms": REQUEST_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
            **security_options(settings),
        }
        self.admin = self._connect(KafkaAdminClient)
        self._clients.callback(lambda: self.admin.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    def consumer(self, **options: Any) -> Any:
        """It yields bytes: after an error in a deserialiser, the next poll would spin for ever."""
        safe = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "fetch_max_bytes": 8 << 20,
            "metrics_enabled": False,
        }
        consumer = self._connect(KafkaConsumer, **safe | options)
        self._clients.callback(_close_consumer, consumer)
        read_lean_records(consumer)
        return consumer

    def client(self) -> Any:
        """A bare client, with no thread: it works only while it is polled."""
        client = self._connect(_bootstrapped_client)
        self._clients.callback(client.close)
        return client

    def ask(self, request: str, *arguments: Any, **options: Any) -> Any:
        """Call the admin client. It neither retries nor notices that brokers have come or gone, so this does both."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return getattr(self.admin, request)(*arguments, **options)
            except (errors.RetriableError, errors.UnknownBrokerIdError) as error:
                with suppress(Unreachable):
                    stale, self.admin = self.admin, self._connect(KafkaAdminClient, bootstrap_timeout_ms=1000)
                    stale.close()
                if time.monotonic() >= deadline:
                    raise errors.KafkaTimeoutError(str(error)) from None
                time.sleep(0.1)

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Do not retry: for a question that can wait, and must not hold up the partitions that are well."""
        self._patience = 0
        try:
            yield
        finally:
            self._patience = _PATIENCE_SECONDS

    def partitions(self, topics: Collection[str]) -> list[Partition]:
        """Return the partitions of those of the topics that exist."""
        found = []
        for topic in self.ask("describe_topics", list(topics)):
            error = errors.for_code(topic["error_code"])
            if error is errors.TopicAuthorizationFailedError:
                raise FilterdError(f"no permission for the topic {topic['name']}")
            if error not in (errors.NoError, errors.UnknownTopicOrPartitionError):
                raise error(topic["name"])
            found += [TopicPartition(topic["name"], number) for number in range(len(topic["partitions"]))]
        return found

    def beginnings(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))

    def ends(self, partitions: Collection[Partition]) -> dict[Partition, int]:
        return self._offsets(dict.fromkeys(partitions, OffsetSpec.LATEST))

    def starts(self, partitions: Collection[Partition], start: str | float) -> dict[Partition, int]:
        """Return the offsets that `--start` means."""
        if isinstance(start, str):
            return self.beginnings(partitions) if start == "earliest" else self.ends(partitions)
        ends = self.ends(partitions)
        first_after = self._offsets(dict.fromkeys(partitions, max(0, int(start * 1000))))
        return ends | {partition: offset for partition, offset in first_after.items() if offset >= 0}

    def committed(self, group: str) -> dict[Partition, int]:
        offsets = self.ask("list_group_offsets", group)[group]
        return {partition: committed.offset for partition, committed in offsets.items() if committed.offset >= 0}

    def _offsets(self, wanted: Mapping[Partition, int]) -> dict[Partition, int]:
        found = self.ask("list_partition_offsets", wanted, "read_committed") if wanted else {}
        return {partition: answer.offset for partition, answer in found.items()}

    def _connect(self, make: Any, **options: Any) -> Any:
        """A client that fails to connect leaves its thread and sockets behind, and an outage has many failures."""
        with hearing_failures() as failures, ExitStack() as leftovers:

            def make_network(**config: Any) -> Any:
                network = KafkaNetClient(**config)
                leftovers.callback(network.close)
                network.cluster.config["allow_auto_create_topics"] = False  # the clients ignore their own option
                return network

            try:
                client = make(kafka_client=make_network, **self._options | options)
            except errors.KafkaError as error:
                raise Unreachable(why_unreachable(self.settings, error, failures)) from None
            leftovers.pop_all()
        return client


@contextmanager
def connect(settings: Connection) -> Iterator[Cluster]:
    """Connect for the length of a command, and word Kafka's errors for its user."""
    try:
        with Cluster(settings) as cluster:
            yield cluster
    except errors.KafkaError as error:
        raise FilterdError(describe(error)) from None


def _bootstrapped_client(kafka_client: Any, **options: Any) -> Any:
    client = kafka_client(**options)
    client.check_version(timeout_ms=options["bootstrap_timeout_ms"])
    return client


def _close_consumer(consumer: Any) -> None:
    with suppress(errors.KafkaError):  # with the broker down, it cannot leave its group
        consumer.close(False, _CLOSING_SECONDS * 1000)

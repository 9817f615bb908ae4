"""One connection to Kafka: its clients, with the defaults overridden that would lose data, and what it can be asked."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetSpec, TopicPartition, errors

from filterd.errors import FilterdError
from filterd.inputs.limits import MAX_DOCUMENT_BYTES
from filterd.stream.headers import forgive_header_names
from filterd.stream.security import security_options
from filterd.stream.settings import Connection

Partition = Any  # kafka.TopicPartition
Record = Any  # kafka's ConsumerRecord

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES + (1 << 20)
DELIVERY_SECONDS = 60
_REQUEST_SECONDS = 15
_PATIENCE_SECONDS = 30
_CLOSING_SECONDS = 2


class Unreachable(FilterdError):
    """No broker would talk to us."""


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
            "request_timeout_ms": _REQUEST_SECONDS * 1000,
            "reconnect_backoff_max_ms": 1000,
            **security_options(settings),
        }
        self.admin = self._connect(KafkaAdminClient, lambda admin: admin.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._clients.close()

    def consumer(self, **options: Any) -> Any:
        """It yields bytes: after an error in a deserialiser, the next poll would spin for ever."""
        forgive_header_names()
        safe = {
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "allow_auto_create_topics": False,
            "fetch_max_bytes": 8 << 20,
            "metrics_enabled": False,
        }
        return self._connect(
            KafkaConsumer, lambda consumer: consumer.close(False, _CLOSING_SECONDS * 1000), **safe | options
        )

    def producer(self) -> Any:
        """One refused record would kill an idempotent producer. A single request in flight keeps the order instead."""
        return self._connect(
            KafkaProducer,
            _close_producer,
            enable_idempotence=False,
            acks="all",
            max_in_flight_requests_per_connection=1,
            batch_size=256 << 10,
            linger_ms=100,
            max_request_size=MAX_RECORD_BYTES,
            max_block_ms=_REQUEST_SECONDS * 1000,
            delivery_timeout_ms=DELIVERY_SECONDS * 1000,
            compression_type=None if self.settings.compression == "none" else self.settings.compression,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )

    def ask(self, request: Callable[..., Any], *arguments: Any) -> Any:
        """The admin client does not retry, though a new topic or a new cluster needs a moment to find its leaders."""
        deadline = time.monotonic() + self._patience
        while True:
            try:
                return request(*arguments)
            except errors.RetriableError:
                if time.monotonic() >= deadline:
                    raise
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
        for topic in self.ask(self.admin.describe_topics, list(topics)):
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
        offsets = self.ask(self.admin.list_group_offsets, group)[group]
        return {partition: committed.offset for partition, committed in offsets.items() if committed.offset >= 0}

    def _offsets(self, wanted: Mapping[Partition, int]) -> dict[Partition, int]:
        found = self.ask(self.admin.list_partition_offsets, wanted, "read_committed") if wanted else {}
        return {partition: answer.offset for partition, answer in found.items()}

    def _connect(self, make: Any, close: Callable[[Any], None], **options: Any) -> Any:
        with _hearing_failures() as failures:
            try:
                client = make(**self._options, **options)
            except errors.KafkaError as error:
                raise Unreachable(self._why_unreachable(error, failures)) from None
        self._clients.callback(_close_quietly, close, client)
        return client

    def _why_unreachable(self, error: Exception, failures: list[str]) -> str:
        brokers, heard = ",".join(self.settings.brokers), " ".join([*failures, str(error)])
        last = failures[-1] if failures else str(error)
        if "SaslAuthenticationFailed" in heard:
            return f"Kafka at {brokers} refused the user name or the password"
        if "UnsupportedSaslMechanism" in heard or "IllegalSaslState" in heard:
            return f"Kafka at {brokers} does not offer this SASL mechanism on this port"
        if "CERTIFICATE_VERIFY_FAILED" in heard:
            return f"cannot verify the certificate of Kafka at {brokers}; check tls_ca_file and the host name ({last})"
        if "Handshake failed" in heard:
            return f"no TLS handshake with {brokers}; if that port has no TLS, set --no-tls ({last})"
        if "disconnected" in heard or "reset" in heard.lower() or "InvalidReceive" in heard:
            if self.settings.sasl_mechanism and self.settings.tls is not False:
                # The client drops a refusal that arrives together with the end of the connection.
                return f"Kafka at {brokers} hung up during the login; it probably refused the user name or the password"
            return f"{brokers} closed the connection; does it need TLS, a client certificate or SASL? ({last})"
        return f"no Kafka broker answers at {brokers}; start one (`make kafka`) or set --brokers ({last})"


@contextmanager
def connect(settings: Connection) -> Iterator[Cluster]:
    """Connect for the length of a command, and word Kafka's errors for its user."""
    try:
        with Cluster(settings) as cluster:
            yield cluster
    except errors.KafkaError as error:
        raise FilterdError(describe(error)) from None


def describe(error: Exception) -> str:
    """Word an error of Kafka's or of ours. Neither holds any text of a document."""
    if isinstance(error, errors.TopicAuthorizationFailedError | errors.GroupAuthorizationFailedError):
        kind = "topic" if isinstance(error, errors.TopicAuthorizationFailedError) else "consumer group"
        named = error.args[0] if error.args and error.args[0] else ""
        names = named.rpartition("GROUP/")[2].rstrip(": ") if isinstance(named, str) else ", ".join(sorted(named))
        return f"no permission for the {kind} {names}".strip()
    return str(error) if isinstance(error, FilterdError) else f"Kafka: {error}"


def _close_producer(producer: Any) -> None:
    try:
        producer.close(_CLOSING_SECONDS)
    except errors.KafkaError:
        # With the broker down, `close` gives up before it stops its thread, which would go on to send stale records.
        producer._sender.force_close()
        producer._closed = True


def _close_quietly(close: Callable[[Any], None], client: Any) -> None:
    with suppress(errors.KafkaError):
        close(client)


@contextmanager
def _hearing_failures() -> Iterator[list[str]]:
    """Whatever stops a client from connecting, it raises a timeout. Only its log tells the cause."""
    failures: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if str(record.msg).startswith(("Bootstrap connection", "Bootstrap attempt")):
                failures[-20:] = [*failures[-19:], record.getMessage().partition("failed: ")[2].partition(" (back")[0]]

    logger, listener = logging.getLogger("kafka.net.manager"), Listener(logging.WARNING)
    logger.addHandler(listener)
    try:
        yield failures
    finally:
        logger.removeHandler(listener)

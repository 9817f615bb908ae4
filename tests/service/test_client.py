"""The Kafka client on the real broker: errors that pass, quotas, its sockets, and records that are mostly headers."""

import socket

import pytest
from kafka import KafkaProducer

from filterd.console.caches.documents import MOST_BYTES, DocumentCache
from filterd.kafka.failures import Unavailable
from filterd.kafka.internals import POLL_BYTES
from filterd.kafka.reader import PartitionReader
from filterd.kafka.structs import Outgoing, Partition
from filterd.service.settings import ConsoleSettings
from filterd.service.topics import connect

pytestmark = pytest.mark.kafka


@pytest.fixture
def site(deploy):
    return deploy(None, partitions=1)


@pytest.fixture
def topics(site, broker):
    """A connection through the link."""
    site.create("documents")
    with connect(ConsoleSettings(brokers=(broker.link.address,), prefix=site.prefix)) as connected:
        yield connected
    broker.link.mend()


def record_of(site, value):
    return Outgoing(site.topic("documents"), 0, None, value)


def test_errors_that_pass_are_tried_again_and_others_refuse(site, topics, broker):
    publisher = topics.publisher()
    for code in (2, 8, 44, -1, 999):
        answers = [code, code]
        broker.link.error_for = lambda _, answers=answers: answers and answers.pop()
        assert publisher.offer([record_of(site, b"%d" % code)]) == [] == answers
    broker.link.error_for = lambda _: 87
    assert "InvalidRecordError" in publisher.offer([record_of(site, b"invalid")])[0].reason
    assert [record.value for record in site.raw("documents")] == [b"2", b"8", b"44", b"-1", b"999"]


def test_a_record_that_must_not_be_repeated_is_sent_once(site, topics, broker):
    publisher, answers = topics.publisher(), [7, 7]  # a timeout, after which the broker may have the record
    broker.link.error_for = lambda _: answers and answers.pop()
    with pytest.raises(Unavailable, match="RequestTimedOut"):
        publisher.offer([record_of(site, b"once")], may_retry=False)
    assert answers == [7]
    publisher.publish([record_of(site, b"next")])
    assert [record.value for record in site.raw("documents")] == [b"next"]


def test_time_under_a_quota_is_no_failure(site, topics, monkeypatch):
    monkeypatch.setattr("filterd.kafka.publisher._SECONDS_OF_FAILURE", 0.2)
    throttled = []
    topics.note_throttling = throttled.append
    publisher = topics.publisher()
    with site.producer_quota(100_000):
        for _ in range(10):  # the quota takes a moment to apply
            publisher.publish([record_of(site, bytes(250_000))])
            if throttled:
                break
    assert sum(throttled) > 1


def test_connections_suit_a_load_balancer_that_drops_quiet_ones(topics):
    topics.cluster.describe([])
    network = topics.cluster.admin._manager
    (connection,) = network._conns.values()
    assert connection.transport._sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    assert network.config["connections_max_idle_ms"] < 240_000
    assert topics.publisher()._replication_timeout_ms > 20_000  # Event Hubs takes no less


def test_headers_count_towards_what_is_held_in_memory(site, topics, broker):
    header = [("trace", bytes(200_000))]
    options = {"compression_type": "zstd", "batch_size": 16 << 20, "max_request_size": 17 << 20, "linger_ms": 200}
    with KafkaProducer(bootstrap_servers=broker.address, **options) as producer:
        site.send([{"id": number, "text": "tiny"} for number in range(150)], producer=producer, headers=header)
    reader, polled = PartitionReader(topics.cluster), []
    reader.follow({Partition(site.topic("documents"), 0): 0})
    while sum(polled) < 150:
        polled.append(len(reader.poll(1)))
    assert max(polled) <= POLL_BYTES // 200_000 + 1

    recent = DocumentCache(topics.settings, frozenset)
    recent.refresh(topics, reader)
    assert 0 < len(recent.window.documents) <= MOST_BYTES // 200_000

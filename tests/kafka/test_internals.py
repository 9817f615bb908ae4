"""What connections.py and internals.py assume of kafka-python. After an upgrade, a failure names what has moved."""

import inspect

import pytest
from kafka import KafkaConsumer
from kafka.cluster import ClusterMetadata
from kafka.consumer.fetcher import Fetcher
from kafka.coordinator.base import BaseCoordinator
from kafka.net.connection import KafkaConnection
from kafka.net.manager import KafkaConnectionManager
from kafka.net.transport import KafkaTCPTransport
from kafka.protocol.parser import KafkaProtocol
from kafka.record.default_records import DefaultRecordBatch

from filterd.kafka.connections import make_network

OVERRIDDEN = [  # a class, its method, the method's first parameters, and what calls it
    (KafkaConnection, "_request_timed_out", ["future", "sent_at", "timeout_at"], KafkaConnection._send_request),
    (KafkaConnectionManager, "get_connection", ["node_id"], KafkaConnectionManager.send),
    (KafkaConnectionManager, "connection_delay", ["node_id"], BaseCoordinator.coordinator),
    (KafkaConnectionManager, "_build_transport", ["node"], KafkaConnectionManager._connect),
    (
        KafkaConnectionManager,
        "send",
        ["request", "node_id", "request_timeout_ms"],
        ClusterMetadata._do_refresh_metadata,
    ),
    (Fetcher, "fetched_records", [], Fetcher.fetch_records),
    (Fetcher, "_append", ["drained", "part", "max_records", "update_offsets"], Fetcher.fetched_records),
    (Fetcher.PartitionRecords, "take", ["n"], Fetcher._append),
    (Fetcher.PartitionRecords, "_unpack_records", ["tp", "records"], Fetcher.PartitionRecords.__init__),
]
USED = {
    KafkaConsumer: ["_fetcher", "_subscription", "_manager"],
    KafkaConnectionManager: ["_conns", "_net", "_do_bootstrap"],
    KafkaConnection: ["in_flight_requests", "transport", "parser", "net"],
    KafkaTCPTransport: ["last_read", "last_write", "_sock"],
    KafkaProtocol: ["_receiving"],
    DefaultRecordBatch: ["_buffer", "_pos"],
    Fetcher: ["PartitionRecords"],
    Fetcher.PartitionRecords: [
        *("record_iterator", "next_fetch_offset", "leader_epoch", "bytes_read", "aborted_producer_ids"),
        *("_consume_aborted_transactions_up_to", "_contains_abort_marker", "_is_batch_aborted"),
    ],
}


@pytest.mark.parametrize(("owner", "method", "parameters", "caller"), OVERRIDDEN)
def test_an_overridden_method_is_still_called_in_the_same_way(owner, method, parameters, caller):
    assert list(inspect.signature(getattr(owner, method)).parameters)[1:][: len(parameters)] == parameters
    assert f".{method}(" in inspect.getsource(caller), f"{caller.__qualname__} no longer calls {method}"


@pytest.mark.parametrize("owner", USED)
def test_the_private_attributes_are_still_there(owner):
    source = inspect.getsource(owner)
    assert [name for name in USED[owner] if f"self.{name}" not in source] == []


def test_a_client_never_asks_for_a_topic_to_be_created():
    network = make_network(bootstrap_servers=["127.0.0.1:1"])
    try:
        assert "config['allow_auto_create_topics']" in inspect.getsource(type(network.cluster))
        assert network.cluster.config["allow_auto_create_topics"] is False
    finally:
        network.close()

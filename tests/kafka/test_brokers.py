"""Each test runs on the real broker and on the one in memory, so that what passes on one holds on the other."""

import socket
import time
import uuid
from contextlib import ExitStack

import pytest
from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource
from kafka.protocol import consumer, metadata, producer
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from tests.kafka.memory.node import HANDLERS
from tests.kafka.memory.topics import DEFAULT_CONFIGS
from tests.service.harness import PATIENCE, eventually

LONG_MS = 1000 * PATIENCE


@pytest.fixture(params=["memory_broker", pytest.param("real_broker", marks=pytest.mark.kafka)])
def broker(request):
    return request.getfixturevalue(request.param)


class Connection:
    """Requests as they are, with no client library to retry them or to hide an answer."""

    def __init__(self, address):
        host, port = address.split(":")
        self._socket = socket.create_connection((host, int(port)), PATIENCE)
        self._stream = self._socket.makefile("rb")

    def close(self):
        self._stream.close()
        self._socket.close()

    def send(self, request):
        """Return a function that waits for the answer."""
        _, request.API_VERSION, _ = HANDLERS[request.API_KEY]
        request.with_header()
        self._socket.sendall(request.encode(header=True, framed=True))

        def receive():
            frame = self._stream.read(int.from_bytes(self._stream.read(4)))
            return request.header.get_response_class().decode(frame, header=True)

        return receive

    def ask(self, request):
        return self.send(request)()


@pytest.fixture
def connect(broker):
    with ExitStack() as connections:

        def connected(address=broker.address):
            connections.callback((connection := Connection(address)).close)
            return connection

        yield connected


@pytest.fixture
def admin(broker):
    with KafkaAdminClient(bootstrap_servers=broker.address) as client:
        yield client


def error_of(answer):
    return errors.for_code(answer.error_code)


def batch_of(*values, key=b"key", timestamp=1000, codec=0):
    """Its records are dated a millisecond apart."""
    builder = MemoryRecordsBuilder(magic=2, compression_type=codec, batch_size=10 << 20)
    for number, value in enumerate(values):
        builder.append(timestamp + number, key, value)
    builder.close()
    return bytes(builder.buffer())


def records_in(fetched):
    return [record for batch in MemoryRecords(bytes(fetched.records or b"")) for record in batch]


class Topic:
    """A new name for a topic of two partitions."""

    def __init__(self, admin, connection):
        self.name, self._admin, self._connection = f"t{uuid.uuid4().hex[:8]}", admin, connection

    def create(self, configs=None):
        """Kafka answers before the partitions take records."""
        self._admin.create_topics({self.name: {"num_partitions": 2, "configs": configs or {}}})
        eventually(lambda: not any(one.error_code for one in self.fetch({0: 0, 1: 0})), "the partitions")
        return self

    def delete(self):
        self._admin.delete_topics([self.name])
        eventually(lambda: error_of(self.describe()) is errors.UnknownTopicOrPartitionError, "the deletion")

    def describe(self, create=False):
        wanted = metadata.MetadataRequest.MetadataRequestTopic(name=self.name)
        request = metadata.MetadataRequest(topics=[wanted], allow_auto_topic_creation=create)
        return self._connection.ask(request).topics[0]

    def configs(self):
        found = self._admin.describe_configs([ConfigResource("TOPIC", self.name)], config_filter="all")
        return {key: config["value"] for key, config in found["topic"][self.name].items()}

    def produce(self, batch, partition=0):
        request = producer.ProduceRequest(acks=-1, timeout_ms=LONG_MS, topic_data=[(self.name, [(partition, batch)])])
        return self._connection.ask(request).responses[0].partition_responses[0]

    def fetch_request(self, offsets, wait_ms=0, partition_bytes=1 << 20):
        of_topic = consumer.FetchRequest.FetchTopic
        partitions = [
            of_topic.FetchPartition(partition=number, fetch_offset=offset, partition_max_bytes=partition_bytes)
            for number, offset in offsets.items()
        ]
        topics = [of_topic(topic=self.name, partitions=partitions)]
        return consumer.FetchRequest(max_wait_ms=wait_ms, min_bytes=1, isolation_level=1, topics=topics)

    def fetch(self, offsets, **limits):
        return self._connection.ask(self.fetch_request(offsets, **limits)).responses[0].partitions

    def offset_at(self, when):
        (found,) = self._admin.list_partition_offsets({TopicPartition(self.name, 0): when}).values()
        return found.offset


@pytest.fixture
def topic(admin, connect):
    return Topic(admin, connect())


def test_a_topic_is_created_once_and_has_another_id_and_no_records_after_its_deletion(topic, admin):
    assert error_of(topic.describe()) is error_of(topic.produce(batch_of(b"a"))) is errors.UnknownTopicOrPartitionError
    first = topic.create().describe()
    assert sorted(one.partition_index for one in first.partitions) == [0, 1]
    assert error_of(topic.produce(batch_of(b"a"), partition=2)) is errors.UnknownTopicOrPartitionError
    with pytest.raises(errors.TopicAlreadyExistsError):
        topic.create()
    topic.produce(batch_of(b"a"))
    topic.delete()
    assert topic.create().describe().topic_id != first.topic_id
    assert topic.offset_at(OffsetSpec.LATEST) == 0


def test_a_bad_name_or_too_many_replicas_are_refused(topic, admin):
    with pytest.raises(errors.InvalidReplicationFactorError):
        admin.create_topics({topic.name: {"num_partitions": 1, "replication_factor": 2}})
    topic.name = "no spaces"
    with pytest.raises(errors.InvalidTopicError):
        topic.create()
    assert error_of(topic.describe()) is errors.InvalidTopicError


def test_a_client_that_allows_it_gets_a_missing_topic_with_one_partition(topic):
    topic.describe(create=True)
    assert len(eventually(lambda: topic.describe().partitions, "the topic")) == 1


def test_a_client_of_the_link_stays_on_the_link(broker, connect):
    for address in (broker.address, broker.link.address):
        (node,) = connect(address).ask(metadata.MetadataRequest(topics=[])).brokers
        assert f"{node.host}:{node.port}" == address


def test_settings_have_their_defaults_and_a_change_takes_effect(topic, admin):
    assert (DEFAULT_CONFIGS | {"retention.ms": "-1"}).items() <= topic.create({"retention.ms": "-1"}).configs().items()
    admin.alter_configs([ConfigResource("TOPIC", topic.name, {"max.message.bytes": "200"})], raise_on_unknown=False)
    eventually(lambda: topic.produce(batch_of(bytes(200))).error_code, "the limit")
    fits, exceeds = batch_of(bytes(127)), batch_of(bytes(128))
    assert (len(fits), error_of(topic.produce(fits))) == (200, errors.NoError)
    assert error_of(topic.produce(exceeds)) is errors.MessageSizeTooLargeError
    assert {"retention.ms": "-1", "max.message.bytes": "200"}.items() <= topic.configs().items()


@pytest.mark.parametrize("codec", range(5))
def test_records_are_numbered_in_each_partition_and_come_back_in_whole_batches(topic, codec):
    topic.create()
    sent = [(0, [b"a" * 99, None]), (1, [b"b" * 99]), (0, [b"c" * 99, b"d" * 99])]
    assert [topic.produce(batch_of(*values, codec=codec), at).base_offset for at, values in sent] == [0, 0, 2]
    first, second = topic.fetch({0: 3, 1: 0})
    assert [(one.offset, one.timestamp, one.value[:1]) for one in records_in(first)] == [
        (2, 1000, b"c"),
        (3, 1001, b"d"),
    ]
    assert (first.high_watermark, first.last_stable_offset, second.high_watermark) == (4, 4, 1)
    assert [one.value for one in records_in(topic.fetch({0: 0})[0])][:2] == sent[0][1]


def test_a_damaged_batch_is_refused_and_so_is_a_record_without_a_key_in_a_compacted_topic(topic):
    topic.create({"cleanup.policy": "compact"})
    assert error_of(topic.produce(batch_of(b"whole").replace(b"whole", b"holed"))) is errors.CorruptRecordError
    assert error_of(topic.produce(batch_of(b"a", key=None))) is errors.InvalidRecordError
    assert topic.offset_at(OffsetSpec.LATEST) == 0


def test_a_topic_can_date_its_records_by_the_brokers_clock(topic):
    began = int(time.time() * 1000)
    topic.create({"message.timestamp.type": "LogAppendTime"}).produce(batch_of(b"a", b"b"))
    (fetched,) = topic.fetch({0: 0})
    assert all(batch.validate_crc() for batch in MemoryRecords(bytes(fetched.records)))
    assert [began <= record.timestamp <= time.time() * 1000 for record in records_in(fetched)] == [True, True]


def test_a_fetch_keeps_to_its_size_but_for_its_first_batch(topic):
    topic.create()
    for partition in (0, 0, 0, 1):
        topic.produce(batch_of(bytes(1000)), partition)
    for size, counts in ((10, [1, 0]), (2500, [2, 1])):
        assert [len(records_in(one)) for one in topic.fetch({0: 0, 1: 0}, partition_bytes=size)] == counts


def test_a_fetch_waits_for_a_record_until_its_time_is_up(topic, connect):
    topic.create()
    began = time.monotonic()
    assert not records_in(topic.fetch({0: 0}, wait_ms=300)[0]) and time.monotonic() - began > 0.25
    receive = connect().send(topic.fetch_request({0: 0}, wait_ms=2 * LONG_MS))
    time.sleep(0.1)
    topic.produce(batch_of(b"awaited"))
    assert [record.value for record in records_in(receive().responses[0].partitions[0])] == [b"awaited"]


def test_offsets_are_found_by_time_and_deleted_ones_are_out_of_range(topic, admin):
    topic.create()
    for timestamp in (1000, 3000, 2000):
        topic.produce(batch_of(b"a", b"b", timestamp=timestamp))
    assert [topic.offset_at(when) for when in (0, 1001, 2000, 3002)] == [0, 1, 2, -1]
    admin.delete_records({TopicPartition(topic.name, 0): 3})
    assert [topic.offset_at(when) for when in (OffsetSpec.EARLIEST, 0, OffsetSpec.LATEST)] == [3, 3, 6]
    refused = [error_of(topic.fetch({0: offset})[0]) is errors.OffsetOutOfRangeError for offset in (2, 3, 6, 7)]
    assert refused == [True, False, False, True]


class Member:
    """Of the group that is named as the topic is. A leader assigns each member its own subscription."""

    def __init__(self, connection, topic, subscription, session_ms=LONG_MS):
        self.id, self.generation = "", -1
        self._connection, self._group = connection, topic.name
        self._subscription, self._session_ms = subscription, session_ms

    def begin_joining(self):
        self._receive = self._connection.send(
            consumer.JoinGroupRequest(
                group_id=self._group,
                session_timeout_ms=self._session_ms,
                rebalance_timeout_ms=LONG_MS,
                member_id=self.id,
                protocol_type="test",
                protocols=[("echo", self._subscription)],
            )
        )

    def end_joining(self):
        """Return the subscriptions that it is shown."""
        joined = self._receive()
        assert error_of(joined) is errors.NoError
        self.generation = joined.generation_id
        self._assignments = [(member.member_id, bytes(member.metadata)) for member in joined.members]
        return {subscription for _, subscription in self._assignments}

    def enrol(self):
        """Get an id, and begin to join with it."""
        self.begin_joining()
        answer = self._receive()
        assert error_of(answer) is errors.MemberIdRequiredError
        self.id = answer.member_id
        self.begin_joining()
        return self

    def sync(self):
        protocol = {"protocol_type": "test", "protocol_name": "echo"}
        request = consumer.SyncGroupRequest(**self._identity(), **protocol, assignments=self._assignments)
        return bytes(self._connection.ask(request).assignment)

    def heartbeat(self):
        return error_of(self._connection.ask(consumer.HeartbeatRequest(**self._identity())))

    def await_rebalance(self):
        eventually(lambda: self.heartbeat() is errors.RebalanceInProgressError, "a rebalance")

    def leave(self):
        request = consumer.LeaveGroupRequest
        self._connection.ask(request(group_id=self._group, members=[request.MemberIdentity(member_id=self.id)]))

    def commit(self, offset, note="", partition=0):
        of_topic = consumer.OffsetCommitRequest.OffsetCommitRequestTopic
        commit = of_topic.OffsetCommitRequestPartition(
            partition_index=partition, committed_offset=offset, committed_metadata=note
        )
        request = consumer.OffsetCommitRequest(
            group_id=self._group,
            member_id=self.id,
            generation_id_or_member_epoch=self.generation,
            topics=[of_topic(name=self._group, partitions=[commit])],
        )
        return error_of(self._connection.ask(request).topics[0].partitions[0])

    def _identity(self):
        return {"group_id": self._group, "member_id": self.id, "generation_id": self.generation}


@pytest.fixture
def member(topic, connect):
    """Makes members, once the broker is ready to coordinate their group."""
    connection, find = connect(), metadata.FindCoordinatorRequest(coordinator_keys=[topic.create().name])
    eventually(lambda: not connection.ask(find).coordinators[0].error_code, "a coordinator")
    probe = Member(connection, topic, b"")
    eventually(lambda: probe.heartbeat() is errors.UnknownMemberIdError, "it to load the group")
    return lambda subscription=b"", **options: Member(connect(), topic, subscription, **options)


def alone(member):
    member.enrol().end_joining()
    member.sync()
    return member


def together(leader, newcomer):
    newcomer.enrol()
    leader.await_rebalance()
    leader.begin_joining()
    assert (leader.end_joining(), newcomer.end_joining()) == ({b"first", b"second"}, set())
    assert (leader.sync(), newcomer.sync()) == (b"first", b"second")


def commits_of(admin, topic):
    found = admin.list_group_offsets(topic.name)[topic.name]
    return {place.partition: (commit.offset, commit.metadata) for place, commit in found.items()}


def test_a_member_that_comes_or_leaves_starts_a_generation(member):
    first, second = alone(member(b"first")), member(b"second")
    together(first, second)
    assert first.generation == second.generation == 2 and first.heartbeat() is second.heartbeat() is errors.NoError
    second.begin_joining()  # a follower that asks for nothing new disturbs nobody
    second.end_joining()
    assert (second.generation, second.sync(), first.heartbeat()) == (2, b"second", errors.NoError)

    first.leave()
    second.await_rebalance()
    second.begin_joining()
    assert (second.end_joining(), second.generation) == ({b"second"}, 3)


def test_a_silent_member_is_dropped_and_cannot_commit_and_one_that_waits_for_it_stays(member, admin, topic):
    began, silent = time.monotonic(), alone(member(b"first", session_ms=2000))
    waiting = member(b"second", session_ms=1000).enrol()
    assert waiting.end_joining() == {b"second"} and time.monotonic() - began >= 2
    assert silent.heartbeat() is silent.commit(5) is errors.UnknownMemberIdError
    assert commits_of(admin, topic) == {}


def test_a_member_can_commit_until_it_joins_again_and_then_only_with_its_new_assignment(member, admin, topic):
    first, second = alone(member(b"first")), member(b"second").enrol()
    first.await_rebalance()
    assert first.commit(1, "handed over") is errors.NoError
    first.begin_joining()
    first.end_joining()
    second.end_joining()
    assert first.commit(2) is errors.RebalanceInProgressError
    first.sync()
    first.generation -= 1
    assert first.commit(3) is first.heartbeat() is errors.IllegalGenerationError
    assert second.commit(4, partition=1) is errors.NoError
    assert commits_of(admin, topic) == {0: (1, "handed over"), 1: (4, "")}


def test_a_tool_can_commit_only_for_a_group_without_members(member, admin, topic):
    tool, replica = member(), alone(member(b"first"))
    assert tool.commit(1) is errors.UnknownMemberIdError
    replica.leave()
    assert tool.commit(2, "x" * 4096) is errors.NoError
    assert tool.commit(3, "x" * 4097) is errors.OffsetMetadataTooLargeError
    assert tool.commit(4, partition=2) is errors.UnknownTopicOrPartitionError
    assert commits_of(admin, topic) == {0: (2, "x" * 4096)}


def test_commits_go_with_their_topic(member, admin, topic):
    assert member().commit(1) is errors.NoError
    topic.delete()
    eventually(lambda: commits_of(admin, topic) == {}, "the commits to go")

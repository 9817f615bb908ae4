"""Which results the route stage queues for destinations, and for which life of their profile."""

import pytest

from filterd.core.records import Delivery, Document, Match
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.settings import DaemonSettings
from filterd.service.stages.match.forwarding import pack_candidates
from filterd.service.stages.route.shard import Checkpoint, Output, Shard
from tests.routing.test_local import candidates_of
from tests.service.stages.test_shard import IDLE, candidates, dated, stored

NOTIFYING = Delivery(notify=("desk",))


def addressed(log):
    """The shard is replaced from its checkpoint before each record."""
    checkpoint, output = Checkpoint(0, 0), Output()
    for end in range(1, len(log) + 1):
        shard = Shard(checkpoint, Names(DaemonSettings()), 60, 100)
        for offset in range(shard.read_up_to, end):
            shard.handle(offset, log[offset], output)
        checkpoint = stored(shard.checkpoint())
    return [
        (result.doc_id if isinstance(result, Match) else "digest", life) for result, life, _ in output.notifications
    ]


def test_a_result_is_queued_for_the_life_that_matched_it():
    lives = {"a": None, "b": "one", "c": "two", "d": ""}
    log = [candidates(doc_id, 10, 20, NOTIFYING, life=life) for doc_id, life in lives.items()]
    assert addressed([*log, *IDLE]) == [*lives.items(), ("digest", "")]


def read(offset):
    document = Document(f"d{offset}", source={"topic": "in", "partition": 0, "offset": offset})
    return pack_candidates(dated(candidates_of([(document, {"p": 0.5})]), 10), {"p": NOTIFYING}, {}, 10_000)[0]


def at(offset, is_fresh_start=False, rewind_id="", topic_id="first"):
    position = wire.Position("in", 0, topic_id, offset, 0, is_fresh_start, rewind_id)
    return wire.pack(wire.Reports(20, {"in": 1}, [], [position]))


@pytest.mark.parametrize(
    ("rewind", "again"),
    [
        ([at(0, True, "id")], []),
        ([at(0, True)], []),  # by another tool
        ([at(0, True, "id"), read(0), at(1), at(0, True, "second")], []),
        ([at(0, True, wire.NOTIFYING_REWIND + "id")], ["d0", "d1"]),
        ([at(0, True, "id"), at(0, True, topic_id="created anew")], ["d0", "d1"]),
    ],
)
def test_a_document_that_is_read_again_is_notified_only_when_that_was_asked_for(rewind, again):
    log = [at(0, True), read(0), read(1), at(2), *rewind, read(0), read(1), read(2)]
    # The window that was open at the rewind had not been notified yet.
    assert [name for name, _ in addressed(log)] == ["d0", "d1", "digest", *again, "d2"]

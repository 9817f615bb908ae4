"""The route stage's records and state, with no broker."""

import random

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from filterd.core.candidates import PackedCandidates
from filterd.core.errors import BadRecord, FilterdError
from filterd.core.records import Delivery, Document, Match
from filterd.kafka.structs import Partition
from filterd.routing.digests import Digest
from filterd.routing.watermarks import Report
from filterd.service import wire
from filterd.service.names import Names
from filterd.service.settings import DaemonSettings
from filterd.service.stages.match.forwarding import Dated, pack_candidates, shortened
from filterd.service.stages.route.shard import Checkpoint, Output, Shard, Snapshot
from tests.routing.test_local import candidates_of

SOURCE = {"topic": "in", "partition": 0}


def candidate(doc_id, profiles, score=0.5, title=""):
    return candidates_of([(Document(doc_id, title, source=SOURCE), dict.fromkeys(profiles, score))])


def dated(candidates, date=0.0):
    return Dated(shortened(candidates), np.array([date], float), np.zeros(1), [(Partition("in", 0), 1)])


def candidates(doc_id, date, clock=1e9, delivery=None, score=0.5, life="", profile="p", title=""):
    """With a `life` of None, the record is as earlier releases wrote it."""
    candidates = dated(candidate(doc_id, profile, score, title), date)
    (value,) = pack_candidates(candidates, {profile: delivery or Delivery()}, {}, 10_000)
    lives = None if life is None else {profile: life} if life else {}
    return wire.pack(replace(wire.unpack(value, msgspec.msgpack.Decoder(wire.Forwarded)), clock=clock, lives=lives))


def tick(clock, newest=None, deleted=()):
    reports = [Report("in", 0, newest, tick=True, quiet=newest is None)]
    return wire.pack(wire.Reports(clock, {"in": 1}, reports, deleted=list(deleted)))


def stored(state):
    return wire.unpack(wire.pack(state), msgspec.msgpack.Decoder(type(state)))


def run(log, checkpoint=None, remembered=5, snapshot=None):
    checkpoint = checkpoint or Checkpoint(0, 0)
    shard, results = Shard(checkpoint, Names(DaemonSettings()), 60, remembered, snapshot), []
    for offset in range(shard.read_up_to, len(log)):
        shard.handle(offset, log[offset], output := Output())
        results += [match for _, published in output.matches for match in published.matches()]
        results += [digest for _, digest in output.digests]
    return shard, results


@pytest.mark.parametrize("seed", range(3))
def test_resuming_from_any_checkpoint_publishes_exactly_the_rest(seed):
    chance, log = random.Random(seed), []
    for step in range(120):
        if chance.random() < 0.6:
            doc_id, delivery = f"d{step - chance.randrange(4)}", Delivery(top_k=2, cap=5, cap_period=20)
            date, life = step * 300.0 - chance.randrange(5000), str((step + chance.randrange(9)) // 50)
            log.append(candidates(doc_id, date, 1e9 + step, delivery, chance.random(), life, chance.choice("pppq")))
        else:
            deleted = [("p", "0")] * (60 < step < 65)
            log.append(tick(1e9 + step, chance.choice((None, None, step * 300.0)), deleted))
    everything, snapshot = run(log)[1], None
    for cut in range(0, len(log), 2):
        shard, before = run(log[:cut])
        checkpoint = stored(shard.checkpoint())
        snapshot = stored(shard.snapshot()) if cut % 14 == 10 else snapshot
        assert before + run(log, checkpoint, snapshot=snapshot)[1] == everything


def shown(results):
    return [one.doc_id if isinstance(one, Match) else [result.doc_id for result in one.results] for one in results]


STRICT = {"delivery": Delivery(cap=2, drop_duplicates=True), "title": "Harbour fire put out", "clock": 20}
IDLE = [tick(21, 10), tick(26), tick(31)]


@pytest.mark.parametrize("first_life", ["one", ""])
def test_a_name_that_is_used_again_inherits_no_digest_memory_or_cap(first_life):
    earlier = [candidates(doc_id, 10, life=first_life, **STRICT | {"title": doc_id}) for doc_id in "xy"]
    earlier += [*IDLE, candidates("a", 10, life=first_life, **STRICT), candidates("z", 10, life=first_life, clock=20)]
    later = [candidates("a", 10, life="two", **STRICT), candidates("x2", 10, life="two", **STRICT | {"title": "x"})]
    shard, before = run(earlier)
    assert shown(before) == ["x", "y", ["x", "y"], "z"]
    after = run([*earlier, *later, tick(36, 10), tick(41), tick(46), tick(9000)], stored(shard.checkpoint()))[1]
    assert shown(after) == ["a", "x2", ["a", "x2"]]


def test_a_deleted_profile_gets_no_more_digests_and_a_lagging_replica_cannot_disturb_its_successor():
    log = [candidates("a", 10, life="one"), tick(1e9, 10, [("p", "one")]), tick(1e9 + 5), tick(1e9 + 10)]
    assert shown(run(log)[1]) == ["a"]
    log += [candidates("b", 10, life="two"), candidates("stale", 10, life="one"), candidates("b", 10, life="two")]
    log += [tick(1e9 + 15, 10, [("p", "one"), ("p", "never seen")]), tick(1e9 + 20), tick(1e9 + 25)]
    assert shown(run(log)[1]) == ["a", "b", "stale", ["b"]]


def test_a_live_profile_keeps_what_a_release_without_lives_left():
    earlier = [candidates("a", 10, life=None, **STRICT)]
    checkpoint = msgspec.to_builtins(run(earlier)[0].checkpoint(), builtin_types=[bytes])
    del checkpoint["lives"], checkpoint["merged_digests"]
    checkpoint["windows"] = [window[:7] for window in checkpoint["windows"]]
    checkpoint["allowances"] = {name: allowance[:2] for name, allowance in checkpoint["allowances"].items()}
    later = [candidates(doc_id, 10, life="one", **STRICT) for doc_id in ("a", "copy")]
    later += [candidates(doc_id, 10, life="one", **STRICT | {"title": doc_id}) for doc_id in "bc"]
    assert shown(run([*earlier, *later, *IDLE], msgspec.convert(checkpoint, Checkpoint))[1]) == ["b", ["a", "b", "c"]]


def test_a_snapshot_is_due_after_many_documents_and_has_what_the_log_has_lost():
    log = [candidates("a", 10, profile="q"), *(candidates(f"d{number}", 10) for number in range(30))]
    assert not run(log[:4])[0].needs_snapshot
    shard = run(log)[0]
    assert shard.needs_snapshot
    snapshot = stored(shard.snapshot())
    assert isinstance(snapshot, Snapshot) and shard.checkpoint().reread_from == len(log) and not shard.needs_snapshot
    assert run([None] * len(log) + log[:1], stored(shard.checkpoint()), snapshot=snapshot)[1] == []


def backlog(hours, cap, clock=1e9):
    for hour in hours:
        yield candidates(f"d{hour}", hour * 3600.0, clock, Delivery(cap=cap, top_k=2), score=hour / 100)
        yield tick(clock + hour / 1000, hour * 3600.0)


@pytest.mark.parametrize("cap", [1, 5])
def test_a_cap_limits_the_digests_of_a_backlog_and_the_last_has_the_rest(cap):
    log = [*backlog(range(67), cap), tick(1e9 + 5), tick(1e9 + 10)]
    digests = [one for one in run(log)[1] if isinstance(one, Digest)]
    assert [digest.total for digest in digests] == [1] * (cap - 1) + [68 - cap]
    assert shown(digests[-1:]) == [["d66", "d65"]]
    assert (digests[-1].window_start.timestamp(), digests[-1].window_end.timestamp()) == ((cap - 1) * 3600, 67 * 3600)

    log += [*backlog(range(67, 70), cap, 1e9 + 15), tick(1e9 + 20), tick(1e9 + 25)]
    assert [one for one in run(log)[1] if isinstance(one, Digest)] == digests
    assert run([*log, tick(1e9 + 3600)])[1][-1].total == 3


def test_a_cap_leaves_digests_that_are_on_time_alone():
    delivery, log = Delivery(cap=1, cap_period=86400), []
    for hour in range(9):
        log += [
            candidates(f"d{hour}", hour * 3600.0, hour * 3600.0, delivery),
            tick(hour * 3600.0 + 70, hour * 3600 + 70),
        ]
    assert shown(run(log)[1]) == ["d0", *([f"d{hour}"] for hour in range(8))]


def test_a_window_that_idleness_closed_reopens_with_a_new_id():
    log = [candidates("a", 10), tick(1e9, 10), tick(1e9 + 5), candidates("b", 20), tick(1e9 + 10, 20), tick(1e9 + 15)]
    _, first, _, second = run(log)[1]
    assert (first.window_start, first.total) == (second.window_start, second.total) and first.id != second.id


def test_after_its_first_digest_an_idle_profile_waits_for_the_clock():
    log = [candidates("a", 10), tick(11, 10), tick(16), candidates("b", 20), tick(21, 20), tick(26), tick(3599)]
    assert [isinstance(result, Match) for result in run(log)[1]] == [True, False, True]
    assert run([*log, tick(3601)])[1][-1].results[0].doc_id == "b"


def test_a_cap_holds_back_a_backlog_of_many_days():
    log = [candidates(f"d{day}", day * 86400.0, 1e9, Delivery(cap=2)) for day in range(9)]
    assert len(run([*log, candidates("next", 1e6, 1e9 + 3600, Delivery(cap=2))])[1]) == 3


def test_a_foreign_record_is_bad_but_a_newer_format_stops_the_stage():
    with pytest.raises(BadRecord):
        run([tick(1)[:-3]])
    with pytest.raises(FilterdError, match="upgrade filterd") as refusal:
        run([wire.MAGIC + bytes([wire.VERSION + 1])])
    assert not isinstance(refusal.value, BadRecord)


def test_a_document_that_matches_every_profile_travels_in_records_that_fit():
    names = [f"profile-{number}" for number in range(30_000)]
    records = pack_candidates(dated(candidate("d", names)), dict.fromkeys(names, Delivery()), {}, 500_000)
    assert max(map(len, records)) <= 500_000
    assert [match.profile for match in run(records)[1]] == names


def test_a_record_also_fits_once_each_of_its_matches_repeats_the_title():
    names = [f"profile-{number}" for number in range(300)]
    records = pack_candidates(
        dated(candidate("d", names, title="x" * 50_000)), dict.fromkeys(names, Delivery()), {}, 500_000
    )
    written = [msgspec.json.encode(run([record])[1]) for record in records]
    assert 3_000_000 < sum(map(len, written)) < 3_200_000 and max(map(len, written)) <= 500_000


@pytest.mark.parametrize(
    "column", ["positions", "counts", "ids", "scores", "whys", "origins", "profiles", "fingerprints"]
)
def test_a_record_whose_columns_do_not_fit_together_is_bad(column):
    packed = PackedCandidates.of(candidate("d", "pq"))
    damaged = replace(packed, **{column: getattr(packed, column) * 2})
    with pytest.raises(BadRecord, match="damaged"):
        run([wire.pack(wire.Forwarded(0, dict.fromkeys("pq", Delivery()), damaged, bytes(8), bytes(8), []))])


def position(offset, forwarded=0, topic_id="first", fresh=False, partition=0):
    positions = [wire.Position("in", partition, topic_id, offset, forwarded, fresh)]
    return wire.pack(wire.Reports(1e9, {"in": 1}, [], positions))


def test_a_rewound_input_is_published_again_but_a_new_topic_or_a_restart_repeats_nothing():
    first_pass = [candidates("a", 10), candidates("b", 4000), tick(1e9, 4000), position(2)]
    again = [candidates("a", 10), tick(1e9 + 1, 10), candidates("b", 4000), tick(1e9 + 2, 4000)]
    a, b, digest = run(first_pass)[1]
    *_, open_window, a_again, b_again, digest_again = run([*first_pass, position(0, fresh=True), *again])[1]
    assert (a_again, b_again, digest_again, open_window.results[0].doc_id) == (a, b, digest, "b")
    for no_rewind in (position(0), position(2, fresh=True), position(0, topic_id="second", fresh=True)):
        assert run([*first_pass, no_rewind, *again])[1] == [a, b, digest]


@pytest.mark.parametrize(("start", "digests"), [({"topic_id": "second"}, 2), ({"partition": 1}, 1)])
def test_old_dates_are_not_late_in_a_recreated_topic_but_are_in_an_added_partition(start, digests):
    log = [position(0, fresh=True), tick(1e9, 1e8), position(0, fresh=True, **start)]
    log += [candidates("a", 10), candidates("b", 4000), tick(1e9 + 1, 2e8)]
    assert sum(isinstance(one, Digest) for one in run(log)[1]) == digests


@pytest.mark.parametrize(("gone", "lost"), [((), 0), ((0, 1), 1), ((1,), 0), ((2, 3), 2), ((2, 3, 4, 5), 3)])
def test_what_expires_is_counted_in_matches(gone, lost):
    log = [candidates("a", 1), position(1, 1), candidates("b", 1), candidates("c", 1), position(3, 3)]
    log += [candidates("d", 1), position(4, 4), position(2, 2), position(4, 4)]  # the last but one is a stale replica's
    shard, output = Shard(Checkpoint(0, 0), Names(DaemonSettings()), 60, 5), Output()
    for offset in sorted(set(range(len(log))) - set(gone)):
        shard.handle(offset, log[offset], output)
    assert output.expired == lost == 4 - len(output.matches)

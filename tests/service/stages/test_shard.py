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
from filterd.service.stages.route.shard import Checkpoint, Output, Shard
from tests.routing.test_local import candidates_of

SOURCE = {"topic": "in", "partition": 0}


def candidate(doc_id, profiles, score=0.5, title=""):
    return candidates_of([(Document(doc_id, title, source=SOURCE), dict.fromkeys(profiles, score))])


def dated(candidates, date=0.0):
    return Dated(shortened(candidates), np.array([date], float), np.zeros(1), [(Partition("in", 0), 1)])


def candidates(doc_id, date, clock=1e9, delivery=None, score=0.5):
    (value,) = pack_candidates(dated(candidate(doc_id, "p", score), date), {"p": delivery or Delivery()}, 10_000)
    return wire.pack(replace(wire.unpack(value, msgspec.msgpack.Decoder(wire.Forwarded)), clock=clock))


def tick(clock, newest=None):
    return wire.pack(wire.Reports(clock, {"in": 1}, [Report("in", 0, newest, tick=True, quiet=newest is None)]))


def run(log, checkpoint=None, remembered=5):
    checkpoint = checkpoint or Checkpoint(0, 0)
    shard, results = Shard(checkpoint, Names(DaemonSettings()), 60, remembered), []
    for offset in range(checkpoint.reread_from, len(log)):
        shard.handle(offset, log[offset], output := Output())
        results += [match for _, own in output.matches for match in own.matches()]
        results += [digest for _, digest in output.digests]
    return shard, results


@pytest.mark.parametrize("seed", range(3))
def test_resuming_from_any_checkpoint_publishes_exactly_the_rest(seed):
    chance, log = random.Random(seed), []
    for step in range(120):
        if chance.random() < 0.6:
            doc_id, delivery = f"d{step - chance.randrange(4)}", Delivery(top_k=2, cap=5, cap_period=20)
            log.append(candidates(doc_id, step * 300.0 - chance.randrange(5000), 1e9 + step, delivery, chance.random()))
        else:
            log.append(tick(1e9 + step, chance.choice((None, None, step * 300.0))))
    everything = run(log)[1]
    for cut in range(len(log)):
        shard, before = run(log[:cut])
        stored = wire.unpack(wire.pack(shard.checkpoint()), msgspec.msgpack.Decoder(Checkpoint))
        assert before + run(log, stored)[1] == everything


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
    records = pack_candidates(dated(candidate("d", names)), dict.fromkeys(names, Delivery()), 500_000)
    assert max(map(len, records)) <= 500_000
    assert [match.profile for match in run(records)[1]] == names


def test_a_record_also_fits_once_each_of_its_matches_repeats_the_title():
    names = [f"profile-{number}" for number in range(300)]
    records = pack_candidates(
        dated(candidate("d", names, title="x" * 50_000)), dict.fromkeys(names, Delivery()), 500_000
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

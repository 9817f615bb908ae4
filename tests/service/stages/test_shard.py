"""The route stage's records, state and metrics, with no broker."""

import random
import time
from collections import namedtuple
from datetime import UTC, datetime

import msgspec
import pytest
from kafka import TopicPartition
from prometheus_client import generate_latest

from filterd.errors import BadRecord, FilterdError
from filterd.records import Candidate, Delivery, Document, Match, Why
from filterd.routing.watermarks import Report
from filterd.service import wire
from filterd.service.metrics import Metrics
from filterd.service.names import Names
from filterd.service.settings import Settings
from filterd.service.stages.match.forwarding import Reporter, pack_candidates
from filterd.service.stages.route.shard import Checkpoint, Output, Owner

Record = namedtuple("Record", "timestamp")
INPUT = TopicPartition("in", 0)


def candidate(doc_id, profiles, score=0.5):
    why = Why([], [], None)
    matches = [Match(f"{name}/{doc_id}", name, doc_id, score, None, "t", why, "m", {}, {}) for name in profiles]
    return Candidate(0, doc_id.encode(), b"", matches)


def candidates(doc_id, date, clock=1e9, delivery=None, score=0.5):
    return wire.pack(
        wire.Candidates(clock, {"p": delivery or Delivery()}, [candidate(doc_id, "p", score)], [date], [0])
    )


def tick(clock, newest=None):
    return wire.pack(wire.Reports(clock, {"in": 1}, [Report("in", 0, newest, tick=True, quiet=newest is None)]))


def run(log, checkpoint=None, remembered=5):
    checkpoint = checkpoint or Checkpoint(0, 0)
    owner, output = Owner(checkpoint, Names(Settings()), 60, remembered), Output()
    for offset in range(checkpoint.reread_from, len(log)):
        owner.handle(offset, log[offset], output)
    return owner, [result for _, result in output.results]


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
        owner, before = run(log[:cut])
        stored = wire.unpack(wire.pack(owner.checkpoint()), msgspec.msgpack.Decoder(Checkpoint))
        assert before + run(log, stored)[1] == everything


def test_a_window_that_idleness_closed_reopens_with_a_new_id():
    log = [candidates("a", 10), tick(1e9, 10), tick(1e9 + 5), candidates("b", 20), tick(1e9 + 10, 20), tick(1e9 + 15)]
    _, first, _, second = run(log)[1]
    assert (first.window_start, first.total) == (second.window_start, second.total) and first.id != second.id


def test_after_its_first_digest_an_idle_profile_waits_for_the_clock():
    log = [candidates("a", 10), tick(11, 10), tick(16), candidates("b", 20), tick(21, 20), tick(26), tick(3599)]
    assert [result.id[:2] == "p/" for result in run(log)[1]] == [True, False, True]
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
    records = list(pack_candidates([(0.0, 0.0, candidate("d", names))], dict.fromkeys(names, Delivery()), 1))
    assert max(len(value) for _, value in records) < 600_000
    assert [match.profile for match in run([value for _, value in records])[1]] == names


def test_a_date_in_the_future_does_not_move_the_watermark_unless_all_are():
    def dates(*years):
        documents = [Document("d", timestamp=datetime(year, 1, 1, tzinfo=UTC)) for year in years]
        return reporter.date(INPUT, documents, [Record(now * 1000)] * len(years))

    reporter, now = Reporter([INPUT], idle=0), time.time() // 1
    assert dates(1970, 9999, 1971) == [0, 0, 365 * 86400]
    assert [report.newest for report in reporter.reports({INPUT: 0})] == [365 * 86400]
    assert dates(*[9999] * 30)[-1] == now


def test_a_partition_is_quiet_only_with_no_lag_and_nothing_read_since_the_last_tick():
    def quiet(lag):
        return reporter.reports({INPUT: lag})[0].quiet

    reporter = Reporter([INPUT], idle=0)
    assert [quiet(0), quiet(0), quiet(5)] == [False, True, False]
    reporter.date(INPUT, [Document("d")], [Record(0)])
    assert [quiet(0), quiet(0)] == [False, True]


def test_metric_series_stay_bounded_with_100000_profiles():
    names = ['a "quoted"\nname', *(f"p{number}" for number in range(100_000))]
    metrics = Metrics(Settings().profile_series)
    metrics.show_model("v1", names)
    metrics.deliveries.count(candidate("d", names).matches, dict.fromkeys(names, 1), [0.1])
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]
    assert len(samples) < 2200
    for name in ("filterd_matches_total", "filterd_held_total"):
        assert sum(sample.value for sample in samples if sample.name == name) == len(names)
    assert rb'profile="a \"quoted\"\nname"' in generate_latest(metrics.registry)

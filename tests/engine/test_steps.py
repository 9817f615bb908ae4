"""The engine's steps are bounded by text and by matches, and change no result."""

import numpy as np
import pytest

from filterd import api
from filterd.documents.chunks import DecodedChunk
from filterd.documents.notices import Notices
from filterd.engine.steps import BATCH_CHARACTERS, BATCH_PAIRS, STEP_MATCHES
from filterd.offline.workers import replay_in_parallel
from tests.invented import about, stories


def alerts(count, rule="ferry"):
    return [api.Profile(f"alert{number}", api.Settings(rule=f"{rule} OR word{number}")) for number in range(count)]


def ferries(count):
    return [api.Document(str(number), text=f"The ferry sails at {number}") for number in range(count)]


def one_by_one(engine, documents):
    return [(at, found.matches) for at, document in enumerate(documents) for found in engine.match([document])]


@pytest.fixture(scope="module")
def mixed_model():
    profiles = [
        *alerts(5, "wheat"),
        api.Profile("few", api.Settings(rule="NOT silo", always="lagoon"), about("grain", 3)),
        api.Profile("paper", api.Settings(method="visa-word"), about("rail", 3)),
    ]
    return api.train(profiles, labelled=stories(300))


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr("filterd.engine.engine.STEP_MATCHES", 12)
    monkeypatch.setattr("filterd.engine.steps.BATCH_CHARACTERS", 20_000)
    monkeypatch.setattr("filterd.engine.profile_rules.BATCH_PAIRS", 25)
    monkeypatch.setattr("filterd.rules.ruleset._PAIRS_A_CALL", 4)


def test_steps_give_what_single_documents_do(mixed_model, small_steps):
    engine, documents = api.Engine(mixed_model), stories(200, seed=1, share=0.3)
    steps = list(engine.match_in_steps(documents))
    assert len(steps) > 20
    assert [(found.position, found.matches) for step in steps for found in step] == one_by_one(engine, documents)


def test_ranking_in_steps_gives_what_single_documents_do(mixed_model, small_steps):
    engine, documents = api.Engine(mixed_model), stories(100, seed=1, share=0.3)
    assert engine.scores(documents, "few").tolist() == [engine.scores([one], "few")[0] for one in documents]


@pytest.mark.parametrize("relearn_at_once", [False, True])
def test_a_judgement_holds_from_the_next_step_on(mixed_model, small_steps, relearn_at_once):
    engine, documents = api.Engine(mixed_model), stories(60, seed=1, share=0.3)
    before = one_by_one(engine, documents)
    steps = engine.match_in_steps(documents)
    taken = len(next(steps))
    engine.judge("grain", about("grain", 1)[0], relevant=False)
    if relearn_at_once:
        engine.catch_up()
    rest = [(found.position, found.matches) for step in steps for found in step]
    assert rest == one_by_one(engine, documents)[taken:] != before[taken:]


def test_a_step_is_bounded_by_matches():
    engine, documents = api.Engine(api.train(alerts(3000))), ferries(200)
    sizes = [sum(len(found.matches) for found in step) for step in engine.match_in_steps(documents)]
    assert sum(sizes) == 600_000 and max(sizes) <= STEP_MATCHES
    ranked = [len(hits.scores) for hits in engine.rank_in_steps(documents, np.zeros(3000))]
    assert sum(ranked) == 600_000 and max(ranked) < 1.1 * BATCH_PAIRS


def test_selective_rules_keep_large_steps():
    assert len(list(api.Engine(api.train(alerts(3000, "tram"))).steps(ferries(2000)))) == 1


def test_a_step_is_bounded_by_text():
    lengths = [BATCH_CHARACTERS // 3] * 4 + [BATCH_CHARACTERS + 1, 5]
    documents = [api.Document("log", text="x" * length) for length in lengths]
    assert [len(step.documents) for step in api.Engine(api.train(alerts(1))).steps(documents)] == [3, 1, 1, 1]


def test_metadata_counts_as_text_if_a_rule_reads_it():
    documents = [api.Document("1", "Ferry", meta={"log": "x" * (BATCH_CHARACTERS // 2)})] * 3
    for rule, steps in (("ferry", 1), ("meta.log:ferry", 3)):
        assert len(list(api.Engine(api.train(alerts(1, rule))).steps(documents))) == steps


@pytest.mark.parametrize("fields", [{"title": "x" * 100_000}, {"meta": {"url": "x" * 100_000}}])
def test_what_every_match_repeats_counts_towards_a_step(fields):
    documents = [api.Document("1", text="Ferry", **fields)] * 5
    assert len(list(api.Engine(api.train(alerts(60))).steps(documents))) == 5


def test_batches_of_long_documents_are_short():
    documents = [api.Document("log", text="x" * BATCH_CHARACTERS)] * 5 + ferries(300)
    assert [len(batch) for batch in api.batches(documents)] == [4, 256, 45]


def test_a_backtest_does_not_depend_on_steps(mixed_model, request):
    documents, old = stories(150, seed=1, share=0.3), api.train(alerts(9, "barley"))
    whole = api.backtest(mixed_model, [documents], against=old)
    assert any(result.change.gained and result.change.lost for result in whole.profiles)
    request.getfixturevalue("small_steps")
    assert api.backtest(mixed_model, [documents], against=old) == whole


@pytest.mark.parametrize("digests", [False, True])
def test_workers_send_steps_that_add_up_to_the_replay(mixed_model, small_steps, digests):
    engine, documents = api.Engine(mixed_model), stories(100, seed=1, share=0.3)
    for document in documents:
        document.meta = {"url": f"https://news.example/{document.id}"}
    chunks = [DecodedChunk(documents[:70], ["bad"]), DecodedChunk(documents[70:], [])]
    rejects = []
    parallel = list(replay_in_parallel(engine, chunks, 2, digests, rejects.append, Notices()))
    assert rejects == ["bad"] and max(len(matches) for _, matches, _ in parallel) <= 12

    serial = list(api.replay(engine, [documents], digests=digests))
    assert [one for _, own, _ in parallel for one in own.matches()] == [one for own, _ in serial for one in own]
    assert [one for _, _, own in parallel for one in own] == [one for _, own in serial for one in own]


@pytest.mark.parametrize("method", ["fused", "visa-word"])
def test_scoring_that_stops_at_enough_pairs_changes_no_result(method, monkeypatch):
    settings = api.Settings(keywords=("wheat", "train"), always="maize")
    profiles = [api.Profile(f"p{number}", settings, about("grain", 2, seed=number)) for number in range(6)]
    engine, documents = api.Engine(api.train(profiles, method=method)), stories(120, seed=1, share=0.4)
    whole = engine.match(documents)
    monkeypatch.setattr("filterd.engine.matcher.BATCH_PAIRS", 20)
    monkeypatch.setattr("filterd.signals.keywords._ROWS_AT_ONCE", 5)
    assert len(list(engine.steps(documents))) > 5
    assert engine.match(documents) == whole

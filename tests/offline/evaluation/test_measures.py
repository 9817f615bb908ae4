import ir_measures
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ir_measures import AP, RR, IPrec, P, Rprec, SetF, SetP, SetR

from filterd.offline.evaluation.measures import evaluate
from filterd.offline.trec.qrels import read_qrels
from filterd.offline.trec.runs import read_run

OUR_NAMES = {"set_P": "precision", "set_recall": "recall", "set_F": "F1"}


@pytest.mark.parametrize(
    ("qrels", "run", "output"),
    [
        ("qrels.test", "results.test", "out.test.aq"),
        ("qrels.test.with-comments", "results.test", "out.test.aq"),
        ("qrels.test", "results.trunc", "out.test.aqc"),  # trec_eval -c: a topic that the run lacks still counts
    ],
)
def test_agrees_with_nist_s_trec_eval(corpora, qrels, run, output):
    folder = corpora / "formats/trec_eval"
    evaluation = evaluate(read_qrels(folder / qrels), read_run(folder / run))
    ours = evaluation.topics | {"all": evaluation.overall}
    compared = 0
    for name, topic, value in map(str.split, (folder / output).read_text().splitlines()):
        if (measured := ours[topic].get(OUR_NAMES.get(name, name))) is not None:
            assert measured == pytest.approx(float(value), abs=0.0000501), (name, topic)
            compared += 1
    assert compared >= 90


DOCUMENTS = st.sampled_from([f"d{number}" for number in range(14)])
PEERS = {
    AP: "map",
    Rprec: "Rprec",
    RR: "recip_rank",
    P @ 5: "P_5",
    P @ 10: "P_10",
    SetP: "precision",
    SetR: "recall",
    SetF: "F1",
    SetF(beta=0.25): "T11F",  # trec_eval's parameter is the square of β
    # The only levels at which its trec_eval 9 rounds as version 10 does.
    **{IPrec @ level: f"iprec_at_recall_{level:.2f}" for level in (0.0, 0.5, 1.0)},
}


@given(
    st.dictionaries(st.sampled_from("abc"), st.dictionaries(DOCUMENTS, st.integers(0, 2), min_size=1), min_size=1),
    st.dictionaries(st.sampled_from("abcd"), st.dictionaries(DOCUMENTS, st.sampled_from([0.0, 0.25, 0.5]), min_size=1)),
)
def test_agrees_with_ir_measures_on_runs_full_of_ties(qrels, run):
    overall = evaluate(qrels, run).overall
    for peer, name in PEERS.items():
        assert overall[name] == pytest.approx(ir_measures.calc_aggregate([peer], qrels, run)[peer]), name


def test_utility():
    qrels = {topic: {"a": 1, "b": 1} for topic in ("perfect", "mixed", "silent", "flood")} | {"barren": {"a": 0}}
    run = {"perfect": dict.fromkeys("ab", 1.0), "mixed": dict.fromkeys("ax", 1.0), "flood": dict.fromkeys("vwxyz", 1.0)}
    evaluation = evaluate(qrels, run | {"barren": {"a": 1.0}, "stranger": {"a": 1.0}})
    assert {topic: (measures["T11U"], measures.get("T11SU")) for topic, measures in evaluation.topics.items()} == {
        "perfect": (4, 1),
        "mixed": (1, 0.5),
        "silent": (0, pytest.approx(1 / 3)),
        "flood": (-5, 0),
        "barren": (-1, None),
    }
    assert evaluation.overall["T11SU"] == pytest.approx((1 + 0.5 + 1 / 3) / 4)
    assert evaluation.unjudged == ["stranger"]


def test_rankings_end_at_1000_but_every_delivery_counts():
    run = {"t": {str(rank): -rank for rank in range(1, 1201)}}
    overall = evaluate({"t": {"1000": 1, "1001": 1}}, run).overall
    assert (overall["map"], overall["recall"], overall["T11U"]) == (0.0005, 1, 4 - 1198)


def test_topic_numbers_agree_despite_zeros_and_sort_as_numbers():
    evaluation = evaluate({"100": {"a": 1}, "051": {"a": 1}, "9": {"a": 1}}, {"51": {"a": 1.0}})
    assert [(topic, measures["map"]) for topic, measures in evaluation.topics.items()] == [
        ("9", 0),
        ("051", 1),
        ("100", 0),
    ]
    assert evaluation.unjudged == []


@pytest.mark.parametrize("space", [" ", "%20"])
def test_names_with_spaces_agree_with_a_run_s_spelling(space):
    assert evaluate({"crude oil": {"a b.txt": 1}}, {f"crude{space}oil": {f"a{space}b.txt": 1.0}}).overall["map"] == 1

"""The metrics of drift and of precision."""

import base64
import math

import pytest

from filterd.core.records import Document
from filterd.learning.solvers.weibull import fit_weibull
from filterd.model.schema import Model
from filterd.profiles.profile import Settings
from filterd.service.quality.drift import DriftMetrics
from filterd.signals.visa.drift import SAMPLE_SIZE
from filterd.text.tokens import tokenise
from tests.service import wire_service
from tests.service.harness import eventually
from tests.service.wire_service import story

USUAL = [Document(str(number), text=wire_service.text(number)) for number in range(2 * SAMPLE_SIZE)]
BACKGROUND, STREAM = USUAL[:SAMPLE_SIZE], USUAL[SAMPLE_SIZE:]
CHINESE = [Document(str(number), text=f"地铁{number}号线今天开通。乘客很多。") for number in range(SAMPLE_SIZE)]


class Replica:
    def __init__(self, background=BACKGROUND):
        self.now = 0.0
        self.metrics = DriftMetrics(lambda: self.now)
        self.load(background)

    def load(self, background):
        self.metrics.follow(Model([], fit_weibull(tokenise(background).magnitudes), background=background))

    def read(self, documents=(), after=0):
        """Return the ratios by measure, or None if they are not measured."""
        self.now += after
        self.metrics.observe(documents)
        ratios, measured = self.metrics.collect()
        found = {sample.labels["measure"]: sample.value for sample in ratios.samples}
        assert measured.samples[0].value or not any(found.values())
        return found if measured.samples[0].value else None


def test_another_language_is_drift_until_it_is_the_background():
    replica = Replica()
    assert 0 < max(replica.read(STREAM).values()) < 1
    assert min(replica.read(CHINESE, after=SAMPLE_SIZE).values()) > 1
    replica.load(CHINESE)
    assert max(replica.read().values()) < 1


def test_a_garbled_tenth_shows_as_outliers():
    garbled = [Document(one.id, text=base64.encodebytes(one.text.encode()).decode()) for one in STREAM[:100]]
    assert Replica().read(garbled + STREAM[100:])["outliers"] > 1


def test_a_burst_does_not_take_over_the_sample():
    replica = Replica()
    replica.read(STREAM)
    for _ in range(10):
        ratios = replica.read(CHINESE, after=1)
    assert max(ratios.values()) < 1


@pytest.mark.parametrize("background", [[], BACKGROUND[:20], [Document(str(n), text=" ") for n in range(600)]])
def test_nothing_is_measured_against_too_little_background(background):
    assert Replica(background).read(CHINESE) is None


def test_nothing_is_measured_on_too_few_documents_that_have_words():
    replica = Replica()
    assert replica.read(CHINESE[:100] + [Document("empty")] * 500) is None
    assert replica.read(CHINESE[:400])


def test_a_background_of_one_text_gives_finite_figures():
    assert all(map(math.isfinite, Replica([Document("1", text="Same.")] * 600).read(STREAM).values()))


def test_a_first_verdict_is_counted_by_what_the_profile_did_before_it(deploy, tmp_path):
    site = deploy(wire_service.write_model(tmp_path / "model", grain=Settings(rule="meta.desk:farm")))
    replica = site.start().wait_ready()
    subjects = {"hit": "grain", "false": "grain", "miss": "ships", "miss-2": "oil", "rightly-out": "banks"}
    site.send([story(doc_id, subject, desk="farm") for doc_id, subject in subjects.items()])
    site.await_matching()
    verdicts = [("hit", True), ("false", False), ("miss", True), ("miss-2", True), ("rightly-out", False)]
    verdicts += [("hit", True), ("false", True), ("miss", None)]  # a repeat, a change and a withdrawal
    feedback = [{"profile": "grain", "doc_id": doc_id, "relevant": relevant} for doc_id, relevant in verdicts]
    site.send(feedback, "feedback")
    eventually(lambda: replica.metric("filterd_feedback_total") == 7, "the judgements")
    eventually(lambda: replica.metric("filterd_judged_total") >= 5, "their outcomes")
    counts = {
        (sample.labels["verdict"], sample.labels["matched"]): sample.value
        for sample in replica.samples()
        if sample.name == "filterd_judged_total" and sample.labels["profile"] == "grain"
    }
    assert counts == {
        ("relevant", "true"): 1,
        ("not_relevant", "true"): 1,
        ("relevant", "false"): 2,
        ("not_relevant", "false"): 1,
    }

import json

import numpy as np
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from filterd import api
from filterd.cli.app import app
from filterd.learning.solvers.calibration import threshold_for
from filterd.model.schema import HeldOutCount
from tests.invented import about, stories

LABELLED = stories(600, topic_words=2)
RECALL = api.Settings(aim=api.Aim("recall", 0.9))


@pytest.fixture(scope="module")
def model():
    profiles = [api.Profile("grain", RECALL), api.Profile("rail", api.Settings(aim=api.Aim("precision", 0.6)))]
    return api.train(profiles, labelled=LABELLED)


def with_count(model, hits, total):
    grain = model.profiles[0]
    return replace(model, profiles=[replace(grain, scoring=replace(grain.scoring, held_out=HeldOutCount(hits, total)))])


@pytest.mark.parametrize("size", [19, 25, 30, 45])
def test_a_recall_target_is_met_on_average_by_documents_that_did_not_set_it(size):
    samples = np.random.default_rng(0).random((2000, size))  # uniform scores, so recall is 1 less the threshold
    assert 1 - np.mean([threshold_for(api.Aim("recall", 0.95), own, own) for own in samples]) > 0.947


def test_a_labelled_set_gives_an_interval_that_holds_what_new_documents_reach(model):
    engine, documents = api.Engine(model), stories(4000, seed=1, topic_words=2)
    for name in ("grain", "rail"):
        delivered = engine.scores(documents, name) >= engine.threshold(name)
        relevant, report = np.array([name in one.topics for one in documents]), engine.aim_report(name)
        reached = delivered[relevant].mean() if report.measure == "recall" else relevant[delivered].mean()
        assert report.interval[0] < reached < report.interval[1] < report.interval[0] + 0.35
    assert engine.aim_report("tide") is None


def test_the_interval_is_wilsons_and_too_few_documents_are_named(model):
    assert api.Engine(with_count(model, 81, 263)).aim_report("grain").interval == pytest.approx((0.2553, 0.3662), 1e-3)
    assert "it takes 9 relevant documents" in api.Engine(with_count(model, 5, 5)).aim_report("grain").text


def test_after_feedback_the_figures_are_said_to_be_from_before(model):
    engine = api.Engine(model)
    before = engine.aim_report("grain")
    engine.judge("grain", about("grain", 1)[0], False)
    after = engine.aim_report("grain")
    assert (after.interval, after.judgements_since) == (before.interval, 1)
    assert after.text == before.text + "; that was before 1 judgement, so it may differ now"


@pytest.mark.parametrize(
    ("method", "said"), [("fused", "cannot be known yet; train on a labelled set"), ("doucet", "it has no effect")]
)
def test_examples_give_no_interval(method, said):
    model = api.train([api.Profile("grain", RECALL, about("grain", 3))], method=method)
    report = api.Engine(model).aim_report("grain")
    assert (report.reached, report.interval, report.falls_short) == (None, None, False) and said in report.text


def test_a_fixed_threshold_overrides_the_aim(model):
    fixed = replace(model.profiles[0], settings=replace(RECALL, threshold=0.5))
    assert api.Engine(replace(model, profiles=[fixed])).aim_report("grain") is None


def test_show_warns_of_an_interval_below_the_target_and_train_reports_every_time(model, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    api.save_model(with_count(model, 60, 100), tmp_path / "short")
    assert (
        "warning: grain: target recall 0.9 is out of reach: training reached 0.60 on held-out documents "
        "(60 of 100; 95% interval 0.50 to 0.70)\n"
    ) in run("show", tmp_path / "short").stdout
    assert json.loads(run("show", tmp_path / "short", "--json").stdout)["aim"]["falls_short"]

    (tmp_path / "grain.toml").write_text("keywords = ['wheat']\ntarget_precision = 0.8")
    for _ in range(2):
        said = run("train", tmp_path, "-o", tmp_path / "model").stderr
        assert "grain: target precision 0.8: what it reaches cannot be known yet" in said

import json
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from filterd.cli.app import app
from filterd.cli.backtest_summary import summarise
from filterd.core.errors import FilterdError
from filterd.core.records import Delivery, Document
from filterd.documents.decoding import to_mapping
from filterd.engine.engine import Engine
from filterd.learning.training import train
from filterd.model.file import save_model
from filterd.offline.backtest import report, threshold_sweep
from filterd.offline.backtest.simulation import backtest
from filterd.profiles.profile import Profile, Settings

GRAIN = ["wheat", "barley", "harvest", "bushel", "silo", "maize"]
FILLER = [
    f"{start}{end}" for start in ("ka", "lo", "mi", "nu", "pe", "ro") for end in ("ban", "dex", "fim", "gol", "tur")
]
HOSTILE = "</p><script>alert(1)</script><img src=x onerror=alert(2)> \"' \x1b]0;x\x07\x9b2J"


def story(chance, topical_words):
    words = chance.choices(GRAIN, k=topical_words) + chance.choices([*FILLER, "ferry", "beer"], k=30)
    return " ".join(chance.sample(words, len(words)))


@pytest.fixture(scope="module")
def stream():
    chance, start = random.Random(1), datetime(2024, 3, 1, tzinfo=UTC)
    documents = [
        Document(
            f"d{number}",
            text=story(chance, chance.choice([0, 0, 0, 1, 2, 4, 9])),
            timestamp=start + timedelta(hours=number),
        )
        for number in range(300)
    ]
    copies = [replace(document, id=f"copy-{document.id}", timestamp=None) for document in documents[:30]]
    return documents + documents[:30] + copies


def trained(*profiles):
    chance = random.Random(2)
    background = [Document(f"b{number}", text=story(chance, 0)) for number in range(100)]
    examples = [Document(f"e{number}", text=story(chance, 9)) for number in range(5)]
    return train(
        [Profile(name, settings, examples if name.startswith("grain") else []) for name, settings in profiles],
        background=background,
    )


def with_threshold(profile, threshold):
    return replace(profile, settings=replace(profile.settings, threshold=threshold))


@pytest.fixture(scope="module")
def model(stream):
    """The thresholds are put amid the scores, so that these tests do not depend on how training calibrates."""
    model = trained(
        ("grain", Settings()),
        ("grain-gated", Settings(rule="NOT beer", always='"ferry ferry"~3')),
        ("ferry", Settings(rule="ferry", delivery=Delivery(cap=5, cap_period=86400, drop_duplicates=True))),
    )
    scores = sorted(set(Engine(model).scores(stream, "grain").tolist()))
    middle = (scores[-60] + scores[-61]) / 2
    return replace(model, profiles=[with_threshold(own, middle) if own.scoring else own for own in model.profiles])


def by_name(findings):
    return {profile.name: profile for profile in findings.profiles}


def matched(model, documents, profile):
    return [match for own in Engine(model).match(documents) for match in own.matches if match.profile == profile]


@pytest.fixture
def run(tmp_path):
    def run_command(command, model, documents, *options):
        save_model(model, tmp_path / "model")
        (tmp_path / "docs.jsonl").write_text("\n".join(json.dumps(to_mapping(document)) for document in documents))
        arguments = [command, str(tmp_path / "model"), str(tmp_path / "docs.jsonl"), *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run_command


def test_it_counts_what_replay_delivers(run, model, stream):
    matches = [json.loads(line) for line in run("replay", model, stream).splitlines()]
    findings = json.loads(run("backtest", model, stream, "--json"))
    assert (findings["documents"], findings["undated"], len(findings["days"])) == (360, 30, 13)
    for profile in findings["profiles"]:
        own = [match for match in matches if match["profile"] == profile["name"]]
        assert profile["matches"] == len(own) > 0
        assert profile["days"] == Counter(match["timestamp"][:10] for match in own if match["timestamp"])
        assert profile["duplicates"] == sum("duplicate_of" in match for match in own)
        assert (profile["held"] > 0) == (profile["name"] == "ferry")


def test_batches_make_no_difference(model, stream, monkeypatch):
    monkeypatch.setattr(threshold_sweep, "_MOST_PAIRS", 100)
    assert backtest(model, [stream[at : at + 7] for at in range(0, len(stream), 7)]) == backtest(model, [stream])


def test_best_and_borderline_documents_are_those_of_a_full_ranking(model, stream):
    documents = stream[:300]
    grain = by_name(backtest(model, [documents], shown=3))["grain"]
    scores = sorted(Engine(model).scores(documents, "grain").tolist(), reverse=True)
    cut = sum(score >= grain.threshold for score in scores)
    assert [sample.score for sample in grain.best] == scores[:3]
    assert [sample.score for sample in grain.barely_matched + grain.barely_missed] == scores[cut - 3 : cut + 3]


def test_each_other_threshold_counts_what_setting_it_would_match(model, stream):
    steps = by_name(backtest(model, [stream]))["grain-gated"].thresholds
    assert len(steps) == 10 and steps[0].matches > steps[-1].matches
    (profile,) = (profile for profile in model.profiles if profile.name == "grain-gated")
    for step in steps:
        edited = replace(model, profiles=[with_threshold(profile, step.threshold)])
        assert step.matches == len(matched(edited, stream, "grain-gated"))


def test_changes_against_another_model(stream):
    documents = stream[:300]
    old = trained(("kept", Settings(rule="wheat")), ("gone", Settings(rule="silo")))
    new = trained(("kept", Settings(rule="barley")), ("fresh", Settings(rule="maize")))
    having = {word: {document.id for document in documents if word in document.text} for word in GRAIN}
    changes = {profile.name: profile.change for profile in backtest(new, [documents], against=old).profiles}
    assert {name: (own.status, own.matches_before, own.gained, own.lost) for name, own in changes.items()} == {
        "kept": (
            "kept",
            len(having["wheat"]),
            len(having["barley"] - having["wheat"]),
            len(having["wheat"] - having["barley"]),
        ),
        "gone": ("removed", len(having["silo"]), 0, len(having["silo"])),
        "fresh": ("added", 0, len(having["maize"]), 0),
    }
    assert {sample.doc_id for sample in changes["kept"].best_lost} < having["wheat"] - having["barley"]


def test_choosing_a_profile_changes_nothing_about_it(model, stream):
    assert backtest(model, [stream], profiles=["grain"]).profiles == [by_name(backtest(model, [stream]))["grain"]]
    with pytest.raises(FilterdError, match="no profile 'rye'"):
        backtest(model, [], profiles=["rye"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text():
    document = Document(
        HOSTILE, HOSTILE, f"wheat {HOSTILE}", datetime(2024, 3, 1, tzinfo=UTC), {"file": HOSTILE, "line": 1}
    )
    findings = backtest(trained(("<script>", Settings(HOSTILE, ("wheat",), always="wheat"))), [[document]])
    page = Page(report.render(findings))
    assert page.text.count("<script>alert(1)</script>") == 4  # description, title, excerpt and id
    assert page.tags["svg"] == 4 and not page.tags["script"] and not page.tags["img"]
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))
    summary = summarise(findings, all_details=True)
    assert "<script>alert(1)" in summary and summary.replace("\n", "").isprintable()


@pytest.mark.parametrize("count", [0, 300])
def test_the_report_is_written_beside_the_summary(run, model, stream, tmp_path, count):
    summary = run("backtest", model, stream[:count], "--report", tmp_path / "r.html", "--against", tmp_path / "model")
    assert f"3 profiles in {count} documents" in summary
    assert Page((tmp_path / "r.html").read_text(encoding="utf-8")).tags["section"] == 3


def test_a_report_cannot_replace_another_kind_of_file(run, model, tmp_path):
    with pytest.raises(FilterdError, match=r"must end in \.html"):
        run("backtest", model, [], "--report", tmp_path / "model")


def test_thousands_of_profiles_give_a_short_summary_and_page(stream):
    alerts = trained(*((f"p{number}", Settings(rule=f"wheat AND word{number}")) for number in range(2000)))
    findings = backtest(alerts, [stream])
    assert len(findings.profiles) == 2000
    assert len(summarise(findings, all_details=False).splitlines()) < 150
    assert Page(report.render(findings)).tags["section"] == report.MOST_DETAILED


def test_since_keeps_the_documents_of_files_that_are_dated_from_then_on(run, model, stream):
    assert json.loads(run("backtest", model, stream, "--since", "2024-03-13", "--json"))["documents"] == 12


def test_files_are_read_whatever_the_settings_for_kafka_are(run, model, stream, monkeypatch):
    monkeypatch.setenv("FILTERD_CONFIG", "missing.toml")
    assert "in 10 documents" in run("backtest", model, stream[:10])

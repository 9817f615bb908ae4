import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import ExitStack

import msgspec
import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from filterd import api
from filterd.cli.app import app
from filterd.learning.feedback.learner import Learner
from tests.invented import matches_of, qrels_of, stories

BACKGROUND = stories(400)


def run(*arguments, keys=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=keys, catch_exceptions=False)


def train(folder, background=BACKGROUND, **profiles):
    (folder / "profiles").mkdir(exist_ok=True)
    for name, text in profiles.items():
        (folder / "profiles" / f"{name}.toml").write_text(text)
    records = [{"id": one.id, "title": one.title, "text": one.text} for one in background]
    (folder / "background.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(records))
    return run("train", folder / "profiles", "--background", folder / "background.jsonl", "-o", folder / "model")


@pytest.fixture
def model(tmp_path):
    train(tmp_path, grain='description = "wheat"', rail='keywords = ["railway"]', alert='rule = "lagoon"')
    return tmp_path / "model"


def verdicts(path):
    return {name: [one.relevant for one in own] for name, own in api.load_model(path).judgements.items()}


def test_train_gives_each_new_profiles_share_and_warns_of_silence_and_floods(tmp_path):
    profiles = {"tide": 'rule = "lagoon"', "quiet": 'description = "volcano"', "loud": "rule = 'NOT lagoon'"}
    said = train(tmp_path, **profiles, desk="rule = 'meta.desk:a'").stderr
    count = sum("lagoon" in f"{one.title} {one.text}".lower() for one in BACKGROUND)
    assert f"tide: would deliver {count / 400:.2%} of the background ({count} of 400)" in said
    assert (
        "warning: quiet may stay silent" in said and "warning: loud may flood" in said and "warning: tide" not in said
    )
    assert "desk: its rule reads metadata" in said
    said = train(tmp_path, tide='rule = "estuary"').stderr
    assert "tide: would deliver" in said and "quiet" not in said


def test_answers_from_qrels_teach_are_repeatable_and_outlive_training(model, tmp_path):
    qrels, taught = qrels_of(BACKGROUND), tmp_path / "taught"
    (tmp_path / "qrels").write_text("".join(f"{topic} 0 {id} 1\n" for topic, ids in qrels.items() for id in ids))
    first, second = (run("teach", model, "--answers", tmp_path / "qrels", "-o", taught).stdout for _ in range(2))
    answers = list(map(json.loads, first.splitlines()))
    assert first == second and not verdicts(model)
    assert [one["profile"] for one in answers] == ["grain"] * 20 + ["rail"] * 20
    assert len({(one["profile"], one["doc_id"]) for one in answers}) == 40
    assert all(one["relevant"] == (one["doc_id"] in qrels[one["profile"]]) for one in answers)

    def utility(path):
        stream = stories(600, seed=1)
        found = [one for one in matches_of(api.Engine(api.load_model(path)), stream) if one.profile != "alert"]
        return sum(3 * (one.doc_id in qrels_of(stream)[one.profile]) - 1 for one in found)

    assert utility(taught) > 1.3 * utility(model)
    kept = verdicts(taught)
    taught.replace(model)
    train(tmp_path, grain='description = "wheat harvest"')
    assert verdicts(model) == kept


def test_one_key_answers_skips_undoes_or_quits(model):
    shown = run("teach", model, "--questions", "3", keys="uyxsnuYn\nnq").stderr
    assert verdicts(model) == {"grain": [True, True, False], "rail": [False]}
    assert "nothing to undo" in shown and "*wheat*" in shown.lower() and "% -> " in shown
    asked = [line for line in shown.splitlines() if "Is this for grain" in line]
    assert asked[3] == asked[5] != asked[2]
    run("teach", model, "grain", keys="n")
    assert verdicts(model)["grain"] == [True, True, False, False]


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_on_a_terminal_no_answer_is_lost_nor_a_model_trained_meanwhile(model, tmp_path, ending):
    terminal, own = pty.openpty()
    command = [sys.executable, "-m", "filterd", "teach", model, "grain"]
    with subprocess.Popen(command, stdin=own, stderr=own) as process, ExitStack() as cleanup:
        cleanup.callback(process.kill)
        shown = b""
        for number in (1, 2):
            while shown.count(b"[q]uit") < number:
                shown += os.read(terminal, 4096)
            if number == 1:
                os.write(terminal, b"y")
        train(tmp_path, tide='keywords = ["lagoon"]')
        process.send_signal(ending)
        assert process.wait(60) == 130
    os.close(terminal), os.close(own)
    assert verdicts(model) == {"grain": [True]}
    assert "tide" in api.Engine(api.load_model(model)).catalogue.deliveries


def write(path, documents):
    records = [{"id": one.id, "head": one.title, "text": one.text, "date": one.timestamp} for one in documents]
    path.write_bytes(msgspec.json.Encoder().encode_lines([one | {"url": "https://news.example/a"} for one in records]))
    return path


def test_other_documents_are_asked_about_with_their_dates_and_links(model, tmp_path):
    recent = stories(200, seed=3)
    first, second = write(tmp_path / "first.jsonl", recent[:100]), write(tmp_path / "second.jsonl", recent[100:])
    given = "--documents", first, "--documents", second, "--field", "head=title", "--field", "date=timestamp"
    shown = run("teach", model, "grain", *given, "--questions", 2, keys="yn").stderr
    assert "of the documents (" in shown and " of 200)" in shown and " UTC  https://news.example/a" in shown

    (tmp_path / "qrels").write_text("".join(f"grain 0 {id} 1\n" for id in qrels_of(recent)["grain"]))
    assert '"relevant":true' in run("teach", model, "grain", *given, "--answers", tmp_path / "qrels").stdout
    judged = [one.document for one in api.load_model(model).judgements["grain"]]
    assert len(judged) == 22 and all(
        replace(one, topics=()) in [replace(own, topics=()) for own in recent] for one in judged
    )


def test_documents_that_cannot_be_read_are_reported(model, tmp_path):
    (path := tmp_path / "documents.jsonl").write_text("")
    with pytest.raises(api.FilterdError, match="--documents: no documents in"):
        run("teach", model, "--documents", path)
    with pytest.raises(api.FilterdError, match="standard input is needed for your answers"):
        run("teach", model, "--documents", "-")
    path.write_text('{"id": "good", "text": "wheat"}\n{"id": \n')
    result = run("teach", model, "grain", "--documents", path, keys="y")
    assert result.exit_code == 1 and "documents.jsonl:2" in result.stderr and verdicts(model) == {"grain": [True]}


def test_what_is_no_longer_delivered_is_shown_and_the_last_answer_can_be_undone(model, tmp_path):
    """A verdict decides its document's near copies too."""
    story = "Wheat harvest", " ".join(f"The wheat in silo {number} is dry." for number in range(20))
    copies = [api.Document(str(at), story[0], story[1] + "!" * at) for at in range(3)]
    given = "--documents", write(tmp_path / "copies.jsonl", copies), "--field", "head=title", "--questions", "1"
    terminal, own = pty.openpty()
    command = [sys.executable, "-m", "filterd", "teach", model, "grain", *given]
    with subprocess.Popen(command, stdin=own, stderr=subprocess.PIPE, text=True) as process, ExitStack() as cleanup:
        cleanup.callback(process.kill)
        while "It would deliver" not in (line := process.stderr.readline()):
            assert line
        os.write(terminal, b"nuyk")
        assert process.wait(60) == 0
        shown = process.stderr.read()
    os.close(terminal), os.close(own)
    assert "no longer delivers 2 that it did at the start:\n  - Wheat harvest\n" in shown
    assert shown.count("no longer") == 1 and "[u]ndo the last undone" in shown
    assert verdicts(model) == {"grain": [True]}


def test_when_nothing_is_worth_asking_it_says_what_to_do(model, monkeypatch):
    monkeypatch.setattr(Learner, "most_telling", lambda *_: None)
    shown = " ".join(run("teach", model, "grain", keys="y").stderr.split())
    assert "no more documents worth asking about" in shown and "--documents" in shown and not verdicts(model)


def test_a_documents_text_stays_text(tmp_path):
    train(
        tmp_path,
        [api.Document("\x1b[2J", "[bold]wheat[/] :smile:", "wheat \x1b]0;x\x07")],
        grain='description = "wheat"',
    )
    shown = run("teach", tmp_path / "model", keys="y").stderr
    assert "[bold]*wheat*[/] :smile:" in shown and "\x1b" not in shown and "no more documents" in shown


def test_documents_that_share_an_id_keep_an_answer_each_and_a_rule_bounds_the_questions():
    profile = api.Profile("grain", api.Settings("wheat", rule="NOT silo"))
    engine = api.Engine(api.train([profile], background=[replace(one, id="1") for one in BACKGROUND]))
    teacher = api.Teacher(engine, "grain")
    for _ in range(10):
        assert "silo" not in f"{teacher.question().title} {teacher.question().text}".lower()
        teacher.answer(True)
    assert len(engine.export().judgements["grain"]) == 10
    assert teacher.share() == api.expected_shares(engine.export())["grain"]


@pytest.mark.parametrize(("name", "message"), [("alert", "plain rule"), ("grian", "no profile 'grian'")])
def test_what_cannot_be_taught_is_refused_before_any_question(model, name, message):
    with pytest.raises(api.FilterdError, match=message):
        run("teach", model, "grain", name, keys="yy")
    assert not verdicts(model)


def test_teaching_needs_a_background():
    with pytest.raises(api.FilterdError, match="--documents, or train with --background"):
        api.Teacher(api.Engine(api.train([api.Profile("p", api.Settings("wheat"))])), "p")


def test_a_misspelt_name_gets_the_backgrounds_spelling_and_teach_says_why_it_asks_nothing(tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk" / "debt.toml").write_text('description = "Talks on Phillipine debt"')
    (tmp_path / "news.jsonl").write_text('{"id": 1, "text": "The Philippine debt talks go on."}\n')
    (tmp_path / "qrels").write_text("debt 0 1 1\n")
    said = run("train", tmp_path / "desk", "--background", tmp_path / "news.jsonl", "-o", tmp_path / "model").stderr
    assert "has no 'Phillipine'; did you mean 'Philippine'?" in said
    assert "for debt; give recent ones" in run("teach", tmp_path / "model", "--answers", tmp_path / "qrels").stderr

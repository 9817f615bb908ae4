import os
import shutil
import socket
import subprocess
import sys
from itertools import islice

import msgspec
import numpy as np
import pytest

from filterd import api
from filterd.learning.meaning import encoder
from filterd.learning.meaning.encoder import STANDARD_ENCODER, STANDARD_REVISION, Encoder, EncoderUnavailable

STANDARD = f"{STANDARD_ENCODER}@{STANDARD_REVISION}"
SUGAR = api.Profile("sugar", api.Settings("sugar"))


@pytest.fixture(scope="module")
def news(corpora):
    return list(islice(api.read_documents(corpora / "reuters" / "background.jsonl.gz"), 150))


@pytest.fixture(scope="module")
def model(news, standard_encoder):
    return api.train([SUGAR], background=news)


@pytest.fixture
def encoded(monkeypatch):
    """The texts that any encoder is given."""
    texts, encode = [], Encoder.encode
    monkeypatch.setattr(
        Encoder,
        "encode",
        lambda self, documents, *rest: texts.extend(one.text for one in documents) or encode(self, documents, *rest),
    )
    return texts


@pytest.fixture
def offline(monkeypatch):
    def refuse(repository, revision):
        raise EncoderUnavailable(f"{repository}: the encoder cannot be fetched: no network")

    monkeypatch.setattr(encoder, "_fetched", refuse)


def test_meaning_finds_what_the_words_do_not(corpora, standard_encoder):
    abstracts = list(islice(api.read_documents(corpora / "ohsumed" / "train.jsonl.gz"), 0, None, 8))
    background, stream = abstracts[::2], [one for one in abstracts[1::2] if "cancer" not in one.text.lower()]
    relevant = np.array(["C04" in one.topics for one in stream])
    found = {}
    for choice in ("auto", "none"):
        model = api.train([api.Profile("p", api.Settings("cancer"))], background=background, encoder=choice)
        assert model.term_vectors.encoder == (STANDARD if choice == "auto" else None)
        found[choice] = relevant[np.argsort(-api.Engine(model).scores(stream, "p"))[: relevant.sum()]].mean()
    assert found["auto"] > max(found["none"], 0.5)


def test_an_edit_encodes_only_the_new_line_and_equals_a_fresh_model(model, news, encoded):
    profiles = [SUGAR, api.Profile("oil", api.Settings("crude oil"))]
    edited = api.train(profiles, background=news[::-1], previous=model)
    assert encoded == ["crude oil", "crude", "oil"]
    assert edited == api.train(profiles, background=news)


def test_matching_feedback_and_teaching_need_no_encoder(model, news, offline, encoded, tmp_path):
    api.save_model(model, tmp_path / "model")
    teacher = api.Teacher(engine := api.Engine(api.load_model(tmp_path / "model")), "sugar")
    for verdict in (True, False):
        teacher.answer(verdict)
    assert engine.match(news) and not encoded


def test_offline_training_goes_on_and_says_so_and_a_later_run_mends_it(
    news, standard_encoder, request, monkeypatch, caplog
):
    request.getfixturevalue("offline")
    by_words = api.train([SUGAR], background=news)
    assert by_words.term_vectors.encoder is None and "words alone" in caplog.text
    with pytest.raises(api.FilterdError, match="cannot be fetched"):
        api.train([SUGAR], background=news, encoder=STANDARD_ENCODER)
    monkeypatch.undo()
    assert api.train([SUGAR], background=news, previous=by_words) == api.train([SUGAR], background=news)


def test_offline_retraining_a_model_that_used_the_encoder_fails_unless_told_to_do_without(model, news, offline):
    oil = [api.Profile("oil", api.Settings("oil"))]
    assert api.train([SUGAR], background=news, previous=model) == model
    for profiles, background in ((oil, news), ([SUGAR], news[1:])):
        with pytest.raises(api.FilterdError, match=r"cannot be fetched.*--encoder none"):
            api.train(profiles, background=background, previous=model)
    assert api.train(oil, background=news, previous=model, encoder="none").term_vectors.encoder is None


@pytest.mark.parametrize("choice", ["auto", STANDARD_ENCODER])
def test_the_standard_encoder_never_reads_another_language(choice, corpora, standard_encoder, encoded):
    chinese = list(islice(api.read_documents(corpora / "sogou-zh" / "background.jsonl.gz"), 120))
    german = [
        api.Document(str(n), text=f"Die Fähre {n} ist heute nicht aus dem Hafen {n % 7} gefahren.") for n in range(120)
    ]
    for background in (chinese, german):
        assert api.train([SUGAR], background=background, encoder=choice).term_vectors.encoder is None
    assert not encoded


def test_nor_a_foreign_line_or_document_among_english_ones(news, standard_encoder, encoded):
    foreign = ["Die Fähre ist heute nicht aus dem Hafen gefahren, weil es stürmt.", "汽车销量上升"]
    profiles = [api.Profile(str(at), api.Settings(text)) for at, text in enumerate(foreign)]
    api.train(profiles, background=[*news[:110], *(api.Document(text, text=text) for text in foreign)])
    assert len(encoded) > 100 and not {*foreign} & {*encoded}


def test_an_encoder_can_be_a_folder(model, news, standard_encoder, tmp_path):
    folder = shutil.copytree(standard_encoder, tmp_path / "own")
    own = api.train([SUGAR], background=news, encoder=str(folder))
    assert own.term_vectors.encoder.startswith("own@")
    assert own.profiles[0].scoring == model.profiles[0].scoring

    for name, message in (("onnx/model_quantized.onnx", "cannot be run"), ("tokenizer.json", "tokenizer.json")):
        (folder / name).write_bytes(b"damaged")
        with pytest.raises(api.FilterdError, match=message):
            api.train([SUGAR], background=news, encoder=str(folder))


@pytest.mark.parametrize(("name", "message"), [(".", "needs tokenizer.json"), ("/no/such/folder", "no such folder")])
def test_a_named_encoder_that_cannot_be_had_is_an_error(name, message):
    with pytest.raises(api.FilterdError, match=message):
        api.train([SUGAR], encoder=name)


def test_with_no_network_the_command_goes_on_and_says_why(news, tmp_path):
    (tmp_path / "sugar.toml").write_text('description = "sugar"')
    (tmp_path / "news.jsonl").write_bytes(msgspec.json.Encoder().encode_lines({"text": one.text} for one in news))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        command = [sys.executable, "-m", "filterd", "train", ".", "--background", "news.jsonl", "-o", "model"]
        environment = os.environ | hub | {"no_proxy": "127.0.0.1"}
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert "cannot be fetched" in result.stderr and "words alone" in result.stderr

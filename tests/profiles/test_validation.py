"""What a program gives to the API is treated as the same values in a file are."""

import json
import time
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.api import Aim, Delivery, Document, Profile, Settings

PROFILES = [
    Profile("grain", Settings(keywords=("wheat",), half_life=86400.0)),
    Profile("desk", Settings(rule="meta.desk:farm")),
]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("threshold = 5", Settings(threshold=5)),
        ("threshold = nan", Settings(threshold=float("nan"))),
        ("half_life = -1", Settings(half_life=-1)),
        ("method = 'svm'", Settings(method="svm")),
        ("phrase_matching = 'x'", Settings(phrase_matching="x")),
        ("keywords = [1]", Settings(keywords=(1,))),
        ("description = 1", Settings(description=1)),
        ("always = '('", Settings(always="(")),
        ("target_recall = 90", Settings(aim=Aim("recall", 90))),
        ("target_precision = 0.9\nthreshold = 0.5", Settings(aim=Aim("precision", 0.9), threshold=0.5)),
        ("window = 0", Settings(delivery=Delivery(window=0))),
        ("window = inf", Settings(delivery=Delivery(window=float("inf")))),
        ("top_k = 0", Settings(delivery=Delivery(top_k=0))),
        ("cap = 0", Settings(delivery=Delivery(cap=0))),
        ("cap = 1\ncap_period = 0", Settings(delivery=Delivery(cap=1, cap_period=0))),
        ("route = 'a b'", Settings(delivery=Delivery(route="a b"))),
    ],
)
def test_bad_settings_get_the_message_that_a_file_gets(tmp_path, text, settings):
    (tmp_path / "p.toml").write_text(text)
    with pytest.raises(api.FilterdError) as from_file:
        api.load_profiles(tmp_path)
    with pytest.raises(api.FilterdError) as from_program:
        api.train([Profile("p", settings)])
    assert str(from_program.value) == str(from_file.value).replace(str(tmp_path / "p.toml"), "profile 'p'")


def test_good_settings_pass_unchanged():
    delivery = Delivery("desk", 3, 60.0, 5, 120.0, True)
    settings = Settings("Grain", ("wheat",), "a", "b", "fused", "no_inv", Aim("recall", 0.5), None, 9.0, delivery)
    assert api.train([Profile("دانه\u200cها", settings)]).profiles[0].settings == settings


@pytest.mark.parametrize("name", ["", "a\nb", "\ud800", 7])
def test_a_bad_name_is_refused(name):
    with pytest.raises(api.FilterdError, match="name must be printable"):
        api.train([Profile(name, Settings(rule="a"))])


def test_a_topic_files_names_are_checked_too(tmp_path):
    (tmp_path / "topics").write_text("<top><num>a\x7fb<title>Wheat</top>")
    with pytest.raises(api.FilterdError, match="name must be printable"):
        api.train(api.read_topics(tmp_path / "topics"))


@pytest.fixture
def far_from_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def judged(model, documents):
    engine = api.Engine(model)
    for number, document in enumerate(documents):
        engine.judge("grain", document, np.bool_(number % 2))
    assert engine.withdraw("grain", documents[0].id)
    return engine.match(documents), engine.export()


@pytest.mark.parametrize(
    "call",
    [
        lambda model, documents: api.Engine(model).match(documents),
        lambda model, documents: api.Engine(model).scores(documents, "grain").tolist(),
        lambda model, documents: list(map(api.Explainer(api.Engine(model), "grain").explain, documents)),
        lambda model, documents: list(api.replay(api.Engine(model), [documents], digests=True)),
        lambda model, documents: list(api.replay(api.Engine(model), [documents], feedback={"grain": {"7": 1}})),
        lambda model, documents: list(api.rankings(api.Engine(model), [documents])),
        lambda model, documents: api.backtest(model, [documents]),
        lambda model, documents: api.train([Profile("p", examples=documents)], background=documents),
        lambda model, documents: api.train(labelled=documents, examples=documents),
        judged,
    ],
)
def test_documents_behave_as_from_a_file(tmp_path, far_from_utc, call):
    times = [datetime(2024, 1, 2, 1), datetime(2024, 1, 2, 1, tzinfo=timezone(timedelta(hours=5))), None]
    plain = Document("1", "Wheat", "Wheat is up", datetime(2024, 1, 1, tzinfo=UTC), topics=("grain",))
    built = [
        replace(plain, id="cut \ud83d"),
        replace(plain, id=7, title="Wheat \ud83d"),
        replace(plain, text="Wheat\udc00 is \ud83d\ude00"),
        replace(plain, id="2", meta={"url": "/\ud83d", "desk": ["farm \ud83d"]}),
        *(replace(plain, id=f"at {moment}", timestamp=moment) for moment in times),
    ]
    records = [
        {key: getattr(one, key) for key in ("id", "title", "text", "timestamp", "topics")} | one.meta for one in built
    ]
    (tmp_path / "in.jsonl").write_text("\n".join(json.dumps(record, default=str) for record in records))
    read = [replace(document, source={}) for document in api.read_documents(tmp_path / "in.jsonl")]
    assert list(map(api.document_of, records)) == read
    model = api.train(PROFILES)
    encode = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode
    assert encode(call(model, built)) == encode(call(model, read))


@pytest.mark.parametrize(
    ("document", "relevant", "cause"),
    [
        ({"text": "Wheat"}, True, "expected a Document"),
        (Document(None), True, "id must be a string"),
        (Document("1", text=b"Wheat"), True, "document '1': text must be a string"),
        (Document("1", timestamp="soon"), True, "is not a date"),
        (Document("1", topics="grain"), True, "topics must be"),
        (Document("1"), "no", "relevant must be True or False"),
    ],
)
def test_a_refused_judgement_leaves_the_engine_as_it_was(document, relevant, cause):
    engine, wheat = api.Engine(api.train(PROFILES)), Document("1", text="Wheat")
    engine.judge("grain", wheat, True)
    before = engine.match([wheat]), engine.export()
    with pytest.raises(api.BadRecord, match=cause):
        engine.judge("grain", document, relevant)
    assert (engine.match([wheat]), engine.export()) == before

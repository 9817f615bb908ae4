import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.cli.commands.explain import show
from filterd.core.columns import Column
from filterd.engine.explain.explanation import Explainer
from filterd.model.arrays import encode
from filterd.signals.protocol import Signal
from filterd.signals.registry import SIGNALS
from filterd.signals.visa import histogram, slant
from tests.invented import about, matches_of, stories


class Ending(Signal):
    """Whether a text ends in the same character as one of the examples."""

    name = "ending"

    @classmethod
    def learn(cls, scoring, examples):
        return cls.extend(scoring.with_data(cls.name, b""), examples)

    @classmethod
    def extend(cls, scoring, examples):
        endings = {*scoring.data_of(cls.name).decode(), *(one.text[-1:] for one in examples.documents)}
        return scoring.with_data(cls.name, "".join(sorted(endings)).encode())

    @classmethod
    def default_weight(cls, scoring):
        return 2.0

    @classmethod
    def explains(cls, method):
        return method.learns

    def __init__(self, scorings, settings):
        self._endings = [set(own.data_of(self.name).decode()) for own in scorings]

    def values(self, batch, pairs):
        return np.array([batch.documents[d].text[-1:] in self._endings[p] for d, p in zip(*pairs, strict=True)], float)

    def explain(self, batch, pairs, why):
        places = np.flatnonzero(self.values(batch, pairs))
        endings = Column.of_lists([[batch.documents[document].text[-1]] for document in pairs[0][places]])
        why.terms = why.terms.extended(places, endings, leading=False)


@pytest.fixture
def registered():
    before = list(SIGNALS)
    SIGNALS.append(Ending)
    yield
    SIGNALS[:] = before


def ending_in(mark, document, **changes):
    return replace(document, text=document.text[:-1] + mark, **changes)


def reloaded(model, folder):
    api.save_model(model, folder / "model")
    return api.load_model(folder / "model")


def test_a_registered_signal_is_trained_saved_loaded_scored_and_explained(registered, tmp_path, capsys):
    """Only the last character tells the topic, and no other signal reads it as that."""
    labelled = [
        ending_in("!", one, topics=("loud",)) if at % 4 == 0 else replace(one, topics=())
        for at, one in enumerate(stories(300))
    ]
    model = api.train(labelled=labelled)
    assert reloaded(model, tmp_path) == model
    engine = api.Engine(api.load_model(tmp_path / "model"))
    scoring = engine.profile("loud").scoring
    assert scoring.data_of("ending") == b"!"
    assert scoring.weight_of("ending") > 3

    calm, other = stories(2, seed=1)
    loud = ending_in("!", other)
    (match,) = matches_of(engine, [calm, loud])
    assert (match.doc_id, match.why.terms[-1]) == (loud.id, "!")
    shares = [Explainer(engine, "loud").explain(one).shares["ending"] for one in (calm, loud)]
    assert shares == pytest.approx([0, scoring.weight_of("ending")])
    show(tmp_path / "model", as_json=True)
    assert msgspec.json.decode(capsys.readouterr().out)["weights"]["ending"] == scoring.weight_of("ending")

    engine.judge("loud", ending_in("?", calm), True)
    assert engine.profile("loud").scoring.data_of("ending") == b"!?"


def test_with_a_few_examples_a_signal_has_its_default_weight_and_learns_from_feedback(registered):
    engine = api.Engine(api.train([api.Profile("grain", examples=about("grain", 3))]))
    engine.judge("grain", ending_in("?", about("grain", 1, seed=1)[0]), True)
    scoring = engine.profile("grain").scoring
    assert (scoring.weight_of("ending"), scoring.data_of("ending")) == (2, b".?")


def test_a_model_that_weighs_an_unknown_signal_is_refused(registered):
    model = api.train([api.Profile("grain", examples=about("grain", 3))])
    SIGNALS.remove(Ending)
    with pytest.raises(api.FilterdError, match="'grain' uses the signal 'ending'"):
        api.Engine(model)


def test_a_signal_with_no_weight_or_data_leaves_no_trace_in_the_file():
    scoring = api.train([api.Profile("grain", examples=about("grain", 3))]).profiles[0].scoring
    stored = encode(scoring.with_weight("ending", 1.0).with_weight("ending", 0.0))
    assert stored == encode(scoring)
    assert "extensions" not in msgspec.msgpack.decode(stored)


@pytest.mark.parametrize(("method", "unused"), [("fused", slant), ("visa-sentence", histogram)])
def test_no_table_is_built_for_a_signal_that_neither_weighs_nor_explains(method, unused, monkeypatch):
    examples = about("grain", 3)
    model = api.train([api.Profile("grain", examples=examples)], method=method)
    monkeypatch.delattr(unused, "build_table")
    engine = api.Engine(model)
    assert [match.why.prototype for match in matches_of(engine, examples)] == [one.id for one in examples]
    assert Explainer(engine, "grain").explain(examples[0]).matched

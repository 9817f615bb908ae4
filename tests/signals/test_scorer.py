import numpy as np
import pytest
from msgspec.structs import replace

from filterd.core.records import Document
from filterd.engine.engine import Engine
from filterd.learning.training import train
from filterd.profiles.profile import Profile, Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.scorer import Scorer
from tests.invented import TOPICS, about, matches_of, stories

METHODS = ["fused", "visa-word", "visa-sentence", "doucet"]


@pytest.mark.parametrize("method", METHODS)
def test_skipping_dear_signals_changes_no_result(method):
    model = train(labelled=stories(200), method=method)
    if method == "fused":
        all_on = {"phrase_weight": 1.5, "histogram_weight": 2.0, "slant_weight": 1.0}
        model.profiles = [replace(one, scoring=replace(one.scoring, **all_on)) for one in model.profiles]
    scorer, batch = Scorer(model.profiles, method), TokenisedBatch(stories(150, seed=1), model.weibull, model.idf)
    everything = scorer.score(batch, np.full(3, -np.inf))
    assert len(everything.margins) == 450
    for share in (0.5, 0.9, 0.99):
        floors = np.quantile(everything.margins.reshape(-1, 3), share, axis=0, method="nearest")
        selected, wanted = scorer.score(batch, floors), everything.margins >= floors[everything.profiles]
        assert [column.tolist() for column in selected[:3]] == [column[wanted].tolist() for column in everything[:3]]


def test_in_visa_word_the_nearest_prototypes_topic_alone_gets_the_document():
    examples = {topic: about(topic, 20, seed) for seed, topic in enumerate(TOPICS)}
    model = train([Profile(topic, examples=own) for topic, own in examples.items()], method="visa-word")
    assert [len(profile.scoring.prototypes) for profile in model.profiles] == [13] * 3
    prototype = next(one for one in examples["rail"] if one.id == model.profiles[1].scoring.prototypes[4].id)
    assert [Engine(model).scores([prototype], topic)[0] for topic in TOPICS] == [0, 1, 0]
    assert [match.why.prototype for match in matches_of(Engine(model), [prototype])] == [prototype.id]


def test_visa_sentence_compares_with_every_relevant_document():
    examples = about("rail", 30)
    engine = Engine(train([Profile("rail", examples=examples)], method="visa-sentence"))
    assert engine.scores(examples, "rail").tolist() == [1] * 30
    assert engine.scores(stories(5), "rail").max() < 1


def test_doucet_mixes_max_normed_word_and_phrase_scores():
    texts = ["tidal power", "power tidal", "tidal flats", "night bus"]
    documents = [Document(text, text=text) for text in texts]
    model = train([Profile("p", Settings(keywords=("tidal power",)))], background=documents, method="doucet")
    tidal, power, flats = np.log([4 / 3, 4 / 2, 4])
    cosine = tidal**2 / np.hypot(tidal, power) / np.hypot(tidal, flats)
    # Both query words are in a keyphrase, so λ is a half. The inverted pair is worth half the straight one.
    assert Engine(model).scores(documents, "p") == pytest.approx([1, 0.75, cosine / 2, 0], abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_document_matches_nothing(method):
    engine = Engine(train(labelled=stories(200), method=method))
    assert engine.match([Document("1"), Document("2", " ", "\n")]) == engine.match([]) == []

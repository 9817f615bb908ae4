"""An engine whose profiles come and go decides as one that was built from what is left."""

import random

import pytest
from msgspec.structs import replace

from filterd.core.errors import BadRecord
from filterd.engine.engine import Engine
from filterd.learning.live_training import LiveTrainer, taken_from
from filterd.learning.training import plain_alert, train
from filterd.model.file import load_model, save_model
from filterd.profiles.profile import Profile, Settings
from tests.invented import TOPICS, about, matches_of, stories

STREAM = stories(80, seed=1, share=0.3)


@pytest.fixture(scope="module")
def model():
    profiles = [Profile("filed", Settings(), about("tide", 8)), Profile("alert", Settings(rule="wheat"))]
    return train(profiles, background=stories(300), encoder="none")


@pytest.fixture(scope="module")
def trainer(model):
    return LiveTrainer(taken_from(model, "none"), "none")


def drawn(chance, name, trainer):
    topic, enabled = chance.choice(sorted(TOPICS)), chance.random() < 0.8
    words = tuple(chance.sample(list(TOPICS[topic]), 2))
    if chance.random() < 0.4:
        trained, examples = plain_alert(Profile(name, Settings(rule=f'"{words[0]}"', enabled=enabled)), "fused"), []
    else:
        profile = Profile(name, Settings(keywords=words, enabled=enabled), about(topic, chance.randrange(3)))
        trained, examples = trainer.train(profile)
    return replace(trained, life=f"{name}-{chance.randrange(2)}"), examples


def decisions(engine):
    return {(match.doc_id, match.profile): (match.id, match.score, match.why) for match in matches_of(engine, STREAM)}


@pytest.mark.parametrize("seed", range(4))
def test_edits_give_what_an_exported_model_does(model, trainer, seed, tmp_path):
    chance, engine, seen = random.Random(seed), Engine(model), set()
    engine.catalogue.use_live_background(trainer.background)
    filed = decisions(engine)
    for _ in range(12):
        for _ in range(chance.randrange(1, 6)):
            name, act = f"live-{chance.randrange(9)}", chance.random()
            if act < 0.55:
                engine.catalogue.put(*drawn(chance, name, trainer))
            elif act < 0.75:
                engine.catalogue.remove(name)
            elif name in engine.catalogue.deployed and engine.catalogue.deployed[name].learns:
                engine.judge(name, chance.choice(STREAM), chance.random() < 0.5)
        save_model(engine.export(), tmp_path / "model")
        now = decisions(engine)
        assert now == decisions(Engine(load_model(tmp_path / "model")))
        assert filed.items() <= now.items()
        assert all(engine.catalogue.deployed[name].settings.enabled for _, name in now)
        seen |= {name for _, name in now}
    assert len(seen) > 6


def test_a_bad_profile_leaves_the_engine_as_it_was(model):
    engine, alert = Engine(model), replace(plain_alert(Profile("new", Settings(rule="wheat")), "fused"), life="1")
    before = decisions(engine)
    for bad in (
        replace(alert, name="filed"),
        replace(alert, settings=Settings(rule="(")),
        replace(alert, examples=[3]),
    ):
        with pytest.raises(BadRecord):
            engine.catalogue.put(bad, [])
    engine.catalogue.remove("filed")
    assert decisions(engine) == before


@pytest.mark.parametrize("name", ["live", "filed"])
def test_weights_spare_the_learning_only_where_they_fit(model, trainer, name):
    trained, examples = trainer.train(Profile("live", Settings(keywords=("wheat",))))

    def engine_told(count):
        engine = Engine(model)
        engine.catalogue.use_live_background(trainer.background)
        engine.catalogue.put(replace(trained, life="1"), examples)
        for document in STREAM[:count]:
            engine.judge(name, document, "rail" in document.topics)
        return engine

    teacher = engine_told(20)
    taught = decisions(teacher)
    pupil, behind, alone = engine_told(20), engine_told(10), Engine(teacher.catalogue.model_of(name))
    for engine in (pupil, behind, alone):
        engine.catalogue.load_weights(name, teacher.catalogue.weights[name])
    assert decisions(pupil) == taught and alone.profile(name).scoring == teacher.profile(name).scoring
    assert not {"learner", "live_learner"} & {*vars(pupil.catalogue), *vars(alone.catalogue)}
    assert decisions(behind) == decisions(engine_told(10)) != taught

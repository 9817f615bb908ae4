import sys
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.core.code_digest import dependencies
from filterd.learning import training
from filterd.learning.few_shot.trainer import FewShotTrainer
from filterd.learning.labelled.trainer import LabelledTrainer
from filterd.learning.papers import PAPER_TRAINERS
from filterd.model.methods import METHODS
from filterd.profiles.profile import Method
from tests.invented import TOPICS, about, matches_of, stories


def precision_and_recall(model, topic, documents):
    found = {match.doc_id for match in matches_of(api.Engine(model), documents) if match.profile == topic}
    relevant = {document.id for document in documents if topic in document.topics}
    return len(found & relevant) / max(1, len(found)), len(found & relevant) / len(relevant)


@pytest.mark.parametrize(
    "sources",
    [
        {"labelled": stories(400)},
        {"labelled": stories(60, share=0.2)},
        {"examples": about("grain", 12), "background": stories(400)},
        {"profiles": [api.Profile("grain", api.Settings(", ".join(TOPICS["grain"])))], "background": stories(400)},
        {
            "profiles": [api.Profile("grain", api.Settings(keywords=("oats",)), about("grain", 2), stories(2, 7, 0))],
            "labelled": stories(400),
        },
    ],
    ids=["labelled", "few labelled", "examples", "description", "labelled and a profile"],
)
def test_any_source_gives_a_useful_profile(sources):
    model = api.train(**sources)
    precision, recall = precision_and_recall(model, "grain", stories(600, seed=1))
    assert precision > 0.5 and recall > 0.5
    texts = ["", "the of and to in is that it", "der die das und", "qzxv wkjh plokm", "... !!! ???", "的 了 是"]
    assert api.Engine(model).match([api.Document(text, text, text) for text in texts]) == []


def test_without_a_background_common_words_are_not_taken_for_the_topic():
    said = "Officials said on Monday that last year's total rose three percent, according to a new report."
    examples = [
        api.Document(text, text=f"{text}. {said}") for text in ("Wheat harvest", "Barley harvest", "Wheat silo")
    ]
    engine = api.Engine(api.train([api.Profile("grain", examples=examples)]))
    texts = [
        "The wheat harvest is late. Silos are empty.",
        "Officials said on Monday that the new library is popular.",
        "the of",
        "qzxv",
        "",
    ]
    assert [match.doc_id for match in matches_of(engine, [api.Document(text, text=text) for text in texts])] == texts[
        :1
    ]


def test_nonsense_matches_nothing_even_where_most_documents_are_relevant():
    engine = api.Engine(api.train(labelled=stories(300, share=0.85)))
    assert engine.match([api.Document("1", text="qzxv wkjh"), api.Document("2", text="the of")]) == []


@pytest.mark.parametrize(("source", "topic_words"), [("labelled", 2), ("background", 4)])
def test_aims_trade_precision_for_recall(source, topic_words):
    def outcome(aim):
        profile = api.Profile("grain", api.Settings(aim=aim), about("grain", 5))
        model = api.train([profile], **{source: stories(600, topic_words=topic_words)})
        return precision_and_recall(model, "grain", stories(1500, seed=1, topic_words=topic_words))

    strict, lenient = outcome(api.Aim("precision", 0.8)), outcome(api.Aim("recall", 0.9))
    assert strict[0] > lenient[0] and strict[1] < lenient[1]


def test_a_recall_target_for_a_rare_topic_does_not_deliver_the_stream():
    profile = api.Profile("grain", api.Settings(aim=api.Aim("recall", 0.9)), about("grain", 10))
    engine, documents = (
        api.Engine(api.train([profile], background=stories(400, share=0.005))),
        stories(1000, seed=1, share=0.01),
    )
    assert sum("grain" in one.topics for one in documents) <= len(engine.match(documents)) < 300


@pytest.mark.parametrize("background", [[], stories(400, share=0.005)], ids=["alone", "background"])
def test_a_higher_precision_target_raises_the_threshold_and_never_silences(background):
    aims = [api.Aim("precision", target) for target in (0.3, 0.5, 0.7, 1.0)]
    profiles = [api.Profile(str(aim.target), api.Settings(aim=aim), about("grain", 10)) for aim in aims]
    model = api.train(profiles, background=background)
    thresholds = [profile.threshold for profile in model.profiles]
    assert thresholds[0] < thresholds[1] < thresholds[2] <= thresholds[3]
    assert "1.0" in {match.profile for match in matches_of(api.Engine(model), about("grain", 10))}


@pytest.mark.parametrize(
    ("keyword", "whole", "part"),
    [
        ("export quota", "The export quota was lifted", "Sugar exports rose"),
        ("光伏发电", "光伏发电量创新高", "今天阳光很好，电影也好看"),
        ("solarstrom", "Mehr Solarstrom im Netz", "Das Solarium im Keller bleibt heute zu"),
    ],
)
def test_a_part_of_a_keyword_counts_for_far_less_than_the_whole(keyword, whole, part):
    engine = api.Engine(api.train([api.Profile("p", api.Settings(keywords=(keyword, "coffee")))]))
    assert [
        match.doc_id for match in matches_of(engine, [api.Document(text, text=text) for text in (whole, part)])
    ] == [whole]


def test_retraining_keeps_the_judgements_of_an_exported_model():
    profiles = [api.Profile(name, examples=about("grain", 3)) for name in "ab"]
    engine = api.Engine(api.train(profiles))
    for name in "ab":
        engine.judge(name, stories(1)[0], False)
    assert api.train(profiles[:1], previous=engine.export()).judgements == engine.export().judgements


def test_a_profiles_phrases_tell_it_from_the_background():
    boilerplate = " Copyright Harbour Press."
    examples, background = (
        [replace(one, text=one.text + boilerplate) for one in part] for part in (about("grain", 40), stories(300))
    )
    model = api.train(
        [api.Profile("grain", api.Settings(keywords=("bread of the day",)), examples)], background=background
    )
    texts = [phrase.text for phrase in model.profiles[0].scoring.phrases]
    assert texts[0] == "bread of the day"
    assert {"export subsidy", "crop forecast"} <= set(texts)
    assert not any("harbour" in text for text in texts)


def test_a_signal_gets_weight_only_where_it_helps():
    """Word order at a distance is all that tells `ordered` from the rest, and only `phrases` can see it."""
    plain = stories(600)
    documents = [
        replace(
            one,
            text=f"{one.text} {'Salt and marsh' if at % 4 == 0 else 'Marsh and salt'}.",
            topics=one.topics + ("ordered",) * (at % 4 == 0),
        )
        for at, one in enumerate(plain)
    ]
    scorings = {profile.name: profile.scoring for profile in api.train(labelled=documents).profiles}
    assert scorings["ordered"].phrase_weight > 1
    assert [scorings[topic].slant_weight for topic in TOPICS] == [0, 0, 0]


def test_a_text_filed_under_two_topics_is_an_example_of_both():
    shared = about("grain", 1)[0]
    model = api.train(labelled=[shared, replace(shared, id="copy", topics=("rail",)), *about("tide", 2, seed=3)])
    assert {match.profile for match in matches_of(api.Engine(model), [shared])} == {"grain", "rail"}


def test_retraining_after_an_edit_redoes_only_that_profile_and_equals_a_fresh_model(monkeypatch):
    sources = {"labelled": stories(200), "background": stories(200, seed=1)}
    before = [api.Profile("a", examples=about("grain", 3)), api.Profile("b", examples=about("rail", 3))]
    after = [
        replace(before[0], settings=api.Settings(rule="NOT beer", delivery=api.Delivery(top_k=3))),
        replace(before[1], examples=about("rail", 4)),
        api.Profile("tide", api.Settings(keywords=("lagoon",))),
    ]
    previous, fresh = api.train(before, **sources), api.train(after, **sources)
    learned = []

    def noted(train):
        return lambda trainer, name, *rest: learned.append(name) or train(trainer, name, *rest)

    for kind in (FewShotTrainer, LabelledTrainer):
        monkeypatch.setattr(kind, "train", noted(kind.train))
    assert api.train(after, **sources, previous=previous) == fresh
    assert learned == ["b", "tide"]
    api.train(after, labelled=stories(201), previous=previous)
    assert learned[2:] == ["a", "b", "grain", "rail", "tide"]


def test_the_digest_that_decides_on_retraining_covers_all_the_code_that_training_runs():
    ran = set()
    sys.setprofile(lambda frame, *_: ran.add(frame.f_globals.get("__name__", "")))
    try:
        for method in METHODS:
            profile = api.Profile("own", api.Settings(keywords=("sea wall",)), about("tide", 5))
            training.train([profile], labelled=stories(150), method=method)
    finally:
        sys.setprofile(None)
    ran = {name for name in ran if name.startswith("filterd.")}
    assert "filterd.learning.few_shot.prior" in ran

    # Compiled kernels and constants run no Python, so whole folders are required too. Feedback is redone at each start.
    root = Path(training.__file__).parents[2]
    files = [path for folder in ("learning", "signals") for path in (root / "filterd" / folder).rglob("[!_]*.py")]
    present = {
        ".".join(path.relative_to(root).with_suffix("").parts) for path in files if path.parent.name != "feedback"
    }
    unused = {"filterd.learning.live_training", "filterd.signals.visa.drift", "filterd.signals.watch_lists"}
    assert (ran | (present - unused)) - dependencies(training.__name__) == set()


def test_a_change_of_code_retrains_every_profile(monkeypatch):
    profiles = [api.Profile("grain", examples=about("grain", 3))]
    model = api.train(profiles)
    earlier = model.profiles[0].scoring
    assert api.train(profiles, previous=model).profiles[0].scoring is earlier
    monkeypatch.setattr(training, "code_digest", lambda module: "another")
    assert api.train(profiles, previous=model).profiles[0].scoring is not earlier


def test_every_method_has_traits_and_a_trainer():
    assert list(METHODS) == ["fused", *PAPER_TRAINERS] == list(get_args(Method))


def test_the_backgrounds_order_and_copies_do_not_matter():
    background = stories(100)
    models = [api.train(examples=about("grain", 3), background=given) for given in (background, background[::-1] * 2)]
    assert models[0] == models[1]


@pytest.mark.parametrize("method", ["fused", "visa-word", "visa-sentence", "doucet"])
@pytest.mark.parametrize("others", [0, 1, 40, 150])
def test_degenerate_collections_give_finite_scores(method, others):
    relevant = [api.Document(f"r{at}", text="wheat " * (at + 1), topics=("grain",)) for at in range(2)]
    labelled = relevant + [api.Document(str(at), text="." * at) for at in range(others)]
    scores = api.Engine(api.train(labelled=labelled, method=method)).scores(labelled, "grain")
    assert np.isfinite(scores).all() and scores[:2].min() >= scores[2:].max(initial=0)


@pytest.mark.parametrize(
    ("profiles", "message"),
    [
        ([], "nothing to train"),
        ([api.Profile("p")], "'p' has nothing to match on"),
        ([api.Profile("p", api.Settings(description="the who"))], "'p' has nothing to learn from"),
        ([api.Profile("p", examples=[api.Document("1")])], "'p' has nothing to learn from"),
        ([api.Profile("p", api.Settings(rule="a AND"))], "'p': rule: position"),
        ([api.Profile("p"), api.Profile("p")], "two profiles are named 'p'"),
    ],
)
def test_a_profile_that_cannot_work_is_refused(profiles, message):
    with pytest.raises(api.FilterdError, match=message):
        api.train(profiles)

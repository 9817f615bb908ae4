import random
from datetime import timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from filterd import api
from filterd.core.memo import Memo
from filterd.core.records import Judgement
from filterd.model.judgements import LEARNED_JUDGEMENTS, JudgementSet
from tests.invented import TOPICS, about, matches_of, stories

PROBES = stories(80, seed=2, share=0.3)


@pytest.fixture(scope="module", params=["examples", "no background", "labelled"])
def model(request):
    if request.param == "labelled":
        return api.train(labelled=stories(300))
    examples = [one for seed, topic in enumerate(TOPICS) for one in about(topic, 8, seed + 5)]
    return api.train(examples=examples, background=stories(300) if request.param == "examples" else [])


def with_words(documents, words):
    return [replace(one, text=f"{one.text} {words}.") for one in documents]


def odds(score):
    return score / (1 - score)


def taught(model, judgements):
    engine = api.Engine(model)
    for name, document, relevant in judgements:
        engine.judge(name, document, relevant)
    return engine


def test_reported_misses_teach_new_words_phrases_and_prototypes(model):
    *misses, unseen = with_words(stories(9, seed=3, share=0), "Sorghum tender, millet quota, sorghum tender")
    engine = taught(model, [("grain", miss, True) for miss in misses])
    before, after = (api.Explainer(one, "grain").explain(unseen) for one in (api.Engine(model), engine))
    assert odds(after.score) > 2 * odds(before.score)
    assert {"sorghum", "millet"} & {*" ".join(term.text for term in after.terms if term.share > 0).split()}
    assert after.prototype is not None and "sorghum tender" in " ".join(after.phrases)


def test_eight_reported_misses_deliver_the_ninth():
    *misses, unseen = with_words(stories(9, seed=3, share=0), "Sorghum tender, millet quota, sorghum tender")
    assert taught(api.train(labelled=stories(300)), [("grain", miss, True) for miss in misses]).match([unseen])


def test_wrong_matches_teach_what_to_avoid(model):
    brewery = "Brewery beer, lager keg, brewery beer, ale tavern"
    wrong, (unseen, *right) = with_words(about("grain", 8, seed=3), brewery), about("grain", 9, seed=4)
    probes = [unseen, *with_words([unseen], brewery)]
    plain_before, brewed_before = api.Engine(model).scores(probes, "grain")
    plain, brewed = taught(model, [("grain", one, one in right) for one in wrong + right]).scores(probes, "grain")
    assert odds(brewed) / odds(plain) < 0.8 * odds(brewed_before) / odds(plain_before)


@pytest.mark.parametrize("relevant", [True, False])
def test_one_judgement_settles_that_story_and_leaves_the_others(model, relevant):
    engine = api.Engine(model)
    before = engine.scores(PROBES, "grain") >= engine.threshold("grain")
    surest = (np.argmin if relevant else np.argmax)(engine.scores(PROBES, "grain"))
    engine.judge("grain", PROBES[surest], relevant)
    after = engine.scores(PROBES, "grain") >= engine.threshold("grain")
    assert before[surest] != after[surest] == relevant
    if model.background:  # without one, the invented filler words pass for the topic's
        assert (before == after).mean() > 0.75


def test_what_is_remembered_between_judgements_changes_nothing(model, monkeypatch):
    documents = [*stories(14, seed=3, share=0.4), *model.background[:6], api.Document("empty")]
    documents += [replace(one, id=f"{one.id}, retitled", title="Wheat") for one in documents[:3]]

    def scorings():
        chance, engine = random.Random(0), api.Engine(model)
        for _ in range(50):
            name = chance.choice(["grain", "rail"])
            engine.judge(name, chance.choice(documents), chance.random() < 0.5)
            yield engine.profile(name).scoring

    remembering = list(scorings())
    monkeypatch.setattr(Memo, "_keep", lambda *_: None)
    assert list(scorings()) == remembering


def test_a_profile_is_the_model_plus_the_set_of_its_judgements(model):
    """Whatever the order, with repeats, changes of mind and withdrawals, and however often it was relearned."""
    chance, documents = random.Random(0), stories(12, seed=3, share=0.4)
    engine, final = api.Engine(model), {}
    for _ in range(60):
        name, document, verdict = (
            chance.choice(list(TOPICS)),
            chance.choice(documents),
            chance.choice([True, False, None]),
        )
        changed = engine.withdraw(name, document.id) if verdict is None else engine.judge(name, document, verdict)
        assert changed == (final.get((name, document.id), (name, document, None))[2] != verdict)
        final[name, document.id] = name, document, verdict
        if chance.random() < 0.5:
            engine.catch_up()
    remaining = [judgement for judgement in reversed(final.values()) if judgement[2] is not None]
    assert (
        matches_of(engine, PROBES)
        == matches_of(taught(model, remaining), PROBES)
        != matches_of(api.Engine(model), PROBES)
    )
    for name, doc_id in final:
        engine.withdraw(name, doc_id)
    assert matches_of(engine, PROBES) == matches_of(api.Engine(model), PROBES)


def test_a_judgement_changes_one_of_many_profiles_alone():
    model = api.train(
        [api.Profile(f"p{at:02}", api.Settings(always="silo"), about("grain", 2, at)) for at in range(40)]
    )
    engine, judgements = api.Engine(model), [(f"p{at:02}", PROBES[at], at % 2 == 0) for at in (3, 30, 7, 3, 12, 20, 21)]
    for judgement in judgements:
        engine.judge(*judgement)
        engine.catch_up()
    after, before = matches_of(engine, PROBES), matches_of(api.Engine(model), PROBES)
    assert after == matches_of(taught(model, judgements), PROBES)
    assert {one.profile for one in after if one not in before} == {name for name, _, _ in judgements}


def test_old_judgements_fade_with_a_half_life(model):
    *old, probe = with_words(stories(7, seed=3, share=0), "Sorghum tender, millet quota")
    recent = replace(PROBES[0], timestamp=old[-1].timestamp + timedelta(days=30))
    judgements = [*(("grain", one, True) for one in old), ("grain", recent, "grain" in recent.topics)]

    def score(days):
        fading = replace(model.profiles[0], settings=api.Settings(half_life=days and days * 86_400.0))
        return taught(replace(model, profiles=[fading]), judgements).scores([probe], "grain")[0]

    assert score(1) < score(10) < score(None)


def test_judging_every_example_wrong_leaves_a_profile_that_matches_nothing():
    examples = about("grain", 2)
    assert taught(api.train(examples=examples), [("grain", one, False) for one in examples]).match(PROBES) == []


def test_an_empty_document_can_be_judged(model):
    assert matches_of(taught(model, [("grain", api.Document("empty"), True)]), PROBES) != []


@pytest.mark.parametrize(
    ("name", "reason"), [("x", "no profile 'x'"), ("alert", "plain rule"), ("paper", "only fused")]
)
def test_a_judgement_that_cannot_be_applied_says_why(name, reason):
    profiles = [
        api.Profile("alert", api.Settings(rule="a")),
        api.Profile("paper", api.Settings(method="doucet"), PROBES),
    ]
    with pytest.raises(api.BadRecord, match=reason):
        api.Engine(api.train(profiles)).judge(name, PROBES[0], True)


def test_many_approvals_are_learned_in_steps_and_every_objection_at_once():
    judgements, start, digests = JudgementSet(), PROBES[0].timestamp, set()
    for number in range(600):
        added = Judgement(api.Document(str(number), timestamp=start + timedelta(seconds=number)), number % 20 > 0)
        judgements.add(added)
        digests.add(judgements.digest())
        assert added in judgements.newest() or (added.relevant and number > 15)
        assert len(judgements.newest()) > number / 2
    assert len(digests) < 150
    shuffled = JudgementSet()
    for judgement in random.Random(0).sample(judgements.in_order(), 600):
        shuffled.add(judgement)
    assert (shuffled.newest(), shuffled.digest()) == (judgements.newest(), judgements.digest())


def test_memory_is_bounded_and_the_newest_judgements_are_learned():
    judgements, start = JudgementSet(keep_old=False), PROBES[0].timestamp
    for number in random.Random(0).sample(range(7000), 7000):
        judgements.add(Judgement(api.Document(str(number), timestamp=start + timedelta(seconds=number)), False))
    judgements.remove("6999")
    assert len(judgements) <= 3 * LEARNED_JUDGEMENTS
    assert [int(one.document.id) for one in judgements.newest()] == list(range(6999 - LEARNED_JUDGEMENTS, 6999))


@pytest.mark.parametrize("background", [[], stories(400)], ids=["alone", "background"])
@pytest.mark.parametrize("as_examples", [False, True])
def test_liked_stories_about_one_company_do_not_make_an_alert_for_it(as_examples, background):
    company = "Quillon Holdings, Quillon Holdings of Marlow"
    liked = with_words(about("grain", 3, seed=3), f"Wheat harvest at {company}")
    profile = api.Profile("grain", api.Settings("wheat and barley harvest"), liked if as_examples else [])
    engine = taught(
        api.train([profile], background=background), [("grain", one, True) for one in liked * (not as_examples)]
    )
    elsewhere = [replace(one, title="Quillon Holdings") for one in with_words(stories(20, seed=4, share=0), company)]
    assert len(engine.match(elsewhere)) <= 2
    assert engine.match([replace(about("grain", 1, seed=5)[0], title="Wheat and barley harvest")])


def test_approvals_alone_raise_the_volume_slowly_and_objections_do_not_raise_it():
    model = api.train([api.Profile("grain", examples=about("grain", 3))], background=stories(1000))
    first = api.expected_shares(model)["grain"]
    delivered = [one for one in about("grain", 200, seed=3) if api.Engine(model).match([one])]

    def share(count, relevant):
        return api.expected_shares(taught(model, [("grain", one, relevant) for one in delivered[:count]]).export())[
            "grain"
        ]

    assert share(2, False) <= first
    assert share(4, True) <= 1.25 * first < share(12, True)


@pytest.mark.parametrize(("line", "explores"), [("wheat", True), ("zeppelins", False)], ids=["large", "small"])
def test_only_a_large_topic_that_is_judged_both_ways_reaches_below_break_even(line, explores):
    model = api.train([api.Profile("grain", api.Settings(line))], background=stories(1000))
    yes, no = ("grain", about("grain", 1, seed=3)[0], True), ("grain", about("rail", 1, seed=4)[0], False)
    assert {taught(model, [one]).threshold("grain") for one in (yes, no)} == {api.Engine(model).threshold("grain")}
    assert (taught(model, [yes, no]).threshold("grain") < 0.3) == explores


def test_objections_to_a_few_examples_neighbours_do_not_silence_them():
    examples = about("grain", 3)
    model = api.train([api.Profile("grain", examples=examples)], background=stories(1000))
    wrong = with_words(about("grain", 3, seed=4), "Brewery beer, lager keg, ale tavern")
    assert len(taught(model, [("grain", one, False) for one in wrong]).match(examples)) == 3


def test_objections_take_little_weight_from_the_authors_words():
    model = api.train([api.Profile("grain", api.Settings("wheat"))], background=stories(400))
    engine = taught(model, [("grain", one, False) for one in with_words(stories(10, seed=3, share=0), "Wheat beer")])

    def weight(own):
        return api.Explainer(own, "grain").explain(api.Document("1", "Wheat")).terms[0].share

    assert weight(engine) > 0.9 * weight(api.Engine(model))

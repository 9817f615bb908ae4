import pytest
from msgspec.structs import replace

from filterd import api
from filterd.engine import question_pool, teaching
from filterd.learning.feedback.learner import Learner
from tests.invented import matches_of, stories

BACKGROUND, RECENT = stories(300), stories(400, seed=1)


def engine_of(**profiles):
    return api.Engine(api.train([api.Profile(*pair) for pair in profiles.items()], background=BACKGROUND))


def delivered(engine, documents):
    return {match.doc_id for match in matches_of(engine, documents)}


def every_question(teacher):
    asked = []
    while (question := teacher.question()) is not None:
        asked.append(question.id)
        teacher.answer(None)
    return asked


def test_the_learner_chooses_among_the_best_scoring_unasked_texts(monkeypatch):
    offers = []
    monkeypatch.setattr(Learner, "most_telling", lambda _, *offer: offers.append(offer) or 1)
    monkeypatch.setattr(teaching, "CANDIDATES", 20)
    engine = engine_of(p=api.Settings("wheat harvest"))
    teacher = api.Teacher(engine, "p", [*RECENT, *(replace(one, id=f"copy of {one.id}") for one in RECENT)])
    asked = teacher.question()
    teacher.answer(True)
    teacher.question()
    (_, _, first), (learned, judgements, second) = offers
    assert asked is first[1] and [one.document.id for one in judgements] == [asked.id]
    assert learned == engine.profile("p")
    scores = sorted(engine.scores([one for one in RECENT if one.id != asked.id], "p"), reverse=True)
    assert engine.scores(second, "p").tolist() == scores[:20]


def test_what_a_verdict_decides_is_counted_so_and_is_not_asked_about():
    engine = engine_of(p=api.Settings("wheat harvest"))
    worst, *_, best = (RECENT[at] for at in engine.scores(RECENT, "p").argsort())
    pool = [*RECENT, replace(best, id="update", text=f"{best.text} More.")]
    teacher = api.Teacher(engine, "p", pool)
    engine.judge("p", best, False), engine.judge("p", worst, True)
    assert teacher.share() == len(delivered(engine, pool)) / len(pool)
    assert "update" in [one.id for one in teacher.no_longer_delivered()]
    assert {best.id, worst.id, "update"}.isdisjoint(every_question(teacher))


def test_rules_and_watch_lists_bound_the_questions_as_they_do_the_matches():
    settings = api.Settings("wheat", rule="meta.desk:farm", always="embargo", watch=(("Acme",),))
    engine = engine_of(p=settings, paused=replace(settings, enabled=False))
    farm = {"desk": "farm"}
    documents = [
        api.Document("asked", text="Acme buys wheat", meta=farm),
        api.Document("other desk", text="Acme sells wheat", meta={"desk": "city"}),
        api.Document("no name", text="Bolt buys wheat", meta=farm),
        api.Document("always", text="Acme faces an embargo", meta=farm),
    ]
    for name in ("p", "paused"):
        teacher = api.Teacher(engine, name, documents)
        assert teacher.share() == len(delivered(engine, documents)) / 4
        assert every_question(teacher) == ["asked"]


def test_a_rule_on_metadata_does_not_bar_the_background_which_has_none():
    assert api.Teacher(engine_of(p=api.Settings("wheat", rule="meta.desk:farm")), "p").question()


def test_what_is_no_longer_delivered_leaves_out_what_was_answered_no_and_comes_back_with_undo():
    engine = engine_of(p=api.Settings("wheat harvest"))
    teacher, at_start, refused = api.Teacher(engine, "p", RECENT), delivered(engine, RECENT), set()
    for _ in range(3):
        refused.add(teacher.question().id)
        teacher.answer(False)
    lost = {one.id for one in teacher.no_longer_delivered()}
    assert lost == at_start - delivered(engine, RECENT) - refused and lost and refused & at_start
    while teacher.undo():
        pass
    assert not teacher.no_longer_delivered() and teacher.share() == len(at_start) / len(RECENT)


@pytest.mark.parametrize(("limit", "size"), [("MOST_DOCUMENTS", 40), ("MOST_BYTES", 16_000)])
def test_of_too_many_documents_each_profile_keeps_its_best(monkeypatch, limit, size):
    monkeypatch.setattr(question_pool, limit, size)
    engine = engine_of(grain=api.Settings("wheat harvest"), rail=api.Settings("railway station"))
    pool = question_pool.best_scoring(engine, ["grain", "rail"], iter(RECENT))
    assert pool.read == len(RECENT) and len(pool.documents) < 100
    for name in ("grain", "rail"):
        best = {RECENT[at].id for at in engine.scores(RECENT, name).argsort()[-25:]}
        own = api.Teacher(engine, name, pool).pool
        assert best <= {one.id for one in own} and own.read == len(RECENT) and len(own.documents) < 55


def test_documents_need_no_background_and_one_with_a_judged_id_does_not_replace_that_judgement():
    engine = api.Engine(api.train([api.Profile("p", api.Settings("wheat"))]))
    engine.judge("p", api.Document("1", text="Wheat is dear"), True)
    teacher = api.Teacher(engine, "p", [api.Document("1", text="Wheat beer"), api.Document("", text="Wheat silo")])
    teacher.answer(False), teacher.answer(False)
    assert [one.relevant for one in engine.catalogue.judgements("p")] == [
        True,
        False,
        False,
    ] and teacher.question() is None

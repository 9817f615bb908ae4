import pytest

from filterd import api
from tests.invented import TOPICS, about, matches_of, qrels_of, stories


@pytest.fixture(scope="module")
def model():
    return api.train(
        examples=[one for seed, topic in enumerate(TOPICS) for one in about(topic, 8, seed + 5)],
        background=stories(300),
    )


def delivered(engine, documents, qrels, size=50):
    return [
        match for matches, _ in api.replay(engine, api.batches(documents, size), feedback=qrels) for match in matches
    ]


def test_feedback_gives_what_matching_and_judging_each_document_in_turn_does(model):
    documents, engine, expected = stories(150, seed=2), api.Engine(model), []
    qrels = qrels_of(documents)
    for document in documents:
        for match in matches_of(engine, [document]):
            expected.append(match)
            engine.judge(match.profile, document, document.id in qrels[match.profile])
    replayed = api.replay(api.Engine(model), [documents], feedback=qrels)
    assert [match for matches, _ in replayed for match in matches] == expected and len(expected) > 10


def test_judgements_of_undelivered_documents_change_nothing(model):
    documents = stories(200, seed=1, topic_words=3)
    qrels = qrels_of(documents)
    first = delivered(api.Engine(model), documents, qrels)
    seen = {(match.profile, match.doc_id) for match in first}
    flipped = {
        topic: {one.id: int((one.id in own) == ((topic, one.id) in seen)) for one in documents}
        for topic, own in qrels.items()
    }
    assert delivered(api.Engine(model), documents, flipped, size=7) == first
    assert delivered(api.Engine(model), documents, None) != first


def test_a_profile_never_sees_anothers_judgements(model):
    documents = stories(150, seed=1)
    qrels = qrels_of(documents)
    runs = [delivered(api.Engine(model), documents, given) for given in (qrels, {"grain": qrels["grain"]})]
    grain, grain_again = ([match for match in run if match.profile == "grain"] for run in runs)
    assert grain == grain_again != []


def test_saving_and_reloading_changes_no_later_decision(model, tmp_path):
    documents = stories(200, seed=1, topic_words=4)
    qrels, engine = qrels_of(documents), api.Engine(model)
    delivered(engine, documents[:100], qrels)
    api.save_model(engine.export(), tmp_path / "learned")
    runs = [
        delivered(one, documents[100:], qrels) for one in (engine, api.Engine(api.load_model(tmp_path / "learned")))
    ]
    went_on, reloaded = ([(match.id, match.score, match.why) for match in run] for run in runs)
    assert went_on == reloaded != []


def test_judgements_for_no_profile_are_refused(model):
    with pytest.raises(api.FilterdError, match="such as 'R101'"):
        delivered(api.Engine(model), stories(5), {"R101": {"1": 1}})


@pytest.mark.parametrize("size", [1, 13, 500])
def test_rankings_are_the_best_of_the_whole_input(model, size):
    engine, documents = api.Engine(model), stories(300, seed=2)
    for name, ranking in api.rankings(engine, api.batches(documents + documents[:20], size), depth=25):
        scores = dict(zip((one.id for one in documents), engine.scores(documents, name), strict=True))
        assert [doc_id for doc_id, _ in ranking] == sorted(scores, key=lambda doc_id: -scores[doc_id])[:25]

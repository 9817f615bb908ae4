import pytest
from msgspec.structs import replace

from filterd.core.errors import FilterdError
from filterd.core.records import Document
from filterd.engine.engine import Engine
from filterd.learning.training import train
from filterd.profiles.profile import Profile, Settings
from tests.invented import about, matches_of, stories

WHEAT = "Wheat and barley harvest fills the silo. The export subsidy stays."


def engine_of(**settings):
    return Engine(train([Profile("p", Settings(**settings))]))


def matched(engine, *texts):
    return [match.doc_id for match in matches_of(engine, [Document(text, text=text) for text in texts])]


def test_results_do_not_depend_on_batch_size():
    profiles = [
        Profile("alert", Settings(rule="wheat AND NOT train")),
        Profile("few", Settings(rule="NOT silo", always="lagoon"), about("grain", 3)),
        Profile("paper", Settings(method="doucet"), about("rail", 3)),
    ]
    engine, documents = Engine(train(profiles, labelled=stories(300))), stories(120, seed=1)
    whole = matches_of(engine, documents)
    assert {match.profile for match in whole} == {"alert", "few", "paper", "grain", "rail", "tide"}
    for size in (1, 7):
        assert [one for at in range(0, 120, size) for one in matches_of(engine, documents[at : at + size])] == whole


def test_a_rule_must_hold_whatever_the_score_or_always_says():
    engine = engine_of(keywords=("wheat", "barley"), rule="NOT beer", always="embargo")
    assert matched(engine, WHEAT, f"{WHEAT} Beer.", "An embargo", "A beer embargo", "Rain") == [WHEAT, "An embargo"]


def test_a_threshold_of_zero_takes_any_evidence_but_not_none():
    assert matched(engine_of(keywords=("export subsidy",), threshold=0.0), "Exports", "Rain", "") == ["Exports"]


def test_why_names_the_rule_only_where_no_score_delivered():
    engine = engine_of(keywords=("wheat", "export subsidy"), always="embargo")
    scored, forced = matches_of(engine, [Document("1", text=f"{WHEAT} Embargo."), Document("2", text="Embargo")])
    assert (scored.why.rule, scored.why.phrases, "wheat" in scored.why.terms) == (None, ["export subsidy"], True)
    assert (forced.why.rule, forced.why.terms) == ("embargo", ["embargo"])
    assert forced.score < engine.threshold("p") < scored.score


@pytest.mark.parametrize("key", ["rule", "always"])
def test_a_rule_beside_a_note_is_a_plain_alert(key):
    engine = engine_of(note="For the harbour desk", **{key: "ferry"})
    assert matched(engine, "The ferry sails", "Rain") == ["The ferry sails"]


@pytest.mark.parametrize("narrowing", [{"rule": "Japan"}, {"watch": (("Japan",),)}])
def test_a_rule_or_a_watch_list_narrows_a_line_and_keeps_its_judgements(narrowing):
    background, line = stories(300), Settings("wheat harvest")
    stream = [replace(one, title=f"Japan {one.title}") if int(one.id) % 2 else one for one in stories(400, seed=1)]
    taught = Engine(train([Profile("p", line)], background=background))
    for document in about("grain", 6):
        taught.judge("p", document, True)
    narrowed = train([Profile("p", replace(line, **narrowing))], background=background, previous=taught.export())

    def delivered(engine):
        return {match.doc_id for match in matches_of(engine, stream)}

    in_japan = {one.id for one in stream if "Japan" in one.title}
    assert delivered(Engine(narrowed)) == delivered(taught) & in_japan
    assert delivered(Engine(narrowed)) != delivered(Engine(replace(narrowed, judgements={})))


def test_a_note_is_never_evidence_and_editing_it_retrains_nothing():
    plain, noted = (engine_of(description="wheat", note=note).profile("p") for note in ("", "For the ferry desk"))
    assert (noted.scoring, noted.inputs) == (plain.scoring, plain.inputs)
    with pytest.raises(FilterdError, match="nothing to match on"):
        engine_of(note="wheat")


def test_a_match_id_follows_the_profile_the_id_and_the_text_alone():
    def match_id(document, name="p", keywords=("wheat",)):
        return matches_of(Engine(train([Profile(name, Settings(keywords=keywords))])), [document])[0].id

    document = Document("1", "Wheat", WHEAT)
    same = {
        match_id(document),
        match_id(document, keywords=("wheat", "silo")),
        match_id(replace(document, meta={"a": 1})),
    }
    others = [replace(document, id="2"), replace(document, title="Wheat!"), replace(document, text=WHEAT + "!")]
    assert len(same) == 1
    assert len(same | {*map(match_id, others), match_id(document, "q")}) == 5


def test_only_chosen_metadata_is_passed_on():
    document = Document("1", "Ferry", meta={"url": "https://news.example/1", "reader": "private"})
    model = engine_of(rule="ferry").model
    assert matches_of(Engine(model), [document])[0].meta == {"url": "https://news.example/1"}
    assert matches_of(Engine(model, ["reader", "absent"]), [document])[0].meta == {"reader": "private"}


def test_an_unknown_profile_is_named_with_the_known_ones():
    with pytest.raises(FilterdError, match="no profile 'q'; it has p"):
        engine_of(rule="ferry").scores([], "q")

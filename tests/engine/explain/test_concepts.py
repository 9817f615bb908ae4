import json

import pytest
from typer.testing import CliRunner

from filterd import api
from filterd.cli.app import app
from tests.invented import about, matches_of, stories

LINE = "Norwegian crude oil production, but not fish"


def engine_for(description, **settings):
    profile = api.Profile("p", api.Settings(description, **settings))
    return api.Engine(api.train([profile], background=stories(200), encoder="none"), include=("snippet",))


@pytest.fixture(scope="module")
def explainer():
    return api.Explainer(engine_for(LINE, threshold=0.999), "p")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Crude oil production rose.", "the document lacks Norwegian"),
        ("Rain", "the document lacks Norwegian"),
        ("Norway has oil.", "the document lacks crude and production"),
        ("Norway's crude oil production, and its fish", "the document has fish, which the description rules out"),
    ],
)
def test_the_reason_names_the_concept(explainer, text, reason):
    assert explainer.explain(api.Document("1", text=text)).reason == reason


def test_a_concept_that_is_also_a_keyword_is_highlighted_once():
    model = api.train([api.Profile("grain", api.Settings("Wheat harvests", keywords=("wheat",)))])
    explanation = api.Explainer(api.Engine(model), "grain").explain(api.Document("1", "Wheat harvest begins"))
    assert [(one.text, one.signal) for one in explanation.highlights if " " not in one.text] == [
        ("Wheat", "keywords"),
        ("harvest", "concepts"),
    ]


def test_concepts_have_their_wordings_and_highlights(explainer):
    explanation = explainer.explain(api.Document("1", "NORWAY", "Norwegian oils and fish, from Norway."))
    assert [(one.text, one.kind, one.present, one.wordings) for one in explanation.concepts] == [
        ("Norwegian", "name", True, ["NORWAY", "Norwegian"]),
        ("crude", "word", False, []),
        ("oil", "word", True, ["oils"]),
        ("production", "word", False, []),
        ("fish", "unwanted", True, ["fish"]),
    ]
    marked = [one.text for one in explanation.highlights if one.signal == "concepts"]
    assert marked == ["NORWAY", "Norwegian", "oils", "Norway"]


def test_terms_and_concepts_each_add_up_to_their_own_share(explainer):
    texts = ["Norway's crude oil", "Crude oil", "Norway", "Oil and fish", "Fish", "Rain", ""]
    documents = [api.Document(text or "empty", text=text) for text in texts]
    explanations = list(explainer.explain_all(documents))
    assert explanations == list(map(explainer.explain, documents))
    for one in explanations:
        assert sum(one.shares.values()) == pytest.approx(one.margin, abs=1e-4)
        assert sum(concept.share for concept in one.concepts) == pytest.approx(one.shares["concepts"], abs=2e-3)
        if one.terms:
            assert sum(term.share for term in one.terms) == pytest.approx(one.shares["terms"], abs=2e-3)


def test_the_concepts_of_examples_are_shown_as_shared():
    engine = api.Engine(api.train([api.Profile("p", examples=about("grain", 3))], encoder="none"))
    assert {one.kind for one in engine.concepts("p")} == {"shared"}


@pytest.mark.parametrize(
    ("line", "text", "terms"),
    [("AT&T", "Rain fell on AT&T.", ["at&t"]), ("Layoffs at AT&T", "Layoffs hit AT&T.", ["at&t", "layoffs"])],
)
def test_why_names_a_concept_that_has_no_terms(line, text, terms):
    [match] = matches_of(engine_for(line, threshold=0.01), [api.Document("1", "AT&T", text)])
    assert match.why.terms == terms
    assert "AT&T" in [match.snippet.text[start:end] for start, end in match.snippet.highlights]


def test_why_names_the_wording_where_no_term_gains():
    [match] = matches_of(engine_for("News from the Netherlands", threshold=0.001), [api.Document("1", "Dutch")])
    assert match.why.terms == ["dutch"]


def test_the_commands_say_how_a_line_was_read_and_what_a_document_lacks(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    (tmp_path / "profiles").mkdir()
    (tmp_path / "profiles" / "norway.toml").write_text(f"description = '{LINE}'")
    (tmp_path / "story.jsonl").write_text('{"id": "1", "text": "Norway has oil."}')
    model = tmp_path / "model"
    training = "train", tmp_path / "profiles", "-o", model, "--encoder", "none"
    assert "norway: needs Norwegian (a name) + crude + oil + production; not fish\n" in run(*training).stderr
    assert "needs" not in run(*training).stderr
    assert "Norwegian name norway, norwegian" in " ".join(run("show", model, "norway").stdout.split())
    assert json.loads(run("show", model, "--json").stdout)["concepts"][1]["text"] == "crude"
    explained = run("explain", model, "norway", tmp_path / "story.jsonl").stdout
    assert "  has      Norwegian (as Norway) +" in explained and "  lacks    crude, production\n" in explained

import random

import msgspec
import pytest

from filterd import api
from tests.invented import matches_of

WATCH = (("Acme Corp", "Acme", "ACM"), ("Apple",), ("Bank of America", "BofA"), ("America",), ("Caterpillar", "CAT"))
FILLER = "word " * 600


def engine_of(**settings):
    return api.Engine(api.train([api.Profile("p", api.Settings(**{"watch": WATCH} | settings))]))


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("ACME CORP's plant, says acm", ["Acme Corp"]),
        ("BofA rates Apple, and APPLE gains", ["Apple", "Bank of America"]),
        ("Bank of America", ["Bank of America"]),
        ("Bank of America in America, America", ["America", "Bank of America"]),
        ("CAT is up", ["Caterpillar"]),
        ("The cat ate an apple in Acmeville", None),
    ],
)
def test_a_match_names_its_entities_by_prominence(text, entities):
    found = matches_of(engine_of(), [api.Document("1", text=text)])
    assert [match.why.entities for match in found] == ([entities] if entities else [])


def test_prominence_ranks_matches_and_a_threshold_cuts_them():
    documents = [
        api.Document("passing", "News", FILLER + "Acme, Apple and BofA"),
        api.Document("lead", "News", "Acme " + FILLER),
        api.Document("title", "Acme", FILLER),
    ]
    assert [match.score for match in matches_of(engine_of(), documents)] == [0.2, 0.5, 0.75]
    engine = engine_of(threshold=0.5)
    assert [match.doc_id for match in matches_of(engine, documents)] == ["lead", "title"]
    missed = api.Explainer(engine, "p").explain(documents[0])
    assert (missed.matched, missed.score, len(missed.entities)) == (False, 0.2, 3) and "prominently" in missed.reason
    assert [(one.signal, one.text) for one in missed.highlights] == [("watch", n) for n in ("Acme", "Apple", "BofA")]


@pytest.mark.parametrize(
    ("settings", "delivered"),
    [
        ({"note": "Our suppliers"}, ["Acme strike", "Acme picnic"]),
        ({"rule": "NOT picnic"}, ["Acme strike"]),
        ({"keywords": ("strike",)}, ["Acme strike"]),
        ({"always": "Bolt OR picnic"}, ["Acme strike", "Acme picnic", "Bolt strike"]),
        ({"keywords": ("strike",), "always": "Bolt"}, ["Acme strike", "Bolt strike"]),
    ],
)
def test_a_list_beside_other_keys(settings, delivered):
    documents = [api.Document(title, title) for title in ("Acme strike", "Acme picnic", "Bolt strike")]
    found = matches_of(engine_of(**settings), documents)
    assert [match.doc_id for match in found] == delivered
    assert [match.why.entities for match in found] == [["Acme Corp"] * ("Acme" in title) for title in delivered]


def test_thousands_of_entities_in_two_lists_equal_a_plain_search(tmp_path):
    chance = random.Random(0)
    lists = {name: tuple((f"{name}{n}", f"alias{chance.randrange(3000)}") for n in range(3000)) for name in "ab"}
    api.save_model(api.train([api.Profile(n, api.Settings(watch=own)) for n, own in lists.items()]), tmp_path / "m")
    texts = [[f"{chance.choice(['a', 'b', 'alias'])}{chance.randrange(9000)}" for _ in range(5)] for _ in range(50)]
    documents = [api.Document(str(number), text=" ".join(words)) for number, words in enumerate(texts)]
    found = matches_of(api.Engine(api.load_model(tmp_path / "m")), documents)
    assert {(match.doc_id, match.profile): sorted(match.why.entities) for match in found} == {
        (str(number), name): named
        for number, words in enumerate(texts)
        for name, own in lists.items()
        if (named := sorted(entity[0] for entity in own if set(entity) & set(words)))
    }


@pytest.mark.parametrize("settings", [{}, {"keywords": ("lottery",)}, {"keywords": ("news",)}])
def test_a_long_rule_s_match_names_its_hits_and_stays_small(settings):
    key = "always" if settings == {"keywords": ("lottery",)} else "rule"
    rule = " OR ".join(f'"Company {number} Holdings"' for number in range(200))
    document = api.Document("1", "News", "Company 150 Holdings buys company 7 holdings")
    (match,) = matches_of(engine_of(watch=(), **{key: rule}, **settings), [document])
    assert {"Company 7 Holdings", "Company 150 Holdings"} <= set(match.why.terms)
    assert len(msgspec.json.encode(match)) < 600

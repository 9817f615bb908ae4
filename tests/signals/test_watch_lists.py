import random

import msgspec
import pytest

from filterd import api
from filterd.model.schema import Keyword, TrainedProfile
from filterd.signals.watch_lists import common_names
from tests.invented import matches_of

WATCH = (("Acme Corp", "Acme", "ACM"), ("Apple",), ("Bank of America", "BofA"), ("America",), ("Caterpillar", "CAT"))
FILLER = "word " * 600


def engine_of(**settings):
    return api.Engine(api.train([api.Profile("p", api.Settings(**{"watch": WATCH} | settings))]))


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("ACME CORP's plant, says ACM", ["Acme Corp"]),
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


@pytest.mark.parametrize(
    ("entity", "found", "passed_over"),
    [
        (["Kestrova Mills Ltd"], ["Kestrova Mills Limited", "kestrova mills said"], ["Kestrova Farms Ltd"]),
        (["Kestrova & Co., Inc. (Class A)"], ["Kestrova rose"], ["Class A"]),
        (["PJSC Kestrova", "株式会社ケストロ"], ["Kestrova rose", "ケストロが発表"], ["PJSC Other"]),
        (["Home Depot (The)"], ["Home Depot rose", "HOME DEPOT"], ["a home depot"]),
        (["The Gap, Inc."], ["Gap Inc rose", "Gap, Incorporated"], ["Gap widens", "Mind the Gap. Corp tax is up"]),
        (["Summit S.A."], ["Summit SA", "Summit S.A.", "SUMMIT AG"], ["Summit ends", "a summit corp"]),
        (["Texas Corp"], ["Texas Corp."], ["Rain in Texas"]),
        (["Josephine Teo"], ["Teo, Josephine"], ["Josephine Li", "Teo Josephine"]),
        (["OKWENDU, Bartolo Ade"], ["Bartolo Okwendu", "Bartolo Ade Okwendu", "Okwendu, Bartolo Ade"], ["Bartolo"]),
        (["Ines R. Valdorf Jr."], ["Ines R Valdorf", "Ines Valdorf"], ["Ines met Valdorf"]),
        (["Ines Valdorf"], ["Ines R. T. Valdorf", "Ines Val-\ndorf"], ["Ines, a Valdorf", "Ines\n\nValdorf"]),
        (["South Africa"], ["South Africa"], ["Africa, South America"]),
        (["Marlow and Pike"], ["Marlow & Pike"], ["Marlow or Pike"]),
        (["O'Dwyer Foods"], ["ODwyer Foods", "O’Dwyer Foods"], ["Dwyer Foods"]),
        (["McTavishs"], ["McTavish's", "Mc-Tavishs"], ["McTavish"]),
        (["J.P. Kestrova"], ["JP Kestrova", "J. P. Kestrova"], ["Kestrova"]),
        (["US Steel"], ["U.S. Steel", "US Steel"], ["sell us steel"]),
        (["AT&T"], ["at&t", "AT and T"], ["at T"]),
        (["Kestrova Bros Films"], ["Kestrova Bros. Films"], ["Ask Kestrova. Bros films are out"]),
        (["GENERAL MILLS"], ["General Mills"], ["in general, mills are idle"]),
        (["general mills"], ["general mills", "General Mills"], []),
        (["Ford Motor", "F", "FM"], ["$F", "(NYSE: F)", "$FM"], ["Plan F", "FM radio", "$f"]),
        (["Crown Castle", "$CCI"], ["$cci", "Shares of CCI", "CCI fell", "NYSE:CCI"], ["The CCI met", "NYSE-CCI"]),
        (["Tractor Supply", "$TSCO"], ["I like TSCO"], ["Tesco <TSCO.L> said", "tsco", "TSCO CUTS JOBS"]),
        (["BP"], ["BP rose", "BP CUTS JOBS"], ["up 25 bp"]),
        (["Allstate", "ALL"], ["Shares of ALL fell", "BUY $ALL NOW"], ["all", "All", "ALL PORTS SHUT"]),
        (["Digital Realty", "DLR", "DLRX"], ["DLR rose", "DLRX CUTS JOBS"], ["one dlr", "DLR FALLS ON YEN"]),
        (["Inland Bus Makers", "IBM", "1986"], ["IBM CUTS JOBS", "TYO: 1986"], ["In 1986"]),
        (["메타"], ["메타가 발표", "메타 주가"], ["메타버스 시장", "스트리메타"]),
        (["インド"], ["インドで", "インド・中国", "インドグループ"], ["インドネシア", "ウインドウ"]),
        (["台湾"], ["台灣", "臺灣"], ["台风"]),
        (["قطر"], ["وقطر", "لقطر"], ["قطرة"]),
        (["Kestrova"], ["kestrova.example/a?b=c"], ["https://a.example/b?from=kestrova"]),
    ],
    ids=lambda value: ascii(value[0])[:20] if value else "",
)
def test_a_name_is_found_as_documents_write_it(entity, found, passed_over):
    documents = [api.Document(text, text=text) for text in found + passed_over]
    assert [match.doc_id for match in matches_of(engine_of(watch=(tuple(entity),)), documents)] == found


def test_a_stored_profile_matches_as_it_did():
    """What format 2 stored has the defaults of the newer fields."""
    settings = api.Settings(watch=(("Morgan Price",), ("Kestrova",)), always="pipeline OR twitter OR 半导体")
    texts = ["Morgan. Price", "a.example/b?c=twitter", "a.example/b?c=kestrova", "pipe-\nline", "半導體", "Kest-rova"]
    documents, model = [api.Document(text, text=text) for text in texts], api.train([api.Profile("p", settings)])
    assert [match.doc_id for match in matches_of(api.Engine(model), documents)] == texts[3:]
    watched = tuple(Keyword(name, "name", False, (name.lower(),)) for (name,) in settings.watch)
    model.profiles = [TrainedProfile("p", settings, "fused", None, watched=watched)]
    assert [match.doc_id for match in matches_of(api.Engine(model), documents)] == texts[:3]


def test_an_alias_that_is_in_many_documents_is_named():
    (profile,) = api.train([api.Profile("p", api.Settings(watch=(("Acme", "Monday"), ("Bolt",))))]).profiles
    documents = [api.Document("", text=text) for text in ["Rain on Monday"] * 9 + ["Acme and Bolt", "Sun"]]
    (warning,) = common_names(profile, documents)
    assert warning.startswith("'Monday' counts as 'Acme' in 9 of 11 documents")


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

import random

import pytest

from filterd import api
from tests.invented import about, matches_of, stories

FILLER = " ".join(one.text for one in stories(12, seed=4, share=0))


def engine_of(*keywords, background=(), counterexamples=(), **settings):
    profile = api.Profile("p", api.Settings(keywords=keywords, **settings), counterexamples=list(counterexamples))
    return api.Engine(api.train([profile], background=background))


def delivers(engine, title="", text=""):
    return bool(engine.match([api.Document("1", title, text)]))


@pytest.mark.parametrize("background", [[], stories(300)], ids=["alone", "background"])
@pytest.mark.parametrize(
    ("keyword", "found", "passed_over"),
    [
        ("vaccine", ["New vaccines approved", "VACCINE TRIAL"], ["Vacancies rise"]),
        ("ferries", ["Ferry cancelled"], ["Ferrite cores"]),
        ("strike", ["Dockers struck at dawn", "Striking nurses march"], ["Strict rules"]),
        ("electricity", ["Electricity prices climb"], ["Election results are in"]),
        ("marketing", ["Marketing budgets cut"], ["Markets fall"]),
        ("deepfaker", ["Deepfakers fined"], []),
        ("job cut", ["More job cuts announced", "Job-cuts loom"], ["A job well done", "Cut flowers"]),
        ("Australia", ["Australia wins", "AUSTRALIA'S win"], ["Austria wins"]),
        ("Intel", ["Intel opens a plant"], ["Intelligence chief resigns"]),
        ("Apple", ["Apple opens a shop"], ["Ripe apples"]),
        ("C++", ["A C++ developer", "c++ tips"], ["Vitamin C", "A C# developer"]),
        (".NET", ["Moving to .NET"], ["Net profit rose", "See example.net"]),
        ("AT&T", ["AT&T sells a unit"], ["At t minus ten"]),
        ("WHO", ["The WHO met"], ["Who met whom"]),
        ("OPEC", ["Opec meets"], []),
        ("US tariff", ["New US Tariffs"], ["They gave us tariffs"]),
        ("the who", ["The Who on tour"], ["Who is the boss"]),
        ("not guilty", ["Found not guilty"], ["Found guilty"]),
        ("CVE-2031-1234", ["Patch for CVE-2031-1234"], ["Patch for CVE-2031-9876"]),
        ("Impfstoff", ["Neue Impfstoffe zugelassen"], ["Impfstelle schließt"]),
        ("grève", ["Les grèves continuent"], []),
        ("вакцина", ["Поставки вакцины выросли"], ["Вакансии выросли"]),
        ("IPO", ["Two IPOs pulled", "IPOS SLUMP", "An I.P.O."], ["Ipomoea"]),
        ("IPOs", ["An IPO"], []),
        ("U.S.", ["US wins", "U.S. wins"], ["Join us"]),
        ("COVID", ["Covid wave"], []),
        ("covid19", ["Covid-19 wave", "Covid 19 wave"], []),
        ("email", ["E-mails leaked"], []),
        ("e-mail", ["Emails leaked"], ["Mail is late"]),
        ("healthcare", ["Health care costs", "Health-care costs"], ["In good health. Care is due"]),
        ("wind farm", ["Windfarms approved"], ["Wind hits farm"]),
        ("start-up", ["Start-ups hire", "Startups hire"], ["Season to start late", "Start"]),
        ("sit in", ["Students sit in"], ["Judges sit today"]),
        ("pipeline", ["New pipe-\nlines", "A pipe\xad\r\nline"], ["A pipe-\n\nline"]),
        ("vaccin*", ["Vaccination rates", "Vaccine trial"], ["Vacancies"]),
        ("export subsid*", ["Export subsidies"], []),
        ("(oats OR barley)", ["Oats rise", "Barley falls"], []),
        ("newsletter", ["Our newsletter"], ["Bakery opens https://a.example/b?utm_source=newsletter"]),
        ("mưa", ["Mưa lớn", "Mua lon o Hue"], ["Người dân mua vàng", "Mùa thu"]),
        ("전기자동차", ["전기자동차가"], ["전기", "자동차"]),
        ("颱風", ["台风登陆", "颱風登陸"], ["台北"]),
        ("نفط", ["أسعار النفط", "والنفط", "للنفط"], ["الذهب"]),
        ("光伏", ["光伏发电量创新高"], ["阳光很好，起伏不定"]),
    ],
)
def test_a_keyword_delivers_its_headlines_and_not_its_lookalikes(keyword, found, passed_over, background):
    engine = engine_of(keyword, background=background)
    assert [title for title in found + passed_over if delivers(engine, title)] == found
    assert all(delivers(engine, title, FILLER) for title in found)


def test_prominence_is_the_lead_or_enough_mentions_and_any_mention_of_an_identifier():
    name, identifier = engine_of("Zeeland"), engine_of("CVE-2031-1234")
    assert delivers(name, "News", f"Floods hit Zeeland. {FILLER}")
    assert not delivers(name, "News", f"{FILLER} Zeeland.")
    assert delivers(name, "News", FILLER + " Zeeland." * 4)
    assert delivers(identifier, "News", f"{FILLER} CVE-2031-1234.")


def test_more_keywords_never_lose_a_prominent_one():
    chance, words = random.Random(0), ["wheat", "silo", "railway", "fare", "lagoon", "sea wall", "Maize", "turbine"]
    documents, background = stories(200, seed=1), stories(300)
    for _ in range(6):
        keywords = chance.sample(words, chance.randint(1, 6))
        found = {match.doc_id for match in matches_of(engine_of(*keywords, background=background), documents)}
        assert {one.id for one in documents if any(word.lower() in one.title for word in keywords)} <= found


@pytest.mark.parametrize("negated", ["-car", "NOT car", '-"car"'])
def test_a_negated_keyword_counts_against(negated):
    engine = engine_of("jaguar", negated)
    assert delivers(engine, "Jaguar cubs born")
    assert not delivers(engine, "Jaguar unveils new cars")
    assert not delivers(engine, "A car, a car")
    explanation = api.Explainer(engine, "p").explain(api.Document("1", "Jaguar unveils new cars"))
    assert explanation.reason == "the document has a negated keyword"


def test_negated_keywords_alone_are_refused():
    with pytest.raises(api.FilterdError, match="only negated keywords"):
        engine_of("-car", rule="jaguar")


@pytest.mark.parametrize("background", [[], stories(300)], ids=["alone", "background"])
@pytest.mark.parametrize("as_feedback", [False, True])
def test_a_verdict_against_stops_stories_like_it_and_not_the_keyword(as_feedback, background):
    wrong = api.Document("w", "Gold medal for swimmer", "The swimmer won an Olympic medal in the freestyle final.")
    engine = engine_of("gold", background=background, counterexamples=[] if as_feedback else [wrong])
    if as_feedback:
        engine.judge("p", wrong, False)
    assert not engine.match([wrong])
    assert api.Explainer(engine, "p").explain(wrong).reason.endswith(("not relevant", "a counterexample"))
    assert not delivers(engine, "Olympic gold medal", "A second swimmer won a medal in the final.")
    assert delivers(engine, "Gold price rises", FILLER)


def test_a_keyword_is_named_highlighted_and_has_its_share():
    engine, document = engine_of("AT&T"), api.Document("1", "Profit at AT&T", "AT&T said so.")
    assert matches_of(engine, [document])[0].why.terms == ["at&t"]
    explanation = api.Explainer(engine, "p").explain(document)
    assert [(one.signal, one.text) for one in explanation.highlights] == [("keywords", "AT&T")] * 2
    assert explanation.shares["keywords"] > 0
    assert sum(explanation.shares.values()) == pytest.approx(explanation.margin, abs=1e-4)


def test_a_match_does_not_depend_on_the_batch_or_the_other_profiles():
    keywords = [("wheat", "-fare"), ("wheat", "export subsidy"), ("Lagoon", "sea wall"), ("export",)]
    profiles = [api.Profile(str(at), api.Settings(keywords=own), about("grain", at)) for at, own in enumerate(keywords)]
    documents = stories(300, seed=1, share=0.3)

    def outcomes(chosen, batches):
        engine = api.Engine(api.train(chosen))
        return [(one.doc_id, one.profile, one.score, one.why) for own in batches for one in matches_of(engine, own)]

    apart = [outcome for profile in profiles for outcome in outcomes([profile], [[one] for one in documents])]
    assert outcomes(profiles, [documents]) == sorted(apart, key=lambda outcome: outcome[:2])

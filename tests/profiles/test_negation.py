import pytest

from filterd import api
from filterd.profiles.negation import split_description
from tests.invented import matches_of


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("Crude oil, not palm oil", "Crude oil", "palm oil"),
        ("Jaguars (not the car) in Brazil", "Jaguars ( in Brazil", "the car)"),
        ("Grain trade except rice. Harvests too.", "Grain trade Harvests too.", "rice."),
        ("Rail news. Stories about fares are not relevant.", "Rail news.", "Stories about fares are ."),
        ("Rail news. No fares.", "Rail news.", "fares."),
        ("jaguar -car in Brazil", "jaguar in Brazil", "car"),
        ("it is not likely . wings in flutter .", "it is wings in flutter .", ""),
        ("Erdöl, aber nicht Palmöl", "Erdöl,", "Palmöl"),
        ("石油，不包括棕榈油", "石油，", "棕榈油"),
        ("Firms not paying tax", "Firms", ""),
        *((same, same, "") for same in ("Not only wheat but also barley", "Eleições no Brasil", "No deal Brexit")),
        *(
            (same, same, "")
            for same in ("Not-for-profit hospitals", "Doctors Without Borders", "Long-term no-fly zones")
        ),
    ],
)
def test_a_description_is_split_where_it_rules_something_out(text, wanted, unwanted):
    assert [" ".join(part.split()) for part in split_description(text)[:2]] == [wanted, unwanted]


def delivered(settings, *titles, method="fused"):
    engine = api.Engine(api.train([api.Profile("p", settings)], method=method))
    return [match.doc_id for match in matches_of(engine, [api.Document(title, title) for title in titles])]


@pytest.mark.parametrize("method", ["fused", "doucet"])
@pytest.mark.parametrize("description", ["Crude oil, but not palm kernels", "Crude oil not from palm kernels"])
def test_what_is_ruled_out_never_counts_in_favour(description, method):
    assert delivered(api.Settings(description, threshold=0), "Crude oil", "Palm kernels", method=method) == [
        "Crude oil"
    ]


def test_what_is_set_against_the_topic_lowers_the_score():
    assert delivered(api.Settings("Vegetable oils, but not palm oil"), "Vegetable oil", "Palm oil") == ["Vegetable oil"]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ('NOT "palm oil"', ["Crude oil rises"]),
        ("NOT palm AND NOT (beer OR meta.source:blog)", ["Crude oil rises"]),
        ("library OR palm", ["Crude palm oil"]),
        ("NOT (NOT library)", []),
    ],
)
def test_a_description_is_evidence_beside_any_rule(rule, expected):
    titles = "Crude oil rises", "Crude palm oil", "Library reopens"
    assert delivered(api.Settings("Crude oil", rule=rule), *titles) == expected

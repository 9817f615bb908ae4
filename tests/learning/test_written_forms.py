"""A watched name or a keyword is found as documents write it, and not in a text that only looks so."""

import pytest

from filterd import api
from filterd.profiles.validation import profile_of

NAMES = [
    ("JPMorgan Chase & Co.", ["JP Morgan Chase said", "J.P. Morgan Chase"], []),
    ("J.P. Morgan", ["JPMorgan said"], []),
    ("AB Road", [], ["sales abroad"]),
    ("Yum! Brands", ["Yum Brands said", "Yum! Brands said"], []),
    ("TARNOVIK Vladimir", ["Vladimir Tarnovik"], []),
    ("NASA Research", [], ["For research, NASA has"]),
    ("Zuckerberg,Mark", ["Mark Zuckerberg"], []),
    ("Dr. Ana Norvane", ["Ana Norvane said"], []),
    ("John Smith III", ["John Smith said"], []),
    ("World War II", [], ["World War I"]),
    ("Goldman Sachs Group, Inc.", ["Goldman Sachs said"], []),
    ("Everest Group", [], ["Mount Everest"]),
    ("American International Group", [], ["Pan American International"]),
]
KEYWORDS = [
    ("F-35", ["two F-35s", "two F35s"], ["two F-16s"]),
    ("PhD", ["a Ph.D. student", "two PhDs", "a phd"], []),
    ("Ph.D.", ["a PhD student"], []),
    ("B.Ed.", ["a B.Ed. student"], ["in bed"]),
    ("oil and gas", ["oil & gas"], ["oil, gas", "oil or gas"]),
    ("mergers & acquisitions", ["mergers and acquisitions"], []),
    ("cyber security firm", ["cybersecurity firms"], []),
    ("cybersecurity firm", ["cyber security firms"], ["security firms"]),
]


@pytest.mark.parametrize(
    ("settings", "found", "not_found"),
    [({"watch": [[name]]}, *texts) for name, *texts in NAMES]
    + [({"keywords": [keyword]}, *texts) for keyword, *texts in KEYWORDS],
    ids=[case[0] for case in NAMES + KEYWORDS],
)
def test_a_term_is_found_in_its_other_forms(settings, found, not_found):
    engine = api.Engine(api.train([profile_of("p", settings)]))
    assert [text for text in found + not_found if engine.match([api.document_of({"text": text})])] == found

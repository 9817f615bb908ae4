import pytest

from filterd.core.errors import FilterdError
from filterd.offline.trec.qrels import read_qrels
from filterd.profiles.topic_files import read_topics


def read(tmp_path, content):
    (tmp_path / "topics").write_bytes(content.encode() if isinstance(content, str) else content)
    profiles = read_topics(tmp_path / "topics")
    return [(profile.name, profile.settings.description, profile.settings.keywords) for profile in profiles]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_tipster(tmp_path, line_end):
    topic = """\ufeff<top>
<head> Tipster Topic Description
<num> Number:  051
<dom> Domain: Energy
<title> Topic:  Tidal
power
<desc> Description:
R&D at sea.
<narr> Narrative:
U.S. barrages count. Windmills are NOT relevant.
<con> Concept(s):
1. tidal
   barrage, Sea Power Board (SPB), 1,000 MW, U.S.
2. NOT wind, waves
<fac> Factor(s):
<nat> Nationality: U.K.
</fac>
<def> Definition(s):
</top>"""
    assert read(tmp_path, topic.replace("\n", line_end)) == [
        (
            "51",
            "Tidal power\n\nR&D at sea.\n\nU.S. barrages count.",
            ("tidal barrage", "Sea Power Board", "1,000 MW", "U.S.", "SPB"),
        )
    ]


def test_ntcir(tmp_path):
    topics = """<TOPICS><TOPIC><NUM>001</NUM><SLANG>CH</SLANG><TITLE>潮汐</TITLE><DESC>潮汐發電。</DESC>
<NARR><BACK>背景。</BACK><REL>電廠為相關。風力為不相關。</REL></NARR><CONC>潮汐，電廠、海洋。</CONC></TOPIC>
<TOPIC><NUM>002</NUM><TITLE>Ferries</TITLE></TOPIC></TOPICS>"""
    assert read(tmp_path, topics) == [
        ("001", "潮汐\n\n潮汐發電。\n\n背景。 電廠為相關。", ("潮汐", "電廠", "海洋")),
        ("002", "Ferries", ()),
    ]


def test_inex_of_2002_and_its_queries(tmp_path):
    topics = """<?xml version="1.0" encoding="ISO-8859-1"?>
<INEX-Topic topic-id="07"><Title><te>article</te><cw>café</cw><ce>sec</ce></Title>
<Keywords>a b, c</Keywords></INEX-Topic>
<inex_topic topic_id="8"><title>//article[about(.//sec, sea-bed tides -wind)]</title></inex_topic>"""
    assert read(tmp_path, topics.encode("latin-1")) == [("07", "café", ("a b", "c")), ("8", "sea-bed tides", ())]


def test_a_folder_of_topic_files(tmp_path):
    for number in "12":
        (tmp_path / f"{number}.xml").write_text(f'<topic number="{number}"><query>tide</query></topic>')
    assert [profile.name for profile in read_topics(tmp_path)] == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 0 a 1", "it is no topic file"),
        ("\n<top><title> a</top>", "topics:2: the topic has no number"),
        ("<top><num> 1 </top>", "has no title"),
        ("<top><num>1<title>a</top>\n<top><num>01<title>b</top>", "topics:2: there is another topic '1'"),
    ],
)
def test_faults(tmp_path, content, cause):
    with pytest.raises(FilterdError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("file", "names", "has_keywords"),
    [
        ("topics.tipster.51-100.txt", range(51, 101), True),
        ("topics.tipster.101-150.txt", range(101, 151), True),
        ("topics.adhoc.401-450.txt", range(401, 451), False),
        ("topics.trec2002-filtering.R101-R150.txt", [f"R{number}" for number in range(101, 151)], False),
        ("inex-topic.177.xml", [177], True),
    ],
)
def test_real_topic_files(corpora, file, names, has_keywords):
    profiles = read_topics(corpora / "formats" / file)
    assert [profile.name for profile in profiles] == list(map(str, names))
    for profile in profiles:
        text = " ".join((profile.settings.description, *profile.settings.keywords))
        assert profile.settings.description and bool(profile.settings.keywords) == has_keywords
        assert not any(debris in text for debris in ("<", "Description:", "Narrative:", "Topic:", "(s):"))


def test_cranfield_s_names_agree_with_its_qrels(corpora):
    names = {profile.name for profile in read_topics(corpora / "cranfield/topics.txt")}
    assert names == set(read_qrels(corpora / "cranfield/qrels.txt"))


def test_a_letter_that_only_folds_to_ascii_makes_no_tag(tmp_path):
    assert read(tmp_path, "<top><num>000<title>a <deſc> b</top>") == [("0", "a <deſc> b", ())]

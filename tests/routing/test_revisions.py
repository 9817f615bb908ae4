"""What is delivered when a story comes again with a change, under its own id or another."""

import json

import pytest

from filterd import api
from filterd.core.records import Delivery, Document
from tests.routing.test_local import item, ranked, route
from tests.routing.test_near_duplicates import STORY

TITLE = "Westmere to dredge channel"
BRIEF = "Island ferry cancelled after engine fire."
CHINESE = "地铁新线开通方便市民出行交通运输建设工程项目进展顺利承建方是"
TIDES = " The tides were " + ", ".join(map(str, range(11, 25))) + " cm."  # more figures than a sketch lists
LINK = BRIEF + " https://news.example/ferry"


def second_of(first, second, same_id):
    """Return the two matches of two texts, or of two titles with texts."""
    versions = [(TITLE, own) if isinstance(own, str) else own for own in (first, second)]
    documents = Document("a", *versions[0]), Document("a" if same_id else "b", *versions[1])
    return route([(document, {"p": 0.5}) for document in documents])[0]


@pytest.mark.parametrize("same_id", [True, False])
@pytest.mark.parametrize("text", [STORY, BRIEF])
@pytest.mark.parametrize(
    "form",
    [
        "By Jane Doe\n{}",
        "By Jane Doe. {}",
        "By Jane Doe {}",
        "By J. O'Neil-Ray and Al Roe, transport correspondents | {}",
        "Von Jürgen Müller\n{}",
        "{} By Jane Doe",
        "{} (Reporting by Jane Doe in Oslo; editing by Al Roe)",
        "{}\nsubmitted by /u/harbour_77",
        "{} Author: Jane Doe",
        "{} 12 comments",
        "{} (1,204 views)",
        "{} Comments (3)",
        "{}\nPoints: 12\n# Comments: 3",
        "{} 3 likes, 4 shares.",
        "5 min read · 2 hours ago\n{}",
        "{} Read more",
        "{}\n\nUpdated 5 minutes ago",
        "Last updated an hour ago\n{}",
        "Jane Doe, Staff Writer\n{}",
        "{}\nJane O'Neil, transport correspondent",
    ],
)
def test_a_story_that_gains_furniture_is_a_near_duplicate(text, form, same_id):
    _, second = second_of(text, form.format(text), same_id)
    assert (second.duplicate_of, second.updates) == ("a", None)


@pytest.mark.parametrize("same_id", [True, False])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (STORY + " 12 comments", STORY + " 15 comments"),
        (("Ferry cancelled (1 comment)", BRIEF), ("Ferry cancelled (20 comments)", BRIEF)),
        (LINK, LINK + "?utm_source=rss&utm_medium=feed"),
        (LINK + "?id=7&ref=rss", LINK + "?id=7&fbclid=IwAR7x2k9&_ga=2.17"),
        (STORY.replace("carriers", "carirers"), STORY),
        (STORY.replace("expected", "expeted"), STORY),
        (STORY.replace("of a week", "fo a week"), STORY),
        (STORY, STORY.upper().replace(",", "")),
    ],
)
def test_a_change_of_no_substance_is_a_near_duplicate(first, second, same_id):
    assert second_of(first, second, same_id)[1].duplicate_of == "a"


@pytest.mark.parametrize("same_id", [True, False])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (STORY + " The dredgers belong to Halden.", STORY + " The dredgers belong to Morrow Marine."),
        (STORY + " Halden will do it.", STORY + " Morrow will do it."),
        (STORY + " IBM will do it.", STORY + " BP will do it."),
        (STORY + "\nSubmitted by Norvane Ltd", STORY + "\nSubmitted by Quillon Ltd"),
        ((TITLE, STORY), ("CORRECTED-" + TITLE, STORY.replace("northern", "eastern"))),
        (("Storm warning issued for Northfield", STORY), ("Storm warning issued for Eastbury", STORY)),
        (("Storm warning issued for Northfield", STORY), ("Storm warning issued for East Bury", STORY)),
        (("STORM WARNING FOR NORTHFIELD", STORY), ("STORM WARNING FOR UPPER EASTBURY", STORY)),
        (("Storm warning - Northfield", STORY), ("Storm warning - Eastbury", STORY)),
        (("Storm warning issued for Northfield", STORY), ("People in Eastbury are told to stay indoors", STORY)),
        ((f"{TITLE} " * 3 + "At Northfield", STORY), (f"{TITLE} " * 3 + "At Eastbury", STORY)),
        (("", CHINESE + "北京城建"), ("", CHINESE + "北京建工")),
        (STORY.replace("mln", "million"), STORY.replace("mln", "billion")),
        (STORY.replace("4.5", "4"), STORY),
        (STORY.replace("4.5", "4"), STORY + " Tenders close soon."),
        (STORY + TIDES + " It is 5 m.", STORY + TIDES + " It is 5.5 m."),
        (STORY + " Growth is 5 pct.", STORY + " Growth is -5 pct."),
        (STORY, STORY.replace("40 days", "40 weeks")),
        (STORY, STORY.replace("northern", "southern") + " Tenders close soon."),
        (STORY + "\nJane Doe, editor", STORY + "\nAl Roe, editor"),
        (STORY + " The plan drew 12 comments.", STORY + " The plan drew 900 comments."),
        (STORY + "\nVotes: 12", STORY + "\nVotes: 15"),
        (LINK + "?id=7", LINK + "?id=8"),
        (LINK + "?ref=2024", LINK + "?ref=2025"),
    ],
)
def test_another_name_or_fact_is_news(first, second, same_id):
    earlier, later = second_of(first, second, same_id)
    assert (later.duplicate_of, later.updates) == (None, earlier.id if same_id else None)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (STORY, STORY + " The harbour master was arrested."),
        (STORY, STORY + " By Friday the port was shut."),
        (STORY, STORY.replace("grain", "coal")),
        (STORY + " Damage is minor.", STORY + " Damage is major."),
        (STORY + " It is 5 mg.", STORY + " It is 5 kg."),
        (STORY, STORY + "\nWestmere Fires Editor"),
        (STORY, STORY + "\nJane Doe, editor, resigned."),
        (STORY + " Now Acme sues Apex.", STORY + " Now Apex sues Acme."),
        (STORY, "Something else altogether."),
    ],
)
def test_any_other_change_under_the_same_id_updates_the_match(first, second):
    earlier, later = second_of(first, second, same_id=True)
    assert (later.duplicate_of, later.updates) == (None, earlier.id)


def test_a_revision_updates_the_last_match_that_was_news_to_its_profile():
    texts = STORY, STORY + " 1 comment", STORY + " 2 comments", STORY.replace("40", "50"), STORY + " 3 comments"
    items = [item("a", 1, text, p=0.5, **({"q": 0.5} if place > 1 else {})) for place, text in enumerate(texts)]
    matches = route(items, dict.fromkeys("pq", Delivery(drop_duplicates=True)))[0]
    for profile in "pq":
        own = [match for match in matches if match.profile == profile]
        assert [match.updates for match in own] == [None, own[0].id, own[1].id]


@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("doc_id", ["a", "b"])
def test_yesterdays_item_with_a_counter_is_in_no_new_digest(doc_id, drop):
    items = [item("a", 1, STORY, p=0.5), item("other", 1440), item(doc_id, 1, STORY + " 12 comments", p=0.6)]
    matches, digests, _ = route(items, {"p": Delivery(drop_duplicates=drop)})
    assert [match.duplicate_of for match in matches] == ([None] if drop else [None, "a"])
    assert ranked(digests) == [(1, ["a"])]


def test_a_copy_that_names_other_watched_entities_is_news(tmp_path):
    (tmp_path / "firms.toml").write_text('watch = [["norvane"], ["quillon"], ["a, \\"b\\""]]\nduplicates = "drop"')
    endings = "norvane", "quillon", "quillon and norvane", "norvane and quillon", "norvane again"
    records = [{"id": number, "text": f"{STORY} It concerns {ending}."} for number, ending in enumerate(endings)]
    records.append({"id": 1, "text": records[1]["text"].replace("40", "50")})
    (tmp_path / "notices.jsonl").write_text("\n".join(map(json.dumps, records)))
    engine = api.Engine(api.train(api.load_profiles(tmp_path)))
    steps = api.replay(engine, api.batches(api.read_documents(tmp_path / "notices.jsonl")))
    matches = [match for own, _ in steps for match in own]
    assert [(match.doc_id, match.updates) for match in matches] == [
        *((one, None) for one in "012"),
        ("1", matches[1].id),
    ]

"""Between a profile's keys and the editor's fields."""

import random
import re
from html import unescape
from pathlib import Path

import pytest

from filterd.console.problems import Problem
from filterd.console.web.fields import FIELDS, edited_keys, shown_fields
from filterd.console.web.rendering import rendered
from filterd.console.web.watch_lists import uploaded_field
from filterd.core.errors import FilterdError
from filterd.profiles.validation import ProfileKeys, profile_of
from filterd.profiles.watch_files import read_watch_list

SHEET = 'Holdings\n\nSector;Company;Ticker;AKA\nTools;"Bolt, Inc.";BLT;Bolt Energy|Bolt\nFood;Müller AG;;\n'
SHEETS_ROWS = [["Bolt, Inc.", "Bolt Energy", "Bolt", "$BLT"], ["Müller AG"]]


def read(key, value, stored=None):
    return edited_keys({key: stored}, {key: value}).get(key)


def fault_of(key, value):
    with pytest.raises(Problem) as refusal:
        read(key, value)
    (fault,) = refusal.value.faults
    assert fault.key == key
    return fault.reason


def test_every_key_of_a_profile_and_of_its_manual_has_a_field():
    manual = (Path(__file__).parents[3] / "docs/profiles.md").read_text().partition("## Checking")[0]
    documented = {key for cell in re.findall(r"^\| (`.*?) \|", manual, re.MULTILINE) for key in cell.split("`")[1::2]}
    assert {*FIELDS, "watch_columns"} == set(ProfileKeys.__struct_fields__) == documented


@pytest.mark.parametrize(
    ("typed", "keywords"),
    [
        ("Bolt, Inc., wheat", ["Bolt, Inc.", "wheat"]),
        ('"Paris, Texas",-“Rome, Georgia”\n oil ', ["Paris, Texas", "-Rome, Georgia", "oil"]),
        ("1,000 jobs, 7,8", ["1,000 jobs", "7", "8"]),
        ("小麦，大麦、米", ["小麦", "大麦", "米"]),
        ('NO2, "CO"\nLP', ["NO2", "CO", "LP"]),
        (" , ", None),
    ],
)
def test_keywords_are_parted_where_a_person_means(typed, keywords):
    assert read("keywords", typed) == keywords


def test_adding_a_keyword_keeps_all_the_others():
    chance = random.Random(1)
    pieces = ["Bolt", ", Inc.", ", ", "CO", '"', " ", "1,000", "、", "-", "rate cut", "“"]
    for _ in range(2000):
        stored = [f"{''.join(chance.choices(pieces, k=chance.randint(0, 3)))}x{number}" for number in range(3)]
        stored.insert(chance.randrange(4), chance.choice(["CO", "Bolt, Inc.", '"rate cut"']))
        shown = shown_fields({"keywords": stored})["keywords"]
        assert read("keywords", f"first, {shown}, last", stored) == ["first", *stored, "last"]


def test_adding_a_name_keeps_the_other_rows_of_a_watch_list():
    stored = [["Bolt, Inc.", "$BLT"], ["Colorado", "CO"], ['The "Ox"', "A|B", "None"], ["Name"], ["Acme"]]
    field = shown_fields({"watch": stored})["watch"]
    assert read("watch", field | {"text": field["text"] + "Norvane, NV Lines\n"}, stored) == [
        *stored,
        ["Norvane", "NV Lines"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_watch_list_is_read_alike_from_a_file_an_upload_and_a_paste(encoding, tmp_path):
    content = SHEET.replace("\n", "\r\n").encode(encoding)
    (tmp_path / "names.csv").write_bytes(content)
    assert read_watch_list(str(tmp_path / "names.csv")) == SHEETS_ROWS
    assert read("watch", {"text": uploaded_field(content, "names.csv", "").text}) == SHEETS_ROWS
    assert read("watch", {"text": SHEET}) == SHEETS_ROWS


def test_a_refused_watch_list_says_where_and_can_be_mended_in_place():
    unclear = "Full name,Company name\nAna Quill,Bolt\n"
    assert uploaded_field(unclear.encode(), "names.csv", "").text == unclear
    assert re.match("line 1: it is unclear.*in the box below", fault_of("watch", {"text": unclear}))
    assert read("watch", {"text": unclear, "columns": "Company name, 1"}) == [["Bolt", "Ana Quill"]]
    assert fault_of("watch", {"text": 'Acme\n"Bolt\n'}).startswith("line 2: a quoted cell is not closed")
    for content, cause in ((b"PK\x03\x04", "binary"), ("Müller".encode("cp1252"), "UTF-8"), (b"", "no names")):
        with pytest.raises(FilterdError, match=cause):
            uploaded_field(content, "names.csv", "")


def test_numbers_are_read_or_refused_but_never_guessed():
    assert [read("cap", " 20 "), read("threshold", ".5"), read("threshold", "0"), read("cap", "")] == [20, 0.5, 0, None]
    for typed in ("0,9", "90%", "1,000", "nan", "9" * 5000):
        assert "not a plain number" in fault_of("threshold", typed)


def test_the_rules_on_the_page_of_syntax_are_valid():
    page = rendered("rule_syntax.html").body.decode()
    rules = re.findall("<code data-rule>(.*?)</code>", page)
    assert len(rules) > 10
    for rule in rules:
        profile_of("any", {"rule": unescape(rule)})

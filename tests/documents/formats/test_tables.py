import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from filterd.documents.decoding import Decoder
from filterd.documents.formats import date_order
from filterd.documents.formats.csv_tsv import read_table
from tests.documents.outcomes import drain_into


def texts_of(table):
    documents, rejects = [], []
    drain_into(documents, rejects, read_table([table.encode()], "f", Decoder()))
    return [[one.title, one.text] for one in documents], rejects


@given(st.lists(st.lists(st.sampled_from(['"Open', 'shut"', '"Up", he said', "x", '5" a']), min_size=2, max_size=2)))
def test_no_quote_in_unquoted_tsv_swallows_a_cell_or_a_row(rows):
    assert texts_of("".join("\t".join(row) + "\n" for row in [["title", "text"], *rows])) == (rows, [])


@given(st.lists(st.lists(st.sampled_from(['"Open', "two\nlines", "a\tb", "x"]), min_size=2, max_size=2)))
def test_quoted_tsv_is_read_as_it_was_written(rows):
    table = io.StringIO()
    csv.writer(table, delimiter="\t").writerows([["title", "text"], *rows])
    assert texts_of(table.getvalue()) == (rows, [])


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ("01/02/2024 - 13/02/2024 03/02/2024", ["02-01", None, "02-13", "02-03"]),
        ("01/02/2024 2/13/2024", ["01-02", "02-13"]),
        ("01/02/2024 2024-02-13", [None, "02-13"]),
        ("13/02/2024 2/13/2024 01/02/2024", ["02-13", "02-13", None]),
        ("01/02/2024 01/02/2024 01/02/2024 13/02/2024", [None, None, None, "02-13"]),
    ],
)
def test_other_rows_settle_the_order_of_day_and_month(read, monkeypatch, dates, expected):
    monkeypatch.setattr(date_order, "MOST_HELD_ROWS", 3)
    table = "when,text\n" + "".join(f"{date},x\n" for date in dates.split())
    documents, rejects = read({"f.csv": table}, when="timestamp")
    assert ([one.timestamp and f"{one.timestamp:%m-%d}" for one in documents], rejects) == (expected, [])

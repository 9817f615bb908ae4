import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.core.records import Document
from filterd.rules.ruleset import RuleSet
from filterd.rules.syntax import MAX_NESTING, MAX_RULE_LENGTH, RuleError, parse_rule
from filterd.rules.tree import WILDCARD, And, Not, Or, Term
from filterd.text.tokens import tokenise

A, B, C = Term("a"), Term("b"), Term("c")


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a OR b AND NOT c", Or((A, And((B, Not(C)))))),
        ("NOT a OR b", Or((Not(A), B))),
        ("(a OR b)NOT(c)", And((Or((A, B)), Not(C)))),
        ("a\r\n\tAND\u00a0b\u3000", And((A, B))),
        ("ANDROID OR NOTE OR ORE", Or((Term("ANDROID"), Term("NOTE"), Term("ORE")))),
        ('"AND"', Term("AND")),
        ("Title: a", Term("a", field="title")),
        ("title:(a OR cased:b)", Or((Term("a", field="title"), Term("b", field="title", cased=True)))),
        (r"cased:meta.News\ Desk:a", Term("a", field="meta.news desk", cased=True)),
        ('"a b*"~3', Term(f"a b{WILDCARD}", slop=3)),
        (r'"M\*A \"x\" \\"', Term('M*A "x" \\')),
        (r"C\+\+", Term("C++")),
        ("1,000", Term("1,000")),
    ],
)
def test_reads(text, tree):
    assert parse_rule(text) == tree


# A ▸ marks the position that the error must name.
FAULTS = {
    "empty": ["▸", "▸  \n"],
    "capitals": ["a ▸and b", "a ▸Or b", "▸not a", "a AND ▸not b", "(a) ▸and (b)", '"a" ▸or "b"'],
    "missing between": ["tidal ▸power", '"a"▸"b"', "a ▸(b)", "a ▸title:b", "a ▸XOR b", "a ▸ＡＮＤ b"],
    "typographic": ["▸“tidal power”", "▸„Strom“", "a AND ▸«b c»", "▸‘a b’", "▸「地铁」", '"a▸” AND “b"', '▸“a b"'],
    "single quotes": ["▸'tidal power'"],
    "full-width": ["▸（a OR b）", "title▸：a", "a▸＊"],
    "spaces around": ["地铁▸AND公交", "▸NOT地铁"],
    "never closed": ['a AND ▸"b c', "▸(a OR (b)", 'a AND 5▸"'],
    "closes nothing": ["a▸)", "(a)▸)"],
    "must follow": ["a ▸AND", "a ▸AND OR b", "▸NOT", "▸title:", "▸()", "(a ▸OR)", "cased:▸OR"],
    "must come before": ["▸AND a", "(▸OR a)"],
    "before the field": ["title:▸NOT a"],
    "unclear": ["a OR b ▸NOT c", "a ▸NOT b OR c"],
    "unknown field": ["▸author:a", "▸titel:a", "▸meta:a", "▸meta.:a", "▸http://example.org", "▸10:30"],
    "not metadata": ["▸meta.title:a", "▸meta.id:7"],
    "cannot be inside": ["title:(a OR ▸text:b)"],
    "no word": ['"▸"', '"▸ "', '"▸..."', "▸...", "a AND ▸#", '"▸\u200b"', '"▸ʼ"', '"▸➖ ➖"', '"▸\u0301"'],
    "needs and excludes": ["a AND ▸NOT a", "a AND b AND ▸NOT (c OR b)"],
    "not an operator": ["a ▸&& b", "a ▸& b", "a▸|b", "a ▸|| b", "▸-a", "a AND ▸–b", "▸!a", "▸+a", "a ▸NEAR b"],
    "not operators": ["wheat▸+corn", "wheat▸&corn"],
    "do not make a list": ["a▸, b", "a▸,b", "a▸;b", "地铁▸、公交"],
    "not supported": ["a▸~", "a▸~2", "a▸^2", '"a b"▸^2', "te▸?t", "▸/a.b/"],
    "a condition is written": ["words▸>300", "meta.n▸=5", "meta.n:▸[1 5]"],
    "no number or date": ["meta.n>▸many", "meta.d<▸01/02/2024", "meta.d:[▸2024-02-30 TO *]"],
    "two numbers or two dates": ["meta.n:[1 TO ▸2024-01-31]"],
    "range is empty": ["▸meta.n:[9 TO 5]", "▸meta.n:{5 TO 5]"],
    "needs a date": ["▸timestamp>5"],
    "can be compared": ["▸title>5"],
    "condition cannot be inside": ["title:(a AND ▸meta.n>5)"],
    "two sides": ["a NEAR/1 b ▸NEAR/1 c"],
    "each side": ["(a AND b) ▸NEAR/1 c", '"a b"~1 ▸NEAR/1 c', "a ▸NEAR/1 meta.n>5"],
    "in one field": ["title:a ▸NEAR/1 text:b", "meta.k:a ▸NEAR/1 b"],
    "before both sides": ["a NEAR/1 ▸NOT b"],
    "directly follow": ["▸*", "▸*port", "C++▸*", '"a ▸* b"'],
    "end of a word": ["ex▸*ort", '"M▸*A*S*H"', "a▸**"],
    "inside the quotes": ['"a b"▸*'],
    "whole number": ['"a b"▸~', '"a b"▸~1.5', '"a b"▸~-1'],
    "at most 200 words": ["a ▸NEAR/201 b", '"a b"▸~201', '"a b"▸~' + "9" * 5000],
    "at most 1,000": ["▸" + "a" * 1001],
    "backslash": ["a▸\\", '"a▸\\nb"'],
    "NUL": ["a▸\0"],
}


@pytest.mark.parametrize(
    ("marked", "reason"), [(rule, reason) for reason in FAULTS for rule in FAULTS[reason]], ids=lambda text: text[:20]
)
def test_refuses_with_position_and_reason(marked, reason):
    with pytest.raises(RuleError) as refused:
        parse_rule(marked.replace("▸", ""))
    assert reason in refused.value.reason
    assert refused.value.position == marked.index("▸") + 1


def test_an_error_survives_the_trip_from_a_worker_process():
    assert str(pickle.loads(pickle.dumps(RuleError(7, "why")))) == "position 7: why"


@pytest.mark.parametrize(("opening", "closing"), [("(a OR b AND ", ")"), ("NOT ", ""), ("cased:", "")])
def test_nesting_is_limited(opening, closing):
    RuleSet([opening * MAX_NESTING + "c" + closing * MAX_NESTING])
    for depth in (MAX_NESTING + 1, 2000):
        with pytest.raises(RuleError, match="nest at most"):
            parse_rule(opening * depth + "c" + closing * depth)


def test_a_rule_of_the_greatest_length_works():
    rule = " OR ".join(f"w{number:05}" for number in range(MAX_RULE_LENGTH // 10)).ljust(MAX_RULE_LENGTH)
    documents = [Document("1", text="w19999"), Document("2", text="w20000")]
    assert RuleSet([rule]).matches(documents, tokenise(documents))[0].tolist() == [0]
    with pytest.raises(RuleError, match="at most 200,000"):
        parse_rule(rule + " ")


PIECES = [
    "a",
    "é",
    "地",
    "3",
    " NEAR/1 ",
    "meta.k>",
    " AND ",
    " OR ",
    "NOT ",
    "title:",
    "meta.k:",
    *"\"()*~\\:.-+&' €\u0301\xad",
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_any_text_is_refused_clearly_or_compiles(text):
    try:
        parse_rule(text)
    except RuleError as error:
        assert 1 <= error.position <= max(1, len(text))
    else:
        documents = [Document("1", text=text, meta={"k": text})]
        rules, tokens = RuleSet([text]), tokenise(documents)
        assert len(rules.matches(documents, tokens)[0]) == len(rules.matches(documents, tokens, indexed=False)[0])

"""The index and the kernels against brute force, and against a plain reading of the rules."""

import random
import re
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from filterd.core.records import Document
from filterd.rules.ruleset import MOST_NAMED_TERMS, RuleSet
from filterd.rules.syntax import RuleError, parse_rule
from filterd.rules.tree import WILDCARD, And, Condition, Near, Not, Term, label_of
from filterd.text.tokens import tokenise

FOLDED = {
    "Café": "cafe",
    "cafe": "cafe",
    "cafeteria": "cafeteria",
    "the": "the",
    "The": "the",
    "Мир": "мир",
    "ox": "ox",
}
WORDS = list(FOLDED)
PREFIXES = ["c*", "cafe*", "cafet*", "Th*", "М*"]
WILD = [*"地铁号서울CUS35+#&.,-' \n€", "export", "É", "\u0301", "\u200b", " ", " ", "-\n", "\xad\n", "/?"]


def random_rule(chance, make_term, depth=3):
    kind = chance.choice(["term", "AND", "OR", "NOT"] if depth else ["term"] * 4 + ["NEAR", "condition"])
    if kind == "condition":
        return f"meta.n{chance.choice(['>', '<=', ':*'])}{chance.randint(0, 3)}".replace("*0", "*")
    if kind == "NEAR":
        sides = [" OR ".join(make_term().partition("~")[0] for _ in range(chance.randint(1, 2))) for _ in range(2)]
        return f"{chance.choice(['', '', 'title:', 'meta.k:'])}(({sides[0]}) NEAR/{chance.randint(0, 2)} ({sides[1]}))"
    if kind == "term":
        return (
            chance.choice(["", "", "", "title:", "text:", "meta.k:"]) + chance.choice(["", "", "cased:"]) + make_term()
        )
    operands = [random_rule(chance, make_term, depth - 1) for _ in range(1 if kind == "NOT" else chance.randint(2, 3))]
    return f"NOT {operands[0]}" if kind == "NOT" else "(" + f" {kind} ".join(operands) + ")"


def random_case(chance, make_term, make_text):
    rules = []
    while len(rules) < 25:
        try:
            parse_rule(rule := random_rule(chance, make_term, chance.randint(0, 3)))
            rules.append(rule)
        except RuleError:
            pass
    numbers = ([], None, 1, "2", [0, 3.0], "x")
    metas = [{"k": [make_text(), make_text()], "n": chance.choice(numbers)} for _ in range(20)]
    return rules, [Document("", make_text(), make_text(), meta=meta) for meta in metas]


def plainly_holds(node, document):
    if isinstance(node, Not):
        return not plainly_holds(node.operand, document)
    if isinstance(node, Condition):
        values = document.meta["n"] if isinstance(document.meta["n"], list) else [document.meta["n"]]
        if node.measure == "presence":
            return any(value is not None for value in values)
        return any(node.low <= float(value) <= node.high for value in values if value not in (None, "x"))
    if isinstance(node, Near):
        left, right = ([one for term in side for one in stretches(term, document)] for side in (node.left, node.right))
        return any(
            a[0] == b[0] and 0 <= max(b[1] - a[2], a[1] - b[2]) - 1 <= node.distance for a in left for b in right
        )
    if isinstance(node, Term):
        return bool(stretches(node, document))
    return (all if isinstance(node, And) else any)(plainly_holds(operand, document) for operand in node.operands)


def stretches(term, document):
    """Return the text, first word and last word of each match."""
    texts = [document.title, document.text, *document.meta["k"]]
    wanted = term.text.split()
    return [
        (text, places[0], places[-1])
        for text in {"title": [0], "text": [1], "meta.k": [2, 3], "": [0, 1]}[term.field]
        for words in [texts[text].replace(",", " ").split()]
        for places in combinations(range(len(words)), len(wanted))
        if places[-1] - places[0] < len(wanted) + term.slop
        and all(fits(want, words[place], term.cased) for want, place in zip(wanted, places, strict=True))
    ]


def plain_hits(node, document, wanted):
    if plainly_holds(node, document) != wanted:
        return []
    if isinstance(node, Not):
        return plain_hits(node.operand, document, not wanted)
    if isinstance(node, Term | Condition | Near):
        return [] if not wanted else [*node.left, *node.right] if isinstance(node, Near) else [node]
    return [hit for operand in node.operands for hit in plain_hits(operand, document, wanted)]


def fits(want, word, cased):
    if not cased:
        want, word = FOLDED.get(want, want.lower()), FOLDED[word]
    return word.startswith(want[:-1]) if want.endswith(WILDCARD) else word == want


def pairs(found):
    return list(zip(*(side.tolist() for side in found), strict=True))


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_equals_a_plain_reading(seed):
    chance = random.Random(seed)
    rules, documents = random_case(
        chance,
        lambda: f'"{" ".join(chance.choices(WORDS + PREFIXES, k=chance.randint(1, 3)))}"~{chance.randint(0, 2)}',
        lambda: "".join(word + chance.choice([" ", ", "]) for word in chance.choices(WORDS, k=chance.randint(0, 6))),
    )
    trees = [parse_rule(rule) for rule in rules]
    expected = [
        (position, number)
        for position, document in enumerate(documents)
        for number, tree in enumerate(trees)
        if (document.title or document.text) and plainly_holds(tree, document)
    ]
    ruleset, tokens = RuleSet(rules), tokenise(documents)
    found = ruleset.matches(documents, tokens)
    assert pairs(found) == expected
    for (position, number), named in zip(
        expected, ruleset.terms_that_hit(documents, tokens, *found).lists(), strict=True
    ):
        hits = set(map(label_of, plain_hits(trees[number], documents[position], True)))
        assert set(named) <= hits and bool(named) == bool(hits)
        assert "NEAR" in rules[number] or len(named) == min(len(hits), MOST_NAMED_TERMS)


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_the_index_changes_nothing(seed):
    chance = random.Random(seed)
    rules, documents = random_case(
        chance,
        lambda: f'"{"".join(chance.choices(WILD, k=chance.randint(1, 3)))}{chance.choice(["", "", "*"])}"',
        lambda: "".join(chance.choices(WILD, k=chance.randint(0, 60))),
    )
    ruleset, tokens = RuleSet(rules), tokenise(documents)
    found = pairs(ruleset.matches(documents, tokens))
    assert found == pairs(ruleset.matches(documents, tokens, indexed=False))

    # Neither do the batch or the other rules, and highlights, which use no keys at all, agree.
    position, number = chance.choice(found or [(0, 0)])
    alone = RuleSet([rules[number]]).matches([documents[position]], tokenise([documents[position]]))
    assert len(alone[0]) == ((position, number) in found)
    for number in [number for number, rule in enumerate(rules) if "NOT" not in rule and "meta.n" not in rule][:2]:
        highlighted = [bool(ruleset.highlights(document, number)) for document in documents]
        assert highlighted == [(position, number) in found for position in range(len(documents))]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WILD) | st.characters(min_codepoint=1, max_codepoint=0x33FF), max_size=8).map("".join))
def test_a_quoted_text_matches_itself(text):
    rule = '"' + re.sub(r'["*\\]', r"\\\g<0>", text) + '"'
    try:
        ruleset = RuleSet([rule, f"cased:{rule}"])
    except RuleError as error:
        assert "no word" in error.reason
    else:
        documents = [Document("", text=text), Document("", text=f"some {text} more")]
        assert len(ruleset.matches(documents, tokenise(documents))[0]) == 4


def test_more_matches_than_one_call_of_the_kernel_holds():
    documents = [Document("", text="wheat")] * 300
    found = RuleSet(["wheat", "corn"] * 100).matches(documents, tokenise(documents))
    assert pairs(found) == [(position, number) for position in range(300) for number in range(0, 200, 2)]


def test_holds_judges_just_the_given_pairs():
    documents = [Document("", text=text) for text in ("wheat", "corn", "oats")]
    ruleset, tokens = RuleSet(["wheat", "NOT corn"]), tokenise(documents)
    assert ruleset.holds(documents, tokens, [2, 2, 0, 1], [0, 1, 0, 1]).tolist() == [False, True, True, False]
    assert ruleset.holds(documents, tokens, np.arange(0), np.arange(0)).tolist() == []
    with pytest.raises(IndexError):
        ruleset.holds(documents, tokens, [3], [0])


def test_no_rules_or_no_documents():
    documents = [Document("", text="wheat")]
    assert pairs(RuleSet([]).matches(documents, tokenise(documents))) == []
    assert pairs(RuleSet(["meta.k:a"]).matches([], tokenise([]))) == []


def test_a_rule_is_posted_under_its_rarest_words():
    ruleset = RuleSet([f'bank AND "the w{number}" AND NOT x' for number in range(1000)] + ["NOT (a OR NOT b)", "NOT a"])
    assert np.diff(ruleset._program.posting_bounds).max() == 1
    assert ruleset._program.unindexed.tolist() == [1001]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("cafe", [("title", "CAFÉ"), ("text", "cafe\u0301")]),
        ('"rate cut"~1 AND NOT lottery', [("text", "rate is cut")]),
        ("地铁 OR (rate AND lottery)", [("text", "地铁")]),
        ("fuss* AND meta.tags:york", [("text", "Fußweg"), ("meta.tags", "York")]),
        ("rate AND lottery", []),
        ("cafe NEAR/0 rate AND meta.tags:*", [("text", "cafe\u0301"), ("text", "rate")]),
    ],
)
def test_highlights_point_into_the_original_text(rule, expected):
    document = Document("", "İİ CAFÉ", "😀 Fußweg, 新地铁 cafe\u0301: rate is cut", meta={"tags": "New York"})
    fields = {"title": document.title, "text": document.text, "meta.tags": document.meta["tags"]}
    spans = RuleSet([rule]).highlights(document, 0)
    assert [(field, fields[field][start:end]) for field, start, end in spans] == expected

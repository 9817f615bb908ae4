"""A rule is refused with its position, or has one verdict: indexed, by brute force, alone and highlighted."""

import re

from filterd.core.records import Document
from filterd.rules.ruleset import RuleSet
from filterd.rules.syntax import RuleError, parse_rule
from filterd.rules.tree import Term, leaves_of
from filterd.text.tokens import tokenise
from tests.fuzz import noise
from tests.fuzz.runner import note

_FIELDS = ["", "", "", "title:", "text:", "meta.k:", "cased:", "title:cased:"]
_SYNTAX = [" AND ", " OR ", " NOT ", "NOT ", "~2", "~٣", "meta.", "NEAR/3", *_FIELDS, *'()""*\\~^: “']


def check(chance):
    vocabulary = [*noise.pieces(chance, 10), " ", "a"]  # small, so that rules often hold

    def text(longest):
        return "".join(chance.choices(vocabulary, k=chance.randint(0, longest)))

    written = [_rule(chance, text, chance.randint(0, 2)) for _ in range(15)]
    written += [noise.damaged_text(chance, rule, _SYNTAX) for rule in written[:6]]
    written += [noise.soup(chance, [*_SYNTAX, *vocabulary], 8) for _ in range(6)]
    rules = list(filter(_is_accepted, written))
    documents = [Document("", text(5), text(40), meta={"k": [text(8), text(2)]}) for _ in range(8)]
    documents[0].text = noise.damaged_text(chance, documents[0].text, vocabulary)  # now and then very long
    note(vocabulary, rules, documents)

    found = _matches(rules, documents)
    assert found == _matches(rules, documents, indexed=False)
    for number, rule in chance.sample(list(enumerate(rules)), min(4, len(rules))):
        alone = RuleSet([rule])
        has_only_words = "NOT" not in rule and all(isinstance(leaf, Term) for leaf, _ in leaves_of(parse_rule(rule)))
        for position, document in enumerate(documents):
            note(rule, document)
            holds = (position, number) in found
            assert len(alone.matches([document], tokenise([document]))[0]) == holds
            assert not has_only_words or bool(alone.highlights(document, 0)) == holds

    quoted = text(6).replace("\0", "")
    if _is_accepted(rule := f'cased:"{_escaped(quoted)}"'):
        assert _matches([rule], [Document("", text=f"some {quoted} more")]), "a quoted text must match itself"


def _rule(chance, text, depth):
    if depth == 0:
        words = [_escaped(text(3)) + chance.choice(["", "", "*"]) for _ in range(chance.choice([1, 1, 2]))]
        return chance.choice(_FIELDS) + chance.choice(["{}", '"{}"', '"{}"', '"{}"~2']).format(" ".join(words))
    operands = [_rule(chance, text, depth - 1) for _ in range(2)]
    return "(" + chance.choice([" AND ", " OR ", " OR ", " NOT ", " OR NOT "]).join(operands) + ")"


def _escaped(text):
    return re.sub(r'["*\\]', r"\\\g<0>", text)


def _is_accepted(rule):
    note(rule)
    try:
        parse_rule(rule)
    except RuleError as error:
        assert 1 <= error.position <= len(rule) + 1
        return False
    return True


def _matches(rules, documents, indexed=True):
    found = RuleSet(rules).matches(documents, tokenise(documents), indexed=indexed)
    return list(zip(*(side.tolist() for side in found), strict=True))

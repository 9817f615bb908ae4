"""From a rule's text to its tree, or to the position and reason of its fault."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from filterd.rules.conditions import read_condition
from filterd.rules.lexemes import LEXEME, MAX_SLOP, Lexeme, RuleError, read_field, read_phrase, read_word, refuse
from filterd.rules.tree import And, Condition, Near, Node, Not, Or, Term
from filterd.text.script_forms import script_forms

if TYPE_CHECKING:
    from lark import Lark

__all__ = ["RuleError", "parse_rule"]

MAX_RULE_LENGTH = 200_000
MAX_NESTING = 50

# The grammar reads a rule's shape, which has one character a lexeme. Many rules share a shape, so few are parsed.
_SHAPES: dict[str | None, str] = {
    "word": "t",
    "phrase": "t",
    "condition": "t",
    "near": "~",
    "field": "f",
    "unclosed": "?",
    "and": "&",
    "or": "|",
    "not": "!",
    "open": "(",
    "close": ")",
}
_GRAMMAR = """
    ?any: all ("|" all)*
    ?all: operand ("&" operand | without)*
    without: NOT operand
    ?operand: side | near | negation
    near: side (NEAR side)+
    ?side: term | group | scoped
    negation: NOT operand
    scoped: FIELD side
    group: OPEN any ")"
    term: TERM

    NEAR: "~"
    NOT: "!"
    OPEN: "("
    FIELD: "f"
    TERM: "t"
"""
_FOREIGN_OPERATORS = ("NEAR", "ONEAR", "ADJ", "WITHIN", "W", "PRE", "AROUND")


class _Structure(NamedTuple):
    kind: str  # a name in the grammar
    lexeme: int  # the index of the first
    parts: "list[_Structure]"


class _Scope(NamedTuple):
    """What the terms inside a part of a rule have in common."""

    field: str
    cased: bool
    variants: bool


def parse_rule(text: str, check_sense: bool = True, variants: bool = False) -> Node:
    """Read a rule, or raise RuleError. One that contradicts itself can run, so that check is only for its author.

    With `variants`, each term is to be found in its other written forms too.

    >>> parse_rule('title:"rate cut"~2')
    Term(text='rate cut', slop=2, field='title', cased=False, variants=False)
    """
    if len(text) > MAX_RULE_LENGTH:
        raise refuse(MAX_RULE_LENGTH, f"a rule may have at most {MAX_RULE_LENGTH:,} characters")
    lexemes = list(LEXEME.finditer(text))
    shape = "".join([_SHAPES[lexeme.lastgroup] for lexeme in lexemes])
    structure = _parse_shape(shape)
    if isinstance(structure, int):
        raise _explain(lexemes, shape, structure)
    rule = _build(structure, lexemes, _Scope("", False, variants), 0)
    if check_sense and "!" in shape and (term := _contradiction(rule)):
        raise refuse(lexemes[shape.index("!")].start(), f"the rule both needs and excludes {term.text!r}")
    return rule


@cache
def _parser() -> "Lark":
    from lark import Lark, Transformer, Tree  # late, because a model without rules never needs it

    class Structures(Transformer[Any, _Structure]):
        def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
            if data.startswith("_"):  # lark's own helper for a repetition, which it dissolves itself
                return Tree(data, children)
            parts = [child for child in children if isinstance(child, _Structure)]
            first = children[0]
            return _Structure(str(data), first.lexeme if isinstance(first, _Structure) else first.start_pos, parts)

    return Lark(_GRAMMAR, start="any", parser="lalr", transformer=Structures())


@lru_cache(maxsize=4096)
def _parse_shape(shape: str) -> _Structure | int:
    """Return the structure, or the index of the first lexeme that does not fit."""
    from lark import UnexpectedInput, UnexpectedToken

    try:
        return _parser().parse(shape)  # type: ignore[return-value]
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        return len(shape) if at_end else error.pos_in_stream or 0


def _build(structure: _Structure, lexemes: list[Lexeme], scope: _Scope, depth: int) -> Node:
    kind, first, parts = structure
    lexeme, (field, cased, _) = lexemes[first], scope
    if kind == "term" and lexeme.lastgroup == "word":  # first, as most are
        return _term(read_word(lexeme), 0, scope)
    if kind == "term" and lexeme.lastgroup == "condition":
        if field or cased:
            raise refuse(lexeme.start(), f"a condition cannot be inside {field or 'cased'}:")
        return read_condition(lexeme)
    if kind == "near":
        operators = [lexemes[part.lexeme - 1] for part in parts[1:]]
        return _near([_build(part, lexemes, scope, depth) for part in parts], operators)
    if kind == "term":
        return _term(*read_phrase(lexeme), scope)
    if kind == "all":
        return And(tuple([_build(part, lexemes, scope, depth) for part in parts]))
    if kind == "any":
        _refuse_ambiguous_not(parts, lexemes)
        return Or(tuple([_build(part, lexemes, scope, depth) for part in parts]))
    if depth == MAX_NESTING:
        raise refuse(lexeme.start(), f"a rule may nest at most {MAX_NESTING} deep")
    if kind == "scoped":
        name = read_field(lexeme)
        if name != "cased" and field not in ("", name):
            raise refuse(lexeme.start(), f"{name}: cannot be inside {field}:")
        scope = scope._replace(cased=True) if name == "cased" else scope._replace(field=name)
    operand = _build(parts[0], lexemes, scope, depth + 1)
    return Not(operand) if kind in ("negation", "without") else operand


def _term(text: str, slop: int, scope: _Scope) -> Node:
    if text.isascii() or not scope.variants or scope.cased:
        return Term(text, slop, *scope)
    terms = tuple(Term(form, slop, *scope) for form in script_forms(text))
    return Or(terms) if len(terms) > 1 else terms[0]


def _near(sides: list[Node], operators: list[Lexeme]) -> Near:
    operator = operators[-1]
    if len(sides) > 2:
        raise refuse(operator.start(), "NEAR takes two sides; write (a NEAR/3 b) AND (b NEAR/3 c)")
    if len(operator["distance"]) > 9 or int(operator["distance"]) > MAX_SLOP:
        raise refuse(operator.start(), f"at most {MAX_SLOP} words may come between; for more, use AND")
    left, right = (tuple(_alternatives(side, operator)) for side in sides)
    fields = {term.field for term in left + right}
    if len(fields) > 1 and (len(fields - {""}) > 1 or any(field.startswith("meta.") for field in fields)):
        raise refuse(operator.start(), "the sides of NEAR must be in one field, as in title:(a NEAR/3 b)")
    return Near(left, right, int(operator["distance"]))


def _alternatives(side: Node, operator: Lexeme) -> Iterator[Term]:
    if isinstance(side, Or):
        for operand in side.operands:
            yield from _alternatives(operand, operator)
    elif isinstance(side, Term) and not side.slop:
        yield side
    else:
        raise refuse(operator.start(), "each side of NEAR must be a word, a phrase without ~, or an OR of them")


def _refuse_ambiguous_not(alternatives: list[_Structure], lexemes: list[Lexeme]) -> None:
    """In `a OR b NOT c`, Lucene excludes c from both, and Boolean precedence from b alone."""
    for alternative in alternatives:
        for operand in alternative.parts:
            if operand.kind == "without":
                reason = "it is unclear what this NOT applies to; write (a OR b) NOT c, or a OR (b NOT c)"
                raise refuse(lexemes[operand.lexeme].start(), reason)


def _contradiction(rule: Node) -> Term | Condition | None:
    """Return a term that the rule both needs and excludes, as in `a AND NOT (a OR b)`."""
    settled: dict[Term | Condition, bool] = {}
    pending = [(rule, True)]
    while pending:
        node, wanted = pending.pop()
        if isinstance(node, Term | Condition):
            if settled.setdefault(node, wanted) != wanted:
                return node
        elif isinstance(node, Not):
            pending.append((node.operand, not wanted))
        elif not isinstance(node, Near) and isinstance(node, And) == wanted:
            pending += [(operand, wanted) for operand in node.operands]
    return None


def _explain(lexemes: list[Lexeme], shape: str, at: int) -> RuleError:
    """Say why the lexeme at `at`, or the end of the rule, does not fit."""
    if not lexemes:
        return refuse(0, "the rule is empty")
    # A curly quote or a foreign operator breaks the structure too, and is the better thing to report.
    for lexeme in lexemes[: at + 1]:
        if lexeme.lastgroup in ("word", "field"):
            (read_word if lexeme.lastgroup == "word" else read_field)(lexeme)
    if "?" in shape:
        return refuse(lexemes[shape.index("?")].start(), "this quotation mark is never closed")

    before, found = shape[:at][-1:], shape[at : at + 1]
    if before in ("t", ")") and found in ("t", "f", "("):
        return _explain_missing_operator(lexemes[at - 1], lexemes[at])
    if found == ")" and shape.count("(", 0, at) == shape.count(")", 0, at):
        return refuse(lexemes[at].start(), "this parenthesis closes nothing")
    if before == "f" and found == "!":
        return refuse(lexemes[at].start(), f"NOT goes before the field, as in NOT {lexemes[at - 1][0]}word")
    if before == "~" and found == "!":
        return refuse(lexemes[at].start(), "NOT goes before both sides, as in NOT (a NEAR/3 b)")
    if before == "f" and found in ("&", "|", "~"):
        return refuse(lexemes[at].start(), f'a term must follow the field; to match the word, write "{lexemes[at][0]}"')
    if found in ("&", "|", "~") and before in ("", "("):
        return refuse(lexemes[at].start(), f"a term must come before {lexemes[at][0]}")
    if before not in ("t", ")"):
        return refuse(lexemes[at - 1].start(), f"a term must follow {lexemes[at - 1][0]}")
    return refuse(lexemes[_unclosed_parenthesis(shape)].start(), "this parenthesis is never closed")


def _explain_missing_operator(left: Lexeme, right: Lexeme) -> RuleError:
    for lexeme in (right, left):
        capitals = lexeme[0].upper()
        if capitals in ("AND", "OR", "NOT"):
            reason = f"write {capitals} in capitals; to match the word, put the whole phrase in double quotes"
            return refuse(lexeme.start(), reason)
    if right[0].partition("/")[0].rstrip("0123456789") in _FOREIGN_OPERATORS or right[0].lower().startswith("near/"):
        return refuse(right.start(), f"{right[0]} is not an operator; for words near each other write a NEAR/3 b")
    if left[0].startswith("'"):
        return refuse(left.start(), "single quotes do not make a phrase; use double quotes")
    reason = f"AND or OR is missing between {left[0][-30:]!r} and {right[0][:30]!r}; a phrase needs double quotes"
    return refuse(right.start(), reason)


def _unclosed_parenthesis(shape: str) -> int:
    opened = []
    for at, symbol in enumerate(shape):
        if symbol == "(":
            opened.append(at)
        elif symbol == ")":
            opened.pop()
    return opened[-1]

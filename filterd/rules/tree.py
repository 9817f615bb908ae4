"""A rule, once read."""

from msgspec import Struct

WILDCARD = "\0"
"""Stands in a term's text for the star of `prefix*`, so that a star in the text is a literal one."""


class Term(Struct, frozen=True, gc=False):
    """A word or a phrase. `field` is "title", "text", "meta.KEY", or "" for both the title and the text."""

    text: str
    slop: int = 0
    field: str = ""
    cased: bool = False


class Not(Struct, frozen=True, gc=False):
    operand: "Node"


class And(Struct, frozen=True, gc=False):
    operands: "tuple[Node, ...]"


class Or(Struct, frozen=True, gc=False):
    operands: "tuple[Node, ...]"


Node = Term | Not | And | Or


def only_excludes(node: Node, negated: bool = False) -> bool:
    """Tell whether every term of a rule counts against a document, as in `NOT a AND NOT (b OR c)`."""
    if isinstance(node, Term):
        return negated
    if isinstance(node, Not):
        return only_excludes(node.operand, not negated)
    return all(only_excludes(operand, negated) for operand in node.operands)

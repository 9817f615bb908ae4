"""A rule, once read."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

WILDCARD = "\0"
"""Stands in a term's text for the star of `prefix*`, so that a star in the text is a literal one."""

Measure = Literal["number", "date", "presence"]


class Term(Struct, frozen=True, gc=False):
    """A word or a phrase. `field` is "title", "text", "meta.KEY", or "" for both the title and the text."""

    text: str
    slop: int = 0
    field: str = ""
    cased: bool = False
    variants: bool = False  # it is matched as a RULE_TERM of program.py


class Condition(Struct, frozen=True, gc=False):
    """Some value of a field, read as a measure, is from `low` to `high`. A date is in epoch seconds."""

    text: str  # as it was written
    field: str  # "meta.KEY", "timestamp", or for presence also "title" or "text"
    measure: Measure
    low: float = float("-inf")
    high: float = float("inf")


class Near(Struct, frozen=True, gc=False):
    """One of `left` and one of `right`, in either order, with at most `distance` words between them."""

    left: tuple[Term, ...]
    right: tuple[Term, ...]
    distance: int


class Not(Struct, frozen=True, gc=False):
    operand: "Node"


class And(Struct, frozen=True, gc=False):
    operands: "tuple[Node, ...]"


class Or(Struct, frozen=True, gc=False):
    operands: "tuple[Node, ...]"


Node = Term | Condition | Near | Not | And | Or


def leaves_of(node: Node, negated: bool = False) -> Iterator[tuple[Term | Condition, bool]]:
    """Yield each term and condition in order, and whether it counts against a document."""
    if isinstance(node, Term | Condition):
        yield node, negated
    elif isinstance(node, Not):
        yield from leaves_of(node.operand, not negated)
    else:
        for operand in node.left + node.right if isinstance(node, Near) else node.operands:
            yield from leaves_of(operand, negated)


def only_excludes(node: Node) -> bool:
    """Tell whether all of a rule counts against a document, as in `NOT a AND NOT (b OR c)`."""
    return all(negated for _, negated in leaves_of(node))


def reads_metadata(node: Node) -> bool:
    return any(leaf.field not in ("", "title", "text") for leaf, _ in leaves_of(node))


def label_of(leaf: Term | Condition) -> str:
    """Name a term or condition for `why`."""
    if isinstance(leaf, Condition):
        return leaf.text
    return (f"{leaf.field}:" if leaf.field.startswith("meta.") else "") + leaf.text.replace(WILDCARD, "*")

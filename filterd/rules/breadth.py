"""Telling that a rule, or its terms, hold on nearly every document, which is seldom what its author meant."""

from filterd.rules.tree import WILDCARD, And, Condition, Near, Node, Not, Term

_IN_MOST_TEXTS = ("the", "of", "and", "to", "in")


def holds_on_most(node: Node) -> bool | None:
    """Return the rule's value on an ordinary text that has none of its telling words, or None if metadata decides.

    >>> from filterd.rules.syntax import parse_rule
    >>> [holds_on_most(parse_rule(rule)) for rule in ("a OR NOT b", "a AND NOT b", "NOT meta.url:*")]
    [True, False, None]
    """
    if isinstance(node, Condition):
        return None
    if isinstance(node, Term):
        return None if node.field.startswith("meta.") else node.field != "title" and _is_everywhere(node)
    if isinstance(node, Near):
        return None if node.left[0].field.startswith("meta.") else False
    if isinstance(node, Not):
        return None if (value := holds_on_most(node.operand)) is None else not value
    values, deciding = set(map(holds_on_most, node.operands)), not isinstance(node, And)
    return deciding if deciding in values else None if None in values else not deciding


def short_prefixes_near(node: Node) -> int:
    """Count the prefixes of one or two letters on the sides of NEARs. Most documents have to be searched for each."""
    if isinstance(node, Near):
        return sum(len(term.text) <= 3 and term.text.endswith(WILDCARD) for term in node.left + node.right)
    if isinstance(node, Term | Condition):
        return 0
    return sum(map(short_prefixes_near, [node.operand] if isinstance(node, Not) else node.operands))


def _is_everywhere(term: Term) -> bool:
    text = term.text if term.cased else term.text.lower()
    return text in _IN_MOST_TEXTS or (len(text) == 2 and text.endswith(WILDCARD) and "a" <= text[0] <= "w")

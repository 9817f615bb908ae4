"""The words that make a rule hold on one document."""

import numpy as np

from filterd.kernel import Array, lean_kernel
from filterd.records import Document
from filterd.rules.compiler import terms_of
from filterd.rules.metadata import Metadata
from filterd.rules.patterns import patterns
from filterd.rules.program import STEP
from filterd.rules.terms import Alphabet, alphabet_for, match_end
from filterd.rules.tree import And, Node, Not, Term
from filterd.text.tokens import Tokens, tokenise_texts

Highlight = tuple[str, int, int]
"""A field ("title", "text" or "meta.KEY"), and a start and end in its characters: for a list, in the element's."""


def highlights(document: Document, rule: Node) -> list[Highlight]:
    terms = list(set(terms_of(rule)))
    fields = [("title", document.title), ("text", document.text)]
    fields += Metadata({term.field: 0 for term in terms}).texts(document)
    tokens = tokenise_texts([text for _, text in fields])
    if tokens.bounds[4] == 0:
        return []
    alphabet = alphabet_for(tokens)
    characters = np.concatenate([[0], np.cumsum(tokens.buffer & 0xC0 != 0x80)])  # before each byte
    ends = np.empty(len(tokens.codes), np.int64)

    spans: dict[Term, list[Highlight]] = {term: [] for term in terms}
    for term, steps in zip(terms, patterns(terms), strict=True):
        for number, (name, _) in enumerate(fields):
            if name == term.field or (not term.field and number < 2):
                segment = 2 * number + 1
                _match_everywhere(np.array(steps, STEP), term.slop, tokens, segment, alphabet, ends)
                low, high = tokens.bounds[segment : segment + 2]
                firsts = low + np.flatnonzero(ends[low:high] >= 0)
                places = characters[[tokens.starts[firsts], tokens.ends[ends[firsts] - 1]]]
                places -= characters[tokens.offsets[segment]]
                spans[term] += [(name, start, end) for start, end in places.T.tolist()]
    return sorted(
        set(_evidence(rule, True, spans) or ()), key=lambda span: (span[0] != "title", span[0] != "text", span)
    )


def _evidence(node: Node, wanted: bool, spans: dict[Term, list[Highlight]]) -> list[Highlight] | None:
    """Return the spans that give a node the wanted value, or None if it has the other."""
    if isinstance(node, Term):
        return spans[node] if bool(spans[node]) == wanted else None
    if isinstance(node, Not):
        return _evidence(node.operand, not wanted, spans)
    found = [evidence for operand in node.operands if (evidence := _evidence(operand, wanted, spans)) is not None]
    needed = len(node.operands) if isinstance(node, And) == wanted else 1
    return [span for evidence in found for span in evidence] if len(found) >= needed else None


@lean_kernel
def _match_everywhere(steps: Array, slop: int, tokens: Tokens, segment: int, alphabet: Alphabet, ends: Array) -> None:
    for start in range(tokens.bounds[segment], tokens.bounds[segment + 1]):
        ends[start] = match_end(steps, slop, tokens, segment, start, alphabet)

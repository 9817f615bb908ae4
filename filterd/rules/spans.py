"""The words that make a rule hold on one document."""

from array import array
from collections.abc import Iterator
from itertools import islice

import numpy as np

from filterd.core.kernel import Array, lean_kernel
from filterd.core.records import Document
from filterd.rules.compiler import terms_of
from filterd.rules.metadata import Metadata
from filterd.rules.patterns import patterns
from filterd.rules.program import STEP
from filterd.rules.terms import Alphabet, alphabet_for, match_end
from filterd.rules.tree import And, Node, Not, Term
from filterd.text.places import MOST_HIGHLIGHTS, character_spans
from filterd.text.tokens import Tokens, tokenise_texts

Highlight = tuple[str, int, int]
"""A field ("title", "text" or "meta.KEY"), and a start and end in its characters: for a list, in the element's."""


def highlights(document: Document, rule: Node) -> list[Highlight]:
    """The terms share MOST_HIGHLIGHTS places, but each gets its first, which tells whether it matches."""
    terms = list(dict.fromkeys(terms_of(rule)))
    names = list(dict.fromkeys(["title", "text", *(term.field for term in terms)]))
    numbers = {name: number for number, name in enumerate(names)}
    fields = array("i", [0, 1])  # of each text, as a number of `names`

    def texts() -> Iterator[str]:
        yield from (document.title, document.text)
        for name, text in Metadata(numbers).texts(document):
            fields.append(numbers[name])
            yield text

    tokens = tokenise_texts(texts())
    if tokens.bounds[4] == 0:
        return []
    alphabet = alphabet_for(tokens)
    room = np.empty((MOST_HIGHLIGHTS, 2), np.int64)
    stretches, left = [], MOST_HIGHLIGHTS
    for term, steps in zip(terms, patterns(terms), strict=True):
        own = np.flatnonzero(np.frombuffer(fields, np.int32) == numbers[term.field]) if term.field else np.arange(2)
        count = _list_matches(np.array(steps, STEP), term.slop, tokens, 2 * own + 1, alphabet, room[: max(left, 1)])
        stretches.append(room[:count].copy())
        left -= count

    places = character_spans(tokens, np.concatenate(stretches)).tolist()
    found = ((names[fields[segment // 2]], start, end) for segment, start, end in places)
    spans = {term: list(islice(found, len(own))) for term, own in zip(terms, stretches, strict=True)}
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
def _list_matches(steps: Array, slop: int, tokens: Tokens, segments: Array, alphabet: Alphabet, found: Array) -> int:
    """Write the first and last token of each match while `found` has room, and return their number."""
    count = 0
    for segment in segments:
        for start in range(tokens.bounds[segment], tokens.bounds[segment + 1]):
            end = match_end(steps, slop, tokens, segment, start, alphabet)
            if end >= 0:
                found[count, 0], found[count, 1] = start, end - 1
                count += 1
                if count == len(found):
                    return count
    return count

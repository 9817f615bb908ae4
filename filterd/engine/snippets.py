"""A short passage of a document that shows why it matched. It is text and offsets, and never markup."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from filterd.core.errors import FilterdError
from filterd.core.records import Document, Snippet, Why
from filterd.engine.evidence_places import MOST_PLACES, Search, evidence_places
from filterd.rules.spans import highlights
from filterd.rules.syntax import parse_rule

SNIPPET_CHARACTERS = 240

_SEARCHED_CHARACTERS = 100_000
_SENTENCE_END = re.compile(r"[.!?][\"'”’)]*\s+|[。！？]|\n\s*\n")
_SPACE = re.compile(r"\s+")
_LONG_SPACE = re.compile(r"\s\s+")

_Span = tuple[int, int]
_parsed = lru_cache(maxsize=1024)(parse_rule)


def snippet_of(document: Document, why: Why, length: int = SNIPPET_CHARACTERS) -> Snippet:
    """Return the passage with the most of a match's evidence, or the text's opening if it has none.

    >>> snippet_of(Document("1", text="Exports of\\n  WHEAT rose."), Why(["wheat"], [], None))
    Snippet(text='Exports of WHEAT rose.', highlights=[(11, 16)])
    """
    return snippets_of([document], [[why]], length)[0]


def snippets_of(
    documents: Sequence[Document], whys: Sequence[Sequence[Why]], length: int = SNIPPET_CHARACTERS
) -> list[Snippet]:
    """Return, in one list, a snippet for each `why` of each document. One with no text is shown by its title."""
    texts = [one.text[:_SEARCHED_CHARACTERS] for one in documents]
    texts = [
        text if text.strip() else one.title[:_SEARCHED_CHARACTERS] for text, one in zip(texts, documents, strict=True)
    ]
    searches: list[Search] = []
    matches: list[tuple[str, list[_Span]]] = []  # each one's text, and the places of its wildcards
    search_bounds = [0]
    for at, own in enumerate(whys):
        for why in own:
            is_literal, spans = bool(why.rule or why.entities), []
            for evidence in dict.fromkeys((*why.phrases, *why.terms)):
                if evidence.startswith("meta."):
                    continue
                if "*" in evidence:
                    spans += _wildcard_spans(texts[at], evidence)
                else:
                    searches.append(Search(at, evidence, is_literal))
            matches.append((texts[at], spans))
            search_bounds.append(len(searches))
    bounds, places = evidence_places(texts, searches)
    return [
        passage(text, spans + places[start:end].tolist(), length)
        for (text, spans), (start, end) in zip(matches, pairwise(bounds[search_bounds].tolist()), strict=True)
    ]


def _wildcard_spans(text: str, term: str) -> list[_Span]:
    try:
        rule = _parsed(f'"{term}"')
    except FilterdError:
        return []
    return [(start, end) for _, start, end in highlights(Document("", text=text), rule)[:MOST_PLACES]]


def passage(text: str, spans: Iterable[Sequence[int]], length: int = SNIPPET_CHARACTERS) -> Snippet:
    """Return about `length` characters of a text, where it has the most different ones of these starts and ends.

    White space is collapsed, and "…" marks a cut. The highlights are in order and do not overlap.
    """
    merged = merged_spans(text, spans)
    start, end = _stretch(text, merged, length)
    opening, closing = "…" if text[:start].strip() else "", "…" if text[end:].strip() else ""
    edges = [edge for first, last in merged if first < end and last > start for edge in (first, last)]
    if edges:
        edges[0], edges[-1] = max(edges[0], start), min(edges[-1], end)
    shown_edges = [edge - start + len(opening) for edge in edges]
    shown = " " * text[start:end][:1].isspace() + " ".join(text[start:end].split())
    for space in _LONG_SPACE.finditer(text, start, end) if len(shown) < end - start else ():
        first, last = space.span()
        for at in range(bisect_right(edges, first + 1), len(edges)):
            shown_edges[at] -= min(edges[at], last) - first - 1
    return Snippet(opening + shown + closing, list(zip(shown_edges[::2], shown_edges[1::2], strict=True)))


def merged_spans(text: str, spans: Iterable[Sequence[int]]) -> list[_Span]:
    merged: list[_Span] = []
    reached, size = -1, len(text)
    for start, end in sorted(map(tuple, spans)):
        if 0 <= start < end <= size and end > reached:
            merged.append((merged.pop()[0] if start <= reached else start, end))
            reached = end
    return merged


def _stretch(text: str, spans: list[_Span], length: int) -> _Span:
    """Choose the passage. It begins with a sentence, or else a word, where there is room."""
    start = needed = len(text) - len(text.lstrip())
    if spans:
        words, ends = [text[first:last].lower() for first, last in spans], [last for _, last in spans]
        most = 0
        for at, (own_start, _) in enumerate(spans):
            reach = max(bisect_right(ends, own_start + length), at + 1)
            if reach - at > most and (different := len(set(words[at:reach]))) > most:
                most, first, needed = different, own_start, min(ends[reach - 1], own_start + length)
        if (earliest := needed - length) > start:
            sentences = [found.end() for found in _SENTENCE_END.finditer(text, earliest, first)]
            earliest = max(earliest, first - length // 3)
            space = _SPACE.search(text, earliest, first)
            start = sentences[-1] if sentences else space.end() if space else earliest
    end = start + length
    if end < len(text):
        spaces = [found.start() for found in _SPACE.finditer(text, max(needed, end - length // 4), end + 1)]
        end = spaces[-1] if spaces else end
    return start, start + len(text[start:end].rstrip())

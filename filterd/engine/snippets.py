"""A short passage of a document that shows why it matched. It is text and offsets, and never markup."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from filterd.core.errors import FilterdError
from filterd.core.records import Document, Snippet, Why
from filterd.rules.spans import highlights
from filterd.rules.syntax import parse_rule
from filterd.text.places import character_spans, of_document
from filterd.text.tokens import WORD, Tokens, tokenise_texts

SNIPPET_CHARACTERS = 240

_SEARCHED_CHARACTERS = 100_000
_CODE_BYTES = 8
_MOST_PLACES = 50  # of one word or phrase
_SHORTEST_LONE_WORD = 4  # of a phrase whose words are apart; a shorter one would be found everywhere
_SENTENCE_END = re.compile(r"[.!?][\"'”’)]*\s+|[。！？]|\n\s*\n")
_SPACE = re.compile(r"\s+")

_Span = tuple[int, int]
_parsed = lru_cache(maxsize=1024)(parse_rule)


class _Words(NamedTuple):
    """Codes are packed, so that a run of them is found by a search for bytes."""

    codes: bytes
    stems: bytes
    long_codes: list[bytes]  # of the words that are worth showing alone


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
    tokens = tokenise_texts(texts)
    words = _words_of(list({evidence for own in whys for why in own for evidence in (*why.phrases, *why.terms)}))
    snippets = []
    for at, own in enumerate(whys):
        text = _Text(texts[at], of_document(tokens, at))
        snippets += [text.snippet(why, words, length) for why in own]
    return snippets


class _Text:
    def __init__(self, text: str, tokens: Tokens) -> None:
        self._text, self._tokens, self._words = text, tokens, (tokens.flags & WORD).nonzero()[0]
        self._codes, self._stems = tokens.codes[self._words].tobytes(), tokens.stems[self._words].tobytes()

    def snippet(self, why: Why, words: Mapping[str, _Words], length: int) -> Snippet:
        is_literal = bool(why.rule or why.entities)  # "Intel" and "intelligence" have one stem
        found, spans = [], []
        for evidence in dict.fromkeys((*why.phrases, *why.terms)):
            if evidence.startswith("meta."):
                continue
            if "*" in evidence:
                spans += self._wildcard_spans(evidence)
            else:
                found += self._places(words[evidence], is_literal)
        if found:
            spans += character_spans(self._tokens, self._words[np.array(found)])[:, 1:].tolist()
        return passage(self._text, spans, length)

    def _places(self, words: _Words, is_literal: bool) -> list[_Span]:
        """Return the first and last word of each place of a word or phrase; else of its other forms, or its words."""
        return (
            _runs(self._codes, words.codes)
            or ([] if is_literal else _runs(self._stems, words.stems))
            or [run for code in words.long_codes for run in _runs(self._codes, code)]
        )

    def _wildcard_spans(self, term: str) -> list[_Span]:
        try:
            rule = _parsed(f'"{term}"')
        except FilterdError:
            return []
        return [(start, end) for _, start, end in highlights(Document("", text=self._text), rule)[:_MOST_PLACES]]


def _runs(keys: bytes, wanted: bytes) -> list[_Span]:
    runs: list[_Span] = []
    at = keys.find(wanted) if wanted else -1
    while at >= 0 and len(runs) < _MOST_PLACES:
        if at % _CODE_BYTES == 0:
            runs.append((at // _CODE_BYTES, (at + len(wanted)) // _CODE_BYTES - 1))
        at = keys.find(wanted, at + 1)
    return runs


def _words_of(evidence: list[str]) -> dict[str, _Words]:
    tokens = tokenise_texts(evidence)
    words = (tokens.flags & WORD).nonzero()[0]
    codes, stems = tokens.codes[words].tobytes(), tokens.stems[words].tobytes()
    is_long = (tokens.ends[words] - tokens.starts[words] >= _SHORTEST_LONE_WORD).tolist()
    found = {}
    for text, (first, end) in zip(evidence, pairwise(words.searchsorted(tokens.bounds[::2]).tolist()), strict=True):
        own = slice(first * _CODE_BYTES, end * _CODE_BYTES)
        long_codes = [codes[at * _CODE_BYTES : (at + 1) * _CODE_BYTES] for at in range(first, end) if is_long[at]]
        found[text] = _Words(codes[own], stems[own], long_codes)
    return found


def passage(text: str, spans: Iterable[Sequence[int]], length: int = SNIPPET_CHARACTERS) -> Snippet:
    """Return about `length` characters of a text, where it has the most different ones of these starts and ends.

    White space is collapsed, and "…" marks a cut. The highlights are in order and do not overlap.
    """
    merged = merged_spans(text, spans)
    start, end = _stretch(text, merged, length)
    shown, marks, at = "…" if text[:start].strip() else "", [], start
    for first, last in merged:
        if first < end and last > start:
            shown += _SPACE.sub(" ", text[at : max(first, start)])
            words, at = _SPACE.sub(" ", text[max(first, start) : min(last, end)]), min(last, end)
            marks.append((len(shown), len(shown) + len(words)))
            shown += words
    return Snippet(shown + _SPACE.sub(" ", text[at:end]) + ("…" if text[end:].strip() else ""), marks)


def merged_spans(text: str, spans: Iterable[Sequence[int]]) -> list[_Span]:
    merged: list[_Span] = []
    for start, end in sorted((start, end) for start, end in spans if 0 <= start < end <= len(text)):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _stretch(text: str, spans: list[_Span], length: int) -> _Span:
    """Choose the passage. It begins with a sentence, or else a word, where there is room."""
    start = needed = len(text) - len(text.lstrip())
    if spans:
        words, ends = [text[first:last].lower() for first, last in spans], [last for _, last in spans]
        reaches = [max(bisect_right(ends, first + length), at + 1) for at, (first, _) in enumerate(spans)]
        best = max(range(len(spans)), key=lambda at: len(set(words[at : reaches[at]])))
        first, needed = spans[best][0], min(ends[reaches[best] - 1], spans[best][0] + length)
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

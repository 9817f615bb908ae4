"""The words and word pairs that add most to a match's `terms` signal."""

from typing import Any

import numpy as np

from filterd.kernel import Array, inlined, kernel, prefetch
from filterd.signals.packing import short_lists
from filterd.signals.terms import FULL_ROW, TermIndex, unpack
from filterd.signals.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import JOINED, Tokens

STRONGEST_TERMS = 5

_RANKED = 7  # more than are shown, as a word and its stem are shown as one
_SHOWN_BYTES = 100  # of a word
_PLACE_BITS = np.int64(0xFFFFFFFF)


def strongest_terms(
    index: TermIndex, tokens: Tokens, vectors: Vectors, entries: Array, documents: Array, profiles: Array
) -> list[list[str]]:
    """For pairs of a document and a profile, ordered by document, return the terms as written, in lower case."""
    ranked = _rank(index, vectors, entries, documents, profiles)
    text, lines = _spell(tokens, vectors, ranked)
    return short_lists(np.array(text.tobytes().decode(errors="ignore").lower().split("\n"), object), lines)


@inlined
def _offer(ranked: Array, pair: Any, value: float, weight: int, term: int) -> None:
    """Insert a term into a falling list of keys. A key is the gain above the term's place, inverted so that of equal
    gains the earlier term wins. Exchanging by min and max has no branch to mispredict."""
    key = np.int64(np.float32(min(value, 1000.0)) * np.float32(64) * np.float32(weight)) << 32 | _PLACE_BITS - term
    for rank in range(_RANKED):
        ranked[pair, rank], key = max(ranked[pair, rank], key), min(ranked[pair, rank], key)


@kernel
def _rank(index: TermIndex, vectors: Vectors, entries: Array, documents: Array, profiles: Array) -> Array:
    ranked = np.full((len(documents), _RANKED), _PLACE_BITS)  # no gain
    pair_of = np.full(len(index.pivots), -1, np.int32)
    touched = np.empty(len(index.pivots) + 1, np.uint32)
    first = end = 0
    while end < len(documents):
        first, document = end, documents[end]
        while end < len(documents) and documents[end] == document:
            pair_of[profiles[end]] = end
            end += 1
        for term in range(vectors.bounds[document], vectors.bounds[document + 1]):
            coming, _ = unpack(entries[min(term + 4, len(entries) - 1)])
            prefetch(index.profiles, coming)
            prefetch(index.weights, coming)
            start, size = unpack(entries[term])
            value = vectors.values[term]
            if size == FULL_ROW:
                for pair in range(np.uint64(first), np.uint64(end)):
                    _offer(ranked, pair, value, index.weights[start + np.uint64(profiles[pair])], term)
                continue
            count = np.uint64(0)
            for posting in range(start, start + min(size, np.uint64(len(pair_of)))):
                touched[count] = posting
                count += np.uint64(pair_of[index.profiles[posting]] >= 0)
            for at in range(count):
                _offer(ranked, pair_of[index.profiles[touched[at]]], value, index.weights[touched[at]], term)
        for pair in range(first, end):
            pair_of[profiles[pair]] = -1
    return ranked


@inlined
def _copy_token(tokens: Tokens, token: np.int64, text: Array, size: int) -> int:
    for at in range(tokens.starts[token], min(tokens.ends[token], tokens.starts[token] + np.uint32(_SHOWN_BYTES))):
        text[np.uint64(size)] = tokens.buffer[at]
        size += 1
    return size


@kernel
def _spell(tokens: Tokens, vectors: Vectors, ranked: Array) -> tuple[Array, Array]:
    """Write each term that is shown once, on a line. Return the text and each pair's lines, padded with -1."""
    # A word is written at most four times: as a stem, as itself and in two pairs, each time with a byte after it.
    text = np.empty(min(8 * len(tokens.buffer), len(ranked) * STRONGEST_TERMS * (2 * _SHOWN_BYTES + 2)), np.uint8)
    lines = np.full((len(ranked), STRONGEST_TERMS), -1, np.int64)
    line_of, stems = np.full(len(vectors.terms), -1, np.int32), np.empty(STRONGEST_TERMS, np.uint64)
    size = line = 0
    for pair in range(len(ranked)):
        shown = 0
        for rank in range(_RANKED):
            if ranked[pair, rank] <= _PLACE_BITS or shown == STRONGEST_TERMS:
                break
            term = _PLACE_BITS - (ranked[pair, rank] & _PLACE_BITS)
            token, is_pair = np.int64(vectors.tokens[term]), vectors.terms[term] & KIND_MASK == PAIR_TERM
            stems[shown] = vectors.terms[term] if is_pair else tokens.stems[token]
            repeats = False
            for earlier in range(shown):
                repeats |= stems[earlier] == stems[shown]
            if repeats:
                continue
            if line_of[term] < 0:
                size = _copy_token(tokens, token, text, size)
                if is_pair:
                    text[size] = ord(" ")
                    size = _copy_token(tokens, token + 1, text, size + (tokens.flags[token + 1] & JOINED == 0))
                text[size], line_of[term] = ord("\n"), line
                size, line = size + 1, line + 1
            lines[pair, shown] = line_of[term]
            shown += 1
    return text[:size], lines

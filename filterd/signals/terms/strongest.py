"""The words and word pairs that add most to a match's `terms` signal."""

from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, lean_kernel, prefetch
from filterd.core.packing import short_lists
from filterd.signals.terms.index import FULL_ROW, TermIndex, unpack
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import JOINED, Tokens

STRONGEST_TERMS = 5

_RANKED = 7  # more than are shown, as a word and its stem are shown as one
_SHOWN_BYTES = 100  # of a word
_PLACE_BITS = np.int64(0xFFFFFFFF)


class _Room(NamedTuple):
    pair_of: Array  # by profile: its pair with the current document, or -1
    full: Array  # the document's terms that have a full row
    sparse: Array  # and those that have postings
    touched: Array  # of one term's postings, those of matched profiles


def strongest_terms(
    index: TermIndex, tokens: Tokens, vectors: Vectors, entries: Array, documents: Array, profiles: Array
) -> list[list[str]]:
    """For pairs of a document and a profile, ordered by document, return the terms as written, in lower case."""
    ranked = np.full((len(documents), _RANKED), _PLACE_BITS)  # no gain
    _rank(index, vectors, entries, documents, profiles, ranked, _room_for(index, vectors))
    text, lines = _spell(tokens, vectors, ranked)
    spellings = text.tobytes().decode(errors="ignore").lower().split("\n")
    return short_lists(np.fromiter(spellings, object, len(spellings)), lines)


@inlined
def _offer(ranked: Array, pair: Any, value: float, weight: int, term: int) -> None:
    """Insert a term into a falling list of keys. A key is the gain above the term's place, inverted so that of equal
    gains the earlier term wins. Exchanging by min and max has no branch to mispredict."""
    key = np.int64(np.float32(min(value, 1000.0)) * np.float32(64) * np.float32(weight)) << 32 | _PLACE_BITS - term
    if key > ranked[pair, _RANKED - 1]:
        for rank in range(_RANKED):
            ranked[pair, rank], key = max(ranked[pair, rank], key), min(ranked[pair, rank], key)


def _room_for(index: TermIndex, vectors: Vectors) -> _Room:
    terms, profiles = int(np.diff(vectors.bounds).max(initial=0)) + 1, len(index.pivots)
    return _Room(np.full(profiles, -1, np.int32), *(np.empty(size, np.uint32) for size in (terms, terms, profiles + 1)))


@lean_kernel
def _rank(
    index: TermIndex, vectors: Vectors, entries: Array, documents: Array, profiles: Array, ranked: Array, room: _Room
) -> None:
    pair_of, full, sparse, touched = room
    first = end = 0
    while end < len(documents):
        first, document = end, documents[end]
        while end < len(documents) and documents[end] == document:
            pair_of[profiles[end]] = end
            end += 1
        fulls = sparses = np.uint64(0)
        for term in range(np.uint64(vectors.bounds[document]), np.uint64(vectors.bounds[document + 1])):
            start, size = unpack(entries[term])
            prefetch(index.weights, start + (np.uint64(profiles[first]) if size == FULL_ROW else np.uint64(0)))
            full[fulls] = sparse[sparses] = term
            fulls += np.uint64(size == FULL_ROW)
            sparses += np.uint64((size != FULL_ROW) & (size != 0))
        for pair in range(np.uint64(first), np.uint64(end)):
            profile = np.uint64(profiles[pair])
            for at in range(fulls):
                weight = index.weights[unpack(entries[full[at]])[0] + profile]
                _offer(ranked, pair, vectors.values[full[at]], weight, full[at])
        for at in range(sparses):
            start, size = unpack(entries[sparse[at]])
            count = np.uint64(0)
            for posting in range(start, start + min(size, np.uint64(len(pair_of)))):
                touched[count] = posting
                count += np.uint64(pair_of[index.profiles[posting]] >= 0)
            for place in range(count):
                owner, weight = pair_of[index.profiles[touched[place]]], index.weights[touched[place]]
                _offer(ranked, owner, vectors.values[sparse[at]], weight, sparse[at])
        for done in range(first, end):
            pair_of[profiles[done]] = -1


@inlined
def _copy_token(tokens: Tokens, token: np.int64, text: Array, size: int) -> int:
    for at in range(tokens.starts[token], min(tokens.ends[token], tokens.starts[token] + np.uint32(_SHOWN_BYTES))):
        text[np.uint64(size)] = tokens.buffer[at]
        size += 1
    return size


def _spell(tokens: Tokens, vectors: Vectors, ranked: Array) -> tuple[Array, Array]:
    """Write each term that is shown once, on a line. Return the text and each pair's lines, padded with -1."""
    # A word is written at most four times: as a stem, as itself and in two pairs, each time with a byte after it.
    text = np.empty(min(8 * len(tokens.buffer), len(ranked) * STRONGEST_TERMS * (2 * _SHOWN_BYTES + 2)), np.uint8)
    lines = np.full((len(ranked), STRONGEST_TERMS), -1, np.int64)
    line_of, stems = np.full(len(vectors.terms), -1, np.int32), np.empty(STRONGEST_TERMS, np.uint64)
    return text[: _write_terms(tokens, vectors, ranked, text, lines, line_of, stems)], lines


@lean_kernel
def _write_terms(
    tokens: Tokens, vectors: Vectors, ranked: Array, text: Array, lines: Array, line_of: Array, stems: Array
) -> int:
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
    return size

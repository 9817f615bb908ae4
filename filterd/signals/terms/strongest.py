"""The words and word pairs that add most to a match's `terms` signal."""

import numpy as np

from filterd.core.columns import Column, objects
from filterd.core.intrinsics import copy_bytes, prefetch
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.signals.terms.selection import RANKED
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import JOINED, Tokens

STRONGEST_TERMS = 5

_SHOWN_BYTES = 100  # of a word


def strongest_terms(tokens: Tokens, vectors: Vectors, ranked: Array) -> Column:
    """For rows of `Selection.strongest`, return the terms as written, in lower case."""
    text, lines = _spell(tokens, vectors, ranked)
    return Column(objects(str(text.data, "utf-8", "ignore").lower().split("\n")), lines)


@inlined
def _copy_token(tokens: Tokens, token: np.int64, text: Array, size: int) -> int:
    start = np.int64(tokens.starts[token])
    end: int = copy_bytes(text, size, tokens.buffer, start, min(np.int64(tokens.ends[token]), start + _SHOWN_BYTES))
    return end


def _spell(tokens: Tokens, vectors: Vectors, ranked: Array) -> tuple[Array, Array]:
    """Write each term that is shown once, on a line. Return the text and each pair's lines, padded with -1."""
    # A word is written at most four times: as a stem, as itself and in two pairs, with up to three bytes each time.
    text = np.empty(min(16 * len(tokens.buffer), len(ranked) * STRONGEST_TERMS * (2 * _SHOWN_BYTES + 4)), np.uint8)
    lines = np.full((len(ranked), STRONGEST_TERMS), -1, np.int32)
    line_of, stems = np.full(len(vectors.terms), -1, np.int32), np.empty(STRONGEST_TERMS, np.uint64)
    return text[: _write_terms(tokens, vectors, ranked, text, lines, line_of, stems)], lines


@lean_kernel
def _write_terms(
    tokens: Tokens, vectors: Vectors, ranked: Array, text: Array, lines: Array, line_of: Array, stems: Array
) -> int:
    size = line = 0
    for pair in range(len(ranked)):
        for rank in range(RANKED):  # a batch's vectors and tokens have left the cache by now
            prefetch(vectors.terms, ranked[min(pair + 12, len(ranked) - 1), rank])
            prefetch(vectors.tokens, ranked[min(pair + 12, len(ranked) - 1), rank])
            coming = vectors.tokens[max(ranked[min(pair + 6, len(ranked) - 1), rank], 0)] if len(vectors.tokens) else 0
            prefetch(tokens.stems, coming)
            prefetch(tokens.starts, coming)
            prefetch(tokens.ends, coming)
        shown = 0
        for rank in range(RANKED):
            term = ranked[pair, rank]
            if term < 0 or shown == STRONGEST_TERMS:
                break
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

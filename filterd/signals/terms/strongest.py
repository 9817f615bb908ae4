"""The words and word pairs that add most to a match's `terms` signal."""

import msgspec
import numpy as np

from filterd.core.columns import Column, Texts
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.signals.terms.selection import RANKED
from filterd.signals.terms.vectors import KIND_MASK, PAIR_TERM, Vectors
from filterd.text.tokens import JOINED, Tokens

STRONGEST_TERMS = 5

_SHOWN_BYTES = 100  # of a word


def strongest_terms(tokens: Tokens, vectors: Vectors, ranked: Array) -> Column:
    """For rows of `Selection.strongest`, return the terms as written, in lower case."""
    text, lines = _spell(tokens, vectors, ranked)
    # All are encoded as one string, and parted there. No word has a backslash, so every `\n` was a line feed.
    spellings = msgspec.json.encode(str(text.data, "utf-8", "ignore").lower())
    return Column(Texts.of_lines(spellings.replace(b"\\n", b'"\n"')), lines)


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
    lines = np.full((len(ranked), STRONGEST_TERMS), -1, np.int32)
    line_of, stems = np.full(len(vectors.terms), -1, np.int32), np.empty(STRONGEST_TERMS, np.uint64)
    return text[: _write_terms(tokens, vectors, ranked, text, lines, line_of, stems)], lines


@lean_kernel
def _write_terms(
    tokens: Tokens, vectors: Vectors, ranked: Array, text: Array, lines: Array, line_of: Array, stems: Array
) -> int:
    size = line = 0
    for pair in range(len(ranked)):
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

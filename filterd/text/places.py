"""From tokens to their places in the text, counted in characters."""

import numpy as np

from filterd.core.kernel import Array
from filterd.text.tokens import Tokens

MOST_HIGHLIGHTS = 100_000
"""Places that are looked for, for each signal in one document."""

_SLICE_BYTES = 1 << 20


def character_spans(tokens: Tokens, stretches: Array) -> Array:
    """For rows of a first and a last token, return rows of their segment, and their start and end in its characters.

    >>> from filterd.text.tokens import tokenise_texts
    >>> character_spans(tokenise_texts(["Café au lait"]), np.array([[1, 2]])).tolist()
    [[1, 5, 12]]
    """
    firsts, lasts = stretches.T
    segments = np.searchsorted(tokens.bounds, firsts, side="right") - 1
    in_bytes = np.array([tokens.offsets[segments], tokens.starts[firsts], tokens.ends[lasts]], np.int64)
    origins, starts, ends = _characters_before(tokens.buffer, in_bytes)
    return np.column_stack([segments, starts - origins, ends - origins])


def _characters_before(buffer: Array, places: Array) -> Array:
    counts = np.zeros_like(places)
    before = 0
    for start in range(0, int(places.max(initial=0)), _SLICE_BYTES):
        running = np.cumsum(buffer[start : start + _SLICE_BYTES] & 0xC0 != 0x80) + before
        inside = (start < places) & (places <= start + _SLICE_BYTES)
        counts[inside] = running[places[inside] - start - 1]
        before = running[-1]
    return counts


def as_written(tokens: Tokens, stretches: Array) -> tuple[list[str], Array]:
    """For rows of a first and a last token, return their distinct texts, single-spaced, and each row's place there."""
    firsts, lasts = stretches.T
    keys, places = np.unique(firsts << 32 | lasts, return_inverse=True)
    spans = zip(tokens.starts[keys >> 32].tolist(), tokens.ends[keys & 0xFFFFFFFF].tolist(), strict=True)
    text = tokens.buffer.data
    return [" ".join(str(text[start:end], "utf-8").split()) for start, end in spans], places

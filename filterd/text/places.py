"""Where words stand among tokens, and where tokens stand in the text, counted in characters."""

import numpy as np

from filterd.core.kernel import Array, kernel, lean_kernel
from filterd.text.tokens import Tokens

MOST_HIGHLIGHTS = 100_000
"""Places that are looked for, for each signal in one document."""


def of_document(tokens: Tokens, document: int) -> Tokens:
    """Return one document of a batch as a batch of its own, which shares its buffer."""
    segments = slice(2 * document, 2 * document + 3)
    run = slice(*tokens.bounds[segments][::2].tolist())
    return Tokens(
        tokens.buffer, tokens.offsets[segments], tokens.bounds[segments] - run.start, *(one[run] for one in tokens[3:])
    )


def find_runs(keys: Array, ranges: Array, wanted: Array, runs: Array, most: int, breaks: Array | None = None) -> Array:
    """Look for each run of `wanted` in its range of `keys`; both are rows of a start and an end.

    Return, in order, rows of a run's number and its first and last key, for up to `most` places of each run. None
    goes on into a key that `breaks` marks.

    >>> find_runs(np.array([5, 6, 5, 6]), np.array([[1, 4]]), np.array([5, 6]), np.array([[0, 2]]), 9).tolist()
    [[0, 2, 3]]
    """
    return _list_runs(keys, np.zeros(len(keys), np.bool_) if breaks is None else breaks, ranges, wanted, runs, most)


@kernel
def _list_runs(keys: Array, breaks: Array, ranges: Array, wanted: Array, runs: Array, most: int) -> Array:
    found, count = np.empty((2 * len(runs), 3), np.int64), 0
    for run in range(len(runs)):
        start, size, limit = runs[run, 0], runs[run, 1] - runs[run, 0], count + most
        while count + min(most, ranges[run, 1] - ranges[run, 0]) > len(found):
            found = np.concatenate((found, found))
        for first in range(ranges[run, 0], ranges[run, 1] - size + 1 if size else 0):
            if keys[np.uint64(first)] != wanted[start]:
                continue
            shared = 1
            while shared < size and keys[first + shared] == wanted[start + shared] and not breaks[first + shared]:
                shared += 1
            if shared == size:
                found[count, 0], found[count, 1], found[count, 2] = run, first, first + size - 1
                count += 1
                if count == limit:
                    break
    return found[:count]


def character_spans(tokens: Tokens, stretches: Array) -> Array:
    """For rows of a first and a last token, return rows of their segment, and their start and end in its characters.

    >>> from filterd.text.tokens import tokenise_texts
    >>> character_spans(tokenise_texts(["Café au lait"]), np.array([[1, 2]])).tolist()
    [[1, 5, 12]]
    """
    spans = np.empty((len(stretches), 3), np.int64)
    edges = np.ascontiguousarray(stretches, np.int64).ravel()
    _count_characters(tokens, edges, (2 * edges + np.arange(len(edges)) % 2).argsort(), spans)
    return spans


@lean_kernel
def _count_characters(tokens: Tokens, edges: Array, order: Array, spans: Array) -> None:
    """`edges` are first and last tokens by turns, and `order` sorts them as they stand in the text."""
    segment, at, characters = 0, tokens.offsets[0], 0
    for edge in order:
        token = edges[edge]
        while token >= tokens.bounds[segment + 1]:
            segment, at, characters = segment + 1, tokens.offsets[segment + 1], 0
        end = np.int64(tokens.ends[token] if edge % 2 else tokens.starts[token])
        for place in range(at, end):
            characters += tokens.buffer[np.uint64(place)] & 0xC0 != 0x80
        at, spans[edge // 2, 1 + edge % 2] = end, characters
        if edge % 2 == 0:
            spans[edge // 2, 0] = segment


def as_written(tokens: Tokens, stretches: Array) -> tuple[list[str], Array]:
    """For rows of a first and a last token, return their distinct texts, single-spaced, and each row's place there."""
    firsts, lasts = stretches.T
    keys, places = np.unique(firsts << 32 | lasts, return_inverse=True)
    spans = zip(tokens.starts[keys >> 32].tolist(), tokens.ends[keys & 0xFFFFFFFF].tolist(), strict=True)
    text = tokens.buffer.data
    return [" ".join(str(text[start:end], "utf-8").split()) for start, end in spans], places

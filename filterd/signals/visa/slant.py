"""How near a document's Slant sentence vector is to a profile's nearest prototype."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array, kernel
from filterd.core.packing import packed
from filterd.model.arrays import SLANT_SIZE
from filterd.text.tokens import SENTENCE_START, Tokens

_LEADING = 4  # coefficients that hold most of the energy


class SlantTable(NamedTuple):
    vectors: Array  # float32, a row for each prototype
    prototype_bounds: Array  # by profile


@cache
def slant_matrix(size: int = SLANT_SIZE) -> Array:
    """Return the orthonormal Slant matrix by Pratt's recursion, its rows ordered by their number of sign changes.

    >>> (slant_matrix(4)[1] * 20**0.5).round().tolist()
    [3.0, 1.0, -1.0, -3.0]
    """
    if size == 2:
        return np.array([[1, 1], [1, -1]]) / np.sqrt(2.0)  # type: ignore[no-any-return]
    half = slant_matrix(size // 2)
    sums, differences = np.hstack([half, half]), np.hstack([half, -half])
    a = np.sqrt(3 * size**2 / (4 * (size**2 - 1)))
    b = np.sqrt(1 - a**2)
    # Rotating the step and the sawtooth into each other makes the straight, slanted row.
    differences[0], sums[1] = a * differences[0] + b * sums[1], a * sums[1] - b * differences[0]
    rows = np.vstack([sums, differences]) / np.sqrt(2)
    sign_changes = (np.diff(np.sign(rows)) != 0).sum(axis=1)
    return rows[np.argsort(sign_changes, kind="stable")]  # type: ignore[no-any-return]


def slant_vectors(tokens: Tokens, bins: Array) -> Array:
    """Return each document's unit vector, or zeros for an empty one."""
    return _slant_vectors(tokens, bins, np.ascontiguousarray(slant_matrix().T))


def build_table(prototypes: Sequence[Sequence[bytes]]) -> SlantTable:
    vectors, bounds = packed([b"".join(vectors) for vectors in prototypes], "<f4")
    return SlantTable(vectors.reshape(-1, SLANT_SIZE), bounds // SLANT_SIZE)


@kernel
def _slant_vectors(tokens: Tokens, bins: Array, columns: Array) -> Array:
    vectors = np.zeros((len(tokens.bounds) // 2, SLANT_SIZE), np.float32)
    sums, vector = np.empty(SLANT_SIZE + 1, np.int64), np.empty(SLANT_SIZE)
    for document in range(len(vectors)):
        # The transform is linear, so the sentences are summed first and transformed once.
        sums[:] = vector[:] = place = 0
        for token in range(np.uint64(tokens.bounds[2 * document]), np.uint64(tokens.bounds[2 * document + 2])):
            place = 0 if tokens.flags[token] & SENTENCE_START else min(place + 1, SLANT_SIZE)
            sums[np.uint64(place)] += bins[token] + 1  # bins count from 1 here, as 0 pads a short sentence
        square = 0.0
        for place in range(SLANT_SIZE):
            square += float(sums[place]) ** 2
            for row in range(SLANT_SIZE):
                vector[row] += sums[place] * columns[place, row]
        for row in range(SLANT_SIZE):
            vectors[document, row] = vector[row] / max(np.sqrt(square), 1.0)
    return vectors


@kernel
def nearest(table: SlantTable, vectors: Array, documents: Array, profiles: Array) -> tuple[Array, Array]:
    """For each pair, return the best cosine and the prototype that has it (-1 if there is none)."""
    cosines, prototypes = np.zeros(len(documents)), np.full(len(documents), -1, np.int64)
    for at, profile in enumerate(profiles):
        document = documents[at]
        if vectors[document, 0] == 0:
            continue
        least = 2.0
        for prototype in range(table.prototype_bounds[profile], table.prototype_bounds[profile + 1]):
            square = 0.0
            for row in range(SLANT_SIZE):
                square += np.float64(vectors[document, row] - table.vectors[prototype, row]) ** 2
                if row == _LEADING - 1 and square >= least:  # a part of the distance bounds the whole from below
                    break
            if square < least:
                least, prototypes[at] = square, prototype
        cosines[at] = 1 - least / 2
    return cosines, prototypes

"""Which of a profile's prototypes is nearest to a document, by the terms that score it.

Likeness is the cosine in which each term counts as much as the profile weighs it in favour:
`Σ weight · document · prototype / sqrt(Σ weight · prototype²)`, less the document's own length, which all share.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from filterd.core.columns import Column, objects
from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, inlined, lean_kernel
from filterd.core.packing import bounds_of, packed
from filterd.model.arrays import TERM_CELL
from filterd.model.schema import Scoring
from filterd.signals.terms.vectors import Vectors, weights_of

TERMS_A_PROTOTYPE = 48  # its strongest; set by judgement, to bound time and the model's size

_HASH_SHIFT = np.uint64(48)
_STEP = 2.0**-12


def prototype_terms(scoring: Scoring, vectors: Vectors) -> list[bytes]:
    """Return the cells of each of the documents, as a prototype of this profile."""
    weights, found = np.maximum(weights_of(vectors.terms, scoring.terms, scoring.weights), 0), []
    for start, end in pairwise(vectors.bounds.tolist()):
        squares = weights[start:end] * vectors.values[start:end] ** 2
        kept = np.argsort(-squares, kind="stable")[: min(TERMS_A_PROTOTYPE, np.count_nonzero(squares))]
        cells = np.empty(len(kept), TERM_CELL)
        cells["hash"] = vectors.terms[start + kept] >> _HASH_SHIFT
        shares = squares[kept] / vectors.values[start + kept] / np.sqrt(squares[kept].sum())
        cells["weight"] = np.clip(np.rint(shares / _STEP), 1, 0xFFFF)
        found.append(cells.tobytes())
    return found


class NearestPrototypes:
    def __init__(self, scorings: Sequence[Scoring]) -> None:
        self._cells, self._cell_bounds = packed(
            [one for scoring in scorings for one in scoring.prototype_terms or ()], TERM_CELL
        )
        self._bounds = bounds_of(len(scoring.prototypes) for scoring in scorings)
        self._ids = objects(one.id for scoring in scorings for one in scoring.prototypes)

    def ids(self, vectors: Vectors, documents: Array, profiles: Array) -> Column:
        """For pairs ordered by document, name the nearest prototype, unless none shares a term that counts."""
        nearest, values = np.full(len(documents), -1, np.int64), np.zeros(0x10000, np.float32)
        _find_nearest(self._cells, self._cell_bounds, self._bounds, vectors, documents, profiles, values, nearest)
        return Column.of(self._ids, nearest)


@lean_kernel
def _find_nearest(
    cells: Array,
    cell_bounds: Array,
    bounds: Array,
    vectors: Vectors,
    documents: Array,
    profiles: Array,
    values: Array,
    nearest: Array,
) -> None:
    """`values` holds one document's terms at a time, by their hashes."""
    first = end = 0
    for pair, profile in enumerate(profiles):
        coming, later = profiles[min(pair + 2, len(profiles) - 1)], profiles[min(pair + 4, len(profiles) - 1)]
        prefetch(cell_bounds, bounds[later])
        for cell in range(cell_bounds[bounds[coming]], cell_bounds[bounds[coming + 1]], 16):
            prefetch(cells, cell)
        if bounds[profile] == bounds[profile + 1]:
            continue
        if (vectors.bounds[documents[pair]], vectors.bounds[documents[pair] + 1]) != (first, end):
            for at in range(np.uint64(first), np.uint64(end)):
                values[vectors.terms[at] >> _HASH_SHIFT] = 0
            first, end = vectors.bounds[documents[pair]], vectors.bounds[documents[pair] + 1]
            for at in range(np.uint64(first), np.uint64(end)):
                values[vectors.terms[at] >> _HASH_SHIFT] = vectors.values[at]
        best = np.float32(0)
        for one in range(bounds[profile], bounds[profile + 1], 2):
            likeness, other = _likenesses(cells, cell_bounds, one, min(one + 2, bounds[profile + 1]), values)
            if likeness > best:
                best, nearest[pair] = likeness, one
            if other > best:
                best, nearest[pair] = other, one + 1


@inlined
def _likenesses(cells: Array, cell_bounds: Array, first: int, end: int, values: Array) -> tuple[Any, Any]:
    """Sum two prototypes, or one and a 0, side by side: each addition has to wait for the one before."""
    start, middle, stop = np.uint64(cell_bounds[first]), np.uint64(cell_bounds[first + 1]), np.uint64(cell_bounds[end])
    likeness = other = np.float32(0)
    shared = min(middle - start, stop - middle)
    for step in range(shared):
        likeness += values[cells[start + step].hash] * np.float32(cells[start + step].weight)
        other += values[cells[middle + step].hash] * np.float32(cells[middle + step].weight)
    for cell in range(start + shared, middle):
        likeness += values[cells[cell].hash] * np.float32(cells[cell].weight)
    for cell in range(middle + shared, stop):
        other += values[cells[cell].hash] * np.float32(cells[cell].weight)
    return likeness, other

"""How near a document's histogram of word bins is to a profile's nearest prototype.

Histograms have unit length, so the cosine, `1 - distance² / 2`, ranks as Visa's Euclidean distance does.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, inlined, kernel, lean_kernel
from filterd.core.packing import bounds_of, packed
from filterd.model.arrays import CELL
from filterd.text.tokens import Tokens


class HistogramTable(NamedTuple):
    cells: Array  # CELL
    cell_bounds: Array  # by prototype
    lengths: Array  # by prototype
    prototype_bounds: Array  # by profile


def histograms(tokens: Tokens, bins: Array) -> list[bytes]:
    """Return each document's histogram as the cells that are not empty."""
    found = []
    for start, end in pairwise(tokens.bounds[::2].tolist()):
        used, counts = np.unique(bins[start:end], return_counts=True)
        cells = np.empty(len(used), CELL)
        cells["bin"] = used
        cells["count"] = counts // (counts.max(initial=0) // 0x10000 + 1)
        found.append(cells.tobytes())
    return found


def build_table(prototypes: Sequence[Sequence[bytes]]) -> HistogramTable:
    cells, bounds = packed([cells for of_profile in prototypes for cells in of_profile], CELL)
    return HistogramTable(cells, bounds, _lengths(cells, bounds), bounds_of(map(len, prototypes)))


@kernel
def _lengths(cells: Array, bounds: Array) -> Array:
    squares = np.zeros(len(bounds) - 1)
    for prototype in range(len(squares)):
        for cell in range(bounds[prototype], bounds[prototype + 1]):
            squares[prototype] += np.int64(cells[cell].count) ** 2
    lengths: Array = np.sqrt(np.maximum(squares, 1))
    return lengths


@inlined
def _prefetch_cells(table: HistogramTable, profile: int) -> None:
    first = table.cell_bounds[table.prototype_bounds[profile]]
    for cell in range(first, min(table.cell_bounds[table.prototype_bounds[profile + 1]], first + 256), 16):
        prefetch(table.cells, cell)


def nearest(
    table: HistogramTable, tokens: Tokens, bins: Array, documents: Array, profiles: Array
) -> tuple[Array, Array]:
    """For pairs ordered by document, return the best cosine and the prototype that has it (-1 if there is none)."""
    cosines, prototypes = np.zeros(len(documents)), np.full(len(documents), -1, np.int64)
    counts = np.zeros(0x10000, np.int32)  # room for any bin that a file could name
    _find_nearest(table, tokens, bins, documents, profiles, counts, cosines, prototypes)
    return cosines, prototypes


@lean_kernel
def _find_nearest(
    table: HistogramTable,
    tokens: Tokens,
    bins: Array,
    documents: Array,
    profiles: Array,
    counts: Array,
    cosines: Array,
    prototypes: Array,
) -> None:
    words = bins[:0]
    counted, length = -1, 1.0
    for at, profile in enumerate(profiles):
        _prefetch_cells(table, profiles[min(at + 3, len(profiles) - 1)])
        if documents[at] != counted:
            counted = documents[at]
            for word in words:
                counts[word] = 0
            words = bins[tokens.bounds[2 * counted] : tokens.bounds[2 * counted + 2]]
            square = 0
            for word in words:
                square += 2 * counts[word] + 1
                counts[word] += 1
            length = np.sqrt(max(square, 1))
        for prototype in range(table.prototype_bounds[profile], table.prototype_bounds[profile + 1]):
            product = np.int64(0)
            for cell in range(np.uint64(table.cell_bounds[prototype]), np.uint64(table.cell_bounds[prototype + 1])):
                product += np.int64(counts[table.cells[cell].bin]) * np.int64(table.cells[cell].count)
            cosine = min(product / (length * table.lengths[prototype]), 1.0)
            if cosine > cosines[at] or prototypes[at] < 0:
                cosines[at], prototypes[at] = cosine, prototype

"""Document vectors as a sparse matrix over a chosen vocabulary, for the solvers.

The solvers' kernels cannot take a scipy matrix, so `Matrix` is plain arrays. scipy.sparse gives the same bits as the
arithmetic kernels here but takes longer, partly in wrapping those arrays anew for each call, and partly for the reason
that each function gives.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.hash_table import ABSENT, HashTable, find, find_all, table_of
from filterd.core.intrinsics import prefetch
from filterd.core.kernel import Array, lean_kernel
from filterd.core.packing import bounds_of
from filterd.signals.terms.vectors import Vectors

_AHEAD = 16  # rows whose memory is asked for before it is needed


class Vocabulary(NamedTuple):
    """Distinct terms, numbered in order of first appearance."""

    terms: Array
    counts: Array  # how often each was listed: its document frequency, when the list came from vectors
    table: HashTable


class Matrix(NamedTuple):
    """Compressed sparse rows (CSR)."""

    bounds: Array  # int64
    columns: Array  # uint32
    values: Array  # float32


def vocabulary_of(terms: Array) -> Vocabulary:
    return numbered(terms)[0]


def quick_vocabulary_of(terms: Array) -> Vocabulary:
    """Spend memory on an emptier table, for many look-ups."""
    return numbered(terms, slots_a_term=8)[0]


def numbered(terms: Array, slots_a_term: int = 3) -> tuple[Vocabulary, Array]:
    """Return the vocabulary of a list of terms, and the number of each in it."""
    table, numbers = table_of(terms, slots_a_term)
    return Vocabulary(table.keys[:-1], np.bincount(numbers), table), numbers.view(np.uint32)


def numbers_in(vocabulary: Vocabulary, terms: Array) -> Array:
    """Return each term's number, or -1."""
    return find_all(vocabulary.table, terms)


def counts_in(vocabulary: Vocabulary, terms: Array) -> Array:
    """Return each term's count, or 0 for one that the vocabulary lacks."""
    counts = numbers_in(vocabulary, terms) + 1
    known = np.flatnonzero(counts)
    counts[known] = vocabulary.counts[counts[known] - 1]
    return counts


def project(vectors: Vectors, documents: Array, vocabulary: Vocabulary, pivot: float) -> Matrix:
    """Return some documents' rows, normalised as the `terms` signal does, without the terms outside the vocabulary."""
    room = 1 + int(np.diff(vectors.bounds)[documents].sum())
    rows = Matrix(np.zeros(len(documents) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32))
    _project(vectors, documents, vocabulary.table, pivot, rows)
    return Matrix(rows.bounds, rows.columns[: rows.bounds[-1]], rows.values[: rows.bounds[-1]])


def own_rows(vectors: Vectors, pivot: float) -> tuple[Vocabulary, Matrix]:
    """Return the vectors' own vocabulary, and what `project` makes of them all with it."""
    vocabulary, numbers = numbered(vectors.terms)
    with np.errstate(divide="ignore"):  # an empty document has no values to scale
        scales = 1 / np.sqrt(vectors.squared_norms.astype(np.float64) + pivot)
    values = vectors.values * scales.repeat(np.diff(vectors.bounds))
    return vocabulary, Matrix(vectors.bounds, numbers, values.astype(np.float32))


def take(vectors: Vectors, documents: Array) -> Vectors:
    """The result may share memory with `vectors`."""
    sizes = np.diff(vectors.bounds)[documents]
    bounds = np.r_[0, np.cumsum(sizes)]
    starts = vectors.bounds[documents] - bounds[:-1]
    if len(starts) and (starts == starts[0]).all():  # they lie end to end, and need no copying
        places: slice | Array = slice(starts[0], starts[0] + bounds[-1])
    else:
        places = np.repeat(starts, sizes) + np.arange(bounds[-1])
    return Vectors(
        bounds, vectors.terms[places], vectors.values[places], vectors.tokens[places], vectors.squared_norms[documents]
    )


def join(parts: Sequence[Vectors]) -> Vectors:
    starts = bounds_of(len(part.terms) for part in parts)
    sizes = [len(part.squared_norms) for part in parts]
    ends = np.concatenate([part.bounds[1:] for part in parts]) + np.repeat(starts[:-1], sizes)
    _, *columns = zip(*parts, strict=True)
    return Vectors(np.r_[0, ends], *map(np.concatenate, columns))


def stack(upper: Matrix, lower: Matrix) -> Matrix:
    return Matrix(
        np.r_[upper.bounds, lower.bounds[1:] + upper.bounds[-1]],
        np.concatenate((upper.columns, lower.columns)),
        np.concatenate((upper.values, lower.values)),
    )


def as_scipy(matrix: Matrix, width: int) -> Any:
    from scipy import sparse

    return sparse.csr_array((matrix.values, matrix.columns, matrix.bounds), (len(matrix.bounds) - 1, width))


def beside(left: Any, right: Array) -> Matrix:
    """Join a scipy matrix and a dense one of as many rows."""
    from scipy import sparse

    return _from_scipy(sparse.hstack([left, sparse.csr_array(right)], format="csr"))


def transpose(matrix: Matrix, width: int) -> Matrix:
    from scipy import sparse

    # Unlike csr_array, csr_matrix keeps 32-bit indices where they fit, which spares converting them there and back.
    arrays = matrix.values, matrix.columns.view(np.int32), matrix.bounds
    return _from_scipy(sparse.csr_matrix(arrays, (len(matrix.bounds) - 1, width)).T.tocsr())


def _from_scipy(rows: Any) -> Matrix:
    return Matrix(rows.indptr.astype(np.int64), rows.indices.astype(np.uint32), np.asarray(rows.data, np.float32))


def squared(matrix: Matrix) -> Matrix:
    return matrix._replace(values=matrix.values**2)


def times(matrix: Matrix, weights: Array) -> Array:
    """Return each row's product with a vector. scipy would first copy all the values to float64."""
    products = np.empty(len(matrix.bounds) - 1)
    _times(matrix, weights, products)
    return products


def column_sums(matrix: Matrix, row_weights: Array, width: int, counted: bool) -> Array:
    """Return the weighted sum of the rows. If `counted`, every value is taken as 1.

    Most weights are usually 0. scipy would read those rows too, and would need a second matrix of ones.
    """
    return combine_rows(matrix, np.arange(len(row_weights)), row_weights, width, counted)


def combine_rows(matrix: Matrix, rows: Array, row_weights: Array, width: int, counted: bool = False) -> Array:
    """Return the weighted sum of a few rows. A negative row number is passed over. scipy would copy the rows first."""
    sums, used = np.zeros(width), np.flatnonzero((rows >= 0) & (row_weights != 0))
    rows = rows[used]
    _add_rows(matrix, matrix.bounds[rows], matrix.bounds[rows + 1], row_weights[used], counted, sums)
    return sums


@lean_kernel
def _project(vectors: Vectors, documents: Array, table: HashTable, pivot: float, rows: Matrix) -> None:
    size = np.uint64(0)
    for row, document in enumerate(documents):
        scale = 1 / np.sqrt(vectors.squared_norms[document] + pivot)
        for at in range(np.uint64(vectors.bounds[document]), np.uint64(vectors.bounds[document + 1])):
            column = find(table, vectors.terms[at])
            rows.columns[size], rows.values[size] = column, vectors.values[at] * scale
            size += np.uint64(column != ABSENT)
        rows.bounds[row + 1] = size


@lean_kernel
def _times(matrix: Matrix, weights: Array, products: Array) -> None:
    for row in range(len(products)):
        product = 0.0
        for at in range(np.uint64(matrix.bounds[row]), np.uint64(matrix.bounds[row + 1])):
            product += matrix.values[at] * weights[matrix.columns[at]]
        products[row] = product


@lean_kernel
def _add_rows(matrix: Matrix, starts: Array, ends: Array, weights: Array, counted: bool, sums: Array) -> None:
    for row, weight in enumerate(weights):
        coming = starts[min(row + _AHEAD, len(starts) - 1)]
        prefetch(matrix.columns, coming)
        prefetch(matrix.values, coming)
        for at in range(np.uint64(starts[row]), np.uint64(ends[row])):
            sums[matrix.columns[at]] += weight if counted else weight * matrix.values[at]

"""Document vectors as a sparse matrix over a chosen vocabulary, for the solvers.

The solvers' kernels cannot take a scipy matrix, so `Matrix` is plain arrays. scipy.sparse gives the same bits as the
arithmetic kernels here but takes longer, partly in wrapping those arrays anew for each call, and partly for the reason
that each kernel gives.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from filterd.core.kernel import Array, inlined, kernel
from filterd.core.packing import bounds_of
from filterd.signals.terms.vectors import Vectors


class Vocabulary(NamedTuple):
    """Distinct terms, numbered in order of first appearance."""

    terms: Array
    counts: Array  # how often each was listed: its document frequency, when the list came from vectors
    table: Array  # int32, open addressing: a term's number, or -1
    shift: np.uint64


class Matrix(NamedTuple):
    """Compressed sparse rows (CSR)."""

    bounds: Array  # int64
    columns: Array  # uint32
    values: Array  # float32


def vocabulary_of(terms: Array) -> Vocabulary:
    bits = (2 * len(terms) + 512).bit_length()
    room = Vocabulary(
        np.zeros(len(terms) + 1, np.uint64),
        np.zeros(len(terms), np.int64),
        np.full(2**bits, -1, np.int32),
        np.uint64(64 - bits),
    )
    size = _number(room, np.array(terms))
    return room._replace(terms=room.terms[:size].copy(), counts=room.counts[:size].copy())


def take(vectors: Vectors, documents: Array) -> Vectors:
    sizes = np.diff(vectors.bounds)[documents]
    bounds = np.r_[0, np.cumsum(sizes)]
    places = np.repeat(vectors.bounds[documents] - bounds[:-1], sizes) + np.arange(bounds[-1])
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


@inlined
def _slot_of(vocabulary: Vocabulary, term: np.uint64) -> np.uint64:
    slot = term >> vocabulary.shift
    while vocabulary.table[slot] >= 0 and vocabulary.terms[np.uint64(vocabulary.table[slot])] != term:
        slot = slot + np.uint64(1) & np.uint64(len(vocabulary.table) - 1)
    return slot


@kernel
def _number(vocabulary: Vocabulary, terms: Array) -> int:
    size = 0
    for term in terms:
        slot = _slot_of(vocabulary, term)
        if vocabulary.table[slot] < 0:
            vocabulary.table[slot], vocabulary.terms[size] = size, term
            size += 1
        vocabulary.counts[vocabulary.table[slot]] += 1
    return size


@kernel
def numbers_in(vocabulary: Vocabulary, terms: Array) -> Array:
    """Return each term's number, or -1."""
    numbers = np.empty(len(terms), np.int64)
    for at, term in enumerate(terms):
        numbers[at] = vocabulary.table[_slot_of(vocabulary, term)]
    return numbers


@kernel
def counts_in(vocabulary: Vocabulary, terms: Array) -> Array:
    """Return each term's count, or 0 for one that the vocabulary lacks."""
    counts = numbers_in(vocabulary, terms)
    for at, number in enumerate(counts):
        counts[at] = vocabulary.counts[number] if number >= 0 else 0
    return counts


@kernel
def project(vectors: Vectors, documents: Array, vocabulary: Vocabulary, pivot: float) -> Matrix:
    """Return some documents' rows, normalised as the `terms` signal does, without the terms outside the vocabulary."""
    room = 1
    for document in documents:
        room += vectors.bounds[document + 1] - vectors.bounds[document]
    bounds, columns, values = (
        np.zeros(len(documents) + 1, np.int64),
        np.empty(room, np.uint32),
        np.empty(room, np.float32),
    )
    size = np.uint64(0)
    for row, document in enumerate(documents):
        scale = 1 / np.sqrt(vectors.squared_norms[document] + pivot)
        for at in range(np.uint64(vectors.bounds[document]), np.uint64(vectors.bounds[document + 1])):
            number = vocabulary.table[_slot_of(vocabulary, vectors.terms[at])]
            columns[size], values[size] = number, vectors.values[at] * scale
            size += np.uint64(number >= 0)
        bounds[row + 1] = size
    return Matrix(bounds, columns[:size], values[:size])


@kernel
def times(matrix: Matrix, weights: Array) -> Array:
    """Return each row's product with a vector. scipy would first copy all the values to float64."""
    products = np.empty(len(matrix.bounds) - 1)
    for row in range(len(products)):
        product = 0.0
        for at in range(np.uint64(matrix.bounds[row]), np.uint64(matrix.bounds[row + 1])):
            product += matrix.values[at] * weights[matrix.columns[at]]
        products[row] = product
    return products


@kernel
def column_sums(matrix: Matrix, row_weights: Array, width: int, counted: bool) -> Array:
    """Return the weighted sum of the rows. If `counted`, every value is taken as 1.

    Most weights are usually 0. scipy would read those rows too, and would need a second matrix of ones.
    """
    sums = np.zeros(width)
    for row, weight in enumerate(row_weights):
        if weight != 0:
            for at in range(np.uint64(matrix.bounds[row]), np.uint64(matrix.bounds[row + 1])):
                sums[matrix.columns[at]] += weight if counted else weight * matrix.values[at]
    return sums


@kernel
def combine_rows(matrix: Matrix, rows: Array, row_weights: Array, width: int) -> Array:
    """Return the weighted sum of a few rows. A row number of -1 is passed over. scipy would copy the rows first."""
    sums = np.zeros(width)
    for place, row in enumerate(rows):
        if row >= 0:
            for at in range(np.uint64(matrix.bounds[row]), np.uint64(matrix.bounds[row + 1])):
                sums[matrix.columns[at]] += row_weights[place] * matrix.values[at]
    return sums

"""The products of all pairs of a sparse matrix's rows.

Nearly all the work is in the few columns that many rows have. scipy follows their entries one by one, and twice. Here
they are spread out to full length, and added with vector instructions.
"""

import numpy as np

from filterd.core.kernel import Array, lean_kernel
from filterd.learning.solvers.matrix import Matrix, transpose

_FULL_SHARE = 12  # adding a full column costs as much as the entries of one row in so many


def gram_matrix(rows: Matrix, width: int) -> Array:
    """Return `rows @ rows.T` in float32. Each sum runs in its row's order, whichever columns are full."""
    count, columns = len(rows.bounds) - 1, transpose(rows, width)
    sizes = np.diff(columns.bounds)
    is_full = sizes > max(count // _FULL_SHARE, 1)
    places = np.where(is_full, np.cumsum(is_full) - 1, -1)
    full, entries = np.zeros((is_full.sum(), count), np.float32), is_full.repeat(sizes)
    full[places.repeat(sizes)[entries], columns.columns[entries]] = columns.values[entries]
    products = np.zeros((count, count), np.float32)
    _multiply(rows, columns, places, full, products)
    return products


@lean_kernel
def _multiply(rows: Matrix, columns: Matrix, places: Array, full: Array, products: Array) -> None:
    for row in range(len(products)):
        sums = products[row]
        for at in range(rows.bounds[row], rows.bounds[row + 1]):
            column, value = rows.columns[at], rows.values[at]
            if places[column] >= 0:
                values = full[places[column]]
                for other in range(np.uint64(len(sums))):
                    sums[other] += value * values[other]
            else:
                for entry in range(np.uint64(columns.bounds[column]), np.uint64(columns.bounds[column + 1])):
                    sums[columns.columns[entry]] += value * columns.values[entry]

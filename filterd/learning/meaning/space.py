"""Documents as points among the term vectors, and directions there as term weights.

Feedback runs this on every replica, so its sums avoid BLAS, which rounds differently from CPU to CPU.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from filterd.core.kernel import Array, kernel
from filterd.core.memo import Memo
from filterd.core.records import Document
from filterd.learning.background import Background
from filterd.learning.solvers import matrix
from filterd.model.schema import TermVectors
from filterd.signals.terms.vectors import Vectors

_REMEMBERED_BYTES = 16 << 20


class SemanticSpace:
    """Its size is 0 for a model with no term vectors, and everything then comes out empty or 0."""

    def __init__(self, stored: TermVectors, background: Background) -> None:
        self.size, self.terms = stored.size, stored.terms
        self._table = stored.vectors.astype(np.float32).reshape(len(self.terms), self.size)
        self._vocabulary = matrix.quick_vocabulary_of(self.terms)
        self._background = background
        self._points = Memo[tuple[float, str, str], bytes](_REMEMBERED_BYTES)

    def points(self, vectors: Vectors, pivot: float) -> Array:
        """Return where each document lies from the background's mean."""
        rows = matrix.project(vectors, np.arange(len(vectors.squared_norms)), self._vocabulary, pivot)
        points: Array = _times_table(rows, self._table) - self.mean
        return points

    def points_of(self, documents: Sequence[Document], pivot: float) -> Array:
        """Return the `points` of these documents' vectors."""

        def made(keys: list[tuple[float, str, str]]) -> list[bytes]:
            vectors = self._background.vectors_of([Document("", title, text) for _, title, text in keys])
            return [point.tobytes() for point in self.points(vectors, pivot)]

        points = self._points.get([(pivot, document.title, document.text) for document in documents], made)
        return np.frombuffer(bytearray().join(points), np.float32).reshape(len(documents), self.size)

    def term_weights(self, direction: Array) -> Array:
        """Return a weight for each of `terms`, which scores a document by how far it lies in this direction."""
        return along(self._table, direction)

    @cached_property
    def mean(self) -> Array:
        mean: Array = np.einsum("t,ts->s", self._background.means(self.terms).astype(np.float32), self._table)
        return mean

    @cached_property
    def background_points(self) -> Array:
        return self.points(self._background.batch.vectors, self._background.pivot)


def along(points: Array, direction: Array) -> Array:
    products: Array = np.einsum("ps,s->p", points, direction.astype(np.float32)).astype(np.float64)
    return products


@kernel
def _times_table(rows: matrix.Matrix, table: Array) -> Array:
    points = np.zeros((len(rows.bounds) - 1, table.shape[1]), np.float32)
    for row in range(len(points)):
        for at in range(rows.bounds[row], rows.bounds[row + 1]):
            column, value = rows.columns[at], rows.values[at]
            for part in range(np.uint64(table.shape[1])):
                points[row, part] += value * table[column, part]
    return points

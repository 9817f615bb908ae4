"""Many profiles' small arrays, laid end to end for a kernel."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from filterd.core.kernel import Array


def bounds_of(sizes: Iterable[int]) -> Array:
    """Return where each part starts, and where the last ends.

    >>> bounds_of([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    return np.concatenate(([0], np.cumsum(np.fromiter(sizes, np.int64))))


def packed(parts: Sequence[bytes], dtype: DTypeLike) -> tuple[Array, Array]:
    """Return the parts as one array, and their bounds in it."""
    return np.frombuffer(b"".join(parts), dtype), bounds_of(map(len, parts)) // np.dtype(dtype).itemsize

"""How kernels are compiled: cached on disk, and without fastmath, because replicas must agree to the last bit."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function over flat arrays."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def lean_kernel(function: _Function) -> _Function:
    """Compile a function that neither allocates nor returns arrays.

    It counts no references, which otherwise costs two atomic operations per array on every inner call.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inlined(function: _Function) -> _Function:
    """Compile a small step of an inner loop into the kernels that call it."""
    return cast(_Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))

"""numba's cache of compiled kernels, tied to the code.

numba looks only at a kernel's own file, although the kernels and constants that it imports are compiled into it. Here
a cached file's name holds a digest of the kernel's module and of all that it imports from its package.

This module alone overrides private parts of numba. Its public way, a cache locator, would apply to every user of numba
in the process.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, config
from numba.core.runtime import rtsys

from filterd.core.code_digest import code_digest


def cached(dispatcher: Any) -> Any:
    """In place of `njit(cache=True)`."""
    dispatcher._cache = _KernelCache(dispatcher.py_func)
    return dispatcher


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._prefix = f"{function.__module__}.{function.__name__}-"
        self._digest = code_digest(function.__module__)
        build = "checked" if config.BOUNDSCHECK else "unchecked"
        name = f"{self._prefix}{self._digest}-{build}.{sys.implementation.cache_tag}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, self._digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, which makes a command start a fifth later."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save, and delete what was compiled from other code."""
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{self._prefix}*.nb[ic]"):
            if self._digest not in path.name:
                with suppress(OSError):  # another process was quicker, or another user owns it
                    path.unlink()

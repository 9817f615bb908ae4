"""numba's cache of compiled kernels, tied to the code.

numba looks only at a kernel's own file, although the kernels and constants that it imports are compiled into it. Here
a cached file's name holds a digest of the kernel's module and of all that it imports from its package.
"""

import ast
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from numba.core import caching, config

# Parsing only these statements, and not whole modules, keeps start-up quick. The linter forbids relative imports.
_IMPORT = re.compile(rb"^ *((?:from [\w.]+ import (?:\([^)]*\)|[\w, ]+)|import [\w., ]+)) *(?:#.*)?\r?$", re.MULTILINE)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._prefix = f"{function.__module__}.{function.__name__}-"
        self._digest = code_digest(function.__module__)
        build = "checked" if config.BOUNDSCHECK else "unchecked"
        name = f"{self._prefix}{self._digest}-{build}.{sys.implementation.cache_tag}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, self._digest)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Save, and delete what was compiled from other code."""
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{self._prefix}*.nb[ic]"):
            if self._digest not in path.name:
                with suppress(OSError):  # another process was quicker, or another user owns it
                    path.unlink()


@cache
def code_digest(module: str) -> str:
    return xxhash.xxh3_64_hexdigest(repr(sorted((name, _read(name)[0]) for name in dependencies(module))).encode())


def dependencies(module: str) -> set[str]:
    """The module, and those of its package that it imports directly or indirectly."""
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _read(name)[1]
    return found


@cache
def _read(module: str) -> tuple[int, list[str]]:
    """A hash of a module's source, and the modules that it imports from its package."""
    path = _source_file(module)
    assert path is not None
    source = path.read_bytes()
    package = module.partition(".")[0]
    names = []
    for statement in _IMPORT.findall(source):
        if package.encode() in statement:
            match ast.parse(statement).body[0]:
                case ast.ImportFrom(module=str(parent), names=aliases):
                    names += [parent, *(f"{parent}.{alias.name}" for alias in aliases)]
                case ast.Import(names=aliases):
                    names += [alias.name for alias in aliases]
    imported = [name for name in names if name.partition(".")[0] == package and _source_file(name)]
    return xxhash.xxh3_64_intdigest(source), imported


@cache
def _source_file(name: str) -> Path | None:
    """Find a module without importing it. None if the name is that of something inside a module."""
    parent, _, last = name.rpartition(".")
    if not parent:
        return Path(inspect.getfile(sys.modules[name]))
    package = _source_file(parent)
    if package is None or package.name != "__init__.py":
        return None
    return next(filter(Path.is_file, (package.parent / f"{last}.py", package.parent / last / "__init__.py")), None)

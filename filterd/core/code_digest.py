"""A digest of the source that a module's behaviour depends on, to tell when a stored result is out of date."""

import ast
import inspect
import re
import sys
from functools import cache
from pathlib import Path

import xxhash

# Parsing only these statements, and not whole modules, keeps start-up quick. The linter forbids relative imports.
_IMPORT = re.compile(rb"^ *((?:from [\w.]+ import (?:\([^)]*\)|[\w, ]+)|import [\w., ]+)) *(?:#.*)?\r?$", re.MULTILINE)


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

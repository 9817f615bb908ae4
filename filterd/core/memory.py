"""Giving freed memory back to the system, and sparing the garbage collector useless work."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, and only glibc needs it


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread, where one large new array cannot use it."""
    if _malloc_trim:
        _malloc_trim(0)


@contextmanager
def collection_paused() -> Iterator[None]:
    """For work that builds millions of objects, all of which the collector would look through again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()

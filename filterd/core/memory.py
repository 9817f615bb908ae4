"""Giving freed memory back to the system."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, and only glibc needs it


def release_freed_memory() -> None:
    """glibc keeps what each thread has freed for that thread, where one large new array cannot use it."""
    if _malloc_trim:
        _malloc_trim(0)

"""Holding Ctrl-C back while code runs that an exception at the wrong moment would break."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

_held: list[Callable[[], object]] = []  # the calls of the real handler that are due


@contextmanager
def interrupts_held() -> Iterator[None]:
    """Put off the handler of SIGINT until the block ends, or calls `deliver_interrupts`."""
    handler = signal.getsignal(signal.SIGINT)
    if not _on_main_thread() or not callable(handler) or isinstance(handler, _Holder):
        yield
        return
    signal.signal(signal.SIGINT, _Holder(handler))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        deliver_interrupts()


def deliver_interrupts() -> None:
    """Run the handler that was put off, if any. Python's own raises KeyboardInterrupt."""
    if _held and _on_main_thread():
        handle = _held[0]
        _held.clear()
        handle()


class _Holder:
    def __init__(self, handler: Callable[..., object]) -> None:
        self._handler = handler

    def __call__(self, *arguments: object) -> None:
        _held.append(partial(self._handler, *arguments))


def _on_main_thread() -> bool:
    """Python runs signal handlers there and nowhere else."""
    return threading.current_thread() is threading.main_thread()

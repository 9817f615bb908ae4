"""Holding a thread to a small share of the CPU, so that it leaves the interpreter lock to the matching."""

import time
from collections.abc import Callable

_SHARE = 0.02
_BURST = 0.5  # CPU seconds that can be saved up, so that a lone piece of work is not slowed
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.1, 1.0


class Throttle:
    """A token bucket of the calling thread's CPU time. It holds the thread back only while `is_needed`."""

    def __init__(self, is_needed: Callable[[], bool]) -> None:
        self._is_needed = is_needed
        self._left, self._wall, self._cpu = _BURST, time.monotonic(), time.thread_time()

    def pause(self) -> None:
        """Sleep off what has been overspent. Call it often."""
        wall, cpu = time.monotonic(), time.thread_time()
        self._left = min(self._left + _SHARE * (wall - self._wall) - (cpu - self._cpu), _BURST)
        self._wall, self._cpu = wall, cpu
        if not self._is_needed():
            self._left = _BURST
        elif (sleep := -self._left / _SHARE) >= _SHORTEST_SLEEP:
            time.sleep(min(sleep, _LONGEST_SLEEP))

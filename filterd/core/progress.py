"""How long work reports its progress, without knowing who listens."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the name of the step, the amount done, and the total if it is known."""


def quiet(step: str, done: int, total: int | None) -> None:
    """Ignore progress."""

"""What the commands that write a model say about it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from filterd.cli.terminal import say

if TYPE_CHECKING:
    from filterd.model.schema import Model

_MOST_NAMES = 20


def first_few(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def report_unused_judgements(model: Model) -> None:
    if names := sorted(model.judgements.keys() - {profile.name for profile in model.profiles if profile.learns}):
        count = sum(len(model.judgements[name]) for name in names)
        say(f"judgements kept in the model until their profiles are back and learn: {count:,}, of {first_few(names)}")

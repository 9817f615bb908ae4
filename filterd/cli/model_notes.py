"""What the commands that write a model say about it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from typing import TYPE_CHECKING

from filterd.cli.tables import one_line
from filterd.cli.terminal import say

if TYPE_CHECKING:
    from filterd.core.records import Document
    from filterd.model.schema import Model, TrainedProfile

_MOST_NAMES = 20
_FLOOD_SHARE = 0.2
_CAPITALISED = re.compile(r"\b[A-Z][a-z]{4,}\b")


def first_few(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def as_share(share: float, size: int, whole: str = "the background") -> str:
    """
    >>> as_share(0.0125, 4000)
    '1.25% of the background (50 of 4,000)'
    """
    return f"{share:.2%} of {whole} ({round(share * size):,} of {size:,})"


def _new_or_changed(model: Model, previous: Model | None) -> list[TrainedProfile]:
    earlier = {one.name: (one.settings, one.scoring) for one in previous.profiles} if previous else {}
    return [one for one in model.profiles if earlier.get(one.name) != (one.settings, one.scoring)]


def report_readings(model: Model, previous: Model | None) -> None:
    """Say how the description of each profile that is new or changed was read."""
    from filterd.engine.explain.concepts import concepts_of, reading_of

    described = [
        one
        for one in _new_or_changed(model, previous)
        if one.scoring
        and one.scoring.concepts
        and any(concept.kind != "shared" for concept in one.scoring.concepts.listed)
    ]
    for profile in described[:_MOST_NAMES]:
        say(one_line(f"{profile.name}: {reading_of(concepts_of(profile))}"))
    if (more := len(described) - _MOST_NAMES) > 0:
        say(f"`filterd show MODEL PROFILE` tells how the other descriptions were read ({more:,} more)")


def aim_lines(profiles: Iterable[TrainedProfile], model: Model) -> Iterator[str]:
    """Yield a line for each of the profiles that has a target."""
    from filterd.engine.explain.aims import aim_report

    for profile in profiles:
        if report := aim_report(profile, len(model.judgements.get(profile.name, ()))):
            yield one_line(f"{'warning: ' * report.falls_short}{profile.name}: {report.text}")


def report_shares(model: Model, previous: Model | None, background: Sequence[Document]) -> None:
    """Say how much each profile that is new or changed would deliver."""
    from filterd.engine.teaching import expected_shares
    from filterd.signals.watch_lists import common_names

    new = _new_or_changed(model, previous)
    shares = expected_shares(model, [one.name for one in new], background)
    capitalised_words = cache(lambda: {word for one in background for word in _CAPITALISED.findall(one.text)})
    for profile in new if background else ():
        for warning in common_names(profile, background):
            say(one_line(f"warning: {profile.name}: {warning}"))
        if (share := shares.get(profile.name)) is None:
            say(f"{profile.name}: its rule reads metadata, so its volume is not estimated; try `filterd backtest`")
            continue
        say(f"{profile.name}: would deliver {as_share(share, len(background))}")
        remedy = "`filterd teach` can mend that" if profile.learns else "check it with `filterd backtest`"
        if share == 0 and profile.scoring is not None:
            say(f"warning: {profile.name} may stay silent. Unless its topic is that rare, or that new, {remedy}")
            for name, known in _misspelt_names(profile, capitalised_words):
                say(f"warning: {profile.name}: the background has no {name!r}; did you mean {known!r}?")
        elif share > _FLOOD_SHARE:
            remedy = "lower its `target_recall`" if profile.settings.aim.measure == "recall" else remedy
            say(f"warning: {profile.name} may flood its readers. Unless its topic is that broad, {remedy}")


def _misspelt_names(profile: TrainedProfile, known: Callable[[], set[str]]) -> Iterator[tuple[str, str]]:
    """Yield each word of a required name that the background lacks but nearly has, with what it has."""
    concepts = profile.scoring.concepts.listed if profile.scoring and profile.scoring.concepts else ()
    for word in (word for one in concepts if one.kind == "name" for word in _CAPITALISED.findall(one.text)):
        if word not in known():
            yield from ((word, close) for close in get_close_matches(word, sorted(known()), 1, cutoff=0.8))


def report_unused_judgements(model: Model) -> None:
    if names := sorted(model.judgements.keys() - {profile.name for profile in model.profiles if profile.learns}):
        count = sum(len(model.judgements[name]) for name in names)
        say(f"judgements kept in the model until their profiles are back and learn: {count:,}, of {first_few(names)}")

"""Matchers over a set of profiles that come and go one at a time.

A matcher's indexes are built once. So a new profile goes into a new segment, which hides any earlier version of it,
and segments of like size merge. The model's own profiles stay together in the first, as some of them compete.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.engine.matcher import Found, Hits, Matcher
from filterd.engine.verdicts import Decisions
from filterd.model.schema import TrainedProfile
from filterd.signals.batch import TokenisedBatch


class _Segment:
    """`members` turns the matcher's numbers into the engine's places."""

    def __init__(self, profiles: Sequence[TrainedProfile], members: Sequence[int]) -> None:
        self.matcher = Matcher(profiles)
        self.members = np.array(members, np.int64)
        self.current = np.ones(len(members), np.bool_)
        self.delivering = np.array([profile.settings.enabled for profile in profiles], np.bool_)

    def profiles(self) -> dict[int, TrainedProfile]:
        return {int(self.members[at]): self.matcher.scorers.profiles[at] for at in np.flatnonzero(self.current)}

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None, decisions: Decisions | None) -> Found:
        if decisions is not None:
            decisions = decisions.take(np.isin(decisions.profiles, self.members[self.current]))
            decisions = decisions._replace(profiles=self.members.searchsorted(decisions.profiles))
        return self.matcher.find(batch, None if lowest_scores is None else lowest_scores[self.members], decisions)

    def hits(self, found: Found, first: int, end: int, explained: bool) -> Hits:
        hits = self.matcher.hits(found, first, end, explained=explained)
        if not (is_delivered := self.delivering[hits.profiles]).all():
            hits = hits.take(np.flatnonzero(is_delivered))
        return hits._replace(profiles=self.members[hits.profiles])


class Findings(NamedTuple):
    """What every segment has found among a batch's first `size` documents."""

    batch: TokenisedBatch
    size: int
    parts: list[tuple[_Segment, Found]]

    def counts(self) -> Array:
        counts: Array = np.sum([found.counts()[: self.size] for _, found in self.parts], axis=0)
        return counts

    def hits(self, first: int, end: int, *, explained: bool) -> Hits:
        """Return what the profiles deliver of the documents `first:end`."""
        return Hits.merged([segment.hits(found, first, end, explained) for segment, found in self.parts])


class Segments:
    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self._segments = [_Segment(profiles, range(len(profiles)))]

    @property
    def reads_metadata(self) -> bool:
        return any(segment.matcher.reads_metadata for segment in self._segments)

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None, decisions: Decisions | None) -> Findings:
        parts = [(segment, segment.find(batch, lowest_scores, decisions)) for segment in self._segments]
        return Findings(batch, min(found.size for _, found in parts), parts)

    def profile(self, place: int) -> TrainedProfile:
        ((segment, at),) = self._holders(place)
        return segment.matcher.scorers.profiles[at]

    def relearned(self, profiles: Mapping[int, TrainedProfile]) -> None:
        """Take profiles whose scoring alone has changed."""
        by_segment: dict[_Segment, dict[int, TrainedProfile]] = {}
        for place, profile in profiles.items():
            for segment, at in self._holders(place):
                by_segment.setdefault(segment, {})[at] = profile
        for segment, own in by_segment.items():
            segment.matcher.scorers.replace(own)

    def put(self, changed: Mapping[int, TrainedProfile | None]) -> None:
        """Give each place its new profile, or none."""
        for place in changed:
            for segment, at in self._holders(place):
                segment.current[at] = segment.delivering[at] = False
        added = {place: profile for place, profile in changed.items() if profile is not None}
        segments = list(self._segments)  # swapped in last, so that a call that fails can be made again
        while len(segments) > 1 and segments[-1].current.sum() <= max(2 * len(added), len(segments[-1].members) // 2):
            added |= segments.pop().profiles()
        members = sorted(added)
        self._segments = [*segments, _Segment([added[place] for place in members], members)] if added else segments

    def _holders(self, place: int) -> list[tuple[_Segment, int]]:
        """Return the segment that has a place's profile, with its number there, or nothing."""
        spots = ((segment, int(segment.members.searchsorted(place))) for segment in self._segments)
        return [
            (one, at) for one, at in spots if at < len(one.members) and one.members[at] == place and one.current[at]
        ]

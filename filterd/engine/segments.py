"""The index of profiles that come, change and go a few at a time, in segments as Lucene's is.

A matcher's tables are built once. Building one for all profiles after every edit or verdict would take too long, and
one for each would make matching slow. So a changed profile goes into a new segment and is muted in its old one, and
segments merge: at once if they are of like size, or else when keeping them apart has cost as much as merging will.

Segments merge whole, so the model's profiles that compete for a document stay together. They never change.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.engine.matcher import Hits, Matcher, SelectedPairs, numbers_among
from filterd.engine.verdicts import Decisions
from filterd.model.schema import TrainedProfile
from filterd.signals.batch import TokenisedBatch

# Rough costs in microseconds, of which only the ratios matter.
_OVERHEAD_A_BATCH, _OVERHEAD_A_DOCUMENT = 150, 15  # what one more segment adds to matching
_COST_OF_A_SEGMENT, _COST_OF_A_PROFILE = 1000, 80  # to index
_NAMES_A_PROFILE = 20  # so many of a watch list take as long to index

# Matching pauses for a merge. So a large segment is not built again for the sake of a few more profiles.
_LARGE = 500  # profiles
_LEAST_GROWTH = 1 / 16

_LONG_WATCH_LIST = 200  # names
_MOST_KEPT_APART = 8  # judged profiles with such a list, the longest first


class _Segment:
    """`places` are ascending, and turn the matcher's numbers into the engine's."""

    def __init__(self, matcher: Matcher, places: Sequence[int], *, awaits_verdicts: bool = False) -> None:
        self.awaits_verdicts = awaits_verdicts  # it has one profile, whose watch list the next verdict will reuse
        self.matcher, self.places = matcher, np.array(places, np.int64)
        self.is_current = np.ones(len(places), np.bool_)
        self.size = self.size_as_built = sum(map(_size_of, matcher.profiles))  # of the current profiles, and of all
        self.overhead = 0  # what it has added to the cost of matching so far
        matcher.mute([number for number, one in enumerate(matcher.profiles) if not one.settings.enabled])

    @classmethod
    def of(cls, profiles: Mapping[int, TrainedProfile]) -> "_Segment":
        places = sorted(profiles)
        return cls(Matcher([profiles[place] for place in places]), places)

    def current_profiles(self) -> dict[int, TrainedProfile]:
        numbers = np.flatnonzero(self.is_current).tolist()
        return {int(self.places[number]): self.matcher.profiles[number] for number in numbers}

    def number_of(self, place: int) -> int | None:
        """Return None unless this segment has the place's current profile."""
        number = int(self.places.searchsorted(place))
        return (
            number if number < len(self.places) and self.places[number] == place and self.is_current[number] else None
        )

    def retire(self, place: int) -> None:
        if (number := self.number_of(place)) is not None:
            self.matcher.mute([number])
            self.is_current[number] = False
            self.size -= _size_of(self.matcher.profiles[number])

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None, decisions: Decisions | None) -> SelectedPairs:
        if decisions is not None:
            is_here, numbers = numbers_among(decisions.profiles, self.places)
            decisions = decisions.take(is_here)._replace(profiles=numbers) if len(numbers) else None
        return self.matcher.find(batch, None if lowest_scores is None else lowest_scores[self.places], decisions)

    def hits(self, found: SelectedPairs, first: int, end: int, explained: bool) -> Hits:
        hits = self.matcher.hits(found, first, end, explained=explained)
        return hits._replace(profiles=self.places[hits.profiles])


class Findings(NamedTuple):
    """What every segment has found among a batch's first `size` documents."""

    batch: TokenisedBatch
    size: int
    parts: list[tuple[_Segment, SelectedPairs]]

    def counts(self) -> Array:
        return sum((found.counts()[: self.size] for _, found in self.parts), np.zeros(self.size, np.int64))

    def hits(self, first: int, end: int, *, explained: bool) -> Hits:
        """Return what the profiles deliver of the documents `first:end`."""
        return Hits.merged([segment.hits(found, first, end, explained) for segment, found in self.parts])


class Segments:
    """Profiles are known by their places. A change swaps the list of segments last, so one that fails can be redone."""

    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self._segments = [_Segment(Matcher(profiles), range(len(profiles)))] if profiles else []  # the largest first

    def __len__(self) -> int:
        return len(self._segments)

    @property
    def reads_metadata(self) -> bool:
        return any(segment.matcher.reads_metadata for segment in self._segments)

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None, decisions: Decisions | None) -> Findings:
        self._merge_what_pays(len(batch.documents))
        parts = [(segment, segment.find(batch, lowest_scores, decisions)) for segment in self._segments]
        return Findings(batch, min((found.size for _, found in parts), default=len(batch.documents)), parts)

    def profile(self, place: int) -> TrainedProfile:
        numbers = ((segment, segment.number_of(place)) for segment in self._segments)
        return next(segment.matcher.profiles[number] for segment, number in numbers if number is not None)

    def put(self, changed: Mapping[int, TrainedProfile | None]) -> None:
        """Give each place its new profile, or none."""
        self._retire(changed)
        added = {place: profile for place, profile in changed.items() if profile is not None}
        kept, size = [], sum(map(_size_of, added.values()))
        for segment in reversed(self._segments):
            if segment.size <= max(2 * size, segment.size_as_built // 2):
                added |= segment.current_profiles()
                size += segment.size
            else:
                kept.append(segment)
        self._use([*kept, _Segment.of(added)] if added else kept)

    def put_relearned(self, relearned: Mapping[int, TrainedProfile]) -> None:
        """Take profiles whose scoring alone has changed.

        One with a long watch list gets a segment to itself, so that the next verdict need not index the list again.
        """
        alone = {place: one for place, one in relearned.items() if len(one.watched or ()) >= _LONG_WATCH_LIST}
        for place, profile in alone.items():
            earlier = next((one for one in self._segments if len(one.places) == 1 and one.places[0] == place), None)
            matcher = earlier.matcher.with_scorings_of([profile]) if earlier else Matcher([profile])
            self._retire([place])
            self._use([*self._segments, _Segment(matcher, [place], awaits_verdicts=True)])
        self.put({place: profile for place, profile in relearned.items() if place not in alone})

    def _merge_what_pays(self, documents: int) -> None:
        """Count a batch that is about to be matched, and merge as many of the smallest segments as now pays."""
        size = overhead = 0  # of the segments that are smaller than the one at hand
        apart = [segment for segment in self._segments if segment.awaits_verdicts][:_MOST_KEPT_APART]
        others = [segment for segment in self._segments if segment not in apart]
        first_merged = len(others)
        for at, segment in reversed(list(enumerate(others))):
            is_worth_a_pause = segment.size < _LARGE or size >= _LEAST_GROWTH * segment.size
            size += segment.size
            if is_worth_a_pause and overhead >= _COST_OF_A_SEGMENT + _COST_OF_A_PROFILE * size:
                first_merged = at
            segment.overhead += _OVERHEAD_A_BATCH + _OVERHEAD_A_DOCUMENT * documents
            overhead += segment.overhead
        if merged := others[first_merged:]:
            profiles = {place: one for segment in merged for place, one in segment.current_profiles().items()}
            whole = _Segment.of(profiles)
            whole.overhead = merged[0].overhead  # it is still apart from the larger ones
            self._use([*apart, *others[:first_merged], whole])

    def _use(self, segments: list[_Segment]) -> None:
        self._segments = sorted((segment for segment in segments if segment.size), key=lambda one: -one.size)

    def _retire(self, places: Iterable[int]) -> None:
        for place in places:
            for segment in self._segments:
                segment.retire(place)


def _size_of(profile: TrainedProfile) -> int:
    """Return how long a profile takes to index, counted in ordinary ones."""
    return 1 + len(profile.watched) // _NAMES_A_PROFILE if profile.watched else 1

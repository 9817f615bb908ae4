"""Scorers over a set of profiles of which a few change at a time.

Rebuilding one big index after every judgement would take too long, and an index for each changed profile would make
scoring slow. So a change goes into a new layer, which hides the profile in older ones, and layers of like size merge.
Small layers also merge once keeping them apart has cost as much as merging them will.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from filterd.core.kernel import Array
from filterd.model.schema import TrainedProfile
from filterd.profiles.profile import Method
from filterd.signals.protocol import Pairs
from filterd.signals.scorer import Scorer

# Costs, counted in the time that one more layer adds to scoring a document.
_COST_OF_A_BATCH = 70
_COST_TO_INDEX_A_PROFILE = 60

_SMALL = 500  # profiles. Beside more, one more layer costs too little to be worth a pause.


class Layer:
    """A scorer over some of the profiles. `members` turns its numbers into the model's."""

    def __init__(self, profiles: Sequence[TrainedProfile], members: Array, method: Method) -> None:
        own = [profiles[member] for member in members]
        self.scorer = Scorer(own, method)
        self.members = members
        self.live = np.ones(len(members), np.bool_)
        self.cost = 0  # of the scoring that it has done as the newest layer
        self._thresholds = self.scorer.to_margins(np.array([profile.threshold for profile in own]))

    def floors(self, lowest_scores: Array | None = None) -> Array:
        """Return the margins to reach: the thresholds, or those of the given score for each of the model's profiles."""
        floors = self._thresholds if lowest_scores is None else self.scorer.to_margins(lowest_scores[self.members])
        return np.where(self.live, floors, np.inf)

    def live_members(self) -> Array:
        members: Array = self.members[self.live]
        return members

    def own_pairs(self, pairs: Pairs) -> Pairs:
        """Keep the pairs of this layer's profiles, in its numbering."""
        documents, profiles = pairs
        if not len(profiles):
            return pairs
        places = np.searchsorted(self.members, profiles) % len(self.members)
        own = (self.members[places] == profiles) & self.live[places]
        return documents[own], places[own]


class Layers:
    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.profiles = list(profiles)
        self._by_method = {
            method: [Layer(profiles, members, method)]
            for method, members in self._grouped(range(len(profiles))).items()
        }

    @property
    def layers(self) -> list[Layer]:
        """A new list each time, which `replace` leaves as it is."""
        return [layer for own in self._by_method.values() for layer in own]

    def replace(self, changed: Mapping[int, TrainedProfile]) -> None:
        """Put profiles in the place of others of the same method."""
        for place, profile in changed.items():
            self.profiles[place] = profile
        for method, members in self._grouped(sorted(changed)).items():
            layers = list(self._by_method[method])  # swapped in last, so that an interrupted call loses no profile
            for layer in layers:
                layer.live[layer.own_pairs((members, members))[1]] = False
            while layers and layers[-1].live.sum() <= 2 * len(members):
                members = np.union1d(members, layers.pop().live_members())
            self._by_method[method] = [*layers, Layer(self.profiles, members, method)]

    def prepare_for(self, documents: int) -> None:
        """Count a batch that is about to be scored, and merge the newest two layers if that now pays."""
        for method, layers in self._by_method.items():
            if len(layers) > 1 and (size := len(layers[-2].members) + len(layers[-1].members)) <= _SMALL:
                layers[-1].cost += _COST_OF_A_BATCH + documents
                if layers[-1].cost >= _COST_TO_INDEX_A_PROFILE * size:
                    members = np.union1d(layers[-2].live_members(), layers[-1].live_members())
                    self._by_method[method] = [*layers[:-2], Layer(self.profiles, members, method)]

    def _grouped(self, places: Iterable[int]) -> dict[Method, Array]:
        """Group places by their profile's method, without those of plain alerts."""
        groups: dict[Method, list[int]] = {}
        for place in places:
            if self.profiles[place].scoring is not None:
                groups.setdefault(self.profiles[place].method, []).append(place)
        return {method: np.array(own) for method, own in groups.items()}

"""Scorers over a set of profiles of which a few change at a time.

Rebuilding one big index after every judgement would take too long, and an index for each changed profile would make
scoring slow. So a change goes into a new layer, which hides the profile in older ones, and layers of like size merge.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from filterd.core.kernel import Array
from filterd.model.schema import TrainedProfile
from filterd.profiles.profile import Method
from filterd.signals.scorer import Pairs, Scorer


class Layer:
    """A scorer over some of the profiles. `members` turns its numbers into the model's."""

    def __init__(self, profiles: Sequence[TrainedProfile], members: Array, method: Method) -> None:
        own = [profiles[member] for member in members]
        self.scorer = Scorer(own, method)
        self.members = members
        self.live = np.ones(len(members), np.bool_)
        self._thresholds = self.scorer.to_margins(np.array([profile.threshold for profile in own]))

    def floors(self, lowest_scores: Array | None = None) -> Array:
        """Return the margins to reach: the thresholds, or those of the given score for each of the model's profiles."""
        floors = self._thresholds if lowest_scores is None else self.scorer.to_margins(lowest_scores[self.members])
        return np.where(self.live, floors, np.inf)

    def own_pairs(self, pairs: Pairs) -> Pairs:
        """Keep the pairs of this layer's profiles, in its numbering."""
        documents, profiles = pairs
        places = np.searchsorted(self.members, profiles) % len(self.members)
        own = (self.members[places] == profiles) & self.live[places]
        return documents[own], places[own]


class Layers:
    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.profiles = list(profiles)
        by_method: dict[Method, list[int]] = {}
        for place, profile in enumerate(profiles):
            if profile.scoring is not None:
                by_method.setdefault(profile.method, []).append(place)
        # Only `fused` profiles change, so their layers come last.
        methods = sorted(by_method, key=lambda method: method == "fused")
        self.layers = [Layer(profiles, np.array(by_method[method]), method) for method in methods]

    def replace(self, changed: Mapping[int, TrainedProfile]) -> None:
        members = np.array(sorted(changed))
        for place, profile in changed.items():
            self.profiles[place] = profile
        for layer in self.layers:
            layer.live[layer.own_pairs((members, members))[1]] = False
        layers = list(self.layers)  # swapped in last, so that an interrupted call loses no profile
        while layers and layers[-1].scorer.method == "fused" and layers[-1].live.sum() <= 2 * len(members):
            merged = layers.pop()
            members = np.union1d(members, merged.members[merged.live])
        self.layers = [*layers, Layer(self.profiles, members, "fused")]

"""Scores a batch against profiles of one method, running the dearer signals only where they could matter."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.packing import short_lists
from filterd.core.records import Why
from filterd.model.schema import Scoring, TrainedProfile
from filterd.phrases.pairs import PRESETS
from filterd.profiles.profile import Method
from filterd.signals import phrases
from filterd.signals.batch import Batch
from filterd.signals.probability import margin_of, probability_of
from filterd.signals.terms import index as terms
from filterd.signals.terms.strongest import strongest_terms
from filterd.signals.terms.vectors import Vectors
from filterd.signals.visa import histogram, slant

Pairs = tuple[Array, Array]
"""Documents' and profiles' numbers, side by side, ordered by document and then by profile."""

NO_PAIRS: Pairs = (np.empty(0, np.int64), np.empty(0, np.int64))
NO_EVIDENCE = -12.0
"""The highest margin that `fused` gives a document with none of a profile's terms, however common the topic."""

_ROUNDING = 1e-3  # kept between a bound and a floor, so that rounding cannot lose a match


class Scored(NamedTuple):
    """Pairs that reached their floor or were forced, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    margins: Array
    entries: Array  # of the batch's terms, which explaining needs again

    def of_documents(self, first: int, end: int) -> "Scored":
        own = slice(*np.searchsorted(self.documents, (first, end)))
        return Scored(self.documents[own], self.profiles[own], self.margins[own], self.entries)


class Scorer:
    """Profiles are numbered by their place in `profiles`."""

    def __init__(self, profiles: Sequence[TrainedProfile], method: Method) -> None:
        self.method = method
        self._scorings = scorings = [profile.scoring or Scoring() for profile in profiles]
        self._index = terms.build_index(
            [own.terms for own in scorings],
            [own.weights for own in scorings],
            np.array([own.pivot for own in scorings], np.float32),
        )
        self._phrases = phrases.build_table(
            [own.key_pairs for own in scorings],
            [[phrase.words for phrase in own.phrases] for own in scorings],
            [PRESETS[profile.settings.phrase_matching].max_distance for profile in profiles],
        )
        self._histograms = histogram.build_table([[one.histogram for one in own.prototypes] for own in scorings])
        self._phrase_texts = np.array([phrase.text for own in scorings for phrase in own.phrases], object)
        self._prototype_ids = np.array([*(one.id for own in scorings for one in own.prototypes), None], object)
        self._biases = np.array([own.bias for own in scorings])
        self._signal_weights = {
            "phrases": np.array([own.phrase_weight for own in scorings]),
            "histogram": np.array([own.histogram_weight for own in scorings]),
            "slant": np.array([own.slant_weight for own in scorings]),
        }
        # Those three signals lie between 0 and 1, so their weights bound what they can add.
        self._headroom = np.sum(list(self._signal_weights.values()), axis=0)
        blanks = np.minimum(NO_EVIDENCE - self._biases - self._headroom, 0)
        self._blanks = (blanks if method == "fused" else np.zeros(len(scorings))).astype(np.float32)

    @cached_property
    def _slants(self) -> slant.SlantTable:
        return slant.build_table([[one.slant for one in own.prototypes] for own in self._scorings])

    def to_scores(self, margins: Array) -> Array:
        return probability_of(margins) if self.method == "fused" else margins.clip(0, 1)

    def to_margins(self, scores: Array) -> Array:
        return margin_of(scores) if self.method == "fused" else scores

    def score(self, batch: Batch, floors: Array, forced: Pairs = NO_PAIRS) -> Scored:
        """Return the pairs whose margin reaches the profile's floor, and the forced ones whatever their margin."""
        vectors = self.vectors_of(batch)
        entries = terms.entries_of(self._index, vectors)
        # In `visa-word` profiles compete for a document, so even one that cannot reach its floor must be scored.
        lowest = np.full(len(floors), -np.inf) if self.method == "visa-word" else floors - _ROUNDING
        cutoffs = (lowest - self._biases - self._headroom).astype(np.float32)
        documents, profiles, margins = terms.select(self._index, vectors, entries, cutoffs, self._blanks, forced)
        kept = np.zeros(len(documents), np.bool_)
        if len(forced[0]):
            kept[np.searchsorted(documents * len(floors) + profiles, forced[0] * len(floors) + forced[1])] = True

        margins += self._biases[profiles]
        headroom = self._headroom[profiles]
        needed = np.where(kept, -np.inf, lowest[profiles])
        for name, all_weights in self._signal_weights.items():
            weights = all_weights[profiles]
            open_pairs = np.flatnonzero((weights > 0) & (margins + headroom >= needed))
            if len(open_pairs):
                values = self.signal(name, batch, (documents[open_pairs], profiles[open_pairs]))
                margins[open_pairs] += weights[open_pairs] * values
            headroom -= weights
        if self.method == "visa-word":
            by_document = margins.reshape(len(batch.documents), len(floors))
            by_document[by_document < by_document.max(axis=1, keepdims=True)] = 0

        kept |= margins >= floors[profiles]
        return Scored(documents[kept], profiles[kept], margins[kept], entries)

    def vectors_of(self, batch: Batch) -> Vectors:
        return batch.tf_idf if self.method == "doucet" else batch.vectors

    def signal(self, name: str, batch: Batch, pairs: Pairs) -> Array:
        """Return the `phrases`, `histogram` or `slant` signal of each pair."""
        if name == "phrases":
            capped: Array = np.minimum(phrases.pair_sums(self._phrases, batch.tokens, *pairs), 1)
            return capped
        return self._nearest(name, batch, pairs)[0]

    def explain(self, batch: Batch, scored: Scored) -> list[Why]:
        pairs = scored.documents, scored.profiles
        strongest = strongest_terms(self._index, batch.tokens, self.vectors_of(batch), scored.entries, *pairs)
        held = short_lists(self._phrase_texts, phrases.phrases_held(self._phrases, batch.tokens, *pairs))
        _, prototypes = self._nearest("slant" if self.method == "visa-sentence" else "histogram", batch, pairs)
        return list(map(Why, strongest, held, self._prototype_ids[prototypes].tolist()))

    def _nearest(self, name: str, batch: Batch, pairs: Pairs) -> tuple[Array, Array]:
        if name == "slant":
            return slant.nearest(self._slants, batch.slants, *pairs)
        return histogram.nearest(self._histograms, batch.tokens, batch.bins, *pairs)

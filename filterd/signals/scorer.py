"""Scores a batch against profiles of one method, running the dearer signals only where they could matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import UNSET

from filterd.core.columns import Column, objects
from filterd.core.errors import FilterdError
from filterd.core.kernel import Array
from filterd.model.methods import METHODS
from filterd.model.schema import Scoring, TrainedProfile
from filterd.profiles.profile import Method
from filterd.signals.batch import TokenisedBatch
from filterd.signals.concept_mentions import UnspokenConcepts
from filterd.signals.concepts import ConceptIndex
from filterd.signals.keywords import KeywordMatcher, Mentions
from filterd.signals.probability import margin_of, probability_of
from filterd.signals.protocol import UNLIMITED, Pairs, Signal, WhyColumns
from filterd.signals.registry import SIGNALS
from filterd.signals.terms.index import build_index
from filterd.signals.terms.nearest import NearestPrototypes
from filterd.signals.terms.selection import select
from filterd.signals.terms.strongest import STRONGEST_TERMS, strongest_terms
from filterd.signals.terms.vectors import Vectors
from filterd.text.places import as_written

NO_PAIRS: Pairs = (np.empty(0, np.int64), np.empty(0, np.int64))
NO_EVIDENCE = -12.0
"""The highest calibrated margin of a document with none of a profile's terms, however common the topic."""

_ROUNDING = 1e-3  # kept between a bound and a floor, so that rounding cannot lose a match


class Scored(NamedTuple):
    """Pairs that reached their floor or were forced, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    margins: Array
    strongest: Array  # as in a Selection
    mentions: Mentions | None  # of keywords in the whole batch, which explaining needs again
    size: int  # the number of documents that were scored

    def take(self, pairs: Array | slice) -> "Scored":
        return Scored(
            self.documents[pairs], self.profiles[pairs], self.margins[pairs], self.strongest[pairs], *self[4:]
        )


class Scorer:
    """Profiles are numbered by their place in `profiles`."""

    def __init__(self, profiles: Sequence[TrainedProfile], method: Method) -> None:
        _refuse_unknown_signals(profiles)
        self.traits = METHODS[method]
        scorings = [profile.scoring or Scoring() for profile in profiles]
        self._index = build_index(
            [scoring.terms for scoring in scorings],
            [scoring.weights for scoring in scorings],
            np.array([scoring.pivot for scoring in scorings], np.float32),
        )
        concepts = [scoring.concepts or None for scoring in scorings]
        self._concepts, self._unspoken = ConceptIndex(concepts), UnspokenConcepts(concepts) if any(concepts) else None
        self._biases = np.array([scoring.bias for scoring in scorings])
        self.keywords = KeywordMatcher(scorings) if any(scoring.keywords for scoring in scorings) else None
        self._nearest = None
        if all(scoring.prototype_terms is not UNSET or not scoring.prototypes for scoring in scorings):
            self.traits = self.traits._replace(prototype_signal="terms")
            self._nearest = NearestPrototypes(scorings)
        self._weighted: list[tuple[Signal, Array]] = []  # with each profile's weight
        self._explaining: list[Signal] = []
        for kind in SIGNALS:
            weights = np.array([scoring.weight_of(kind.name) for scoring in scorings], np.float64)
            if weights.any() or kind.explains(self.traits):
                signal = kind(scorings, [profile.settings for profile in profiles])
                if weights.any():
                    self._weighted.append((signal, weights))
                if kind.explains(self.traits):
                    self._explaining.append(signal)
        # Signals lie between 0 and 1, so their weights bound what they can add.
        self._headroom = sum((weights for _, weights in self._weighted), np.zeros(len(scorings)))
        blanks = np.minimum(NO_EVIDENCE - self._biases - self._headroom, 0)
        self._blanks = (blanks if self.traits.calibrated else np.zeros(len(scorings))).astype(np.float32)

    def to_scores(self, margins: Array) -> Array:
        return probability_of(margins) if self.traits.calibrated else margins.clip(0, 1)

    def to_margins(self, scores: Array) -> Array:
        return margin_of(scores) if self.traits.calibrated else scores

    def score(
        self,
        batch: TokenisedBatch,
        floors: Array,
        forced: Pairs = NO_PAIRS,
        *,
        explainable: bool = False,
        enough: int = UNLIMITED,
    ) -> Scored:
        """Return the pairs whose margin reaches the profile's floor, and the forced ones whatever their margin.

        Once there are about `enough` pairs to be scored, the rest of the documents are left out.
        """
        # Where profiles compete for a document, even one that cannot reach its floor must be scored.
        lowest = np.full(len(floors), -np.inf) if self.traits.competes else floors - _ROUNDING
        cutoffs = (lowest - self._biases - self._headroom).astype(np.float32)
        mentions, vectors = self.keywords.find(batch.tokens, enough) if self.keywords else None, self.vectors_of(batch)
        included = forced
        if mentions is not None:
            included, vectors = _union(forced, mentions[:2]), vectors.of_first(mentions.size)
        coverage = self._concepts.coverage(batch.tokens, len(vectors.squared_norms))
        selection, size = select(
            self._index, vectors, coverage, cutoffs, self._blanks, included, ranked=explainable, enough=enough
        )
        documents, profiles, margins, strongest = selection
        if size < len(batch.documents):
            forced = forced[0][forced[0] < size], forced[1][forced[0] < size]
            mentions = mentions and mentions.of_first(size)
        kept = np.zeros(len(documents), np.bool_)
        if len(forced[0]):
            kept[_places_of(forced, (documents, profiles))] = True

        margins += self._biases[profiles]
        headroom = self._headroom[profiles]
        needed = np.where(kept, -np.inf, lowest[profiles])
        if mentions is not None:
            mentioned = _places_of((mentions.documents, mentions.profiles), (documents, profiles))
            needed[mentioned] = -np.inf
        for signal, all_weights in self._weighted:
            weights = all_weights[profiles]
            open_pairs = np.flatnonzero((weights > 0) & (margins + headroom >= needed))
            if len(open_pairs):
                values = signal.values(batch, (documents[open_pairs], profiles[open_pairs]))
                margins[open_pairs] += weights[open_pairs] * values
            headroom -= weights
        if self.keywords and mentions is not None:
            margins[mentioned] = self.keywords.applied(batch, mentions, margins[mentioned])
        if self.traits.competes:
            by_document = margins.reshape(size, len(floors))
            by_document[by_document < by_document.max(axis=1, keepdims=True)] = 0

        kept |= margins >= floors[profiles]
        return Scored(documents[kept], profiles[kept], margins[kept], strongest.compress(kept, axis=0), mentions, size)

    def vectors_of(self, batch: TokenisedBatch) -> Vectors:
        return batch.tf_idf if self.traits.tf_idf else batch.vectors

    def shares(self, batch: TokenisedBatch, pairs: Pairs) -> dict[str, Array]:
        """Return what any concepts, and each signal besides `terms`, add to each pair's margin."""
        shares = {"concepts": self._concept_shares(batch, pairs)} if self._unspoken else {}
        shares |= {kind.name: np.zeros(len(pairs[0])) for kind in SIGNALS}
        for signal, weights in self._weighted:
            shares[signal.name] = weights[pairs[1]] * signal.values(batch, pairs)
        return shares

    def explain(self, batch: TokenisedBatch, scored: Scored) -> WhyColumns:
        """The pairs must have been scored as `explainable`."""
        pairs, why = (scored.documents, scored.profiles), WhyColumns.empty(len(scored.profiles))
        why.terms = strongest_terms(batch.tokens, self.vectors_of(batch), scored.strongest)
        if self._nearest is not None:
            why.prototype = self._nearest.ids(self.vectors_of(batch), *pairs)
        if self._unspoken and (quoted := self._unspoken.quoted(batch.tokens, pairs, scored.strongest[:, 0] >= 0)):
            places, wordings = np.array(list(quoted)), Column.of_lists(list(quoted.values()))
            why.terms = why.terms.extended(places, wordings, leading=True, most=STRONGEST_TERMS)
        if scored.mentions is not None:
            _name_keywords(batch, scored.mentions, pairs, why)
        for signal in self._explaining:
            signal.explain(batch, pairs, why)
        return why

    def _concept_shares(self, batch: TokenisedBatch, pairs: Pairs) -> Array:
        """`select` gives terms and concepts as one sum, and for a pair with no evidence a blank in place of both."""
        vectors, size = self.vectors_of(batch), len(self._biases)
        cutoffs, blanks = np.full(size, np.inf, np.float32), np.zeros(size, np.float32)

        def signals(concepts: ConceptIndex) -> Array:
            coverage = concepts.coverage(batch.tokens, len(batch.documents))
            return select(self._index, vectors, coverage, cutoffs, blanks, pairs, ranked=False)[0].signals

        shares: Array = signals(self._concepts) - signals(ConceptIndex([None] * size))
        return shares


def margins_of(profile: TrainedProfile, batch: TokenisedBatch) -> Array:
    """Return every document's margin for one profile."""
    return Scorer([profile], profile.method).score(batch, np.array([-np.inf])).margins


def _keys(pairs: Pairs) -> Array:
    keys: Array = pairs[0] << 32 | pairs[1]
    return keys


def _union(some: Pairs, others: Pairs) -> Pairs:
    keys = np.union1d(_keys(some), _keys(others)) if len(some[0]) else _keys(others)
    return keys >> 32, keys & 0xFFFFFFFF


def _places_of(some: Pairs, among: Pairs) -> Array:
    return np.searchsorted(_keys(among), _keys(some))


def _name_keywords(batch: TokenisedBatch, mentions: Mentions, pairs: Pairs, why: WhyColumns) -> None:
    """Put each pair's first keyword, as the document writes it, at the head of its terms."""
    if not len(mentions.documents):
        return
    places = _places_of(pairs, (mentions.documents, mentions.profiles)) % len(mentions.documents)
    is_mentioned = (mentions.documents[places] == pairs[0]) & (mentions.profiles[places] == pairs[1])
    named = np.flatnonzero(is_mentioned & (mentions.stretches[places, 0] >= 0))
    written, numbers = as_written(batch.tokens, mentions.stretches[places[named]])
    keywords = Column.of(objects(map(str.lower, written)), numbers)
    why.terms = why.terms.extended(named, keywords, leading=True, most=STRONGEST_TERMS)


def _refuse_unknown_signals(profiles: Sequence[TrainedProfile]) -> None:
    """Scoring without a signal that has a weight would silently give other matches."""
    known = {kind.name for kind in SIGNALS}
    for profile in profiles:
        if profile.scoring is not None and profile.scoring.extensions:
            for name, extension in profile.scoring.extensions.items():
                if extension.weight and name not in known:
                    raise FilterdError(
                        f"profile {profile.name!r} uses the signal {name!r}, which this filterd lacks; upgrade filterd"
                    )

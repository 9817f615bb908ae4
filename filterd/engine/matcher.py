"""Joins scores, rules and watch lists into verdicts: `rule` must hold, and then a score or `always` delivers.

A score needs a name from the watch list, if there is one. With nothing else to score by, that name's prominence is it.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Why
from filterd.engine.layers import Layer, Layers
from filterd.engine.profile_rules import ProfileRules
from filterd.model.schema import TrainedProfile
from filterd.rules.ruleset import MOST_NAMED_TERMS
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Pairs
from filterd.signals.scorer import NO_PAIRS, Scored
from filterd.signals.watch_lists import Sightings, WatchMatcher


class Hits(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    scores: Array
    whys: list[Why]  # empty in a ranking


NO_HITS = Hits(*NO_PAIRS, np.empty(0), [])


class Found(NamedTuple):
    """The pairs that a rule, a name or a score selects among a batch's first documents. No gate has been tried yet."""

    batch: TokenisedBatch
    size: int  # the number of those documents: fewer than the batch has, if rules hold for too many pairs
    triggered: Pairs
    alerts: Pairs  # those of them whose profile has no score
    scored: list[tuple[Layer, Array, Scored]]  # with each layer's floors
    sightings: Sightings | None
    sighted: Array  # the places of those that deliver by themselves

    def counts(self) -> Array:
        """Return each document's number of pairs."""
        sighted = [] if self.sightings is None else [self.sightings.documents[self.sighted]]
        documents = np.concatenate([self.alerts[0], *sighted, *(scored.documents for _, _, scored in self.scored)])
        return np.bincount(documents, minlength=self.size)[: self.size]


class Matcher:
    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.scorers = Layers(profiles)
        self._is_alert = np.array([profile.scoring is None for profile in profiles], np.bool_)
        # A trigger delivers by itself, so it is looked for in every document. A gate is tried only on what would match.
        triggers, gates = [], []
        for profile in profiles:
            rule_alone = profile.scoring is None and profile.settings.rule is not None and not profile.watched
            triggers.append(profile.settings.rule if rule_alone else profile.settings.always)
            gates.append(None if rule_alone else profile.settings.rule)
        self._triggers, self._gates = ProfileRules(triggers), ProfileRules(gates)
        self.reads_metadata = self._triggers.reads_metadata or self._gates.reads_metadata
        self._watch = WatchMatcher(profiles) if any(profile.watched for profile in profiles) else None
        self._thresholds = np.array([profile.threshold for profile in profiles] if self._watch else [])

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None = None) -> Found:
        """Select by the profiles' thresholds or, to rank, by a lowest score given for each profile."""
        size, triggered = self._triggers.leading_matches(batch)
        is_alert = self._is_alert[triggered[1]]
        scored = []
        for layer in self.scorers.layers:
            floors = layer.floors(lowest_scores)
            scored.append((layer, floors, layer.scorer.score(batch, floors, layer.own_pairs(triggered))))
        sightings, sighted = None, np.empty(0, np.int64)
        if self._watch:
            sightings = self._watch.find(batch.rule_tokens)
            least = (self._thresholds if lowest_scores is None else lowest_scores)[sightings.profiles]
            is_triggered = self._places_of((sightings.documents, sightings.profiles), triggered) >= 0
            sighted = np.flatnonzero(self._is_alert[sightings.profiles] & (sightings.scores >= least) & ~is_triggered)
        alerts = triggered[0][is_alert], triggered[1][is_alert]
        return Found(batch, size, triggered, alerts, scored, sightings, sighted)

    def hits(self, found: Found, first: int, end: int, *, explained: bool) -> Hits:
        """Return what the profiles deliver of the documents `first:end`."""
        parts = [self._alerts(found, first, end, explained), *self._scored(found, first, end, explained)]
        if (sightings := found.sightings) is not None:
            own = found.sighted[slice(*np.searchsorted(sightings.documents[found.sighted], (first, end)))]
            whys = [Why([], [], None) for _ in own] if explained else []
            parts.append(Hits(sightings.documents[own], sightings.profiles[own], sightings.scores[own], whys))
        hits = self._merge(found, parts)
        if explained and self._gates:
            gated = np.flatnonzero(self._gates.has_rule[hits.profiles])
            terms = self._gates.terms_that_hit(found.batch, hits.documents[gated], hits.profiles[gated])
            for at, own_terms in zip(gated.tolist(), terms, strict=True):
                hits.whys[at].terms = _distinct(hits.whys[at].terms + own_terms)
        if explained and self._watch and sightings is not None:
            _name_entities(hits.whys, self._places_of(hits[:2], sightings[:2]), self._watch, sightings, found.batch)
        return hits

    def _alerts(self, found: Found, first: int, end: int, explained: bool) -> Hits:
        own = slice(*np.searchsorted(found.alerts[0], (first, end)))
        documents, profiles, whys = found.alerts[0][own], found.alerts[1][own], []
        if explained:
            terms = self._triggers.terms_that_hit(found.batch, documents, profiles)
            whys = [Why(own, [], None, rule) for own, rule in zip(terms, self._triggers.quoted[profiles], strict=True)]
        return Hits(documents, profiles, np.ones(len(profiles)), whys)

    def _scored(self, found: Found, first: int, end: int, explained: bool) -> Iterator[Hits]:
        for layer, floors, all_scored in found.scored:
            scored = all_scored.of_documents(first, end)
            profiles = layer.members[scored.profiles]
            whys = []
            if explained and len(profiles):
                whys = layer.scorer.explain(found.batch, scored)
                forced = np.flatnonzero(scored.margins < floors[scored.profiles])
                terms = self._triggers.terms_that_hit(found.batch, scored.documents[forced], profiles[forced])
                for at, own in zip(forced.tolist(), terms, strict=True):
                    whys[at].rule, whys[at].terms = self._triggers.quoted[profiles[at]], _distinct(own + whys[at].terms)
            yield Hits(scored.documents, profiles, layer.scorer.to_scores(scored.margins), whys)

    def _merge(self, found: Found, parts: list[Hits]) -> Hits:
        """Put the parts in one order, without the pairs that a gate stops, or that lack a watched name."""
        parts = [part for part in parts if len(part.profiles)] or parts[:1]
        if len(parts) == 1 and not self._gates and not self._watch:
            return parts[0]
        documents, profiles, scores = (np.concatenate([part[column] for part in parts]) for column in range(3))
        whys = np.fromiter(chain.from_iterable(part.whys for part in parts), object)
        order = np.argsort(self._keys((documents, profiles)), kind="stable")
        if self._watch and found.sightings is not None:
            pairs = documents[order], profiles[order]
            is_found = (self._places_of(pairs, found.sightings[:2]) >= 0) | (
                self._places_of(pairs, found.triggered) >= 0
            )
            order = order[is_found | ~self._watch.has_list[pairs[1]]]
        order = order[self._gates.allow(found.batch, documents[order], profiles[order])]
        return Hits(documents[order], profiles[order], scores[order], whys[order].tolist() if len(whys) else [])

    def _keys(self, pairs: Pairs) -> Array:
        keys: Array = pairs[0] * len(self._is_alert) + pairs[1]
        return keys

    def _places_of(self, some: Pairs, among: Pairs) -> Array:
        """Return the place of each pair among others, which are in order, or -1."""
        keys, others = self._keys(some), np.append(self._keys(among), -1)
        places = np.searchsorted(others[:-1], keys)
        return np.where(others[places] == keys, places, -1)


def _name_entities(
    whys: list[Why], places: Array, watch: WatchMatcher, sightings: Sightings, batch: TokenisedBatch
) -> None:
    """Give each match its entities, and put the first few at the head of its terms, as the document writes them."""
    tokens, text = batch.rule_tokens, batch.tokens.buffer.data
    for at, pair in zip(np.flatnonzero(places >= 0).tolist(), places[places >= 0].tolist(), strict=True):
        firsts, lasts = sightings.stretches[sightings.bounds[pair] : sightings.bounds[pair + 1]][:MOST_NAMED_TERMS].T
        spans = zip(tokens.starts[firsts].tolist(), tokens.ends[lasts].tolist(), strict=True)
        written = [" ".join(str(text[start:end], "utf-8").split()) for start, end in spans]
        whys[at].entities, whys[at].terms = watch.names(sightings, pair), _distinct(written + whys[at].terms)


def _distinct(terms: list[str]) -> list[str]:
    first: dict[str, str] = {}
    for term in terms:
        first.setdefault(term.lower(), term)
    return list(first.values())

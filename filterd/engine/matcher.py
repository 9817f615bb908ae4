"""Joins scores, rules and watch lists into hits: `rule` must hold, and then a score or `always` delivers.

A score needs a name from the watch list, if there is one. With nothing else to score by, that name's prominence is it.
A verdict on the document makes the score 1 or 0.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.engine.profile_rules import ProfileRules
from filterd.engine.steps import BATCH_PAIRS
from filterd.engine.verdicts import Decisions
from filterd.model.schema import TrainedProfile
from filterd.profiles.profile import Method
from filterd.rules.ruleset import MOST_NAMED_TERMS
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Pairs, WhyColumns
from filterd.signals.scorer import NO_PAIRS, Scored, Scorer
from filterd.signals.watch_lists import Sightings, WatchMatcher


class Hits(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    scores: Array
    whys: WhyColumns | None = None  # a ranking has none

    @classmethod
    def merged(cls, parts: Sequence["Hits"]) -> "Hits":
        parts = [part for part in parts if len(part.profiles)] or [NO_HITS]
        if len(parts) == 1:
            return parts[0]
        documents, profiles, scores = (np.concatenate([part[column] for part in parts]) for column in range(3))
        whys = [part.whys for part in parts if part.whys is not None]
        hits = cls(documents, profiles, scores, WhyColumns.joined(whys) if whys else None)
        return hits.take((documents << 32 | profiles).argsort(kind="stable"))

    def take(self, places: Array) -> "Hits":
        whys = None if self.whys is None else self.whys.take(places)
        return Hits(self.documents[places], self.profiles[places], self.scores[places], whys)


NO_HITS = Hits(*NO_PAIRS, np.empty(0))

_Part = tuple[Hits, Callable[[], WhyColumns]]
"""Hits of one kind, and how to explain them."""


class _MethodGroup:
    """The scored profiles of one method. `members` are ascending, and turn the scorer's numbers into the matcher's."""

    def __init__(self, profiles: Sequence[TrainedProfile], members: list[int], method: Method) -> None:
        self.scorer, self.members = Scorer([profiles[member] for member in members], method), np.array(members)
        self._thresholds = self.scorer.to_margins(np.array([profiles[member].threshold for member in members]))

    def floors(self, lowest_scores: Array | None, is_muted: Array) -> Array:
        """Return the margins to reach: those of the thresholds, or of a score for each of the matcher's profiles."""
        floors = self._thresholds if lowest_scores is None else self.scorer.to_margins(lowest_scores[self.members])
        return np.where(is_muted[self.members], np.inf, floors)

    def pairs_of(self, pairs: Pairs) -> Pairs:
        """Keep the pairs of these profiles, in the scorer's numbering."""
        if not len(pairs[1]):
            return pairs
        is_member, numbers = numbers_among(pairs[1], self.members)
        return pairs[0][is_member], numbers


def _method_groups(profiles: Sequence[TrainedProfile]) -> list[_MethodGroup]:
    members: dict[Method, list[int]] = defaultdict(list)
    for number, profile in enumerate(profiles):
        if profile.scoring is not None:
            members[profile.method].append(number)
    return [_MethodGroup(profiles, numbers, method) for method, numbers in members.items()]


def numbers_among(profiles: Array, members: Array) -> tuple[Array, Array]:
    """Tell which of the profiles are among the ascending `members`, and where those stand there."""
    numbers = members.searchsorted(profiles) % len(members)
    is_member = members[numbers] == profiles
    return is_member, numbers[is_member]


class SelectedPairs(NamedTuple):
    """The pairs that a rule, a name or a score selects among a batch's first documents. No gate has been tried yet."""

    batch: TokenisedBatch
    size: int  # the number of those documents: fewer than the batch has, if there are too many pairs
    triggered: Pairs
    alerts: Pairs  # those of them whose profile has no score
    scored: list[tuple[_MethodGroup, Array, Scored]]  # with each group's floors
    sightings: Sightings | None
    sighted: Array  # the places of those that deliver by themselves

    def counts(self) -> Array:
        """Return each document's number of pairs."""
        sighted = [] if self.sightings is None else [self.sightings.documents[self.sighted]]
        documents = np.concatenate([self.alerts[0], *sighted, *(scored.documents for _, _, scored in self.scored)])
        return np.bincount(documents, minlength=self.size)[: self.size]


class Matcher:
    """Profiles are numbered by their place in `profiles`."""

    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.profiles, self._groups = profiles, _method_groups(profiles)
        self._is_muted = np.zeros(len(profiles), np.bool_)
        self._is_alert = np.array([profile.scoring is None for profile in profiles], np.bool_)
        # A trigger delivers by itself, so it is looked for in every document. A gate is tried only on what would match.
        triggers, gates = [], []
        for profile in profiles:
            rule_alone = profile.scoring is None and profile.settings.rule is not None and not profile.watched
            triggers.append(profile.settings.rule if rule_alone else profile.settings.always)
            gates.append(None if rule_alone else profile.settings.rule)
        variants = np.array([profile.rule_variants for profile in profiles], np.bool_)
        self._triggers, self._gates = ProfileRules(triggers, variants), ProfileRules(gates, variants)
        self.reads_metadata = self._triggers.reads_metadata or self._gates.reads_metadata
        self._watch = WatchMatcher(profiles) if any(profile.watched for profile in profiles) else None
        self._thresholds = np.array([profile.threshold for profile in profiles] if self._watch else [])

    def with_scorings_of(self, profiles: Sequence[TrainedProfile]) -> "Matcher":
        """Return a matcher for the same profiles, relearned. It shares the rules and watch lists, and mutes none."""
        matcher = copy(self)
        matcher.profiles, matcher._groups = profiles, _method_groups(profiles)
        matcher._is_muted = np.zeros_like(self._is_muted)
        return matcher

    def mute(self, profiles: list[int]) -> None:
        """These deliver nothing from now on. Where profiles compete, they still keep documents from the others."""
        self._is_muted[profiles] = True

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None, decisions: Decisions | None) -> SelectedPairs:
        """Select by the profiles' thresholds or, to rank, by a lowest score given for each profile."""
        size, triggered = self._triggers.leading_matches(batch)
        if len(triggered[1]) and (is_muted := self._is_muted[triggered[1]]).any():
            triggered = triggered[0][~is_muted], triggered[1][~is_muted]
        is_alert = self._is_alert[triggered[1]]
        if decisions is not None:
            decisions = decisions.take(~self._is_muted[decisions.profiles])
        if decisions is not None and lowest_scores is not None:  # no score reaches more than 1
            is_triggered = self._places_of(decisions[:2], triggered) >= 0
            decisions = decisions.take(is_triggered | (lowest_scores[decisions.profiles] <= 1))
        scored = []
        for group in self._groups:
            floors = group.floors(lowest_scores, self._is_muted)
            reached = self._score(batch, group, floors, triggered, decisions, explainable=lowest_scores is None)
            size = min(size, reached.size)
            scored.append((group, floors, reached))
        sightings, sighted = None, np.empty(0, np.int64)
        if self._watch:
            sightings = self._watch.find(batch.rule_tokens)
            least = (self._thresholds if lowest_scores is None else lowest_scores)[sightings.profiles]
            is_triggered = self._places_of((sightings.documents, sightings.profiles), triggered) >= 0
            may_deliver = self._is_alert[sightings.profiles] & ~self._is_muted[sightings.profiles]
            sighted = np.flatnonzero(may_deliver & (sightings.scores >= least) & ~is_triggered)
        alerts = triggered[0][is_alert], triggered[1][is_alert]
        return SelectedPairs(batch, size, triggered, alerts, scored, sightings, sighted)

    def hits(self, found: SelectedPairs, first: int, end: int, *, explained: bool) -> Hits:
        """Return what the profiles deliver of the documents `first:end`."""
        parts = [*self._alerts(found, first, end), *self._scored(found, first, end), *self._sighted(found, first, end)]
        return Hits.merged(
            [hits._replace(whys=self._completed(found, hits, why()) if explained else None) for hits, why in parts]
        )

    def _score(
        self,
        batch: TokenisedBatch,
        group: _MethodGroup,
        floors: Array,
        triggered: Pairs,
        decisions: Decisions | None,
        *,
        explainable: bool,
    ) -> Scored:
        """A pair that a verdict decides is scored too, for its `why`, and then given an infinite margin."""
        score = partial(group.scorer.score, batch, floors, explainable=explainable, enough=BATCH_PAIRS)
        forced = group.pairs_of(triggered)
        if decisions is None:
            return score(forced)
        approved = group.pairs_of(decisions.take(decisions.relevant)[:2])
        scored = score(np.divmod(np.union1d(self._keys(forced), self._keys(approved)), len(self._is_alert)))
        places = self._places_of((scored.documents, group.members[scored.profiles]), decisions[:2])
        decided = np.flatnonzero(places >= 0)
        scored.margins[decided] = np.where(decisions.relevant[places[decided]], np.inf, -np.inf)
        is_forced = self._places_of((scored.documents, scored.profiles), forced) >= 0
        return scored.take(np.flatnonzero(is_forced | (scored.margins >= floors[scored.profiles])))

    def _alerts(self, found: SelectedPairs, first: int, end: int) -> Iterator[_Part]:
        delivered = self._delivered(found, found.alerts, first, end)
        documents, profiles = found.alerts[0][delivered], found.alerts[1][delivered]

        def explain() -> WhyColumns:
            why = WhyColumns.empty(len(profiles))
            why.terms = self._triggers.terms_that_hit(found.batch, documents, profiles)
            why.rule = self._triggers.quoted(profiles)
            return why

        if len(profiles):
            yield Hits(documents, profiles, np.ones(len(profiles))), explain

    def _scored(self, found: SelectedPairs, first: int, end: int) -> Iterator[_Part]:
        for group, floors, all_scored in found.scored:
            pairs = all_scored.documents, group.members[all_scored.profiles]
            delivered = self._delivered(found, pairs, first, end)
            scored = all_scored.take(delivered)
            if len(scored.profiles):
                hits = Hits(scored.documents, pairs[1][delivered], group.scorer.to_scores(scored.margins))
                yield hits, partial(self._explain_scored, found.batch, group, floors, scored)

    def _explain_scored(self, batch: TokenisedBatch, group: _MethodGroup, floors: Array, scored: Scored) -> WhyColumns:
        why = group.scorer.explain(batch, scored)
        if self._triggers and len(forced := np.flatnonzero(scored.margins < floors[scored.profiles])):
            profiles = group.members[scored.profiles[forced]]
            terms = self._triggers.terms_that_hit(batch, scored.documents[forced], profiles)
            why.terms = why.terms.extended(forced, terms, leading=True)
            why.rule = self._triggers.quoted(profiles).spread(forced, len(scored.profiles))
        return why

    def _sighted(self, found: SelectedPairs, first: int, end: int) -> Iterator[_Part]:
        if (sightings := found.sightings) is not None:
            pairs = sightings.documents[found.sighted], sightings.profiles[found.sighted]
            if len(kept := found.sighted[self._delivered(found, pairs, first, end)]):
                hits = Hits(sightings.documents[kept], sightings.profiles[kept], sightings.scores[kept])
                yield hits, partial(WhyColumns.empty, len(kept))

    def _delivered(self, found: SelectedPairs, pairs: Pairs, first: int, end: int) -> Array | slice:
        """Return the places of these documents' pairs, without those that a gate stops, or that lack a watched name."""
        start, stop = pairs[0].searchsorted((first, end)).tolist()
        if start == stop or not (self._gates or self._watch):
            return slice(start, stop)
        places = np.arange(start, stop)
        if self._watch and found.sightings is not None:
            some = pairs[0][places], pairs[1][places]
            is_found = (self._places_of(some, found.sightings[:2]) >= 0) | (self._places_of(some, found.triggered) >= 0)
            places = places[is_found | ~self._watch.has_list[some[1]]]
        allowed: Array = places[self._gates.allow(found.batch, pairs[0][places], pairs[1][places])]
        return allowed

    def _completed(self, found: SelectedPairs, hits: Hits, why: WhyColumns) -> WhyColumns:
        """Add the terms of gates, and the entities, of which the first few also lead the terms."""
        if self._gates:
            gated = np.flatnonzero(self._gates.has_rule[hits.profiles])
            terms = self._gates.terms_that_hit(found.batch, hits.documents[gated], hits.profiles[gated])
            why.terms = why.terms.extended(gated, terms, leading=False)
        if self._watch and (sightings := found.sightings) is not None:
            places = self._places_of(hits[:2], sightings[:2])
            named, pairs = np.flatnonzero(places >= 0), places[places >= 0]
            written = self._watch.spellings(found.batch.rule_tokens, sightings, pairs, MOST_NAMED_TERMS)
            why.terms = why.terms.extended(named, written, leading=True)
            why.entities = self._watch.names(sightings, pairs).spread(named, len(places))
        return why

    def _keys(self, pairs: Pairs) -> Array:
        keys: Array = pairs[0] * len(self._is_alert) + pairs[1]
        return keys

    def _places_of(self, some: Pairs, among: Pairs) -> Array:
        """Return the place of each pair among others, which are in order, or -1."""
        keys, others = self._keys(some), np.append(self._keys(among), -1)
        places = np.searchsorted(others[:-1], keys)
        return np.where(others[places] == keys, places, -1)

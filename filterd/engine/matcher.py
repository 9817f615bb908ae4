"""Joins scores and rules into verdicts: `rule` must hold, and then a score or `always` delivers."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.records import Why
from filterd.engine.layers import Layer, Layers
from filterd.engine.steps import BATCH_PAIRS
from filterd.model.schema import TrainedProfile
from filterd.rules.ruleset import RuleSet
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Pairs
from filterd.signals.scorer import NO_PAIRS, Scored


class Hits(NamedTuple):
    """Pairs of a document and a profile, ordered by document and then by profile."""

    documents: Array
    profiles: Array
    scores: Array
    whys: list[Why]  # empty in a ranking


NO_HITS = Hits(*NO_PAIRS, np.empty(0), [])


class Found(NamedTuple):
    """The pairs that a rule or a score selects among a batch's first documents. No gate has been tried yet."""

    batch: TokenisedBatch
    size: int  # the number of those documents: fewer than the batch has, if rules hold for too many pairs
    alerts: Pairs
    scored: list[tuple[Layer, Array, Scored]]  # with each layer's floors

    def counts(self) -> Array:
        """Return each document's number of pairs."""
        documents = np.concatenate([self.alerts[0], *(scored.documents for _, _, scored in self.scored)])
        return np.bincount(documents, minlength=self.size)[: self.size]


class _Rules:
    """One optional rule for each profile."""

    def __init__(self, texts: Sequence[str | None]) -> None:
        self.texts = texts
        self.owners = np.array([place for place, text in enumerate(texts) if text is not None], np.int64)
        self._numbers = np.full(len(texts), -1, np.int64)
        self._numbers[self.owners] = np.arange(len(self.owners))
        self._rules = RuleSet([text for text in texts if text is not None])
        self.reads_metadata = self._rules.reads_metadata

    def leading_matches(self, batch: TokenisedBatch) -> tuple[int, Pairs]:
        if not len(self.owners):
            return len(batch.documents), NO_PAIRS
        size, (documents, numbers) = self._rules.leading_matches(batch.documents, batch.tokens, BATCH_PAIRS)
        return size, (documents, self.owners[numbers])

    def allow(self, batch: TokenisedBatch, documents: Array, profiles: Array) -> Array:
        """Tell for each pair whether the profile's rule holds, or it has none."""
        numbers = self._numbers[profiles]
        allowed: Array = numbers < 0
        ruled = np.flatnonzero(~allowed)
        if len(ruled):
            allowed[ruled] = self._rules.holds(batch.documents, batch.tokens, documents[ruled], numbers[ruled])
        return allowed


class Matcher:
    def __init__(self, profiles: Sequence[TrainedProfile]) -> None:
        self.scorers = Layers(profiles)
        self._is_alert = np.array([profile.scoring is None for profile in profiles], np.bool_)
        # A trigger delivers by itself, so it is looked for in every document. A gate is tried only on what would match.
        triggers, gates = [], []
        for profile in profiles:
            rule_alone = profile.scoring is None and profile.settings.rule is not None
            triggers.append(profile.settings.rule if rule_alone else profile.settings.always)
            gates.append(None if rule_alone else profile.settings.rule)
        self._triggers, self._gates = _Rules(triggers), _Rules(gates)
        self.reads_metadata = self._triggers.reads_metadata or self._gates.reads_metadata

    def find(self, batch: TokenisedBatch, lowest_scores: Array | None = None) -> Found:
        """Select by the profiles' thresholds or, to rank, by a lowest score given for each profile."""
        size, triggered = self._triggers.leading_matches(batch)
        is_alert = self._is_alert[triggered[1]]
        scored = []
        for layer in self.scorers.layers:
            floors = layer.floors(lowest_scores)
            scored.append((layer, floors, layer.scorer.score(batch, floors, layer.own_pairs(triggered))))
        return Found(batch, size, (triggered[0][is_alert], triggered[1][is_alert]), scored)

    def hits(self, found: Found, first: int, end: int, *, explained: bool) -> Hits:
        """Return what the profiles deliver of the documents `first:end`."""
        batch, own = found.batch, slice(*np.searchsorted(found.alerts[0], (first, end)))
        documents, profiles = found.alerts[0][own], found.alerts[1][own]
        whys = [Why([], [], None, self._triggers.texts[place]) for place in profiles.tolist()] if explained else []
        parts = [Hits(documents, profiles, np.ones(len(profiles)), whys)]

        for layer, floors, all_scored in found.scored:
            scored = all_scored.of_documents(first, end)
            profiles = layer.members[scored.profiles]
            whys = []
            if explained and len(profiles):
                whys = layer.scorer.explain(batch, scored)
                for at in np.flatnonzero(scored.margins < floors[scored.profiles]):
                    whys[at].rule = self._triggers.texts[profiles[at]]
            parts.append(Hits(scored.documents, profiles, layer.scorer.to_scores(scored.margins), whys))
        return self._merge(batch, parts)

    def _merge(self, batch: TokenisedBatch, parts: list[Hits]) -> Hits:
        """Put the parts in one order, without the pairs that a gate stops."""
        parts = [part for part in parts if len(part.profiles)] or parts[:1]
        if len(parts) == 1 and not self._gates.owners.size:
            return parts[0]
        documents, profiles, scores = (np.concatenate([part[column] for part in parts]) for column in range(3))
        whys = np.fromiter(chain.from_iterable(part.whys for part in parts), object)
        order = np.argsort(documents * len(self._is_alert) + profiles, kind="stable")
        order = order[self._gates.allow(batch, documents[order], profiles[order])]
        return Hits(documents[order], profiles[order], scores[order], whys[order].tolist() if len(whys) else [])

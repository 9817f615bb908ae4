"""One optional rule for each profile, run over batches."""

from collections.abc import Sequence

import numpy as np

from filterd.core.columns import Column, objects
from filterd.core.kernel import Array
from filterd.engine.steps import BATCH_PAIRS
from filterd.rules.ruleset import RuleSet
from filterd.signals.batch import TokenisedBatch
from filterd.signals.protocol import Pairs
from filterd.signals.scorer import NO_PAIRS

LONGEST_QUOTED_RULE = 200  # characters, in `why`


class ProfileRules:
    def __init__(self, texts: Sequence[str | None], variants: Array) -> None:
        self.has_rule = np.array([text is not None for text in texts], np.bool_)
        self._owners = np.flatnonzero(self.has_rule)
        self._numbers = np.cumsum(self.has_rule) - 1
        self.reads_metadata = False
        if rules := [text for text in texts if text is not None]:  # or else none of these is ever asked for
            self._rules = RuleSet(rules, variants[self.has_rule].tolist())
            self._quoted = objects(map(_shortened, rules))
            self.reads_metadata = self._rules.reads_metadata

    def __bool__(self) -> bool:
        return bool(len(self._owners))

    def leading_matches(self, batch: TokenisedBatch) -> tuple[int, Pairs]:
        if not self:
            return len(batch.documents), NO_PAIRS
        size, (documents, numbers) = self._rules.leading_matches(batch.documents, batch.rule_tokens, BATCH_PAIRS)
        return size, (documents, self._owners[numbers])

    def allow(self, batch: TokenisedBatch, documents: Array, profiles: Array) -> Array:
        """Tell for each pair whether the profile's rule holds, or it has none."""
        allowed: Array = ~self.has_rule[profiles]
        ruled = np.flatnonzero(~allowed)
        if len(ruled):
            numbers = self._numbers[profiles[ruled]]
            allowed[ruled] = self._rules.holds(batch.documents, batch.rule_tokens, documents[ruled], numbers)
        return allowed

    def terms_that_hit(self, batch: TokenisedBatch, documents: Array, profiles: Array) -> Column:
        """Each of the profiles must have a rule."""
        if not len(profiles):
            return Column.empty(0)
        return self._rules.terms_that_hit(batch.documents, batch.rule_tokens, documents, self._numbers[profiles])

    def quoted(self, profiles: Array) -> Column:
        """Each of the profiles must have a rule."""
        return Column.of(self._quoted, self._numbers[profiles])


def _shortened(rule: str) -> str:
    return rule if len(rule) <= LONGEST_QUOTED_RULE else rule[: LONGEST_QUOTED_RULE // 2] + "…"

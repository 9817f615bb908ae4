"""The `phrases` signal: the weights of a profile's key pairs that a document holds, summed and capped at 1."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.columns import Column, objects
from filterd.core.kernel import Array
from filterd.model.methods import MethodTraits
from filterd.model.schema import Scoring
from filterd.phrases.pairs import PRESETS
from filterd.profiles.profile import Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.phrases import matching
from filterd.signals.phrases.learning import learn_phrases
from filterd.signals.protocol import Examples, Pairs, Signal, WhyColumns


class PhraseSignal(Signal):
    name = "phrases"

    @classmethod
    def learn(cls, scoring: Scoring, examples: Examples) -> Scoring:
        phrases, key_pairs = learn_phrases(examples)
        return replace(scoring, phrases=phrases, key_pairs=key_pairs)

    @classmethod
    def extend(cls, scoring: Scoring, examples: Examples) -> Scoring:
        """New phrases only explain. The key pairs stay those that the weight was fitted for."""
        known = {phrase.words for phrase in scoring.phrases}
        new = [phrase for phrase in learn_phrases(examples).phrases if phrase.words not in known]
        return replace(scoring, phrases=scoring.phrases + new)

    @classmethod
    def default_weight(cls, scoring: Scoring) -> float:
        """Mined phrases only explain: the terms' adjacent pairs already know what they do."""
        return float(any(not phrase.support for phrase in scoring.phrases))

    @classmethod
    def explains(cls, method: MethodTraits) -> bool:
        return True

    def __init__(self, scorings: Sequence[Scoring], settings: Sequence[Settings]) -> None:
        self._table = matching.build_table(
            [scoring.key_pairs for scoring in scorings],
            [[phrase.words for phrase in scoring.phrases] for scoring in scorings],
            [PRESETS[setting.phrase_matching].max_distance for setting in settings],
        )
        self._texts = objects(phrase.text for scoring in scorings for phrase in scoring.phrases)

    def values(self, batch: TokenisedBatch, pairs: Pairs) -> Array:
        capped: Array = np.minimum(matching.pair_sums(self._table, batch.tokens, *pairs), 1)
        return capped

    def explain(self, batch: TokenisedBatch, pairs: Pairs, why: WhyColumns) -> None:
        why.phrases = Column(self._texts, matching.phrases_held(self._table, batch.tokens, *pairs))

"""A live profile: the deployed one, learned again with its judgements."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.feedback import parameters
from filterd.learning.feedback.correction import corrected
from filterd.learning.feedback.memorising import memorise
from filterd.learning.few_shot.trainer import learn_from_examples
from filterd.model.schema import Model, TrainedProfile


class Learner:
    def __init__(self, model: Model) -> None:
        self._documents = model.documents
        self._background = Background(model.background, model.weibull)

    def relearn(self, deployed: TrainedProfile, judgements: Sequence[Judgement]) -> TrainedProfile:
        """`judgements` come oldest first. With none, the result is the deployed profile."""
        if not judgements:
            return deployed
        sizes = [len(one.document.title.encode()) + len(one.document.text.encode()) for one in reversed(judgements)]
        judgements = judgements[-int(np.sum(np.cumsum(sizes) <= parameters.LEARNED_BYTES)) :]
        weights = _faded_weights(judgements, deployed.settings.half_life)
        judgements = [
            one for one, weight in zip(judgements, weights, strict=True) if weight > parameters.FORGOTTEN_WEIGHT
        ]
        weights = weights[weights > parameters.FORGOTTEN_WEIGHT]
        if deployed.fully_judged:
            scoring = corrected(deployed, judgements, weights, self._background)
        else:
            scoring = learn_from_examples(self._evidence(deployed, judgements), judgements, weights, self._background)
        fresh = [one for one, weight in zip(judgements, weights, strict=True) if weight > parameters.MEMORISED_WEIGHT]
        return replace(deployed, scoring=memorise(replace(deployed, scoring=scoring), fresh, self._background))

    def _evidence(self, deployed: TrainedProfile, judgements: Sequence[Judgement]) -> Evidence:
        # A judgement of one of the profile's own examples overrules the example.
        judged = {(one.document.title, one.document.text) for one in judgements}
        examples, counterexamples = (
            [own for own in map(self._documents.__getitem__, places) if (own.title, own.text) not in judged]
            for places in (deployed.examples, deployed.counterexamples)
        )
        return Evidence(deployed.settings, examples, counterexamples)


def _faded_weights(judgements: Sequence[Judgement], half_life: float | None) -> Array:
    """Halve a judgement's weight for each half-life that its document is older than the newest judged one."""
    times = np.array([one.document.timestamp.timestamp() if one.document.timestamp else np.nan for one in judgements])
    if half_life is None or np.isnan(times).all():
        return np.ones(len(judgements))
    weights: Array = 0.5 ** (np.nan_to_num(np.nanmax(times) - times) / half_life)
    return weights

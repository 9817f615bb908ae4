"""A live profile: the deployed one, learned again with its judgements."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.learning.background import Background
from filterd.learning.evidence import Evidence
from filterd.learning.feedback import format_1, parameters, questions
from filterd.learning.feedback.adaptation import adapted
from filterd.learning.feedback.correction import corrected, with_explaining_examples
from filterd.learning.feedback.doubts import with_doubts
from filterd.learning.feedback.memorising import memorise
from filterd.learning.feedback.volume import governed
from filterd.learning.few_shot.intent import intent_of
from filterd.learning.few_shot.trainer import learn_from_examples, with_signals
from filterd.learning.meaning.space import SemanticSpace
from filterd.model.schema import Model, Scoring, TermVectors, TrainedProfile
from filterd.signals.probability import probability_of
from filterd.signals.scorer import margins_of


class Learner:
    def __init__(self, model: Model) -> None:
        self._format_version = model.format_version
        self.background = Background(model.background, model.weibull, model.folding)
        self.space = SemanticSpace(model.term_vectors or TermVectors(), self.background)

    def relearn(
        self, deployed: TrainedProfile, documents: Sequence[Document], judgements: Sequence[Judgement]
    ) -> TrainedProfile:
        """`documents` hold the profile's examples, and `judgements` come oldest first. With none, nothing changes."""
        if not judgements:
            return deployed
        sizes = [len(one.document.title.encode()) + len(one.document.text.encode()) for one in reversed(judgements)]
        judgements = judgements[-int(np.sum(np.cumsum(sizes) <= parameters.LEARNED_BYTES)) :]
        weights = _faded_weights(judgements, deployed.settings.half_life)
        judgements = [
            one for one, weight in zip(judgements, weights, strict=True) if weight > parameters.FORGOTTEN_WEIGHT
        ]
        weights = weights[weights > parameters.FORGOTTEN_WEIGHT]
        evidence = _evidence(deployed, documents, judgements)
        if deployed.fully_judged:
            scoring = corrected(deployed, judgements, weights, self.background)
        elif self._format_version == 1:
            scoring = format_1.relearned(evidence, judgements, weights, self.background)
        else:
            scoring = self._adapted(deployed, evidence, judgements, weights)
        fresh = [one for one, weight in zip(judgements, weights, strict=True) if weight > parameters.MEMORISED_WEIGHT]
        return replace(deployed, scoring=memorise(replace(deployed, scoring=scoring), fresh, self.background))

    def most_telling(
        self, profile_as_learned: TrainedProfile, judgements: Sequence[Judgement], candidates: Sequence[Document]
    ) -> int | None:
        """Return the place of the candidate whose verdict would tell most, or None if none is worth asking about."""
        if not candidates:
            return None
        judged = [judgement.document for judgement in judgements[-parameters.CANDIDATES :]]
        batch = self.background.batch.like([*candidates, *judged])
        unasked, answered = np.split(np.arange(len(batch.documents)), [len(candidates)])
        margins = margins_of(profile_as_learned, batch)
        return questions.most_telling(margins, unasked, answered, self.background, self.space, batch.vectors)

    def _adapted(
        self, deployed: TrainedProfile, evidence: Evidence, judgements: Sequence[Judgement], weights: Array
    ) -> Scoring:
        first = deployed.scoring or Scoring()
        intent = intent_of(deployed.settings, first.keywords.listed if first.keywords else (), first.point or b"")
        if len(evidence.examples) < len(deployed.examples):
            first = learn_from_examples(intent, evidence, self.background, self.space)

        relevant = np.array([judgement.relevant for judgement in judgements])
        liked = [judgement.document for judgement in judgements if judgement.relevant]
        if len(intent.query.terms) and self._only_confirm(deployed, judgements):
            return with_explaining_examples(first, intent.settings, liked, self.background)
        delivered = self.background.places_of([judgement.document for judgement in judgements]) < 0
        scoring = adapted(first, intent, evidence, judgements, weights, self.background, self.space)
        scoring = governed(first, scoring, relevant, weights, delivered, self.background)
        if deployed.settings.aim.measure != "utility":
            scoring = replace(scoring, threshold=first.threshold)
        scoring = with_signals(scoring, intent.settings, evidence.examples + liked, self.background)

        against = [Judgement(document, False) for document in evidence.counterexamples]
        all_weights = np.r_[np.ones(len(against)), weights]
        return with_doubts(replace(deployed, scoring=scoring), [*against, *judgements], all_weights, self.background)

    def _only_confirm(self, deployed: TrainedProfile, judgements: Sequence[Judgement]) -> bool:
        """A few approvals of what the author's words already deliver are no reason to deliver anything else."""
        if len(judgements) > parameters.FREE_APPROVALS or not all(judgement.relevant for judgement in judgements):
            return False
        batch = self.background.batch.like([judgement.document for judgement in judgements])
        return bool(np.all(probability_of(margins_of(deployed, batch)) >= deployed.threshold))


def _evidence(deployed: TrainedProfile, documents: Sequence[Document], judgements: Sequence[Judgement]) -> Evidence:
    """A judgement of one of the profile's own examples overrules the example."""
    judged = {(one.document.title, one.document.text) for one in judgements}
    examples, counterexamples = (
        [own for own in map(documents.__getitem__, places) if (own.title, own.text) not in judged]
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

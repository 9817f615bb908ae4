"""A profile as it is with all its judgements, and what to ask next."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from filterd.core.kernel import Array
from filterd.core.records import Document, Judgement
from filterd.learning import tuned
from filterd.learning.background import Background
from filterd.learning.feedback import questions
from filterd.learning.feedback.regression import regressed
from filterd.learning.feedback.rows import reading_digest, rows_of
from filterd.learning.meaning.space import SemanticSpace
from filterd.model.schema import Model, Scoring, TermVectors, TrainedProfile
from filterd.signals.probability import margin_of, probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS
from filterd.signals.scorer import margins_of

FREE_APPROVALS = 4  # so many approvals of what the profile delivers anyway change nothing
APPROVALS_AN_OBJECTION = 8  # that each objection lets count in full

_TRUSTED_MISSES = 8  # so many approvals of what the prior passes over count in full
_EXAMPLE_WEIGHT = 0.5  # against an approval's, as the prior has the examples already
_LARGE_TOPIC = 0.01  # of the background; a topic of this size explores half as far as the largest
_HALVING_VERDICTS = 30  # after so many, a profile explores half as far


class Learner:
    """Learns the profiles of one background. Its results depend on the arguments alone."""

    def __init__(self, background: Background, space: SemanticSpace) -> None:
        self.background, self.space = background, space

    @classmethod
    def of(cls, model: Model) -> "Learner":
        background = Background(model.background, model.weibull, model.folding)
        return cls(background, SemanticSpace(model.term_vectors or TermVectors(), background))

    def relearn(
        self, deployed: TrainedProfile, documents: Sequence[Document], judgements: Sequence[Judgement]
    ) -> TrainedProfile:
        """`documents` hold the profile's examples, and `judgements` come oldest first. With none, nothing changes."""
        if not judgements:
            return deployed
        prior = replace(deployed, scoring=deployed.prior or deployed.scoring)
        scoring = self.learned(prior, *deployed.examples_in(documents), judgements)
        liked = [judgement.document for judgement in judgements if judgement.relevant]
        return replace(deployed, scoring=self._explained_by(liked, scoring, deployed))

    def learned(
        self,
        prior: TrainedProfile,
        examples: Sequence[Document],
        counterexamples: Sequence[Document],
        judgements: Sequence[Judgement] = (),
    ) -> Scoring:
        """A judgement of one of the profile's own examples overrules the example."""
        judged = {(one.document.title, one.document.text) for one in judgements}
        given = [
            Judgement(one, relevant) for some, relevant in ((examples, True), (counterexamples, False)) for one in some
        ]
        rows = [*(one for one in given if (one.document.title, one.document.text) not in judged), *judgements]
        if not rows:
            return prior.scoring or Scoring()
        ages = np.r_[np.zeros(len(rows) - len(judgements)), _ages(judgements, prior.settings.half_life)]
        # The solver visits rows in turn. An order by hash is the same for any arrival, and mixes the stories well.
        order = sorted(range(len(rows)), key=lambda at: (xxh3_64_intdigest(rows[at].document.id.encode()), at))
        read = rows_of(prior, [rows[at].document for at in order], self.background, self.space)
        relevant, weights = np.array([rows[at].relevant for at in order], np.bool_), 0.5 ** ages[order]
        is_missed = probability_of(read.margins) < prior.threshold
        is_example = np.array(order) < len(rows) - len(judgements)
        balance = _balance(relevant, is_missed, is_example, weights)
        scoring = regressed(prior.scoring or Scoring(), read, relevant, weights * balance, self.background, self.space)
        approvals, objections = (float(np.sum(weights * side * ~is_example)) for side in (relevant, ~relevant))
        return replace(scoring, threshold=self._exploring_threshold(prior, approvals, objections))

    def most_telling(
        self, profile_as_learned: TrainedProfile, judgements: Sequence[Judgement], candidates: Sequence[Document]
    ) -> int | None:
        """Return the place of the candidate whose verdict would tell most, or None if none is worth asking about."""
        places = questions.in_doubt(margins_of(profile_as_learned, self.background.batch.like(candidates)))
        if not len(places):
            return None
        answered = [judgement.document for judgement in judgements[-questions.COMPARED :]]
        documents = [*(candidates[place] for place in places.tolist()), *answered]
        rows = rows_of(profile_as_learned, documents, self.background, self.space)
        return int(places[questions.most_telling(rows, len(places))])

    def _exploring_threshold(self, prior: TrainedProfile, approvals: float, objections: float) -> float:
        """A profile learns only from what it delivers, so while that is being judged it reaches below break-even.

        A few more wrong deliveries are a small price for a large topic, and would ruin a small one.
        """
        threshold = (prior.scoring or Scoring()).threshold
        is_judged_both_ways = min(approvals, objections, 1)
        if prior.fully_judged or prior.settings.aim.measure != "utility" or not is_judged_both_ways:
            return threshold
        share = self.background.memo.get_one(
            ("share", reading_digest(prior)),
            lambda: probability_of(margins_of(prior, self.background.batch)).sum() / max(len(self.background), 1),
        )
        largeness = share**2 / (share**2 + _LARGE_TOPIC**2)
        reach = tuned.EXPLORATION * is_judged_both_ways * largeness / (1 + (approvals + objections) / _HALVING_VERDICTS)
        return round(float(probability_of(margin_of(np.array(threshold)) - reach)), 6)

    def _explained_by(self, liked: Sequence[Document], scoring: Scoring, profile: TrainedProfile) -> Scoring:
        """Add relevant documents' phrases and prototypes, and leave the signals' weights as they are."""
        others = np.ones(len(self.background), np.bool_)
        examples = Examples(profile.settings, liked, self.background, others, prefer_newest=True)
        for signal in SIGNALS if liked else ():
            scoring = signal.extend(scoring, examples)
        return scoring


def _balance(relevant: Array, is_missed: Array, is_example: Array, weights: Array) -> Array:
    """Return a factor for each row's weight. Relevant rows count only as far as objections balance them.

    Someone who only ever says yes would say it at any threshold. So approvals alone share a weight that grows with
    the logarithm of their number.
    """
    approvals, shares = weights * relevant * ~is_example, np.where(is_example, _EXAMPLE_WEIGHT, 1)
    allowance = (
        APPROVALS_AN_OBJECTION * np.sum(weights * ~relevant)
        + tuned.APPROVAL_WEIGHT * min(np.sum(approvals * is_missed), _TRUSTED_MISSES)
        + np.log1p(max(approvals.sum() - FREE_APPROVALS, 0))
    )
    each = min(tuned.APPROVAL_WEIGHT, allowance / max(np.sum(weights * relevant * shares), 1e-9))
    return np.where(relevant, each * shares, 1)


def _ages(judgements: Sequence[Judgement], half_life: float | None) -> Array:
    """Return by how many half-lives each judgement's document is older than the newest judged one."""
    if half_life is None or not any(one.document.timestamp for one in judgements):
        return np.zeros(len(judgements))
    times = np.array([one.document.timestamp.timestamp() if one.document.timestamp else np.nan for one in judgements])
    ages: Array = np.nan_to_num(np.nanmax(times) - times) / half_life
    return ages

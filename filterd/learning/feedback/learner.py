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
from filterd.learning.feedback.rows import rows_of
from filterd.learning.meaning.space import SemanticSpace
from filterd.learning.solvers.calibration import UTILITY_THRESHOLD
from filterd.model.schema import Model, Scoring, TermVectors, TrainedProfile
from filterd.signals.probability import probability_of
from filterd.signals.protocol import Examples
from filterd.signals.registry import SIGNALS
from filterd.signals.scorer import margins_of

FREE_APPROVALS = 4  # so many approvals of what the profile delivers anyway change nothing
APPROVALS_AN_OBJECTION = 8  # that each objection lets count in full

_LEAST_CONTRASTED = 5  # examples
_EXAMPLE_MARGIN = 5.0  # less than any three examples of the public corpora give themselves
_CONTRASTING_ROWS = 300  # of the background; it bounds the time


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
        examples, counterexamples = (
            [documents[at] for at in own] for own in (deployed.examples, deployed.counterexamples)
        )
        scoring = self.learned(
            replace(deployed, scoring=deployed.prior or deployed.scoring), examples, counterexamples, judgements
        )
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
            Judgement(one, relevant) for own, relevant in ((examples, True), (counterexamples, False)) for one in own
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
        weights *= _balance(relevant, is_missed, np.array(order) < len(rows) - len(judgements), weights)
        return regressed(prior.scoring or Scoring(), read, relevant, weights, self.background, self.space)

    def contrasted(self, prior: TrainedProfile, examples: Sequence[Document]) -> Scoring:
        """Let many examples show where their topic ends, against the background that the prior only just passes over.

        Together they stand for the relevant documents that the background is expected to have.
        """
        scoring, others = prior.scoring or Scoring(), np.flatnonzero(self.background.other_than(examples))
        if len(examples) < _LEAST_CONTRASTED or not len(others):
            return self._matching(prior, examples)
        probabilities = probability_of(margins_of(prior, self.background.batch))[others]
        falling = np.argsort(-probabilities, kind="stable")
        passed_over = others[falling[probabilities[falling] < UTILITY_THRESHOLD]][: 2 * _CONTRASTING_ROWS : 2]
        documents = [*examples, *(self.background.documents[place] for place in passed_over.tolist())]
        order = np.random.default_rng(0).permutation(len(documents))
        relevant, expected = order < len(examples), max(probabilities.sum(), _LEAST_CONTRASTED)
        weights = np.minimum(np.where(relevant, expected / len(examples), len(examples) / tuned.TRUSTED_EXAMPLES), 1)
        rows = rows_of(prior, [documents[at] for at in order.tolist()], self.background, self.space)
        return regressed(scoring, rows, relevant, weights, self.background, self.space)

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

    def _matching(self, prior: TrainedProfile, examples: Sequence[Document]) -> Scoring:
        """Examples of a few words score low even themselves. A profile that misses them would never deliver."""
        scoring, batch = prior.scoring or Scoring(), self.background.batch.like(examples)
        margins = margins_of(prior, batch)[batch.vectors.squared_norms > 0]
        if not 0 < len(margins) < _LEAST_CONTRASTED or prior.settings.description:
            return scoring
        return replace(scoring, bias=scoring.bias + max(_EXAMPLE_MARGIN - float(np.median(margins)), 0))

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
    the logarithm of their number. The prior already has the examples, so objections alone do not call them up.
    """
    approvals = weights * relevant * ~is_example
    is_counted = relevant & (~is_example | approvals.any() | (is_example & ~relevant).any())
    news = max(np.sum(approvals * is_missed) ** 2, approvals.sum() - FREE_APPROVALS)  # a reported miss says more
    allowance = APPROVALS_AN_OBJECTION * np.sum(weights * ~relevant) + np.log1p(news)
    each = min(tuned.APPROVAL_WEIGHT, allowance / max(np.sum(weights * is_counted), 1e-9))
    return np.where(relevant, each * is_counted, 1)


def _ages(judgements: Sequence[Judgement], half_life: float | None) -> Array:
    """Return by how many half-lives each judgement's document is older than the newest judged one."""
    if half_life is None or not any(one.document.timestamp for one in judgements):
        return np.zeros(len(judgements))
    times = np.array([one.document.timestamp.timestamp() if one.document.timestamp else np.nan for one in judgements])
    ages: Array = np.nan_to_num(np.nanmax(times) - times) / half_life
    return ages

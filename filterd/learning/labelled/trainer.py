"""Training `fused` on fully judged documents.

Every signal is learned FOLDS times, each time without the documents that it then scores. Those held-out scores decide
which signals count, how much, and what probability their sum stands for. A rare topic has too few of them, so it starts
from what all the topics show together, the Recipe, and moves from there as far as its own documents justify.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from filterd.core.kernel import Array
from filterd.core.progress import Progress
from filterd.core.records import Document
from filterd.learning.collection import Collection
from filterd.learning.evidence import Evidence
from filterd.learning.labelled.ensemble import MACHINES, TermLearner
from filterd.learning.labelled.model_selection import PIVOTS, HeldOut, choose_recipe, expected_calibration
from filterd.learning.phrase_profile import learn_phrases
from filterd.learning.prototypes import PROTOTYPES, prototypes_of, sample
from filterd.learning.query import query_vector
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import calibrate, log_loss, threshold_for
from filterd.model.schema import Recipe, Scoring, TrainedProfile
from filterd.profiles.profile import Settings
from filterd.signals.batch import Batch
from filterd.signals.probability import probability_of
from filterd.signals.scorer import Scorer

FOLDS = 4
SIGNALS = ("phrases", "histogram", "slant")

_RECIPE_TOPICS = 64
_LEAST_GAIN = 3.0  # in held-out log-likelihood, for a signal to be worth its cost
_OWN_SPREAD = np.array([0.7, 0.7])
_SIGNAL_SPREAD = 3.0


class _Topic(NamedTuple):
    """One profile's training set: the labelled documents, then its own examples and counterexamples, then its query."""

    learner: TermLearner
    relevant: Array
    folds: Array  # -1 for the query, which is never held out


class LabelledSet(Collection):
    def topics(self) -> dict[str, Array]:
        """Return the places of each topic's documents."""
        places: dict[str, list[int]] = {}
        for place, document in enumerate(self.documents):
            for topic in document.topics:
                places.setdefault(topic, []).append(place)
        return {topic: np.array(places[topic]) for topic in sorted(places)}


class LabelledTrainer:
    def __init__(self, labelled: LabelledSet, recipe: Recipe | None, progress: Progress) -> None:
        self._labelled = labelled
        self._places = labelled.topics()
        self._terms = labelled.vocabulary.terms[labelled.vocabulary.counts >= 2]
        self._plain_learners: dict[float, TermLearner] = {}
        self._plain_held_out: dict[str, Array] = {}
        self.recipe = recipe or self._choose_recipe(progress)

    def train(self, name: str, evidence: Evidence, signals: Sequence[str] = SIGNALS) -> Scoring:
        extras = Batch(evidence.examples + evidence.counterexamples, self._labelled.batch.weibull)
        topic = self._topic(name, self.recipe.pivot, evidence, extras)
        documents = [*self._labelled.documents, *extras.documents]
        relevant, folds = topic.relevant[: len(documents)], topic.folds[: len(documents)]
        mean = expected_calibration(self.recipe, int(relevant.sum()))
        kept, weights, bias = topic.learner.learn(topic.relevant, self.recipe.team)

        if _can_hold_out(relevant):
            scores = self._plain_held_out.get(name) if len(topic.relevant) == len(self._labelled) else None
            if scores is None:
                scores = _held_out_scores(topic, self.recipe.team).mean(axis=0, dtype=np.float64)[: len(documents)]
            others = self._held_out_signals(evidence.settings, documents, extras, relevant, folds, signals)
            coefficients, margins = _fuse(scores, others, relevant, mean)
        else:
            coefficients = {"bias": mean[0], "terms": mean[1]}
            margins = np.empty(0)

        chances = probability_of(margins)
        return replace(
            self._examples_scoring(evidence.settings, documents, relevant, np.ones(len(documents), np.bool_)),
            terms=topic.learner.terms[kept].astype("<u8").tobytes(),
            weights=(coefficients["terms"] * weights).astype("<f4").tobytes(),
            pivot=self.recipe.pivot,
            bias=float(coefficients["bias"] + coefficients["terms"] * bias),
            phrase_weight=float(coefficients.get("phrases", 0)),
            histogram_weight=float(coefficients.get("histogram", 0)),
            slant_weight=float(coefficients.get("slant", 0)),
            threshold=threshold_for(evidence.settings.aim, chances, chances[relevant[: len(chances)]]),
        )

    def _choose_recipe(self, progress: Progress) -> Recipe:
        names = [name for name in self._places if _can_hold_out(self._relevant(name))]
        names = names[:: -(-len(names) // _RECIPE_TOPICS) or 1]
        trials: dict[float, list[HeldOut]] = {share * self._labelled.typical_mass: [] for share in PIVOTS}
        for done, (pivot, name) in enumerate(product(trials, names)):
            progress("comparing settings on held-out documents", done, len(PIVOTS) * len(names))
            topic = self._plain_topic(name, pivot)
            trials[pivot].append(HeldOut(_held_out_scores(topic, list(MACHINES)), topic.relevant))
        recipe = choose_recipe(trials)
        for name, held_out in zip(names, trials[recipe.pivot], strict=True):
            self._plain_held_out[name] = held_out.by_team(recipe.team)
        return recipe

    def _relevant(self, name: str) -> Array:
        relevant = np.zeros(len(self._labelled), np.bool_)
        relevant[self._places[name]] = True
        return relevant

    def _plain_topic(self, name: str, pivot: float) -> _Topic:
        if pivot not in self._plain_learners:
            everything = np.arange(len(self._labelled))
            rows = matrix.project(self._labelled.batch.vectors, everything, matrix.vocabulary_of(self._terms), pivot)
            self._plain_learners[pivot] = TermLearner(rows, self._terms, np.empty(0, np.int64))
        relevant = self._relevant(name)
        return _Topic(self._plain_learners[pivot], relevant, _folds(relevant))

    def _topic(self, name: str, pivot: float, evidence: Evidence, extras: Batch) -> _Topic:
        plain, query = self._plain_topic(name, pivot), query_vector(evidence.settings)
        if not extras.documents and not len(query.terms):
            return plain
        query.masses[:] -= pivot  # it is short by nature, and is not to be discounted for it
        own = matrix.join([extras.vectors, query]) if len(query.terms) else extras.vectors
        vocabulary = matrix.vocabulary_of(np.concatenate((self._terms, own.terms)))
        rows = matrix.stack(plain.learner.rows, matrix.project(own, np.arange(len(own.masses)), vocabulary, pivot))
        relevant = np.r_[plain.relevant, np.arange(len(extras.documents)) < len(evidence.examples)]
        queries = len(own.masses) - len(extras.documents)
        return _Topic(
            TermLearner(rows, vocabulary.terms, matrix.numbers_in(vocabulary, query.terms), plain.learner),
            np.r_[relevant, np.ones(queries, np.bool_)],
            np.r_[_folds(relevant), np.full(queries, -1)],
        )

    def _examples_scoring(self, settings: Settings, documents: list[Document], relevant: Array, used: Array) -> Scoring:
        """Return the phrases and prototypes that the used documents give."""
        examples = [documents[place] for place in np.flatnonzero(relevant & used)]
        phrases, pairs = learn_phrases(settings, examples, self._labelled, (~relevant & used)[: len(self._labelled)])
        prototypes = prototypes_of(sample(examples, PROTOTYPES), self._labelled.batch.weibull)
        return Scoring(phrases=phrases, key_pairs=pairs, prototypes=prototypes)

    def _held_out_signals(
        self,
        settings: Settings,
        documents: list[Document],
        extras: Batch,
        relevant: Array,
        folds: Array,
        signals: Sequence[str],
    ) -> dict[str, Array]:
        by_fold = [self._examples_scoring(settings, documents, relevant, folds != fold) for fold in range(FOLDS)]
        scorer = Scorer([TrainedProfile("", settings, "fused", scoring) for scoring in by_fold], "fused")
        parts = (self._labelled.batch, folds[: len(self._labelled)]), (extras, folds[len(self._labelled) :])
        return {
            name: np.concatenate([scorer.signal(name, batch, (np.arange(len(own)), own)) for batch, own in parts])
            for name in signals
        }


def _can_hold_out(relevant: Array) -> bool:
    return bool(2 <= relevant.sum() <= len(relevant) - 2)


def _folds(relevant: Array) -> Array:
    """Cut each class into runs. Neighbours in a file are often near-copies, which would flatter a shuffled fold."""
    folds = np.empty(len(relevant), np.int64)
    for members in (relevant, ~relevant):
        folds[members] = np.arange(members.sum()) * FOLDS // max(1, members.sum())
    return folds


def _held_out_scores(topic: _Topic, team: Sequence[str]) -> Array:
    scores = np.zeros((len(team), len(topic.relevant)), np.float32)
    for fold in range(FOLDS):
        scores[:, topic.folds == fold] = topic.learner.held_out_scores(topic.relevant, topic.folds == fold, team)
    return scores


def _fuse(scores: Array, others: dict[str, Array], relevant: Array, mean: Array) -> tuple[dict[str, float], Array]:
    """Add each signal that raises the held-out likelihood. Return the coefficients and the held-out margins."""

    def fit(names: list[str]) -> tuple[dict[str, float], Array]:
        # Centred, a signal leaves the pooled bias its meaning.
        centres = np.array([others[name].mean() for name in names])
        features = np.array([np.ones(len(scores)), scores, *(others[name] - others[name].mean() for name in names)])
        spread = np.r_[_OWN_SPREAD, np.full(len(names), _SIGNAL_SPREAD)]
        fitted = calibrate(features, relevant, np.r_[mean, np.zeros(len(names))], spread)
        margins = np.einsum("f,fd->d", fitted, features)
        fitted[0] -= np.sum(fitted[2:] * centres)
        return dict(zip(["bias", "terms", *names], fitted.tolist(), strict=True)), margins

    names: list[str] = []
    best = fit(names)
    for name in others:
        trial = fit([*names, name])
        helps = log_loss(trial[1], relevant) < log_loss(best[1], relevant) - _LEAST_GAIN
        if helps and all(trial[0][used] > 0 for used in ("terms", *names, name)):
            names, best = [*names, name], trial
    return best

"""Training `fused` on fully judged documents, by stacking.

Every signal is cross-validated: learned once for each fold, without the documents that it then scores. Those held-out
scores decide which signals count, how much, and what probability their sum stands for. A rare topic has too few of
them, so its prior is the calibration pooled over all topics, and it moves as far as its own documents justify.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from filterd.core.kernel import Array
from filterd.core.progress import Progress
from filterd.core.records import Document
from filterd.learning.collection import Collection
from filterd.learning.evidence import Evidence
from filterd.learning.labelled import parameters
from filterd.learning.labelled.ensemble import SVMS, TermLearner
from filterd.learning.labelled.model_selection import HeldOut, choose_hyperparameters, expected_calibration
from filterd.learning.query import query_vector
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import calibrate, held_out_count, log_loss, threshold_for
from filterd.model.schema import Hyperparameters, Scoring
from filterd.profiles.profile import Settings
from filterd.signals.batch import TokenisedBatch
from filterd.signals.probability import probability_of
from filterd.signals.protocol import Examples, Signal
from filterd.signals.registry import SIGNALS, learn_signals
from filterd.text.tokens import UNSPACED


class _TrainingSet(NamedTuple):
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
    def __init__(self, labelled: LabelledSet, hyperparameters: Hyperparameters | None, progress: Progress) -> None:
        self._labelled = labelled
        self._places = labelled.topics()
        self._terms = labelled.vocabulary.terms[labelled.vocabulary.counts >= parameters.LEAST_DOCUMENT_FREQUENCY]
        is_unspaced = np.mean(labelled.batch.tokens.flags & UNSPACED > 0) > 0.5
        self._most_terms = parameters.UNSPACED_TERMS if is_unspaced else parameters.TERMS
        self._plain_learners: dict[float, TermLearner] = {}
        self._plain_held_out: dict[str, Array] = {}
        self.hyperparameters = hyperparameters or self._choose_hyperparameters(progress)

    def train(self, name: str, evidence: Evidence, signals: Sequence[type[Signal]] = SIGNALS) -> Scoring:
        """Only `signals` may get a weight."""
        extras = TokenisedBatch(evidence.examples + evidence.counterexamples, self._labelled.batch.weibull)
        topic = self._topic(name, self.hyperparameters.pivot, evidence, extras)
        documents = [*self._labelled.documents, *extras.documents]
        relevant, folds = topic.relevant[: len(documents)], topic.folds[: len(documents)]
        mean = expected_calibration(self.hyperparameters, int(relevant.sum()))
        kept, weights, bias = topic.learner.learn(topic.relevant, self.hyperparameters.ensemble, self._most_terms)

        if _can_hold_out(relevant):
            scores = self._plain_held_out.get(name) if len(topic.relevant) == len(self._labelled) else None
            if scores is None:
                scores = _held_out_scores(topic, self.hyperparameters.ensemble).mean(axis=0, dtype=np.float64)[
                    : len(documents)
                ]
            others = self._held_out_signals(evidence.settings, documents, extras, relevant, folds, signals)
            coefficients, margins = _fuse(scores, others, relevant, mean)
        else:
            coefficients = {"bias": mean[0], "terms": mean[1]}
            margins = np.empty(0)

        aim, probabilities, is_relevant = evidence.settings.aim, probability_of(margins), relevant[: len(margins)]
        threshold = threshold_for(aim, probabilities, probabilities[is_relevant])
        fair = slice(len(self._labelled))  # the profile's own examples were picked, and are no sample of the stream
        scoring = Scoring(
            terms=topic.learner.terms[kept],
            weights=(coefficients["terms"] * weights).astype(np.float32),
            pivot=self.hyperparameters.pivot,
            bias=float(coefficients["bias"] + coefficients["terms"] * bias),
            threshold=threshold,
            prototype_terms=[],
            held_out=held_out_count(aim, probabilities[fair] >= threshold, is_relevant[fair]),
        )
        scoring = self._learn_signals(
            scoring, evidence.settings, documents, relevant, np.ones(len(documents), np.bool_)
        )
        for signal in signals:
            scoring = scoring.with_weight(signal.name, coefficients.get(signal.name, 0.0))
        return scoring

    def _choose_hyperparameters(self, progress: Progress) -> Hyperparameters:
        names = [name for name in self._places if _can_hold_out(self._relevant(name))]
        names = names[:: -(-len(names) // parameters.SELECTION_TOPICS) or 1]
        trials: dict[float, list[HeldOut]] = {
            share * self._labelled.typical_squared_norm: [] for share in parameters.PIVOTS
        }
        for done, (pivot, name) in enumerate(product(trials, names)):
            progress("comparing settings on held-out documents", done, len(parameters.PIVOTS) * len(names))
            topic = self._plain_topic(name, pivot)
            trials[pivot].append(HeldOut(_held_out_scores(topic, list(SVMS)), topic.relevant))
        hyperparameters = choose_hyperparameters(trials)
        for name, held_out in zip(names, trials[hyperparameters.pivot], strict=True):
            self._plain_held_out[name] = held_out.mean_of(hyperparameters.ensemble)
        return hyperparameters

    def _relevant(self, name: str) -> Array:
        relevant = np.zeros(len(self._labelled), np.bool_)
        relevant[self._places[name]] = True
        return relevant

    def _plain_topic(self, name: str, pivot: float) -> _TrainingSet:
        if pivot not in self._plain_learners:
            everything = np.arange(len(self._labelled))
            rows = matrix.project(self._labelled.batch.vectors, everything, matrix.vocabulary_of(self._terms), pivot)
            self._plain_learners[pivot] = TermLearner(rows, self._terms, np.empty(0, np.int64))
        relevant = self._relevant(name)
        return _TrainingSet(self._plain_learners[pivot], relevant, _folds(relevant))

    def _topic(self, name: str, pivot: float, evidence: Evidence, extras: TokenisedBatch) -> _TrainingSet:
        plain, query = self._plain_topic(name, pivot), query_vector(evidence.settings)
        if not extras.documents and not len(query.terms):
            return plain
        query.squared_norms[:] -= pivot  # it is short by nature, and is not to be discounted for it
        added = matrix.join([extras.vectors, query]) if len(query.terms) else extras.vectors
        vocabulary = matrix.vocabulary_of(np.concatenate((self._terms, added.terms)))
        rows = matrix.stack(
            plain.learner.rows, matrix.project(added, np.arange(len(added.squared_norms)), vocabulary, pivot)
        )
        relevant = np.r_[plain.relevant, np.arange(len(extras.documents)) < len(evidence.examples)]
        queries = len(added.squared_norms) - len(extras.documents)
        return _TrainingSet(
            TermLearner(rows, vocabulary.terms, matrix.numbers_in(vocabulary, query.terms), plain.learner),
            np.r_[relevant, np.ones(queries, np.bool_)],
            np.r_[_folds(relevant), np.full(queries, -1)],
        )

    def _learn_signals(
        self, scoring: Scoring, settings: Settings, documents: list[Document], relevant: Array, used: Array
    ) -> Scoring:
        """Return the scoring with the signals' data, as the used documents give it."""
        examples = [documents[place] for place in np.flatnonzero(relevant & used)]
        others = (~relevant & used)[: len(self._labelled)]
        return learn_signals(scoring, Examples(settings, examples, self._labelled, others, prefer_newest=False))

    def _held_out_signals(
        self,
        settings: Settings,
        documents: list[Document],
        extras: TokenisedBatch,
        relevant: Array,
        folds: Array,
        signals: Sequence[type[Signal]],
    ) -> dict[str, Array]:
        by_fold = [
            self._learn_signals(Scoring(), settings, documents, relevant, folds != fold)
            for fold in range(parameters.FOLDS)
        ]
        parts = (self._labelled.batch, folds[: len(self._labelled)]), (extras, folds[len(self._labelled) :])
        # Each fold is a profile, and each document is paired with the fold that left it out.
        return {
            signal.name: np.concatenate(
                [signal.values(batch, (np.arange(len(profiles)), profiles)) for batch, profiles in parts]
            )
            for signal in (kind(by_fold, [settings] * len(by_fold)) for kind in signals)
        }


def _can_hold_out(relevant: Array) -> bool:
    return bool(2 <= relevant.sum() <= len(relevant) - 2)


def _folds(relevant: Array) -> Array:
    """Stratified, unshuffled folds. Neighbours in a file are often near-copies, which would flatter shuffled ones."""
    folds = np.empty(len(relevant), np.int64)
    for members in (relevant, ~relevant):
        folds[members] = np.arange(members.sum()) * parameters.FOLDS // max(1, members.sum())
    return folds


def _held_out_scores(topic: _TrainingSet, ensemble: Sequence[str]) -> Array:
    scores = np.zeros((len(ensemble), len(topic.relevant)), np.float32)
    for fold in range(parameters.FOLDS):
        scores[:, topic.folds == fold] = topic.learner.held_out_scores(topic.relevant, topic.folds == fold, ensemble)
    return scores


def _fuse(scores: Array, others: dict[str, Array], relevant: Array, mean: Array) -> tuple[dict[str, float], Array]:
    """Forward selection: add each signal that raises the held-out likelihood. Return coefficients and margins."""

    def fit(names: list[str]) -> tuple[dict[str, float], Array]:
        # Centred, a signal leaves the pooled bias its meaning.
        centres = np.array([others[name].mean() for name in names])
        features = np.array([np.ones(len(scores)), scores, *(others[name] - others[name].mean() for name in names)])
        spread = np.r_[parameters.TOPIC_SPREAD, np.full(len(names), parameters.SIGNAL_SPREAD)]
        fitted = calibrate(features, relevant, np.r_[mean, np.zeros(len(names))], spread)
        margins = np.einsum("f,fd->d", fitted, features)
        fitted[0] -= np.sum(fitted[2:] * centres)
        return dict(zip(["bias", "terms", *names], fitted.tolist(), strict=True)), margins

    names: list[str] = []
    best = fit(names)
    for name in others:
        trial = fit([*names, name])
        helps = log_loss(trial[1], relevant) < log_loss(best[1], relevant) - parameters.LEAST_GAIN
        if helps and all(trial[0][used] > 0 for used in ("terms", *names, name)):
            names, best = [*names, name], trial
    return best

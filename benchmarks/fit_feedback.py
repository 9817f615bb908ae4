"""Search the constants of feedback for few-shot profiles, on splits of the training sets alone.

python -m benchmarks.fit_feedback [NAME...]

It tries each named constant of filterd/learning/feedback/parameters.py, or all of SEARCHED, higher and lower. A step is
taken only if it gains with each corpus left out in turn. To save time, a profile is learned again only when its
judgements have grown by a fifth, and is scored by its terms alone.
"""

import sys
from functools import partial

import numpy as np

from benchmarks.corpora import LABELLED
from benchmarks.worlds import World, scaled_utility
from filterd.core.records import Judgement
from filterd.learning.feedback import parameters
from filterd.learning.feedback.adaptation import adapted
from filterd.learning.feedback.questions import most_telling
from filterd.learning.feedback.volume import governed
from filterd.signals.probability import margin_of

SEARCHED = (
    *("WORD_VARIANCE", "MEANING_VARIANCE", "FIRST_BIAS_VARIANCE", "STEEPENING_VARIANCE", "LIFT_POWER", "IDF_POWER"),
    *("RETRAINED_SHARE", "EXPLORATION", "EXPLORATION_HALVING_ERRORS", "ASKED_MARGIN", "ASKED_SPREAD", "TELLING_SPREAD"),
)
QUESTIONS = 20
PROFILES_A_CORPUS = 44
MOST_JUDGEMENTS = 300
STEP = 1.6
LEAST_GAIN = 0.0005


class Trial:
    """One profile in one world."""

    def __init__(self, world, topic, evidence):
        self.world, self.topic, self.relevant = world, topic, world.relevant[topic]
        self.evidence, self.intent, self.first = evidence, world.intent(evidence), world.first_scoring(evidence)

    def learned(self, documents, asked):
        relevant = np.array([self.topic in document.topics for document in documents])
        judgements, weights = list(map(Judgement, documents, relevant)), np.ones(len(documents))
        scoring = adapted(
            self.first, self.intent, self.evidence, judgements, weights, self.world.background, self.world.space
        )
        return governed(self.first, scoring, relevant, weights, np.full(len(weights), not asked), self.world.background)

    def delivered(self, scoring):
        margins = self.world.stream.margins(scoring)
        return margins >= margin_of(np.array(scoring.threshold))

    def utility(self, delivered):
        return scaled_utility(np.sum(3 * self.relevant[delivered] - 1), self.relevant)


def taught(trial):
    background, scoring, answered = trial.world.background, trial.first, np.empty(0, np.int64)
    for _ in range(QUESTIONS):
        margins = background.margins(scoring)
        open_places = np.setdiff1d(np.arange(len(background)), answered)
        answered = np.append(answered, most_telling(margins, open_places, answered, background, trial.world.space))
        scoring = trial.learned([background.documents[place] for place in answered], asked=True)
    return trial.utility(trial.delivered(scoring))


def judged(trial, is_judged):
    """`is_judged` takes whether a delivery is relevant, the number of judgements so far, and a random number."""
    chance, wanted, documents, learned = np.random.default_rng(0), trial.delivered(trial.first), [], 0
    for place, document in enumerate(trial.world.stream.documents):
        if (
            wanted[place]
            and len(documents) < MOST_JUDGEMENTS
            and is_judged(trial.relevant[place], len(documents), chance.random())
        ):
            documents.append(document)
            if len(documents) >= 1.2 * learned:
                learned = len(documents)
                wanted[place + 1 :] = trial.delivered(trial.learned(documents, asked=False))[place + 1 :]
    return trial.utility(wanted)


every_delivery = partial(judged, is_judged=lambda relevant, count, chance: True)
four_approvals = partial(judged, is_judged=lambda relevant, count, chance: relevant and count < 4)
a_tenth = partial(judged, is_judged=lambda relevant, count, chance: chance < 0.1)


def no_feedback(trial):
    return trial.utility(trial.delivered(trial.first))


def trials_of(world):
    """Return trials from one line, and from three examples."""
    draws = max(1, round(PROFILES_A_CORPUS / len(world.topics)))
    return (
        [Trial(world, topic, world.one_line(topic)) for topic in world.topics],
        [Trial(world, topic, world.examples(topic)) for topic in world.topics for _ in range(draws)],
    )


def mean(simulate, trials):
    return float(np.mean([simulate(trial) for trial in trials]))


def search(names, measure):
    """`measure` returns a row of figures for each corpus."""
    best = measure()
    print("at the start:", best.round(3).tolist(), flush=True)
    for name in names:
        for factor in (STEP, 1 / STEP):
            moved = False
            while True:
                value = getattr(parameters, name)
                setattr(parameters, name, float(f"{value * factor:.2g}"))
                gains = ((figures := measure()) - best).mean(axis=1)
                if (gains.sum() - gains).min() / (len(gains) - 1) < LEAST_GAIN:
                    setattr(parameters, name, value)
                    break
                best, moved = figures, True
                print(f"{name} = {getattr(parameters, name)}:", best.round(3).tolist(), flush=True)
            if moved:
                break


def main():
    corpora = [trials_of(World(corpus)) for corpus in LABELLED]
    search(
        sys.argv[1:] or SEARCHED,
        lambda: np.array([[mean(taught, lines), mean(every_delivery, examples)] for lines, examples in corpora]),
    )
    for corpus, kinds in zip(LABELLED, corpora, strict=True):
        for kind, trials in zip(("one line", "three examples"), kinds, strict=True):
            figures = [mean(simulate, trials) for simulate in (no_feedback, four_approvals, a_tenth)]
            print(f"{corpus}, {kind}: no feedback, four approvals, a tenth:", np.round(figures, 3).tolist())


if __name__ == "__main__":
    main()

"""The prior's coefficients: those that give the best smoothed T11SU, with a little log loss to keep scores honest."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from benchmarks.fit.worlds import scaled_utility
from filterd.api import Settings
from filterd.learning import tuned
from filterd.learning.concepts.finding import presences_in
from filterd.learning.few_shot.features import TopicTraits
from filterd.learning.few_shot.intent import intent_of
from filterd.learning.few_shot.prior import coefficients_for
from filterd.learning.solvers.calibration import BOUNDARY_MARGIN
from filterd.signals.concepts import NAMELESS_MARGIN
from filterd.signals.probability import log_odds_of, steepness_at

NAMES = ["WORDS", "NAME", "UNCHECKED", *(name for name in vars(tuned) if re.match("BROAD_|NARROW_|.*_BREADTH", name))]

# How much each case counts. Three examples cannot show whether they stand for a story or a category, and the usual
# meaning is the category.
_KINDS = {"stories": 0.5, "aspects": 0.5, "paragraphs": 0.2, "sogou-zh": 0.7, "events": 3.0}
_KINDS_OF_EXAMPLES = {"reuters": 2.0, "reuters-narrow": 0.7, "stories": 0.3, "aspects": 0.1, "npl": 1.6}
_UNUSUAL = 0.2  # another background, or another number of examples
# Of a right delivery, where a wrong one costs 1. It is more than T11U's 2, as a silent profile is never corrected.
_WORTH_BESIDE_EXAMPLES = 3.0
_WORTH_UNCHECKED = 1.0  # more still without a background, where there is nothing to teach it on
_LOG_LOSS, _RIDGE, _SOFTNESS = 0.03, 2e-6, 0.35


class Case(NamedTuple):
    situation: str
    kind: str
    topic: TopicTraits
    features: np.ndarray  # by document, in the order of Coefficients; and then a fixed offset
    relevant: np.ndarray

    def margins(self):
        return self.features @ np.array([*coefficients_for(self.topic), 1])


def cases_of(world):
    for topic in world.topics:
        given = [("one line", topic.line, [])]
        if topic.kind != "paragraphs":
            draws = [(3, 0), (3, 1), (1, 1), (10, 1)] if world.name == "standard" else [(3, 1)]
            given += [(f"{n} examples", "", own) for n, seed in draws if (own := world.examples(topic, n, seed))]
        for situation, line, examples in given:
            intent = intent_of(Settings(line), ())
            ((own, _),), pivot = world.trainer.sources(intent, examples, world.trainer.unwanted_concepts(intent))
            presences, names = (
                presences_in(world.stream.batch.tokens, own.concepts.concepts),
                own.concepts.name_shares,
            )
            is_nameless = (presences @ names == 0) & names.any() & bool(line)
            columns = [
                np.ones(len(world.stream)),
                *(linear.of(world.stream, pivot) for linear in own[:3]),
                presences @ own.concepts.shares,
                (presences - 1) @ names,
                -NAMELESS_MARGIN * is_nameless,
            ]
            features = np.column_stack(columns).astype(np.float32)
            yield Case(f"{situation}, {world.name}", topic.kind, own.topic, features, world.relevant(topic))


def fit(cases):
    """Set the coefficients, starting from the present ones, and return the objective."""
    problem = _Problem(cases)
    start = np.hstack([getattr(tuned, name) for name in NAMES])
    # The constants are strongly correlated, so the search runs where the objective's curvature is about even.
    basis = np.linalg.inv(np.linalg.cholesky(problem.curvature(start))).T

    def objective(step):
        loss, gradient = problem.loss_and_gradient(start + basis @ step)
        return loss, basis.T @ gradient

    found = minimize(objective, 0 * start, jac=True, method="L-BFGS-B", options={"maxiter": 50, "ftol": 1e-6})
    _set(np.round(start + basis @ found.x, 2))
    return -found.fun


def left_out(cases):
    """Return each case's margins, by coefficients that were fitted without its kind of topic."""
    fitted, margins = np.hstack([getattr(tuned, name) for name in NAMES]), {}
    for kind in dict.fromkeys(case.kind for case in cases):
        fit([case for case in cases if case.kind != kind])
        margins |= {at: case.margins() for at, case in enumerate(cases) if case.kind == kind}
        _set(fitted)
    return [margins[at] for at in range(len(cases))]


def report(cases, margins):
    """Print the T11SU, and in brackets the recall and the share of silent topics."""
    table = defaultdict(lambda: defaultdict(list))
    for case, own in zip(cases, margins, strict=True):
        delivered = own >= BOUNDARY_MARGIN
        figures = scaled_utility(delivered, case.relevant), delivered[case.relevant].mean(), not delivered.any()
        table[case.situation][case.kind].append(figures)
    for situation, kinds in sorted(table.items()):
        cells = ("{} {:.3f} ({:.2f}, {:.2f})".format(kind, *np.mean(own, axis=0)) for kind, own in kinds.items())
        print(f"  {situation}: {'; '.join(cells)}", flush=True)


def _set(values):
    rest = iter(values.tolist())
    for name in NAMES:
        old = getattr(tuned, name)
        setattr(tuned, name, tuple(next(rest) for _ in old) if isinstance(old, tuple) else next(rest))


class _Problem:
    def __init__(self, cases):
        self._topics = TopicTraits(*map(np.array, zip(*(case.topic for case in cases), strict=True)))
        sizes = Counter((case.situation, case.kind) for case in cases)
        self._weights = np.array([_weight_of(case) / sizes[case.situation, case.kind] for case in cases])
        self._weights /= self._weights.sum()
        stands_for = [_sampled(case) for case in cases]
        self._owners = np.arange(len(cases)).repeat([np.count_nonzero(own) for own in stands_for])
        self._features = np.vstack([case.features[own > 0] for case, own in zip(cases, stands_for, strict=True)])
        self._relevant = np.hstack([case.relevant[own > 0] for case, own in zip(cases, stands_for, strict=True)])
        counts, totals = (
            np.hstack([own[own > 0] for own in stands_for]),
            np.array([one.relevant.sum() for one in cases]),
        )
        worths = (
            np.where(self._topics.is_described, 2, _WORTH_BESIDE_EXAMPLES) + _WORTH_UNCHECKED * self._topics.unchecked
        )[self._owners]
        self._gains = np.where(self._relevant, worths, -1) * counts / (2 * totals[self._owners])
        self._loss_weights = counts * (self._weights / (totals + 2))[self._owners]

    def loss_and_gradient(self, values):
        margins, slopes = self._margins(values), self._slopes(values)
        log_odds, owners = log_odds_of(margins), self._owners
        delivered = expit((log_odds + np.log(2)) / _SOFTNESS)
        above_floor = np.bincount(owners, self._gains * delivered) + 0.5
        # T11SU stops falling at its floor. Users do mind a flood that goes on.
        utilities = (0.85 * np.logaddexp(0, 4 * above_floor) / 4 + 0.15 * above_floor) / 1.5
        by_utility = self._weights * (0.85 * expit(4 * above_floor) + 0.15) / 1.5
        log_loss = self._loss_weights @ np.logaddexp(0, np.where(self._relevant, -log_odds, log_odds))
        by_margin = steepness_at(margins) * (
            _LOG_LOSS * self._loss_weights * (expit(log_odds) - self._relevant)
            - by_utility[owners] * self._gains * delivered * (1 - delivered) / _SOFTNESS
        )
        by_coefficient = np.array([np.bincount(owners, by_margin * column) for column in self._features.T[:-1]])
        loss = _LOG_LOSS * log_loss - self._weights @ utilities + _RIDGE * values @ values
        return loss, np.einsum("vct,ct->v", slopes, by_coefficient) + 2 * _RIDGE * values

    def curvature(self, values):
        margins, slopes = self._margins(values), self._slopes(values)
        probabilities = expit(log_odds_of(margins))
        information = self._loss_weights * probabilities * (1 - probabilities) * steepness_at(margins) ** 2
        rows = np.array([np.sum(own.T[self._owners] * self._features[:, :-1], axis=1) for own in slopes])
        return 0.3 * (rows * information) @ rows.T + 10 * _RIDGE * np.eye(len(values))

    def _coefficients(self, values):
        _set(values)
        return np.array(coefficients_for(self._topics))

    def _margins(self, values):
        own = self._coefficients(values).T[self._owners]
        return np.einsum("dc,dc->d", own, self._features[:, :-1]) + self._features[:, -1]

    def _slopes(self, values):
        """By constant, coefficient and topic. They are numerical, so that the formula stands in one place."""
        at = self._coefficients(values)
        return np.array([(self._coefficients(values + 1e-5 * step) - at) / 1e-5 for step in np.eye(len(values))])


def _weight_of(case):
    kinds = _KINDS if case.topic.is_described else _KINDS_OF_EXAMPLES
    is_usual = case.situation in ("one line, standard", "3 examples, standard")
    return kinds.get(case.kind, 1.0) * (1 if is_usual else _UNUSUAL)


def _sampled(case):
    """Return for how many documents each stands. Most of those that score low are left out."""
    order, stands_for = np.argsort(-case.margins()), np.zeros(len(case.relevant))
    for start, end, step in ((0, 60, 1), (60, 400, 5), (400, None, 100)):
        stands_for[order[start:end:step]] = step
    relevant = order[case.relevant[order]]
    stands_for[relevant] = 0
    kept = relevant[:: max(len(relevant) // 40, 1)]
    stands_for[kept] = len(relevant) / len(kept)
    return stands_for

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.svm import LinearSVC

from filterd.learning.evidence import summed
from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import calibrate, log_loss, threshold_for
from filterd.learning.solvers.logistic import most_probable_changes
from filterd.learning.solvers.svm import fit_svm
from filterd.profiles.profile import Aim
from filterd.signals.probability import probability_of
from filterd.signals.terms.vectors import vectorise
from filterd.text.tokens import tokenise_texts


def problem(seed, rows=150, width=30):
    chance = np.random.default_rng(seed)
    dense = (chance.random((rows, width)) * (chance.random((rows, width)) < 0.2)).astype(np.float32)
    relevant = dense @ chance.normal(size=width) + chance.normal(0, 0.3, rows) > 0.4
    return dense, matrix.beside(sparse.csr_array(dense[:, :1]), dense[:, 1:]), relevant, chance


@pytest.mark.parametrize("seed", range(4))
def test_the_svm_agrees_with_liblinear(seed):
    dense, rows, relevant, chance = problem(seed)
    scales, costs = chance.uniform(0.5, 2, 30), chance.choice([0, 0.3, 1], 150)
    found = fit_svm(rows, np.where(relevant, 1.0, -1.0), costs, (scales**2).astype(np.float32))
    reference = LinearSVC(tol=1e-8).fit(dense * scales, relevant, sample_weight=costs)
    assert matrix.times(rows, found.weights.astype(float)) + found.bias == pytest.approx(
        reference.decision_function(dense * scales), abs=0.1
    )
    assert found.duals @ dense * scales**2 == pytest.approx(found.weights, abs=1e-4)


def test_matrix_kernels_agree_with_numpy():
    dense, rows, _, chance = problem(0)
    across, down = chance.normal(size=30), chance.normal(size=150)
    assert matrix.times(rows, across) == pytest.approx(dense @ across)
    assert matrix.column_sums(rows, down, 30, False) == pytest.approx(down @ dense)
    assert matrix.column_sums(rows, down, 30, True) == pytest.approx(down @ (dense != 0))
    combined = matrix.combine_rows(matrix.transpose(rows, 30), np.array([3, -1, 7]), np.array([2.0, 5.0, -1.0]), 150)
    assert combined == pytest.approx(2 * dense[:, 3] - dense[:, 7], abs=1e-6)


@pytest.mark.parametrize("size", [0, 1, 3000])
def test_a_vocabulary_numbers_counts_and_orders_terms_that_crowd_its_table(size):
    chance = np.random.default_rng(size)
    crowded = np.r_[np.arange(40, dtype=np.uint64), ~np.arange(40, dtype=np.uint64)]  # these wrap around its end
    pool = np.r_[crowded, chance.integers(0, 2**64, 900, np.uint64)]
    terms = chance.choice(pool, size)
    vocabulary, numbers = matrix.numbered(terms)
    listed = terms.tolist()
    distinct = list(dict.fromkeys(listed))
    assert vocabulary.terms.tolist() == distinct
    assert vocabulary.terms[numbers].tolist() == listed
    assert matrix.counts_in(vocabulary, pool).tolist() == list(map(listed.count, pool.tolist()))
    expected = [distinct.index(term) if term in distinct else -1 for term in pool.tolist()]
    assert matrix.numbers_in(matrix.quick_vocabulary_of(terms), pool).tolist() == expected

    weights = chance.normal(size=size)
    ordered, totals = summed((terms[::2], weights[::2]), (terms[1::2], weights[1::2]))
    assert ordered.tolist() == sorted(distinct)
    assert totals == pytest.approx([weights[terms == term].sum() for term in ordered])


@pytest.mark.parametrize("pivot", [0.0, 7.3])
@pytest.mark.parametrize("places", [[0, 1, 2, 3], [2, 3], [3, 0], [1], []])
def test_the_own_rows_of_some_vectors_are_their_projection(places, pivot):
    vectors = vectorise(tokenise_texts(["Tidal power, tidal plants", "", "Wheat and power", "Plants need power"]))
    places = np.array(places, np.int64)
    vocabulary, rows = matrix.own_rows(matrix.take(vectors, places), pivot)
    assert all(map(np.array_equal, rows, matrix.project(vectors, places, vocabulary, pivot)))
    assert len(rows.values) == np.diff(vectors.bounds)[places].sum()


def test_calibration_recovers_the_coefficients_that_made_the_labels():
    chance = np.random.default_rng(0)
    features = np.array([np.ones(40_000), chance.normal(size=40_000)])
    relevant = chance.random(40_000) < probability_of(np.array([-2.0, 3.0]) @ features)
    assert calibrate(features, relevant, np.zeros(2), np.full(2, 10.0)) == pytest.approx([-2, 3], abs=0.15)


@pytest.mark.parametrize("spread", [1, 12], ids=["mild", "confident mistakes"])
@pytest.mark.parametrize("deviation", [0.3, 3, 30])
@pytest.mark.parametrize("seed", range(3))
def test_a_general_solver_cannot_improve_on_the_regression(seed, deviation, spread):
    values, _, relevant, chance = problem(seed, rows=40)
    values *= deviation
    margins, weights = chance.normal(0, spread, 40), chance.choice([0, 0.3, 1, 1.6], 40)

    def loss(guess):
        return log_loss(margins + values @ guess, relevant, weights) + guess @ guess / 2

    rows = matrix.beside(sparse.csr_array(values[:, :20]), values[:, :0])
    found = np.concatenate(most_probable_changes(rows, 20, values[:, 20:], margins, relevant, weights, 400))
    assert loss(found) < loss(0 * found)
    assert loss(found) == pytest.approx(optimize.minimize(loss, found.astype(float)).fun, rel=0.01)


@pytest.mark.parametrize("measure", ["precision", "recall"])
@pytest.mark.parametrize("target", [0.5, 0.8])
def test_a_threshold_meets_its_aim_where_the_chances_are_true(measure, target):
    chance = np.random.default_rng(0)
    chances = chance.beta(0.2, 1.5, 100_000)
    relevant = chance.random(100_000) < chances
    delivered = chances >= threshold_for(Aim(measure, target), chances, chances[relevant])
    reached = relevant[delivered].mean() if measure == "precision" else delivered[relevant].mean()
    assert reached == pytest.approx(target, abs=0.02)

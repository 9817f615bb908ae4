import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.svm import LinearSVC

from filterd.learning.solvers import matrix
from filterd.learning.solvers.calibration import calibrate, log_loss, threshold_for
from filterd.learning.solvers.logistic import most_probable_changes
from filterd.learning.solvers.svm import fit_svm
from filterd.profiles.profile import Aim
from filterd.signals.probability import probability_of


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


def test_calibration_recovers_the_coefficients_that_made_the_labels():
    chance = np.random.default_rng(0)
    features = np.array([np.ones(40_000), chance.normal(size=40_000)])
    relevant = chance.random(40_000) < probability_of(np.array([-2.0, 3.0]) @ features)
    assert calibrate(features, relevant, np.zeros(2), np.full(2, 10.0)) == pytest.approx([-2, 3], abs=0.15)


def test_a_correction_is_the_optimum_that_a_general_solver_finds():
    dense, rows, relevant, chance = problem(1, rows=40)
    margins, variances = chance.normal(size=40), np.full(30, 2.0)

    def loss(guess):
        return (
            log_loss(margins + dense @ guess[1:] + guess[0], relevant) + np.sum(guess**2 / np.r_[0.25, variances]) / 2
        )

    changes, bias_change = most_probable_changes(rows, margins, relevant, np.ones(40), variances, 0.25, 8)
    assert np.r_[bias_change, changes] == pytest.approx(optimize.minimize(loss, np.zeros(31)).x, abs=0.02)


@pytest.mark.parametrize("measure", ["precision", "recall"])
@pytest.mark.parametrize("target", [0.5, 0.8])
def test_a_threshold_meets_its_aim_where_the_chances_are_true(measure, target):
    chance = np.random.default_rng(0)
    chances = chance.beta(0.2, 1.5, 100_000)
    relevant = chance.random(100_000) < chances
    delivered = chances >= threshold_for(Aim(measure, target), chances, chances[relevant])
    reached = relevant[delivered].mean() if measure == "precision" else delivered[relevant].mean()
    assert reached == pytest.approx(target, abs=0.02)

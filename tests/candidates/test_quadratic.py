import numpy as np
import pytest
import scipy.sparse
from scipy.special import expit
from sklearn.linear_model import Ridge

from skmlltr._candidates import quadratic
from skmlltr._candidates.losses import Logistic, QueryLevels, SquaredError
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData

N_ROWS = 6000
QID = np.random.default_rng(0).permutation(N_ROWS) // 20
NORMAL = np.random.default_rng(1).standard_normal((N_ROWS, 4))
TRUTH = NORMAL[:, 0] - 0.4 * NORMAL[:, 1] ** 2 + 0.6 * NORMAL[:, 2] * NORMAL[:, 3]
NOISE = np.random.default_rng(2).standard_normal(N_ROWS)
ONES = np.ones(N_ROWS)


def fitted(X, loss, start=0.0):
    data = RankingData.read(ONES, QID, Features.learn(X, None, None))
    rows = np.arange(N_ROWS)
    return start + quadratic.quadratic_fit(data, loss, start * ONES, rows, np.random.default_rng(0))


def test_it_finds_a_quadratic_whatever_the_features_units():
    loss = SquaredError(TRUTH + NOISE, ONES, None)
    scores = fitted(NORMAL, loss)
    assert np.std(scores - TRUTH) < 0.12
    np.testing.assert_allclose(fitted(1e3 + np.exp(3 * NORMAL), loss), scores, atol=1e-4)


def test_the_level_of_a_query_is_ignored():
    levels = QueryLevels(QID, ONES)
    shifted = TRUTH + 50 * np.bincount(QID, NORMAL[:, 0])[QID]
    scores = fitted(NORMAL, SquaredError(shifted, ONES, levels))
    assert np.std(levels.centred(scores - TRUTH)) < 0.1


@pytest.mark.parametrize("base_rate", [-4, 4])
def test_it_finds_log_odds_without_overshooting(base_rate):
    truth = base_rate + 2 * NORMAL[:, 0]
    happened = np.random.default_rng(3).random(N_ROWS) < expit(truth)
    start = np.log(happened.mean() / (1 - happened.mean()))
    scores = fitted(NORMAL, Logistic(happened, ONES, None), start)
    assert np.abs(expit(scores) - expit(truth)).mean() < 0.012


def test_products_are_found_among_many_features():
    X = np.column_stack([np.random.default_rng(4).standard_normal((N_ROWS, 40)), NORMAL])
    assert np.std(fitted(X, SquaredError(TRUTH, ONES, None)) - TRUTH) < 0.15


def test_noise_is_not_fitted():
    X = np.random.default_rng(5).standard_normal((N_ROWS, 18))
    # Least squares on these 190 terms would give 0.18.
    assert np.std(fitted(X, SquaredError(NOISE, ONES, None))) < 0.03


def test_missing_infinite_and_constant_values_do_no_harm():
    X = np.column_stack([NORMAL, ONES, np.nan * ONES])
    X[:20, 0], X[20:40, 1] = np.nan, np.inf
    scores = fitted(X, SquaredError(TRUTH, ONES, None))
    assert np.isfinite(scores).all()
    assert np.std((scores - TRUTH)[40:]) < 0.2


def test_sparse_features_are_left_to_the_trees():
    assert not fitted(scipy.sparse.csr_array(NORMAL), SquaredError(TRUTH, ONES, None)).any()


def test_a_step_is_scikit_learns_ridge_with_the_best_held_out_error():
    X, y = np.random.default_rng(6).standard_normal((900, 30)), NOISE[:900]
    y = y + X.sum(axis=1) / 15
    folds = np.arange(900) % 3 == np.arange(3)[:, np.newaxis]

    def ridge(penalty, rows):
        return Ridge(penalty, fit_intercept=False).fit(X[rows], y[rows])

    def error(penalty):
        return sum(np.square(ridge(penalty, ~own).predict(X[own]) - y[own]).sum() for own in folds)

    hessians = np.array([X[own].T @ X[own] for own in folds])
    gradients = np.array([-X[own].T @ y[own] for own in folds])
    best = min(quadratic._PENALTIES, key=error)
    assert quadratic._PENALTIES[0] < best < quadratic._PENALTIES[-1]
    np.testing.assert_allclose(quadratic._ridge(hessians, gradients), ridge(best, ...).coef_)

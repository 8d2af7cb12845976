"""The kernel that walks trees, against LightGBM's own predictions."""

import tracemalloc

import lightgbm
import numpy as np
import pytest
import scipy.sparse

from skmlltr._data.features import Features, Schema
from skmlltr._kernels.jit import threads
from skmlltr._lightgbm.forest import ZERO, Forest
from skmlltr._lightgbm.leaves import with_all_leaf_values
from skmlltr._lightgbm.routing import routed
from skmlltr._lightgbm.scores import scores_of, scores_under

ODD = [np.nan, 0, -0.0, ZERO, -ZERO, 2 * ZERO, -0.5, -1, 0.9, 31, 32, 96, 3e9, np.inf, -np.inf]


def trained(seed, **parameters):
    """On two categories, a number with gaps, one with many zeros, and one with neither."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([*rng.integers([[70], [5]], size=(2, 900)), *rng.normal(size=(3, 900))])
    X[::7, 2] = np.nan
    X[::3, 3] = 0
    y = rng.normal(size=70)[X[:, 0].astype(int)] + np.sin(2 * np.nan_to_num(X[:, 1:], nan=3)).sum(1)
    parameters = {"verbose": -1, "min_data_per_group": 3, "min_data_in_leaf": 2} | parameters
    rows = lightgbm.Dataset(X, y, categorical_feature=[0, 1])
    return lightgbm.train(parameters | {"num_threads": 1}, rows, 12), X


def awkward(booster, X, n_rows=3000):
    """Rows of X in which many values are odd, or on a threshold, or just above one."""
    rng = np.random.default_rng(0)
    thresholds = Forest.of(booster).numbers("threshold").clip(-1e30, 1e30)
    values = np.concatenate([ODD * 40, thresholds, np.nextafter(thresholds, np.inf)])
    rows = rng.choice(X, n_rows)
    return np.where(rng.random(rows.shape) < 0.4, rng.choice(values, rows.shape), rows)


def features(matrix):
    return Features(matrix, Schema(None, matrix.shape[1], {}))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"num_leaves": 2},
        {"num_leaves": 300},
        {"zero_as_missing": True},
        {"use_missing": False},
        {"linear_tree": True},
        {"objective": "huber", "boosting": "dart"},
        {"min_gain_to_split": 1e9},
    ],
    ids=str,
)
def test_scores_are_lightgbms_to_the_last_bit(parameters, seed):
    booster, X = trained(seed, **parameters)
    rows = awkward(booster, X)
    expected = booster.predict(rows, raw_score=True)
    np.testing.assert_array_equal(scores_of(booster, features(rows)), expected)


@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, scipy.sparse.csr_matrix])
def test_any_part_of_any_matrix_on_any_threads(form):
    booster, X = trained(0)
    matrix = form(awkward(booster, X, 20_000))
    part = np.random.default_rng(0).permutation(20_000)[:17_000]
    with threads(2):
        scores = scores_of(booster, features(matrix).take(part))
    np.testing.assert_array_equal(scores, booster.predict(matrix[part]))


def test_a_random_forest_has_the_same_raw_scores_on_a_sparse_matrix():
    booster, X = trained(0, boosting="rf", bagging_freq=1, bagging_fraction=0.7)
    scores = scores_of(booster, features(scipy.sparse.csr_matrix(X)))
    np.testing.assert_array_equal(scores, scores_of(booster, features(X)))


def test_trees_on_thousands_of_sparse_columns_take_little_memory():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random(2048, 4000, density=0.005, format="csr", random_state=rng)
    booster = lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, rng.normal(size=2048)), 1)
    stump = Forest.of(trained(0, num_leaves=2)[0]).trees[0]
    forest = Forest.of(booster).with_trees([stump | {"split_feature": str(j)} for j in range(4000)])
    values = forest.numbers("leaf_value")[np.newaxis]
    scores_under(forest, values, features(X[:1]))  # compiles
    tracemalloc.start()
    with threads(1):
        scores = scores_under(forest, values, features(X))[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.toarray().nbytes / 2
    np.testing.assert_array_equal(scores, forest.booster().predict(X))


def test_trees_that_were_routed_or_have_one_leaf():
    booster, X = trained(0)
    forest = Forest.of(booster)
    stump = Forest.of(trained(0, min_gain_to_split=1e9)[0]).trees
    joined = routed(0, {(3, 64): Forest.of(trained(1)[0]).trees[:5]}, forest.trees, True)
    forest = forest.with_trees([*stump, *joined, *stump, *forest.trees])
    rows = awkward(booster, X)
    np.testing.assert_array_equal(scores_of(forest, features(rows)), forest.booster().predict(rows))


def test_no_trees_and_no_rows():
    booster, X = trained(0)
    assert scores_of(Forest.of(booster).with_trees([]), features(X)).tolist() == [0] * len(X)
    assert scores_of(booster, features(X[:0])).shape == (0,)


def test_other_leaf_values_give_the_scores_of_the_model_that_has_them():
    booster, X = trained(0)
    forest = Forest.of(booster)
    values = np.random.default_rng(0).normal(size=(3, len(forest.numbers("leaf_value"))))
    expected = [with_all_leaf_values(forest, own).booster().predict(X) for own in values]
    np.testing.assert_array_equal(scores_under(forest, values, features(X)), expected)

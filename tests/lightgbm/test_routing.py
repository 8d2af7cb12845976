import lightgbm
import numpy as np
import pytest

from skmlltr._lightgbm.forest import Forest
from skmlltr._lightgbm.routing import routed

RNG = np.random.default_rng(0)
X = np.column_stack([RNG.integers(70, size=600), RNG.normal(size=600), RNG.integers(40, size=600)])
X[::9, 1] = np.nan


def model(n_trees, seed, **parameters):
    rng = np.random.default_rng(seed)
    y = np.nan_to_num(X[:, 1]) * rng.normal() + rng.normal(size=40)[X[:, 2].astype(int)]
    parameters |= {"verbose": -1, "num_leaves": 5, "min_data_per_group": 5, "num_threads": 1}
    return lightgbm.train(parameters, lightgbm.Dataset(X, y, categorical_feature=[0, 2]), n_trees)


@pytest.mark.parametrize("is_category", [False, True])
@pytest.mark.parametrize("linear_tree", [False, True])
def test_each_code_gets_the_scores_of_its_own_model(linear_tree, is_category):
    default, *others = [model(n, n, linear_tree=linear_tree and n > 3) for n in (4, 2, 6, 3, 5)]
    codes = [(0, 33), (69,), (31, 32, 64), (5,)]
    branches = {own: Forest.of(other).trees for own, other in zip(codes, others, strict=True)}
    forest = Forest.of(default)
    joined = forest.with_trees(routed(0, branches, forest.trees, is_category)).booster()
    rows = np.vstack([X, [[np.nan, 1, 1], [500, 1, 1], [-3, 1, 1]]])
    expected = default.predict(rows)
    for own, other in zip(codes, others, strict=True):
        expected = np.where(np.isin(rows[:, 0], own), other.predict(rows), expected)
    assert joined.num_trees() == 6
    np.testing.assert_allclose(joined.predict(rows), expected, atol=1e-12)
    if not linear_tree:
        shares = joined.predict(rows, pred_contrib=True)
        np.testing.assert_allclose(shares.sum(axis=1), expected, atol=1e-9)


def test_a_tree_that_all_share_is_not_copied():
    trees = Forest.of(model(3, 0)).trees
    assert routed(0, {(1,): trees[:2]}, trees, True)[:2] == trees[:2]

"""A fit keeps to its monotone constraints, or is refused."""

import lightgbm
import numpy as np
import pytest

from skmlltr import LSRanker
from skmlltr._lightgbm.forest import Forest
from skmlltr._lightgbm.monotone import broken_constraints

rng = np.random.default_rng(0)
X = rng.uniform(-0.5, 0.5, (600, 2)).round(2)
y = (2 + 1.5 * np.sin(9 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.4, 600)).round().clip(0, 5)
X[::10, 0] = y[::10] = 0  # which zero_as_missing sets apart
qid = np.repeat(np.arange(60), 10)
GRID = np.column_stack([np.tile(np.arange(-20, 21) / 40, 30), np.repeat(X[:30, 1], 41)])


def largest_fall(model, direction=1):
    return -(direction * np.diff(model.predict(GRID).reshape(30, 41))).min()


def stock(**parameters):
    model = lightgbm.LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1, **parameters)
    return model.fit(X, y, group=np.bincount(qid))


def constrained(init_model=None, **booster_params):
    ranker = LSRanker(n_estimators=5, monotone_constraints=[1, 0], booster_params=booster_params)
    return ranker.fit(X, y, qid=qid, init_model=init_model)


@pytest.mark.parametrize(
    "setting",
    [
        {"linear_tree": True},
        {"linear_trees": "true"},
        {"zero_as_missing": True},
        {"path_smooth": 50},
        {"use_quantized_grad": True, "quant_train_renew_leaf": True},
        {"mc_method": "intermediate"},
        {"mc_method": "advanced"},
        {"forcedsplits_filename": "splits.json"},
    ],
)
def test_settings_that_break_the_constraints_are_refused(setting):
    with pytest.raises(ValueError, match="does not keep to monotone_constraints under"):
        constrained(**setting)


def test_those_settings_are_taken_where_they_are_harmless():
    assert largest_fall(constrained(linear_tree=False, path_smooth=0.0, mc_method="basic")) == 0
    free = LSRanker(
        n_estimators=5, monotone_constraints=[0, 0], booster_params={"linear_tree": True}
    )
    assert largest_fall(free.fit(X, y, qid=qid)) > 0


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"monotone_constraints": [-1, 0]},
        {"monotone_constraints": [1, 0], "linear_tree": True},
        {"monotone_constraints": [1, 0], "zero_as_missing": True},
    ],
)
def test_a_model_that_breaks_the_constraints_is_not_continued(parameters):
    initial = stock(**parameters)
    assert largest_fall(initial) > 0
    with pytest.raises(ValueError, match="init_model does not keep to monotone_constraints on 0"):
        constrained(initial)


@pytest.mark.parametrize(
    "parameters",
    [{"monotone_constraints": [1, 1]}, {"feature_contri": [0, 1]}, {"min_child_samples": 400}],
)
def test_a_model_that_keeps_to_them_or_ignores_the_feature_is_continued(parameters):
    assert largest_fall(constrained(stock(**parameters))) == 0


@pytest.mark.parametrize("direction", [1, -1])
def test_the_trees_decide_and_not_the_settings_that_a_model_lists(direction):
    obedient = Forest.of(stock(monotone_constraints=[direction, 0]).booster_)
    joined = obedient.with_trees([*Forest.of(stock().booster_).trees, *obedient.trees])
    assert largest_fall(joined.booster(), direction) > 0
    assert broken_constraints(joined, [direction, 0]) == [0]
    assert broken_constraints(obedient, [direction, 0]) == []

"""The constructor arguments that all rankers share."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skmlltr import ECALRanker
from skmlltr.metrics import ndcg_score
from tests.estimators.samples import QUICK, SMALL_CATEGORIES, branded, quick, searches, splits_on

pytestmark = pytest.mark.filterwarnings("error")
X, y, qid = searches()
VALIDATION = dict(zip(("X_val", "y_val", "qid_val"), searches(seed=1), strict=True))


def scores(labels=y, **parameters):
    return quick(**parameters).fit(X, labels, qid=qid).predict(X)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("n_estimators", 2.5),
        ("learning_rate", 0),
        ("learning_rate", np.nan),
        ("num_leaves", 1),
        ("max_depth", None),
        ("min_child_samples", -1),
        ("min_child_weight", -1),
        ("subsample", 1.5),
        ("colsample_bytree", 0),
        ("reg_alpha", "1"),
        ("reg_lambda", np.inf),
        ("max_bin", 1),
        ("monotone_constraints", [1, 0]),
        ("monotone_constraints", {"prise": 1}),
        ("monotone_constraints", {3: 1}),
        ("monotone_constraints", {"price": 2}),
        ("categorical_features", "auto"),
        ("categorical_features", ["prise"]),
        ("categorical_features", [True, False]),
        ("booster_params", "extra_trees=true"),
        ("gain", "exp"),
        ("gain", ["linear"]),
        ("gain", None),
        ("sigmoid", 0),
        ("truncation_level", 0),
        ("lambdarank_norm", "no"),
        ("k", 0),
        ("qid_column", 0),
        ("early_stopping_rounds", 0),
        ("validation_fraction", 1),
        ("n_jobs", 0),
        ("verbose", "yes"),
    ],
)
def test_a_bad_value_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        scores(**{name: value})


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"learning_rate": np.float32(0.5)}, {}),
        ({"num_leaves": np.int64(3)}, {}),
        ({"max_depth": 1}, {}),
        ({"min_child_samples": 100}, {}),
        ({"min_child_weight": 3.0}, {}),
        ({"reg_alpha": 0.5}, {}),
        ({"reg_lambda": 5.0}, {}),
        ({"max_bin": 4}, {}),
        ({"sigmoid": 2.0}, {}),
        ({"monotone_constraints": [-1, 0, 0, 0]}, {}),
        ({"booster_params": {"min_split_gain": 3.0}}, {"min_split_gain": 3.0}),
        ({"booster_params": {"min_data_in_bin": 50}}, {"min_data_in_bin": 50}),
    ],
)
def test_names_shared_with_lgbmranker_mean_the_same(ours, theirs):
    X, y, qid = branded()
    further = {"booster_params": SMALL_CATEGORIES | ours.get("booster_params", {})}
    ranker = quick(**(ours | further)).fit(X, y["relevance"], qid=qid)
    plain = {"label_gain": list(range(8)), "lambdarank_norm": False, "verbose": -1, "n_jobs": 1}
    peer = lightgbm.LGBMRanker(**(QUICK | SMALL_CATEGORIES | plain | (theirs or ours)))
    peer.fit(X, y["relevance"], group=np.bincount(qid))
    assert_allclose(ranker.predict(X), peer.predict(X), atol=1e-3)
    default = quick().fit(X, y["relevance"], qid=qid)
    assert not np.allclose(ranker.predict(X), default.predict(X), atol=1e-3)


@pytest.mark.parametrize(
    "gain", [{"relevance": "exponential"}, {0: "exponential"}, ("exponential", "linear")]
)
def test_gain_per_label(gain):
    by_hand = y.assign(relevance=2 ** y["relevance"] - 1)
    assert_array_equal(scores(gain=gain), scores(by_hand, measure={"relevance": "ndcg"}))
    assert not np.allclose(scores(gain=gain), scores())


def test_subsample_keeps_queries_whole():
    # Each query has feature values of its own, so a tree shows which queries it was grown on.
    ids = np.repeat(np.arange(8), 6)
    label = np.tile([0, 1], 24)
    features = (2 * ids + label)[:, np.newaxis]
    for seed in range(3):
        ranker = quick(subsample=0.5, n_estimators=1, num_leaves=31, random_state=seed)
        per_query = ranker.fit(features, label, qid=ids).predict(features).reshape(8, 6)
        assert (per_query[:, 1] - per_query[:, 0] > 0.1).sum() == 4


@pytest.mark.parametrize("sampling", [{"subsample": 0.5}, {"colsample_bytree": 0.4}])
def test_random_state_decides_the_sampling(sampling):
    sampling = sampling | {"n_estimators": 10}
    assert_array_equal(scores(**sampling), scores(**sampling))
    assert not np.allclose(scores(**sampling), scores(random_state=1, **sampling))


def test_subsample_with_no_floor_on_leaves():
    loose = {"min_child_samples": 0, "min_child_weight": 0.0, "num_leaves": 63}
    ndcg = ndcg_score(y, scores(subsample=0.3, n_estimators=30, **loose), qid=qid)
    assert (ndcg > 0.75).all()


@pytest.mark.parametrize(
    "constraints",
    [
        {"noise": -1},
        {2: -1},
        np.array([0, 0, -1]),
        pd.Series({"noise": -1, "match": 0, "price": 0}),
    ],
)
def test_monotone_constraints(constraints):
    grid = X.iloc[np.repeat(np.arange(20), 30)].assign(noise=np.tile(np.linspace(-3, 3, 30), 20))
    table = X.copy()
    table.insert(0, "qid", qid)  # positions do not count the query column

    def rises(constraints):
        ranker = quick(monotone_constraints=constraints, n_estimators=20, num_leaves=15)
        return (np.diff(ranker.fit(table, y).predict(grid).reshape(20, 30)) > 0).any()

    assert rises(None)
    assert not rises(constraints)


def test_a_category_has_no_direction():
    X, y, qid = branded()
    with pytest.raises(ValueError, match="cannot apply to the categorical feature 'brand'"):
        quick(monotone_constraints={"brand": 1}).fit(X, y, qid=qid)


@pytest.mark.parametrize("named", [["brand"], [1], [False, True, False, False]])
def test_categorical_features_by_name_position_or_mask(named):
    X, y, qid = branded()
    text = X.astype({"brand": str})
    ranker = quick(categorical_features=named).fit(text, y, qid=qid)
    assert splits_on(ranker, "brand")
    assert_array_equal(ranker.predict(text), quick().fit(X, y, qid=qid).predict(X))


@pytest.mark.parametrize(
    ("further", "message"),
    [
        ({"bagging_by_query": True}, "corrupts training"),
        ({"boosting": "rf"}, "each round must add one tree"),
        ({"boosting_type": "dart"}, "each round must add one tree"),
        ({"application": "regression"}, "supplies the objective"),
        ({"metric": "ndcg"}, "supplies the objective"),
        ({"label_gain": [0, 1]}, "own argument gain"),
        ({"eta": 0.5}, "own argument learning_rate"),
        ({"early_stopping_min_delta": 0.1}, "stops early by itself"),
        ({"tree_learner": "data"}, "skmlltr.distributed.fit"),
        ({"feature_pre_filter": True}, "bins are shared"),
        ({"subsample": 0.5}, "ignores without bagging_freq"),
        ({"extra_tres": True}, "Did you mean 'extra_trees'"),
        ({"min_split_gain": 1, "min_gain_to_split": 2}, "under two names"),
    ],
)
def test_harmful_booster_params_are_refused(further, message):
    with pytest.raises(ValueError, match=message):
        scores(booster_params=further)


@pytest.mark.parametrize(
    "further",
    [
        {"extra_trees": True},
        {"linear_tree": True},
        {"path_smooth": 20},
        {"max_delta_step": 0.5},
        {"bagging_fraction": 0.5, "bagging_freq": 1},
        {"data_sample_strategy": "goss"},
        {"use_quantized_grad": True},
        {"interaction_constraints": [[0], [1, 2]]},
        {"max_bin_by_feature": [3, 3, 3]},
        {"force_row_wise": True, "feature_fraction_bynode": 0.4},
    ],
    ids=lambda further: next(iter(further)),
)
def test_booster_params_change_the_model_and_keep_the_history_true(further, capfd):
    given = dict(further)
    longer = {"n_estimators": 6, "learning_rate": 0.5}  # GOSS waits 1 / learning_rate rounds
    ranker = quick(booster_params=given, **longer).fit(X, y, qid=qid, **VALIDATION)
    assert given == further
    assert not np.allclose(ranker.predict(X), scores(**longer))
    X_val, y_val, qid_val = VALIDATION.values()
    ndcg = ndcg_score(y_val, ranker.predict(X_val), qid=qid_val)
    assert_allclose(ranker.history_["val_ndcg"][-1], ndcg)
    assert ndcg.mean() > 0.7
    assert capfd.readouterr() == ("", "")


def test_another_boosters_label_gain_changes_nothing():
    ranker = quick().fit(X, y, qid=qid)
    before = ranker.score(X, y, qid=qid)
    other = lightgbm.LGBMRanker(n_estimators=1, label_gain=[0, 0, 0, 0, 99], verbose=-1, n_jobs=1)
    other.fit(X, y["relevance"], group=np.bincount(qid))
    assert ranker.score(X, y, qid=qid) == before


@pytest.mark.parametrize(
    ("kind", "followed"), [(type(quick()), np.s_[:]), (ECALRanker, np.s_[:1])], ids=["LS", "EC-AL"]
)
def test_early_stopping_keeps_the_best_round_before_patience_ran_out(kind, followed):
    settings = {"n_estimators": 40, "learning_rate": 0.5, "measure": "ndcg"}
    whole = quick(kind, **settings).fit(X, y, qid=qid, **VALIDATION)
    curve = whole.history_["val_ndcg"][:, followed].mean(axis=1)
    best = next(i for i in range(40) if curve[i] >= curve[: i + 4].max())
    assert best + 4 < 40

    stopped = quick(kind, early_stopping_rounds=3, **settings).fit(X, y, qid=qid, **VALIDATION)
    assert stopped.n_iter_ == stopped.booster_.num_trees() == best + 1
    assert_array_equal(stopped.predict(X), whole.booster_.predict(X, num_iteration=best + 1))
    assert_array_equal(stopped.train_costs_, whole.history_["cost"][best])
    X_val, y_val, qid_val = VALIDATION.values()
    assert stopped.score(X_val, y_val, qid=qid_val) == curve[best]


def test_validation_data_changes_no_tree():
    ranker = quick().fit(X, y, qid=qid, **VALIDATION)
    assert_array_equal(ranker.predict(X), scores())
    assert "val_ndcg" not in quick().fit(X, y, qid=qid).history_


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X_val": X.iloc[:, ::-1]}, "In the validation data: .*another order"),
        ({"y_val": y.iloc[:, ::-1]}, "In the validation data: y has the labels"),
        ({"y_val": y * 0}, "no validation query has a positive label"),
        (dict.fromkeys(VALIDATION) | {"sample_weight": qid == 0}, "needs at least 2 queries"),
        (dict.fromkeys(VALIDATION) | {"qid": qid * 0}, "needs at least 2 queries"),
    ],
)
def test_unusable_validation_data(change, message):
    with pytest.raises(ValueError, match=message):
        quick(early_stopping_rounds=2).fit(X, y, **({"qid": qid} | VALIDATION | change))


def test_feature_importances_are_shares_of_split_gain():
    ranker = quick().fit(X, y["revenue"], qid=qid)
    gains = ranker.booster_.trees_to_dataframe().groupby("split_feature")["split_gain"].sum()
    expected = [gains.get(name, 0) / gains.sum() for name in X]
    assert_allclose(ranker.feature_importances_, expected, rtol=1e-5)
    assert ranker.feature_names_in_[ranker.feature_importances_.argmax()] == "price"

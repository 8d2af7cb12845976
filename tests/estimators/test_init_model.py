"""Continuing a LightGBM or skmlltr model."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import skmlltr
from skmlltr.metrics import lambdamart_cost, ndcg_score
from tests.estimators.samples import (
    IGNORE_MISSED_TARGETS,
    QUICK,
    RANKERS,
    SMALL_CATEGORIES,
    branded,
    quick,
)

X, y, qid = branded()
CODED = X.assign(brand=np.array([7, 0, 12, 3])[X["brand"].cat.codes])


def lgbm(table=X, kind=lightgbm.LGBMRanker, categorical="auto", **parameters):
    groups = {"group": np.bincount(qid)} if kind is lightgbm.LGBMRanker else {}
    model = kind(**(QUICK | SMALL_CATEGORIES | {"verbose": -1, "n_jobs": 1} | parameters))
    return model.fit(table, y["relevance"], categorical_feature=categorical, **groups)


def assert_continues(ranker, initial_scores, table, labels=y, ids=qid):
    """The model starts with the initial trees, and was trained from their scores."""
    assert ranker.booster_.num_trees() == 3 + ranker.n_iter_ > 3
    matrix = ranker._features(table).matrix
    assert_array_equal(ranker.booster_.predict(matrix, num_iteration=3), initial_scores)
    costs = lambdamart_cost(labels, ranker.predict(table), qid=ids)
    assert_allclose(ranker.train_costs_, costs, rtol=1e-5)


def test_two_short_fits_equal_one_long_one():
    first = quick().fit(X, y, qid=qid)
    before = first.predict(X)
    second = quick(n_estimators=4).fit(X, y, qid=qid, init_model=first)
    whole = quick(n_estimators=7).fit(X, y, qid=qid)
    assert_allclose(second.predict(X), whole.predict(X), atol=1e-9)
    assert_allclose(second.history_["cost"], whole.history_["cost"][3:])
    assert_array_equal(first.predict(X), before)


def test_a_ranker_can_continue_itself():
    ranker = quick().fit(X, y, qid=qid)
    before = ranker.predict(X)
    assert_continues(ranker.fit(X, y, qid=qid, init_model=ranker), before, X)


@pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
@pytest.mark.parametrize("kind", RANKERS)
def test_every_ranker_continues_into_one_model(kind, tmp_path):
    X_val, y_val, _ = branded(seed=1)
    initial, validation = lgbm(), {"X_val": X_val, "y_val": y_val, "qid_val": qid}
    if kind is skmlltr.FrontRanker:
        with pytest.raises(ValueError, match="init_model"):
            quick(kind).fit(X, y, qid=qid, init_model=initial)
        return
    ranker = quick(kind).fit(X, y, qid=qid, init_model=initial, **validation)
    ranker.save(tmp_path / "model")
    loaded = skmlltr.load(tmp_path / "model")
    assert_continues(loaded, initial.predict(X), X)
    held_out = ndcg_score(y_val, loaded.predict(X_val), qid=qid)
    assert_allclose(loaded.history_["val_ndcg"][-1], held_out)


SOURCES = {
    "LGBMRanker": lgbm,
    "LGBMRegressor": lambda: lgbm(kind=lightgbm.LGBMRegressor),
    "linear trees": lambda: lgbm(linear_tree=True),
    "Booster": lambda: lgbm().booster_,
    "Booster from text": lambda: lightgbm.Booster(model_str=lgbm().booster_.model_to_string()),
    "unsorted categories": lambda: lgbm(
        X.assign(brand=X["brand"].cat.set_categories(["dyna", "unused", "acme", "café", "bolt"]))
    ),
    "skmlltr": lambda: quick().fit(X, y, qid=qid),
    "skmlltr's Booster": lambda: quick().fit(X, y, qid=qid).booster_,
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_categories_keep_their_meaning_when_some_go_and_some_come(source, capfd):
    initial = source()
    table, labels, ids = branded(seed=1)
    table["brand"] = pd.Categorical(table["brand"].astype(object).replace("acme", "aaa new"))
    ranker = quick().fit(table, labels, qid=ids, init_model=initial)
    assert_continues(ranker, initial.predict(table), table, labels, ids)
    assert_array_equal(ranker.booster_.predict(X, num_iteration=3), initial.predict(X))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("declared", [None, [1]])
@pytest.mark.parametrize("table", [CODED, CODED.to_numpy()], ids=["frame", "array"])
def test_a_lightgbm_model_whose_categories_are_integer_codes(table, declared):
    initial = lgbm(table, categorical=[1]).booster_
    assert initial.feature_importance()[1] > 0
    ranker = quick(categorical_features=declared).fit(table, y, qid=qid, init_model=initial)
    assert_continues(ranker, initial.predict(table), table)


def test_the_booster_of_a_ranker_fitted_on_an_array_knows_its_codes():
    table = CODED.to_numpy() + 0.5
    initial = quick(categorical_features=[1]).fit(table, y, qid=qid)
    ranker = quick(categorical_features=[1]).fit(table, y, qid=qid, init_model=initial.booster_)
    assert_continues(ranker, initial.predict(table), table)
    with pytest.raises(ValueError, match="init_model has categorical features"):
        quick().fit(table, y, qid=qid, init_model=initial.booster_)


def test_names_with_spaces_and_a_model_that_stopped_early():
    table = X.rename(columns={"price": "list price"})
    initial = lgbm(table, n_estimators=6).booster_
    initial.best_iteration = 3
    ranker = quick().fit(table, y, qid=qid, init_model=initial)
    assert_continues(ranker, initial.predict(table), table)


@pytest.mark.parametrize("source", [lgbm, SOURCES["skmlltr"]], ids=["LightGBM", "skmlltr"])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.iloc[:, ::-1], "another order"),
        (X.drop(columns="noise"), "Missing: 'noise'"),
        (CODED.to_numpy()[:, :3], "X has 3 features, but init_model is expecting 4"),
        (CODED, "categorical features"),
        (CODED.assign(noise=X["brand"]), "categorical features at positions"),
        (CODED.astype({"brand": "category"}), "Words and numbers never match"),
    ],
)
def test_other_features_are_refused(source, table, message):
    with pytest.raises(ValueError, match=message):
        quick().fit(table, y, qid=qid, init_model=source())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: 7, "must be a fitted skmlltr ranker"),
        (lambda: make_pipeline(lgbm()), "got Pipeline"),
        (quick, "is not fitted"),
        (lightgbm.LGBMRanker, "is not fitted"),
        (lambda: lgbm(kind=lightgbm.LGBMClassifier), "not multiclass"),
        (lambda: lgbm(boosting_type="rf", subsample=0.5, subsample_freq=1), "not a forest"),
        (lambda: lgbm(CODED, categorical=[1]), "Words and numbers never match"),
    ],
)
def test_models_that_cannot_be_continued(source, message):
    initial = source()
    with pytest.raises(ValueError, match=message):
        quick().fit(X, y, qid=qid, init_model=initial)

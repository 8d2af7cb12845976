"""LightGBM's own files, plots and SHAP values."""

import lightgbm
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
from numpy.testing import assert_allclose, assert_array_equal

import skmlltr
from skmlltr.cli import main
from skmlltr.estimators._references import reference_scores_of
from tests.estimators.samples import SMALL_CATEGORIES, branded, quick

X, y, qid = branded()
X = X.rename(columns={"match": "title match"})
NUMBERED = X.assign(brand=X["brand"].cat.rename_categories([7, 30, 112, 5]))
TABLES = {
    "words": (X, None),
    "numbers": (NUMBERED, None),
    "plain": (NUMBERED.astype({"brand": int}), [1]),
    "array": (NUMBERED.to_numpy(float), [1]),
}


@pytest.mark.parametrize("form", TABLES)
def test_shap_values_add_up_to_the_scores(form, tmp_path):
    table, categorical = TABLES[form]
    quick(categorical_features=categorical or "from_dtype").fit(table, y, qid=qid).save(
        tmp_path / "m"
    )
    ranker = skmlltr.load(tmp_path / "m")
    explained, own = (
        shap.TreeExplainer(ranker.booster_)(table),
        ranker.predict(table, pred_contrib=True),
    )
    assert np.abs(explained.values[:, 1]).max() > 0.05
    assert_allclose(explained.values, own[:, :-1])
    assert_allclose(own.sum(axis=1), ranker.predict(table), atol=1e-12)


def test_lightgbms_plots_show_the_features_names():
    ranker = quick().fit(X.rename(columns={"price": 'bm25:"title"'}), y, qid=qid)
    shown = lightgbm.plot_importance(ranker.booster_, ignore_zero=False).get_yticklabels()
    assert {text.get_text() for text in shown} == {"title_match", "brand", "bm25__title_", "noise"}
    plt.close("all")


def stock(table, categorical, kind=lightgbm.LGBMRanker):
    model = kind(n_estimators=3, verbose=-1, n_jobs=1, **SMALL_CATEGORIES)
    group = {"group": np.bincount(qid)} if kind is lightgbm.LGBMRanker else {}
    return model.fit(
        table, y["relevance"], categorical_feature=categorical or "auto", **group
    ).booster_


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("form", TABLES)
def test_a_lightgbm_file_serves_wherever_a_model_is_taken(form, newline, tmp_path):
    table, categorical = TABLES[form]
    booster, path = stock(table, categorical), tmp_path / "model.txt"
    path.write_text(booster.model_to_string(), "utf-8", newline=newline)
    assert_array_equal(skmlltr.load(path).predict(table), scores := booster.predict(table))
    settings = {"categorical_features": [1], "preference": [1, 0]}
    longer = quick(**settings).fit(table, y, qid=qid, init_model=path)
    assert_array_equal(longer.booster_.predict(table, num_iteration=3), scores)
    by_model, by_scores = (
        quick(skmlltr.ECALRanker, categorical_features=[1], relative=True).fit(
            table, y, qid=qid, **given
        )
        for given in ({"reference_model": path}, {"reference_scores": scores})
    )
    assert by_model.constraints_ == by_scores.constraints_


DRAWS = np.random.default_rng(0).integers(0, 4, (5, len(X)))
MIXED = pd.DataFrame(
    {
        "ordered": pd.Categorical.from_codes(DRAWS[0], [30, 20, 10, 0], ordered=True),
        "coded": DRAWS[1],
        "count": DRAWS[2],
        "brand": pd.Categorical.from_codes(DRAWS[3], list("zxyw")),
        "size": pd.Categorical.from_codes(DRAWS[4], ["S", "M", "L", "XL"], ordered=True),
    }
)
MIXTURES = [
    (["ordered", "count"], "auto"),
    (["count", "brand"], "auto"),
    (["coded", "brand"], ["coded", "brand"]),
    (["ordered", "coded"], ["coded"]),
    (["coded", "size"], ["coded"]),
    (list(MIXED), "auto"),
    (list(MIXED), ["coded", "size"]),
]


def mixed_model(columns, categorical, path):
    label = sum(np.array([0, 3, 1, 2])[DRAWS[list(MIXED).index(name)]] for name in columns)
    model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, **SMALL_CATEGORIES)
    model.fit(MIXED[columns], label, categorical_feature=categorical).booster_.save_model(path)
    assert model.feature_importances_.all()
    return model


@pytest.mark.parametrize(("columns", "categorical"), MIXTURES)
def test_any_mixture_of_categories_is_scored_as_lightgbm_does(columns, categorical, tmp_path):
    model = mixed_model(columns, categorical, tmp_path / "m.txt")
    table = MIXED[columns]
    scores = model.predict(table)
    skmlltr.load(tmp_path / "m.txt").save(tmp_path / "m")
    ranker = skmlltr.load(tmp_path / "m")
    assert_array_equal(ranker.predict(table), scores)
    assert_array_equal(ranker.predict(table[:1]), scores[:1])
    assert_array_equal(ranker.booster_.predict(table), scores)
    assert ranker.score(table, y["relevance"], qid=qid) > 0
    for initial in (model, tmp_path / "m.txt"):
        longer = quick().fit(table, y, qid=qid, init_model=initial)
        assert_array_equal(longer.booster_.predict(table, num_iteration=5), scores)
    wider = table.assign(new=X["noise"]).iloc[:, ::-1]
    by_model = reference_scores_of(model, None, quick(), wider)
    assert_array_equal(np.ravel(by_model), scores)

    table.to_csv(tmp_path / "log.csv", index=False)
    paths = [str(tmp_path / name) for name in ("m.txt", "log.csv", "scores.csv")]
    assert main(["predict", *paths[:2], "--out", paths[2]]) == 0
    assert_allclose(pd.read_csv(paths[2])["score"], scores)


def test_categories_whose_column_cannot_be_told_are_refused(tmp_path):
    mixed_model(["coded", "brand"], ["coded", "brand"], tmp_path / "m.txt")
    unseen = pd.DataFrame({"coded": [1], "brand": ["new"]})
    with pytest.raises(ValueError, match="same columns have the category dtype"):
        skmlltr.load(tmp_path / "m.txt").predict(unseen)
    for order in ([30, 20, 10, 0], [0, 10, 20, 30]):
        table = MIXED[["ordered", "coded"]].astype({"ordered": pd.CategoricalDtype(order, True)})
        initial = stock(table, ["coded"])
        with pytest.raises(ValueError, match="categorical_features"):
            quick(categorical_features=["coded"]).fit(table, y, qid=qid, init_model=initial)


def test_a_truncated_or_multiclass_lightgbm_file_is_refused(tmp_path):
    text, path = stock(X, None).model_to_string(), tmp_path / "model.txt"
    for length in (10, len(text) // 3, len(text) - 200, len(text) - 5):
        path.write_text(text[:length], "utf-8")
        with pytest.raises(ValueError, match="truncated or damaged LightGBM model"):
            skmlltr.load(path)
    stock(X, None, lightgbm.LGBMClassifier).save_model(path)
    with pytest.raises(ValueError, match="not multiclass"):
        skmlltr.load(path)


def test_group_sizes_get_their_conversion():
    with pytest.raises(
        TypeError, match=r"'group'.*qid=np.repeat\(np.arange\(len\(group\)\), group\)"
    ):
        quick().fit(X, y, group=np.bincount(qid))

"""From a trained ranker to a file, as users do it."""

import importlib
import json
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skmlltr
from skmlltr import LSRanker
from skmlltr.cli import main
from skmlltr.datasets import load_mslr
from skmlltr.export import _onnx, export_model
from skmlltr.export._export import FORMATS
from tests.export.engines import ENGINES, assert_check_passes, sent
from tests.export.real import capped_page

every_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture(scope="module")
def data():
    """Simulated rows with missing values, zeros, negative values and two kinds of category."""
    rng, n = np.random.default_rng(0), 1500
    brand, size = rng.integers(40, size=n), rng.integers(4, size=n)
    price, votes = rng.lognormal(size=n), rng.integers(-2, 3, size=n)
    gap = rng.random(n) < 0.3
    utility = np.sin(7 * brand) + (size == 2) + np.abs(votes) / 2 + np.where(gap, 1, -np.log(price))
    X = pd.DataFrame(
        {
            "brand": pd.Categorical([None if b == 0 else f"brand {b}" for b in brand]),
            "price (€)": np.where(gap, np.nan, price),
            "votes": votes,
            "size": pd.Categorical(size * 10, categories=[30, 0, 20, 10]),
        }
    )
    return X, np.maximum(utility + rng.normal(size=n) / 2, 0), np.arange(n) // 15


@pytest.fixture(scope="module")
def ranker(data):
    X, y, qid = data
    return LSRanker(n_estimators=15, random_state=0).fit(X, y, qid=qid)


def assert_served_as_predicted(ranker, X, format, path, **options):
    serving = export_model(ranker, path, format=format, **options)
    frame = pd.DataFrame(X).set_axis(serving["features"], axis=1)
    for name, values in serving["categories"].items():
        frame[name] = frame[name].astype(object).map({v: code for code, v in enumerate(values)})
    expected = ranker.predict(X)
    assert expected.std() > 0.01
    for engine in ENGINES[format]:
        scores = engine(path, sent(frame.to_numpy(float), serving)) - serving["score_shift"]
        np.testing.assert_allclose(scores, expected, rtol=0, atol=1e-4)
    assert_check_passes(path, serving)
    return serving


@every_format
def test_the_engine_gives_predicts_scores(ranker, data, format, tmp_path):
    X = data[0].copy()
    X["brand"] = X["brand"].cat.rename_categories({"brand 7": "unseen"})
    X["votes"] = X["votes"].mask(X.index % 9 == 0)  # never missing in training
    serving = assert_served_as_predicted(ranker, X, format, tmp_path / "model")
    assert serving["format"] == format
    assert serving["features"] == list(X.columns)
    assert list(serving["categories"]) == ["brand", "size"]
    assert json.loads(json.dumps(serving, allow_nan=False)) == serving


@every_format
def test_lightgbms_own_models(data, format, tmp_path):
    X, y, _ = data
    X = X.rename(columns={"price (€)": "price"}).assign(constant=pd.Categorical(["a"] * len(X)))
    stock = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(X, y)
    stock.booster_.save_model(tmp_path / "stock.txt")
    for model in stock, lightgbm.Booster(model_file=tmp_path / "stock.txt"):
        serving = assert_served_as_predicted(model, X, format, tmp_path / "model")
        assert list(serving["categories"]) == ["brand", "size", "constant"]
        assert serving["categories"]["size"] == [30, 0, 20, 10]
    codes = np.column_stack([X["votes"], X["brand"].cat.codes * 3])
    stock.fit(codes, y, categorical_feature=[1])
    assert_served_as_predicted(stock, codes, format, tmp_path / "model")


@every_format
def test_a_number_that_the_first_trees_read_as_a_category(data, format, tmp_path):
    X, y, qid = data
    X = pd.DataFrame({"votes": X["votes"], "size": X["size"].cat.codes})
    stock = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)
    stock.fit(X, y, categorical_feature=["size"])
    ranker = LSRanker(n_estimators=3).fit(X, y, qid=qid, init_model=stock)
    if format not in ("lightgbm", "onnx", "elasticsearch"):
        with pytest.raises(ValueError, match="reads 'size' as a category"):
            export_model(ranker, tmp_path / "model", format=format)
        ranker.set_params(categorical_features=["size"]).fit(X, y, qid=qid, init_model=stock)
    assert_served_as_predicted(ranker, X, format, tmp_path / "model")


def ordered_beside_coded(n_sizes_seen=4, values=(10, 20, 30, 40)):
    """A LightGBM model whose one list of categories fits both of its columns."""
    rng = np.random.default_rng(0)
    size, shop = rng.integers(-1, n_sizes_seen, size=600), rng.integers(4, size=600)
    sizes = pd.Categorical.from_codes(size, values, ordered=True)
    X = pd.DataFrame({"size": sizes, "shop": shop})
    y = np.array([0, 3, 1, 2])[shop] + np.where(size < 0, 2 * (shop % 2), size)
    stock = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1, min_data_per_group=5)
    return stock.fit(X, y, categorical_feature=["shop"]), X


@pytest.mark.parametrize("n_sizes_seen", [3, 4])
@pytest.mark.parametrize("named", [[], ["size", "shop"], ["Size"]])
def test_categories_that_could_be_either_columns_are_refused(n_sizes_seen, named, tmp_path):
    stock, _ = ordered_beside_coded(n_sizes_seen)
    with pytest.raises(ValueError, match=r"any of 'size', 'shop'\. In category_columns, name"):
        export_model(stock, tmp_path / "model", format="solr", category_columns=named)


@pytest.mark.parametrize("values", [("S", "M", "L", "XL"), (10, 20, 30, 40, 50)])
def test_an_ordered_category_of_which_few_values_were_seen_is_refused(values, tmp_path):
    stock, _ = ordered_beside_coded(2, values)
    with pytest.raises(ValueError, match="In category_columns, name"):
        export_model(stock, tmp_path / "model", format="solr")


@every_format
def test_an_ordered_category(format, tmp_path):
    stock, X = ordered_beside_coded()
    path = tmp_path / "model"
    serving = assert_served_as_predicted(stock, X, format, path, category_columns=["size"])
    assert serving["categories"] == {"size": [10, 20, 30, 40], "shop": [0, 1, 2, 3]}

    # A ranker that continues the model has both kinds of split on the one feature.
    ranker = LSRanker(n_estimators=3, categorical_features=["size", "shop"], n_jobs=1)
    ranker.fit(X, X["size"].cat.codes % 2, qid=np.arange(600) // 10, init_model=stock)
    assert_served_as_predicted(ranker, X, format, path)


def test_the_command_takes_the_category_columns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ordered_beside_coded()[0].booster_.save_model("stock.txt")
    command = ["export", "stock.txt", "--to", "solr", "--out", "model.json", "--json"]
    assert main(command) == 2
    assert "In --category-columns, name" in capsys.readouterr().err
    assert main([*command, "--category-columns", "size"]) == 0
    assert json.loads(capsys.readouterr().out)["categories"]["size"] == [10, 20, 30, 40]


def test_a_boolean_is_no_rival_for_a_longer_list_in_pandas_own_order(data, tmp_path):
    X = pd.DataFrame({"size": data[0]["size"].cat.reorder_categories([0, 10, 20, 30])})
    X["liked"] = data[0]["votes"] > 0
    stock = lightgbm.LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1).fit(X, data[1])
    serving = assert_served_as_predicted(stock, X, "solr", tmp_path / "model")
    assert serving["categories"] == {"size": [0, 10, 20, 30]}


def test_lightgbm_keeps_a_classifiers_probabilities(data, tmp_path):
    X, y = data[0][["votes"]], data[1] > 1
    stock = lightgbm.LGBMClassifier(n_estimators=3, n_jobs=1, verbose=-1).fit(X, y)
    assert_served_as_predicted(stock.booster_, X, "lightgbm", tmp_path / "model")


@every_format
def test_categories_of_an_array(data, format, tmp_path):
    X = np.column_stack([data[0]["votes"], np.ones(1500), data[0]["brand"].cat.codes * 2.5])
    ranker = LSRanker(n_estimators=3, categorical_features=[1, 2]).fit(X, data[1], qid=data[2])
    serving = assert_served_as_predicted(ranker, X, format, tmp_path / "model")
    assert serving["categories"] == {"Column_1": [0, 1], "Column_2": sorted(set(X[:, 2]))}


@pytest.fixture(scope="module", params=["mslr", "expedia"])
def real(request, data_folder):
    if request.param == "mslr":
        X, y, qid = load_mslr(data_folder / "mslr_120q.txt.gz", labels=["relevance", "quality"])
        X, y, qid = X[:3000], y[:3000], qid[:3000]
    else:
        table = pd.read_csv(data_folder / "expedia_208q.csv")
        y, qid = table[["click_bool", "booking_bool"]], table["srch_id"]
        X = table.drop(columns=[*y, "srch_id", "date_time", "position", "gross_bookings_usd"])
        X = X.astype({"site_id": "category", "prop_country_id": "category"})
    return LSRanker(n_estimators=10, random_state=0).fit(X, y, qid=qid), X


@every_format
def test_real_data(real, format, tmp_path):
    assert_served_as_predicted(*real, format, tmp_path / "model")


@every_format
def test_the_check_holds_predicts_scores(ranker, format, tmp_path):
    serving = export_model(ranker, tmp_path / "model", format=format)
    rows = pd.DataFrame([row["features"] for row in serving["check"]])
    scores = np.array([row["score"] for row in serving["check"]]) - serving["score_shift"]
    np.testing.assert_allclose(scores, ranker.predict(rows), rtol=0, atol=1e-9)


def test_the_check_shows_each_usual_mistake(ranker, tmp_path):
    check = export_model(ranker, tmp_path / "model", format="solr")["check"]
    rows = pd.DataFrame([row["features"] for row in check])
    for mistake in [
        rows.assign(votes=rows["votes"].clip(lower=0)),
        rows.fillna({"price (€)": 1.0}),
        rows.assign(brand=None),
        rows.assign(size=None),
    ]:
        assert np.abs(ranker.predict(mistake) - ranker.predict(rows)).max() > 0.01
    # An integer field takes no other number.
    assert {type(row["features"]["votes"]) for row in check} == {int, type(None)}


def test_a_page_cap_is_left_to_the_docs_function_and_the_export_says_so(ranker, data, tmp_path):
    assert export_model(ranker, tmp_path / "model", format="solr")["page_cap"] == {}
    X, y, qid = data
    sellers = np.random.default_rng(0).choice(["a", "b", "c", None], len(X), p=[0.5, 0.3, 0.1, 0.1])
    table = X.assign(seller=sellers)
    capped = LSRanker(n_estimators=5, k=6, page_cap={"seller": 2}, n_jobs=1).fit(table, y, qid=qid)
    with pytest.warns(UserWarning, match="at most 2 of one 'seller'.* must apply that cap"):
        serving = assert_served_as_predicted(capped, X, "solr", tmp_path / "model")
    ranks = capped.rank(table, qid=qid)
    best_first = np.argsort(-capped.predict(X), kind="stable")
    for query in range(20):
        hits = [{"rank": ranks[i], "seller": sellers[i]} for i in best_first if qid[i] == query]
        page = capped_page()(hits, serving["page_cap"], 6)
        assert [hit["rank"] for hit in page] == [1, 2, 3, 4, 5, 6]


def test_lightgbm_scores_the_users_own_frame(ranker, data, tmp_path):
    before = ranker.booster_.feature_name()
    export_model(ranker, tmp_path / "model.txt", format="lightgbm")
    booster = lightgbm.Booster(model_file=tmp_path / "model.txt")
    assert booster.feature_name() == ["brand", "price", "votes", "size"]
    assert booster.dump_model()["objective"] == "lambdarank"
    X = data[0].assign(size=data[0]["size"].cat.reorder_categories([10, 20, 30, 0]))
    np.testing.assert_array_equal(booster.predict(X), ranker.predict(X))
    assert ranker.booster_.feature_name() == before


@pytest.mark.parametrize("parameter", ["linear_tree", "zero_as_missing"])
def test_trees_that_only_lightgbm_evaluates(parameter, data, tmp_path):
    X, y, qid = data[0][["price (€)", "votes"]].to_numpy(), *data[1:]
    ranker = LSRanker(n_estimators=3, booster_params={parameter: True}).fit(X, y, qid=qid)
    path = tmp_path / "model"
    serving = assert_served_as_predicted(ranker, X, "lightgbm", path)
    assert serving["features"] == ["Column_0", "Column_1"]
    before = path.read_bytes()
    for format in FORMATS[1:]:
        with pytest.raises(ValueError, match=f"Cannot export to {format}: .*{parameter}"):
            export_model(ranker, path, format=format)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == before


def test_what_is_not_one_fitted_ranker_is_refused(ranker, tmp_path):
    rows, quick = (np.eye(3), [0, 1, 2]), {"n_estimators": 1, "verbose": -1, "n_jobs": 1}
    forest = lightgbm.LGBMRegressor(boosting_type="rf", colsample_bytree=0.5, **quick)
    for model, error, advice in [
        (make_pipeline(ranker), TypeError, "last step.* compute its features in the engine"),
        (skmlltr.ParetoSweep(LSRanker()), TypeError, r"select\(\.\.\.\).* best_estimator_"),
        (GridSearchCV(LSRanker(), {}), TypeError, "Export its best_estimator_"),
        (LSRanker(), NotFittedError, "not fitted"),
        (LinearRegression().fit(*rows), TypeError, "not a LinearRegression"),
        (lightgbm.LGBMClassifier(**quick).fit(*rows), ValueError, "not multiclass"),
        (forest.fit(*rows), ValueError, "not a forest"),
        ("model.skmlltr", TypeError, "not a str"),
    ]:
        with pytest.raises(error, match=advice):
            export_model(model, tmp_path / "model", format="solr")
    assert not list(tmp_path.iterdir())


def test_a_front_is_exported_only_after_a_choice(data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y, qid = data
    labels = pd.DataFrame({"relevance": y, "revenue": y[::-1]})
    front = skmlltr.FrontRanker(n_estimators=3, n_jobs=1).fit(X, labels, qid=qid)
    with pytest.raises(ValueError, match=r"Choose one with its select\(\.\.\.\) or at"):
        export_model(front, "model", format="lightgbm")
    front.save("front")
    assert main(["export", "front", "--to", "lightgbm", "--out", "model"]) == 2
    assert "Choose one with skmlltr select" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()

    assert main(["select", "front", "--at", "relevance=1", "--out", "chosen"]) == 0
    assert main(["export", "chosen", "--to", "lightgbm", "--out", "model"]) == 0
    scores = lightgbm.Booster(model_file="model").predict(X)
    np.testing.assert_array_equal(scores, front.at({"relevance": 1}).predict(X))
    assert not np.allclose(scores, front.predict(X))


@pytest.mark.parametrize(
    ("format", "advice"),
    [("OpenSearch", "Did you mean 'opensearch'"), ("xgb", "There are: 'lightgbm', 'onnx'")],
)
def test_an_unknown_format_gets_a_suggestion(ranker, format, advice, tmp_path):
    with pytest.raises(ValueError, match=advice):
        export_model(ranker, tmp_path / "model", format=format)


def test_a_missing_folder_is_named(ranker, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no folder .*absent"):
        export_model(ranker, tmp_path / "absent" / "model", format="solr")


def test_onnx_is_needed_for_its_format_alone(ranker, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    importlib.reload(_onnx)
    with pytest.raises(ImportError, match="pip install onnx"):
        export_model(ranker, tmp_path / "model", format="onnx")

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn
from lightgbm import LGBMRanker
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skmlltr import ECALRanker, LSRanker, ParetoSweep, QueryKFold, WCMGDARanker
from skmlltr.metrics import hypervolume, lambdamart_cost, make_hvi_scorer, ndcg_score

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
RANKER = LSRanker(measure="ndcg", n_estimators=3, num_leaves=4)


def small_sweep(estimator=RANKER, **settings):
    return ParetoSweep(clone(estimator), **{"trade_offs": 1, "cv": 2} | settings)


def figures(sweep):
    return pd.DataFrame(sweep.cv_results_).filter(regex="_(ndcg|cost)_").to_numpy()


@pytest.fixture(scope="module")
def plain(pair):
    X, y, qid = pair
    return small_sweep().fit(X, y, qid=qid)


def indexed(frame):
    return frame.set_axis([f"row{i % 7}" for i in range(len(frame))])


@pytest.mark.parametrize(
    "convert",
    [
        lambda X, y, q: (X.to_numpy(), y.to_numpy(), list(q)),
        lambda X, y, q: (X.to_numpy().tolist(), y.to_numpy().tolist(), q),
        lambda X, y, q: (scipy.sparse.coo_array(X.to_numpy()), y, q),
        lambda X, y, q: (indexed(X.assign(qid=[f"q{i}" for i in q])), y[::-1][::-1], None),
        lambda X, y, q: (X, y, [int(i) if i % 2 else str(i) for i in q]),
        lambda X, y, q: (pl.from_pandas(X.assign(qid=q)), pl.from_pandas(y), None),
        lambda X, y, q: (pa.table(X), pa.table(y), pa.array(q)),
        lambda X, y, q: (pa.RecordBatch.from_pandas(X.assign(qid=q)), y, None),
        lambda X, y, q: (X, y, [("shop", int(i)) for i in q]),
    ],
    ids=["numpy", "lists", "sparse", "pandas", "mixed ids", "polars", "arrow", "batch", "tuples"],
)
def test_every_kind_of_input_gives_the_same_sweep(convert, pair, plain):
    X, y, qid = convert(*pair)
    sweep = small_sweep().fit(X, y, qid=qid)
    np.testing.assert_array_equal(figures(sweep), figures(plain))
    np.testing.assert_array_equal(sweep.predict_front(X), plain.predict_front(pair[0]))


def test_clone_and_pickle(plain, pair):
    X = pair[0]
    assert clone(plain).get_params()["estimator__num_leaves"] == 4
    assert not hasattr(plain.estimator, "booster_")
    copy = pickle.loads(pickle.dumps(plain))
    np.testing.assert_array_equal(copy.predict_front(X), plain.predict_front(X))
    assert (
        copy.select(1, max_drop={0: 0.1}).preference
        == plain.select(1, max_drop={0: 0.1}).preference
    )
    assert list(copy.feature_names_in_) == list(X)


class Witness(TransformerMixin, BaseEstimator):
    """A transformer that asks for qid, and notes how many queries it was fitted on."""

    __metadata_request__fit = {"qid": True}  # noqa: RUF012
    seen = []  # noqa: RUF012

    def fit(self, X, y=None, qid=None):
        self.n_queries_ = len(set(qid))
        self.seen.append(self.n_queries_)
        return self

    def transform(self, X):
        return X


def test_transformers_are_fitted_once_a_fold_on_its_training_rows(pair, plain):
    X, y, qid = pair
    Witness.seen.clear()
    inner = Pipeline([("skip", "passthrough"), ("rank", RANKER)])
    with sklearn.config_context(enable_metadata_routing=True):
        sweep = small_sweep(Pipeline([("witness", Witness()), ("inner", inner)])).fit(X, y, qid=qid)
    assert Witness.seen == [60, 30, 30, 60]  # the first fit only finds the copies
    np.testing.assert_array_equal(figures(sweep), figures(plain))
    assert list(sweep.cv_results_["params"][0]) == ["inner__rank__preference"]
    assert sweep.best_estimator_["witness"].n_queries_ == 60
    np.testing.assert_array_equal(
        sweep.best_estimator_["inner"]["rank"].predict(X), plain.predict(X)
    )


def test_a_grid_over_transformers_and_methods(pair):
    X, y, qid = pair
    X = X.assign(qid=qid)
    keep = [
        ColumnTransformer([("keep", "passthrough", [c])]) for c in ("price", "title_match", "x")
    ]
    methods = [RANKER, ECALRanker(measure="ndcg", n_estimators=3, num_leaves=4)]
    pipeline = Pipeline([("columns", keep[0]), ("rank", RANKER)])
    sweep = small_sweep(pipeline, param_grid={"columns": keep, "rank": methods}, error_score=np.nan)
    with pytest.warns(FitFailedWarning, match="4 of 12"):
        sweep.fit(X, y)
    assert {"rank__bounds", "rank__primary"} < set(sweep.cv_results_["params"][1])
    for column, (index, model) in zip(
        sweep.predict_front(X).T, sweep.estimators_.items(), strict=True
    ):
        np.testing.assert_array_equal(column, model.predict(X))
        if sweep.cv_results_["baseline"][index] is None:
            again = clone(pipeline).set_params(
                **clone(sweep.cv_results_["params"][index], safe=False)
            )
            np.testing.assert_array_equal(column, again.fit(X, y, rank__qid=qid).predict(X))
    assert 0 < sweep.score(X, y) < 1  # although the transformer drops the ids


class RandomShift(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.shift_ = np.random.default_rng().uniform(1000, 2000)
        return self

    def transform(self, X):
        return X + self.shift_


def test_a_late_refit_keeps_the_transformers_that_it_was_trained_behind(pair):
    X, y, qid = pair
    pipeline = make_pipeline(RandomShift(), RANKER)
    sweep = small_sweep(pipeline, param_grid={"lsranker__num_leaves": [2, 8]})
    sweep.set_params(refit=lambda results: int(results["is_pareto"][:2].argmin())).fit(
        X, y, qid=qid
    )
    assert sweep.best_index_ not in sweep.pareto_indices_
    for model in (sweep.best_estimator_, *sweep.estimators_.values()):
        costs = lambdamart_cost(y, model.predict(X), qid=qid, measure="ndcg")
        np.testing.assert_allclose(costs, model[-1].train_costs_, rtol=1e-4)


def test_ids_never_become_a_feature(pair):
    X, y, qid = pair
    with pytest.raises(ValueError, match="set_output"):
        small_sweep(make_pipeline(StandardScaler(), RANKER)).fit(X.assign(qid=qid), y)


def test_nested_cross_validation_with_routing_on_and_off(pair):
    X, y, qid = pair
    options = {"cv": QueryKFold(2), "scoring": make_hvi_scorer(), "error_score": "raise"}
    pipeline = make_pipeline(SimpleImputer().set_output(transform="pandas"), small_sweep())
    off = cross_validate(pipeline, X.assign(qid=qid), y, **options)["test_score"]
    with sklearn.config_context(enable_metadata_routing=True):
        on = cross_validate(pipeline, X, y, params={"qid": qid}, **options)["test_score"]
    train, test = next(QueryKFold(2).split(X, groups=qid))
    imputer = SimpleImputer().fit(X.iloc[train])
    sweep = small_sweep().fit(imputer.transform(X.iloc[train]), y.iloc[train], qid=qid[train])
    front = sweep.predict_front(imputer.transform(X.iloc[test]))
    points = [ndcg_score(y.iloc[test], scores, qid=qid[test]) for scores in front.T]
    np.testing.assert_array_equal(on, off)
    assert on[0] == pytest.approx(hypervolume(points, ref_point=0, maximize=True))


def test_a_search_over_sweeps_routes_all_metadata(pair, production):
    X, y, qid = pair
    grid = {"estimator__num_leaves": [2, 4]}
    search = GridSearchCV(
        small_sweep(cv=GroupKFold(2)), grid, cv=QueryKFold(2), error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, y, qid=qid, sample_weight=1.0 + qid % 3, reference_scores=production)
    alone = small_sweep(cv=GroupKFold(2)).set_params(**search.best_params_)
    alone.fit(X, y, qid=qid, sample_weight=1.0 + qid % 3, reference_scores=production)
    np.testing.assert_array_equal(figures(search.best_estimator_), figures(alone))
    assert search.best_estimator_.reference_results_ == alone.reference_results_


def test_another_librarys_ranker_is_refused(pair):
    X, y, qid = pair
    with pytest.raises(TypeError, match="from_scores"):
        ParetoSweep(LGBMRanker()).fit(X, y, qid=qid)


@pytest.mark.parametrize("sweep_is_last", [False, True])
def test_expedia_through_a_column_transformer(sweep_is_last, data_folder):
    table = pd.read_csv(data_folder / "expedia_208q.csv").sample(frac=1, random_state=0)
    y = table[["booking_bool", "click_bool", "prop_review_score"]].fillna(0)
    X = table.drop(columns=["booking_bool", "click_bool"])
    columns = ColumnTransformer(
        [
            ("site", OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["site_id"]),
            ("leaks", "drop", ["date_time", "position", "gross_bookings_usd"]),
        ],
        remainder="passthrough",
    ).set_output(transform="pandas")
    ranker = WCMGDARanker(n_estimators=10, num_leaves=6, qid_column="srch_id")
    ranker.set_params(known_features=["remainder__prop_review_score"])
    if sweep_is_last:
        model = make_pipeline(columns, small_sweep(ranker, trade_offs=3)).fit(X, y)
        sweep = model[-1]
    else:
        model = sweep = small_sweep(make_pipeline(columns, ranker), trade_offs=3).fit(X, y)
    results = sweep.cv_results_
    assert len(results["params"]) == 6
    assert results["mean_test_ndcg_prop_review_score"][-1] > 0.99  # it is also a feature
    chance = ndcg_score(y, np.zeros(len(y)), qid=X["srch_id"])
    assert results["mean_test_ndcg_click_bool"].max() > chance[1]
    best = sweep.best_estimator_ if sweep_is_last else sweep.best_estimator_[-1]
    assert "remainder__srch_id" not in best.feature_names_in_
    scores = model.predict(X)
    assert model.score(X, y) == pytest.approx(
        ndcg_score(y, scores, qid=X["srch_id"])[best._scored].mean()
    )


def test_importing_the_package_loads_no_plotting_or_solver():
    # LightGBM 4.6 imports matplotlib itself, so only what comes after it counts.
    code = (
        "import lightgbm, sys; before = set(sys.modules); import skmlltr; "
        "print([m for m in set(sys.modules) - before if m.startswith(('matplotlib', 'cvxpy'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_masked_features_are_missing(pair):
    X, y, qid = pair
    masked = np.ma.masked_greater(X.to_numpy(), 0.5)
    sweeps = [small_sweep().fit(table, y, qid=qid) for table in (masked, masked.filled(np.nan))]
    np.testing.assert_array_equal(*map(figures, sweeps))

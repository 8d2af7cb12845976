"""Pipelines, searches and cross-validation, with metadata routing on and off."""

from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RandomizedSearchCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skmlltr import WCRanker
from skmlltr.metrics import make_hvi_scorer, make_mwl_scorer, make_ndcg_scorer, ndcg_score
from skmlltr.model_selection import QueryKFold
from tests.estimators import samples
from tests.estimators.samples import IGNORE_MISSED_TARGETS, RANKERS, branded, searches

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
every_ranker = pytest.mark.parametrize("kind", RANKERS)

X, y, qid = searches()
quick = partial(samples.quick, measure="ndcg")
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))
FOLDS = list(QueryKFold(2).split(X.assign(qid=qid)))


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture(params=["column", "routed column", "routed argument"])
def given(request):
    """X and the keyword arguments, for each way in which query ids can travel."""
    with sklearn.config_context(enable_metadata_routing="routed" in request.param):
        yield (X, {"qid": qid}) if "argument" in request.param else (X.assign(qid=qid), {})


def by_hand(ranker, weights=None):
    weights = np.ones(len(X)) if weights is None else weights
    return [
        clone(ranker)
        .fit(X.iloc[train], y.iloc[train], qid=qid[train], sample_weight=weights[train])
        .score(X.iloc[test], y.iloc[test], qid=qid[test], sample_weight=weights[test])
        for train, test in FOLDS
    ]


def scaler():
    return make_column_transformer(
        (StandardScaler(), ["match", "price", "noise"]), remainder="passthrough"
    ).set_output(transform="pandas")


@every_ranker
def test_pipeline(kind, given):
    table, ids = given
    pipeline = make_pipeline(scaler(), quick(kind)).fit(table, y, **ids)
    scaled = scaler().fit_transform(X)
    alone = quick(kind).fit(scaled, y, qid=qid)
    assert_array_equal(pipeline.predict(table), alone.predict(scaled))
    assert pipeline.score(table, y, **ids) == alone.score(scaled, y, qid=qid)
    assert make_ndcg_scorer()(pipeline, table, y, **ids) == alone.score(scaled, y, qid=qid)


@every_ranker
def test_searches_and_cross_validation_match_a_loop(kind, given):
    table, ids = given
    ranker, grid = quick(kind, n_estimators=2), {"num_leaves": [2]}
    expected = by_hand(clone(ranker).set_params(num_leaves=2))
    for kind_of_search, options in ((GridSearchCV, {}), (RandomizedSearchCV, {"n_iter": 1})):
        search = kind_of_search(ranker, grid, cv=QueryKFold(2), error_score="raise", **options)
        assert search.fit(table, y, **ids).best_score_ == pytest.approx(np.mean(expected))
    scores = cross_validate(search.best_estimator_, table, y, cv=QueryKFold(2), params=ids)
    assert_allclose(scores["test_score"], expected)


@every_ranker
def test_nested_cross_validation_of_a_pipeline(kind, given):
    table, ids = given
    pipeline = Pipeline([("scale", scaler()), ("rank", quick(kind, n_estimators=2))])
    options = {"cv": QueryKFold(2), "error_score": "raise"}
    if ids and Version(sklearn.__version__) < Version("1.8"):
        options["scoring"] = make_ndcg_scorer()  # the default did not route to a meta-estimator
    search = GridSearchCV(pipeline, {"rank__num_leaves": [4]}, **options)
    outer = cross_validate(search, table, y, params=ids, return_estimator=True, **options)
    fits = zip(outer["estimator"], outer["test_score"], FOLDS, strict=True)
    for fitted, score, (_, test) in fits:
        ndcg = ndcg_score(y.iloc[test], fitted.predict(table.iloc[test]), qid=qid[test])
        constrained = "primary" in kind().get_params()
        assert score == pytest.approx(ndcg[0] if constrained else ndcg.mean())


def test_several_metrics(given):
    table, ids = given
    scoring = {
        "relevance": make_ndcg_scorer("relevance"),
        "revenue": make_ndcg_scorer("revenue"),
        "mwl": make_mwl_scorer(),
        "hvi": make_hvi_scorer(),
    }
    options = {"cv": QueryKFold(2), "scoring": scoring, "error_score": "raise"}
    scores = cross_validate(quick(), table, y, params=ids, **options)
    assert_allclose((scores["test_relevance"] + scores["test_revenue"]) / 2, by_hand(quick()))
    assert_allclose(scores["test_hvi"], scores["test_relevance"] * scores["test_revenue"])
    search = GridSearchCV(quick(), {"k": [10]}, refit="mwl", **options).fit(table, y, **ids)
    assert search.best_score_ == pytest.approx(scores["test_mwl"].mean())
    assert search.score(table, y, **ids) == scoring["mwl"](search.best_estimator_, table, y, **ids)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("scoring", [None, make_ndcg_scorer()])
def test_routed_weights_reach_fit_and_score(scoring):
    params = {"qid": qid, "sample_weight": WEIGHTS}
    scores = cross_validate(quick(), X, y, cv=QueryKFold(2), scoring=scoring, params=params)
    assert_allclose(scores["test_score"], by_hand(quick(), WEIGHTS))


@pytest.mark.usefixtures("routing")
def test_routed_reference_scores_are_split_with_the_rows():
    reference = quick().fit(X, y, qid=qid).predict(X)
    params = {"qid": qid, "reference_scores": reference}
    predicted = cross_val_predict(quick(WCRanker), X, y, cv=QueryKFold(2), params=params)
    for train, test in FOLDS:
        ranker = quick(WCRanker).fit(
            X.iloc[train], y.iloc[train], qid=qid[train], reference_scores=reference[train]
        )
        assert_array_equal(predicted[test], ranker.predict(X.iloc[test]))


@pytest.mark.usefixtures("routing")
def test_a_pipeline_transforms_validation_data_on_request():
    X_val, y_val, qid_val = searches(seed=1)
    pipeline = Pipeline([("scale", scaler()), ("rank", quick())], transform_input=["X_val"])
    pipeline.fit(X, y, qid=qid, X_val=X_val, y_val=y_val, qid_val=qid_val)
    expected = ndcg_score(y_val, pipeline.predict(X_val), qid=qid_val)
    assert_allclose(pipeline[-1].history_["val_ndcg"][-1], expected)


@pytest.mark.parametrize(
    "scoring", [None, make_ndcg_scorer(), make_mwl_scorer(), make_hvi_scorer()]
)
def test_with_routing_off_scoring_needs_the_ids_in_a_column(scoring):
    search = GridSearchCV(
        quick(), {"k": [10]}, cv=GroupKFold(2), scoring=scoring, error_score="raise"
    )
    assert np.isfinite(search.fit(X.assign(qid=qid), y, groups=qid).best_score_)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        search.fit(X, y, qid=qid, groups=qid)


def test_a_sparse_transformer_with_qid_as_a_step_parameter():
    X, y, qid = branded()
    encoder = make_column_transformer((OneHotEncoder(), ["brand"]), sparse_threshold=1)
    pipeline = make_pipeline(encoder, quick()).fit(X, y["relevance"], lsranker__qid=qid)
    assert make_ndcg_scorer()(pipeline, X, y["relevance"], qid=qid) > 0.93


def test_permutation_importance_leaves_queries_whole():
    def scoring(ranker, X, y):
        return ranker.score(X, y, qid=qid)

    ranker = quick().fit(X, y["revenue"], qid=qid)
    result = permutation_importance(ranker, X, y["revenue"], scoring=scoring, random_state=0)
    assert result.importances_mean.argmax() == ranker.feature_importances_.argmax() == 1


def test_groups_in_fit_points_to_user_and_qid():
    with pytest.raises(TypeError, match=r"pass user= for groups of queries.*qid= for query ids"):
        quick().fit(X, y, qid=qid, groups=qid)

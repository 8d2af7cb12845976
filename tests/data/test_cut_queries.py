"""Cross-validation by rows is refused, and honest uses of the same ids are not."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skmlltr import QueryKFold
from skmlltr._data.cut_queries import TrainingQueries
from skmlltr.metrics import make_ndcg_scorer, ndcg_score
from tests.estimators.samples import quick, searches

CUT = "cuts the query.*QueryKFold"
X, y, qid = searches(31)
TABLE = X.assign(qid=qid)
ORDERS = {"sorted": np.arange(len(X)), "shuffled": np.random.default_rng(0).permutation(len(X))}
FORMS = {
    "pandas": lambda table: table,
    "pandas, text ids": lambda table: table.assign(qid="q" + table["qid"].astype(str)),
    "polars": pl.from_pandas,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("order", ORDERS)
def test_the_default_cv_is_refused_and_whole_queries_are_not(order, form):
    table = FORMS[form](TABLE.iloc[ORDERS[order]])
    labels = y.iloc[ORDERS[order]]
    with pytest.raises(ValueError, match=CUT):
        cross_val_score(quick(), table, labels, error_score="raise")
    assert np.isfinite(cross_val_score(quick(), table, labels, cv=QueryKFold(2))).all()


def test_a_search_that_hides_errors_gets_no_score():
    with pytest.warns(UserWarning, match=f"{CUT}|non-finite"):
        search = GridSearchCV(quick(), {}).fit(TABLE, y)
    assert np.isnan(search.best_score_)


@pytest.mark.parametrize("scoring", [None, make_ndcg_scorer()])
def test_a_cut_is_refused_behind_a_pipeline(scoring):
    model = make_pipeline(SimpleImputer().set_output(transform="pandas"), quick())
    with pytest.raises(ValueError, match=CUT):
        cross_val_score(model, TABLE, y, scoring=scoring, error_score="raise")


def test_a_cut_is_refused_where_the_ids_are_routed():
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(ValueError, match=CUT):
        cross_val_score(quick(), X.to_numpy(), y, params={"qid": qid}, error_score="raise")


def refuses(train, test):
    try:
        TrainingQueries.of(train, train["qid"]).check(test, test["qid"])
    except ValueError:
        return True
    return False


def random_ids(rng, shuffled):
    n_queries = rng.integers(60, 200)
    ids = np.repeat(np.arange(n_queries), rng.integers(2, 30, n_queries))
    return pd.DataFrame({"qid": rng.permutation(ids) if shuffled else ids})


@pytest.mark.parametrize("seed", range(12))
def test_a_fold_is_refused_exactly_when_it_shares_a_query(seed):
    rng = np.random.default_rng(seed)
    table = random_ids(rng, shuffled=seed % 2)
    for cv in (KFold(2), KFold(5), KFold(10), KFold(5, shuffle=True, random_state=seed)):
        for train_rows, test_rows in cv.split(table):
            train = table.iloc[train_rows]
            test = table.iloc[test_rows]
            assert refuses(train, test) == bool(set(train["qid"]) & set(test["qid"]))


@pytest.mark.parametrize("seed", range(12))
def test_training_rows_and_ids_that_start_again_are_not_refused(seed):
    rng = np.random.default_rng(seed)
    train = random_ids(rng, shuffled=seed % 2)
    other = random_ids(rng, shuffled=seed % 2)
    fold = len(train) // 4
    for test in (train, train.head(fold), train.sample(fold, random_state=0), other.head(fold)):
        assert not refuses(train, test)


@pytest.mark.parametrize("form", FORMS)
def test_a_test_set_numbered_from_0_is_scored(form):
    ranker = quick(measure="ndcg").fit(FORMS[form](TABLE), y)
    X_test, y_test, qid_test = searches(31, seed=1)
    expected = ndcg_score(y_test, ranker.predict(X_test), qid=qid_test).mean()
    assert ranker.score(FORMS[form](X_test.assign(qid=qid_test)), y_test) == pytest.approx(expected)

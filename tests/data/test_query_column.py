"""Query ids behind scikit-learn's transformers."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, Normalizer, StandardScaler

from skmlltr import ParetoSweep
from skmlltr.metrics import ndcg_score
from tests.estimators import samples

quick = partial(samples.quick, measure="ndcg")
X, y, qid = samples.searches()
TABLE = X.assign(qid=qid)


def tabular(step):
    return step.set_output(transform="pandas")


def sweep(*steps):
    return ParetoSweep(make_pipeline(*steps, quick()), trade_offs=1, cv=2)


KEEP_IDS = {
    "passed through": lambda: tabular(
        make_column_transformer((StandardScaler(), ["price"]), remainder="passthrough")
    ),
    "made floats": lambda: tabular(SimpleImputer()),
    "grouped by": lambda: FunctionTransformer(
        lambda t: t.assign(price=t["price"] - t.groupby("qid")["price"].transform("mean"))
    ),
}
SPOIL_ONLY_IDS = {
    "standardized": lambda: tabular(StandardScaler()),
    "squeezed": lambda: tabular(MinMaxScaler()),
    "dropped": lambda: make_column_transformer(("drop", ["qid"]), remainder="passthrough"),
}
LEAK_IDS = {
    "array": StandardScaler,
    "sparse": lambda: FunctionTransformer(lambda t: scipy.sparse.csr_array(np.asarray(t))),
    "normalized": lambda: tabular(Normalizer()),
    "rotated": lambda: tabular(PCA(2)),
}


@pytest.mark.parametrize("step", KEEP_IDS)
def test_ids_that_a_pipeline_passes_on_are_used(step):
    model = make_pipeline(KEEP_IDS[step](), quick()).fit(TABLE, y)
    features = KEEP_IDS[step]().fit_transform(TABLE)
    assert_array_equal(model.predict(TABLE), quick().fit(features, y, qid=qid).predict(features))
    expected = ndcg_score(y, model.predict(TABLE), qid=qid).mean()
    assert model.score(TABLE, y) == pytest.approx(expected)


@pytest.mark.parametrize("step", SPOIL_ONLY_IDS | LEAK_IDS)
def test_ids_that_a_transformer_changed_or_lost_are_refused(step):
    model = make_pipeline((SPOIL_ONLY_IDS | LEAK_IDS)[step](), quick())
    with pytest.raises(ValueError, match=r"Let the column pass unchanged|pass that column through"):
        model.fit(TABLE, y)


def test_fractions_are_ids_only_when_passed_as_qid():
    ranker = quick().fit(X, y, qid=qid + 0.5)
    assert ranker.score(X.assign(qid=qid * 1.0), y) == ranker.score(X, y, qid=qid)


@pytest.mark.parametrize("step", SPOIL_ONLY_IDS)
def test_a_sweep_reads_the_ids_before_its_transformers(step):
    model = sweep(SPOIL_ONLY_IDS[step]()).fit(TABLE, y)
    ndcg = ndcg_score(y, model.predict(TABLE), qid=qid)
    # The best model may be one label's baseline.
    assert np.isclose(model.score(TABLE, y), [*ndcg, ndcg.mean()]).any()


@pytest.mark.parametrize("step", LEAK_IDS)
def test_a_sweep_refuses_features_made_of_the_ids(step):
    with pytest.raises(ValueError, match=r"query column 'qid' into features.*set_output"):
        sweep(LEAK_IDS[step]()).fit(TABLE, y)


def test_a_sweep_finds_such_features_in_a_polars_table():
    with pytest.raises(ValueError, match="into features"):
        sweep(StandardScaler()).fit(pl.from_pandas(TABLE), y)


class Noise(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_calls_ = 0
        return self

    def transform(self, X):
        self.n_calls_ += 1
        return X.assign(noise=np.random.default_rng().random(len(X)))


def test_a_random_transformer_is_neither_blamed_nor_changed():
    assert sweep(Noise()).fit(TABLE, y).best_estimator_[0].n_calls_ == 1

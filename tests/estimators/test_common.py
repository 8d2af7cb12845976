"""What every ranker must do, whatever its method."""

import dataclasses
import inspect
import pickle
import re
import warnings

import joblib
import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr

import skmlltr
from skmlltr.metrics import make_ranking_scorer
from tests.estimators.samples import IGNORE_MISSED_TARGETS, RANKERS, branded, quick, searches

pytestmark = [
    pytest.mark.parametrize("kind", RANKERS),
    pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS),
]
X, y, qid = searches()


def test_every_class_is_a_keyword_only_dataclass(kind):
    for cls in (cls for cls in kind.__mro__ if cls.__module__.startswith("skmlltr")):
        own = vars(cls)
        assert "__dataclass_fields__" in own, f"{cls} lacks the decorator"
        assert not {"__eq__", "__repr__", "__slots__"} & own.keys()
        settings = {
            name
            for name, value in own.items()
            if not (name.startswith("_") or hasattr(value, "__get__"))
        }
        assert settings <= inspect.get_annotations(cls).keys(), f"{cls} lacks an annotation"
    fields = dataclasses.fields(kind)
    assert {field.name for field in fields} == kind().get_params().keys()
    for field in fields:
        assert field.kw_only
        assert field.default is not dataclasses.MISSING
        assert not field.name.endswith("_")


def test_is_exported_and_documents_every_parameter_and_attribute(kind):
    assert getattr(skmlltr, kind.__name__) is kind
    headings = re.findall(r"^([\w, ]+) : ", inspect.getdoc(kind), re.M)
    documented = {name for heading in headings for name in heading.split(", ")}
    ranker = quick(kind).fit(X, y, qid=qid)
    assert {name for name in vars(ranker) if not name.startswith("_")} <= documented


def test_clone_and_repr_keep_the_parameters(kind):
    ranker = quick(kind, gain={"relevance": "exponential"}, k=3)
    assert clone(ranker).get_params() == ranker.get_params()
    assert repr(kind(k=3)) == f"{kind.__name__}(k=3)"
    assert kind.__name__ in estimator_html_repr(ranker.fit(X, y, qid=qid))


def test_needs_a_fit_first(kind, tmp_path):
    ranker = quick(kind)
    for call in (
        lambda: ranker.predict(X),
        lambda: ranker.rank(X, qid=qid),
        lambda: ranker.score(X, y, qid=qid),
        lambda: ranker.save(tmp_path / "model"),
        lambda: ranker.feature_importances_,
    ):
        with pytest.raises(NotFittedError):
            call()


def test_fitted_attributes(kind):
    ranker = quick(kind).fit(X.assign(qid=qid), y)
    assert ranker.label_names_ == ["relevance", "revenue"]
    assert list(ranker.feature_names_in_) == ["match", "price", "noise"]
    assert ranker.n_features_in_ == 3
    assert ranker.n_iter_ == ranker.booster_.num_trees() > 0
    assert ranker.history_["cost"].shape == ranker.history_["alpha"].shape == (ranker.n_iter_, 2)
    assert ranker.train_costs_.shape == (2,)
    assert ranker.feature_importances_.sum() == pytest.approx(1)


def test_the_query_column_does_what_qid_does(kind):
    by_argument = quick(kind).fit(X, y, qid=qid)
    table = X.assign(search=[f"q{id}" for id in qid])
    by_column = quick(kind, qid_column="search").fit(table, y)
    assert_array_equal(by_column.predict(table), by_argument.predict(X))
    assert_array_equal(by_column.predict(X), by_argument.predict(X))
    assert_array_equal(by_column.rank(table), by_argument.rank(X, qid=qid))
    assert by_column.score(table, y) == by_argument.score(X, y, qid=qid)
    assert make_ranking_scorer()(by_column, table, y) == by_column.score(table, y)


def test_booster_is_a_plain_lambdarank_model(kind):
    X, y, qid = branded()
    ranker = quick(kind).fit(X, y, qid=qid)
    booster = lightgbm.Booster(model_str=ranker.booster_.model_to_string())
    assert booster.dump_model()["objective"] == "lambdarank"
    assert_array_equal(booster.predict(X), ranker.predict(X))


def test_pickle_and_joblib(kind, tmp_path):
    X, y, qid = branded()
    ranker = quick(kind).fit(X, y, qid=qid)
    joblib.dump(ranker, tmp_path / "ranker.joblib")
    mapped = joblib.load(tmp_path / "ranker.joblib", mmap_mode="r")
    for copy in (pickle.loads(pickle.dumps(ranker)), mapped):
        assert_array_equal(copy.predict(X), ranker.predict(X))
        assert copy.score(X, y, qid=qid) == ranker.score(X, y, qid=qid)


def test_a_refit_forgets_the_last_fit(kind):
    sampling = {"subsample": 0.7, "colsample_bytree": 0.7}
    fresh = quick(kind, **sampling).fit(X.to_numpy(), y.to_numpy(), qid=qid)
    other_X, other_y, other_qid = branded(seed=1)
    used = quick(kind, **sampling).fit(other_X, other_y, qid=other_qid)
    used.fit(X.to_numpy(), y.to_numpy(), qid=qid)
    assert vars(used).keys() == vars(fresh).keys()
    assert used.label_names_ == ["0", "1"]
    assert_array_equal(used.predict(X.to_numpy()), fresh.predict(X.to_numpy()))


def test_a_failed_fit_leaves_the_last_model_whole(kind):
    ranker = quick(kind).fit(X, y, qid=qid)
    before = ranker.predict(X)
    with pytest.raises(ValueError, match="constant within every query"):
        ranker.fit(X[["noise"]], y.assign(relevance=1), qid=qid)
    assert_array_equal(ranker.predict(X), before)


def test_prints_nothing_unless_verbose(kind, capfd):
    quick(kind).fit(X, y, qid=qid).score(X, y, qid=qid)
    assert capfd.readouterr() == ("", "")
    quick(kind, verbose=1).fit(X, y, qid=qid)
    out, err = capfd.readouterr()
    assert out == ""
    assert "/3 " in err
    assert "100%" in err


def test_a_fit_that_cannot_split_warns_at_the_callers_line(kind):
    with warnings.catch_warnings(record=True, action="always") as caught:
        quick(kind, min_child_samples=1000).fit(X, y, qid=qid)
    assert any("could not split" in str(warning.message) for warning in caught)
    assert {warning.filename for warning in caught} == {__file__}


def test_weights_count_by_their_ratios(kind):
    # Tiny Hessians would stop LightGBM from splitting, so the scale must not reach it.
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    plain, weighted, tiny = (
        quick(kind).fit(X, y, qid=qid, sample_weight=w).predict(X)
        for w in (None, weights, weights * 2.0**-30)
    )
    assert_array_equal(tiny, weighted)
    assert not np.allclose(plain, weighted)


def test_validation_ndcg_is_recorded(kind):
    X_val, y_val, qid_val = searches(seed=1)
    ranker = quick(kind).fit(X, y, qid=qid, X_val=X_val, y_val=y_val, qid_val=qid_val)
    expected = skmlltr.metrics.ndcg_score(y_val, ranker.predict(X_val), qid=qid_val)
    assert ranker.history_["val_ndcg"].shape == (ranker.n_iter_, 2)
    assert ranker.history_["val_ndcg"][-1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qid": None}, "No query ids: pass qid="),
        ({"qid": qid[1:]}, "one id a row, but has 239 for 240 rows"),
        ({"qid": "qid"}, "To name a column of X, set qid_column"),
        ({"y": y[1:]}, r"X has 240 rows, but y has shape \(239, 2\)"),
        ({"y": y.to_numpy().T}, r"must be \(rows, labels\)"),
        ({"y": np.ones((240, 2, 1))}, "y must have shape"),
        ({"y": y.assign(revenue=np.nan)}, "'revenue' is missing .* in row 0"),
        ({"y": y.assign(revenue=np.nan)}, r"'revenue' is missing \(NaN\) in row 0"),
        ({"X": X["match"].to_numpy()}, "Expected 2D array"),
        ({"X": X[:0]}, "X has 0 rows"),
        ({"sample_weight": np.ones(30)}, "give each of its rows that weight"),
        ({"sample_weight": -np.ones(240)}, "sample_weight is negative in row 0"),
        ({"sample_weight": np.zeros(240)}, "sample_weight is zero"),
        ({"reference_scores": np.ones(3)}, "reference_scores"),
        ({"X_val": X}, "needs both X_val and y_val"),
        ({"X_val": X, "y_val": y}, "In the validation data: No query ids: pass qid_val="),
    ],
)
def test_bad_input_is_named_before_training(kind, change, message, monkeypatch):
    monkeypatch.delattr(lightgbm.Booster, "update")
    with pytest.raises(ValueError, match=message):
        quick(kind).fit(**({"X": X, "y": y, "qid": qid} | change))


def test_a_bad_trade_off_is_named_before_training(kind, monkeypatch):
    monkeypatch.delattr(lightgbm.Booster, "update")
    faults = {
        "has length 3, but needs one value for each label": [0.1, 0.1, 0.1],
        "non-negative, but is -0.1 for label 'revenue'": {"revenue": -0.1},
        "non-negative, but is nan for label 'revenue'": {"revenue": np.nan},
        "names the label 'revenu'.*Did you mean 'revenue'": {"revenu": 0.1},
        "names label position 2": {2: 0.1},
        "names one label twice": {1: 0.1, "revenue": 0.2},
    }
    names = {"preference", "bounds", "max_drop", "min_ndcg"} & kind().get_params().keys()
    cases = [(name, value, message) for name in names for message, value in faults.items()]
    for name, value, message in [*cases, ("gain", {"revenu": "linear"}, "Did you mean")]:
        with pytest.raises(ValueError, match=f"{name}.*{message}"):
            quick(kind, **{name: value}).fit(X, y, qid=qid)

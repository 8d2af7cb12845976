"""Which labels measure="auto" takes for grades."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate

from skmlltr import LSRanker, QueryKFold
from skmlltr._data.grades import is_grade, level_counts
from skmlltr.metrics import ndcg_score

RNG = np.random.default_rng(0)
X = pd.DataFrame({"a": RNG.random(1200), "qid": np.repeat(np.arange(120), 10)})
UNITS = (RNG.random(1200) < 0.4 * X["a"].to_numpy()) * RNG.integers(1, 4, 1200)


def graded(*parts):
    return is_grade([level_counts(np.asarray(part, dtype=float)) for part in parts])


@given(st.integers(0, 31), st.integers(0, 31), st.floats(1e-9, 1e9))
def test_evenly_spaced_levels_are_a_grade_in_any_unit(one_end, other_end, unit):
    grades = np.arange(min(one_end, other_end), max(one_end, other_end) + 1)
    assert graded([*(grades * unit).astype(np.float32), np.nan])


@pytest.mark.parametrize(
    "levels",
    [[0, 5, 20, 50, 150], [0, 20, 30], [0, 1, 5], [-1, 0, 1], [0, 19.99, 24.99], range(40)],
)
@pytest.mark.parametrize("copies", [1, 1000])
def test_other_levels_are_an_amount(levels, copies):
    assert not graded(np.repeat(levels, copies))


def test_a_long_tail_is_no_stray():
    assert not graded(np.arange(5000))
    assert not graded([*np.repeat([0, 1, 2], 1000), *range(40, 70)])


def test_a_rare_grade_may_lie_between_common_ones_beside_a_stray():
    assert graded([*np.repeat([0, 1, 3], 100), 2, 40])


def test_shards_are_judged_as_one_label():
    assert graded([0, 3], [1, 2], [np.nan])
    assert not graded([0, 5], [0, 20])
    assert graded(UNITS, [0, 1, 40])


@pytest.mark.parametrize("stray", [-1, 40, 2.5])
def test_a_stray_row_leaves_all_folds_one_measure(stray):
    y = np.append(UNITS[:-1], stray)
    ranker = LSRanker(n_estimators=2, n_jobs=1)
    folds = cross_validate(ranker, X, y, cv=QueryKFold(3), return_estimator=True)
    assert [fitted.measures_["0"] for fitted in folds["estimator"]] == ["ndcg@10"] * 3
    assert np.isfinite(folds["test_score"]).all()


def test_a_stray_negative_grade_counts_as_zero():
    stray, zero = (np.append(UNITS[:-1], last) for last in (-1, 0))
    assert_allclose(*(ndcg_score(y, X["a"], qid=X["qid"]) for y in (stray, zero)))
    assert_array_equal(*(LSRanker(n_estimators=2).fit(X, y).predict(X) for y in (stray, zero)))


def test_revenue_from_a_price_list_is_trained_as_money():
    revenue = np.array([0, 5, 20, 150])[UNITS]
    auto, money = (LSRanker(n_estimators=2, measure=m).fit(X, revenue) for m in ("auto", "value"))
    assert auto.measures_ == {"0": "value@10"}
    assert_array_equal(auto.predict(X), money.predict(X))

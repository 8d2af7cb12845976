"""One huge amount steers neither the trees nor the round at which they stop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

import skmlltr
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.damping import damping
from skmlltr._measures.ndcg import Ndcg
from skmlltr._measures.value import Value
from skmlltr.metrics import ranking_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS, quick, searches

X, y, qid = searches(300)
X_new, y_new, qid_new = searches(300, seed=1)


def with_one_order(amount, X=X, y=y):
    """On the row that a ranking by revenue would put last."""
    return y.assign(revenue=y["revenue"].mask(X["price"] == X["price"].min(), amount))


def revenue(ranker):
    return ranking_score(y_new["revenue"], ranker.predict(X_new), qid=qid_new)


@given(seed=st.integers(0, 2**32 - 1), n_queries=st.integers(1, 400), tail=st.floats(0.3, 5))
def test_the_cap_is_a_multiple_of_the_weighted_mean_of_the_capped_stakes(seed, n_queries, tail):
    rng = np.random.default_rng(seed)
    stakes = rng.pareto(tail, n_queries) * np.append(1, rng.random(n_queries - 1) < 0.8)
    weights = rng.uniform(0.5, 2, n_queries)
    amounts = np.column_stack([stakes, 0 * stakes]).ravel()
    data = RankingData.read(
        amounts, np.arange(n_queries).repeat(2), sample_weight=weights.repeat(2)
    )
    some = stakes > 0
    multiple = max(0.02 * some.sum(), 5)

    def excess(cap):
        return multiple * np.average(stakes[some].clip(max=cap), weights=weights[some]) - cap

    cap = brentq(excess, stakes[some].min(), 2 * multiple * stakes.max())
    assert_allclose(damping(data, 0, Value(10)) * stakes, stakes.clip(max=cap), rtol=1e-6)
    assert_array_equal(damping(data, 0, Ndcg(10)), 1)


@pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
@pytest.mark.parametrize("amount", [1e6, -1e6])
@pytest.mark.parametrize("method", ["LS", "SLA", "WC", "EPO", "WCMGDA", "ECAL", "ECDBGD"])
def test_one_huge_order_or_refund_costs_next_to_no_revenue(method, amount):
    roles = {"primary": 1, "bounds": {0: 0.45}} if method.startswith("EC") else {}
    ranker = quick(getattr(skmlltr, f"{method}Ranker"), n_estimators=12, **roles)
    clean = revenue(ranker.fit(X, y, qid=qid))
    odd = with_one_order(amount, X * np.sign(amount))
    assert revenue(ranker.fit(X, odd, qid=qid)) == pytest.approx(clean, rel=0.03)


def test_large_orders_that_many_queries_have_count_in_full():
    amounts = y["revenue"] + 1e6 * (X["noise"] > 1.8)
    data = RankingData.read(amounts, qid)
    assert 50 < (amounts.groupby(qid).max() > 1e5).sum() < 100
    assert_array_equal(damping(data, 0, Value(10)), 1)


def test_one_huge_order_among_the_validation_queries_does_not_choose_the_round():
    ranker = quick(n_estimators=25, early_stopping_rounds=8, preference={"revenue": 1})
    validation = {"X_val": X_new, "qid_val": qid_new}
    clean = ranker.fit(X, y, qid=qid, y_val=y_new, **validation).n_iter_
    odd = with_one_order(1e6, X_new, y_new)
    ranker.fit(X, y, qid=qid, y_val=odd, **validation)
    assert ranker.n_iter_ >= 0.8 * clean > 5
    reported = ranker.history_["val_measure"][-1]
    assert_allclose(reported, ranking_score(odd, ranker.predict(X_new), qid=qid_new))

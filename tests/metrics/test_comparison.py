"""compare_rankers against SciPy's paired t-test."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from skmlltr._certify.bounds import Estimate
from skmlltr.metrics import compare_rankers, ndcg_score
from tests.estimators.samples import searches

pytestmark = pytest.mark.filterwarnings("error")
X, y, qid = searches()
y["revenue"] *= qid % 3 > 0


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_matches_the_paired_t_test(confidence):
    options = {"qid": qid, "k": 3, "gain": {"relevance": "exponential"}}
    table = compare_rankers(
        y, X, measure="ndcg", baseline="noise", confidence=confidence, **options
    )
    assert table[["ranker", "label"]].to_numpy().tolist() == [
        [ranker, label] for ranker in ("match", "price") for label in y
    ]
    for row in table.itertuples():
        new, old = (
            ndcg_score(y, X[name], per_query=True, **options)[:, y.columns.get_loc(row.label)]
            for name in (row.ranker, "noise")
        )
        new, old = new[~np.isnan(new)], old[~np.isnan(old)]
        test = scipy.stats.ttest_rel(new, old)
        assert row.n_queries == len(new)
        assert_allclose([row.ndcg, row.baseline_ndcg], [new.mean(), old.mean()])
        assert_allclose([row.difference, row.p_value], [(new - old).mean(), test.pvalue])
        assert_allclose([row.ci_low, row.ci_high], test.confidence_interval(confidence))


def test_zero_weights_drop_queries_and_equal_ones_change_nothing():
    kept = qid < 20
    pd.testing.assert_frame_equal(
        compare_rankers(y, X, qid=qid, baseline="noise", sample_weight=7.0 * kept),
        compare_rankers(y[kept], dict(X[kept]), qid=qid[kept], baseline="noise"),
    )


def test_weighted_intervals_cover_the_truth():
    # Each label is a fresh draw, on which two random rankers are equally good.
    rng = np.random.default_rng(0)
    ids = np.repeat(np.arange(60), 4)
    covered = []
    for _ in range(15):
        scores = {"old": rng.random(240), "new": rng.random(240)}
        weights = rng.lognormal(size=60)[ids]
        labels = rng.random((240, 64))
        options = {"baseline": "old", "sample_weight": weights, "confidence": 0.9}
        table = compare_rankers(labels, scores, qid=ids, **options)
        covered.extend((table["ci_low"] < 0) & (table["ci_high"] > 0))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_users_with_equally_many_queries_give_the_t_test_of_their_means():
    user = np.array(list("abcdefghij"))[qid % 10]
    row = compare_rankers(y["relevance"], X, qid=qid, baseline="noise", user=user).iloc[0]
    new, old = (
        ndcg_score(y["relevance"], X[name], qid=qid, per_query=True).reshape(3, 10).mean(axis=0)
        for name in ("match", "noise")
    )
    test = scipy.stats.ttest_rel(new, old)
    assert_allclose([row.ci_low, row.ci_high, row.p_value], [*test.confidence_interval(), test[1]])
    assert row.n_queries == 30


def test_intervals_cover_the_truth_when_real_buyers_are_resampled(data_folder):
    log = pd.read_parquet(data_folder / "online_retail.parquet")
    scores = log[["price", "item_sales_28d"]]
    old, new = (ndcg_score(log.bought, log[x], qid=log.basket, per_query=True) for x in scores)
    buyers = pd.factorize(log.drop_duplicates("basket")["user"])[0]
    sums = np.bincount(buyers, np.nan_to_num(new - old))
    counts = np.bincount(buyers, ~np.isnan(new))

    def interval(drawn):
        """From each buyer's sums, so that a draw takes no sorting."""
        return Estimate.of(sums[drawn], counts[drawn], len(drawn)).interval(0.95)

    row = compare_rankers(log.bought, scores, qid=log.basket, baseline="price", user=log.user)
    assert_allclose(row[["ci_low", "ci_high"]].iloc[0], interval(np.arange(len(sums))))
    rng = np.random.default_rng(0)
    for n_buyers in (300, len(sums)):
        low, high = np.transpose([interval(x) for x in rng.choice(len(sums), (2000, n_buyers))])
        covered = (low < row["difference"][0]) & (row["difference"][0] < high)
        assert covered.mean() == pytest.approx(0.95, abs=0.02)


def test_equal_rankers_and_a_single_query():
    scores = {"old": X["match"], "new": 2 * X["match"]}
    same = compare_rankers(y, scores, qid=qid, baseline="old")
    assert same[["difference", "ci_low", "ci_high", "p_value"]].to_numpy().tolist() == 2 * [
        [0, 0, 0, 1]
    ]
    lone = compare_rankers(y, X, qid=qid * 0, baseline="noise")
    assert lone["difference"].notna().all()
    assert lone[["ci_low", "ci_high", "p_value"]].isna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"baseline": "nois"}, "Did you mean 'noise'"),
        ({"baseline": X["noise"].to_numpy()}, "baseline must be one of the names"),
        ({"scores": X[["noise"]]}, "at least one ranker besides"),
        ({"scores": X.to_numpy()}, "scores must be a dict or a table"),
        ({"scores": X.assign(price=np.nan)}, r"scores\['price'\] must be finite"),
        ({"user": np.arange(len(qid))}, "user varies within a query"),
        ({"confidence": 95}, "between 0 and 1"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        compare_rankers(y, **({"scores": X, "qid": qid, "baseline": "noise"} | change))

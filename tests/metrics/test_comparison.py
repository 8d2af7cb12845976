"""compare_rankers against SciPy's paired t-test."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

from skmlltr._certify.bounds import Estimate
from skmlltr.metrics import compare_rankers, ndcg_score, ranking_score
from skmlltr.metrics._judge import interval
from tests.estimators.samples import searches

pytestmark = pytest.mark.filterwarnings("error")
X, y, qid = searches()
y["revenue"] *= qid % 3 > 0


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_is_centred_on_and_wider_than_the_paired_t_interval(confidence):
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
        assert_allclose([row.difference, (row.ci_low + row.ci_high) / 2], (new - old).mean())
        assert 1 <= (row.ci_high - row.ci_low) / np.ptp(test.confidence_interval(confidence)) < 1.6


def test_the_p_value_is_where_the_interval_reaches_zero():
    arguments = {"y_true": y, "scores": X, "qid": qid, "baseline": "noise"}
    p_values = compare_rankers(**arguments)["p_value"]
    telling = p_values[p_values.between(1e-9, 0.9)]
    assert len(telling) >= 2
    for at, p_value in telling.items():
        row = compare_rankers(**arguments, confidence=1 - p_value).iloc[at]
        assert min(abs(row.ci_low), abs(row.ci_high)) == pytest.approx(0, abs=1e-6)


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
    assert 0.9 <= np.mean(covered) <= 0.96


def test_users_with_equally_many_queries_are_judged_by_their_means():
    user = np.array(list("abcdefghij"))[qid % 10]
    row = compare_rankers(y["relevance"], X, qid=qid, baseline="noise", user=user).iloc[0]
    new, old = (
        ndcg_score(y["relevance"], X[name], qid=qid, per_query=True).reshape(3, 10).mean(axis=0)
        for name in ("match", "noise")
    )
    assert_allclose(
        [row.ci_low, row.ci_high], interval(Estimate.of(new - old, np.ones(10), 10), 0.95)
    )
    assert row.n_queries == 30


@pytest.mark.parametrize("label", ["bought", "revenue"])
def test_intervals_cover_the_truth_when_real_buyers_are_resampled(data_folder, label):
    log = pd.read_parquet(data_folder / "online_retail.parquet")
    scores = log[["price", "item_sales_28d"]]
    old, new = (ranking_score(log[label], log[x], qid=log.basket, per_query=True) for x in scores)
    buyers = pd.factorize(log.drop_duplicates("basket")["user"])[0]
    sums = np.bincount(buyers, np.nan_to_num(new - old))
    counts = np.bincount(buyers, ~np.isnan(new))

    def ends(drawn):
        """From each buyer's sums, so that a draw takes no sorting."""
        return interval(Estimate.of(sums[drawn], counts[drawn], len(drawn)), 0.95)

    row = compare_rankers(log[label], scores, qid=log.basket, baseline="price", user=log.user)
    assert_allclose(row[["ci_low", "ci_high"]].iloc[0], ends(np.arange(len(sums))))
    rng = np.random.default_rng(0)
    for n_buyers in (300, len(sums)):
        low, high = np.transpose([ends(x) for x in rng.choice(len(sums), (600, n_buyers))])
        covered = (low < row["difference"][0]) & (row["difference"][0] < high)
        assert 0.93 <= covered.mean() <= 0.985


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

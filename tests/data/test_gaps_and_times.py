"""Rows that were not judged, rows that count for more, time, and production as a model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate

from skmlltr import GuardrailRanker, LSRanker, ParetoSweep, QueryTimeSplit, WCMGDARanker
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.times import row_times
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import ndcg_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS, RANKERS, branded, quick, searches

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
X, y, qid = searches(60)
KNOWN = np.random.default_rng(0).random(len(X)) < 0.6
TIME = np.random.default_rng(1).permutation(60)[qid] * 100 + np.arange(len(X)) % 8 * 10
LONG_TIME = TIME + np.arange(len(X)) % 8 * 900  # each query lasts as long as the log


@pytest.mark.parametrize("kind", RANKERS)
def test_unknown_rows_and_rows_of_no_weight_are_as_if_dropped(kind):
    # Without users, random draws go by a query's feature rows, of which some are dropped here.
    ids = {"qid": qid, "user": qid}
    dropped = quick(kind).fit(X[KNOWN], y[KNOWN], qid=qid[KNOWN], user=qid[KNOWN])
    unknown = quick(kind, missing_labels="unknown").fit(X, y[KNOWN].reindex(y.index), **ids)
    weightless = quick(kind).fit(X, y, sample_weight=KNOWN, **ids)
    for ranker in (unknown, weightless):
        assert_array_equal(ranker.predict(X), dropped.predict(X))
    score = dropped.score(X[KNOWN], y[KNOWN], qid=qid[KNOWN])
    assert unknown.score(X, y[KNOWN].reindex(y.index), qid=qid) == pytest.approx(score)


def test_each_label_keeps_its_own_rows():
    gaps = y.assign(relevance=y["relevance"][KNOWN], revenue=y["revenue"][~KNOWN])
    ranker = quick(missing_labels="unknown", n_estimators=20).fit(X, gaps, qid=qid)
    weights = pd.DataFrame({"revenue": ~KNOWN, "relevance": KNOWN})
    weighted = quick(n_estimators=20).fit(X, y, qid=qid, sample_weight=weights)
    assert_array_equal(weighted.predict(X), ranker.predict(X))
    assert (ranker.feature_importances_[:2] > 0.3).all()


def test_a_scarce_label_keeps_its_share_of_a_balanced_ray():
    X, y, qid = make_shop_search(200, random_state=0)
    y = y[["relevance", "purchase", "fast_delivery"]]
    y = y.assign(relevance=y["relevance"].where(qid % 10 == 0))
    ranker = WCMGDARanker(n_estimators=30, missing_labels="unknown").fit(X, y, qid=qid)
    shares = ranker.history_["alpha"] / ranker.preference_
    assert_allclose(shares[:, 0] / shares.sum(axis=1), 1 / 3, atol=0.02)
    weighted = ranker.preference_ * ranker.train_costs_
    assert weighted[1] == pytest.approx(weighted[2], rel=0.05)


def test_a_number_fills_the_gaps():
    gaps = y.assign(revenue=y["revenue"].replace(0, np.nan))
    filled = quick(missing_labels={"revenue": 0}).fit(X, gaps, qid=qid)
    assert_array_equal(filled.predict(X), quick().fit(X, y, qid=qid).predict(X))
    assert gaps["revenue"].isna().any()


@pytest.mark.parametrize("heavy", [0, 1])
def test_the_model_follows_the_heavier_rows_of_a_query(heavy):
    side = np.arange(len(X)) % 2
    label = np.where(side, X["match"] > 0, X["match"] < 0)
    ranker = quick(n_estimators=1, num_leaves=2)
    ranker.fit(X[["match"]], label, qid=qid, sample_weight=np.where(side == heavy, 10, 1))
    assert np.corrcoef(ranker.predict(X[["match"]]), X["match"])[0, 1] * (2 * heavy - 1) > 0.6


@pytest.fixture
def hold_outs(monkeypatch):
    """The last training time and the first held-out time of every split that a ranker makes."""
    found, split = [], RankingData.split

    def watching(*arguments):
        train, held_out = split(*arguments)
        found.append((train.row_times.max(), held_out.row_times.min()))
        return train, held_out

    monkeypatch.setattr(RankingData, "split", watching)
    return found


@pytest.mark.parametrize("kind", RANKERS)
def test_a_ranker_holds_out_the_latest_queries(kind, hold_outs):
    quick(kind, early_stopping_rounds=2, validation_fraction=0.2).fit(X, y, qid=qid, time=TIME)
    assert hold_outs[0] == (4770, 4800)


@pytest.mark.parametrize("kind", [LSRanker, GuardrailRanker])
def test_a_long_query_trains_only_up_to_the_first_held_out_row(kind):
    gaps = y.assign(revenue=y["revenue"].where(np.arange(len(X)) % 8 > 3))
    ranker = quick(kind, early_stopping_rounds=2, validation_fraction=0.2, missing_labels="unknown")
    with pytest.warns(UserWarning, match="later than the first held-out row"):
        scores = ranker.fit(X, gaps, qid=qid, time=LONG_TIME).predict(X)
    held_out = pd.Series(TIME).groupby(qid).transform("min").to_numpy() >= 4800
    for changed, counts in [(LONG_TIME > 4800, False), (LONG_TIME <= 4800, True)]:
        rows = ~held_out & changed
        other_y = gaps.assign(relevance=gaps["relevance"].mask(rows, np.arange(len(X)) % 2))
        with pytest.warns(UserWarning, match="later than the first held-out row"):
            ranker.fit(X, other_y, qid=qid, time=LONG_TIME)
        assert np.array_equal(ranker.predict(X), scores) != counts


@pytest.mark.parametrize("in_x", [False, True])
def test_no_fold_of_a_sweep_trains_on_its_future(in_x, monkeypatch):
    latest = []
    fit = LSRanker.fit

    def watching(ranker, data, y):
        latest.append(data.features.matrix[:, -1].max())
        return fit(ranker, data, y)

    monkeypatch.setattr(LSRanker, "fit", watching)
    cv = QueryTimeSplit(2, time_column="at") if in_x else 2
    sweep = ParetoSweep(quick(), trade_offs=1, cv=cv)
    with pytest.warns(UserWarning, match="later than the first held-out row"):
        sweep.fit(X.assign(at=LONG_TIME), y, qid=qid, time=None if in_x else LONG_TIME)
    ends = [LONG_TIME[start > LONG_TIME].max() for start in (2000, 4000, np.inf)]
    assert sorted(set(latest)) == ends


@pytest.mark.filterwarnings("ignore:Over 20% of the rows")
def test_on_kuairand_no_held_out_query_is_earlier_than_a_training_one(
    data_folder, hold_outs, monkeypatch
):
    table = pd.read_parquet(data_folder / "kuairand.parquet")
    began, fit = table.groupby("user_id")["date"].min(), LSRanker.fit
    folds = []
    monkeypatch.setattr(
        LSRanker, "fit", lambda r, data, y: folds.append(data.times) or fit(r, data, y)
    )
    sweep = ParetoSweep(LSRanker(n_estimators=1, early_stopping_rounds=1), trade_offs=1, cv=2)
    sweep.fit(
        table[["valid_rate", "like_rate"]],
        table[["is_click", "is_like"]],
        qid=table["user_id"],
        time=table["date"],
    )
    for times in folds:
        assert_array_equal(np.sort(times), np.sort(began)[: len(times)])
    assert {len(times) for times in folds} == {2642, 5282, 7922}
    assert hold_outs
    assert all(last <= first for last, first in hold_outs)


def test_time_folds_chain_forward_over_whole_queries():
    began = pd.Series(TIME).groupby(qid).transform("min").to_numpy() // 100
    table = X.assign(qid=qid, at=TIME)
    folds = list(QueryTimeSplit(2, gap=3, time_column="at").split(table))
    for (train, test), start in zip(folds, (20, 40), strict=True):
        assert_array_equal(train, np.flatnonzero(began < start - 3))
        assert_array_equal(test, np.flatnonzero((began >= start) & (began < start + 20)))
    with sklearn.config_context(enable_metadata_routing=True):
        options = {"params": {"qid": qid, "time": TIME}, "return_indices": True}
        routed = cross_validate(quick(), X, y, cv=QueryTimeSplit(2, gap=3), **options)
    assert_array_equal(routed["indices"]["test"][1], folds[1][1])
    with pytest.raises(ValueError, match="found no times"):
        next(QueryTimeSplit().split(table))


DAYS = pd.Series(pd.to_datetime(["2024-02-01 10:00", "2024-01-13 09:00", "2024-03-02 00:00"]))


@pytest.mark.parametrize(
    "time",
    [
        DAYS,
        DAYS.dt.tz_localize("Europe/Oslo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.astype("category"),
        pl.from_pandas(DAYS),
        2**60 + np.array([1, 0, 2]),
        [1.5, 1, 2],
        ["1700000000", "999999999", "1700000001"],
        ["2024-02-01T10:00:00+01:00", "2024-01-13", " 2024-03-02 00:00Z"],
        *(
            DAYS.dt.strftime(form)
            for form in ("%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%Y/%m/%d")
        ),
    ],
)
def test_times_in_any_spelling_keep_their_order(time):
    assert row_times(time, 3).argsort(kind="stable").tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("form", "zone"),
    [
        ("%Y-%m-%d %H:%M:%S UTC", "UTC"),
        ("%m/%d/%Y %I:%M:%S %p", "UTC"),
        ("%m/%d/%y %H:%M:%S", "UTC"),
        ("%d.%m.%Y %H:%M:%S", "UTC"),
        ("%d/%m/%Y, %I:%M:%S %p", "UTC"),
        ("%Y/%m/%d %H:%M:%S", "UTC"),
        ("%d-%b-%y %H:%M:%S", "UTC"),
        ("%b %d, %Y @ %H:%M:%S.000", "UTC"),
        ("%a, %d %b %Y %H:%M:%S GMT", "UTC"),
        ("[%d/%b/%Y:%H:%M:%S %z]", "America/New_York"),
        ("%a %b %d %Y %H:%M:%S GMT%z (Central European Time)", "Europe/Berlin"),
        ("%Y-%m-%d %H:%M:%S %z %Z", "Asia/Kolkata"),
        ("%Y-%m-%d %H:%M:%S %Z", "Europe/Berlin"),
        ("%a %b %d %H:%M:%S %Z %Y", "America/New_York"),
        ("%Y-%m-%d %H:%M:%S Europe/Berlin", "Europe/Berlin"),
        ("%Y-%m-%dT%H:%M:%S%z[Etc/GMT-3]", "Etc/GMT-3"),
    ],
)
def test_times_as_warehouses_and_servers_write_them(form, zone):
    true = pd.date_range("2024-01-02 00:00:17", periods=60, freq="151h", tz="UTC")
    read = row_times(true.tz_convert(zone).strftime(form), 60)
    assert_array_equal(read, true.tz_localize(None))


def test_a_fraction_of_a_second_may_come_and_go():
    read = row_times(["2024-10-20 00:00:17 UTC", "2024-10-20 00:00:17.1 UTC"], 2)
    assert read[1] - read[0] == np.timedelta64(100, "ms")


@pytest.mark.parametrize(
    ("time", "message"),
    [
        (["01/01/2024", "03/04/2024"], "row 1: '03/04/2024' is ambiguous"),
        (["20.10.24", "31.10.24"], "year has two digits"),
        (["13/01/2024", "01/13/2024"], "row 1: '01/13/2024' has the day and the month in a new"),
        (["2024-01-02", "yesterday"], "row 1: 'yesterday' is no date"),
        (["Jan 2, 2024 @ 10:00", "30/02/2024"], "row 1: '30/02/2024' is no date"),
        (["2024-01-02 10:00 Europe/Oslo", "2024-01-02 10:00 Europe/Atlantis"], "row 1"),
        (["2024-01-02 10:00 CET", "2024-01-02 10:00 IST"], "IST, which has several meanings"),
        (["2024-01-02", "2024-01-02 10:00 XYZ"], "XYZ, which has no known meaning"),
        (["Dec 31 10:00:00", "Jan 1 10:00:00"], "has no year"),
        (["2024-01-02", "2024-13-02"], "row 1: '2024-13-02' is no date"),
        (["10:00", "11:00"], "has no year"),
        ([1, np.nan], "missing in row 1"),
        ([1, np.inf], "must be finite"),
        ([1], "one value a row"),
    ],
)
def test_times_that_cannot_be_read_name_their_cause(time, message):
    with pytest.raises(ValueError, match=message):
        row_times(time, 2)


def test_a_limit_holds_against_each_of_two_references():
    X, y, qid = branded(300)
    settings = {"n_estimators": 20, "learning_rate": 0.3}
    few = X["brand"] != "acme"  # so that this model has other codes for the categories
    strong = quick(**settings).fit(X, y["relevance"], qid=qid)
    weak = quick().fit(X[few], y["relevance"][few], qid=qid[few])
    limits = {"primary": 1, "max_drop": {0: 0.02}, "min_ndcg": None, **settings}
    held_out = {"qid": qid, "X_val": X, "y_val": y, "qid_val": qid}
    earlier = branded(300, seed=1)[:2]
    columns = np.column_stack([weak.predict(X), strong.predict(X)])
    levels = [ndcg_score(y["relevance"], scores, qid=qid) for scores in columns.T]
    assert levels[0] < 0.97 * levels[1]
    for given in (
        {"reference_model": {"last": weak, "first": strong}},
        {"reference_scores_val": columns},
    ):
        ranker = quick(GuardrailRanker, **limits).fit(*earlier, **held_out, **given)
        assert ranker.feasible_
        assert_allclose(ranker.constraints_["relevance"]["reference"], levels[1])
        assert ndcg_score(y["relevance"], ranker.predict(X), qid=qid) >= 0.98 * levels[1]
    with pytest.raises(ValueError, match="reads features that X does not have: 'noise'"):
        ranker.fit(X.drop(columns="noise"), y, qid=qid, reference_model=strong)

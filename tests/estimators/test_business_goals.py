"""Goals in a label's own units, through every kind of ranker."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skmlltr
from skmlltr import (
    FrontRanker,
    GuardrailRanker,
    InfeasibleError,
    LSRanker,
    ParetoFrontDisplay,
    ParetoSweep,
    TrainingCurveDisplay,
)
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import compare_rankers, make_ranking_scorer, ndcg_score, ranking_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS, RANKERS, quick, searches

SMALL = {"n_estimators": 30, "learning_rate": 0.25, "num_leaves": 7, "random_state": 0, "n_jobs": 1}


def shop(n_queries, seed):
    X, y, qid = make_shop_search(n_queries, random_state=seed)
    return X, y.assign(price=X["price"], margin=y["revenue"] * (0.2 - X["discount"])), qid


(X, Y, QID), (X_NEW, Y_NEW, QID_NEW) = shop(500, 0), shop(1500, 1)


def fresh(ranker, label, measure="auto"):
    return ranking_score(Y_NEW[label], ranker.predict(X_NEW), qid=QID_NEW, measure=measure)


def test_auto_tells_grades_from_amounts():
    y = Y.assign(relevance=Y["relevance"] / 3)
    ranker = quick(minimize="price", measure={"purchase": "MAP@3"}, k=5).fit(X, y, qid=QID)
    assert list(ranker.measures_.values()) == [
        "ndcg@5", "map@3", "value@5", "ndcg@5", "mean@5", "value@5",
    ]  # fmt: skip


def test_the_amount_of_a_single_purchase_counts():
    first = Y["purchase"].groupby(QID).cumsum() == 1
    purchase, revenue = (
        fresh(LSRanker(**SMALL).fit(X, Y[label] * first, qid=QID), "revenue")
        for label in ("purchase", "revenue")
    )
    assert revenue > 1.08 * purchase


def test_on_expedia_the_model_for_money_is_not_that_for_bookings(data_folder):
    table = pd.read_csv(data_folder / "expedia_208q.csv")
    X = table[["srch_id", "price_usd", "prop_starrating", "srch_length_of_stay"]]
    money, bookings = (
        LSRanker(qid_column="srch_id", missing_labels=0, **SMALL).fit(X, table[label]).predict(X)
        for label in ("gross_bookings_usd", "booking_bool")
    )
    assert np.corrcoef(money, bookings)[0, 1] < 0.9


@pytest.mark.parametrize("measure", ["ndcg", "value", "mean@3", "map", "mrr", "recall@3"])
def test_a_measure_rises_when_trained_on_and_falls_when_minimised(measure):
    up, down = (
        fresh(
            LSRanker(measure=measure, minimize=less, **SMALL).fit(X, Y["fast_delivery"], qid=QID),
            "fast_delivery",
            measure,
        )
        for less in (None, 0)
    )
    chance = ranking_score(Y_NEW["fast_delivery"], 0 * QID_NEW, qid=QID_NEW, measure=measure)
    assert down < 0.8 * chance < 1.3 * chance < up


@pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
@pytest.mark.parametrize("kind", RANKERS)
def test_every_ranker_takes_amounts_in_any_unit(kind, tmp_path):
    X, y, qid = searches()
    y["relevance"] = y["relevance"] * 1.37 - y["revenue"]
    validation = {"X_val": X, "qid_val": qid}
    earlier = X + 0.001  # a guardrail trains on no copy of a validation query
    plain, cents = (
        quick(kind, measure={0: "mean@3"}, minimize=[0]).fit(
            earlier, t, qid=qid, y_val=t, **validation
        )
        for t in (y, 128 * y)
    )
    plain.save(tmp_path / "model")
    loaded, scores = skmlltr.load(tmp_path / "model"), plain.predict(X)
    assert_array_equal(cents.predict(X), scores)
    assert loaded.measures_ == {"relevance": "mean@3", "revenue": "value@10"}
    assert loaded.score(X, y, qid=qid) == pytest.approx(cents.score(X, 128 * y, qid=qid))
    own = ranking_score(y, scores, qid=qid, measure=loaded.measures_)
    assert_allclose(loaded.history_["val_measure"][-1], own)
    assert_allclose(
        loaded.history_["val_ndcg"][-1], [np.nan, ndcg_score(y["revenue"], scores, qid=qid)]
    )
    assert make_ranking_scorer(0)(loaded, X, y, qid=qid) == pytest.approx(-own[0])


def test_a_guardrail_keeps_a_cap_and_a_floor_in_their_units():
    measure = {"price": "mean@5", "fast_delivery": "mean@5"}
    limits = {"at_most": {"price": 65}, "at_least": {"fast_delivery": 0.5}}
    ranker = GuardrailRanker(primary="revenue", measure=measure, **limits, **SMALL)
    ranker.fit(X, Y, qid=QID, X_val=X_NEW, y_val=Y_NEW, qid_val=QID_NEW)
    free = LSRanker(**SMALL).fit(X, Y["revenue"], qid=QID)
    assert ranker.feasible_
    assert 50 < fresh(ranker, "price", "mean@5") < 65 < fresh(free, "price", "mean@5")
    assert fresh(ranker, "fast_delivery", "mean@5") > 0.5 > fresh(free, "fast_delivery", "mean@5")
    cap = ranker.constraints_["price"]
    assert (cap["measure"], cap["bound"], cap["asked"]) == ("mean@5", "at most", 65)
    assert cap["reached"] < cap["interval"][1] <= 65
    panels = {ax.get_ylabel(): ax for ax in TrainingCurveDisplay.from_estimator(ranker).axes_}
    assert panels["price, mean@5"].lines[-1].get_ydata()[0] == 65


@pytest.fixture(scope="module")
def front():
    return FrontRanker(minimize="price", **SMALL).fit(X, Y[["revenue", "price"]], qid=QID)


@pytest.mark.parametrize("offset", [0, -1000])
def test_a_drop_is_a_share_of_the_references_size_in_the_worse_direction(front, offset):
    y, reference = Y_NEW[["revenue", "price"]] + [0, offset], front.at([1, 1])
    options = {"primary": "revenue", "reference_model": reference, "confidence": None}
    chosen = front.select(X_NEW, y, qid=QID_NEW, max_drop={"price": 0.01}, **options)
    report, before = chosen.constraints_["price"], fresh(reference, "price", "mean") + offset
    assert report["asked"] == pytest.approx(before + 0.01 * abs(before))
    assert before <= report["reached"] <= report["asked"]


def test_an_unreachable_limit_is_refused_with_the_range_before_training(monkeypatch):
    monkeypatch.delattr("lightgbm.Booster.update")
    least, most = (
        ranking_score(Y_NEW["price"], s * Y_NEW["price"], qid=QID_NEW, measure="mean")
        for s in (-1, 1)
    )
    ranker = GuardrailRanker(primary="revenue", at_most={"price": 10}, **SMALL)
    with pytest.raises(InfeasibleError, match=f"reachable range is {least:.4g} to {most:.4g}"):
        ranker.fit(X, Y, qid=QID, X_val=X_NEW, y_val=Y_NEW, qid_val=QID_NEW)


def test_a_sweep_speaks_of_each_labels_measure():
    ranker, y = LSRanker(minimize="price", **SMALL | {"n_estimators": 8}), Y[["revenue", "price"]]
    early = QID < 250
    sweep = ParetoSweep(ranker, trade_offs=2, cv=[(np.flatnonzero(early), np.flatnonzero(~early))])
    results = sweep.fit(X, y, qid=QID).cv_results_
    scores = ranker.fit(X[early], y["price"][early], qid=QID[early]).predict(X[~early])
    late = y["price"][~early], scores
    assert results["mean_test_price"][3] == pytest.approx(
        ranking_score(*late, qid=QID[~early], measure="mean")
    )
    assert results["mean_test_ndcg_price"][3] == pytest.approx(ndcg_score(*late, qid=QID[~early]))
    assert results["is_pareto"][results["mean_test_price"].argmin()]
    cap = np.sort(results["mean_test_price"])[1] + 1e-6
    within = np.where(results["mean_test_price"] <= cap, results["mean_test_revenue"], 0).argmax()
    chosen = sweep.select("revenue", at_most={"price": cap}, confidence=None)
    assert_array_equal(chosen.predict(X), sweep.estimators_[within].predict(X))
    axes = ParetoFrontDisplay.from_sweep(sweep).ax_
    assert axes.get_ylabel() == "price, held-out mean@10"


def test_no_interval_leaves_the_measures_range():
    scores = {"good": [1, 0, 1, 0], "mixed": [0, 1, 1, 0]}
    options = {"qid": [0, 0, 1, 1], "baseline": "mixed", "measure": "mean@1"}
    row = compare_rankers([1, 0, 1, 0], scores, **options).iloc[0]
    assert (row["ci_low"], row["difference"], row["ci_high"]) == (-1, 0.5, 1)


def test_a_cap_in_the_grid_turns_the_sweeps_axis():
    X, y, qid = searches(80)
    y = y.assign(revenue=y["revenue"] + 1).rename(columns={"revenue": "cost"})
    ranker = GuardrailRanker(primary="relevance", confidence=None, k=3, **SMALL)
    sweep = ParetoSweep(ranker, param_grid={"at_most": [{"cost": 1.6}]}, cv=2).fit(X, y, qid=qid)
    assert sweep.measures_["cost"] == "mean@3"
    assert sweep.cv_results_["is_pareto"][sweep.cv_results_["mean_test_cost"].argmin()]


def test_a_grid_cannot_vary_how_the_labels_are_read():
    X, y, qid = searches()
    sweep = ParetoSweep(LSRanker(), param_grid={"missing_labels": ["unknown", 0]})
    with pytest.raises(ValueError, match="cannot vary 'missing_labels'"):
        sweep.fit(X, y, qid=qid)
    with pytest.raises(TypeError, match=r"qid=np\.repeat"):
        sweep.fit(X, y, group=np.bincount(qid))

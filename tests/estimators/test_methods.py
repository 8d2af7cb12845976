"""A fit gives the trade-off that was asked for, or says that it could not."""

import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRanker
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

from skmlltr import (
    CustomRuleRanker,
    ECALRanker,
    ECDBGDRanker,
    EPORanker,
    LSRanker,
    SLARanker,
    WCMGDARanker,
    WCRanker,
)
from skmlltr.datasets import load_mslr, make_shop_search
from skmlltr.metrics import lambdamart_cost, ndcg_score
from tests.plain import order_costs

pytestmark = pytest.mark.filterwarnings("ignore:The fit ended")

RAY_RANKERS = [WCRanker, EPORanker, WCMGDARanker]
BOUND_RANKERS = [ECALRanker, ECDBGDRanker]
X, ALL_LABELS, QID = make_shop_search(100, random_state=0)
Y = ALL_LABELS[["relevance", "revenue", "fast_delivery"]]


def fit(cls, y=Y, reference_scores=None, **settings):
    ranker = cls(**{"n_estimators": 100, "num_leaves": 8, "n_jobs": 1} | settings)
    return ranker.fit(X, y, qid=QID, reference_scores=reference_scores)


def costs(ranker):
    return lambdamart_cost(Y, ranker.predict(X), qid=QID)


def ray_error(preference, reached, origin=0):
    return np.ptp(preference * (reached - origin)) / (preference * reached).min()


@pytest.fixture(scope="module")
def mslr(data_folder):
    return load_mslr(data_folder / "mslr_120q.txt.gz")


@pytest.fixture(scope="module")
def production():
    return fit(LSRanker, n_estimators=15)


@pytest.mark.parametrize("norm", [False, True])
def test_one_label_gives_lightgbms_scores(mslr, norm):
    X, y, qid = mslr
    sizes = np.diff([0, *np.flatnonzero(qid[1:] != qid[:-1]) + 1, len(qid)])
    settings = {"n_estimators": 10, "lambdarank_norm": norm, "n_jobs": 1}
    ours = LSRanker(gain="exponential", **settings).fit(X, y["relevance"], qid=qid)
    theirs = LGBMRanker(verbose=-1, **settings).fit(X, y["relevance"], group=sizes)
    assert_allclose(ours.predict(X), theirs.booster_.predict(X), atol=1e-3)


@pytest.mark.parametrize("n_labels", [2, 3, 5])
@pytest.mark.parametrize("cls", [EPORanker, WCMGDARanker, ECDBGDRanker])
def test_no_solve_falls_back_on_mslr(mslr, cls, n_labels):
    X, y, qid = mslr
    bounds = [None, 2.5, 7, 2, 2.5][:n_labels]
    settings = {"primary": 0, "bounds": bounds} if cls is ECDBGDRanker else {}
    ranker = cls(n_jobs=1, **settings).fit(X, y.iloc[:, :n_labels], qid=qid)
    assert ranker.n_fallbacks_ == 0


@pytest.mark.parametrize("cls", RAY_RANKERS)
def test_ends_on_the_ray_with_every_tree(cls):
    preference = 1 / costs(fit(LSRanker, preference=[1, 3, 1]))
    ranker = fit(cls, preference=preference)
    assert ray_error(preference, costs(ranker)) < 0.01
    assert ranker.n_iter_ == ranker.booster_.num_trees() == 100


def test_history_describes_the_returned_trees():
    ranker = WCRanker(num_leaves=8, n_jobs=1)
    ranker.fit(X, Y, qid=QID, X_val=X[:500], y_val=Y[:500], qid_val=QID[:500])
    shrinkage = [tree["shrinkage"] for tree in ranker.booster_.dump_model()["tree_info"]]
    assert min(shrinkage) < max(shrinkage) == 0.1
    for n_trees in (1, 80, 85, 95, 100):
        scores = ranker.booster_.predict(X.to_numpy(), num_iteration=n_trees)
        cost, ndcg = (ranker.history_[name][n_trees - 1] for name in ("cost", "val_ndcg"))
        assert_allclose(cost, lambdamart_cost(Y, scores, qid=QID), rtol=1e-5)
        assert_allclose(ndcg, ndcg_score(Y[:500], scores[:500], qid=QID[:500]), rtol=1e-9)
    assert_array_equal(ranker.train_costs_, ranker.history_["cost"][-1])


@pytest.mark.parametrize("cls", RAY_RANKERS)
def test_an_unreachable_ray_warns(cls):
    twins = np.column_stack([Y["relevance"]] * 2)
    with pytest.warns(ConvergenceWarning, match="300% off the preference's ray"):
        fit(cls, twins, preference=[4, 1], n_estimators=10)


@pytest.mark.parametrize("cls", [WCRanker, WCMGDARanker])
def test_improves_on_a_reference_along_the_ray(cls, production):
    preference = np.array([2.0, 1, 1])
    ranker = fit(cls, preference=preference, reference_scores=production.predict(X))
    assert (costs(ranker) < order_costs(Y, production.predict(X), QID)).all()
    assert ray_error(preference, costs(ranker), order_costs(Y, production.predict(X), QID)) < 0.01


@pytest.mark.parametrize("cls", [WCRanker, WCMGDARanker, *BOUND_RANKERS])
def test_only_the_order_of_a_reference_matters(cls, production):
    margins = production.predict(X)
    settings = {"primary": "revenue", "bounds": {"relevance": 1.0}, "relative": True}
    settings = {"n_estimators": 12} | (settings if cls in BOUND_RANKERS else {})
    place = pd.Series(margins).groupby(QID).rank(ascending=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        first, *others = (
            fit(cls, reference_scores=scores, **settings).predict(X)
            for scores in (margins, expit(margins), 1000 * margins + 7 * QID, -place)
        )
    for scores in others:
        assert_array_equal(scores, first)


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_a_relative_bound_of_one_keeps_the_references_ndcg(cls):
    margins = fit(LSRanker, Y["relevance"], n_estimators=20).predict(X)
    settings = {"primary": "revenue", "bounds": {"relevance": 1.0}, "relative": True}
    ranker = fit(cls, reference_scores=expit(margins), **settings)
    reached, asked = (ndcg_score(Y["relevance"], s, qid=QID) for s in (ranker.predict(X), margins))
    assert ranker.feasible_
    assert reached > asked - 0.015


@pytest.mark.parametrize("n_estimators", [30, 100])
@pytest.mark.parametrize("weights", [(3, 1, 1), (1, 20, 5), (0, 1, 1)])
@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_meets_bounds_that_a_linear_blend_meets(cls, weights, n_estimators):
    blend = costs(fit(LSRanker, preference=weights, n_estimators=n_estimators))
    bounds = blend[1:] / 0.98
    ranker = fit(cls, primary="relevance", bounds=[None, *bounds], n_estimators=n_estimators)
    assert ranker.feasible_
    assert (costs(ranker)[1:] <= bounds).all()


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_bounds_do_not_fight_in_a_long_fit_with_large_steps(cls, data_folder):
    table = pd.read_csv(data_folder / "expedia_208q.csv")
    y = table[["booking_bool", "click_bool", "prop_review_score"]].fillna(0)
    X = table.drop(columns=[*y, "date_time", "position", "gross_bookings_usd"])
    settings = {"n_estimators": 400, "learning_rate": 0.25, "qid_column": "srch_id", "n_jobs": 1}
    settings["measure"] = "ndcg"  # "auto" takes the unevenly spaced review score for an amount
    blend = LSRanker(preference=[2, 1, 3], **settings).fit(X, y).train_costs_
    assert cls(primary=0, bounds=[None, *blend[1:] / 0.98], **settings).fit(X, y).feasible_


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_pays_no_more_for_a_bound_than_a_linear_blend(cls):
    blend = costs(fit(LSRanker, preference=[1, 2, 0]))
    ranker = fit(cls, primary="relevance", bounds={"revenue": blend[1]})
    assert ranker.feasible_
    assert costs(ranker)[0] < 1.03 * blend[0]


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_relative_bounds_are_multiples_of_the_references_cost(cls, production):
    settings = {"primary": "revenue", "bounds": {"relevance": 0.9}, "relative": True}
    ranker = fit(cls, reference_scores=production.predict(X), **settings)
    assert ranker.constraints_ == {
        "relevance": {
            "asked": pytest.approx(0.9 * order_costs(Y, production.predict(X), QID)[0], rel=1e-3),
            "reached": pytest.approx(costs(ranker)[0]),
            "met": True,
        }
    }
    assert not ranker.history_["alpha"][:, 2].any()
    with pytest.raises(ValueError, match="needs reference_scores"):
        fit(cls, **settings)


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_a_slack_bound_costs_nothing(cls):
    ranker = fit(cls, primary="relevance", bounds={"revenue": 1000}, n_estimators=10)
    assert_array_equal(ranker.predict(X), fit(LSRanker, Y["relevance"], n_estimators=10).predict(X))


@pytest.mark.parametrize("cls", BOUND_RANKERS)
def test_an_unreachable_bound_gives_the_nearest_model_and_says_so(cls):
    settings = {"primary": "relevance", "bounds": {"revenue": 0.01}, "n_estimators": 20}
    with pytest.warns(ConvergenceWarning, match=r"'revenue' asked .* 0\.01 and reached \d"):
        ranker = fit(cls, **settings)
    assert ranker.feasible_ is False
    assert costs(ranker)[1] < 1.02 * costs(fit(LSRanker, Y["revenue"], n_estimators=20))[1]
    assert ranker.score(X, Y, qid=QID) < 0
    with pytest.raises(ValueError, match="A bound was missed"):
        fit(cls, on_infeasible="raise", **settings)


@pytest.mark.parametrize(
    ("cls", "with_reference"),
    [(cls, False) for cls in (LSRanker, SLARanker, *RAY_RANKERS)]
    + [(WCRanker, True), (WCMGDARanker, True)],
)
def test_a_zero_preference_equals_leaving_the_label_out(cls, with_reference, production):
    settings = {"n_estimators": 25, "random_state": 0}
    settings["reference_scores"] = production.predict(X) if with_reference else None
    switched_off = fit(cls, preference=[2, 0, 1], **settings)
    left_out = fit(cls, Y.drop(columns="revenue"), preference=[2, 1], **settings)
    assert_array_equal(switched_off.predict(X), left_out.predict(X))


@pytest.mark.parametrize("cls", [SLARanker, WCMGDARanker])
def test_the_seed_decides_the_model_and_threads_do_not(cls):
    settings = {"n_estimators": 15, "subsample": 0.7, "colsample_bytree": 0.7}
    first, again, other = (
        fit(cls, random_state=seed, n_jobs=n_jobs, **settings).predict(X)
        for seed, n_jobs in [(0, 1), (0, 2), (1, 1)]
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_smoothing_is_a_moving_average_of_the_rules_weights():
    assert set(fit(WCRanker, smoothing=0, n_estimators=15).history_["alpha"].ravel()) == {0, 1}
    alpha = fit(WCRanker, smoothing=0.8, n_estimators=15).history_["alpha"]
    assert set(((alpha[1:] - 0.8 * alpha[:-1]) / 0.2).round(9).ravel()) == {0, 1}


def test_failed_solves_are_reported(monkeypatch):
    monkeypatch.setattr(cp, "CLARABEL", "NO_SUCH_SOLVER")
    with pytest.warns(ConvergenceWarning, match="solver failed on 5 "):
        assert fit(EPORanker, n_estimators=5).n_fallbacks_ == 5


def test_large_steps_are_capped_and_divergence_is_reported(mslr):
    X, y, qid = mslr
    y = y[["relevance", "click"]]
    ranker = SLARanker(preference=[1, 3], learning_rate=0.25, n_jobs=1, random_state=0)
    untrained = lambdamart_cost(y, np.zeros(len(y)), qid=qid)
    assert (ranker.fit(X, y, qid=qid).train_costs_ < untrained).all()
    with pytest.warns(ConvergenceWarning, match="diverged"):
        ranker.set_params(booster_params={"max_delta_step": 0}).fit(X, y, qid=qid)


class Counting:
    calls = 0

    def __call__(self, state):
        assert state.round == self.calls
        assert state.gram.shape == (3, 3)
        self.calls += 1
        return [2, 1, 1]


def test_a_custom_rule_is_copied_and_obeyed():
    rule = Counting()
    custom = fit(CustomRuleRanker, rule=rule, n_estimators=5)
    blend = fit(LSRanker, preference=[2, 1, 1], n_estimators=5)
    assert_array_equal(custom.predict(X), blend.predict(X))
    assert rule.calls == 0

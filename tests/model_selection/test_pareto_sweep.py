import re
import warnings
from functools import partial
from itertools import count

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning, NotFittedError
from sklearn.model_selection import GroupShuffleSplit, KFold, PredefinedSplit

import skmlltr
from skmlltr import (
    CustomRuleRanker,
    ECALRanker,
    LSRanker,
    ParetoSweep,
    QueryKFold,
    SLARanker,
    WCRanker,
)
from skmlltr._support.errors import InfeasibleError
from skmlltr.metrics import lambdamart_cost, ndcg_score
from tests.estimators.samples import searches
from tests.plain import order_costs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SMALL = {"n_estimators": 6, "num_leaves": 4, "learning_rate": 0.3, "measure": "ndcg"}
LABELS = ["relevance", "revenue"]


def columns(results, prefix, labels=LABELS):
    return np.column_stack([results[f"{prefix}_{label}"] for label in labels])


@pytest.fixture(scope="module")
def sweep(pair):
    X, y, qid = pair
    return ParetoSweep(LSRanker(**SMALL), cv=3).fit(X, y, qid=qid)


@pytest.mark.filterwarnings("ignore:reference_scores cost more")
def test_results_are_those_of_a_plain_loop(pair, production):
    X, y, qid = pair
    order = np.random.default_rng(0).permutation(len(X))
    X, y, qid, reference = X.iloc[order], y.iloc[order], qid[order], production[order]
    weight = np.random.default_rng(1).uniform(0.5, 2, len(X))
    ranker, preference = WCRanker(**SMALL, k=5), np.array([0.75, 0.25])
    sweep = ParetoSweep(ranker, trade_offs=[preference], cv=2)
    results = sweep.fit(X, y, qid=qid, sample_weight=weight, reference_scores=reference).cv_results_

    expected = []
    for train, test in QueryKFold(2).split(X, groups=qid):
        model = clone(ranker).set_params(preference=preference)
        model.fit(
            X.iloc[train], y.iloc[train], qid=qid[train],
            sample_weight=weight[train], reference_scores=reference[train],
        )  # fmt: skip
        judged = {"y_true": y.iloc[test], "qid": qid[test], "sample_weight": weight[test]}
        both = (model.predict(X.iloc[test]), reference[test])
        ndcgs = [ndcg_score(y_score=scores, k=5, **judged) for scores in both]
        of_order = order_costs(
            y.iloc[test], both[1], qid[test], sample_weight=weight[test], measure="ndcg"
        )
        costs = [lambdamart_cost(y_score=both[0], measure="ndcg", **judged), of_order]
        expected.append([*ndcgs, *costs, model.train_costs_])
    ndcg, reference_ndcg, cost, reference_cost, train_cost = np.swapaxes(expected, 0, 1)
    for prefix, value in {
        "split1_test_ndcg": ndcg[1],
        "mean_test_ndcg": ndcg.mean(axis=0),
        "std_test_ndcg": ndcg.std(axis=0),
        "mean_test_cost": cost.mean(axis=0),
        "mean_train_cost": train_cost.mean(axis=0),
    }.items():
        np.testing.assert_allclose(columns(results, prefix)[0], value)
    mwl = (preference * (cost - reference_cost)).max(axis=1).mean()
    assert results["mean_test_mwl"][0] == pytest.approx(mwl, abs=1e-3 * reference_cost.max())
    for prefix, value in {
        "mean_test_ndcg": reference_ndcg,
        "mean_test_cost": reference_cost,
    }.items():
        np.testing.assert_allclose(
            columns(sweep.reference_results_, prefix)[0],
            value.mean(axis=0),
            rtol=1e-3 if prefix.endswith("cost") else 1e-7,
        )


def test_front_best_and_hypervolume(sweep, pair):
    X, y, qid = pair
    table = pd.DataFrame(sweep.cv_results_)
    assert list(table["baseline"].fillna("")) == [""] * 5 + LABELS
    points = columns(table, "mean_test_ndcg")
    front = [
        i
        for i, p in enumerate(points)
        if not ((points >= p) & (points > p).any(1)[:, None]).all(1).any()
    ]
    assert list(sweep.pareto_indices_) == list(sweep.estimators_) == front
    assert sweep.best_index_ == points.prod(axis=1).argmax()
    x, height = points[front][points[front, 0].argsort()].T
    assert sweep.hypervolume_ == pytest.approx(np.diff(x, prepend=0) @ height)
    assert sweep.hypervolume_error_ == 0

    scores = sweep.predict_front(X)
    for column, index in enumerate(front):
        again = clone(sweep.estimator).set_params(**table["params"][index]).fit(X, y, qid=qid)
        np.testing.assert_array_equal(scores[:, column], again.predict(X))
    best = sweep.best_estimator_
    np.testing.assert_array_equal(sweep.predict(X), best.predict(X))
    np.testing.assert_array_equal(sweep.rank(X, qid=qid), best.rank(X, qid=qid))
    assert sweep.score(X, y, qid=qid) == best.score(X, y, qid=qid)
    assert (best.n_jobs, best.verbose) == (None, 0)


@pytest.mark.parametrize("ranker", [WCRanker(**SMALL), ECALRanker(**SMALL, relative=True)])
def test_a_test_fold_shapes_nothing_in_training(ranker, pair, production):
    X, y, qid = pair
    X = X.assign(kind=pd.Categorical(np.where(X["price"] > X["price"].median(), "x", "z")))
    held_out = np.isin(qid, np.unique(qid)[:20])
    cv = PredefinedSplit(np.where(held_out, 0, -1))

    def train_costs(X, y, reference):
        sweep = ParetoSweep(ranker, trade_offs=2, cv=cv, refit=False)
        results = sweep.fit(X, y, qid=qid, reference_scores=reference).cv_results_
        return columns(results, "mean_train_cost")

    changed_X, changed_y = X.copy(), y.astype(float)
    changed_X.loc[held_out, "price"] *= 7
    changed_X["kind"] = pd.Categorical(np.where(held_out, "a", X["kind"]))
    changed_y.loc[held_out] = changed_y[held_out].to_numpy()[::-1] ** 2
    np.testing.assert_array_equal(
        train_costs(changed_X, changed_y, np.where(held_out, -production, production)),
        train_costs(X, y, production),
    )


@pytest.mark.parametrize("name", ["LS", "SLA", "WC", "EPO", "WCMGDA", "ECAL", "ECDBGD"])
def test_every_method_moves_along_the_front(name, pair):
    X, y, qid = pair
    ranker = getattr(skmlltr, f"{name}Ranker")(n_estimators=25, num_leaves=4, learning_rate=0.2)
    sweep = ParetoSweep(ranker, trade_offs=2, cv=GroupShuffleSplit(1, random_state=0), refit=False)
    results = sweep.set_params(random_state=0).fit(X, y, qid=qid).cv_results_
    costs = columns(results, "mean_train_cost")[[2, 0, 1, 3]]
    assert (np.diff(costs, axis=0) * [1, -1] > 0).all()
    assert results["feasible"].all()


def test_bounds_lie_between_baselines_that_are_ls_rankers(shop):
    X, y, qid = shop
    y = y[["relevance", "revenue", "fast_delivery"]]
    sweep = ParetoSweep(ECALRanker(**SMALL, primary="revenue", max_bin=31), trade_offs=4, cv=2)
    results = sweep.fit(X, y, qid=qid).cv_results_
    own = [LSRanker(**SMALL, max_bin=31, preference={name: 1}).fit(X, y, qid=qid) for name in y]
    costs = np.array([model.train_costs_ for model in own])
    for position, params in zip(results["position"][:4], results["params"], strict=False):
        relevance, _, delivery = np.array(position) @ costs
        assert params["primary"] == "revenue"
        assert params["bounds"] == pytest.approx(
            {"relevance": relevance, "fast_delivery": delivery}
        )
    baseline = sweep.select("fast_delivery")
    assert type(baseline) is LSRanker
    np.testing.assert_array_equal(baseline.predict(X), own[2].predict(X))


def test_relative_bounds_are_the_same_bounds_over_the_reference(pair, production):
    X, y, qid = pair

    def bound(relative):
        sweep = ParetoSweep(ECALRanker(**SMALL, relative=relative), trade_offs=1, cv=2, refit=False)
        sweep.fit(X, y, qid=qid, reference_scores=production)
        return sweep.cv_results_["params"][0]["bounds"]["revenue"]

    assert bound(True) * order_costs(y, production, qid, measure="ndcg")[1] == pytest.approx(
        bound(False), rel=1e-3
    )


@pytest.mark.parametrize("unbeatable", [False, True])
def test_more_of_a_label_in_the_position_gives_more_of_it_whatever_the_reference(unbeatable):
    X, y, qid = searches(60)
    reference = y.sum(axis=1) if unbeatable else X["noise"]
    ranker = WCRanker(n_estimators=15, num_leaves=6, random_state=0)
    sweep = ParetoSweep(ranker, trade_offs=3, cv=2, refit=False)
    alone = sweep.fit(X, y, qid=qid).cv_results_
    results = sweep.fit(X, y, qid=qid, reference_scores=reference).cv_results_

    relevance_share = [position[0] for position in results["position"][:3]]
    relevance, revenue = columns(results, "mean_train_cost")[np.argsort(relevance_share)].T
    assert (np.diff(relevance) < 0).all()
    assert (np.diff(revenue) > 0).all()
    for name in ("mean_train_cost_revenue", "mean_test_mwl", "mean_train_ray_error"):
        np.testing.assert_array_equal(results[name], alone[name])
    assert np.isfinite(sweep.reference_results_["mean_train_cost_revenue"])


def test_three_labels_get_25_trade_offs_by_default(shop):
    X, y, qid = shop
    sweep = ParetoSweep(LSRanker(n_estimators=1), cv=GroupShuffleSplit(1), refit=False)
    assert len(sweep.fit(X, y.iloc[:, :3].to_numpy(), qid=qid).cv_results_["params"]) == 25 + 3


def test_a_grid_crosses_the_trade_offs_and_shares_baselines_where_it_can(pair):
    X, y, qid = pair
    grid = {"num_leaves": [2, 8], "smoothing": [0.0, 0.5]}
    sweep = ParetoSweep(WCRanker(**SMALL), trade_offs=1, param_grid=grid, cv=2, refit=False)
    results = sweep.fit(X, y, qid=qid).cv_results_
    assert list(results["param_num_leaves"]) == [2, 2, 8, 8, 2, 2, 8, 8]
    assert list(results["param_smoothing"]) == [0.0, 0.5, 0.0, 0.5, *[None] * 4]
    preferences = [params["preference"] for params in results["params"]]
    assert preferences[0] == preferences[1] != preferences[2] == preferences[3]


@pytest.mark.parametrize(
    ("ranker", "grid"),
    [
        (CustomRuleRanker(**SMALL), {"rule": [lambda _: [1, 3], lambda _: [3, 1]]}),
        (LSRanker(**SMALL), {"preference": [[1, 3], [3, 1]]}),
        (skmlltr.GuardrailRanker(**SMALL, primary=1), {"min_ndcg": [{0: 0.1}, {0: 0.2}]}),
        (skmlltr.FrontRanker(**SMALL), {"n_anchors": [2, 3]}),
    ],
)
def test_a_grid_alone_can_say_what_varies(ranker, grid, pair):
    X, y, qid = pair
    sweep = ParetoSweep(ranker, param_grid=grid, cv=2, random_state=0).fit(X, y, qid=qid)
    ((name, values),) = grid.items()
    assert [params[name] for params in sweep.cv_results_["params"][:-2]] == values
    assert np.isfinite(columns(sweep.cv_results_, "mean_test_ndcg")).all()
    assert sweep.predict_front(X).shape == (len(X), len(sweep.pareto_indices_))


def test_refit_by_label_by_callable_or_not_at_all(sweep, pair):
    X, y, qid = pair
    revenue = sweep.cv_results_["mean_test_ndcg_revenue"]
    other = clone(sweep)
    for label in ("revenue", 1):
        assert other.set_params(refit=label).fit(X, y, qid=qid).best_index_ == revenue.argmax()
    dominated = int(np.flatnonzero(~sweep.cv_results_["is_pareto"])[0])
    other.set_params(refit=lambda results: dominated).fit(X, y, qid=qid)
    assert other.best_estimator_.preference == sweep.cv_results_["params"][dominated]["preference"]

    other.set_params(refit=False).fit(X, y, qid=qid)
    assert list(other.cv_results_["params"]) == list(sweep.cv_results_["params"])
    assert other.estimators_ == {}
    assert not hasattr(other, "best_estimator_")
    with pytest.raises(AttributeError, match="refit was False"):
        other.select("revenue")
    with pytest.raises(NotFittedError):
        clone(sweep).predict(X)


def test_the_seed_decides_folds_and_random_rankers(pair):
    X, y, qid = pair

    def ndcg(seed):
        sweep = ParetoSweep(SLARanker(**SMALL), trade_offs=1, cv=2, random_state=seed, refit=False)
        return columns(sweep.fit(X, y, qid=qid).cv_results_, "mean_test_ndcg").tolist()

    assert ndcg(0) == ndcg(0) != ndcg(1)


def test_a_fold_without_a_positive_label_is_left_out_of_the_mean(pair):
    X, y, qid = pair
    y = y.assign(revenue=y["revenue"].where(~np.isin(qid, pd.unique(qid)[:20]), 0))
    results = ParetoSweep(LSRanker(**SMALL), trade_offs=1, cv=3).fit(X, y, qid=qid).cv_results_
    splits = np.array([results[f"split{i}_test_ndcg_revenue"] for i in range(3)])
    assert np.isnan(splits[0]).all()
    np.testing.assert_allclose(results["mean_test_ndcg_revenue"], splits[1:].mean(axis=0))


def test_a_missed_bound_is_reported_once_and_never_chosen(pair):
    X, y, qid = pair
    bounds = [{"revenue": 1e-3}, {"revenue": 2e-3}, {"revenue": 50}]
    sweep = ParetoSweep(ECALRanker(**SMALL), trade_offs=bounds, cv=2, n_jobs=2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = sweep.fit(X, y, qid=qid).cv_results_
    assert [(w.category, w.filename) for w in caught] == [(ConvergenceWarning, __file__)]
    assert "missing a limit: 0, 1." in str(caught[0].message)
    assert list(results["feasible"]) == [False, False, True, True, True]
    assert "0.001" in results["warning"][0]
    assert results["warning"][2] is None
    assert not results["is_pareto"][:2].any()
    assert getattr(sweep.select("revenue"), "feasible_", True)
    with pytest.raises(InfeasibleError, match="refit chose candidate 0"):
        sweep.set_params(refit=lambda _: 0).fit(X, y, qid=qid)


class FailsOnAllRows(LSRanker):
    def _train(self, job):
        if len(job.data.queries) == 60 and len(self.preference) == 2:
            raise MemoryError("too large")
        return super()._train(job)


def test_a_failed_refit_leaves_the_front(sweep, pair):
    X, y, qid = pair
    assert sweep.cv_results_["is_pareto"][:5].any()
    with pytest.warns(FitFailedWarning, match="MemoryError: too large"):
        failing = ParetoSweep(FailsOnAllRows(**SMALL), cv=3, error_score=0).fit(X, y, qid=qid)
    assert not failing.cv_results_["is_pareto"][
        sweep.pareto_indices_[sweep.pareto_indices_ < 5]
    ].any()
    assert list(failing.estimators_) == list(failing.pareto_indices_) == [5, 6]


@pytest.mark.parametrize("error_score", [np.nan, 2.0])
def test_error_score(error_score, pair):
    X, y, qid = pair
    ranker = ECALRanker(**SMALL, on_infeasible="raise")
    sweep = ParetoSweep(ranker, trade_offs=[{1: 1e-3}, {1: 50}], cv=2)
    with pytest.raises(InfeasibleError):
        sweep.fit(X, y, qid=qid)
    with pytest.warns(FitFailedWarning, match="1 of 4 candidates"):
        results = sweep.set_params(error_score=error_score).fit(X, y, qid=qid).cv_results_
    np.testing.assert_array_equal(columns(results, "mean_test_ndcg")[0], error_score)
    assert results["error"][0].startswith("InfeasibleError")
    assert 0 not in sweep.pareto_indices_
    with pytest.raises(ValueError, match=r"No candidate could be fitted.*monotone"):
        sweep.set_params(estimator__monotone_constraints=[1]).fit(X, y, qid=qid)


@pytest.fixture(scope="module")
def out_of_fold(pair):
    """A sweep of fixed preferences, and its candidates' NDCG a query, computed without it."""
    X, y, qid = pair
    preferences = [[8, 1], [2, 1], [1, 2]]
    sweep = ParetoSweep(LSRanker(**SMALL), trade_offs=preferences, cv=2).fit(X, y, qid=qid)
    ndcg = []
    for preference in [*preferences, [1, 0], [0, 1]]:
        scores = np.empty(len(X))
        for train, test in QueryKFold(2).split(X, groups=qid):
            model = LSRanker(**SMALL, preference=preference)
            scores[test] = model.fit(X.iloc[train], y.iloc[train], qid=qid[train]).predict(
                X.iloc[test]
            )
        ndcg.append(ndcg_score(y, scores, qid=qid, per_query=True))
    return sweep, np.array(ndcg)


class TestSelect:
    @pytest.mark.parametrize("drop", [0.0, 0.03, 0.1, 0.5])
    def test_without_confidence_the_means_decide(self, out_of_fold, drop):
        sweep, ndcg = out_of_fold
        relevance, revenue = np.nanmean(ndcg, axis=1).T
        floor = (1 - drop) * relevance[3]
        expected = sweep.cv_results_["params"][np.where(relevance >= floor, revenue, 0).argmax()]
        for limit in ({"max_drop": {"relevance": drop}}, {"min_ndcg": {0: floor - 1e-9}}):
            chosen = sweep.select("revenue", **limit, confidence=None)
            assert chosen.preference == expected["preference"]

    def test_confidence_refuses_what_only_the_mean_allows(self, out_of_fold):
        sweep, ndcg = out_of_fold
        relevance, revenue = np.nanmean(ndcg, axis=1).T
        best = int(revenue.argmax())
        drop = 1.001 - relevance[best] / relevance[3]
        slack = ndcg[best, :, 0] - (1 - drop) * ndcg[3, :, 0]
        assert stats.ttest_1samp(slack, 0, alternative="greater", nan_policy="omit").pvalue > 0.1
        limit = {"max_drop": {"relevance": drop}}
        boldest = sweep.estimators_[best].preference
        assert sweep.select(1, **limit, confidence=None).preference == boldest
        assert sweep.select(1, **limit).preference != boldest

    def test_the_drop_is_from_reference_scores_where_given(self, pair):
        X, y, qid = pair
        sweep = ParetoSweep(LSRanker(**SMALL), trade_offs=1, cv=2)
        sweep.fit(X, y, qid=qid, reference_scores=1000 * y["relevance"])
        assert sweep.reference_results_["mean_test_ndcg_relevance"] == pytest.approx(1)
        nearest = sweep.cv_results_["mean_test_ndcg_relevance"].argmax()
        with pytest.raises(ValueError, match=f"nearest is candidate {nearest}"):
            sweep.select("revenue", max_drop={"relevance": 0.01})

    def test_a_query_tested_in_several_splits_counts_once(self, pair):
        X, y, qid = pair
        split = next(QueryKFold(2).split(X, groups=qid))

        def constraints(cv):
            sweep = ParetoSweep(LSRanker(**SMALL), trade_offs=1, cv=cv).fit(X, y, qid=qid)
            return sweep.select("revenue", min_ndcg={0: 0.1}).constraints_

        assert constraints([split, split]) == constraints([split])


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, {"qid": None}, "No query ids"),
        ({}, {"y": lambda y: y["revenue"]}, "at least two labels"),
        ({}, {"y": lambda y: y[1:]}, "X has"),
        ({}, {"y": lambda y: y * np.nan}, "'relevance' is missing"),
        ({}, {"y": lambda y: y.assign(revenue=3)}, "'revenue' is constant"),
        ({}, {"sample_weight": [1, 2]}, "sample_weight"),
        ({}, {"reference_scores": [1, 2]}, "reference_scores"),
        ({"error_score": 0}, {"X": lambda X: X.assign(title="a")}, "'title' must hold numbers"),
        ({"cv": KFold(3, shuffle=True)}, {}, "cuts the query"),
        ({"cv": 61}, {}, "60 queries into 61 folds"),
        ({"cv": []}, {}, "no splits"),
        ({"trade_offs": 0}, {}, "trade_offs must be"),
        ({"trade_offs": {"revenue": 1}}, {}, "trade_offs must be"),
        ({"trade_offs": 10**9}, {}, "limit is 10,000"),
        ({"trade_offs": [[1, 1], [1, 1, 1]]}, {}, "has length 3"),
        ({"trade_offs": [{"revenu": 1}]}, {}, "Did you mean 'revenue'"),
        ({"trade_offs": [[1, -1]]}, {}, "non-negative"),
        ({"trade_offs": 2, "param_grid": {"preference": [[1, 1]]}}, {}, "Both trade_offs and"),
        ({"param_grid": {"num_leaves": [4, 1]}}, {}, "num_leaves must be"),
        ({"param_grid": {"leaves": [4]}}, {}, "Invalid parameter 'leaves'"),
        ({"refit": "clicks"}, {}, "refit names the label 'clicks'"),
        ({"error_score": "skip"}, {}, "error_score must be"),
        ({"n_jobs": 0}, {}, "n_jobs"),
        ({"estimator": CustomRuleRanker()}, {}, "no preference or bounds"),
        ({"estimator": ECALRanker(relative=True)}, {}, "needs reference_scores"),
        ({"estimator": ECALRanker(primary=5)}, {}, "label position 5"),
        ({"estimator": ECALRanker(), "trade_offs": [{0: 1}]}, {}, "not the primary"),
    ],
)
def test_bad_input_raises_before_any_training(settings, data, message, pair, fits):
    arguments = dict(zip(("X", "y", "qid"), pair, strict=True))
    arguments |= {name: v(arguments[name]) if callable(v) else v for name, v in data.items()}
    with pytest.raises(ValueError, match=message):
        ParetoSweep(LSRanker()).set_params(**settings).fit(**arguments)
    assert not fits


def test_the_progress_bar_counts_every_fit(pair, fits, capsys):
    X, y, qid = pair
    ParetoSweep(LSRanker(**SMALL, verbose=1), trade_offs=1, cv=2, verbose=1).fit(X, y, qid=qid)
    shown = capsys.readouterr()
    assert f"{len(fits)}/{len(fits)}" in shown.err
    assert "tree" not in shown.err
    assert not shown.out


@pytest.mark.parametrize("terminal", [True, False])
def test_the_progress_bar_never_goes_back_or_floods_a_log(pair, capsys, monkeypatch, terminal):
    X, y, qid = pair
    monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
    monkeypatch.setattr("tqdm.std.time", partial(next, count(step=0.2)))
    ParetoSweep(LSRanker(**SMALL), trade_offs=1, cv=2, verbose=1).fit(X, y, qid=qid)
    shares = [int(share) for share in re.findall(r"(\d+)%", capsys.readouterr().err)]
    assert shares == sorted(shares)
    assert len(shares) > 6 if terminal else shares == [0, 100]


@pytest.mark.parametrize("n_labels", [16, 64])
def test_many_labels_get_an_estimated_hypervolume(n_labels):
    rng = np.random.default_rng(0)
    X, qid = rng.random((120, n_labels)), np.arange(120) // 10
    ranker = LSRanker(n_estimators=1, num_leaves=3, min_child_samples=3, n_jobs=1, measure="ndcg")
    splits = [(np.arange(60), np.arange(60, 120))]
    trade_offs = rng.dirichlet(np.ones(n_labels), 20).tolist()
    sweep = ParetoSweep(ranker, trade_offs=trade_offs, cv=splits, refit=False).fit(X, X, qid=qid)
    ndcg = pd.DataFrame(sweep.cv_results_).filter(like="mean_test_ndcg")
    boxes = ndcg.to_numpy().prod(axis=1)
    assert boxes.max() < sweep.hypervolume_ < boxes.sum()
    assert 0 < sweep.hypervolume_error_ < 0.01 * sweep.hypervolume_

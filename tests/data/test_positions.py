"""Clicks that depend on where a row was shown, on simulated logs whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import skmlltr
from skmlltr import FrontRanker, GuardrailRanker, InfeasibleError, LSRanker, ParetoSweep, QueryKFold
from skmlltr.datasets import make_shop_log
from skmlltr.metrics import compare_rankers, make_ranking_scorer, ndcg_score, ranking_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
SMALL = {"n_estimators": 5, "num_leaves": 6, "n_jobs": 1, "random_state": 0}
TRUE = 1 / np.arange(1, 201)
X, LOG, TRUTH = make_shop_log(1500, logging_ranker="price", logging_noise=0.6, random_state=0)
SHOWN = {"qid": LOG["qid"], "position": LOG["position"]}
Y, MATCH = LOG[["price", "click"]], X["title_match"] + X["semantic_similarity"]
FEW = LOG["qid"] < 200


def few(**changes):
    return {name: column[FEW] for name, column in SHOWN.items()} | changes


@pytest.fixture(scope="module")
def ranker():
    return LSRanker(**SMALL | {"n_estimators": 20}).fit(X, LOG["click"], **SHOWN)


def test_the_model_learns_relevance_and_not_the_logging_order(ranker):
    raw = sklearn.clone(ranker).fit(X, LOG["click"], qid=LOG["qid"])
    ours, theirs = (
        ndcg_score(TRUTH["relevance"], fit.predict(X), qid=LOG["qid"]) for fit in (ranker, raw)
    )
    assert ours > max(0.82, theirs + 0.05)
    assert raw.propensities_ == {}


@pytest.mark.parametrize("label", ["click", "rare click"])
def test_a_guardrail_models_a_label_as_if_every_row_was_seen(label):
    """A common label has a regression, and a rare one a model of its chance."""
    seen = np.maximum(LOG["position"] ** -1.0, 0.35 * (label == "click"))
    clicks = np.random.default_rng(1).random(len(X)) < seen * TRUTH["click"]
    assert (clicks.mean() < 0.1) == (label == "rare click")

    def relevance(**shown):
        known = np.maximum(TRUE, seen.min()) if shown else None
        ranker = GuardrailRanker(propensity=known, **SMALL | {"n_estimators": 40})
        ranker.fit(X, 1.0 * clicks, qid=LOG["qid"], reference_scores=X["price"], **shown)
        return ndcg_score(TRUTH["relevance"], ranker.predict(X), qid=LOG["qid"])

    assert relevance(position=LOG["position"]) > max(0.83, relevance() + 0.01)


@pytest.mark.parametrize("logging_ranker", ["text", "price"])
def test_propensities_are_learnt_whether_the_top_rows_are_better_or_worse(logging_ranker):
    X, log, _ = make_shop_log(
        1500, position_bias=0.7, logging_ranker=logging_ranker, logging_noise=0.6, random_state=1
    )
    ranker = LSRanker(**SMALL).fit(X, log["click"], qid=log["qid"], position=log["position"])
    assert_allclose(ranker.propensities_["click"][:10], TRUE[:10] ** 0.7, rtol=0.2)


def test_each_label_has_its_own_curve_which_need_be_no_power_law():
    seen = np.exp(-0.2 * (LOG["position"] - 1))
    y = Y.assign(view=np.random.default_rng(0).random(len(X)) < seen * TRUTH["click"])
    ranker = LSRanker(position_biased=["click", "view"], **SMALL).fit(X, y, **SHOWN)
    assert_allclose(ranker.propensities_["view"][:10], np.exp(-0.2 * np.arange(10)), rtol=0.25)
    assert_allclose(ranker.propensities_["click"][:10], TRUE[:10], rtol=0.25)


def test_a_corrected_measure_by_hand():
    shown = {"qid": [0, 0, 1, 1, 1], "position": [1, 2, 1, 2, None], "propensity": [0.8, 0.2]}
    clicks, scores = [0, 1, 1, 0, np.nan], [0, 1, 0, 1, 2]
    earned = np.array([4, 1 / np.log2(3)])
    assert_allclose(ranking_score(clicks, scores, measure="value", per_query=True, **shown), earned)
    ideal = 1 + 1 / np.log2(3) + 0.5 / 2  # the average query would have had 2.5 clicks
    assert_allclose(ndcg_score(clicks, scores, per_query=True, **shown), earned / ideal)


@pytest.mark.parametrize("measure", ["value", "mean", "ndcg", "recall"])
def test_corrected_measures_compare_rankers_as_the_truth_does(measure):
    scores = {"dear": X["price"], "match": MATCH}
    found = compare_rankers(
        LOG["click"], scores, baseline="match", measure=measure, propensity=TRUE, **SHOWN
    ).iloc[0]
    sums = "value" if measure in ("value", "ndcg") else "mean"
    dear, match = (
        ranking_score(TRUTH["click"], s, qid=LOG["qid"], measure=sums) for s in scores.values()
    )
    low, high = found[["ci_low", "ci_high"]] / found["baseline_value"]
    assert low - 0.02 < dear / match - 1 < high + 0.02 < -0.3


def test_a_limit_allows_for_the_error_of_learnt_propensities():
    front = FrontRanker(position_biased="click", n_anchors=2, **SMALL).fit(X[FEW], Y[FEW], **few())
    known = sklearn.clone(front).set_params(propensity=front.propensities_)
    known.fit(X[FEW], Y[FEW], **few())
    learnt, given = (
        fit.select(
            X, Y, primary="price", max_drop={"click": 0.9}, reference_scores=MATCH, **SHOWN
        ).constraints_["click"]
        for fit in (front, known)
    )
    assert learnt["reached"] == pytest.approx(given["reached"])
    assert np.ptp(learnt["interval"]) > 1.5 * np.ptp(given["interval"])


def test_a_guardrail_holds_in_the_truth_where_raw_clicks_would_break_it():
    def true_drop(**bias):
        ranker = GuardrailRanker(
            primary="price", max_drop={"click": 0.15}, validation_fraction=0.6,
            **SMALL | {"n_estimators": 20, "learning_rate": 0.3} | bias,
        )  # fmt: skip
        ranker.fit(X, Y, reference_scores=MATCH, **SHOWN | ({} if bias else {"position": None}))
        assert ranker.feasible_
        new, old = (
            ranking_score(TRUTH["click"], scores, qid=LOG["qid"], measure="value")
            for scores in (ranker.predict(X), MATCH)
        )
        return 1 - new / old

    assert true_drop(position_biased="click") < 0.15 < true_drop()


def test_nothing_is_certified_if_the_order_follows_from_the_features():
    X, log, _ = make_shop_log(300, logging_noise=0, random_state=0)
    y, shown = log[["price", "click"]], {"qid": log["qid"], "position": log["position"]}
    X_new, new, _ = make_shop_log(100, logging_noise=0, random_state=1)
    settings = SMALL | {"position_biased": "click"}
    limit = {"primary": "price", "min_ndcg": {"click": 0.01}, "confidence": None}
    cause = "cannot tell position from relevance"
    with pytest.warns(UserWarning, match=cause):
        guarded, front, sweep = (
            estimator.fit(X, y, **shown)
            for estimator in (
                GuardrailRanker(**limit, **settings),
                FrontRanker(**settings),
                ParetoSweep(LSRanker(**settings), trade_offs=1, cv=2),
            )
        )
    assert not guarded.feasible_
    with pytest.raises(InfeasibleError, match=cause):
        front.select(X_new, new[list(y)], qid=new["qid"], position=new["position"], **limit)
    with pytest.raises(InfeasibleError, match=cause):
        sweep.select(**limit)
    assert guarded.set_params(propensity=TRUE).fit(X, y, **shown).feasible_


def test_a_sweep_measures_references_and_folds_alike():
    ranker = LSRanker(position_biased="click", **SMALL)
    sweep = ParetoSweep(ranker, trade_offs=1, cv=2, random_state=0)
    sweep.fit(X[FEW], Y[FEW], reference_scores=MATCH[FEW], **few())
    whole = ndcg_score(Y["click"][FEW], MATCH[FEW], propensity=sweep.propensities_, **few())
    assert sweep.reference_results_["mean_test_click"] == pytest.approx(whole, rel=0.01)
    chosen = sweep.select("price", max_drop={"click": 0.9})
    assert_array_equal(chosen.propensities_["click"], sweep.propensities_["click"])


def test_rows_that_were_not_shown_are_as_if_dropped():
    top = FEW & (LOG["position"] <= 8)
    settings = SMALL | {"propensity": TRUE}
    hidden = LSRanker(**settings)
    hidden.fit(X[FEW], (LOG["click"] * top)[FEW], **few(position=LOG["position"].where(top)[FEW]))
    dropped = LSRanker(**settings)
    dropped.fit(X[top], LOG["click"][top], **{name: own[top] for name, own in SHOWN.items()})
    assert_array_equal(hidden.predict(X), dropped.predict(X))


def test_score_scorers_and_a_saved_model_use_the_fitted_propensities(ranker, tmp_path):
    ranker.save(tmp_path / "model")
    expected = ndcg_score(LOG["click"], ranker.predict(X), propensity=ranker.propensities_, **SHOWN)
    assert skmlltr.load(tmp_path / "model").score(X, LOG["click"], **SHOWN) == expected
    assert make_ranking_scorer("click")(ranker, X, LOG[["click"]], **SHOWN) == expected
    with pytest.raises(ValueError, match="position= is needed"):
        ranker.score(X, LOG["click"], qid=LOG["qid"])


def test_positions_are_routed_and_validation_data_is_corrected():
    ranker = LSRanker(propensity=TRUE, **SMALL)
    folds = list(QueryKFold(2).split(X[FEW], groups=LOG["qid"][FEW]))[:1]
    with sklearn.config_context(enable_metadata_routing=True):
        [routed] = cross_val_score(ranker, X[FEW], LOG["click"][FEW], cv=folds, params=few())
    train, test = (LOG.iloc[rows] for rows in folds[0])
    ranker.fit(
        X.loc[train.index], train["click"], qid=train["qid"], position=train["position"],
        X_val=X.loc[test.index], y_val=test["click"], qid_val=test["qid"],
        position_val=test["position"],
    )  # fmt: skip
    assert ranker.history_["val_measure"][-1, 0] == pytest.approx(routed)


@pytest.mark.parametrize(
    ("settings", "given", "cause"),
    [
        ({}, {"position": LOG["position"] - 1}, "whole number from 1 .* but is 0"),
        ({}, {"position": LOG["position"] + 0.5}, "whole number"),
        ({}, {"position": LOG["position"] * np.inf}, "whole number"),
        ({}, {"position": LOG["position"].astype(str)}, "must hold numbers"),
        ({}, {"position": [1, 2]}, "one value a row"),
        ({}, {"position": LOG["position"].where(LOG["position"] > 1)}, "not shown, yet"),
        ({}, {"position": None}, "position= is needed"),
        ({}, {"X_val": X, "y_val": Y, "qid_val": LOG["qid"]}, "position_val"),
        ({"position_biased": None}, {}, "position_biased must name"),
        ({"position_biased": "clik"}, {}, "'click'"),
        ({"propensity": [1, 0]}, {}, "positive and finite"),
        ({"propensity": {1: 1.0, 3: 0.5}}, {}, "sequence by position"),
        ({"propensity": {"click": 0.5}}, {}, "sequence by position"),
        ({"propensity": {"price": TRUE}}, {}, "position_biased does not"),
        ({"measure": {"click": "mrr"}, "propensity": TRUE}, {}, "cannot be corrected"),
    ],
)
def test_bad_input_is_refused_with_its_cause(settings, given, cause):
    with pytest.raises(ValueError, match=cause):
        LSRanker(**{"position_biased": "click"} | settings).fit(X, Y, **SHOWN | given)


def test_a_metric_learns_no_propensities():
    with pytest.raises(ValueError, match="propensities_"):
        ndcg_score(LOG["click"], MATCH, **SHOWN)


@pytest.mark.parametrize("column", [LOG["position"], LOG["position"] - 1, 1 / LOG["position"]])
def test_the_position_is_no_feature(column):
    with pytest.raises(ValueError, match="'slot' is the position"):
        LSRanker().fit(X.assign(slot=column), LOG["click"], **SHOWN)


@pytest.mark.parametrize(
    "features",
    [X[["shopper_spend"]][FEW], scipy.sparse.csr_array(X[FEW].to_numpy())],
)
def test_propensities_are_learnt_from_any_features(features):
    ranker = LSRanker(**SMALL).fit(features, LOG["click"][FEW], **few())
    assert 0.1 < ranker.propensities_["click"][4] < 0.4


@pytest.mark.parametrize(
    "column", [LOG["click"], -LOG["click"] + MATCH / 9, X["price"].where(LOG["click"] > 0)]
)
def test_a_feature_that_gives_a_label_away_is_named(column):
    with pytest.warns(UserWarning, match="'later' gives the label 'click' away"):
        LSRanker(**SMALL).fit(X.assign(later=column)[FEW], Y[FEW], qid=LOG["qid"][FEW])


@pytest.mark.filterwarnings("error:The feature")
@pytest.mark.parametrize("features", [X, X.to_numpy()])
def test_strong_features_and_means_of_features_get_no_notice(features):
    y = pd.concat([TRUTH["relevance"], LOG[["click", "revenue", "small_seller"]]], axis=1)
    ranker = LSRanker(measure={"small_seller": "mean"}, **SMALL)
    assert ranker.fit(features[FEW], y[FEW], qid=LOG["qid"][FEW]).n_iter_ == 5


def test_a_hold_out_is_measured_against_its_own_average_query():
    rows = LOG["qid"] < 400
    early, late = rows & FEW, rows & ~FEW
    y = Y.assign(click=Y["click"] * (late | (np.arange(len(Y)) % 3 == 0)))  # clicks became commoner
    bias = {"position_biased": "click", "propensity": TRUE}
    validation = {name: column[late] for name, column in SHOWN.items()}

    def on_late(model):
        return ndcg_score(y["click"][late], model.predict(X[late]), propensity=TRUE, **validation)

    guardrail = GuardrailRanker(min_ndcg={"click": 0.1}, validation_fraction=0.5, **bias, **SMALL)
    shown = {name: column[rows] for name, column in SHOWN.items()}
    guardrail.set_params(confidence=None).fit(X[rows], y["click"][rows], time=shown["qid"], **shown)
    assert guardrail.constraints_["click"]["reached"] == pytest.approx(on_late(guardrail))

    sweep = ParetoSweep(LSRanker(**bias, **SMALL), trade_offs=1)
    given = {f"{name}_val": part for name, part in validation.items()}
    sweep.fit(X[early], y[early], **few(), X_val=X[late], y_val=y[late], **given)
    reported = sweep.cv_results_["mean_test_click"][sweep.best_index_]
    assert reported == pytest.approx(on_late(sweep))


def test_positions_that_nothing_could_correct_by_are_refused():
    rows, clicks, ids = X[FEW], LOG["click"][FEW], LOG["qid"][FEW]
    raw = LSRanker(**SMALL).fit(rows, clicks, qid=ids)
    validation = {"X_val": rows, "y_val": clicks, "qid_val": ids, "position_val": few()["position"]}
    for call in (
        lambda: raw.score(rows, clicks, **few()),
        lambda: make_ranking_scorer()(raw, rows, clicks, **few()),
        lambda: raw.fit(rows, clicks, qid=ids, **validation),
    ):
        with pytest.raises(ValueError, match="has no propensities to correct by"):
            call()


def test_a_scorer_and_a_display_correct_as_the_metric_does(ranker):
    scores, known = ranker.predict(X), ranker.propensities_
    expected = ranking_score(Y, scores, propensity=known, **SHOWN)
    scorer = make_ranking_scorer("click", position_biased=["click"])
    assert scorer(ranker, X, Y, **SHOWN) == pytest.approx(expected[1])
    display = skmlltr.ParetoFrontDisplay.from_scores(Y, {"a": scores}, propensity=known, **SHOWN)
    assert_allclose(display.points, [expected])


def test_a_series_of_propensities_is_read_by_its_index_and_saved(tmp_path):
    series = pd.Series([0.25, 1, 0.5], index=[3, 1, 2])
    LSRanker(propensity=series, **SMALL).fit(X[FEW], LOG["click"][FEW], **few()).save(
        tmp_path / "m"
    )
    again = sklearn.clone(skmlltr.load(tmp_path / "m")).fit(X[FEW], LOG["click"][FEW], **few())
    assert_array_equal(again.propensities_["click"], [1, 0.5, 0.25])

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skmlltr._goals.guardrail import WithinLimits

import skmlltr
from skmlltr import GuardrailRanker, LSRanker
from skmlltr._goals.goal import Record, Stopping
from skmlltr._goals.limits import Evidence, Limits
from skmlltr._measures.scoring import Axis
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search
from skmlltr.estimators import _guardrail
from skmlltr.metrics import ndcg_score

SMALL = {"n_estimators": 40, "learning_rate": 0.25, "num_leaves": 7, "random_state": 0}
X, Y, QID = make_shop_search(300, random_state=0)
X_VAL, Y_VAL, QID_VAL = make_shop_search(300, random_state=1)
VALIDATION = {"X_val": X_VAL, "y_val": Y_VAL, "qid_val": QID_VAL}


def guardrail(**settings):
    usual = {"primary": "fast_delivery", "max_drop": {"relevance": 0.05}}
    return GuardrailRanker(**SMALL | usual | settings)


def fit(ranker, **arguments):
    return ranker.fit(X, Y, qid=QID, **VALIDATION | arguments)


def held_out(ranker):
    return dict(zip(Y, ndcg_score(Y_VAL, ranker.predict(X_VAL), qid=QID_VAL), strict=True))


@pytest.fixture(scope="module")
def production():
    return LSRanker(preference={"relevance": 1}, **SMALL).fit(X, Y, qid=QID)


@pytest.fixture(scope="module")
def certified():
    return fit(guardrail())


@pytest.mark.parametrize("drop", [0.02, 0.1, 0.2])
def test_the_allowance_is_kept_and_spent(production, drop):
    ranker = fit(guardrail(max_drop={"relevance": drop}, confidence=None))
    before, after, report = held_out(production), held_out(ranker), ranker.constraints_["relevance"]
    assert ranker.feasible_
    assert report["reference"] == pytest.approx(before["relevance"])
    assert report["asked"] == pytest.approx((1 - drop) * before["relevance"])
    assert report["reached"] == pytest.approx(after["relevance"])
    assert 0 <= report["reached"] - report["asked"] < 0.01
    assert after["fast_delivery"] > before["fast_delivery"] + 0.03


def test_a_certified_model_holds_on_fresh_queries(certified, production):
    X_new, y_new, qid_new = make_shop_search(2000, random_state=2)
    before, after = (
        ndcg_score(y_new["relevance"], model.predict(X_new), qid=qid_new)
        for model in (production, certified)
    )
    report = certified.constraints_["relevance"]
    assert certified.feasible_
    assert report["asked"] <= report["interval"][0] < report["reached"] < report["interval"][1]
    assert 0.95 < after / before < 0.98


def test_the_history_is_that_of_the_kept_model(certified):
    assert certified.booster_.num_trees() == certified.n_iter_ == len(certified.history_["alpha"])
    assert certified.history_["val_ndcg"][-1] == pytest.approx(list(held_out(certified).values()))
    assert not certified.history_["alpha"][:, 1:3].any()
    assert certified.score(X_VAL, Y_VAL, qid=QID_VAL) == held_out(certified)["fast_delivery"]


@pytest.mark.parametrize("patience", [None, 3])
def test_the_certifying_queries_do_not_steer(monkeypatch, patience):
    steers = np.arange(300) % 2 == 0
    monkeypatch.setattr(_guardrail, "half", lambda *_: steers)
    alphas, choose = [], WithinLimits.choose

    def watching(goal, records):
        alphas.append([record.alpha for record in records])
        return choose(goal, records)

    monkeypatch.setattr(WithinLimits, "choose", watching)
    scrambled, rows = Y_VAL.copy(), ~steers[QID_VAL]
    scrambled[rows] = np.random.default_rng(0).permutation(Y_VAL[rows])
    with collected_warnings():
        fits = [fit(guardrail(early_stopping_rounds=patience), y_val=y) for y in (Y_VAL, scrambled)]
    np.testing.assert_array_equal(*alphas)
    assert fits[1].constraints_["relevance"]["reached"] < 0.6
    assert fits[0].constraints_["relevance"]["reached"] > 0.8


def test_no_round_counts_after_the_first_that_fails():
    axes = [Axis("guarded", "ndcg"), Axis("primary", "ndcg")] * 2
    limits = Limits.read(axes, 1, min_ndcg={0: 0.5}, confidence=0.9)

    def verdict(ndcg):
        return limits.judge(ndcg + np.resize([0.01, 0, -0.01], (30, 4)), Evidence(np.ones((30, 4))))

    goal = WithinLimits(limits, [], Stopping(), n_rounds=4, learning_rate=0.1, on_infeasible="warn")
    halves = zip((0.6, 0.9, 0.7, 0.8), (0.9, 0.9, 0.4, 0.9), strict=True)
    records = [Record(None, None, verdicts=list(map(verdict, pair))) for pair in halves]
    assert goal._certified(records)[0].tolist() == [1, 3]


def test_only_the_order_of_reference_scores_matters(certified, production):
    ranker = fit(guardrail(), reference_scores_val=np.exp(production.predict(X_VAL)) * 1e6 - 5)
    np.testing.assert_array_equal(ranker.predict(X), certified.predict(X))


def test_several_limits_hold_together():
    limits = {"max_drop": {"relevance": 0.15}, "min_ndcg": {"fast_delivery": 0.58}}
    ranker = fit(guardrail(primary="revenue", confidence=None, **limits))
    reached = held_out(ranker)
    assert list(ranker.constraints_) == ["relevance", "fast_delivery"]
    assert reached["relevance"] >= ranker.constraints_["relevance"]["asked"]
    assert reached["fast_delivery"] >= ranker.constraints_["fast_delivery"]["asked"] == 0.58


def test_a_limit_that_never_binds_costs_next_to_nothing():
    ranker = fit(guardrail(max_drop=None, min_ndcg={"relevance": 0.1}))
    free = LSRanker(preference={"fast_delivery": 1}, **SMALL).fit(X, Y, qid=QID)
    assert held_out(ranker)["fast_delivery"] > 0.99 * held_out(free)["fast_delivery"]


def test_an_unreachable_limit_is_reported(production):
    unreachable = {"max_drop": None, "min_ndcg": {"relevance": 0.99}}
    with pytest.warns(ConvergenceWarning, match=r"0\.9900.*would not help"):
        ranker = fit(guardrail(**unreachable))
    assert ranker.feasible_ is ranker.constraints_["relevance"]["met"] is False
    assert held_out(ranker)["relevance"] > 0.99 * held_out(production)["relevance"]
    assert ranker.score(X_VAL, Y_VAL, qid=QID_VAL) < 0
    with pytest.raises(ValueError, match="'relevance' asked"):
        fit(guardrail(on_infeasible="raise", **unreachable))


def test_too_few_queries_certify_nothing():
    with pytest.warns(ConvergenceWarning, match="More validation queries are needed"):
        ranker = guardrail(max_drop={0: 0.5}, validation_fraction=0.03).fit(X, Y, qid=QID)
    assert not ranker.feasible_


def test_queries_are_split_off_inside_a_pipeline(production):
    pipeline = make_pipeline(StandardScaler(), guardrail(validation_fraction=0.4))
    scores = production.predict(X)
    pipeline.fit(X, Y, guardrailranker__qid=QID, guardrailranker__reference_scores=scores)
    assert pipeline[-1].feasible_
    assert 55 <= pipeline[-1].constraints_["relevance"]["n_queries"] <= 60


def test_weightless_queries_neither_train_nor_judge():
    counts = QID % 3 > 0
    scrambled = Y.copy()
    scrambled[~counts] = np.random.default_rng(0).permutation(Y[~counts])
    first, second = (
        guardrail(confidence=None).fit(X, y, qid=QID, sample_weight=counts) for y in (Y, scrambled)
    )
    assert first.constraints_ == second.constraints_
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_a_production_model_is_continued(production):
    scores = production.predict(X_VAL)
    ranker = fit(guardrail(confidence=None), init_model=production, reference_scores_val=scores)
    assert ranker.feasible_
    assert ranker.booster_.num_trees() == 40 + ranker.n_iter_
    assert ranker.history_["val_ndcg"][-1] == pytest.approx(list(held_out(ranker).values()))
    assert held_out(ranker)["fast_delivery"] > held_out(production)["fast_delivery"] + 0.05


@pytest.mark.parametrize("confidence", [None, 0.9])
def test_early_stopping_ends_on_a_feasible_round(confidence):
    ranker = fit(guardrail(n_estimators=100_000, early_stopping_rounds=8, confidence=confidence))
    assert ranker.feasible_
    assert ranker.n_iter_ < 200


def test_one_label_needs_no_limit_but_may_have_one():
    y = Y["relevance"]
    free, plain = (kind(**SMALL).fit(X, y, qid=QID) for kind in (GuardrailRanker, LSRanker))
    np.testing.assert_array_equal(free.predict(X), plain.predict(X))
    assert (free.feasible_, free.constraints_) == (True, {})
    with pytest.warns(ConvergenceWarning, match="'relevance' asked"):
        GuardrailRanker(min_ndcg=[0.99], **SMALL).fit(X, y, qid=QID)


def test_a_fit_that_grows_no_tree_is_still_judged():
    ranker = guardrail(max_drop=None, min_ndcg={0: 0.8}, min_child_samples=10**6, n_estimators=2)
    with collected_warnings() as messages:
        fit(ranker)
    assert not ranker.feasible_
    assert any("learned nothing" in message for message in messages)


def test_the_report_is_saved(certified, tmp_path):
    certified.save(tmp_path / "model")
    assert skmlltr.load(tmp_path / "model").constraints_ == certified.constraints_


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"primary": None}, {}, "needs primary and max_drop"),
        ({"max_drop": None}, {}, "needs primary and max_drop"),
        ({"max_drop": {"relevanse": 0.1}}, {}, "Did you mean 'relevance'"),
        ({"confidence": 95}, {}, "confidence"),
        ({}, {"reference_scores": X["rating"]}, "reference_scores_val"),
        ({}, {"y_val": Y_VAL.assign(relevance=0)}, "0 of the 300 validation queries"),
    ],
)
def test_bad_input_names_its_cause(settings, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(guardrail(**settings), **arguments)

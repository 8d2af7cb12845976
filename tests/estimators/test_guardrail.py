import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skmlltr
from skmlltr import GuardrailRanker, InfeasibleError, LSRanker
from skmlltr._certify.goal import Goal
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import lambdamart_cost, ndcg_score

SMALL = {"n_estimators": 40, "num_leaves": 7, "random_state": 0, "n_jobs": 1}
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
    return LSRanker(learning_rate=0.25, **SMALL).fit(X, Y["relevance"], qid=QID)


@pytest.fixture(scope="module")
def certified(production):
    return fit(guardrail(), reference_model=production)


@pytest.mark.parametrize("drop", [0.02, 0.1, 0.2])
def test_the_allowance_is_kept_and_spent(production, drop):
    ranker = guardrail(max_drop={"relevance": drop}, confidence=None)
    fit(ranker, reference_model=production)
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
        ndcg_score(y_new[["relevance", "fast_delivery"]], model.predict(X_new), qid=qid_new)
        for model in (production, certified)
    )
    report, gain = certified.constraints_["relevance"], certified.certificate_.gain
    assert certified.certificate_.verdict == "ship"
    assert report["asked"] <= report["interval"][0] < report["reached"] < report["interval"][1]
    assert 0.95 < after[0] / before[0] < 0.98
    assert 0 < gain.interval[0] < after[1] / before[1] - 1 < gain.interval[1]


def test_without_a_reference_the_drop_and_the_gain_are_from_the_limited_labels_own_model():
    ranker = fit(guardrail())
    with pytest.warns(ConvergenceWarning, match="no sign that fast_delivery gains"):
        alone = fit(guardrail(max_drop={"relevance": 0}))
    certificate, own = ranker.certificate_, held_out(alone)
    assert certificate.limits[0].reference == pytest.approx(own["relevance"])
    assert certificate.gain.reference == pytest.approx(own["fast_delivery"])
    assert own["relevance"] > 0.87


def test_the_history_ends_at_the_kept_model(certified):
    history = certified.history_
    assert certified.booster_.num_trees() - 40 == certified.n_iter_ == len(history["alpha"])
    assert history["val_ndcg"][-1] == pytest.approx(list(held_out(certified).values()))
    assert history["cost"][-1] == pytest.approx(lambdamart_cost(Y, certified.predict(X), qid=QID))
    assert history["val_ndcg"][0, 3] < history["val_ndcg"][-1, 3] - 0.05
    assert not history["alpha"][:, 1:3].any()
    assert certified.score(X_VAL, Y_VAL, qid=QID_VAL) == held_out(certified)["fast_delivery"]


@pytest.mark.parametrize("patience", [None, 3])
def test_no_tree_depends_on_the_labels_that_certify(patience):
    scrambled = Y_VAL.sample(frac=1, random_state=0).reset_index(drop=True)
    with collected_warnings():
        fits = [fit(guardrail(early_stopping_rounds=patience), y_val=y) for y in (Y_VAL, scrambled)]
    assert fits[0]._mixes.blocks == fits[1]._mixes.blocks
    assert fits[1].constraints_["relevance"]["reached"] < 0.6
    assert fits[0].constraints_["relevance"]["reached"] > 0.8


def test_only_the_order_of_reference_scores_matters(production):
    first, second = (
        fit(
            guardrail(),
            reference_scores=scale(production.predict(X)),
            reference_scores_val=scale(production.predict(X_VAL)),
        )
        for scale in (np.positive, lambda scores: np.exp(scores) * 1e6 - 5)
    )
    np.testing.assert_array_equal(first.predict(X), second.predict(X))


def test_several_limits_hold_together_and_are_spent():
    limits = {"max_drop": {"relevance": 0.15}, "min_ndcg": {"fast_delivery": 0.58}}
    ranker = fit(guardrail(primary="revenue", confidence=None, **limits))
    reached, asked = held_out(ranker), ranker.constraints_["relevance"]["asked"]
    assert list(ranker.constraints_) == ["relevance", "fast_delivery"]
    assert asked <= reached["relevance"] < asked + 0.03
    assert reached["fast_delivery"] >= ranker.constraints_["fast_delivery"]["asked"] == 0.58


def test_more_than_five_labels_can_have_limits():
    names = ["rating", "discount", "stock", "click_rate", "same_category"]
    y, y_val = (own.join(table[names]) for own, table in ((Y, X), (Y_VAL, X_VAL)))
    ranker = guardrail(
        max_drop=dict.fromkeys(["relevance", *names], 0.1), measure=dict.fromkeys(names, "mean")
    )
    scores = {"reference_scores_val": X_VAL["title_match"]}
    ranker.fit(X, y, qid=QID, X_val=X_VAL, y_val=y_val, qid_val=QID_VAL, **scores)
    assert (ranker.certificate_.verdict, len(ranker.constraints_)) == ("ship", 6)


def test_linear_trees_are_certified_as_they_predict():
    ranker = fit(guardrail(booster_params={"linear_tree": True}))
    assert "is_linear=1" in ranker.booster_.model_to_string()
    reached = ranker.constraints_["relevance"]["reached"]
    assert reached == pytest.approx(held_out(ranker)["relevance"])


def test_a_limit_that_never_binds_costs_next_to_nothing():
    ranker = fit(guardrail(max_drop=None, min_ndcg={"relevance": 0.1}))
    free = LSRanker(learning_rate=0.25, **SMALL).fit(X, Y["fast_delivery"], qid=QID)
    assert held_out(ranker)["fast_delivery"] > 0.99 * held_out(free)["fast_delivery"]


def test_an_unreachable_limit_is_reported(production):
    unreachable = {"max_drop": None, "min_ndcg": {"relevance": 0.99}}
    with pytest.warns(ConvergenceWarning, match=r"0\.9900.*would not help"):
        ranker = fit(guardrail(**unreachable))
    assert ranker.feasible_ is ranker.constraints_["relevance"]["met"] is False
    assert ranker.certificate_.verdict == "keep"
    assert held_out(ranker)["relevance"] > 0.99 * held_out(production)["relevance"]
    assert ranker.score(X_VAL, Y_VAL, qid=QID_VAL) < 0
    with pytest.raises(InfeasibleError, match="of relevance is about") as caught:
        fit(guardrail(on_infeasible="raise", **unreachable))
    assert caught.value.certificate == ranker.certificate_


def test_too_few_queries_certify_nothing():
    ranker = guardrail(max_drop=None, min_ndcg={0: 0.3}, validation_fraction=0.03)
    with pytest.warns(ConvergenceWarning, match="too few independent queries"):
        assert not ranker.fit(X, Y, qid=QID).feasible_


def test_queries_are_split_off_inside_a_pipeline(production):
    pipeline = make_pipeline(StandardScaler(), guardrail(validation_fraction=0.4))
    scores = production.predict(X)
    pipeline.fit(X, Y, guardrailranker__qid=QID, guardrailranker__reference_scores=scores)
    assert pipeline[-1].feasible_
    assert pipeline[-1].certificate_.n_queries == 120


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
    assert held_out(ranker)["fast_delivery"] > held_out(production)["fast_delivery"] + 0.05


def test_one_label_needs_no_limit_but_may_have_one():
    y = Y["relevance"]
    free, plain = (kind(**SMALL).fit(X, y, qid=QID) for kind in (GuardrailRanker, LSRanker))
    np.testing.assert_array_equal(free.predict(X), plain.predict(X))
    assert (free.feasible_, free.constraints_, free.certificate_.verdict) == (True, {}, "unclear")
    with pytest.warns(ConvergenceWarning, match="of relevance is about"):
        GuardrailRanker(min_ndcg=[0.99], **SMALL).fit(X, y, qid=QID)


def test_max_trees_counts_init_model_where_there_is_nothing_to_judge(production):
    data = {"X": X, "y": Y["relevance"], "qid": QID, "init_model": production}
    assert GuardrailRanker(max_trees=np.int64(43), **SMALL).fit(**data).booster_.num_trees() == 43
    with pytest.raises(ValueError, match="init_model has 40 trees, so max_trees leaves no room"):
        GuardrailRanker(max_trees=30, **SMALL).fit(**data)


def test_a_fit_that_grows_no_tree_is_still_judged():
    ranker = guardrail(max_drop=None, min_ndcg={0: 0.8}, min_child_samples=10**6, n_estimators=2)
    with collected_warnings() as messages:
        fit(ranker)
    assert not ranker.feasible_
    assert any("learned nothing" in message for message in messages)


def test_a_saved_guardrail_keeps_its_certificate_and_its_other_candidates(
    certified, production, tmp_path
):
    certified.save(tmp_path / "model")
    loaded = skmlltr.load(tmp_path / "model")
    assert loaded.certificate_ == certified.certificate_
    assert loaded.constraints_ == certified.constraints_
    looser = {"relevance": 0.12}
    chosen = loaded._reselect(Goal.read(list(Y), "fast_delivery", max_drop=looser))
    again = fit(guardrail(max_drop=looser), reference_model=production)
    np.testing.assert_array_equal(chosen.predict(X), again.predict(X))
    assert (chosen.max_drop, chosen.certificate_) == (looser, again.certificate_)


def test_without_a_reference_a_new_goal_gains_over_a_model_of_its_own_limited_labels():
    ranker = fit(guardrail(max_drop={"relevance": 0.1, "revenue": 0.5}))
    goal = Goal.read(list(Y), "fast_delivery", max_drop={"relevance": 0.1})
    evaluation = ranker._mixes.evaluation
    own = ranker._mixes.alone(evaluation.own_models["relevance"]).predict(X_VAL.to_numpy())
    expected = ndcg_score(Y_VAL["fast_delivery"], own, qid=QID_VAL)
    assert ranker.certificate_.gain.reference != pytest.approx(expected)
    assert ranker._reselect(goal).certificate_.gain.reference == pytest.approx(expected)

    X_new, y_new, qid_new = make_shop_search(100, random_state=2)
    checked = skmlltr.check(ranker, X_new, y_new, qid=qid_new, max_drop={"relevance": 0.1})
    own = ranker._mixes.alone(evaluation.own_models["relevance"]).predict(X_new.to_numpy())
    expected = ndcg_score(y_new["fast_delivery"], own, qid=qid_new)
    assert checked.gain.reference == pytest.approx(expected)


@pytest.mark.parametrize("floors", [(None, {"fast_delivery": 0.1}), ({"fast_delivery": 0.1}, None)])
def test_a_limit_on_the_primary_label_leaves_the_gain_measured_from_the_same_model(floors):
    first, second = floors
    drops = {"relevance": 0.1, "revenue": 0.5}
    ranker = fit(guardrail(max_drop=drops, min_ndcg=first))
    goal = Goal.read(list(Y), "fast_delivery", max_drop=drops, min_ndcg=second)
    assert ranker._reselect(goal).certificate_.gain.reference == ranker.certificate_.gain.reference

    X_new, y_new, qid_new = make_shop_search(100, random_state=2)
    stored = skmlltr.check(ranker, X_new, y_new, qid=qid_new)
    changed = skmlltr.check(ranker, X_new, y_new, qid=qid_new, max_drop=drops, min_ndcg=second)
    assert changed.gain.reference == stored.gain.reference


def test_a_new_primary_label_does_not_gain_over_a_model_that_was_trained_on_it():
    drops = {"relevance": 0.1, "revenue": 0.5}
    ranker = fit(guardrail(max_drop=drops))
    mixes = ranker._mixes
    own = mixes.alone(mixes.evaluation.own_models["revenue"]).predict(X_VAL.to_numpy())
    gain = ranker._reselect(Goal.read(list(Y), "relevance", max_drop=drops)).certificate_.gain
    assert gain.reference == pytest.approx(ndcg_score(Y_VAL["relevance"], own, qid=QID_VAL))


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"primary": None}, {}, "needs primary and max_drop"),
        ({"max_drop": None}, {}, "needs primary and max_drop"),
        ({"max_drop": {"relevanse": 0.1}}, {}, "Did you mean 'relevance'"),
        ({"confidence": 95}, {}, "confidence"),
        ({"max_drop": {"relevance": {}}}, {}, "names no segment"),
        ({"max_trees": 1}, {}, "max_trees must be at least 2"),
        ({"max_trees": "many"}, {}, "max_trees must be"),
        ({"max_drop": {"relevance": {"*": 0.1}}}, {}, "segment must say"),
        ({}, {"reference_scores": X["rating"]}, "reference_scores_val"),
        ({}, {"user": QID}, "needs user_val"),
        ({}, {"y_val": Y_VAL.assign(relevance=0)}, "no held-out query has a positive 'relevance'"),
        ({}, {"X_val": X, "y_val": Y, "qid_val": QID}, "Every training query is also in X_val"),
    ],
)
def test_bad_input_names_its_cause_before_any_training(settings, arguments, message, monkeypatch):
    monkeypatch.delattr("lightgbm.Booster.update")
    with pytest.raises(ValueError, match=message):
        fit(guardrail(**settings), **arguments)

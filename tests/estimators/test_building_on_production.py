import lightgbm
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skmlltr import GuardrailRanker, LSRanker, ParetoSweep, TrainingCurveDisplay
from skmlltr._training import mixture, tuning
from skmlltr.metrics import lambdamart_cost, ranking_score
from tests.estimators.samples import SMALL_CATEGORIES, branded

SMALL = {"n_estimators": 10, "learning_rate": 0.3, "num_leaves": 5, "random_state": 0}
X, Y, QID = branded(100)
X_VAL, Y_VAL, QID_VAL = branded(150, seed=1)


def release(production, drop=0.02, y=Y, **settings):
    limits = {"primary": "revenue", "max_drop": {"relevance": drop}}
    ranker = GuardrailRanker(**SMALL | limits | settings)
    validation = {"X_val": X_VAL, "y_val": Y_VAL, "qid_val": QID_VAL}
    return ranker.fit(X, y, qid=QID, reference_model=production, **validation)


def measured(scores):
    return ranking_score(Y_VAL, scores, qid=QID_VAL)


@pytest.fixture(scope="module")
def production():
    """It has other category codes than a new model would choose, and scores on another scale."""
    table = X.assign(brand=X["brand"].cat.reorder_categories(["dyna", "café", "bolt", "acme"]))
    model = lightgbm.LGBMRegressor(n_estimators=30, num_leaves=6, verbose=-1, **SMALL_CATEGORIES)
    return model.fit(table, 1000 * Y["relevance"])


def test_the_result_is_one_plain_model_and_the_one_that_was_certified(production):
    ranker = release(production)
    plain = lightgbm.Booster(model_str=ranker.booster_.model_to_string())
    before, after = measured(production.predict(X_VAL)), measured(plain.predict(X_VAL))
    assert ranker.feasible_
    assert plain.num_trees() == 30 + ranker.n_iter_
    assert ranker.constraints_["relevance"]["reached"] == pytest.approx(after[0])
    assert ranker.constraints_["relevance"]["reference"] == pytest.approx(before[0])
    assert 0.98 < after[0] / before[0] < 0.99
    assert after[1] > 1.05 * before[1]
    assert ranker.train_costs_ == pytest.approx(lambdamart_cost(Y, plain.predict(X), qid=QID))


def test_production_itself_is_returned_if_nothing_else_is_certified(production):
    with pytest.warns(ConvergenceWarning, match="ranks as the reference does"):
        ranker = release(production, 0.0, y=Y.max() - Y, primary="relevance", max_drop=[0, 0])
    assert ranker.feasible_
    np.testing.assert_array_equal(ranker.predict(X_VAL), production.predict(X_VAL))


def test_repeated_releases_stay_bounded(production, monkeypatch):
    monkeypatch.setattr(mixture, "MOST_TREES", 45)
    sizes = []
    for _ in range(3):
        production = release(production)
        sizes.append(production.booster_.num_trees())
        reached = measured(production.predict(X_VAL))[0]
        assert production.constraints_["relevance"]["reached"] == pytest.approx(reached)
    assert sizes == [40, 45, 45]


def test_production_is_left_out_if_it_could_break_a_monotone_constraint(production):
    assert release(production, 0.5, monotone_constraints={"noise": 1}).booster_.num_trees() == 10


@pytest.mark.parametrize("patience", [None, 3])
def test_the_default_trains_on_no_query_that_certifies(patience, monkeypatch):
    seen, need = [], tuning._need
    monkeypatch.setattr(tuning, "_need", lambda job, at: seen.append(job.data) or need(job, at))
    ranker = GuardrailRanker(
        primary="revenue", max_drop={"relevance": 0.1}, learning_rate=1.0, random_state=0,
        validation_fraction=0.4, early_stopping_rounds=patience,
    ).fit(X, Y, qid=QID, time=QID)  # fmt: skip
    assert ranker.feasible_
    assert {data.times.max() for data in seen} == {59}
    assert ranker.constraints_["relevance"]["n_queries"] == (20 if patience else 40)


def test_a_limit_that_no_mix_meets_is_reported():
    weak = LSRanker(**SMALL).fit(X, Y, qid=QID)
    with pytest.warns(
        ConvergenceWarning, match=r"'relevance' asked for NDCG@10 of at least 0\.9999"
    ):
        assert not release(weak, min_ndcg={"relevance": 0.9999}).feasible_


def test_a_model_is_no_reference_behind_transformers(production):
    step = FunctionTransformer(lambda table: table.assign(match=table["match"] / 99 + 9))
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.01}, **SMALL)
    given = {"guardrailranker__qid": QID, "guardrailranker__reference_model": production}
    with pytest.raises(ValueError, match="behind transformers"):
        make_pipeline(step, ranker).fit(X, Y, **given)
    with pytest.raises(ValueError, match="behind transformers"):
        ParetoSweep(make_pipeline(step, LSRanker())).fit(X, Y, qid=QID, reference_model=production)
    assert make_pipeline("passthrough", ranker).fit(X, Y, **given)[-1].feasible_


def test_no_limit_is_drawn_over_the_curves_of_the_front(production):
    assert not TrainingCurveDisplay.from_estimator(release(production)).limits

"""The round that is kept honours the goal, and validation queries count by their weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from skmlltr import (
    ECALRanker,
    ECDBGDRanker,
    EPORanker,
    GuardrailRanker,
    LSRanker,
    ParetoSweep,
    WCMGDARanker,
    WCRanker,
)
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import lambdamart_cost, ndcg_score

LABELS = ["relevance", "fast_delivery"]
X, Y, QID = make_shop_search(150, random_state=0)
X_VAL, Y_VAL, QID_VAL = make_shop_search(150, random_state=1)
Y, Y_VAL = Y[LABELS], Y_VAL[LABELS]
SMALL = {"n_estimators": 150, "num_leaves": 8, "early_stopping_rounds": 5, "n_jobs": 1}


def fit(ranker, **further):
    validation = {"X_val": X_VAL, "y_val": Y_VAL, "qid_val": QID_VAL}
    return ranker.fit(X, Y, qid=QID, **validation | further)


def held_out(ranker, **further):
    return ndcg_score(Y_VAL, ranker.predict(X_VAL), qid=QID_VAL, **further)


@pytest.mark.parametrize("preference", [[4, 1], [1, 3]])
@pytest.mark.parametrize("kind", [WCRanker, EPORanker, WCMGDARanker])
def test_the_kept_round_is_on_the_ray(kind, preference):
    ranker = fit(kind(preference=preference, **SMALL))
    weighted = preference * lambdamart_cost(Y, ranker.predict(X), qid=QID)
    assert np.ptp(weighted) / weighted.min() < 0.02
    assert 5 < ranker.n_iter_ < 150
    assert_allclose(ranker.history_["val_ndcg"][-1], held_out(ranker))


def test_fixed_weights_stop_on_the_labels_that_they_favour():
    alone, nearly = (fit(LSRanker(preference=[1, w], **SMALL)) for w in (0, 0.001))
    curve = nearly.history_["val_ndcg"][:, 0]
    assert curve[-1] > curve.max() - 1e-3
    assert held_out(nearly)[0] > held_out(alone)[0] - 0.01


@pytest.mark.parametrize("kind", [ECALRanker, ECDBGDRanker])
def test_a_tight_bound_is_met_or_neared_however_the_primary_label_fares(kind):
    least = LSRanker(n_estimators=40, num_leaves=8).fit(X, Y[LABELS[1]], qid=QID).train_costs_[0]
    settings = SMALL | {"primary": 0, "n_estimators": 40}
    assert fit(kind(bounds={1: 1.3 * least}, **settings)).feasible_
    with pytest.warns(ConvergenceWarning, match="A bound was missed"):
        assert fit(kind(bounds={1: 0.1 * least}, **settings)).train_costs_[1] < 1.05 * least


def test_a_continued_model_never_gets_worse():
    ranker = LSRanker(preference=[1, 0])
    first = LSRanker(n_estimators=30).fit(X_VAL, Y_VAL["relevance"], qid=QID_VAL)
    with pytest.warns(ConvergenceWarning, match="No new tree improved on init_model"):
        fit(ranker.set_params(**SMALL, learning_rate=1.0, random_state=0), init_model=first)
    assert ranker.n_iter_ == 0
    assert_array_equal(ranker.predict(X_VAL), first.predict(X_VAL))


def test_a_guardrail_keeps_what_a_continued_model_knows_of_the_primary_label():
    first = LSRanker(n_estimators=60).fit(X_VAL, Y_VAL["relevance"], qid=QID_VAL)
    ranker = GuardrailRanker(primary=0, min_ndcg={1: 0.1}, **SMALL | {"n_estimators": 20})
    fit(ranker, init_model=first)
    before = first.score(X_VAL, Y_VAL["relevance"], qid=QID_VAL)
    assert ranker.score(X_VAL, Y_VAL, qid=QID_VAL) >= before


def test_validation_queries_count_by_their_weights():
    weights = np.where(QID_VAL % 5 == 0, 20, 1)
    settings = SMALL | {"n_estimators": 10, "confidence": None}
    ranker = fit(
        GuardrailRanker(primary=1, min_ndcg={0: 0.5}, **settings), sample_weight_val=weights
    )
    weighted = held_out(ranker, sample_weight=weights)
    assert abs(weighted[0] - held_out(ranker)[0]) > 1e-3
    assert ranker.constraints_["relevance"]["reached"] == pytest.approx(weighted[0])
    assert_allclose(ranker.history_["val_ndcg"][-1], weighted)


def test_a_sweep_measures_the_reference_on_the_rows_that_its_candidates_train_on():
    ranker = ECALRanker(n_estimators=3, early_stopping_rounds=2, primary=1, relative=True)
    sweep = ParetoSweep(ranker, trade_offs=[{0: 2.0}], cv=2, random_state=0)
    sweep.fit(X, Y, qid=QID, reference_scores=X["title_match"])
    reference = sweep.reference_results_["mean_train_cost_relevance"]
    assert sweep._aims["bounds"][0, 0] == pytest.approx(2 * reference)

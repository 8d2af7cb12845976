"""The regression that a guardrail may mix in, against finite differences and the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from skmlltr._training.mixture import Mixture

from skmlltr import GuardrailRanker, LSRanker
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.squared_error import SquaredError
from skmlltr.estimators._seam import objective


def test_the_gradient_is_that_of_weighted_squares_around_each_querys_level():
    rng = np.random.default_rng(0)
    qid, weights = rng.permutation(40) % 5, rng.uniform(0.5, 2, 40)
    y = pd.DataFrame({"other": rng.integers(3, size=40), "amount": rng.exponential(size=40)})
    y.loc[(qid == 0) | (rng.random(40) < 0.2), "amount"] = np.nan
    data = RankingData.read(y, qid, sample_weight=weights, missing_labels="unknown")
    scores, known = rng.normal(size=40), y["amount"].notna().to_numpy()
    gradient, hessian = SquaredError(objective(LSRanker(), data), 1).derivatives(scores, np.ones(1))
    assert_allclose(hessian / hessian.sum(), known * weights / (known @ weights), rtol=1e-5)

    def centred(values):
        found = np.zeros(40)
        for query in range(1, 5):
            own = known & (qid == query)
            found[own] = values[own] - np.average(values[own], weights=weights[own])
        return found

    targets = centred(y["amount"].to_numpy())
    targets /= np.average(np.abs(targets), weights=hessian)

    def cost(scores):
        return hessian @ centred(scores - targets) ** 2 / 2

    slopes = [(cost(scores + step) - cost(scores - step)) / 2e-4 for step in 1e-4 * np.eye(40)]
    assert_allclose(gradient, slopes, atol=1e-5)


@pytest.mark.filterwarnings("ignore:The feature .* gives the label")
def test_the_guardrails_regression_is_linear_in_what_a_row_earns(monkeypatch):
    rng = np.random.default_rng(0)
    tier, qid = rng.integers(4, size=4000), np.arange(4000) // 10
    X, earns = np.column_stack([tier, rng.random(4000)]), np.array([1.5, 3.1, 9.3, 40.7])
    y = pd.DataFrame({"relevance": X[:, 1] > 0.5, "revenue": earns[tier]})
    made, first_mixes = [], Mixture.first_mixes
    monkeypatch.setattr(Mixture, "first_mixes", lambda self: made.append(self) or first_mixes(self))
    ranker = GuardrailRanker(primary="revenue", max_drop={"relevance": 0.1}, random_state=0)
    ranker.set_params(learning_rate=0.4, num_leaves=6).fit(X, y, qid=qid)

    tiers = np.column_stack([range(4), np.full(4, 0.7)])
    ranked, regressed = (made[0].booster(mix).predict(tiers) for mix in np.eye(3)[1:])
    assert np.corrcoef(regressed, earns)[0, 1] > 0.999
    assert np.corrcoef(ranked, earns)[0, 1] < 0.99

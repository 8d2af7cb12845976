import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from skmlltr import FrontRanker, GuardrailRanker, LSRanker
from skmlltr._candidates import distilling
from skmlltr._candidates.losses import Gamma, Logistic, QueryLevels, SquaredError
from skmlltr._candidates.prices import log_prices
from skmlltr._candidates.value_model import ValueModel, value_model
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import LOCAL
from skmlltr.estimators import _settings
from skmlltr.metrics import lambdamart_cost, ranking_score

RNG = np.random.default_rng(0)
N_ROWS = 12_000
QID = np.arange(N_ROWS) // 20
X = pd.DataFrame({"appeal": RNG.normal(size=N_ROWS), "stock": RNG.lognormal(size=N_ROWS)})
X["price"], X["small"] = RNG.lognormal(3, 1, N_ROWS), 1.0 * (RNG.random(N_ROWS) < 0.2)
CHANCE = expit(X["appeal"] - 2.5)
REVENUE = (RNG.random(N_ROWS) < CHANCE) * X["price"] * RNG.geometric(0.7, N_ROWS)


def modelled(y, position=None, **settings):
    ranker = GuardrailRanker(random_state=0, n_jobs=1, **settings)
    features = Features.learn(X, None, None)
    data = RankingData.read(y, QID, features, position=position, propensity=ranker.propensity)
    return value_model(_settings.job(ranker, data, None, None), 0).scores


def correlation(one, other):
    return np.corrcoef(one, other)[0, 1]


def test_the_gradients_are_those_of_the_losses():
    rng = np.random.default_rng(0)
    scores, weights, amounts, seen = rng.uniform(0.1, 1, (4, 12))
    happened, codes = rng.random(12) < 0.5, np.arange(12) // 4

    def squares(scores):
        errors = scores - amounts
        levels = np.bincount(codes, weights * errors) / np.bincount(codes, weights)
        return (errors - levels[codes]) ** 2 / 2

    def log_loss(chance):
        return -np.log(np.where(happened, chance, 1 - chance))

    for loss, by_row in [
        (SquaredError(amounts, weights, QueryLevels(codes, weights)), squares),
        (Logistic(happened, weights, None), lambda s: log_loss(expit(s))),
        (Logistic(happened, weights, seen), lambda s: log_loss(seen * expit(s))),
        (Gamma(amounts, weights), lambda s: s + amounts * np.exp(-s)),
    ]:
        slopes = [weights @ (by_row(scores + h) - by_row(scores - h)) for h in 1e-6 * np.eye(12)]
        np.testing.assert_allclose(loss(scores)[0], np.divide(slopes, 2e-6), atol=1e-6)


def test_the_price_is_found_among_the_features():
    rows = np.flatnonzero(REVENUE)
    features, weights = Features.learn(X, None, None), np.ones(len(rows))
    found, prices = log_prices(features, rows, np.log(REVENUE[rows]).to_numpy(), weights, LOCAL)
    assert np.polyfit(np.log(X["price"]), found, 1)[0] == pytest.approx(1, abs=0.05)
    assert correlation(found, np.log(X["price"])) > 0.999
    assert prices == (2,)
    unrelated, _ = log_prices(features, rows, RNG.normal(size=len(rows)), weights, LOCAL)
    assert np.ptp(unrelated) == 0


def test_an_amount_that_is_mostly_zero_is_its_chance_times_its_price():
    truth, ours = CHANCE * X["price"], modelled(REVENUE)
    tweedie = lightgbm.LGBMRegressor(objective="tweedie", num_leaves=8, verbose=-1, n_jobs=1)
    theirs = tweedie.fit(X, REVENUE).predict(X)
    ours, theirs = (np.log(scores / truth).std() for scores in (ours, theirs))
    assert ours < 0.7 * theirs


def test_the_size_is_the_mean_amount_and_not_the_typical_one():
    # Small sellers' amounts have the same median as the others', and 1.65 times the mean.
    spread = np.exp(X["small"] * np.random.default_rng(1).normal(size=N_ROWS))
    bought = np.random.default_rng(2).random(N_ROWS) < 0.4
    by_size = pd.Series(modelled(bought * X["price"] * spread) / X["price"]).groupby(X["small"])
    assert by_size.mean()[1] / by_size.mean()[0] == pytest.approx(np.exp(0.5), rel=0.15)


def test_one_freak_order_does_not_steer_it():
    for y, truth in [(REVENUE, CHANCE * X["price"]), (X["appeal"] + 9.1, X["appeal"])]:
        freak = y.copy()
        freak[X["appeal"].idxmin()] = 1e7
        assert correlation(modelled(freak), truth) > 0.93


def test_a_label_that_is_a_feature_is_learnt_exactly_and_may_be_minimised():
    assert correlation(modelled(X["small"], measure="mean"), X["small"]) > 0.99999
    assert correlation(modelled(X["price"], minimize=0), X["price"]) < -0.97


@pytest.mark.parametrize("base_rate", [-2.5, 0.5])
def test_it_is_the_value_of_a_row_that_is_seen(base_rate):
    position = X["stock"].groupby(QID).rank(ascending=False)
    seen = 1 / np.sqrt(np.arange(1, 21))
    chance = expit(X["appeal"] + base_rate)
    clicks = 1.0 * (np.random.default_rng(1).random(N_ROWS) < chance / np.sqrt(position))
    corrected = modelled(clicks, position, propensity=seen)
    assert abs(correlation(corrected, position)) < 0.1 < -correlation(modelled(clicks), position)
    assert correlation(corrected, chance) > 0.9


def earned(scores):
    """The expected revenue of a ranking, which has no noise."""
    return ranking_score(CHANCE * X["price"], scores, qid=QID, measure="value@3")


def test_auto_ranks_one_amount_by_its_expected_value():
    auto, paired = (
        LSRanker(n_estimators=count, random_state=0, n_jobs=1).fit(X, REVENUE, qid=QID)
        for count in ("auto", 40)
    )
    assert earned(auto.predict(X)) > 0.985 * earned(CHANCE * X["price"]) > earned(paired.predict(X))
    assert auto.n_iter_ == auto.booster_.num_trees() == len(auto.history_["cost"])


def test_an_automatic_front_adds_an_amounts_expected_value_by_its_weight():
    y = pd.DataFrame({"stocked": X["stock"].round().clip(0, 3), "revenue": REVENUE})
    with pytest.warns(UserWarning, match="gives the label 'stocked' away"):
        front = FrontRanker(random_state=0, n_jobs=1).fit(X, y, qid=QID)
    first, mixed, second = (front.at(weights).predict(X) for weights in ([1, 0], [7, 3], [0, 1]))
    np.testing.assert_allclose(mixed, 0.7 * first + 0.3 * second, atol=1e-9)
    assert earned(second) > 0.97 * earned(CHANCE * X["price"])
    assert front.n_iter_ == front.booster_.num_trees() == len(front.history_["alpha"]) <= 200
    assert front.train_costs_ == pytest.approx(lambdamart_cost(y, front.predict(X), qid=QID))


def test_a_student_of_a_large_log_learns_from_queries_all_over_it(monkeypatch):
    monkeypatch.setattr(distilling, "_MOST_ROWS", N_ROWS // 4)
    by_price = X.sort_values("price")  # so the first rows would teach nothing about the last
    data = RankingData.read(REVENUE, QID, Features.learn(by_price, None, None))
    job = _settings.job(GuardrailRanker(random_state=0, n_jobs=1), data, None, None)
    truth = (by_price["appeal"] * np.sign(by_price["price"] - 20)).to_numpy()
    student = distilling.distilled(job, ValueModel(truth), 40, "truth")
    n_rows = student.forest.numbers("internal_count")[0]
    assert n_rows == pytest.approx(N_ROWS / 4, rel=0.2)
    assert correlation(student.scores, truth) > 0.97
    np.testing.assert_array_equal(student.scores, student.forest.booster().predict(by_price))

"""Logs whose order knew more than the features, beside logs whose order was merely noisy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit

import skmlltr
from skmlltr import FrontRanker, GuardrailRanker, LSRanker, ParetoSweep
from skmlltr.metrics import ranking_score
from tests.estimators.samples import IGNORE_MISSED_TARGETS

pytestmark = pytest.mark.filterwarnings(IGNORE_MISSED_TARGETS)
PAGE, BIAS, MAX_DROP = 12, 0.6, 0.15
TRUE = np.arange(1, PAGE + 1) ** -BIAS
SETTINGS = {
    "n_estimators": 8, "learning_rate": 0.3, "num_leaves": 6, "measure": "value",
    "position_biased": "click", "known_features": [1], "n_jobs": 1, "random_state": 0,
}  # fmt: skip
GOAL = {"primary": "margin", "max_drop": {"click": MAX_DROP}}


class Log:
    """Pages in the order of `score`: the first feature, plus a term that no feature holds."""

    def __init__(self, signal, seed, n_queries=2500, rarity=0.0):
        rng = np.random.default_rng(seed)
        self.X = rng.standard_normal((n_queries * PAGE, 3))
        hidden = rng.standard_normal(len(self.X))
        self.model, self.score = self.X[:, 0], self.X[:, 0] + hidden
        self.qid = np.arange(len(self.X)) // PAGE
        self.position = 1 + (-self.score).reshape(-1, PAGE).argsort().argsort().ravel()
        self.appeal = expit(self.X @ [0.8, 0, 0.5] + signal * hidden - 0.5 - rarity)
        click = rng.random(len(self.X)) < self.appeal * TRUE[self.position - 1]
        self.y = pd.DataFrame({"margin": expit(self.X[:, 1]), "click": 1.0 * click})
        self.arguments = {"X": self.X, "y": self.y, "qid": self.qid, "position": self.position}

    def clicks(self, scores):
        """The true ones, if all rows were seen."""
        return ranking_score(self.appeal, scores, qid=self.qid, measure="value@3")

    def drop(self, ranker, reference):
        return 1 - self.clicks(ranker.predict(self.X)) / self.clicks(reference)


HIDDEN, NOISY = ([Log(signal, seed) for seed in (0, 1)] for signal in (0.8, 0))
LONG = Log(0.8, 3, n_queries=6000)


def by_guardrail(training, held_out, reference, **settings):
    ranker = GuardrailRanker(validation_fraction=0.6, k=3, **GOAL, **SETTINGS, **settings)
    return ranker.fit(**held_out.arguments, reference_scores=getattr(held_out, reference))


def by_validation_data(training, held_out, reference, **settings):
    validation = {f"{name}_val": own for name, own in held_out.arguments.items()}
    return GuardrailRanker(k=3, **GOAL, **SETTINGS, **settings).fit(
        **training.arguments, **validation, reference_scores_val=getattr(held_out, reference)
    )


def by_front(training, held_out, reference, **settings):
    front = FrontRanker(n_anchors=3, k=3, **SETTINGS, **settings).fit(**training.arguments)
    return front.select(**held_out.arguments, reference_scores=getattr(held_out, reference), **GOAL)


def by_sweep(training, held_out, reference, **settings):
    ranker = LSRanker(k=3, **SETTINGS, **settings)
    sweep = ParetoSweep(ranker, trade_offs=[[1, 6], [1, 12], [1, 24]], cv=2, random_state=0)
    sweep.fit(**held_out.arguments, reference_scores=getattr(held_out, reference))
    return sweep.select(**GOAL)


def learnt(log, reference=None):
    ranker = skmlltr.WCRanker(**SETTINGS | {"n_estimators": 1})
    return ranker.fit(**log.arguments, reference_scores=reference)


def slope(chances):
    return -np.log(chances[9]) / np.log(10)


every_way = pytest.mark.parametrize(
    "choose", [by_guardrail, by_validation_data, by_front, by_sweep]
)


@every_way
def test_a_hidden_signal_ships_no_broken_limit_as_trusting_the_learnt_bias_would(choose):
    def ships_wrongly(**settings):
        try:
            ranker = choose(*HIDDEN, "model", **settings)
        except skmlltr.InfeasibleError:
            return False
        drop = HIDDEN[1].drop(ranker, HIDDEN[1].model)
        return ranker.certificate_.verdict == "ship" and drop > MAX_DROP

    assert not ships_wrongly()
    assert ships_wrongly(propensity=learnt(HIDDEN[0]).propensities_)


@every_way
@pytest.mark.parametrize(
    ("logs", "reference", "settings"),
    [(HIDDEN, "model", {"propensity": TRUE}), (NOISY, "model", {}), (NOISY, "score", {})],
    ids=["known", "noise", "noise with score"],
)
def test_an_honest_log_ships_and_keeps_its_limit(choose, logs, reference, settings):
    ranker = choose(*logs, reference, **settings)
    assert ranker.certificate_.verdict == "ship"
    assert logs[1].drop(ranker, getattr(logs[1], reference)) < MAX_DROP


@pytest.mark.parametrize("signal", [0.3, 0.8])
@pytest.mark.parametrize("rarity", [0, 2.5])
def test_the_allowance_reaches_the_true_propensities(signal, rarity):
    ranker = learnt(Log(signal, 2, rarity=rarity))
    chances = ranker.propensities_["click"]
    flattest = chances * np.exp(ranker._propensity_doubts["click"]["confounding"])
    assert slope(flattest) < BIAS < slope(chances)
    assert flattest.max() <= 1 + 1e-9


@pytest.mark.parametrize("form", ["plain", "exponential", "a scale for each query", "second"])
def test_the_score_that_made_the_order_gives_the_true_propensities(form):
    log = LONG
    scale, level = np.random.default_rng(0).uniform(0.5, 3, (2, 6000))[:, log.qid]
    reference = {
        "plain": log.score,
        "exponential": np.exp(log.score),
        "a scale for each query": scale * log.score + level,
        "second": np.column_stack([log.X[:, 2], log.score]),
    }[form]
    ranker = learnt(log, reference)
    assert slope(ranker.propensities_["click"]) == pytest.approx(BIAS, abs=0.1)
    assert ranker._propensity_doubts["click"]["confounding"] is None


def test_ranks_in_place_of_scores_certify_nothing():
    log = NOISY[0]
    ranker = GuardrailRanker(primary="margin", min_ndcg={"click": 0.01}, **SETTINGS)
    with pytest.warns(UserWarning, match="same reference score .* same place"):
        ranker.fit(**log.arguments, reference_scores=-log.position)
    assert not ranker.feasible_
    assert slope(ranker.propensities_["click"]) == pytest.approx(BIAS, abs=0.1)
    assert ranker.fit(**log.arguments, reference_scores=log.score).feasible_


@pytest.fixture(scope="module")
def front(tmp_path_factory):
    """Fitted without the score, and saved."""
    path = tmp_path_factory.mktemp("front") / "model"
    FrontRanker(n_anchors=3, k=3, **SETTINGS).fit(**HIDDEN[0].arguments).save(path)
    return skmlltr.load(path)


def test_held_out_scores_correct_the_figures_of_select_check_and_validation_data(front):
    log, goal = LONG, {"primary": "margin", "max_drop": {"click": 0.6}}
    selected = front.select(**log.arguments, reference_scores=log.score, **goal)
    assert slope(front.propensities_["click"]) > BIAS + 0.2
    assert slope(selected.propensities_["click"]) == pytest.approx(BIAS, abs=0.1)
    plain = front.at([1, 1])
    validation = {f"{name}_val": own for name, own in log.arguments.items()}
    guardrail = GuardrailRanker(k=3, **goal, **SETTINGS)
    guardrail.fit(**HIDDEN[0].arguments, **validation, reference_scores_val=log.score)
    for ranker, certificate in [
        (selected, selected.certificate_),
        (plain, skmlltr.check(plain, **log.arguments, reference_scores=log.score, **goal)),
        (guardrail, guardrail.certificate_),
    ]:
        [limit] = certificate.limits
        assert limit.status == "holds"
        reported = 1 - limit.reached / limit.reference
        assert reported == pytest.approx(log.drop(ranker, log.score), abs=0.06)


def test_known_propensities_are_never_learnt_again():
    selected = by_front(*NOISY, "score", propensity=TRUE**1.5)
    assert_array_equal(selected.propensities_["click"], TRUE**1.5)


def test_a_gain_in_clicks_must_survive_the_hidden_signal_too(front):
    log, goal = HIDDEN[1], {"primary": "click", "max_drop": {"margin": 0.9}}
    ranker = front.at([1, 1])
    reference = log.model
    gain = skmlltr.check(ranker, **log.arguments, reference_scores=reference, **goal).gain
    truth = log.clicks(ranker.predict(log.X)) - log.clicks(reference)
    assert gain.amount_interval[0] < truth < gain.amount - 0.1

"""How often "ship" is given, and how often wrongly, when clicks depend on position.

The simulated shop orders its pages by the text match plus a term that is in no feature. That term
is either a personal signal, which also makes a click likelier, or pure noise. The goal is more
fast deliveries under a limit on the drop in clicks, at 90% confidence.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from skmlltr import FrontRanker, GuardrailRanker, InfeasibleError
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import ranking_score

SETTINGS = {"n_estimators": 15, "position_biased": "click", "measure": "value", "n_jobs": 1}
CLICK_CHANCES = np.array([0.05, 0.2, 0.45, 0.7, 0.9])  # of a row that is seen, by its relevance


class Case(NamedTuple):
    signal: float  # what the hidden term adds to the log odds of a click
    reference: str  # "score" made the order, and "text" lacks the hidden term
    propensity: str = "learnt"  # or "known", or "trusted": learnt, and then passed as if known
    max_drop: float = 0.05


CASES = {
    # No model of the features comes within 5% of a score that has the signal.
    "hidden signal, with the score": Case(0.8, "score", max_drop=0.2),
    "hidden signal, without it": Case(0.8, "text"),
    "noise, with the score": Case(0.0, "score"),
    "noise, without it": Case(0.0, "text"),
    "hidden signal, known propensities": Case(0.8, "text", "known"),
    "control: hidden signal, no allowance": Case(0.8, "text", "trusted"),
}


def simulated_log(shop, signal, bias, seed):
    """The columns of a log of `shop`, in which position k is seen with the chance k ** -bias."""
    X, y, qid = shop
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal(len(X))
    text = (X["title_match"] + X["semantic_similarity"]).astype(float)
    score = text / text.std() + hidden
    position = score.groupby(qid).rank(ascending=False, method="first")
    appeal = expit(logit(CLICK_CHANCES[y["relevance"].astype(int)]) + signal * hidden)
    click = 1.0 * (rng.random(len(X)) < appeal * position**-bias)
    return y[["fast_delivery"]].assign(
        click=click, appeal=appeal, qid=qid, position=position, score=score, text=text
    )


def coverage(n_draws):
    """By case and estimator: the draws, and those with "ship" and with a wrong "ship".

    Draws alternate between a weak position bias and a strong one. The gain is the mean true one.
    """
    future = make_shop_search(4000, random_state=np.random.default_rng([0, 0]))
    rows = []
    for draw in range(1, n_draws + 1):
        bias = (1.0, 0.5)[draw % 2]
        rng = np.random.default_rng([draw, 0])
        shops = [make_shop_search(size, random_state=rng) for size in (1200, 2500)] + [future]
        for name, case in CASES.items():
            parts = [
                (shop[0], simulated_log(shop, case.signal, bias, [draw, number]))
                for number, shop in enumerate(shops, start=1)
            ]
            with collected_warnings():  # the verdict says the same
                models = _models(case, bias, draw, *parts[:2])
            for estimator, model in models.items():
                outcome = _outcome(model, case, *parts[2])
                rows.append({"case": name, "estimator": estimator, "draws": 1} | outcome)
    totals = pd.DataFrame(rows).groupby(["case", "estimator"], sort=False).sum()
    return totals.assign(gain=totals["gain"] / totals["ship"])


def _models(case, bias, seed, training, held_out):
    """The front sees the reference only in `select`, and is None if that refuses."""
    X, log = training
    X_val, log_val = held_out
    goal = {"primary": "fast_delivery", "max_drop": {"click": case.max_drop}}
    labels = ["fast_delivery", "click"]
    shown = {"qid": log["qid"], "position": log["position"]}
    known = np.arange(1, 201) ** -bias if case.propensity == "known" else None
    front = FrontRanker(n_anchors=3, propensity=known, random_state=seed, **SETTINGS)
    front.fit(X, log[labels], **shown)
    if case.propensity == "trusted":
        known = front.propensities_
        front.set_params(propensity=known).fit(X, log[labels], **shown)
    validation = {
        "X": X_val,
        "y": log_val[labels],
        "qid": log_val["qid"],
        "position": log_val["position"],
        "reference_scores": log_val[case.reference],
    }
    try:
        selected = front.select(**validation, **goal)
    except InfeasibleError:
        selected = None
    guardrail = GuardrailRanker(propensity=known, random_state=seed, **goal, **SETTINGS)
    validation = {f"{name}_val": column for name, column in validation.items()}
    guardrail.fit(X, log[labels], reference_scores=log[case.reference], **shown, **validation)
    return {"front": selected, "guardrail": guardrail}


def _outcome(model, case, X, log):
    if model is None or model.certificate_.verdict != "ship":
        return {"ship": 0, "wrong": 0, "gain": 0.0}
    new, old = (
        ranking_score(log[["fast_delivery", "appeal"]], scores, qid=log["qid"], measure="value")
        for scores in (model.predict(X), log[case.reference])
    )
    gain, clicks = new / old - 1
    return {"ship": 1, "wrong": int(gain <= 0 or clicks < -case.max_drop), "gain": gain}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20)
    print(coverage(parser.parse_args().draws).round(3).to_string())

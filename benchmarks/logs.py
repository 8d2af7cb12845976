"""Training on simulated logs whose truth is known.

quality   true held-out NDCG@10 from biased clicks, beside LightGBM's and XGBoost's corrections
coverage  how often a guardrail on clicks is claimed, and then broken by the clicks of rows all seen
gaps      unknown labels against dropping their rows, and a label that few queries have
time      the CPU time of a fit with positions, over that of one without
"""

import argparse
import time

import joblib
import lightgbm
import numpy as np
import pandas as pd
import xgboost

from benchmarks._logs import LOGGING_RANKERS, click_log, sizes
from skmlltr import GuardrailRanker, LSRanker, WCMGDARanker
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_log, make_shop_search
from skmlltr.metrics import ndcg_score, ranking_score

BIASES, NOISE = (0.5, 1.5), 0.5
ALLOWANCE, SMALL = 0.08, {"n_estimators": 30, "learning_rate": 0.2, "num_leaves": 8}


def true_ndcg(log, model):
    return ndcg_score(log.truth, model.predict(log.X_test), qid=log.qid_test)


def peers(*case):
    """Both have 100 trees at a learning rate of 0.1, as ours has, and otherwise their defaults."""
    log = click_log(*case)
    rows = lightgbm.Dataset(log.X, log.click, group=sizes(log.qid), position=log.position - 1)
    light = lightgbm.train({"objective": "lambdarank", "verbosity": -1, "num_threads": 1}, rows)
    shown = np.lexsort((log.position, log.qid))  # XGBoost takes the order of rows as the position
    extreme = xgboost.XGBRanker(learning_rate=0.1, lambdarank_unbiased=True, n_jobs=1)
    extreme.fit(log.X.iloc[shown], log.click[shown], qid=log.qid[shown])
    return {"LightGBM": true_ndcg(log, light), "XGBoost": true_ndcg(log, extreme)}


def quality_of_case(settings, data, logging_ranker, bias, noise, seed):
    log = click_log(data, logging_ranker, bias, noise, seed)
    ranker = LSRanker(n_jobs=1, random_state=seed, **settings)
    ranker.fit(log.X, log.click, qid=log.qid, position=log.position)
    ratios = ranker.propensities_["0"][:10] * np.arange(1, 11) ** bias
    return {"skmlltr": true_ndcg(log, ranker), "propensity error": np.abs(ratios - 1).max()}


def quality(arguments):
    settings = {"n_estimators": "auto" if arguments.auto else 100}
    rows = {
        (data, ranker, bias, seed): arguments.cache(peers)(data, ranker, bias, NOISE, seed)
        | quality_of_case(settings, data, ranker, bias, NOISE, seed)
        for data, rankers in LOGGING_RANKERS.items()
        for ranker in rankers
        for bias in BIASES
        for seed in range(arguments.seeds or 1)
    }
    by_case = pd.DataFrame(rows).T.groupby(level=[0, 1, 2], sort=False)
    return by_case.mean().assign(**{"propensity error": by_case["propensity error"].max()})


def coverage(arguments):
    """The pages were ordered by price, so raw clicks flatter a model that shows dear things."""

    def production(X):
        return X["title_match"] + X["semantic_similarity"]

    X_test, test, truth = make_shop_log(3000, random_state=[0, 1])

    def clicks(scores):
        return ranking_score(truth["click"], scores, qid=test["qid"], measure="value")

    def price(scores):
        return ranking_score(test["price"], scores, qid=test["qid"], measure="mean")

    rows = []
    for seed in range(arguments.seeds or 60):
        X, log, _ = make_shop_log(2000, logging_ranker="price", random_state=[seed, 0])
        for corrected in (True, False)[: 1 + (seed < 10)]:
            ranker = GuardrailRanker(
                primary="price", max_drop={"click": ALLOWANCE}, measure={"price": "mean"},
                position_biased=["click"] if corrected else None, validation_fraction=0.7,
                n_jobs=1, random_state=seed, **({} if arguments.auto else SMALL),
            )  # fmt: skip
            with collected_warnings():  # feasible_ says the same
                ranker.fit(
                    X, log[["price", "click"]], qid=log["qid"], reference_scores=production(X),
                    position=log["position"] if corrected else None,
                )  # fmt: skip
            scores = ranker.predict(X_test)
            drop = 1 - clicks(scores) / clicks(production(X_test))
            gain = price(scores) / price(production(X_test)) - 1
            claimed = ranker.feasible_
            rows.append((corrected, claimed, claimed and drop > ALLOWANCE, drop, gain))
    columns = ["corrected", "claimed", "and broken", "true drop", "true gain"]
    by_kind = pd.DataFrame(rows, columns=columns)
    return by_kind.groupby("corrected").mean().assign(fits=by_kind["corrected"].value_counts())


def gaps(arguments):
    rows = []
    for seed in range(arguments.seeds or 3):
        X, y, qid = make_shop_search(2000, random_state=[seed, 0])
        X_test, y_test, qid_test = make_shop_search(1000, random_state=[seed, 1])
        dear = X["price"].groupby(qid).rank(method="first", ascending=False) <= 10
        few = y[["relevance", "purchase"]].assign(relevance=y["relevance"].where(qid % 20 == 0))
        settings = {"missing_labels": "unknown", "n_jobs": 1}
        grades = y["relevance"]
        with collected_warnings():
            fits = {
                "dropped": LSRanker(**settings).fit(X[dear], grades[dear], qid=qid[dear]),
                "unknown": LSRanker(**settings).fit(X, grades.where(dear), qid=qid),
                "weight 0": LSRanker(**settings).fit(X, grades * dear, qid=qid, sample_weight=dear),
                "5% judged, LS": LSRanker(**settings).fit(X, few, qid=qid),
                "5% judged, WC-MGDA": WCMGDARanker(**settings).fit(X, few, qid=qid),
            }
        scores = {name: fit.predict(X_test) for name, fit in fits.items()}
        rows.append(
            {name: ndcg_score(y_test["relevance"], s, qid=qid_test) for name, s in scores.items()}
        )
    return pd.DataFrame(rows).mean().rename("relevance NDCG@10")


def cpu_time(arguments):
    def seconds(X, log, position):
        start = time.process_time()
        LSRanker(n_jobs=1).fit(X, log["click"], qid=log["qid"], position=position)
        return time.process_time() - start

    rows = {}
    for n_queries in (1000, 3000, 10_000):
        X, log, _ = make_shop_log(n_queries, random_state=0)
        pairs = [
            [seconds(X, log, position) for position in (None, log["position"])]
            for _ in range(arguments.seeds or 3)
        ]
        without, given = np.min(pairs, axis=0)
        rows[len(X)] = {"without": without, "with": given, "ratio": given / without}
    return pd.DataFrame(rows).T.rename_axis("rows")


if __name__ == "__main__":
    parts = {"quality": quality, "coverage": coverage, "gaps": gaps, "time": cpu_time}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seeds", type=int, help="or, for time, repeats")
    parser.add_argument("--auto", action="store_true", help='fit with n_estimators="auto"')
    parser.add_argument(
        "--cache",
        type=lambda folder: joblib.Memory(folder, verbose=0).cache,
        default=lambda function: function,
        help="a folder that keeps the peers' results",
    )
    arguments = parser.parse_args()
    print(parts[arguments.part](arguments).round(4).to_string())

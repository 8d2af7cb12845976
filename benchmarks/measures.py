"""Training on a label's own measure. See docs/metrics.md.

revenue   the default model for revenue against that for purchase, with one purchase a query
watch     the default model for KuaiRand's seconds played against a default LGBMRegressor
speed     five labels with mixed measures against five with NDCG
"""

import argparse
import time
import warnings

import lightgbm
import numpy as np
import pandas as pd

from benchmarks._data import mslr_shaped, sample_path
from skmlltr import LSRanker, QueryKFold, WCMGDARanker
from skmlltr.datasets import make_shop_search
from skmlltr.metrics import compare_rankers

COLUMNS = ["measure", "value", "baseline_value", "difference", "ci_low", "ci_high"]


def one_purchase_a_query(n_queries, seed):
    X, y, qid = make_shop_search(n_queries, random_state=seed)
    draws = y["purchase"] * np.random.default_rng(seed).random(len(y))
    kept = draws == draws.groupby(qid).transform("max")
    return X, y[["purchase", "revenue"]].mul(kept, axis=0), qid


def revenue(seed):
    (X, y, qid), test = one_purchase_a_query(4000, seed), one_purchase_a_query(20_000, seed + 1)
    scores = {name: LSRanker().fit(X, y[name], qid=qid).predict(test[0]) for name in y}
    table = compare_rankers(test[1]["revenue"], scores, qid=test[2], baseline="purchase")
    return table[COLUMNS].assign(ratio=table["value"] / table["baseline_value"])


def watch(seed):
    table = pd.read_parquet(sample_path("kuairand.parquet"))
    y, qid = table["play_seconds"], table["user_id"]
    labels = ["is_click", "is_like", "long_view", "is_hate", "play_seconds"]
    X = table.drop(columns=["user_id", "video_id", "date", *labels])
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    scores = pd.DataFrame(0.0, X.index, ["LSRanker", "LGBMRegressor"])
    for train, test in QueryKFold(5, shuffle=True, random_state=seed).split(X, groups=qid):
        ours = LSRanker().fit(X.iloc[train], y.iloc[train], qid=qid.iloc[train])
        theirs = lightgbm.LGBMRegressor(verbose=-1).fit(X.iloc[train], y.iloc[train])
        scores.iloc[test] = np.transpose([model.predict(X.iloc[test]) for model in (ours, theirs)])
    return compare_rankers(y, scores, qid=qid, baseline="LGBMRegressor")[COLUMNS]


def speed(seed):
    X, y, qid = mslr_shaped(300_000)
    mixed = ["ndcg@10", "map@10", "value@10", "mean@5", "recall@20"]
    y["quality2"] = y["quality2"] > y["quality2"].median()

    def seconds(measure, n_trees=100):
        ranker = WCMGDARanker(
            n_estimators=n_trees, num_leaves=50, measure=measure, random_state=seed
        )
        start = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):
            ranker.fit(X, y, qid=qid)
        return time.perf_counter() - start

    seconds(mixed, 2)
    times = pd.DataFrame([{"ndcg": seconds("ndcg"), "mixed": seconds(mixed)} for _ in range(3)])
    return times.assign(ratio=times["mixed"] / times["ndcg"]).agg(["median", "min", "max"])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (revenue, watch, speed)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(parts[arguments.part](arguments.seed).round(4).to_string())

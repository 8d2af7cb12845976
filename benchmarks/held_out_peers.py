"""One-label models as a careful user would train them, to be blended by hand."""

from importlib.util import find_spec
from types import SimpleNamespace

import lightgbm
import numpy as np
import pandas as pd

from benchmarks._folds import Part
from benchmarks.held_out_cases import AMOUNTS, only, rows, scoring, shares, split, stored, timed
from benchmarks.value_peers import value_models

QUIET = {"n_jobs": 1, "verbose": -1, "random_state": 0, "force_row_wise": True}
HEAVY = {"min_child_samples": 100, "colsample_bytree": 0.5, "subsample": 0.7, "subsample_freq": 1}
GRID = [
    {"num_leaves": leaves, "learning_rate": 0.07} | penalties
    for leaves in (4, 15, 50)
    for penalties in ({}, HEAVY | {"reg_lambda": 10})
]
MOST_TREES, PATIENCE, CHECKED_EVERY = 600, 40, 5
N_GRADES = 31


def by_query(part):
    order = np.argsort(part.qid, kind="stable")
    X = part.X.iloc[order] if isinstance(part.X, pd.DataFrame) else part.X[order]
    return Part(X, part.y.iloc[order], part.qid[order])


def ranker(part, settings, **fitting):
    """LightGBM takes only grades, so an amount goes in as quantiles whose gains are their means.

    Each query then weighs its ideal DCG, by which LightGBM divides.
    """
    label = part.y.iloc[:, 0]
    if label.name in AMOUNTS:
        earned = label / np.log2(1 + label.groupby(part.qid).rank(ascending=False, method="first"))
        ideal = earned.groupby(part.qid).transform("sum")
        fitting["sample_weight"] = np.asarray(ideal / ideal[ideal > 0].mean())
        edges = np.quantile(label[label > label.min()], np.arange(N_GRADES - 1) / (N_GRADES - 1))
        grades = pd.factorize(np.searchsorted(edges, label, "right"), sort=True)[0]
        label, gains = grades, label.groupby(grades).mean().tolist()
    else:
        gains = list(range(N_GRADES))  # linear, as they are measured
    model = lightgbm.LGBMRanker(**QUIET, **settings, label_gain=gains)
    return model.fit(part.X, label, group=np.unique(part.qid, return_counts=True)[1], **fitting)


def regressor(part, settings, **fitting):
    return lightgbm.LGBMRegressor(**QUIET, **settings).fit(part.X, part.y.iloc[:, 0], **fitting)


def tuned(fit, part, grid=GRID, most_trees=MOST_TREES):
    """The best of the grid, stopped early on the label's measure, and then trained on all."""
    held = shares(part, 5, seed=1) == 0
    rest, held = rows(part, ~held), rows(part, held)
    measure, results = scoring(held), []
    watched = {"eval_set": [(held.X, np.zeros(len(held.qid)))]}
    if fit is ranker:
        watched["eval_group"] = [[1] * len(held.qid)]

    def metric(_, scores):
        curve.append(curve[-1] if len(curve) % CHECKED_EVERY else measure(scores)[0])
        return "measure", curve[-1], True

    for settings in grid:
        curve = []
        stop = lightgbm.early_stopping(PATIENCE, verbose=False)
        longest = settings | {"n_estimators": most_trees, "metric": "None"}
        fit(rest, longest, **watched, eval_metric=metric, callbacks=[stop])
        results.append((max(curve), settings | {"n_estimators": int(np.argmax(curve)) + 1}))
    return fit(part, max(results, key=lambda result: result[0])[1])


def catboost_ranker(part):
    """YetiRank, for as many trees as a hold-out supports."""
    import catboost

    def pool(some):
        X = with_text_categories(some.X)
        text = list(X.select_dtypes("object")) if isinstance(X, pd.DataFrame) else None
        return catboost.Pool(X, some.y.iloc[:, 0], group_id=some.qid, cat_features=text)

    def model(n_trees, **further):
        return catboost.CatBoostRanker(
            iterations=n_trees, learning_rate=0.1, one_hot_max_size=255, thread_count=1,
            verbose=False, allow_writing_files=False, **further,
        )  # fmt: skip

    held = shares(part, 5, seed=1) == 0
    metric = f"{'DCG' if part.y.columns[0] in AMOUNTS else 'NDCG'}:top=10"
    trial = model(MOST_TREES, eval_metric=metric, early_stopping_rounds=PATIENCE)
    trial.fit(pool(rows(part, ~held)), eval_set=pool(rows(part, held)))
    return model(trial.get_best_iteration() + 1).fit(pool(part))


def with_text_categories(X):
    if not isinstance(X, pd.DataFrame):
        return X
    return X.assign(
        **{n: X[n].cat.codes.map(str).astype(object) for n in X.select_dtypes("category")}
    )


def value_model(part):
    """Two parts for an amount or a label of 0 and 1, and a tuned ranker for grades."""
    label = part.y.iloc[:, 0]
    if label.name in ("revenue", "play_seconds") or label.isin([0, 1]).all():
        return SimpleNamespace(predict=value_models(part, label.name)["two parts"])
    return tuned(ranker, part)


PEERS = {
    "LGBMRanker": lambda part: ranker(part, {}),
    "tuned LGBMRanker": lambda part: tuned(ranker, part),
    "tuned LGBMRegressor": lambda part: tuned(regressor, part),
    "value model": value_model,
}
if find_spec("catboost"):
    PEERS["CatBoostRanker"] = catboost_ranker


@stored
def peer(name, data, fold, label):
    """Its scores on the test rows, and the CPU seconds of its fit."""
    train, test = split(data, fold)
    model, seconds = timed(PEERS[name], by_query(only(train, [label])))
    if name == "CatBoostRanker":
        return model.predict(with_text_categories(test.X), thread_count=1), seconds
    return model.predict(test.X), seconds

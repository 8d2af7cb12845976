"""Value models as a shop trains them, and the blend with production that a t test allows."""

import lightgbm
import numpy as np
import pandas as pd
import scipy.stats

from benchmarks.held_out_cases import scoring, shares

TREES = {"num_leaves": 12, "min_data_in_leaf": 60, "learning_rate": 0.04, "verbosity": -1}
MOST_TREES, PATIENCE, CONFIDENCE = 2000, 40, 0.9
SHARES = np.geomspace(0.01, 100, 200)


def spread(scores, qid):
    """The standard deviation within queries, by which a blend divides each model's scores."""
    return float(np.std(scores - pd.Series(scores).groupby(qid).transform("mean"))) or 1.0


def stopped_early(part, target, objective, n_threads, among=True):
    """A LightGBM model of the rows in the mask `among`, stopped on a fifth of the queries."""
    held = shares(part, 5, seed=1) == 0
    training = lightgbm.Dataset(part.X[among & ~held], target[among & ~held])
    stopping = lightgbm.Dataset(part.X[among & held], target[among & held], reference=training)
    parameters = TREES | {"objective": objective, "num_threads": n_threads, "force_row_wise": True}
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    model = lightgbm.train(parameters, training, MOST_TREES, [stopping], callbacks=[stop])
    return lambda X: model.predict(X, num_threads=n_threads)


def value_models(part, label, n_threads=1):
    """By name, functions from X to scores. The two-part model is told any price."""
    amount = part.y[label].to_numpy()

    def price(X):
        return X["price"].clip(lower=0.01).to_numpy() if label == "revenue" else 1.0

    chance = stopped_early(part, 1.0 * (amount > 0), "binary", n_threads)
    models = {
        "regressor": stopped_early(part, amount, "l2", n_threads),
        "Tweedie": stopped_early(part, amount, "tweedie", n_threads),
        "two parts": chance,
    }
    if np.ptp(amount[amount > 0]):
        units = stopped_early(part, amount / price(part.X), "gamma", n_threads, amount > 0)
        models["two parts"] = lambda X: chance(X) * units(X) * price(X)
    return models


def certified_share(production, other, part, drop, user=None):
    """The most of `other` that can be added, by one-sided t tests in a fixed order.

    The limit is on the first label of `part`. With `user`, each user's sum is one observation.
    """
    measure, passed = scoring(part), 0.0
    asked = (1 - drop) * measure.per_query(production)[:, 0]
    groups = np.arange(len(asked))
    if user is not None:
        groups = pd.Series(user).groupby(part.qid, sort=False).first().to_numpy()
    for share in SHARES * spread(production, part.qid) / spread(other, part.qid):
        slack = pd.Series(measure.per_query(production + share * other)[:, 0] - asked).dropna()
        errors = (slack - slack.mean()).groupby(groups[slack.index]).sum()
        if slack.sum() < scipy.stats.t.ppf(CONFIDENCE, len(errors) - 1) * np.linalg.norm(errors):
            break
        passed = share
    return passed

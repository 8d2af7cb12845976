"""A model of one label's expected value: the best score to rank by, and to add to others.

An amount that is mostly zero is modelled in two parts, as a shop would: the chance of a purchase,
times its size. The size starts from the features that explain it on a log scale, such as the price.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from skmlltr._candidates.losses import Gamma, Logistic, Loss, QueryLevels, SquaredError
from skmlltr._candidates.prices import log_prices
from skmlltr._data.features import Features
from skmlltr._data.reducer import Reducer, lots
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import PASSED_ON, Parameters
from skmlltr._measures.amount import Amount
from skmlltr._measures.mean import Mean
from skmlltr._support.errors import warn_convergence
from skmlltr._support.progress import progress_bar
from skmlltr._training.job import Job

# Chosen on the development splits of docs/held-out.md.
_TREES = {"learning_rate": 0.12, "num_leaves": 12, "feature_fraction": 0.7, "lambda_l2": 10.0}
_IN_BAG, _PATIENCE, _MOST_ROUNDS = 0.6, 15, 250
_USUAL_ROWS, _MOST_LEAVES = 50_000, 63  # the leaves grow with the cube root of the rows
_FEWEST_COLUMNS = 8
_MOSTLY_ZERO, _RARE = 0.5, 0.1  # of the rows, for an amount and for any other label
_FEWEST_SIZES = 200  # fewer positive amounts are explained by their prices alone
_LONGEST_STEP = 3.0  # on a log scale, or in standard deviations
_EXPLAINED = 1e-5  # of the first round's improvement: the label is all but exactly known


class ValueModel(NamedTuple):
    scores: np.ndarray  # of the training rows, in no particular unit
    n_trees: int


def value_model(job: Job, label: int) -> ValueModel:
    data, measure = job.data, job.objective.measures[label]
    reducer, labels = data.reducer, data.labels
    known = ~np.isnan(labels.values[label])
    gains = np.where(known, measure.gains(labels.values[label]), 0)
    weights = known * job.objective.weights[data.queries.codes, label]
    if labels.widths.size:
        weights = weights * labels.widths[label]
    seen = None
    if label in labels.propensities:
        seen = labels.chances(label) / labels.propensities[label].chances.max()

    share = _mean(gains != 0, weights, reducer)
    sparse = share < (_MOSTLY_ZERO if isinstance(measure, Amount) else _RARE)
    # A mean is mostly taken of what is known of an item beforehand, which trees can learn exactly.
    exact = isinstance(measure, Mean)
    learner = _Learner(job, labels.names[label], exact)
    if sparse and labels.ranges[label, 0] >= 0 and not (exact and share > _RARE):
        scores = _chances(learner, gains > 0, weights, seen) * _sizes(learner, gains, weights)
    else:
        scores = _regression(learner, gains, weights, seen)
    if not learner.n_trees:
        warn_convergence(
            f"LightGBM could not split, so the model of {labels.names[label]!r} learned nothing. "
            "Lower min_child_samples, min_child_weight or the regularisation, or add data."
        )
    return ValueModel(measure.sign * scores, learner.n_trees)


def tree_settings(job: Job, automatic: Parameters) -> Parameters:
    """The job's parameters, with these in place of any that the user left on "auto"."""
    return job.parameters | {
        x: value for x, value in automatic.items() if PASSED_ON[x] in job.automatic
    }


class _Learner:
    """Boosts on a new random bag of queries each round, until the others stop improving."""

    def __init__(self, job: Job, name: str, exact: bool) -> None:
        self.job, self.n_trees = job, 0
        self._name, self._exact = name, exact
        self._most_rounds = _MOST_ROUNDS if job.open else min(job.n_rounds, _MOST_ROUNDS)

    def boost(self, loss: Loss, start: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The scores of all training rows, from `start`. The loss is that of `rows`, or of all."""
        job, data = self.job, self.job.data
        features, codes = data.features, data.queries.codes
        if rows is None:
            grower = self._grower(features, None)
            scores = first = start
        else:
            grower = self._grower(features.take(rows), features)
            scores, codes = start[rows], codes[rows]
            first = np.concatenate([scores, start])
        groups = data.fingerprints if data.users is None else data.users
        share = _IN_BAG if job.subsample == 1 else job.subsample
        patience = job.patience or _PATIENCE
        gradient, hessian = loss(scores)
        improvements: list[float] = []
        everywhere = first
        for _ in progress_bar(range(self._most_rounds), desc=self._name, shown=job.verbose):
            bag = (lots(groups, job.rng) <= share * 2.0**64)[codes]
            in_bag = ((part * bag).astype(np.float32) for part in (gradient, hessian))
            self.n_trees += grower.grow(*in_bag)
            everywhere = first + grower.scores()
            step = everywhere[: len(scores)] - scores
            scores, before = everywhere[: len(scores)], gradient
            gradient, hessian = loss(scores)
            improvements.append(-float(data.reducer.total((step * ~bag) @ (before + gradient))))
            recent = sum(improvements[-patience:])
            if len(improvements) >= patience and recent <= _EXPLAINED * max(*improvements, 0):
                break
        return everywhere[-len(start) :]

    def _grower(self, features: Features, validation: Features | None) -> Grower:
        job = self.job
        n_rows = float(job.data.reducer.total(np.array(features.n_rows)))
        leaves = _TREES["num_leaves"] * max(n_rows / _USUAL_ROWS, 1) ** (1 / 3)
        columns = max(_TREES["feature_fraction"], _FEWEST_COLUMNS / features.schema.n_features)
        automatic = _TREES | {
            "num_leaves": round(min(leaves, _MOST_LEAVES)),
            "feature_fraction": 1.0 if self._exact else min(columns, 1.0),
            # With few rounds, each must go further.
            "learning_rate": float(np.clip(10 / self._most_rounds, _TREES["learning_rate"], 0.4)),
        }
        # Random thresholds give a smoother model of a noisy label than the best ones do.
        parameters = {"extra_trees": not self._exact} | tree_settings(job, automatic)
        parameters |= {"max_delta_step": _LONGEST_STEP, "monotone_constraints": None}
        return job.data.reducer.grower(Grower)(features, parameters, validation)


def _regression(
    learner: _Learner, gains: np.ndarray, weights: np.ndarray, seen: np.ndarray | None
) -> np.ndarray:
    data = learner.job.data
    if seen is not None:  # each gain counts as if its row had been seen, and its row by that chance
        gains, weights = gains / seen, weights * seen / _mean(seen, weights, data.reducer)
    levels = QueryLevels(data.queries.codes, weights)
    middle = _mean(gains, weights, data.reducer)
    targets = levels.centred(_capped(gains - middle, weights, data.reducer))
    spread = np.sqrt(_mean(targets**2, weights, data.reducer)) or 1.0
    return learner.boost(SquaredError(targets / spread, weights, levels), np.zeros(len(gains)))


def _chances(
    learner: _Learner, happened: np.ndarray, weights: np.ndarray, seen: np.ndarray | None
) -> np.ndarray:
    reducer = learner.job.data.reducer
    rate = _mean(happened, weights, reducer) / (
        1 if seen is None else _mean(seen, weights, reducer)
    )
    start = np.full(len(happened), logit(min(rate, 0.9)))
    return expit(learner.boost(Logistic(happened, weights, seen), start))


def _sizes(learner: _Learner, gains: np.ndarray, weights: np.ndarray) -> np.ndarray | float:
    """Each row's expected amount, if it has one."""
    data, reducer = learner.job.data, learner.job.data.reducer
    weights = weights * (gains > 0)
    rows = np.flatnonzero(weights) if weights.any() else np.zeros(1, dtype=np.int64)
    logs = np.log(np.where(gains[rows] > 0, gains[rows], 1))
    weights = weights[rows]
    if _mean((logs - _mean(logs, weights, reducer)) ** 2, weights, reducer) < 1e-12:
        return 1.0
    prices = log_prices(data.features, rows, logs, weights, reducer)
    units = _capped(np.exp(logs - prices[rows]), weights, reducer)
    usual = _mean(units, weights, reducer)
    if reducer.total(np.count_nonzero(weights) + np.array(0)) < _FEWEST_SIZES:
        return np.exp(prices)
    loss = Gamma(units * np.exp(prices[rows]) / usual, weights)
    return np.exp(learner.boost(loss, prices, rows))


def _capped(values: np.ndarray, weights: np.ndarray, reducer: Reducer) -> np.ndarray:
    """With none above the root of their number times their capped mean size (Ionides, 2008).

    So one freak order cannot steer a model, and yet the cap's bias vanishes as the log grows.
    """
    sizes = np.abs(values)
    weights = weights * (sizes > 0)
    count = float(reducer.total(np.array(np.count_nonzero(weights))))
    cap = np.inf
    for _ in range(4):
        cap = np.sqrt(count) * _mean(np.minimum(sizes, cap), weights, reducer) / 2
    return values.clip(-cap, cap) if count > 16 else values


def _mean(values: np.ndarray, weights: np.ndarray, reducer: Reducer) -> float:
    total, weight = reducer.total(np.array([weights @ values, weights.sum()]))
    return float(total / weight) if weight else 0.0

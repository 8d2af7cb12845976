"""A model of one label's expected value: the best score to rank by, and to add to others.

An amount that is mostly zero is modelled in two parts, as a shop would: the chance of a purchase,
times its size. The size starts from the features that explain it on a log scale, such as the price.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from skmlltr._candidates.learner import Learner
from skmlltr._candidates.losses import Gamma, Logistic, QueryLevels, SquaredError, dot
from skmlltr._candidates.prices import log_prices
from skmlltr._data.reducer import Reducer
from skmlltr._measures.amount import Amount
from skmlltr._measures.mean import Mean
from skmlltr._support.errors import warn_convergence
from skmlltr._support.wording import spelled
from skmlltr._training.job import Job

_MOSTLY_ZERO = 0.5  # the share of rows with an amount, below which it has two parts
_RARE = 0.1  # the same for any other label
_PRICE_BINS = 2047
_FEWEST_SIZES = 200  # fewer positive amounts are explained by their prices alone


@dataclass(frozen=True, eq=False)
class ValueModel:
    scores: np.ndarray  # of the training rows, in no particular unit
    is_product: bool = False  # of a chance and a size, and so positive with a long tail


def value_model(job: Job, label: int) -> ValueModel:
    measure = job.objective.measures[label]
    labels = job.data.labels
    gains, weights = _rows(job, label)
    seen = None
    if label in labels.propensities:
        seen = labels.chances(label) / labels.propensities[label].chances.max()
    # A mean is mostly taken of what is known of an item beforehand, which trees can learn exactly.
    learner = Learner(job, labels.names[label], exact=isinstance(measure, Mean))
    if has_two_parts(job, label):
        chances = _chances(learner, gains > 0, weights, seen)
        sizes = _sizes(learner, _Amounts.of(job, label))
        model = ValueModel(measure.sign * chances * sizes, is_product=True)
    else:
        model = ValueModel(measure.sign * _regression(learner, gains, weights, seen))
    if not learner.n_trees:
        warn_convergence(
            f"LightGBM could not split, so the model of {labels.names[label]!r} learned nothing. "
            f"Lower {spelled('min_child_samples')}, min_child_weight or the regularisation, or add "
            "data."
        )
    return model


def with_fine_prices(job: Job, labels: Sequence[int]) -> Job:
    """The job with more bins for these labels' prices, since the dearest items earn so much."""
    if "max_bin" not in job.automatic or "max_bin_by_feature" in job.parameters:
        return job
    found = (_Amounts.of(job, label) for label in labels if has_two_parts(job, label))
    prices = [feature for amounts in found if amounts for feature in amounts.price_features]
    if not prices:
        return job
    bins = np.full(job.data.features.schema.n_features, job.parameters["max_bin"])
    bins[prices] = _PRICE_BINS
    return replace(job, parameters=job.parameters | {"max_bin_by_feature": bins.tolist()})


def has_two_parts(job: Job, label: int) -> bool:
    measure = job.objective.measures[label]
    gains, weights = _rows(job, label)
    is_sum = isinstance(measure, Amount) and not isinstance(measure, Mean)
    share = _mean(gains != 0, weights, job.data.reducer)
    return bool(
        job.data.labels.ranges[label, 0] >= 0 and share < (_MOSTLY_ZERO if is_sum else _RARE)
    )


def is_for_value_model(job: Job, label: int) -> bool:
    """Whether "auto" should model this label's value, since pairs of rows say little about it."""
    measure = job.objective.measures[label]
    is_gained = isinstance(measure, Amount) and not measure.minimize
    return bool(job.open) and job.initial is None and is_gained and has_two_parts(job, label)


def _rows(job: Job, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Each training row's gain and weight. Both are 0 where the label is unknown."""
    labels = job.data.labels
    known = ~np.isnan(labels.values[label])
    gains = np.where(known, job.objective.measures[label].gains(labels.values[label]), 0)
    weights = known * job.objective.weights[job.data.queries.codes, label]
    return gains, weights * labels.widths[label] if labels.widths.size else weights


def _regression(
    learner: Learner, gains: np.ndarray, weights: np.ndarray, seen: np.ndarray | None
) -> np.ndarray:
    data = learner.job.data
    if seen is not None:  # a gain counts as if its row had been seen, and the row by that chance
        gains = gains / seen
        weights = weights * seen / _mean(seen, weights, data.reducer)
    levels = QueryLevels(data.queries.codes, weights)
    least = data.labels.ranges[data.labels.names.index(learner.name), 0]
    targets = levels.centred(_capped(gains - max(least, 0), weights, data.reducer))
    spread = np.sqrt(_mean(targets**2, weights, data.reducer)) or 1.0
    return learner.fit(SquaredError(targets / spread, weights, levels), np.zeros(len(gains)))


def _chances(
    learner: Learner, happened: np.ndarray, weights: np.ndarray, seen: np.ndarray | None
) -> np.ndarray:
    reducer = learner.job.data.reducer
    rate = _mean(happened, weights, reducer)
    if seen is not None:
        rate /= _mean(seen, weights, reducer)
    start = np.full(len(happened), logit(min(rate, 0.9)))
    return expit(learner.fit(Logistic(happened, weights, seen), start))


class _Amounts(NamedTuple):
    """The training rows that have an amount, and the features that stand for its price."""

    rows: np.ndarray
    weights: np.ndarray
    logs: np.ndarray
    log_prices: np.ndarray  # of every training row
    price_features: tuple[int, ...]

    @classmethod
    def of(cls, job: Job, label: int) -> "_Amounts | None":
        """None if all amounts are the same."""
        reducer = job.data.reducer
        gains, weights = _rows(job, label)
        weights = weights * (gains > 0)
        # A shard without any amount still takes part, with a row of no weight.
        rows = np.flatnonzero(weights) if weights.any() else np.zeros(1, dtype=np.int64)
        weights = weights[rows]
        logs = np.log(np.where(gains[rows] > 0, gains[rows], 1))
        logs -= _mean(logs, weights, reducer)  # so that the label's unit changes nothing
        if _mean(logs**2, weights, reducer) < 1e-12:
            return None
        return cls(
            rows, weights, logs, *log_prices(job.data.features, rows, logs, weights, reducer)
        )


def _sizes(learner: Learner, amounts: _Amounts | None) -> np.ndarray | float:
    """Each row's expected amount, if it has one."""
    if amounts is None:
        return 1.0
    reducer = learner.job.data.reducer
    rows, weights, logs, prices, _ = amounts
    if reducer.total(np.array(np.count_nonzero(weights))) < _FEWEST_SIZES:
        return np.exp(prices)
    # Logarithms have the least noise, but give the typical amount. The mean is learnt from there.
    typical = learner.fit(SquaredError(logs, weights, None), prices, rows)
    units = _capped(np.exp(logs - typical[rows]), weights, reducer)
    sizes = np.exp(typical[rows]) * units / _mean(units, weights, reducer)
    return np.exp(learner.boost(Gamma(sizes, weights), typical, rows))


def _capped(values: np.ndarray, weights: np.ndarray, reducer: Reducer) -> np.ndarray:
    """With none above half the root of their number, times their capped mean size.

    So one freak order cannot steer a model, and yet the cap's bias vanishes as the log grows, as
    in truncated importance sampling (Ionides, 2008).
    """
    sizes = np.abs(values)
    weights = weights * (sizes > 0)
    times = np.sqrt(reducer.total(np.array(np.count_nonzero(weights)))) / 2
    if times <= 2:
        return values
    cap = np.inf
    for _ in range(6):  # each step divides a freak's part in the cap by at least 8
        cap = times * _mean(np.minimum(sizes, cap), weights, reducer)
    return values.clip(-cap, cap)


def _mean(values: np.ndarray, weights: np.ndarray, reducer: Reducer) -> float:
    total, weight = reducer.total(np.array([dot(weights, values), weights.sum()]))
    return float(total / weight) if weight else 0.0

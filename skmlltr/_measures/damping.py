"""Keeping one huge amount, such as a bulk order, from steering a fit.

A query's *stake* in a label is the gap between its largest and its smallest gain. Where that is
a large share of all the stakes, the query is scaled down. No reported measure is ever damped.
"""

from dataclasses import replace

import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import Reducer
from skmlltr._measures.amount import Amount
from skmlltr._measures.measure import Measure
from skmlltr._measures.reading import Measures

# No stake stays above 2% of the total, so what 50 queries show counts in full. Caps of 1% to 5%
# cost no revenue on new queries, after fits on 600 simulated searches or on 1,000 real baskets.
_LARGEST_SHARE = 0.02
_LEAST_MULTIPLE = 5  # of the mean stake. In a small data set, every query has a large share


def damping(data: RankingData, label: int, measure: Measure) -> np.ndarray:
    """A factor for each query: 1 for most, and less for one with too much at stake."""
    queries = data.queries
    if not isinstance(measure, Amount) and label not in data.labels.propensities:
        return np.ones(len(queries))  # each query is divided by its own norm
    gains = measure.gains(data.labels.values[label])[queries.rows]
    starts = queries.offsets[:-1]
    stakes = np.nan_to_num(np.fmax.reduceat(gains, starts) - np.fmin.reduceat(gains, starts))
    cap = _cap(stakes, data.weights[:, label] * (stakes > 0), data.reducer)
    return np.divide(cap, stakes, out=np.ones(len(queries)), where=stakes > cap)


def damped(data: RankingData, measures: Measures) -> RankingData:
    """The data with each query's weights times its `damping`, to choose between models on."""
    labels = range(len(data.labels.names))
    factors = np.column_stack([damping(data, label, measures[label]) for label in labels])
    if not data.reducer.any((factors < 1).any()):
        return data
    return replace(data, weights=data.weights * factors)


def _cap(stakes: np.ndarray, weights: np.ndarray, reducer: Reducer) -> float:
    """A multiple of the mean of the capped stakes, so that a huge one cannot raise its own cap."""
    count, total_weight = reducer.total(np.array([np.count_nonzero(weights), weights.sum()]))
    if not count:
        return np.inf
    shares = max(_LARGEST_SHARE * count, _LEAST_MULTIPLE) * weights / total_weight
    cap = np.inf
    while True:  # Newton's method for cap = shares @ minimum(stakes, cap), exact in a few steps
        capped = stakes > cap
        sums = np.array([(shares * stakes)[~capped].sum(), shares[capped].sum()])
        uncapped_part, capped_share = reducer.total(sums)
        lower_cap = uncapped_part / (1 - capped_share)
        if lower_cap >= cap:
            return cap
        cap = lower_cap

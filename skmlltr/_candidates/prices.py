"""Finding the features that an amount is a multiple of, as revenue is of the price."""

import numpy as np

from skmlltr._data.features import Features
from skmlltr._data.reducer import Reducer

_MOST_FACTORS = 3
_LEAST_EXPLAINED = 0.05  # of what is left of the variance. Trees find the weaker effects
# These two bound the time of the search.
_MOST_FEATURES = 1000
_MOST_CELLS = 5_000_000


def log_prices(
    features: Features, rows: np.ndarray, logs: np.ndarray, weights: np.ndarray, reducer: Reducer
) -> tuple[np.ndarray, tuple[int, ...]]:
    """A linear fit of these rows' log amounts on the logs of a few features.

    It returns the fit for every row, and those features.
    """
    n_features = min(features.schema.n_features, _MOST_FEATURES)
    columns = np.setdiff1d(np.arange(n_features), list(features.schema.categories))
    sample = slice(None, None, 1 + len(rows) * n_features // _MOST_CELLS)
    values = features.take(rows[sample]).dense_columns(columns).astype(np.float64)
    values[weights[sample] == 0] = np.nan  # a shard without amounts has one row of no weight
    # A value of 0, or a missing one, is read as the least that was seen, so it cannot rank high.
    positive = np.where((values > 0) & np.isfinite(values), values, np.nan)
    least = np.fmin.reduce(reducer.gathered(np.fmin.reduce(positive, initial=np.inf)))
    most = np.fmax.reduce(reducer.gathered(np.fmax.reduce(positive, initial=0)))
    usable = (least < most) & (reducer.total((values < 0).sum(axis=0)) == 0)
    columns = columns[usable]
    least = least[usable]
    most = most[usable]

    terms = np.log(np.fmin(np.fmax(values[:, usable], least), most))
    terms = np.column_stack([np.ones(len(terms)), terms, logs[sample]])
    products = reducer.total(terms.T * weights[sample] @ terms)
    chosen = _forward_selection(
        products, int(reducer.total(np.array(np.count_nonzero(weights[sample]))))
    )
    slopes = np.linalg.solve(products[np.ix_(chosen, chosen)], products[chosen, -1])

    fitted = np.full(features.n_rows, slopes[0])
    for term, slope in zip(chosen[1:], slopes[1:], strict=True):
        at = term - 1
        column = features.dense_columns(columns[[at]])[:, 0].astype(np.float64)
        fitted += slope * np.log(np.fmin(np.fmax(column, least[at]), most[at]))
    return fitted, tuple(int(columns[term - 1]) for term in chosen[1:])


def _forward_selection(products: np.ndarray, n_rows: int) -> list[int]:
    """The constant term, and then those that explain most of the last one, from their products."""
    chosen = [0]
    left = products.copy()
    # Beyond luck: the best of m useless terms explains about 2 log m / n of the variance.
    least_share = max(_LEAST_EXPLAINED, 4 * np.log(len(products)) / n_rows)
    for _ in range(_MOST_FACTORS):
        left -= np.outer(left[chosen[-1]], left[chosen[-1]]) / left[chosen[-1], chosen[-1]]
        variances = left.diagonal()[:-1]
        is_new = variances > 1e-9 * products.diagonal()[:-1]
        explained = is_new * left[:-1, -1] ** 2 / np.where(is_new, variances, 1)
        if not explained.max() > least_share * max(left[-1, -1], 1e-9 * products[-1, -1]):
            break
        chosen.append(int(explained.argmax()))
    return chosen

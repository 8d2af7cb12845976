"""Learning from a log how the chance of being seen falls with position.

A label is taken to be 0 unless its row is seen, with a chance that depends on the position alone.
Rows high on the page are also better, so like is compared with like: rows of one query that a model
of the logging order would have put in the same place. Amounts count only as zero or not.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg
import scipy.sparse

from skmlltr._data.positions import Exposure, Propensity
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.logging_order import LoggingOrder
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase

# The log propensity is piecewise linear in the log position. Its prior lets the first slope be
# anything usual, and lets it change enough for exponential decay, but is a power law on few clicks.
_KNOTS = np.log(np.unique(np.round(1.3 ** np.arange(45))))
_SLOPE_SPREAD, _BENDING = 2.0, 0.4
_LEAST_CHANCE = 1e-4  # below the last click, a steep curve would go on falling until it underflows
_N_ERRORS = 2  # each is one more column to measure; further ones only wiggle, and cancel in a sum
_SHARE, _FEWEST_ROWS = 0.15, 40_000  # bound the time, to about a twentieth of a fit's
_MOST_STEPS, _LONGEST_STEP, _SETTLED = 30, 1.0, 0.25  # the last in squared standard errors


def with_learnt_propensities(data: RankingData, n_threads: int) -> RankingData:
    """`data`, with a propensity for each biased label that was given none."""
    exposure = data.labels.exposure
    unknown = [at for at, known in exposure.propensities.items() if not known] if exposure else []
    if exposure is None or not unknown:
        return data
    order = LoggingOrder.learn(data, exposure.positions, n_threads)
    # It needs only a sample, which any one shard is. All must use the same model.
    booster, unexplained = data.reducer.first((order.booster, order.unexplained))
    order = LoggingOrder(data, booster, unexplained)
    if order.follows_from_features:
        warn_caller(
            "This log cannot tell position from relevance: the order in which rows were shown "
            "follows almost wholly from their features. So the propensities of "
            f"{listed(data.labels.names[at] for at in unknown)} are a guess, and no limit will be "
            "certified. Give "
            + phrase(python="propensity=", command="--set propensity=[1,0.5,...]")
            + ", or log queries in a partly random order."
        )
    return data.with_propensities({at: _learn(data, exposure, at, order) for at in unknown})


def _learn(data: RankingData, exposure: Exposure, label: int, order: LoggingOrder) -> Propensity:
    rows, weights = _telling_rows(data, label)
    positions, total = exposure.positions[rows], data.reducer.total
    last = max(data.reducer.gathered(exposure.positions.max()))
    if not data.reducer.any(len(rows)):
        return Propensity(np.ones(last), confounded=True)
    if not len(rows):
        raise ValueError(
            f"A worker has no query with a positive {data.labels.names[label]!r}, so its "
            "propensities cannot be learnt. Use fewer workers, or give propensity=."
        )
    knots = _KNOTS[: max(_KNOTS.searchsorted(np.log(last)), 1)]
    curve = (np.log(np.arange(1, last + 1))[:, np.newaxis] - knots).clip(min=0)
    controls, own, rest = order.controls(rows), slice(len(knots)), slice(len(knots), None)
    prior = np.append(_SLOPE_SPREAD**2, _BENDING**2 * np.diff(knots))
    terms, covariance = _conditional_poisson(
        np.hstack([curve[positions - 1], controls]),
        data.labels.values[label, rows] != 0,
        weights,
        data.queries.codes[rows],
        scipy.linalg.block_diag(np.diag(1 / prior), np.eye(controls.shape[1])),
        total,
    )
    # The controls move the curve by `shift`. A share of that may remain, however long the log is.
    shift = covariance[own, rest] @ np.linalg.solve(covariance[rest, rest], terms[rest])
    spread = np.column_stack([np.linalg.cholesky(covariance[own, own]), order.missed * shift])
    spread = curve @ spread
    shown = total(np.bincount(positions - 1, minlength=last))
    directions = np.linalg.eigh(spread.T * shown @ spread)[1]
    errors = (spread @ directions[:, -_N_ERRORS:]).T
    chances = np.exp(curve @ terms[own]).clip(min=_LEAST_CHANCE)
    return Propensity(chances, errors, order.follows_from_features)


def _telling_rows(data: RankingData, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Query after query, the known rows of a sample of those with a click, and their weights."""
    labels, queries, values = data.labels, data.queries, data.labels.values[label]
    clicks = np.bincount(queries.codes[np.abs(values) > 0], minlength=len(queries))
    telling = (clicks > 0) & (data.weights[:, label] > 0)
    turn = np.random.default_rng(1).random(len(queries)) * queries.sizes[telling].sum()
    telling &= turn < max(_SHARE * labels.n_rows, _FEWEST_ROWS)
    rows = queries.rows[(telling[queries.codes] & ~np.isnan(values))[queries.rows]]
    weights = data.weights[queries.codes[rows], label]
    return rows, weights * labels.widths[label, rows] if labels.widths.size else weights


def _conditional_poisson(
    design: np.ndarray,
    clicked: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    penalty: np.ndarray,
    total: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """A log-linear model with a free level for each query: its terms, and their covariance.

    The covariance is the sandwich over queries, so it holds for clicks that are not independent.
    """
    weight, n_clicks, n_rows = total(np.array([weights[clicked].sum(), clicked.sum(), len(codes)]))
    first, seen = np.diff(codes, prepend=-1) != 0, clicked * weights / (weight / n_clicks)
    starts, query = np.flatnonzero(first), first.cumsum() - 1
    totals, terms = np.add.reduceat(seen, starts), np.zeros(design.shape[1])
    layout = np.arange(len(codes)), np.append(starts, len(codes))
    for _ in range(_MOST_STEPS):
        rates = weights * np.exp(design @ terms)
        expected = rates * (totals / np.add.reduceat(rates, starts))[query]
        sums = scipy.sparse.csr_array((expected, *layout)) @ design
        scaled = np.multiply(design, np.sqrt(expected)[:, np.newaxis], dtype=np.float32)
        inverse = np.linalg.inv(total(scaled.T @ scaled - (sums.T / totals) @ sums) + penalty)
        gradient = total((seen - expected) @ design) - penalty @ terms
        step = inverse @ gradient
        length = np.sqrt(total((design @ step).var() * len(codes)) / n_rows)
        terms += step / max(1, length / _LONGEST_STEP)
        if step @ gradient < _SETTLED:
            break
    scores = scipy.sparse.csr_array((seen - expected, *layout)) @ design
    return terms, inverse @ (total(scores.T @ scores) + penalty) @ inverse

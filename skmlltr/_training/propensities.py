"""Learning from a log how the chance of being seen falls with position.

A label is taken to be 0 unless its row is seen, with a chance that depends on the position alone.
Rows high on the page are also better, so like is compared with like: rows of one query that
production's score, or a model of the logged order, would have put in the same place. Amounts count
only as zero or not.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.linalg

from skmlltr._data.positions import Propensity, hidden_bias
from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.logging_order import LoggingOrder
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase
from skmlltr._training.poisson import conditional_poisson

# The log propensity is piecewise linear in the log position. Its prior lets the first slope be
# anything usual, and lets it change enough for exponential decay, but is a power law on few clicks.
_KNOTS = np.log(np.unique(np.round(1.3 ** np.arange(45))))
_SLOPE_SPREAD = 2.0
_BENDING = 0.4
_LEAST_CHANCE = 1e-4  # below the last click, a steep curve would go on falling until it underflows
_N_ERRORS = 2  # each is one more column to measure; further ones only wiggle, and cancel in a sum
# These two bound the time, to about a twentieth of a fit's.
_SHARE = 0.15
_FEWEST_ROWS = 40_000
_MORE_WITH_SCORE = 4  # rows of one score differ less in position, so it takes more of them
# Of the variance of the log position, what the score must leave. On the simulated shop, the score
# that made the order left 0.07 to 0.1, and a rank or a percentile at most 0.001.
_LEAST_FREE = 0.02
_CLEARLY_LESS = 0.1  # left unexplained. Otherwise, those of the larger training log are better


def with_learnt_propensities(data: RankingData, n_threads: int) -> RankingData:
    """`data`, with a propensity for each biased label that was given none."""
    exposure = data.labels.exposure
    unknown = [at for at, known in exposure.propensities.items() if not known] if exposure else []
    if not unknown:
        return data
    order = _logging_order(data, n_threads)
    found = {label: _learn(data, label, order) for label in unknown}
    guessed = [data.labels.names[label] for label in unknown if found[label].confounded]
    if guessed and (order.follows_from_features or order.reference is not None):
        _warn_of_guess(guessed, order)
    return data.with_propensities(found)


def with_relearnt_propensities(data: RankingData, n_threads: int) -> RankingData:
    """`data`, with propensities of its own where a reference explains more than was known."""
    doubts = {label: own.unexplained for label, own in data.labels.propensities.items()}
    if max(doubts.values(), default=0) < _CLEARLY_LESS or not len(data.references):
        return data
    order = _logging_order(data, n_threads)
    if not order.score_adds_to_features:
        return data
    improved = [at for at, doubt in doubts.items() if order.unexplained <= doubt - _CLEARLY_LESS]
    return data.with_propensities({label: _learn(data, label, order) for label in improved})


def _positions(data: RankingData) -> np.ndarray:
    assert data.labels.exposure is not None
    return data.labels.exposure.positions


def _logging_order(data: RankingData, n_threads: int) -> LoggingOrder:
    """It needs only a sample, which any one shard is. All must use the same model."""
    return data.reducer.first(LoggingOrder.learn(data, _positions(data), n_threads))


def _warn_of_guess(labels: Sequence[str], order: LoggingOrder) -> None:
    cause = "the order in which rows were shown follows almost wholly from their features"
    if order.reference is not None:
        cause = "rows with the same reference score were nearly always shown in the same place"
    known = phrase(python="propensity=", command="--set propensity=[1,0.5,...]")
    warn_caller(
        f"This log cannot tell position from relevance: {cause}. So the propensities of "
        f"{listed(labels)} are a guess, and no limit will be certified. Give {known}, log queries "
        "in a partly random order, or use the scores that made the order as a reference."
    )


def _learn(data: RankingData, label: int, order: LoggingOrder) -> Propensity:
    reducer = data.reducer
    last = max(reducer.gathered(_positions(data).max()))
    fewest = _FEWEST_ROWS if order.reference is None else _FEWEST_ROWS * _MORE_WITH_SCORE
    rows, weights = _telling_rows(data, label, fewest)
    if not reducer.any(len(rows)):
        return Propensity(np.ones(last), confounded=True, unexplained=1.0)
    if not len(rows):
        raise ValueError(
            f"A worker has no query with a positive {data.labels.names[label]!r}, so its "
            "propensities cannot be learnt. Use fewer workers, or give propensity=."
        )
    positions = _positions(data)[rows]
    knots = _KNOTS[: max(_KNOTS.searchsorted(np.log(last)), 1)]
    curve = (np.log(np.arange(1, last + 1))[:, np.newaxis] - knots).clip(min=0)
    controls = order.controls(data, rows)
    prior = np.append(_SLOPE_SPREAD**2, _BENDING**2 * np.diff(knots))
    terms, covariance, information = conditional_poisson(
        np.hstack([curve[positions - 1], controls]),
        data.labels.values[label, rows] != 0,
        weights,
        data.queries.codes[rows],
        scipy.linalg.block_diag(np.diag(1 / prior), np.eye(controls.shape[1])),
        reducer.total,
    )
    own = slice(len(knots))
    rest = slice(len(knots), None)
    if order.reference is not None and _free_share(information, rest) < _LEAST_FREE:
        # The features alone still give a better guess to train by.
        return replace(_learn(data, label, replace(order, reference=None)), confounded=True)

    # The controls move the curve by `shift`. A share of that may remain, however long the log is.
    shift = covariance[own, rest] @ np.linalg.solve(covariance[rest, rest], terms[rest])
    spread = np.column_stack([np.linalg.cholesky(covariance[own, own]), order.missed * shift])
    shown = reducer.total(np.bincount(positions - 1, minlength=last))
    chances = np.exp(curve @ terms[own]).clip(min=_LEAST_CHANCE)
    confounding = order.unexplained * hidden_bias(chances, curve @ shift, _top_rate(data, label))
    return Propensity(
        chances=chances,
        errors=_main_errors(curve @ spread, shown),
        confounded=order.follows_from_features,
        confounding=confounding if confounding.any() else None,
        unexplained=order.unexplained,
    )


def _top_rate(data: RankingData, label: int) -> float:
    """How often the label is not zero at the first position."""
    values = data.labels.values[label, _positions(data) == 1]
    counts = np.array([np.sum(np.abs(values) > 0), np.sum(~np.isnan(values))])
    n_positive, n_known = data.reducer.total(counts)
    return float(n_positive / max(n_known, 1))


def _free_share(information: np.ndarray, controls: slice) -> float:
    """How much of the first term's variance within queries the controls leave."""
    shared = information[0, controls]
    explained = shared @ np.linalg.solve(information[controls, controls], shared)
    return float(1 - explained / information[0, 0])


def _main_errors(spread: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Of independent errors by position, the mixtures that are largest where rows were shown."""
    directions = np.linalg.eigh(spread.T * shown @ spread)[1]
    return np.asarray((spread @ directions[:, -_N_ERRORS:]).T)


def _telling_rows(data: RankingData, label: int, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    """Query after query, the known rows of a sample of those with a click, and their weights."""
    labels = data.labels
    queries = data.queries
    values = labels.values[label]
    clicks = np.bincount(queries.codes[np.abs(values) > 0], minlength=len(queries))
    telling = (clicks > 0) & (data.weights[:, label] > 0)
    turn = np.random.default_rng(1).random(len(queries)) * queries.sizes[telling].sum()
    telling &= turn < max(_SHARE * labels.n_rows, fewest)
    rows = queries.rows[(telling[queries.codes] & ~np.isnan(values))[queries.rows]]
    weights = data.weights[queries.codes[rows], label]
    return rows, weights * labels.widths[label, rows] if labels.widths.size else weights

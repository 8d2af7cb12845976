"""Poisson regression with a free level for each query, by Newton's method."""

from collections.abc import Callable

import numpy as np
import scipy.sparse

_MOST_STEPS = 30
_LONGEST_STEP = 1.0
_SETTLED = 0.25  # a step's length, in squared standard errors


def conditional_poisson(
    design: np.ndarray,
    clicked: np.ndarray,
    weights: np.ndarray,
    codes: np.ndarray,
    penalty: np.ndarray,
    total: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terms, their covariance and the information matrix. A query's rows must be adjacent.

    The covariance is the sandwich over queries, so it holds for clicks that are not independent.
    """
    weight, n_clicks, n_rows = total(np.array([weights[clicked].sum(), clicked.sum(), len(codes)]))
    observed = clicked * weights / (weight / n_clicks)
    is_first = np.diff(codes, prepend=-1) != 0
    starts = np.flatnonzero(is_first)
    query = is_first.cumsum() - 1
    totals = np.add.reduceat(observed, starts)

    def sums_by_query(factors: np.ndarray) -> np.ndarray:
        layout = (factors, np.arange(len(codes)), np.append(starts, len(codes)))
        return np.asarray(scipy.sparse.csr_array(layout) @ design)

    terms = np.zeros(design.shape[1])
    for _ in range(_MOST_STEPS):
        rates = weights * np.exp(design @ terms)
        expected = rates * (totals / np.add.reduceat(rates, starts))[query]
        sums = sums_by_query(expected)
        scaled = np.multiply(design, np.sqrt(expected)[:, np.newaxis], dtype=np.float32)
        information = total(scaled.T @ scaled - (sums.T / totals) @ sums) + penalty
        inverse = np.linalg.inv(information)
        gradient = total((observed - expected) @ design) - penalty @ terms
        step = inverse @ gradient
        length = np.sqrt(total((design @ step).var() * len(codes)) / n_rows)
        terms += step / max(1, length / _LONGEST_STEP)
        if step @ gradient < _SETTLED:
            break
    scores = sums_by_query(observed - expected)
    return terms, inverse @ (total(scores.T @ scores) + penalty) @ inverse, information

"""Losses on single rows, whose minimum is an expected value. Each gives gradients and Hessians."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit

Derivatives = tuple[np.ndarray, np.ndarray]


def dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`one @ other` without BLAS, whose threads would go on spinning beside LightGBM's."""
    return np.asarray(np.einsum("i,i", one, other))


class QueryLevels:
    """Takes each query's weighted mean out of a value a row. A ranking ignores that level."""

    def __init__(self, codes: np.ndarray, weights: np.ndarray) -> None:
        self._codes = codes
        totals = np.bincount(codes, weights)
        shares = weights / np.where(totals > 0, totals, 1)[codes]
        self._averaging = csr_array((shares, (codes, np.arange(len(codes)))))

    def centred(self, values: np.ndarray) -> np.ndarray:
        levels = (self._averaging @ values).take(self._codes)
        return np.subtract(values, levels, out=levels)


@dataclass(frozen=True, eq=False)
class SquaredError:
    """Least squares, with a free level for each query if there are `levels`."""

    targets: np.ndarray
    weights: np.ndarray
    levels: QueryLevels | None

    def __call__(self, scores: np.ndarray) -> Derivatives:
        errors = scores - self.targets
        if self.levels:
            errors = self.levels.centred(errors)
        errors *= self.weights
        return errors, self.weights


@dataclass(frozen=True, eq=False)
class Logistic:
    """The log odds that an event happens to a row that is seen."""

    happened: np.ndarray
    weights: np.ndarray
    seen: np.ndarray | None  # each row's chance of being seen, if that is not 1
    levels = None

    def __call__(self, scores: np.ndarray) -> Derivatives:
        chance = expit(scores)
        if self.seen is None:
            return self.weights * (chance - self.happened), self.weights * chance * (1 - chance)
        observed = self.seen * chance
        factor = self.weights * (1 - chance) / np.maximum(1 - observed, 1e-9)
        return factor * (observed - self.happened), factor * observed * (1 - chance)


@dataclass(frozen=True, eq=False)
class Gamma:
    """The logarithm of a positive amount's mean. Errors are relative, so no amount dominates."""

    amounts: np.ndarray
    weights: np.ndarray
    levels = None

    def __call__(self, scores: np.ndarray) -> Derivatives:
        ratio = self.amounts * np.exp(-scores)
        return self.weights * (1 - ratio), self.weights * np.ones(len(ratio))


Loss = SquaredError | Logistic | Gamma  # of one score a row

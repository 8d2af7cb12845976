"""Weighted Chebyshev with multiple-gradient descent (Momma, Dong and Liu, 2022)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skmlltr._training.rules import RoundState, Rule
from skmlltr._training.solver import Subproblem, gram_factor
from skmlltr.estimators._docs import documented
from skmlltr.estimators._preference import RayRanker

# The authors keep u within [0.1, 10], but the gradient term holds the costs off the ray in
# proportion to u: by up to 9% at 0.1. Found by trial on the data sets of docs/methods.md.
_LEAST_U = 0.01
_MOST_U = 0.03
_FLOOR = 1e-6  # the authors' least share of a label, and their least u that counts
_FIXED_ROUNDS = 2  # the authors adapt u from the third round
_LONGEST_BLEND = 1e4  # any large cap keeps the search for u finite where a gradient is zero


class WCMGDARule:
    """Maximises the weighted cost of a blend, less u times the length of its gradient.

    Small u is weighted Chebyshev and large u is MGDA. A failed solve keeps the previous blend,
    or the previous u.
    """

    def __init__(self, preference: np.ndarray, origin: np.ndarray, untrained: np.ndarray) -> None:
        import cvxpy as cp

        size = len(preference)
        self.scale = preference / np.linalg.norm(preference * untrained)
        self.origin = origin
        self.beta = np.full(size, 1 / size)
        self.u = _LEAST_U
        self.level = np.inf  # the maximum, which u is to keep from rising
        self.first_trace = 0.0

        beta = cp.Variable(size, nonneg=True)
        gap = cp.Parameter(size, name="gaps") @ beta
        length = cp.norm(cp.Parameter((size, size), name="factor") @ beta)
        on_simplex = [beta >= _FLOOR, cp.sum(beta) == 1]
        self._blend = Subproblem(cp.Problem(cp.Maximize(gap - length), on_simplex), beta)
        # The largest gap per unit of length.
        unit_length = [length <= 1, cp.sum(beta) <= _LONGEST_BLEND]
        self._steepest = Subproblem(cp.Problem(cp.Maximize(gap), unit_length), beta)

    @property
    def n_fallbacks(self) -> int:
        return self._blend.failures + self._steepest.failures

    def __call__(self, state: RoundState) -> np.ndarray:
        gaps = self.scale * (state.costs - self.origin)
        gram = state.gram * np.outer(self.scale, self.scale)
        self.first_trace = self.first_trace or gram.trace()
        factor = gram_factor(gram / (self.first_trace or 1))

        keeps_level = state.round >= _FIXED_ROUNDS and self._adapt_u(gaps - self.level, factor)
        beta = self._blend.solve(gaps=gaps, factor=self.u * factor)
        if beta is not None:
            self.beta = beta.clip(min=_FLOOR)
        if not keeps_level:
            self.level = self.beta @ gaps - self.u * np.linalg.norm(factor @ self.beta)
        return self.scale * self.beta

    def _adapt_u(self, excess: np.ndarray, factor: np.ndarray) -> bool:
        """Take the least u that holds the optimum down to its level. False if any u does."""
        if excess.max() <= 0:
            return False
        if excess @ self.beta > _MOST_U * np.linalg.norm(factor @ self.beta) + _FLOOR:
            self.u = _MOST_U  # the last blend alone needs more, which spares a solve
            return True
        beta = self._steepest.solve(gaps=excess, factor=factor)
        if beta is None:
            return True
        least = float(excess @ beta)
        if least < _FLOOR:
            return False
        self.u = min(max(least, _LEAST_U), _MOST_U)
        return True


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class WCMGDARanker(RayRanker):
    """Weighted Chebyshev with MGDA: follows the ray along directions that lower every cost.

    It ends where `preference * (cost - reference cost)` is the same for all labels. Without
    `reference_scores`, the reference costs are zero.

    Parameters
    ----------
    {preference}
    {smoothing}
    {shared}

    Attributes
    ----------
    {preference_}
    {fitted}
    """

    _takes_reference: ClassVar[bool] = True

    def _rule(self, preference: np.ndarray, origin: np.ndarray, untrained: np.ndarray) -> Rule:
        return WCMGDARule(preference, origin, untrained)

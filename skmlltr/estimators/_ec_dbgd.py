"""Epsilon-constraint by dynamic barrier gradient descent (Gong, Liu and Liu, 2021)."""

from dataclasses import dataclass

import numpy as np

from skmlltr._training.rules import RoundState, Rule
from skmlltr._training.solver import Subproblem, gram_factor
from skmlltr.estimators._constrained import AIM, TINY, ConstrainedRanker
from skmlltr.estimators._docs import documented

# The paper's alpha and beta, which are equal here. A tight bound needs a hundred times the primary
# label's weight within a few percent of it. On simulated shops, 1,000 to 10,000 do equally well.
_BARRIER = 3000.0
# Near the front the bounded gradients are opposed, and the exact dual cancels them against each
# other. At 0.001, long fits on Expedia stall at twice a bound. From 0.1 to 1 they meet it.
_RIDGE = 1.0


class ECDBGDRule:
    """The direction nearest the primary gradient that lowers each bounded cost at a barrier's rate.

    The barrier is min(alpha (cost - bound), beta |gradient|^2): positive above the bound, and
    negative below, where the cost may rise. To free it of units, gradients have unit length and
    the excess is a share of the bound. A failed solve keeps the previous weights.
    """

    def __init__(self, bounds: np.ndarray) -> None:
        import cvxpy as cp

        self.bounded = ~np.isnan(bounds)
        self.aims = AIM * bounds[self.bounded]
        self.weights = np.ones(len(bounds))
        size = len(bounds) - 1
        multipliers = cp.Variable(size, nonneg=True)
        length = cp.sum_squares(cp.Parameter((size, size), name="factor") @ multipliers)
        dual = length / 2 - cp.Parameter(size, name="shortfall") @ multipliers
        self._dual = Subproblem(cp.Problem(cp.Minimize(dual)), multipliers)

    @property
    def n_fallbacks(self) -> int:
        return self._dual.failures

    def __call__(self, state: RoundState) -> np.ndarray:
        bounded = self.bounded
        lengths = np.sqrt(state.gram.diagonal())
        lengths[lengths == 0] = lengths.max() or 1
        cosines = (state.gram / np.outer(lengths, lengths))[bounded]
        excess = (state.costs[bounded] - self.aims) / (self.aims + TINY)
        barrier = _BARRIER * np.minimum(excess, 1)
        shortfall = barrier - cosines[:, ~bounded].ravel()
        if shortfall.max() <= 0:  # the primary gradient does enough by itself
            self.weights[bounded] = 0
            return self.weights.copy()

        unit = max(shortfall.max(), 1)
        factor = gram_factor(cosines[:, bounded] + _RIDGE * np.eye(len(barrier)))
        solved = self._dual.solve(factor=factor, shortfall=shortfall / unit)
        if solved is not None:
            self.weights[bounded] = solved.clip(min=0) * unit * lengths[~bounded] / lengths[bounded]
        return self.weights.copy()


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class ECDBGDRanker(ConstrainedRanker):
    """Minimises one label's cost under bounds on the others, with a dynamic barrier.

    Parameters
    ----------
    {bounds}
    {smoothing}
    {shared}

    Attributes
    ----------
    {constraints_}
    {fitted}
    """

    smoothing: float = 0.9

    def _rule(self, bounds: np.ndarray, n_rounds: int) -> Rule:
        return ECDBGDRule(bounds)

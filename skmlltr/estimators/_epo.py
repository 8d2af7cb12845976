"""Exact Pareto optimal search (Mahapatra and Rajan, 2020 and 2021)."""

from dataclasses import dataclass

import numpy as np

from skmlltr._training.rules import RoundState, Rule
from skmlltr._training.solver import Subproblem
from skmlltr.estimators._docs import documented
from skmlltr.estimators._preference import RayRanker

# The sine of the angle to the ray below which the rule descends. The authors' 0.03 leaves simulated
# shops 6% off the ray (median), and this leaves them 0.2% off.
_ON_RAY = 3e-4
# Near the front, gradients are opposed, and an exact fit cancels them against each other. Long fits
# on Expedia end up to 11% off their rays without a ridge, and 0.1% off with one of 0.01 to 0.3.
_RIDGE = 0.01


class EPORule:
    """Finds the blend of gradients that moves the weighted costs most nearly in a wanted direction.

    Off the ray, that direction is towards the ray. On the ray, it is down the ray. A failed solve
    keeps the previous blend. docs/methods.md lists the departures from the authors' programme.
    """

    def __init__(self, preference: np.ndarray) -> None:
        import cvxpy as cp

        size = len(preference)
        self.preference = preference
        self.beta = np.ones(size)
        beta = cp.Variable(size, nonneg=True)
        effect = cp.Parameter((size, size), name="effects") @ beta
        miss = cp.sum_squares(effect - cp.Parameter(size, name="wanted"))
        ridge = _RIDGE * cp.sum_squares(beta)
        self._nearest = Subproblem(cp.Problem(cp.Minimize(miss + ridge)), beta)

    @property
    def n_fallbacks(self) -> int:
        return self._nearest.failures

    def __call__(self, state: RoundState) -> np.ndarray:
        weighted = self.preference * state.costs
        off_ray = weighted - weighted.mean()
        balancing = np.linalg.norm(off_ray) > _ON_RAY * np.linalg.norm(weighted)
        wanted = off_ray if balancing else np.ones(len(weighted))
        effects = state.gram * np.outer(self.preference, self.preference)
        if (wanted @ effects).max() <= 0:  # no gradient helps, so the best blend is empty
            return (weighted == weighted.max()).astype(np.float64)

        lengths = np.linalg.norm(effects, axis=0)  # so that the ridge is free of units
        lengths[lengths == 0] = np.inf
        beta = self._nearest.solve(effects=effects / lengths, wanted=wanted / np.abs(wanted).max())
        if beta is not None and beta.max() > 0:
            self.beta = beta.clip(min=0) / lengths
        return self.preference * self.beta


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class EPORanker(RayRanker):
    """Exact Pareto optimal search: steers the costs onto the preference's ray, then down it.

    It ends where `preference * cost` is the same for all labels.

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

    def _rule(self, preference: np.ndarray, origin: np.ndarray, untrained: np.ndarray) -> Rule:
        return EPORule(preference)

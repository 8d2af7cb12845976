"""Epsilon-constraint by an augmented Lagrangian (Momma et al., 2020)."""

from dataclasses import dataclass

import numpy as np

from skmlltr._training.rules import RoundState, Rule
from skmlltr.estimators._constrained import AIM, TINY, ConstrainedRanker
from skmlltr.estimators._docs import documented

# No paper gives these. They were found by trial on the data sets of docs/methods.md.
_FIRST_MULTIPLIER = 30.0  # tight bounds are met only if the primary label yields from the start
_LEAST_MULTIPLIER = 0.03  # a bound that was slack for long can press again within a dozen rounds
_MOST_PRESSURE = 300.0
_SLACK = 0.01  # a bound that presses less than this gets no weight, and so costs nothing
_RATE = 0.15  # at which a multiplier's logarithm changes
_LONGEST_STEP = 0.3  # of that logarithm, in one round
_TREND_RATE = 0.3  # a cost's trend is the mean of about its last three changes
_LEAD = 3  # rounds: the power acts on where the costs will be, which damps their swings
_SHARE_OF_LAG = 0.5  # of the smoothing's delay, by which the power looks further ahead
_LOOK_AHEAD = 20  # the most rounds that a multiplier looks ahead
_SHARE_AHEAD = 1 / 3  # and the most as a share of the rounds left, since trends flatten
_EXPONENT_RANGE = (1.0, 20.0)  # at 20, a cost 3.5% higher presses twice as hard
_SWING = 0.04  # a violated cost that one tree raises by this share shows too steep an exponent
_CUT = 0.7  # the exponent is quick to fall
_RECOVERY = 1.005  # and slow to recover, or the swings come back
_SETTLING_ROUNDS = 10  # a sparse label's cost first rises, whatever the weights


class ECALRule:
    """Weighs each bounded label by its pressure: a multiplier times (cost / bound) ** exponent.

    The power does the early work, when every bound is far off. A multiplier follows where its
    cost is heading, so that it does not grow too large on the way. The exponent falls when the
    costs swing from round to round.
    """

    def __init__(self, bounds: np.ndarray, n_rounds: int, smoothing: float) -> None:
        self.bounded = ~np.isnan(bounds)
        self.n_rounds = n_rounds
        self.aims = AIM * bounds[self.bounded] + TINY
        self.lag = min(_LEAD + _SHARE_OF_LAG * smoothing / (1 - smoothing), _LOOK_AHEAD)
        self.multipliers = np.full(len(self.aims), _FIRST_MULTIPLIER)
        self.excess = np.zeros(len(self.aims))  # the logarithm of each cost over its aim
        self.trend = np.zeros(len(self.aims))
        self.exponent = max(_EXPONENT_RANGE)

    def __call__(self, state: RoundState) -> np.ndarray:
        self._observe(state.round, np.log((state.costs[self.bounded] + TINY) / self.aims))
        log_power = self.exponent * (self.excess + self.lag * self.trend)
        log_pressure = np.log(self.multipliers) + log_power
        overflow = max(log_pressure.max() - np.log(_MOST_PRESSURE), 0)
        if not overflow:
            ahead = min(_SHARE_AHEAD * (self.n_rounds - state.round), _LOOK_AHEAD)
            step = _RATE * self.exponent * (self.excess + ahead * self.trend)
            self.multipliers *= np.exp(step.clip(-_LONGEST_STEP, _LONGEST_STEP))
            self.multipliers = self.multipliers.clip(_LEAST_MULTIPLIER, _MOST_PRESSURE)
        weights = np.ones(len(state.costs))
        weights[self.bounded] = (np.exp(log_pressure - overflow) - _SLACK).clip(min=0)
        return weights

    def _observe(self, round: int, excess: np.ndarray) -> None:
        change = excess - self.excess
        self.excess = excess
        if round > 0:
            self.trend = self.trend + _TREND_RATE * (change - self.trend)
        swung = round >= _SETTLING_ROUNDS and ((change > _SWING) & (excess > 0)).any()
        self.exponent = np.clip(self.exponent * (_CUT if swung else _RECOVERY), *_EXPONENT_RANGE)


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class ECALRanker(ConstrainedRanker):
    """Minimises one label's cost under bounds on the others, with Lagrange multipliers.

    The published penalty is quadratic, and its multipliers grow too large in the early rounds,
    when every bound is far off. This one is exponential.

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

    smoothing: float = 0.0

    def _rule(self, bounds: np.ndarray, n_rounds: int) -> Rule:
        return ECALRule(bounds, n_rounds, self.smoothing)

"""Every interval and every test. The report's script is tested against this module."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtr, ndtri, stdtrit

from skmlltr._data.groups import BATCHES, Groups
from skmlltr._data.reducer import LOCAL, Reducer

MIN_GROUPS = 10  # fewer say too little about the spread for any bound
HOPELESS = -4.0  # standard errors: such a candidate leads in under one draw in a million
CLEAR_FAILURE = -2.0  # Hansen's (2005) threshold, sqrt(2 log log n), at about 1,600 queries
HIGHEST_SIMULATED = 0.99  # beyond this level, fewer than 40 draws would decide
WINDOWS = 2048  # with their negatives, they put a level of 0.9 within about 0.005
# Each window of this series is one random draw, which keeps it small enough for a web page.
_N_NORMALS = WINDOWS + 2 * BATCHES - 1
NORMALS = ndtri((np.random.RandomState(0).permutation(_N_NORMALS) + 0.5) / _N_NORMALS)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Weighted means over the same queries, and how far each may be from the truth."""

    mean: np.ndarray
    errors: np.ndarray  # means x groups: each group's part in the error
    n_groups: float  # Kish's effective number, which is lower where some groups weigh much
    shifts: np.ndarray = field(default_factory=lambda: np.zeros(0))  # further standard errors
    unseen_loss: float = 0.0  # the error of one more group, which loses a usual amount
    bias: np.ndarray | float = 0.0  # by how much a mean may be too high, however long the log

    @classmethod
    def of(cls, sums: np.ndarray, weights: np.ndarray, n_first: int) -> Self:
        """From each group's weighted sum and weight, by the jackknife.

        The first `n_first` groups hold every query once. Any others group the queries in a second
        way, and their variance is added.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            total = weights[:n_first].sum()
            mean = sums[..., :n_first].sum(axis=-1) / total
            n_groups = np.nan_to_num(total**2 / np.square(weights).sum())
            left_out = (sums - mean[..., np.newaxis] * weights) / (total - weights)
            errors = left_out * np.sqrt(1 - 1 / n_groups)
        return cls(mean, np.nan_to_num(errors, posinf=0, neginf=0), float(n_groups))

    @classmethod
    def over(
        cls, values: np.ndarray, weights: np.ndarray, groups: Groups, reducer: Reducer = LOCAL
    ) -> Self:
        """From a value and a weight a query. A value of NaN is skipped."""
        weights = np.where(np.isnan(values), 0, weights)
        sums = groups.sums(np.column_stack([np.nan_to_num(values) * weights, weights]))
        value_sums, weight_sums = reducer.total(sums).T
        return cls.of(value_sums, weight_sums, groups.n_first)

    @property
    def standard_error(self) -> np.ndarray:
        """NaN with fewer than two groups."""
        variance = self._moment(2) + np.square(self.shifts).sum(axis=-1)
        return np.sqrt(variance) if self.n_groups > 1 else np.full_like(variance, np.nan)

    def interval(self, confidence: float) -> tuple[np.ndarray, np.ndarray]:
        """Student's two-sided interval, which describes a mean and certifies nothing."""
        margin = stdtrit(self.n_groups - 1, (1 + confidence) / 2) * self.standard_error
        return self.mean - margin, self.mean + margin

    def margin(self, level: np.ndarray | float | None) -> np.ndarray:
        """How far below each mean its one-sided bound lies. A level of None trusts the mean."""
        if level is None:
            return np.zeros_like(self.mean)
        if self.n_groups < MIN_GROUPS:
            return np.full_like(self.mean, np.inf)
        standard_error = self.standard_error
        with np.errstate(divide="ignore", invalid="ignore"):
            skew = np.nan_to_num(self._moment(3) / standard_error**3)
            # Satterthwaite's count of the groups that the losses rest on. It is low where the
            # rankings differ on few queries, however many there are.
            tail = np.square(np.square(np.minimum(self.errors, 0))).sum(axis=-1)
            freedom = np.fmin(2 * standard_error**4 / tail, self.n_groups - 1)
        # A sample that missed the rare large losses looks both better and steadier than the
        # truth. The Cornish-Fisher term for skewness makes up for it, doubled because such a
        # sample also understates the skewness.
        widening = 2 * np.maximum(-skew, 0) * (2 * ndtri(level) ** 2 + 1) / 6
        return (stdtrit(freedom, level) + widening) * standard_error + self.bias

    def _moment(self, power: int) -> np.ndarray:
        return np.asarray((self.errors**power).sum(axis=-1) + (-self.unseen_loss) ** power)


@dataclass(frozen=True, eq=False)
class Slack:
    """How far each candidate is on the right side of one limit."""

    estimate: Estimate
    exact: np.ndarray  # the mask of the candidates that are the limit's own reference
    rounding: float  # a mean that is on its limit meets it, however the sum was rounded
    knowable: bool = True  # False where the log cannot tell position from relevance
    bias_cause: str = ""  # of the estimate's bias, and what would remove it

    def reversed(self) -> Self:
        """How far each candidate is on the wrong side."""
        estimate = self.estimate
        opposite = replace(estimate, mean=-estimate.mean, errors=-estimate.errors, bias=0.0)
        return replace(self, estimate=opposite, rounding=-self.rounding)

    def margin(self, level: np.ndarray | float | None) -> np.ndarray:
        margin = self.estimate.margin(level) if self.knowable else np.inf
        return np.where(self.exact, 0, margin)

    def spare(self, level: np.ndarray | float | None) -> np.ndarray:
        """What is left of the slack after the margin. The limit holds where it is 0 or more."""
        return self.estimate.mean + self.rounding - self.margin(level)

    @property
    def evidence(self) -> np.ndarray:
        """The slack in standard errors."""
        surplus = self.estimate.mean + self.rounding - self.estimate.bias
        error = np.where(self.exact, 0, np.nan_to_num(self.estimate.standard_error))
        certain = np.where(surplus >= 0, np.inf, -np.inf)
        return np.divide(surplus, error, out=certain, where=error > 0)


def holds(slacks: Sequence[Slack], level: np.ndarray | float | None) -> np.ndarray:
    """The mask of the candidates that meet every limit.

    Several limits need no correction: a false claim that all hold takes a false pass of one that
    does not, and that is no likelier than for this limit alone.
    """
    return np.all([slack.spare(level) >= 0 for slack in slacks], axis=0)


def fixed_sequence(slacks: Sequence[Slack], level: float) -> np.ndarray:
    """The mask of the candidates that pass when they are tested in order until one fails.

    The order must owe nothing to these queries. A false pass then needs one of the first
    candidate that truly misses a limit, so the number of candidates needs no correction.
    """
    return np.logical_and.accumulate(holds(slacks, level))


def step_down(slacks: Sequence[Slack], level: float) -> float:
    """The level at which to test each candidate, so that any false pass has a risk of 1 - `level`.

    This is the stepwise test of Hsu, Hsu and Kuan (2010) on each candidate's weakest limit.
    Candidates that err together count as one, and those that pass or clearly fail do not count.
    """
    by_limit = np.array([slack.evidence for slack in slacks])
    weakest = by_limit.round(9).argmin(axis=0)
    evidence = by_limit.min(axis=0)
    errors = np.array([slacks[at].estimate.errors[one] for one, at in enumerate(weakest)])
    draws = _draws(errors) + np.where(evidence < CLEAR_FAILURE, evidence, 0)
    rivals = (evidence > HOPELESS) & (evidence < np.inf)
    while True:
        corrected = _corrected(draws[:, rivals], level)
        passed = rivals & holds(slacks, corrected)
        if not passed.any():
            return corrected
        rivals &= ~passed


def simultaneous(errors: np.ndarray, level: float) -> float:
    """The level at which to bound each of some means, so that all bounds hold at `level`."""
    return _corrected(_draws(errors), level)


def _draws(errors: np.ndarray) -> np.ndarray:
    """Standard normal draws x candidates, which correlate as these errors by batch do."""
    lengths = np.linalg.norm(errors, axis=1)
    windows = sliding_window_view(NORMALS, errors.shape[1])[:WINDOWS]
    draws = windows @ errors.T / np.where(lengths > 0, lengths, 1)
    return np.vstack([draws, -draws])


def _corrected(draws: np.ndarray, level: float) -> float:
    """From the largest value of each draw. It is never above Bonferroni's level."""
    n_draws, count = draws.shape
    bonferroni = 1 - (1 - level) / max(count, 1)
    if count < 2 or level > HIGHEST_SIMULATED:
        return bonferroni
    critical = np.sort(draws.max(axis=1))[int(level * n_draws)]
    return min(max(float(ndtr(critical)), level), bonferroni)


def ab_test_size(sides: Estimate, n_units: int) -> int | None:
    """The units a side that tell two means apart at the 5% level, with 80% power.

    A unit is a user or a query. It sees only one ranking, so the means' errors are not paired.
    """
    difference = float(sides.mean[1] - sides.mean[0])
    variance = float(np.square(sides.errors[:, :BATCHES]).sum()) * n_units
    if not (abs(difference) > 0 and variance > 0):
        return None
    return int(np.ceil((ndtri(0.975) + ndtri(0.8)) ** 2 * variance / difference**2))

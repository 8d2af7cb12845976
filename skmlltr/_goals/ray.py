"""A preference as the ratio in which the costs should end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from skmlltr._data.per_label import PerLabel, is_balanced
from skmlltr._goals.criterion import Record, Stopping
from skmlltr._goals.weights import Weights
from skmlltr._measures.objective import Objective
from skmlltr._support.errors import warn_convergence

_TINY = 1e-12
# Ray errors at which a fit is on its ray, is near enough for landing to get there, or has missed.
_REACHED = 0.003  # a third of the median ray error of MO-LightGBM's best method
_NEAR = 0.05  # about the widest that smoothed weights jitter
_MISSED = 0.1
_GAP_WEIGHT = 2.0  # at 1 or less, landing leaves some fits on MSLR 1% off their rays
# A label that few queries have is learnt by heart, so its cost falls even at almost no weight.
# Balancing the costs would then neglect it, so a balanced preference gives it a fixed weight.
_SCARCE = 1 / 3  # of the queries of the label that has most


@dataclass(frozen=True)
class Ray:
    """Equal weighted costs, measured from `origin`, on the labels with a preference."""

    preference: np.ndarray
    origin: np.ndarray

    def weighted(self, costs: np.ndarray) -> np.ndarray:
        return (self.preference * (costs - self.origin))[self.preference > 0]

    def error(self, costs: np.ndarray) -> float:
        least = (self.preference * costs)[self.preference > 0].min()
        return float(np.ptp(self.weighted(costs)) / max(least, _TINY))

    def reached(self, costs: np.ndarray) -> bool:
        return self.error(costs) <= _REACHED

    def penalty(self, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The largest weighted cost, plus a multiple of its gap to the least.
        scale = max((self.preference * near).max(), _TINY)
        rows = np.diag(self.preference / scale)[self.preference > 0]
        by_pair = (1 + _GAP_WEIGHT) * rows[:, np.newaxis] - _GAP_WEIGHT * rows
        slopes = by_pair.reshape(-1, len(near))
        return slopes, -slopes @ self.origin


class OnRay(Weights):
    target: Ray

    def __init__(
        self,
        preference: str | PerLabel,
        origin: np.ndarray | None,
        objective: Objective,
        stopping: Stopping,
    ) -> None:
        super().__init__(preference, objective, stopping)
        known = objective.data.reducer.total(np.count_nonzero(objective.data.weights, axis=0))
        fixed = is_balanced(preference) & (known < _SCARCE * known.max())
        self.steered = self.trained & ~fixed
        aim = self.preference * self.steered
        self.target = Ray(aim, 0 * aim if origin is None else origin)

    def honours(self, costs: np.ndarray) -> bool:
        return self.target.error(costs) <= _NEAR

    def retreat(self, records: Sequence[Record]) -> int:
        # The first few trees can cross even an unreachable ray. Such a model is kept only if it
        # beats the last one on some label.
        length = super().retreat(records)
        if length == len(records) - 1 or self.validation is None:
            return length
        held_out = np.array([records[length].held_out, records[-1].held_out])
        earlier, last = self.validation.unit_free(held_out)
        return length if (earlier > last)[self.trained].any() else len(records) - 1

    def outcome(self, record: Record) -> dict[str, object]:
        error = self.target.error(record.cost)
        if error > _MISSED:
            names = compress(self.names, self.steered)
            reached = ", ".join(map("{}: {:.4g}".format, names, self.target.weighted(record.cost)))
            warn_convergence(
                f"The fit ended {error:.0%} off the preference's ray. It asked for equal weighted "
                f"costs, and reached {reached}. The ray may be unreachable, or need more trees or "
                "smoothing. This is the nearest model."
            )
        return super().outcome(record)

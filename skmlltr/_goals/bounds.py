"""The lowest cost on one label, under bounds on the others' costs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skmlltr._goals.criterion import Criterion, Record, Stopping
from skmlltr._support.errors import InfeasibleError, warn_convergence

_TINY = 1e-12


@dataclass(frozen=True)
class Bounds:
    """Upper bounds, which are NaN for the labels without one."""

    primary: int
    bounds: np.ndarray

    def excess(self, costs: np.ndarray) -> float:
        """The largest share by which a cost is above its bound, or 0."""
        over = (costs - self.bounds) / np.maximum(self.bounds, _TINY)
        return float(np.nanmax(over, initial=0))

    def reached(self, costs: np.ndarray) -> bool:
        return self.excess(costs) == 0

    def penalty(self, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The primary cost, plus a hundred times any excess over 99.9% of a bound.
        units = np.eye(len(near))
        bounded = ~np.isnan(self.bounds)
        primary = units[self.primary] / max(near[self.primary], _TINY)
        shares = units[bounded] / np.maximum(self.bounds[bounded], _TINY)[:, np.newaxis]
        slopes = np.vstack([primary, primary + 100 * shares])
        return slopes, np.append(0, np.full(len(shares), -99.9))


class WithinBounds(Criterion):
    target: Bounds

    def __init__(
        self, target: Bounds, names: Sequence[str], on_infeasible: str, stopping: Stopping
    ) -> None:
        super().__init__(np.eye(len(names))[target.primary], stopping)
        self.target = target
        self.names = names
        self.on_infeasible = on_infeasible
        self.trained = self.scored | ~np.isnan(target.bounds)

    def honours(self, costs: np.ndarray) -> bool:
        return self.target.reached(costs)

    def retreat(self, records: Sequence[Record]) -> int:
        """The best round within the bounds or, if there is none, the nearest."""

        def rank(length: int) -> tuple[float, float]:
            cost = records[length].cost
            merit = records[length].merit
            return self.target.excess(cost), -merit if patient else cost[self.target.primary]

        patient = self.stopping.patience is not None
        return min(range(self.stopping.fewest_trees, len(records)), key=rank, default=0)

    def outcome(self, record: Record) -> dict[str, object]:
        constraints = {
            name: {"asked": float(bound), "reached": float(cost), "met": bool(cost <= bound)}
            for name, bound, cost in zip(self.names, self.target.bounds, record.cost, strict=True)
            if not np.isnan(bound)
        }
        missed = "; ".join(
            f"{name!r} asked for a cost of at most {c['asked']:.5g} and reached {c['reached']:.5g}"
            for name, c in constraints.items()
            if not c["met"]
        )
        if missed:
            message = f"A bound was missed: {missed}. Loosen it, or use more or larger trees."
            if self.on_infeasible == "raise":
                raise InfeasibleError(message)
            warn_convergence(f"{message} This is the nearest model, with feasible_ = False.")
        return {"feasible_": not missed, "constraints_": constraints}

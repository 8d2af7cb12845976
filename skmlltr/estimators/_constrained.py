"""Rankers whose trade-off is a primary label and bounds on the others' costs."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from skmlltr._data.per_label import Label, PerLabel, label_position, numbers_per_label
from skmlltr._goals.bounds import Bounds, WithinBounds
from skmlltr._support.wording import spelled
from skmlltr._training.job import Job
from skmlltr._training.rules import Rule, only_label
from skmlltr._training.tuning import tuned
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._state import Fitted

# The share of a bound that rules aim at, so that a cost's jitter from tree to tree stays inside it.
# Found by trial on the data sets of docs/methods.md.
AIM = 0.995
TINY = 1e-12  # costs and bounds can be zero


@dataclass(kw_only=True, eq=False, repr=False)
class ConstrainedRanker(BaseRanker):
    primary: Label | None = None
    bounds: PerLabel | None = None
    relative: bool = False
    on_infeasible: str = "warn"

    _takes_reference: ClassVar[bool] = True

    @abstractmethod
    def _rule(self, bounds: np.ndarray, n_rounds: int) -> Rule:
        """A new rule, over the trained labels only. The primary label's bound is NaN."""

    def _train(self, job: Job) -> Fitted:
        criterion = WithinBounds(
            self._target(job), job.label_names, self.on_infeasible, job.stopping
        )
        job = tuned(job, criterion.trained)
        bounds = criterion.target.bounds[criterion.trained]
        rule = self._rule(bounds, job.n_rounds) if len(bounds) > 1 else only_label
        return self._trained(job, criterion, rule)

    def _target(self, job: Job) -> Bounds:
        names = job.label_names
        bounds = numbers_per_label(self.bounds, names, "bounds")
        if len(names) > 1 and (self.primary is None or np.isnan(bounds).all()):
            raise ValueError(
                f"With several labels, {type(self).__name__} needs primary and bounds, as in "
                f"primary={names[0]!r}, bounds={{{names[1]!r}: 2.5}}."
            )
        primary = label_position(0 if self.primary is None else self.primary, names, "primary")
        if not np.isnan(bounds[primary]):
            raise ValueError(
                f"{spelled('bounds')} has a value for {names[primary]!r}, the primary label."
            )
        if self.relative:
            reference = job.objective.reference_costs
            if reference is None:
                raise ValueError(f"relative=True needs {spelled('reference_scores')}.")
            bounds = bounds * reference
        return Bounds(primary, bounds)

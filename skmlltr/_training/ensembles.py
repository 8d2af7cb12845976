"""What the loop adds trees to."""

from collections.abc import Sequence
from typing import Protocol

import lightgbm
import numpy as np

from skmlltr._lightgbm.forest import Forest, scaled
from skmlltr._training.job import Job
from skmlltr._training.sampling import QuerySampler

DIVERGENCE = 3  # times its starting cost. A sparse label's rises too at first, but by less


class Ensemble(Protocol):
    scores: np.ndarray  # of the training rows, then of any validation rows

    def grow(self, alpha: np.ndarray, sampler: QuerySampler) -> bool:
        """Add a tree, if there is any split to make. The objective was last at `scores`."""

    def booster(self, factors: Sequence[float]) -> lightgbm.Booster:
        """One model, with as many of the new trees as there are factors to scale them by."""

    def diverged(self, alphas: np.ndarray, costs: np.ndarray) -> bool:
        """Whether the costs that were trained on grew several times over along this history."""


class OneModel:
    """Plain boosting, after the trees of any initial model."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._grower = job.new_grower()
        self._start = self._grower.scores() if job.initial is None else job.scores_of(job.initial)
        self.scores = self._start

    def grow(self, alpha: np.ndarray, sampler: QuerySampler) -> bool:
        gradient, hessian = self._job.objective.derivatives(sampler(alpha))
        grown = self._grower.grow(gradient, hessian, **self._job.parameters_for(alpha))
        if grown:
            self.scores = self._start + self._grower.scores()
        return grown

    def booster(self, factors: Sequence[float]) -> lightgbm.Booster:
        forest = self._grower.forest()
        earlier = [] if self._job.initial is None else Forest.of(self._job.initial).trees
        return forest.with_trees([*earlier, *map(scaled, forest.trees, factors)]).booster()

    def diverged(self, alphas: np.ndarray, costs: np.ndarray) -> bool:
        weights = alphas.sum(axis=0)
        start = np.maximum(costs[0], self._job.objective.untrained_costs)
        return bool(weights @ costs[-1] > DIVERGENCE * weights @ start)

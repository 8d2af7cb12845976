"""Rankers whose trade-off is a preference: as fixed weights, or as a ray to end on."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from skmlltr._data.per_label import PerLabel
from skmlltr._goals.ray import OnRay
from skmlltr._goals.weights import Weights
from skmlltr._training.job import Job
from skmlltr._training.rules import FixedWeights, PartlyFixed, Rule, only_label
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._state import Fitted


@dataclass(kw_only=True, eq=False, repr=False)
class WeightsRanker(BaseRanker):
    preference: str | PerLabel = "balanced"

    def _rule(self, preference: np.ndarray) -> Rule:
        return FixedWeights(preference)

    def _train(self, job: Job) -> Fitted:
        criterion = Weights(self.preference, job.objective, job.stopping)
        return self._trained(job, criterion, self._rule(criterion.preference[criterion.trained]))


@dataclass(kw_only=True, eq=False, repr=False)
class RayRanker(BaseRanker):
    preference: str | PerLabel = "balanced"
    smoothing: float = 0.9

    @abstractmethod
    def _rule(self, preference: np.ndarray, origin: np.ndarray, untrained: np.ndarray) -> Rule:
        """A new rule. The arguments hold only the labels that are switched on."""

    def _train(self, job: Job) -> Fitted:
        origin = job.objective.reference_costs if self._takes_reference else None
        criterion = OnRay(self.preference, origin, job.objective, job.stopping)
        steered = criterion.steered
        parts = (criterion.preference, criterion.target.origin, criterion.untrained)
        rule = self._rule(*(part[steered] for part in parts)) if steered.sum() > 1 else only_label
        if (steered != criterion.trained).any():
            rule = PartlyFixed(rule, steered, criterion.preference, criterion.untrained)
        return self._trained(job, criterion, rule)

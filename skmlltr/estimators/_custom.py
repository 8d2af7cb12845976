"""A ranker for the user's own rule."""

import copy
from dataclasses import dataclass

import numpy as np

from skmlltr._goals.criterion import Criterion
from skmlltr._training.job import Job
from skmlltr._training.rules import FixedWeights, Rule
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._docs import documented
from skmlltr.estimators._state import Fitted


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class CustomRuleRanker(BaseRanker):
    """LambdaMART under any first-order rule for the label weights.

    Parameters
    ----------
    rule : callable, default=None
        Takes a `RoundState` and returns one non-negative weight a label. Each fit works on a
        deep copy, so a callable object may keep state. None weighs all labels equally. `save`
        stores no code, so a loaded ranker needs its rule set again before it is refitted.
    {smoothing}
    {shared}

    Attributes
    ----------
    {fitted}
    """

    rule: Rule | None = None
    smoothing: float = 0.0

    def _train(self, job: Job) -> Fitted:
        equal = np.ones(len(job.label_names))
        rule = FixedWeights(equal) if self.rule is None else copy.deepcopy(self.rule)
        if not callable(rule):
            raise ValueError(f"rule must be a callable that takes a RoundState, got {rule!r}.")
        return self._trained(job, Criterion(equal, job.stopping), rule)

"""Linear scalarisation."""

from dataclasses import dataclass

import numpy as np

from skmlltr._candidates.distilling import distilled
from skmlltr._candidates.history import described
from skmlltr._candidates.value_model import (
    ValueModel,
    is_for_value_model,
    value_model,
    with_fine_prices,
)
from skmlltr._goals.weights import Weights
from skmlltr._training.job import Job
from skmlltr.estimators._docs import documented
from skmlltr.estimators._preference import WeightsRanker
from skmlltr.estimators._state import Fitted


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LSRanker(WeightsRanker):
    """Linear scalarisation: LambdaMART on a fixed weighted sum of the labels' costs.

    The preference weighs the gradients; it does not say where the costs end. With one label
    this is plain LambdaMART, unless that label is an amount that is mostly zero and `n_estimators`
    is "auto". The trees then follow the logarithm of its expected value, which ranks better.

    Parameters
    ----------
    {preference}
    {shared}

    Attributes
    ----------
    {preference_}
    {fitted}
    """

    def _train(self, job: Job) -> Fitted:
        weights = Weights(self.preference, job.objective, job.stopping)
        label, *others = np.flatnonzero(weights.trained).tolist()
        if others or not is_for_value_model(job, label):
            return super()._train(job)
        job = with_fine_prices(job, [label])
        logs = ValueModel(np.log(value_model(job, label).scores))
        trees, scores = distilled(job, logs, job.n_rounds, job.label_names[label])
        alphas = np.tile(weights.preference, (len(trees.trees), 1))
        fitted = described(job, trees.booster(), alphas, job.chosen, scores)
        return fitted | {"preference_": weights.preference, "_scored": weights.scored}

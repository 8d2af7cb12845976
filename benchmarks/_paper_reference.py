"""Where a fit from a reference starts its ray, and where it aims."""

import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import measures_of
from skmlltr.model_selection._sweep.trade_offs import between


def reference_costs(ranker, y, scores, qid):
    """The costs of the order of `scores`, which is all that `ranker` would take from them."""
    data = RankingData.read(y, qid, reference_scores=scores)
    measures = measures_of(data.labels, ranker.measure, None, ranker.k, ranker.gain)
    return Objective(data, measures, Loss(ranker.sigmoid, ranker.truncation_level)).reference_costs


def preference_from(reference, position, costs):
    """A ray from a reference that can be beaten, between the baselines' gains over it."""
    scale = np.ptp(np.vstack([costs, reference]), axis=0)
    gains = ((reference - costs) / scale).clip(min=0)
    # A baseline that gains nothing on its own label stands on that label's axis.
    ray = between(np.where(gains.diagonal()[:, None] > 0, gains, np.eye(len(costs))), position)
    preference = 1 / (ray.clip(min=0.05 * ray.max()) * scale)  # an axis is an infinite preference
    return preference / preference.sum()

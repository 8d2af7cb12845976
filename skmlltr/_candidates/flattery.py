"""A reference that was trained on the held-out queries looks worse than it is on some labels.

It has learnt by heart which rows were clicked, say, and so also shows more of those that bounced.
Any new model would then seem to have fewer bounces.
"""

from collections.abc import Callable

import numpy as np

from skmlltr._candidates.losses import QueryLevels, SquaredError
from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData
from skmlltr._kernels.jit import current_threads
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import DEFAULTS, FIXED
from skmlltr._measures.scoring import Figures, Scoring

# A model that saw the held-out queries beat its imitation there by 0.032 of NDCG, and the imitation
# kept 0.008 of that flattery. This is twice that share.
FLATTERY_KEPT = 0.5
_N_TREES = 70
_TREES = {"num_leaves": 48, "learning_rate": 0.2, "seed": 0}


def opposed_axes(data: RankingData, scoring: Scoring, scores: np.ndarray) -> np.ndarray:
    """The mask of the labels' own measures that these scores may have learnt to hurt.

    Such a label counts bad outcomes: it is minimised, or is high in most rows, as "not returned"
    is. Or else the scores do worse on it than a random order.
    """
    labels = data.labels
    is_minimised = np.array([axis.sign < 0 for axis in scoring.axes[: len(labels.names)]])
    is_high = labels.values > labels.ranges.mean(axis=1, keepdims=True)
    n_high, n_known = data.reducer.total(np.sum([is_high, ~np.isnan(labels.values)], axis=-1))
    own, tied = (scoring.unit_free(scoring(each)) for each in (scores, np.zeros(len(scores))))
    opposed = is_minimised | (2 * n_high > n_known) | (own < tied)
    return np.pad(opposed, (0, len(scoring.axes) - len(opposed)))


def reference_figures(
    data: RankingData,
    scoring: Scoring,
    scores: np.ndarray,
    read_features: Callable[[], Features] | None = None,
) -> Figures:
    """With the part of an opposed label's figures that may come from having seen the queries.

    `read_features` is for data that holds none.
    """
    figures = scoring.figures(scores)
    opposed = opposed_axes(data, scoring, scores)
    if not opposed.any():
        return figures
    features = read_features() if read_features else data.features
    if not features.schema.n_features:  # columns of scores alone, with nothing to learn from
        return figures
    excess = figures.values - scoring.per_query(_imitation(data, features, scores))
    return figures._replace(flattery=(1 + FLATTERY_KEPT) * excess * opposed)


def _imitation(data: RankingData, features: Features, scores: np.ndarray) -> np.ndarray:
    """For each half of the queries, the scores of trees that learnt the order from the other."""
    targets = data.queries.normal_scores(scores)
    is_odd = (data.fingerprints % 2 == 1)[data.queries.codes]
    parameters = DEFAULTS | FIXED | _TREES | {"num_threads": current_threads()}
    imitation = np.empty(len(scores))
    for half in (is_odd, ~is_odd):
        weights = 1.0 * (data.counted_queries[data.queries.codes] & ~half)
        loss = SquaredError(targets, weights, QueryLevels(data.queries.codes, weights))
        grower = data.reducer.grower(Grower)(features, parameters)
        for _ in range(_N_TREES):
            if not grower.grow(*np.array(loss(grower.scores()), dtype=np.float32)):
                break
        imitation[half] = grower.scores()[half]
    return np.where(np.isneginf(scores), scores, imitation)  # nor does it retrieve more rows

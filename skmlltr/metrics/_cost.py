"""The LambdaMART cost of any ranker's scores."""

import numpy as np
import scipy.optimize

from skmlltr._data.per_label import OneOrPerLabel, PerLabel
from skmlltr._data.positions import Biased
from skmlltr._data.tables import Table, row_values
from skmlltr._kernels.jit import threads
from skmlltr._measures.objective import Loss, Objective
from skmlltr._measures.reading import Minimize, measures_of
from skmlltr.metrics._ranking import judged_data, shaped_like


def lambdamart_cost(
    y_true: Table,
    y_score: Table,
    *,
    qid: Table,
    measure: OneOrPerLabel = "auto",
    k: int = 10,
    minimize: Minimize = None,
    missing_labels: OneOrPerLabel = "raise",
    gain: OneOrPerLabel = "linear",
    sigmoid: float = 1.0,
    truncation_level: int = 30,
    sample_weight: Table = None,
    position: Table = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> Table:
    """Each label's LambdaMART cost, averaged over all queries. Lower is better.

    The cost is the logistic loss of each pair of rows, weighted by the change in the measure from
    swapping them. It depends on the scale of the scores. Tied scores count as a random order
    would. The arguments mean what they do in `ranking_score` and in the rankers.

    Returns
    -------
    ndarray of shape (n_labels,), or float for 1-D `y_true`
    """
    data = judged_data(
        y_true, qid, sample_weight, missing_labels, position, position_biased, propensity
    )
    with threads(None):
        measures = measures_of(data.labels, measure, minimize, k, gain)
        objective = Objective(data, measures, Loss(sigmoid, truncation_level))
        costs = objective.evaluate(row_values(y_score, data.labels.n_rows, "y_score"))
    return shaped_like(y_true, costs)


def calibrate_scores(
    y_true: Table,
    y_score: Table,
    *,
    qid: Table,
    measure: OneOrPerLabel = "auto",
    k: int = 10,
    minimize: Minimize = None,
    missing_labels: OneOrPerLabel = "raise",
    gain: OneOrPerLabel = "linear",
    sigmoid: float = 1.0,
    truncation_level: int = 30,
    sample_weight: Table = None,
    position: Table = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> np.ndarray:
    """The same ranking, at the scale that costs least: any score as a LambdaMART margin.

    With several labels, the scale minimises the sum of their costs, each divided by its
    untrained cost. The arguments mean what they do in `lambdamart_cost`.

    Returns
    -------
    ndarray of shape (n_rows,)
        `y_score` times a positive number.
    """
    data = judged_data(
        y_true, qid, sample_weight, missing_labels, position, position_biased, propensity
    )
    scores = row_values(y_score, data.labels.n_rows, "y_score")
    rows = data.queries.rows
    same_query = np.diff(data.queries.codes[rows]) == 0
    gaps = np.abs(np.diff(scores[rows]))[same_query]
    if not gaps.any():
        return scores
    scores = scores / np.median(gaps[gaps > 0])
    with threads(None):
        measures = measures_of(data.labels, measure, minimize, k, gain)
        objective = Objective(data, measures, Loss(sigmoid, truncation_level))
        varies = objective.untrained_costs > 0
        if not varies.any():
            raise ValueError("Every label is constant within every query, so no scale is best.")

        def relative_cost(log_scale: float) -> float:
            costs = objective.evaluate(scores * np.exp(log_scale))
            return (costs[varies] / objective.untrained_costs[varies]).sum()

        # From a scale where even the widest gap is negligible, to one where a usual gap is huge.
        least, most = np.log([1e-3 / np.ptp(scores), 1e3]) - np.log(sigmoid)
        # Far below the best scale the cost is flat, so find the valley on a grid first.
        grid = np.linspace(least, most, 16)
        best = int(np.argmin([relative_cost(point) for point in grid]))
        valley = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
        found = scipy.optimize.minimize_scalar(relative_cost, bounds=valley, method="bounded")
    return scores * np.exp(found.x)

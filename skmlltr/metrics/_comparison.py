"""Comparing rankers query by query."""

from collections.abc import Hashable, Mapping

import pandas as pd

from skmlltr._data.per_label import OneOrPerLabel, PerLabel
from skmlltr._data.positions import Biased
from skmlltr._data.tables import Table, as_frame, row_values
from skmlltr._kernels.jit import threads
from skmlltr._measures.reading import Minimize, measures_of
from skmlltr._support.names import suggestion
from skmlltr._support.wording import spelled
from skmlltr.metrics._judge import Judge
from skmlltr.metrics._ranking import judged_data


def compare_rankers(
    y_true: Table,
    scores: Table,
    *,
    qid: Table,
    baseline: Hashable,
    user: Table = None,
    measure: OneOrPerLabel = "auto",
    k: int = 10,
    minimize: Minimize = None,
    missing_labels: OneOrPerLabel = "raise",
    gain: OneOrPerLabel = "linear",
    sample_weight: Table = None,
    confidence: float = 0.95,
    position: Table = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> pd.DataFrame:
    """Each ranker's measures against a baseline's, with paired intervals and p-values.

    Parameters
    ----------
    y_true : array or table of shape (n_rows, n_labels) or (n_rows,)
        The labels.
    scores : dict or table
        Each ranker's name and its scores, one a row.
    qid : array-like of shape (n_rows,)
        Query ids.
    baseline : str
        The name, among `scores`, of the ranker that the others are compared with.
    user : array-like of shape (n_rows,), optional
        Who asked each query, or any other group whose queries are not independent. The intervals
        and p-values then count each user as one draw.
    measure, k, minimize, missing_labels, gain, sample_weight, position, position_biased, propensity
        As in `ranking_score`. The intervals take the propensities as exact.
    confidence : float, default=0.95
        The level of the two-sided intervals. Neither they nor the p-values are corrected for
        the number of comparisons.

    Returns
    -------
    pandas.DataFrame
        A row for each other ranker and each label: `ranker`, `label`, its `measure`, `value` and
        `baseline_value`; their `difference`, with `ci_low`, `ci_high`, `p_value` and `n_queries`
        (those that count); and whatever the measure, `ndcg` and `baseline_ndcg` at `k`.
    """
    if not 0 < confidence < 1:
        raise ValueError(f"{spelled('confidence')} must be between 0 and 1, got {confidence!r}.")
    frame = as_frame(scores, "scores")
    if frame is not None:
        scores = dict(frame)
    if not isinstance(scores, Mapping):
        raise ValueError("scores must be a dict or a table, with each ranker's name and scores.")
    if not isinstance(baseline, Hashable) or baseline not in scores:
        known = [str(name) for name in scores]
        raise ValueError(
            f"baseline must be one of the names in scores. {suggestion(str(baseline), known)}"
        )
    if len(scores) < 2:
        raise ValueError("scores needs at least one ranker besides the baseline.")
    data = judged_data(
        y_true, qid, sample_weight, missing_labels, position, position_biased, propensity, user=user
    )
    with threads(None):
        judge = Judge(data, measures_of(data.labels, measure, minimize, k, gain), k, gain)
        figures = {
            name: judge.scoring.figures(row_values(values, data.labels.n_rows, f"scores[{name!r}]"))
            for name, values in scores.items()
        }
    base = figures.pop(baseline)
    return pd.DataFrame(
        {"ranker": name} | row
        for name, own in figures.items()
        for row in judge.differences(own, base, confidence)
    )

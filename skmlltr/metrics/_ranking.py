"""The measures of any ranker's scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skmlltr._data.labels import label_frame
from skmlltr._data.per_label import OneOrPerLabel, PerLabel
from skmlltr._data.positions import Biased
from skmlltr._data.queries import id_series
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_frame, row_values
from skmlltr._data.weights import read_weights
from skmlltr._kernels.jit import threads
from skmlltr._measures.reading import Minimize, measures_of
from skmlltr._measures.scoring import Scoring
from skmlltr._support.names import counted


def ranking_score(
    y_true: Table,
    y_score: Table,
    *,
    qid: Table,
    measure: OneOrPerLabel = "auto",
    k: int = 10,
    sample_weight: Table = None,
    per_query: bool = False,
    gain: OneOrPerLabel = "linear",
    minimize: Minimize = None,
    empty: str | int = "skip",
    missing_labels: OneOrPerLabel = "raise",
    judged: Table = None,
    position: Table = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> Table:
    """Each label's measure, averaged over queries. Tied scores count as a random order would.

    Parameters
    ----------
    y_true : array or table of shape (n_rows, n_labels) or (n_rows,)
        The labels.
    y_score : array-like of shape (n_rows,)
        Any ranker's scores.
    qid : array-like of shape (n_rows,)
        Query ids, in any order.
    measure, k, gain, minimize, missing_labels
        As in the rankers. `minimize` only makes "auto" choose the mean.
    sample_weight : array-like of shape (n_rows,) or (n_rows, n_labels), optional
        As in a ranker's `fit`.
    per_query : bool, default=False
        Return a row a query, in order of first appearance, with NaN where it is skipped.
    empty : {"skip", 0, 1}, default="skip"
        What a query without a positive label counts as under NDCG, MAP, MRR and recall.
        scikit-learn and trec_eval use 0, and LightGBM 1.
    judged : table or pair, optional
        Judged items that were not retrieved: a table of their labels and a column "qid", or a
        pair (y, qid). They count in what a query could have earned. A query that has only such
        items scores 0.
    position, position_biased, propensity : optional
        As in the rankers, except that nothing is learnt here: pass a ranker's `propensities_`.

    Returns
    -------
    ndarray of shape (n_labels,), or float for 1-D `y_true`
    """
    if empty not in ("skip", 0, 1):
        raise ValueError(f"empty must be 'skip', 0 or 1, got {empty!r}.")
    y = label_frame(y_true)
    scores = row_values(y_score, len(y), "y_score")
    if judged is not None:
        if position is not None:
            raise ValueError("judged items have no position: score those labels in another call.")
        y, qid, sample_weight = _with_unretrieved(y, qid, sample_weight, judged)
        scores = np.append(scores, np.full(len(y) - len(scores), -np.inf))
    data = judged_data(y, qid, sample_weight, missing_labels, position, position_biased, propensity)
    with threads(None):
        scoring = Scoring(data, measures_of(data.labels, measure, minimize, k, gain))
        figures = scoring.per_query(scores)
    if empty != "skip":
        figures[np.isnan(figures) & (data.weights > 0)] = empty
    if not per_query:
        figures = scoring.mean(figures)
        scoring.warn_if_undefined(np.isnan(figures))
    return shaped_like(y_true, figures)


def ndcg_score(
    y_true: Table,
    y_score: Table,
    *,
    qid: Table,
    k: int = 10,
    gain: OneOrPerLabel = "linear",
    empty: str | int = "skip",
    sample_weight: Table = None,
    per_query: bool = False,
    missing_labels: OneOrPerLabel = "raise",
    position: Table = None,
    position_biased: Biased = None,
    propensity: PerLabel | None = None,
) -> Table:
    """Each label's NDCG@k: `ranking_score` with `measure="ndcg"`."""
    return ranking_score(
        y_true, y_score, qid=qid, measure="ndcg", k=k, gain=gain, empty=empty,
        sample_weight=sample_weight, per_query=per_query, missing_labels=missing_labels,
        position=position, position_biased=position_biased, propensity=propensity,
    )  # fmt: skip


def judged_data(
    y: Table,
    qid: Table,
    sample_weight: Table,
    missing_labels: OneOrPerLabel,
    position: Table,
    position_biased: Biased,
    propensity: Table,
    fitted_names: Sequence[str] | None = None,
    user: Table = None,
) -> RankingData:
    """Data without features, from which no propensity can be learnt."""
    data = RankingData.read(
        y, qid, sample_weight=sample_weight, missing_labels=missing_labels, position=position,
        position_biased=position_biased, propensity=propensity, fitted_names=fitted_names,
        user=user,
    )  # fmt: skip
    if data.labels.exposure and None in data.labels.exposure.propensities.values():
        raise ValueError(
            "position needs a propensity for each biased label here, since scores alone cannot "
            "tell position from relevance. Pass known ones, or propensity=ranker.propensities_."
        )
    return data


def shaped_like(y_true: Table, values: np.ndarray) -> Table:
    """Drop the last axis, that of the labels, if `y_true` has none."""
    if len(np.shape(y_true)) > 1:
        return values
    return values[:, 0] if values.ndim == 2 else float(values[0])


def _with_unretrieved(
    y: pd.DataFrame, qid: Table, sample_weight: Table, judged: Table
) -> tuple[pd.DataFrame, pd.Series, Table]:
    """Add the `judged` rows. Each weighs as much as its query's rows do on average."""
    frame = as_frame(judged, "judged")
    if frame is not None and "qid" in frame:
        judged = frame.drop(columns="qid"), frame["qid"]
    if not (isinstance(judged, tuple) and len(judged) == 2):
        raise ValueError("judged must be a table with the labels and 'qid', or a pair (y, qid).")
    ids = id_series(qid)
    more = label_frame(judged[0])
    more_ids = id_series(judged[1])
    more = more[y.columns] if set(y) <= set(more) else more
    if more.shape != (len(more_ids), y.shape[1]) or len(ids) != len(y):
        labels = counted(y.shape[1], "label")
        raise ValueError(f"judged and y_true each need a query id and {labels} a row.")
    if len(more_ids) and not more_ids.isin(ids).any():
        raise ValueError("No query of judged is among qid. Give both the same type of ids.")
    if sample_weight is not None:
        weights = pd.DataFrame(read_weights(sample_weight, tuple(y.columns), len(y)).T)
        further = weights.groupby(ids.to_numpy()).mean().reindex(more_ids).fillna(weights.mean())
        sample_weight = np.vstack([weights, further])
    y = pd.concat([y, more.set_axis(y.columns, axis=1)])
    return y, pd.concat([ids.astype(object), more_ids.astype(object)]), sample_weight

"""From the arguments of `fit`, `score`, `select` and `check` to `RankingData`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skmlltr._data.columns import column_name, column_of, without_columns
from skmlltr._data.features import Features, Schema
from skmlltr._data.page_cap import PageCap
from skmlltr._data.query_column import query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_frame, holds_numbers
from skmlltr._kernels.jit import thread_count
from skmlltr._measures.reading import Measures, checked
from skmlltr._training.propensities import with_relearnt_propensities
from skmlltr.estimators._positions import check_correctable, fitted_bias
from skmlltr.estimators._references import References, reference_scores_of
from skmlltr.estimators._settings import Settings, read_features
from skmlltr.estimators._state import Fitted


def read_data(
    ranker: Settings,
    X: Table,
    y: Table,
    qid: Table,
    features: Features | Schema,
    *,
    qid_argument: str = "qid",
    reference_model: References = None,
    reference_scores: Table = None,
    segment: Table = None,
    **columns: Table,
) -> RankingData:
    """`features` are those of X, or their schema. `columns` go on to `RankingData.read`."""
    columns |= page_and_segment(ranker, X, segment)
    ids = query_ids(X, qid, ranker.qid_column, qid_argument)
    if isinstance(features, Schema):
        if isinstance(segment, str) and segment not in (features.names or ()):
            X = without_columns(X, [segment])
        features = read_features(ranker, X, features)
    scores = reference_scores_of(reference_model, reference_scores, ranker, X, features)
    return RankingData.read(
        y, ids, features, missing_labels=ranker.missing_labels, reference_scores=scores, **columns
    )


def read_held_out(ranker: Settings, fitted: Mapping[str, Any], **arguments: Table) -> RankingData:
    """Further data, with the features, labels and propensities of these `fitted` attributes."""
    bias = fitted_bias(fitted)
    check_correctable(ranker, bool(bias["propensity"]), arguments.get("position"))
    known = {"features": fitted["_schema"], "fitted_names": fitted["label_names_"]}
    data = read_data(ranker, **arguments, **known, **bias)
    return with_relearnt_propensities(data, thread_count(ranker.n_jobs))


def page_and_segment(ranker: Settings, X: Table, segment: Table) -> dict[str, Table]:
    """The arguments of `RankingData.read` that may name columns of X."""
    return {
        "page_cap": PageCap.read(ranker.page_cap, X, ranker.k),
        "segment": column_of(X, segment, "segment") if isinstance(segment, str) else segment,
        "segment_column": column_name(X, segment),
    }


def with_segment_as_category(X: Table, segment: Table) -> Table:
    """A segment that is a column of text is a feature too, as if it had the category dtype."""
    name = column_name(X, segment)
    frame = as_frame(X) if name else None
    if frame is None or name not in frame or holds_numbers(frame[name]):
        return X
    frame[name] = pd.Categorical(frame[name])
    return frame


def read_validation(
    ranker: Settings,
    fitted: Fitted,
    measures: Measures,
    training: dict[str, Table],
    given: dict[str, Table],
) -> RankingData:
    """`training` and `given` are the arguments of `fit` for the two parts, without "_val"."""
    if given["X"] is None or given["y"] is None:
        raise ValueError("Validation data needs both X_val and y_val.")
    if given["segment"] is None and isinstance(training["segment"], str):
        given = given | {"segment": training["segment"]}
    # Without one of these, the validation queries would be judged as something they are not.
    for name in ["user", "segment", *(["position"] if fitted["propensities_"] else [])]:
        if training[name] is not None and given[name] is None:
            raise ValueError(f"With {name}, validation data needs {name}_val.")
    try:
        data = read_held_out(ranker, fitted, qid_argument="qid_val", **given)
        checked(measures, data.labels)
    except ValueError as error:
        raise ValueError(f"In the validation data: {error}") from None
    return data

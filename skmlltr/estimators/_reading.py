"""From the arguments of `fit`, `score`, `select` and `check` to `RankingData`."""

import pandas as pd

from skmlltr._data.columns import column_name, column_of, without_columns
from skmlltr._data.features import Features, Schema
from skmlltr._data.page_cap import PageCap
from skmlltr._data.query_column import query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_frame, holds_numbers
from skmlltr.estimators._references import References, reference_scores_of
from skmlltr.estimators._settings import Settings, read_features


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


def check_validation_columns(training: dict[str, Table], validation: dict[str, Table]) -> None:
    """Without one of these, the validation queries would be judged as something they are not."""
    if validation["X"] is None or validation["y"] is None:
        raise ValueError("Validation data needs both X_val and y_val.")
    for name in ("user", "segment"):
        if training[name] is not None and validation[name] is None:
            raise ValueError(f"With {name}, validation data needs {name}_val.")

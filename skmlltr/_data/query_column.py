"""Finding the query ids in X, and keeping them out of the features."""

import copy
from collections.abc import Sequence
from contextlib import suppress

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator

from skmlltr._data.tables import Table, as_frame, is_arrow
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled

# Spread over the range of the ids, so that even a coarse binning of them shows.
_PROBED_QUERIES = 8


def query_column(names: Table, qid_column: str | None) -> str | None:
    """The column that holds query ids: `qid_column`, perhaps behind a transformer's prefix."""
    if qid_column is None or qid_column in names:
        return qid_column
    prefixed = [name for name in names if name.endswith(f"__{qid_column}")]
    if len(prefixed) > 1:
        raise ValueError(
            f"Each of {listed(prefixed)} could be the query column. "
            f"Set {spelled('qid_column')} to one of them."
        )
    return prefixed[0] if prefixed else None


def find_query_ids(X: Table, qid: Table, qid_column: str | None) -> Table:
    """`qid` if it was given, else the query column of `X`, else None."""
    if qid is not None:
        return qid
    ids = _column(X, qid_column)
    if ids is not None and ids.dtype.kind == "f":
        fractions = ids[ids % 1 > 0]
        if len(fractions):
            raise ValueError(
                f"The query column {ids.name!r} holds fractions such as {fractions.iloc[0]:g}, so "
                "a transformer seems to have changed the ids. Let the column pass unchanged, as "
                "remainder='passthrough' does in a ColumnTransformer, or pass the ids as qid=."
            )
    return ids


def query_ids(X: Table, qid: Table, qid_column: str | None, argument: str = "qid") -> Table:
    """As `find_query_ids`, but rows are never silently one query."""
    ids = find_query_ids(X, qid, qid_column)
    if ids is None:
        raise ValueError(
            f"No query ids: pass {argument}= with one id a row, or keep a column named "
            f"{qid_column!r} in X (qid_column sets the name). A Pipeline must pass that column "
            "through, with set_output(transform='pandas'). A search passes qid= on to scoring "
            "only after sklearn.set_config(enable_metadata_routing=True)."
        )
    return ids


def check_ids_are_no_feature(
    steps: Sequence[BaseEstimator], X: Table, qid_column: str | None
) -> None:
    """Raise if the features that the fitted `steps` make of `X` change with the query ids."""
    leaks = False
    # Steps that cannot transform a sample, or not twice alike, give no evidence.
    with suppress(Exception):
        ids = _column(X, qid_column)
        if ids is None:
            return
        sample, relabelled = _relabelled_sample(X, ids)
        first, again, other = (
            _features(_transformed(steps, table), qid_column)
            for table in (sample.clone(), sample, relabelled)
        )
        leaks = first.equals(again) and not first.equals(other)
    if leaks:
        raise ValueError(
            f"The transformers turn the query column {qid_column!r} into features, so the model "
            "would learn from the ids. Drop it in a ColumnTransformer, or pass it through by "
            "itself and call set_output(transform='pandas') on the pipeline. To look features up "
            "by query, use a copy of the column under another name."
        )


def _column(X: Table, qid_column: str | None) -> pd.Series | None:
    frame = as_frame(X)
    return None if frame is None else frame.get(query_column(frame.columns, qid_column))


def _relabelled_sample(X: Table, ids: pd.Series) -> tuple[Table, Table]:
    """A few queries, and the same rows with each one's id replaced by that of the next."""
    codes = pd.factorize(ids, sort=True)[0]  # the order is kept, for steps that sort by id
    chosen = np.unique(np.linspace(0, codes.max(), _PROBED_QUERIES).astype(int))
    rows = np.flatnonzero(np.isin(codes, chosen[:-1]))
    donors = np.array([(codes == code).argmax() for code in chosen[1:]])
    X = as_frame(X) if is_arrow(X) else X
    table = nw.from_native(X, eager_only=True)
    others = table[str(ids.name)][donors[np.searchsorted(chosen, codes[rows])]]
    return table[rows], table[rows].with_columns(others)


def _transformed(steps: Sequence[BaseEstimator], X: Table) -> Table:
    X = nw.to_native(X, pass_through=True)
    for step in copy.deepcopy(steps):  # a step may draw random numbers, or count its calls
        if step not in (None, "passthrough"):
            X = step.transform(X)
    return X


def _features(output: Table, qid_column: str | None) -> pd.DataFrame:
    """All of a transformer's output but the query column, in a form that can be compared."""
    if scipy.sparse.issparse(output):
        return pd.DataFrame(scipy.sparse.find(output))
    frame = as_frame(output)
    if frame is None:
        return pd.DataFrame(output)
    return frame.drop(columns=query_column(frame.columns, qid_column) or []).reset_index(drop=True)

"""Columns of X that have a role of their own: the segment, and those of a page cap."""

from collections.abc import Collection

import pandas as pd

from skmlltr._data.shard import Shard
from skmlltr._data.tables import Table, as_frame
from skmlltr._support.names import suggestion
from skmlltr._support.wording import spelled


def column_of(X: Table, name: str, parameter: str) -> pd.Series:
    frame = X.columns if isinstance(X, Shard) else as_frame(X)
    if frame is None:
        raise ValueError(f"{spelled(parameter)} names the column {name!r}, but X has no names.")
    if name not in frame:
        raise ValueError(
            f"{spelled(parameter)} names the column {name!r}, which X does not have. "
            f"{suggestion(name, list(frame))}"
        )
    return frame[name]


def without_columns(X: Table, names: Collection[str]) -> Table:
    frame = as_frame(X) if names else None
    return X if frame is None else frame.drop(columns=list(names), errors="ignore")


def column_name(X: Table, column: Table) -> str | None:
    """The name in X of a column that is given by name, or as that very column."""
    if isinstance(column, str):
        return column
    name = getattr(column, "name", None)
    frame = as_frame(X) if isinstance(name, str) else None
    is_same = frame is not None and name in frame and list(frame[name]) == list(column)
    return name if is_same else None

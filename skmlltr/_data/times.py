"""When each query was made."""

import numpy as np
import pandas as pd

from skmlltr._data.dates import read_dates
from skmlltr._data.queries import Queries
from skmlltr._data.reducer import LOCAL, Reducer
from skmlltr._data.tables import Table, as_array, check_one_a_row, holds_numbers, row_values
from skmlltr._support.errors import warn_caller
from skmlltr._support.wording import row_number, spelled

_SHARE_WORTH_A_WARNING = 0.2


def query_times(times: np.ndarray, queries: Queries) -> np.ndarray:
    """The time of each query's earliest row."""
    return np.minimum.reduceat(times[queries.rows], queries.offsets[:-1])


def rows_to_train_on(
    times: np.ndarray, training: np.ndarray, held_out: np.ndarray, reducer: Reducer = LOCAL
) -> np.ndarray:
    """The mask of the `training` rows that are not later than any `held_out` row.

    A query that began before the held-out ones may go on for months, and would show their future.
    """
    ages = latest_first(times, reducer)
    oldest_held_out = max(reducer.gathered(ages[held_out].max(initial=0)))
    kept = training & (ages >= oldest_held_out)
    n_kept, n_training = reducer.total(np.array([kept.sum(), training.sum()]))
    if n_training - n_kept > _SHARE_WORTH_A_WARNING * n_training:
        warn_caller(
            f"Over {_SHARE_WORTH_A_WARNING:.0%} of the rows of the training queries are later "
            "than the first held-out row, so they are left out of that split. If a query is a "
            "user's whole history, make a query of each user and day instead."
        )
    return kept


def latest_first(times: np.ndarray, reducer: Reducer) -> np.ndarray:
    """Keys of type uint64 that fall as the times rise, on one scale for all shards."""
    times = times.astype(np.result_type(*reducer.gathered(times.dtype)))
    if times.dtype.kind == "u":
        return ~times.astype(np.uint64)
    if times.dtype.kind == "f":  # the bits of positive floats are in the floats' order
        times = np.abs(times).view(np.int64) * np.where(times < 0, -1, 1)
    return times.astype(np.int64).view(np.uint64) ^ (2**63 - 1)


def row_times(time: Table, n_rows: int) -> np.ndarray:
    """Numbers as they are, and dates as UTC `datetime64`."""
    check_one_a_row(time, n_rows, "time")
    column = time if isinstance(time, pd.Series) else pd.Series(as_array(time).reshape(n_rows))
    codes, distinct = pd.factorize(column)
    if (codes < 0).any():
        raise ValueError(
            f"{spelled('time')} is missing in row {row_number(codes.argmin())}. Every row needs a "
            "time."
        )
    values = pd.Series(np.asarray(distinct)).infer_objects()
    if values.dtype.kind in "ium":  # exactly: float64 would merge nanoseconds
        return values.to_numpy()[codes]
    if holds_numbers(values):
        return row_values(column, n_rows, "time")
    if pd.api.types.infer_dtype(values) in ("datetime64", "datetime", "date"):
        dates = pd.to_datetime(values, utc=True)
    else:
        text = values.astype(str)
        if text.str.fullmatch(r"\d+(\.\d+)?").all():  # some warehouses quote numbers in JSON
            return pd.to_numeric(text).to_numpy()[codes]
        dates = read_dates(text, codes)
    return dates.dt.tz_localize(None).to_numpy()[codes]

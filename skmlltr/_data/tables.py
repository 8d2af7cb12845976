"""pandas, polars and Arrow tables, read through one interface."""

from collections import Counter
from decimal import Decimal
from itertools import islice
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from skmlltr._support.names import listed
from skmlltr._support.wording import row_number, spelled

Table = Any  # a user's table, matrix or column, from any library

_NUMBER_KINDS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


def is_arrow(table: Table) -> bool:
    """Whether this is an Arrow table or record batch. narwhals knows only the first."""
    return hasattr(table, "to_struct_array")


def as_frame(table: Table, what: str = "X") -> pd.DataFrame | None:
    """`table` as a pandas frame with text column names, or None if it is not a table."""
    if is_arrow(table):
        table = table.to_pandas(split_blocks=True, ignore_metadata=True)
    if isinstance(table, pd.DataFrame):
        names = [str(name) for name in table.columns]
        repeated = [name for name, count in Counter(names).items() if count > 1]
        if repeated:
            raise ValueError(f"{what} has more than one column named {listed(repeated)}.")
        frame = table.copy(deep=False)
        frame.columns = pd.Index(names, dtype=object)
        return frame
    wrapped = nw.from_native(table, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"{what} is a lazy table. Collect it first.")
    if not isinstance(wrapped, nw.DataFrame):
        return None
    return pd.DataFrame({name: _values(wrapped[name]) for name in wrapped.columns}, copy=False)


def _values(column: nw.Series) -> Table:
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())
    if column.dtype in (nw.Int128, nw.UInt128, nw.Struct):  # NumPy has no such types
        return pd.Series(column.to_list(), dtype=object)
    values = column.to_numpy()
    return values if values.ndim == 1 else column.to_list()  # nested: refused later, by name


def as_array(values: Table) -> np.ndarray:
    if hasattr(values, "dictionary_encode"):  # Arrow's own conversion can fill in null categories
        values = values.to_pandas()
    elif nw.dependencies.is_polars_series(values):
        values = _values(nw.from_native(values, series_only=True))
    return np.asarray(unmasked(values))


def unmasked(values: Table) -> Table:
    """A masked array with its masked values as NaN, which NumPy's conversions would not give."""
    if not (np.ma.isMaskedArray(values) and np.ma.is_masked(values)):
        return values
    return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)


def is_categorical(column: pd.Series) -> bool:
    return column.dtype.type is pd.CategoricalDtype.type  # also that of an Arrow dictionary


def holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return holds_numbers(column.cat.categories.to_series())
    if column.dtype.kind in "biuf":
        return True
    return pd.api.types.infer_dtype(column.dropna().astype(object)) in _NUMBER_KINDS


def numbers(column: pd.Series, what: str, advice: str = "") -> np.ndarray:
    """A column as float64, with NaN for missing values. Text and dates are refused."""
    if not holds_numbers(column):
        strays = (v for v in column.dropna() if not isinstance(v, Real | Decimal | np.bool_))
        example = listed(islice(strays, 1))
        if example:
            raise ValueError(
                f"{spelled(what)} must hold numbers, but has {column.dtype} values such as "
                f"{example}. {advice}".rstrip()
            )
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def check_one_a_row(values: Table, n_rows: int, what: str, advice: str = "") -> None:
    if np.shape(values) not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{spelled(what)} must have one value a row, shape ({n_rows},), not "
            f"{np.shape(values)}.{advice}"
        )


def row_values(values: Table, n_rows: int, what: str, advice: str = "") -> np.ndarray:
    """One finite float64 a row. `advice` follows the complaint about a wrong shape."""
    array = as_array(values)
    check_one_a_row(array, n_rows, what, advice)
    array = array.reshape(n_rows)
    if array.dtype.kind not in "biuf":
        array = numbers(pd.Series(array), what)
    array = array.astype(np.float64)  # a copy: numba compiles anew for a read-only array
    finite = np.isfinite(array)
    if not finite.all():
        row = int(finite.argmin())
        raise ValueError(
            f"{spelled(what)} must be finite, but is {array[row]} in row {row_number(row)}."
        )
    return array

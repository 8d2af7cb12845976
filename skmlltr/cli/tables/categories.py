"""A column's cells as categories."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from skmlltr._data.categories import Category, distinct, encode, typed
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed
from skmlltr.cli.tables.spreadsheets import refuse_rounded


def learn(values: pd.Series, untyped: bool) -> pd.Categorical:
    """Categories of the type that pandas gives the column, since LightGBM matches them by value.

    The cells of an `untyped` file stay text unless all are numbers or all are truth values, and
    nothing is lost: ``007`` is text.
    """
    refuse_rounded(values)
    codes, cells = pd.factorize(values)
    read = [typed(cell) if untyped or not isinstance(cell, str) else cell for cell in cells]
    kinds = set(map(type, read))
    is_typed = kinds <= {int, float} or kinds == {bool}
    return pd.Categorical(read if is_typed else cells.tolist()).take(codes, allow_fill=True)


def match(values: pd.Series, known: Sequence[Category]) -> pd.Categorical:
    """The column in a model's categories. Those that it never saw are missing."""
    codes = encode(values, known, str(values.name))
    if np.isnan(codes).all() and values.notna().any():
        warn_caller(
            f"The model knows no category of column {values.name!r} "
            f"({listed(distinct(values), 3)}); it was trained on {listed(known, 3)}. They count "
            "as missing."
        )
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), pd.Index(known))

"""The features of a table, for training or for a fitted model."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._data.categories import Category, distinct, encode, typed
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import counted, listed
from skmlltr.cli._options import shell_list
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import labels_of_format, row_files_of
from skmlltr.cli.tables.spreadsheets import refuse_rounded
from skmlltr.cli.tables.targets import Targets, label_names, targets
from skmlltr.cli.tables.values import NotANumberError, numeric, require
from skmlltr.datasets import _mslr

_NUMBERED = re.compile("f(0|[1-9][0-9]*)")

Known = Mapping[str, Sequence[Any]]  # a model's categories, by feature


def features_of(table: pd.DataFrame, columns: Columns) -> list[str]:
    no_features = [*label_names(table, columns), *labels_of_format(table), *row_files_of(table)]
    return columns.feature_names(table.columns, no_features)


def training_data(
    table: pd.DataFrame, columns: Columns, known: Known | None = None
) -> tuple[pd.DataFrame, Targets]:
    """Split a table into X and the rest. X shares the table's memory where pandas allows."""
    found = targets(table, columns)
    names = features_of(table, columns)
    untyped = table.attrs.get("format") in ("csv", "tsv")
    # Where an earlier model has "01" and "1", the number 1 would not say which it is.
    texts = {name for name, values in (known or {}).items() if str in map(type, values)}
    categories = {
        name: _learnt(table[name], untyped and name not in texts) for name in columns.categorical
    }
    advice = "Name categories in --categorical, and leave out the rest, as in --drop {}."
    return _features(table, names, categories, advice), found


def prediction_features(
    table: pd.DataFrame, names: Sequence[str], known: Known | None = None
) -> pd.DataFrame:
    """X for a model with these features, and these categories. What a LETOR file lacks is 0."""
    if table.attrs.get("format") == "letor":
        table = _padded(table, names)
    require(table.columns, names, "The model's features")
    matched = {name: _matched(table[name], values) for name, values in (known or {}).items()}
    return _features(table, list(names), matched, "The model was trained on numbers there.")


def positional_names(table: pd.DataFrame, n_features: int, first_unused: bool = False) -> list[str]:
    """The columns for a model without names: ``--features``, or else a LETOR file's own."""
    given = table.attrs.get("features")
    if given:
        if len(given) == n_features:
            return list(given)
    elif table.attrs.get("format") == "letor":
        # load_letor starts at the file's first number, and LightGBM's own reader at 0.
        from_zero = "f0" in table or (first_unused and f"f{n_features}" not in table)
        return [f"f{number + (not from_zero)}" for number in range(n_features)]
    elif table.attrs.get("format") == "mslr" and n_features == len(_mslr.FEATURE_NUMBERS):
        return [f"f{number}" for number in _mslr.FEATURE_NUMBERS]
    raise ValueError(
        "The model's features have no names, so they cannot be found in this file. List its "
        f"{counted(n_features, 'column')} in --features, in the model's order."
    )


def _features(
    table: pd.DataFrame, names: list[str], categories: Mapping[str, pd.Categorical], advice: str
) -> pd.DataFrame:
    X = table[names].copy(deep=False)
    faults = {}
    for name, dtype in X.dtypes.items():
        if name in categories:
            X[name] = categories[name]
        elif dtype not in (np.float32, np.float64):
            try:
                X[name] = numeric(table, name)
            except NotANumberError as fault:
                faults[name] = str(fault)
    if faults:
        first, *others = faults
        also = f" There is text in {listed(others, len(others))} too." if others else ""
        raise ValueError(f"{faults[first]}{also} {advice.format(shell_list(faults))}")
    return X


def _padded(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A LETOR file's table, with zeros for the features in `names` that it never mentions."""
    numbered = [name for name in table if _NUMBERED.fullmatch(name)]
    if ("f0" in names) != ("f0" in table) and len(numbered) == len(names):
        raise ValueError(
            f"The file's features start at {numbered[0]}, and the model's at {names[0]}."
        )
    lacking = [name for name in names if name not in table and _NUMBERED.fullmatch(name)]
    if not lacking:
        return table
    zeros = np.zeros((len(table), len(lacking)), np.float32)
    return pd.concat([table, pd.DataFrame(zeros, table.index, lacking)], axis=1)


def _learnt(values: pd.Series, untyped: bool) -> pd.Categorical:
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


def _matched(values: pd.Series, known: Sequence[Category]) -> pd.Categorical:
    """The column in a model's categories. Those that it never saw are missing."""
    codes = encode(values, known, str(values.name))
    if np.isnan(codes).all() and values.notna().any():
        warn_caller(
            f"The model knows no category of column {values.name!r} "
            f"({listed(distinct(values), 3)}); it was trained on {listed(known, 3)}. They count "
            "as missing."
        )
    return pd.Categorical.from_codes(np.nan_to_num(codes, nan=-1).astype(int), pd.Index(known))

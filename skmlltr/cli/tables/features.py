"""The features of a table, for training or for a fitted model."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._support.names import listed
from skmlltr.cli._options import as_item
from skmlltr.cli.tables.categories import learn, match
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import labels_of_format, row_files_of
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
        name: learn(table[name], untyped and name not in texts) for name in columns.categorical
    }
    advice = "Name categories in --categorical, and leave out the rest, as in --drop {}."
    return _features(table, names, categories, advice), found


def prediction_features(
    table: pd.DataFrame,
    names: Sequence[str],
    categories: Known | None = None,
) -> pd.DataFrame:
    """X for a model with these features, and these categories. What a LETOR file lacks is 0."""
    if table.attrs.get("format") == "letor":
        table = _padded(table, names)
    require(table.columns, names, "The model's features")
    known = {name: match(table[name], values) for name, values in (categories or {}).items()}
    return _features(table, list(names), known, "The model was trained on numbers there.")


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
        f"The model's {n_features} features have no names, so they cannot be found in this file. "
        f"List those {n_features} columns in --features, in the model's order."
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
        option = shlex.quote(",".join(map(as_item, faults)))
        raise ValueError(f"{faults[first]}{also} {advice.format(option)}")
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

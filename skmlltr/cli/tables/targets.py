"""All that a table holds beside its features, as arguments of `fit` or `select`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._data.tables import Table
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed, suggestion
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.formats import labels_of_format, row_files_of
from skmlltr.cli.tables.values import mapped, numbers, numeric, query_ids, refuse_missing, require

Targets = dict[str, Any]  # y and qid, and each further argument only if its role was given


def targets(table: pd.DataFrame, columns: Columns) -> Targets:
    """The columns that have a role other than feature. No other column is looked at."""
    columns = _with_row_files(table, columns)
    labels = label_names(table, columns)
    found: Targets = {"qid": query_ids(table, columns.qid)}
    _check_label_options(columns, labels)
    for role, how in columns.row_roles.items():
        found[role] = how["read"](table, getattr(columns, role))
    not_shown = np.isnan(found.get("position", np.zeros(len(table))))
    found["y"] = pd.DataFrame({name: _label(table, name, columns, not_shown) for name in labels})
    if columns.references:
        scores = {name: numbers(table, name, "--reference") for name in columns.references}
        found["reference_scores"] = pd.DataFrame(scores)
    if columns.weight:
        found["sample_weight"] = _weights(table, columns.weight, found["y"])
    return found


def check_later(first: Table, last: Table) -> None:
    """Validation data that starts at `first` may not precede the `last` training row."""
    if first < last:
        raise ValueError(
            f"--validation starts at {first}, before the last training row, at {last}. "
            "Hold out later queries, or move the column from --time to --drop."
        )


def label_names(table: pd.DataFrame, columns: Columns) -> list[str]:
    labels = columns.labels or labels_of_format(table)
    if not labels:
        raise ValueError(
            f"Name the label columns in --labels. There are: {listed(table.columns, 30)}."
        )
    require(table.columns, labels, "--labels")
    return list(labels)


def _with_row_files(table: pd.DataFrame, columns: Columns) -> Columns:
    """Weights count unasked, as in LightGBM. Its positions may be names, and not places."""
    unused = set(row_files_of(table)).difference(columns.named)
    for name, option in {"position": "--position", "init": "--reference"}.items():
        if name in unused:
            warn_caller(f"The .{name} file beside the data is used only with {option} {name}.")
    if "weight" in unused:
        return replace(columns, weight={"": "weight", **columns.weight})
    return columns


def _check_label_options(columns: Columns, labels: list[str]) -> None:
    for name, count in Counter(
        [*columns.qid_names, *labels, *set(columns.weight.values())]
    ).items():
        if count > 1:
            raise ValueError(f"{name!r} is named twice among --qid, --labels and --weight.")
    for option, given in {
        "--fill-label": columns.fill_label,
        "--map-label": columns.map_label,
        "--unknown-label": columns.unknown_label,
        "--weight": set(columns.weight) - {""},
    }.items():
        for name in set(given).difference(labels):
            raise ValueError(f"{option}: {name!r} is not a label. {suggestion(name, labels)}")
    for name in set(columns.fill_label).intersection(columns.unknown_label):
        raise ValueError(f"{name!r} is in both --fill-label and --unknown-label.")


def label_values(table: pd.DataFrame, name: str, columns: Columns) -> pd.Series:
    if name in columns.map_label:
        values = mapped(table[name], columns.map_label[name])
    else:
        advice = f"Give each word a number, as in --map-label {name}=bad:0,good:1."
        values = numeric(table, name, advice)
    return values.fillna(columns.fill_label[name]) if name in columns.fill_label else values


def _label(table: pd.DataFrame, name: str, columns: Columns, not_shown: np.ndarray) -> pd.Series:
    values = label_values(table, name, columns)
    if name not in columns.unknown_label:
        refuse_missing(
            values.mask(not_shown, 0),
            f"If such rows were not judged, give --unknown-label {name}. If missing means "
            f"none, as for a purchase, give --fill-label {name}=0.",
        )
    return values


def _weights(table: pd.DataFrame, named: Mapping[str, str], y: pd.DataFrame) -> np.ndarray:
    """One weight a row, or one a row and label. A label needs no weight where it is unknown."""
    weights = np.ones(y.shape)
    for at, label in enumerate(y):
        name = named.get(label, named.get(""))
        if name is not None:
            weights[:, at] = numbers(table, name, "--weight", y[label].isna().to_numpy())
    weights[np.isnan(weights)] = 0
    return weights[:, 0] if (weights == weights[:, :1]).all() else weights

"""Validation data in place of folds: its rows below the training rows, as one split."""

import numpy as np
import pandas as pd
import scipy.sparse

from skmlltr._data.labels import Labels, label_frame
from skmlltr._data.queries import Queries
from skmlltr._data.tables import Table, as_array, as_frame, is_categorical, unmasked
from skmlltr._data.times import row_times
from skmlltr._data.weights import read_weights
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled

Part = dict[str, Table]  # X, y, qid and the further columns, by the names of `fit`'s arguments


def joined(train: Part, validation: Part) -> tuple[Part, int]:
    """Both as one, and the number of training queries. Equal ids in the two are other queries."""
    if validation["X"] is None or validation["y"] is None:
        raise ValueError("Validation data needs both X_val and y_val.")
    parts, names = (train, validation), tuple(label_frame(train["y"]).columns)
    labels = [Labels.read(part["y"], np.shape(part["X"])[0], names) for part in parts]
    sizes = [own.n_rows for own in labels]
    first, second = (Queries.read(p["qid"], n).codes for p, n in zip(parts, sizes, strict=True))
    whole = {
        "X": _stacked(train["X"], validation["X"]),
        "y": pd.DataFrame(np.hstack([own.values for own in labels]).T, columns=names),
        "qid": np.append(first, second + first.max() + 1),
    }
    if any(part["sample_weight"] is not None for part in parts):
        given = [
            np.ones(n) if p["sample_weight"] is None else p["sample_weight"]
            for p, n in zip(parts, sizes, strict=True)
        ]
        weights = [read_weights(own, names, n) for own, n in zip(given, sizes, strict=True)]
        width = max(map(len, weights))
        whole["sample_weight"] = np.hstack([own.repeat(width // len(own), 0) for own in weights]).T
    for name in ("position", "reference_scores"):
        if (train[name] is None) != (validation[name] is None):
            raise ValueError(f"With validation data, a sweep needs both {name} and {name}_val.")
        if train[name] is not None:
            arrays = [as_array(part[name]) for part in parts]
            if [len(array) for array in arrays] != sizes:
                raise ValueError(f"{name} and {name}_val must have {sizes[0]} and {sizes[1]} rows.")
            whole[name] = np.concatenate(arrays)
    if train["time"] is not None:  # it orders only the hold-outs within the training queries
        times = row_times(train["time"], sizes[0])
        whole["time"] = np.append(times, np.full(sizes[1], times.max()))
    return train | whole, int(first.max()) + 1


def _stacked(X: Table, X_val: Table) -> Table:
    if scipy.sparse.issparse(X):
        return scipy.sparse.vstack([X, X_val])
    first, second = as_frame(X), as_frame(X_val)
    if first is None or second is None:
        return np.concatenate([unmasked(X), unmasked(X_val)])
    if list(first) != list(second):
        odd = listed(first.columns.symmetric_difference(second.columns)) or "their order"
        raise ValueError(f"{spelled('X_val')} must have the columns of X. They differ in {odd}.")
    categorical = [name for name, column in first.items() if is_categorical(column)]
    return pd.concat([first, second], ignore_index=True).astype(
        dict.fromkeys(categorical, "category")
    )

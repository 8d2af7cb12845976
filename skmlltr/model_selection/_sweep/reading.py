"""From the arguments of `fit` to a sweep's data. Any validation rows go below the others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator

from skmlltr._data.columns import column_name
from skmlltr._data.labels import Labels, label_frame
from skmlltr._data.queries import Queries, id_series
from skmlltr._data.query_column import query_ids
from skmlltr._data.tables import Table, as_array, as_frame, is_categorical, unmasked
from skmlltr._data.times import row_times
from skmlltr._data.weights import read_weights
from skmlltr._support.names import listed
from skmlltr._support.wording import spelled
from skmlltr.estimators._reading import with_segment_as_category
from skmlltr.estimators._references import References, reference_scores_of
from skmlltr.estimators._settings import check_settings
from skmlltr.model_selection._sweep.folds import SweepData
from skmlltr.model_selection._sweep.pipelines import taken_apart

Part = dict[str, Table]  # X, y, qid and the further columns, by the names of `fit`'s arguments

_PAIRED = ("position", "user", "segment", "reference_scores")  # both parts have one, or neither
_ARGUMENTS = ("X", "y", "qid", "sample_weight", "time", *_PAIRED)


def read_sweep_data(estimator: BaseEstimator, given: Part, models: References) -> SweepData:
    transformers, ranker, _ = taken_apart(estimator)
    check_settings(ranker)
    if models is not None and any(step not in (None, "passthrough") for step in transformers or ()):
        raise ValueError(
            "reference_model cannot be used behind transformers, since it may have been trained on "
            "the features before or after them. Pass its predictions as reference_scores."
        )
    segment_column = column_name(given["X"], given.get("segment"))

    def completed(suffix: str) -> Part:
        part = {name: given.get(name + suffix) for name in _ARGUMENTS}
        part["qid"] = query_ids(part["X"], part["qid"], ranker.qid_column, "qid" + suffix)
        if segment_column is not None:
            part["segment"] = segment_column
        if transformers is None:
            part["X"] = with_segment_as_category(part["X"], segment_column)
        scores = reference_scores_of(models, part["reference_scores"], ranker, part["X"])
        return part | {"reference_scores": scores}

    training = completed("")
    if all(given.get(f"{name}_val") is None for name in _ARGUMENTS):
        return SweepData.read(ranker, **training)
    if given.get("X_val") is None or given.get("y_val") is None:
        raise ValueError("Validation data needs both X_val and y_val.")
    data = SweepData.read(ranker, **_joined(training, completed("_val")))
    first_validation_query = data.checked.queries.codes[np.shape(training["X"])[0]]
    return replace(data, validates=np.arange(len(data.checked.queries)) >= first_validation_query)


def _joined(training: Part, validation: Part) -> Part:
    """Both as one. Equal query ids in the two are other queries."""
    parts = (training, validation)
    names = tuple(label_frame(training["y"]).columns)
    labels = [Labels.read(part["y"], np.shape(part["X"])[0], names) for part in parts]
    sizes = [own.n_rows for own in labels]
    first = Queries.read(training["qid"], sizes[0]).codes
    second = Queries.read(validation["qid"], sizes[1]).codes
    whole = {
        "X": _stacked(training["X"], validation["X"]),
        "y": pd.DataFrame(np.hstack([own.values for own in labels]).T, columns=names),
        "qid": np.append(first, second + first.max() + 1),
    }
    whole |= {
        name: _joined_column(name, training[name], validation[name], sizes) for name in _PAIRED
    }
    if any(part["sample_weight"] is not None for part in parts):
        given = [
            np.ones(n) if p["sample_weight"] is None else p["sample_weight"]
            for p, n in zip(parts, sizes, strict=True)
        ]
        weights = [read_weights(own, names, n) for own, n in zip(given, sizes, strict=True)]
        width = max(map(len, weights))
        whole["sample_weight"] = np.hstack([own.repeat(width // len(own), 0) for own in weights]).T
    if training["time"] is not None:  # it orders only the hold-outs within the training queries
        times = row_times(training["time"], sizes[0])
        whole["time"] = np.append(times, np.full(sizes[1], times.max()))
    return whole


def _joined_column(name: str, first: Table, second: Table, sizes: list[int]) -> Table:
    if (first is None) != (second is None):
        raise ValueError(f"With validation data, a sweep needs both {name} and {name}_val.")
    if first is None or isinstance(first, str):
        return first
    if [np.shape(own)[:1] for own in (first, second)] != [(size,) for size in sizes]:
        raise ValueError(f"{name} and {name}_val must have {sizes[0]} and {sizes[1]} rows.")
    if name in ("user", "segment"):
        return pd.concat([id_series(own).astype(object) for own in (first, second)])
    values = np.concatenate([as_array(first), as_array(second)])
    frame = as_frame(first, name)
    return values if frame is None else pd.DataFrame(values, columns=frame.columns)


def _stacked(X: Table, X_val: Table) -> Table:
    if scipy.sparse.issparse(X):
        return scipy.sparse.vstack([X, X_val])
    first = as_frame(X)
    second = as_frame(X_val)
    if first is None or second is None:
        return np.concatenate([unmasked(X), unmasked(X_val)])
    if list(first) != list(second):
        odd = listed(first.columns.symmetric_difference(second.columns)) or "their order"
        raise ValueError(f"{spelled('X_val')} must have the columns of X. They differ in {odd}.")
    categorical = [name for name, column in first.items() if is_categorical(column)]
    both = pd.concat([first, second], ignore_index=True)
    return both.astype(dict.fromkeys(categorical, "category"))

"""How much each query, and each row within it, counts for each label."""

import numpy as np

from skmlltr._data.queries import Queries
from skmlltr._data.tables import Table, as_array, as_frame, row_values
from skmlltr._support.names import listed
from skmlltr._support.wording import row_number, spelled


def read_weights(sample_weight: Table, names: tuple[str, ...], n_rows: int) -> np.ndarray:
    """Labels x rows, or one row for all labels."""
    frame = as_frame(sample_weight, "sample_weight")
    if frame is not None and frame.shape[1] > 1 and set(frame) & set(names):
        if set(frame) != set(names):
            raise ValueError(
                f"{spelled('sample_weight')} has {listed(frame)}, but the labels are "
                f"{listed(names)}."
            )
        sample_weight = frame[list(names)]
    array = as_array(sample_weight)
    advice = (
        f" For a weight a label it is ({n_rows}, {len(names)}). To weigh a query, give each of "
        "its rows that weight."
    )
    columns = array.T if array.shape == (n_rows, len(names)) else [array]
    weights = np.array([row_values(c, n_rows, "sample_weight", advice) for c in columns])
    negative = (weights < 0).any(axis=0)
    if negative.any():
        raise ValueError(
            f"{spelled('sample_weight')} is negative in row {row_number(negative.argmax())}."
        )
    if not weights.any():
        raise ValueError(
            f"{spelled('sample_weight')} is zero in every row; some weight must be above zero."
        )
    return weights


def weigh(
    values: np.ndarray, weights: np.ndarray, queries: Queries
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's mean weight over its known rows, and each row's weight over that mean.

    A row of weight 0 becomes unknown in `values`, unless its whole query has no weight.
    """
    means = np.zeros((len(queries), len(values)))
    widths = np.ones(values.shape, dtype=np.float32)
    for label, own in enumerate(np.broadcast_to(weights, values.shape)):
        counts = (own > 0) & ~np.isnan(values[label])
        totals, sizes = (np.bincount(queries.codes, part * counts) for part in (own, 1))
        means[:, label] = totals / np.maximum(sizes, 1)
        row_means = means[queries.codes, label]
        values[label, ~counts & (row_means > 0)] = np.nan
        np.divide(own, row_means, out=widths[label], where=counts, casting="same_kind")
    return means, widths if (widths != 1).any() else np.empty((len(values), 0), dtype=np.float32)

"""Reading y."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse

from skmlltr._data.grades import is_grade, level_counts
from skmlltr._data.per_label import OneOrPerLabel, one_or_per_label
from skmlltr._data.positions import Exposure, Propensity
from skmlltr._data.queries import Queries
from skmlltr._data.reducer import Reducer
from skmlltr._data.tables import Table, as_array, as_frame, numbers
from skmlltr._data.weights import read_weights, weigh
from skmlltr._support.names import listed
from skmlltr._support.wording import phrase, row_number

MAX_LABELS = 64


@dataclass(frozen=True, eq=False)
class Labels:
    """A part of some labels keeps the `ranges` and `grades` of the whole."""

    names: tuple[str, ...]
    values: np.ndarray  # labels x rows; NaN where unknown
    widths: np.ndarray  # each row's weight over its query's. No columns where all would be 1
    ranges: np.ndarray  # each label's least and greatest value
    grades: Sequence[bool]  # whether each is a grade, and no amount
    exposure: Exposure | None = None

    @classmethod
    def read(
        cls, y: Table, n_rows: int | None = None, fitted_names: Sequence[str] | None = None
    ) -> Self:
        """Read `y`, for `weighed` to complete. It must have any `fitted_names`, and takes them."""
        frame = label_frame(y)
        names = tuple(frame.columns if fitted_names is None else fitted_names)
        _check_same(tuple(frame.columns), names)
        if n_rows is not None and len(frame) != n_rows:
            raise ValueError(
                f"X has {n_rows} rows, but y has shape {frame.shape}; it must be (rows, labels)."
            )
        if frame.empty:
            raise ValueError(f"y is empty: its shape is {frame.shape}.")
        if len(names) > MAX_LABELS:
            raise ValueError(f"y has {len(names)} labels, and the limit is {MAX_LABELS}.")
        values = np.empty((len(names), len(frame)))
        for label, name, (_, column) in zip(values, names, frame.items(), strict=True):
            label[:] = numbers(column, f"Label {name!r}")
            if np.isinf(label).any():
                row = np.isinf(label).argmax()
                raise ValueError(
                    f"Label {name!r} is infinite in row {row_number(row)}: {label[row]}."
                )
        return cls(names, values, np.empty((len(names), 0), np.float32), np.empty((0, 2)), ())

    def weighed(
        self,
        queries: Queries,
        sample_weight: Table,
        missing_labels: OneOrPerLabel,
        reducer: Reducer,
    ) -> tuple[Self, np.ndarray]:
        """The labels with their missing values settled, and each query's weight for each."""
        values = self.values
        given = np.ones((1, 1))
        if sample_weight is not None:
            given = read_weights(sample_weight, self.names, self.n_rows)
        choices = one_or_per_label(missing_labels, self.names, "missing_labels", "raise")
        for at, (name, choice) in enumerate(zip(self.names, choices, strict=True)):
            hidden = self._hidden(at)
            _settle_missing(values[at], (given[at % len(given)] > 0) & ~hidden, name, choice)
            values[at, hidden] = np.nan
        weights = np.ones((len(queries), len(values)))
        widths = self.widths
        if sample_weight is not None or np.isnan(values).any():
            weights, widths = weigh(values, given, queries)
        # Those of the whole table, of which this may be one shard.
        least = np.fmin.reduce(reducer.gathered(np.fmin.reduce(values, axis=1)))
        most = np.fmax.reduce(reducer.gathered(np.fmax.reduce(values, axis=1)))
        counts = reducer.gathered(list(map(level_counts, values)))
        grades = [is_grade(parts) for parts in zip(*counts, strict=True)]
        ranges = np.column_stack([least, most])
        return replace(self, widths=widths, ranges=ranges, grades=grades), weights

    @property
    def propensities(self) -> dict[int, Propensity]:
        """Those of the labels that depend on being seen, by number."""
        stated = self.exposure.propensities if self.exposure else {}
        return {label: known for label, known in stated.items() if known}

    def chances(self, label: int, error: int = 0) -> np.ndarray:
        """Each row's chance of being seen, for a label that depends on it."""
        assert self.exposure is not None
        return self.propensities[label].at(self.exposure.positions, error)

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    def take(self, rows: np.ndarray) -> Self:
        widths = self.widths.take(rows, axis=1) if self.widths.size else self.widths
        values = self.values.take(rows, axis=1)
        exposure = self.exposure
        return replace(
            self, values=values, widths=widths, exposure=exposure and exposure.take(rows)
        )

    def _hidden(self, label: int) -> np.ndarray:
        """The mask of the rows that say nothing of a label, since they were not shown."""
        if self.exposure is None or label not in self.exposure.propensities:
            return np.zeros(self.n_rows, dtype=bool)
        hidden = self.exposure.positions == 0
        earned = hidden & (np.abs(self.values[label]) > 0)
        if earned.any():
            raise ValueError(
                f"Row {row_number(earned.argmax())} has no position, so it was not shown, yet its "
                f"{self.names[label]!r} is {self.values[label, earned.argmax()]:g}. Give it a "
                "position, or make the label missing."
            )
        return hidden


def _settle_missing(values: np.ndarray, counted: np.ndarray, name: str, choice: object) -> None:
    missing = np.isnan(values)
    if isinstance(choice, Real) and np.isfinite(float(choice)):
        values[missing] = choice
    elif choice not in ("raise", "unknown"):
        raise ValueError(f"missing_labels must be 'raise', 'unknown' or a number, got {choice!r}.")
    elif choice == "raise" and (missing & counted).any():
        raise ValueError(
            f"Label {name!r} is missing (NaN) in row {row_number((missing & counted).argmax())}. "
            + phrase(
                python=f"If such rows were not judged, set missing_labels={{{name!r}: 'unknown'}}. "
                f"If missing means none, as for a purchase, set missing_labels={{{name!r}: 0}}.",
                command=f"If such rows were not judged, give --unknown-label {name!r}. "
                f"If missing means none, as for a purchase, give --fill-label {name!r}=0.",
            )
        )


def label_frame(y: Table) -> pd.DataFrame:
    """`y` with one named column a label. The values are not checked."""
    if y is None:
        raise ValueError("A ranker requires y to be passed, but the target y is None.")
    frame = as_frame(y, "y")
    if frame is not None:
        return frame
    values = y.toarray() if scipy.sparse.issparse(y) else as_array(y)
    if values.ndim not in (1, 2):
        raise ValueError(f"y must have shape (rows,) or (rows, labels), not {values.shape}.")
    frame = pd.DataFrame(values, copy=False)
    name = getattr(y, "name", None)
    frame.columns = pd.Index([name] if isinstance(name, str) and name else frame.columns.map(str))
    return frame


def are_unnamed(names: Sequence[str]) -> bool:
    """Whether these are the names of an array's columns."""
    return list(names) == [str(position) for position in range(len(names))]


def _check_same(names: tuple[str, ...], fitted: tuple[str, ...]) -> None:
    if names != fitted and not (
        len(names) == len(fitted) and any(map(are_unnamed, (names, fitted)))
    ):
        raise ValueError(
            f"y has the labels {listed(names)}, but the ranker was fitted on "
            f"{listed(fitted)}, in that order."
        )

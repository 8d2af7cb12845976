"""Where each row was shown, and the chance that it was seen there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from skmlltr._data.per_label import Label, PerLabel, label_position, per_label
from skmlltr._data.tables import Table, as_array, check_one_a_row, numbers
from skmlltr._support.wording import phrase, row_number, spelled

MAX_POSITION = 100_000  # a propensity is kept for each
# Under an order that knew each row's appeal, a label fell with the position to these powers among
# rows that were seen: a rare one, and the steepest of the clicks simulated in benchmarks/logs.py.
_TOP_RATES = (0.1, 0.45)
_PERFECT_SLOPES = (1.5, 0.65)

Biased = Label | PerLabel | None


@dataclass(frozen=True, eq=False)
class Propensity:
    """One label's chances of being seen, by position. Later positions have the last one's."""

    chances: np.ndarray
    # Rows of independent errors in the chances' logarithms, one standard error each.
    errors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    confounded: bool = False  # whether the log could not tell position from relevance
    # By how much their logarithms would change if the logged order knew more than the features.
    confounding: np.ndarray | None = None
    # The share of what they were learnt from that production's score left open. 0 if known.
    unexplained: float = 0.0

    @property
    def n_variants(self) -> int:
        return 1 + len(self.errors) + (self.confounding is not None)

    def at(self, positions: np.ndarray, variant: int = 0) -> np.ndarray:
        """As estimated (variant 0), or moved by each of `errors`, and then by `confounding`."""
        change = np.asarray([0.0, *self.errors, self.confounding][variant])
        return (self.chances * np.exp(change)).take(positions - 1, mode="clip")


@dataclass(frozen=True, eq=False)
class Exposure:
    """The labels that depend on being seen, by number."""

    positions: np.ndarray  # 0 where a row was not shown
    propensities: Mapping[int, Propensity | None]  # None until it is learnt
    # A label's values, and how many of each the average query would hold if all were seen.
    # The counts have a row for each variant of the propensity.
    averages: Mapping[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @classmethod
    def read(
        cls, position: Table, biased: Biased, propensity: Table, names: Sequence[str], n_rows: int
    ) -> Self | None:
        if position is None:
            if biased_labels(biased, names) or propensity is not None:
                raise ValueError(
                    "A label depends on being seen, so "
                    f"{phrase(python='position=', command='--position')} is needed: the place at "
                    "which each row was shown. If every row was seen, give each the position 1."
                )
            return None
        given = [propensity] * len(names)
        labels = biased_labels(biased, names)
        if isinstance(propensity, Mapping) and not any(map(np.isscalar, propensity.values())):
            given = per_label(propensity, names, "propensity", None)
            named = [label for label, chances in enumerate(given) if chances is not None]
            labels = named if biased is None else labels
            strays = [names[label] for label in named if label not in labels]
            if strays:
                raise ValueError(
                    f"propensity names {strays[0]!r}, but {spelled('position_biased')} does not."
                )
        if biased is None and not labels:
            if len(names) > 1:
                raise ValueError(
                    f"With {spelled('position')} and several labels, {spelled('position_biased')} "
                    "must name those that depend on being seen, as in "
                    + phrase(
                        python=f"position_biased=[{names[0]!r}].",
                        command=f"--position-biased {names[0]!r}.",
                    )
                )
            labels = [0]
        propensities = {label: _read_propensity(given[label]) for label in labels}
        return cls(_read_positions(position, n_rows), propensities)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, positions=self.positions[rows])


def hidden_bias(
    chances: np.ndarray, explained: np.ndarray | float = 0.0, top_rate: float = 0.0
) -> np.ndarray:
    """By how much the logarithms of learnt chances may be too low, if the order knew more.

    `explained` is the fall in the label's logarithm, by position, that is known to come from the
    top rows being better. What is hidden may be as much again (Oster's equal selection, 2019), or
    all the rest of a perfect order's fall. That is steeper for a label with a low `top_rate`, its
    rate at the first position. No position is seen more often than the first.
    """
    explained = np.maximum(explained, 0)
    slope = np.interp(top_rate, _TOP_RATES, _PERFECT_SLOPES)
    perfect = slope * np.log(np.arange(1, len(chances) + 1))
    return np.clip(-np.log(chances), 0, np.maximum(explained, perfect - explained))


def biased_labels(setting: Biased, names: Sequence[str]) -> list[int]:
    if isinstance(setting, Mapping):
        setting = [label for label, biased in setting.items() if biased]
    given = np.atleast_1d(np.array([] if setting is None else setting, dtype=object))
    return sorted({label_position(label, names, "position_biased") for label in given})


def _read_positions(position: Table, n_rows: int) -> np.ndarray:
    array = as_array(position)
    check_one_a_row(array, n_rows, "position")
    values = numbers(pd.Series(array.reshape(n_rows)), "position")
    shown = ~np.isnan(values)
    if not shown.any():
        raise ValueError(f"{spelled('position')} is missing in every row, so no row was shown.")
    bad = shown & ((values < 1) | (values > MAX_POSITION) | (values != values.round()))
    if bad.any():
        raise ValueError(
            f"{spelled('position')} must be a whole number from 1 to {MAX_POSITION:,}, but is "
            f"{values[bad.argmax()]:g} in row {row_number(bad.argmax())}. The top of the page is "
            "1, and a row that was not shown has a missing position."
        )
    return np.where(shown, values, 0).astype(np.int32)


def _read_propensity(given: Table) -> Propensity | None:
    if given is None or isinstance(given, Propensity):
        return given
    if isinstance(given, Mapping | pd.Series):  # keyed by position, from 1 or from 0
        first = 0 if 0 in given else 1
        places = range(first, first + len(given))
        given = [given[at] for at in places] if set(given.keys()) == set(places) else ()
    if np.ndim(given) != 1 or not len(given):
        raise ValueError("propensity must be a sequence by position, or a dict of them by label.")
    chances = numbers(pd.Series(as_array(given)), "propensity")
    bad = ~(np.isfinite(chances) & (chances > 0))
    if bad.any():
        raise ValueError(
            f"propensity must be positive and finite, but is {chances[bad.argmax()]:g} at position "
            f"{bad.argmax() + 1}. Give rows that cannot be seen a missing position."
        )
    return Propensity(chances / chances[0])

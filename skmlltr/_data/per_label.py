"""Settings that are given label by label."""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._support.names import listed, suggestion
from skmlltr._support.wording import phrase, spelled

Label = str | int
PerLabel = Mapping[Any, Any] | Sequence[Any] | np.ndarray  # as users give it, and checked here
OneOrPerLabel = str | float | PerLabel


def label_position(label: object, names: Sequence[str], what: str) -> int:
    """The position of a label given by name or, if it is an integer, by position."""
    if isinstance(label, Integral) and not isinstance(label, bool):
        if not 0 <= int(label) < len(names):
            raise ValueError(
                f"{spelled(what)} names label position {label}, but positions run from 0 to "
                f"{len(names) - 1}: {listed(names)}."
            )
        return int(label)
    if not isinstance(label, str) or label not in names:
        raise ValueError(
            f"{spelled(what)} names the label {label!r}, "
            f"which {phrase(python='y does not have', command='is not in --labels')}. "
            f"{suggestion(str(label), list(names))}"
        )
    return list(names).index(label)


def per_label(setting: object, names: Sequence[str], what: str, default: object) -> list[Any]:
    """One value a label, from a dict by name or position, or from a sequence."""
    if isinstance(setting, Mapping | pd.Series):
        given = {label_position(key, names, what): value for key, value in setting.items()}
        if len(given) < len(setting):
            raise ValueError(f"{spelled(what)} names one label twice, by name and by position.")
        values = [given.get(position) for position in range(len(names))]
    elif isinstance(setting, Sequence | np.ndarray) and np.ndim(setting) == 1:
        values = list(setting)
        if len(values) != len(names):
            raise ValueError(
                f"{spelled(what)} has length {len(values)}, but needs one value for each label: "
                f"{listed(names)}."
            )
    else:
        raise ValueError(
            f"{spelled(what)} must be a dict by label or a sequence with one value a label, got "
            f"{setting!r}."
        )
    return [default if value is None else value for value in values]


def one_or_per_label(
    setting: object, names: Sequence[str], what: str, default: object
) -> list[Any]:
    if np.isscalar(setting):
        return [setting] * len(names)
    return per_label(setting, names, what, default)


def checked_number(value: object, label: str, what: str, signed: bool = False) -> float:
    number = float(value) if isinstance(value, Real) else np.nan
    if not np.isfinite(number) or (number < 0 and not signed):
        kind = "finite" if signed else "finite and non-negative"
        raise ValueError(f"{spelled(what)} must be {kind}, but is {value} for label {label!r}.")
    return number


def numbers_per_label(
    setting: object, names: Sequence[str], what: str, default: float = np.nan
) -> np.ndarray:
    """As `per_label`, for non-negative numbers. A label that is left out gets `default`."""
    values = per_label({} if setting is None else setting, names, what, None)
    for name, value in zip(names, values, strict=True):
        if value is not None:
            checked_number(value, name, what)
    return np.array([default if value is None else value for value in values], dtype=np.float64)


def label_weights(setting: object, names: Sequence[str], what: str = "preference") -> np.ndarray:
    """Non-negative weights, not all zero. A label left out of a dict gets zero."""
    weights = numbers_per_label(setting, names, what, default=0.0)
    if not weights.any():
        raise ValueError(f"{spelled(what)} is zero for every label; at least one must be positive.")
    return weights


def is_balanced(preference: object) -> bool:
    if isinstance(preference, str) and preference != "balanced":
        raise ValueError(
            f"{spelled('preference')} must be 'balanced', a dict or a sequence, got {preference!r}."
        )
    return isinstance(preference, str)

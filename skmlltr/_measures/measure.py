"""The seam between a label and all that trains on it or judges it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from skmlltr._measures.top import Listing, Top
from skmlltr._support.wording import phrase, row_number

_MAX_GAIN = 1e300  # leaves room to add up a query's gains in float64
# Of 1, 2 and 4, it gave the best held-out value, mean and recall on a simulated shop, by under 3%.
_SHARPNESS = 2.0


@dataclass(frozen=True)
class Measure(ABC):
    """One label's value on a query, and the weight of swapping two of its rows.

    That weight is the gap in `gains` times the gap in `swap_discounts`.
    """

    name: ClassVar[str]
    takes_negatives: ClassVar[bool] = False
    takes_row_weights: ClassVar[bool] = True

    k: int
    minimize: bool = False
    stated: bool = field(default=True, kw_only=True, compare=False)  # not chosen by "auto"

    def __str__(self) -> str:
        return f"{self.name}@{self.k}"

    @property
    def sign(self) -> int:
        return -1 if self.minimize else 1

    def gains(self, values: np.ndarray) -> np.ndarray:
        return values

    @abstractmethod
    def earned(self, top: Top) -> np.ndarray:
        """Each query's value, before it is divided by its `norms`."""

    @abstractmethod
    def norms(self, listing: Listing) -> np.ndarray:
        """Zero for a query that does not count."""

    def swap_discounts(self, length: int) -> np.ndarray:
        """What each rank is worth in training. They never rise."""
        return log_discounts(length)

    def swap_norms(
        self, listing: Listing, discounts: np.ndarray, mean: Callable[[np.ndarray], float]
    ) -> np.ndarray:
        """What each query's swaps are divided by: the most that it can earn under `discounts`."""
        return listing.ideal(len(discounts)).discounted(discounts)

    def extent(self, least: float, most: float) -> tuple[float, float]:
        """The range of a query's value, given that of the label."""
        return 0.0, 1.0

    def unit(self, reachable: tuple[float, float]) -> tuple[float, float]:
        """The values that the unit-free form calls worst and best."""
        return (1.0, 0.0) if self.minimize else (0.0, 1.0)

    def fault(self, values: np.ndarray, widths: np.ndarray) -> str | None:
        """Why this measure cannot take a label with these values, if it cannot."""
        negative = values < 0
        if not self.takes_negatives and negative.any():
            return (
                f"is negative in row {row_number(negative.argmax())}: {values[negative.argmax()]}, "
                f"and {self.name} takes values from 0 up. "
                + phrase(
                    python="If that means not judged, make it NaN and set "
                    "missing_labels='unknown'. If it is an amount, use measure='value' or 'mean', "
                    "and name a cost in minimize.",
                    command="If that means not judged, make it empty and give --unknown-label. If "
                    "it is an amount, use --measure LABEL=value or mean, and name a cost in "
                    "--minimize.",
                )
            )
        if not self.takes_row_weights and not np.allclose(widths, 1):
            return f"has weights that differ within a query, for which {self.name} is not defined."
        largest = np.fmax.reduce(np.abs(values), keepdims=True)
        with np.errstate(over="ignore"):
            if self.gains(largest) > _MAX_GAIN:
                return (
                    f"reaches {largest[0]:g}, and its gain would overflow. Rescale the label, "
                    "or use "
                    + phrase(python="gain='linear'", command="--gain linear")
                    + " in place of an exponential gain."
                )
        return None


def log_discounts(length: int) -> np.ndarray:
    """DCG's discount at ranks 0 to `length` - 1."""
    return 1 / np.log2(2 + np.arange(length))


def soft_cut(length: int, k: int) -> np.ndarray:
    """About 1 in the top k and 0 far below. A hard cut gives most pairs nothing to learn from."""
    return 1 / (1 + ((np.arange(length) + 0.5) / k) ** _SHARPNESS)

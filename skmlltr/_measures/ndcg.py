"""Normalised discounted cumulative gain (Järvelin and Kekäläinen, 2002)."""

from dataclasses import dataclass

import numpy as np

from skmlltr._data.grades import is_grade, level_counts
from skmlltr._measures.measure import Measure, log_discounts
from skmlltr._measures.top import Listing, Top


@dataclass(frozen=True)
class Ndcg(Measure):
    name = "ndcg"

    exponential: bool = False

    def gains(self, values: np.ndarray) -> np.ndarray:
        grades = np.maximum(values, 0) if (values < 0).any() else values
        return np.exp2(grades) - 1 if self.exponential else grades

    def fault(self, values: np.ndarray, widths: np.ndarray) -> str | None:
        """A stray negative row leaves a grade a grade, and gains nothing."""
        if (values < 0).any() and is_grade([level_counts(values)]):
            values = np.maximum(values, 0)
        return super().fault(values, widths)

    def earned(self, top: Top) -> np.ndarray:
        return top.discounted(log_discounts(min(self.k, len(top.rank))))

    def norms(self, listing: Listing) -> np.ndarray:
        return self.earned(listing.ideal(self.k))

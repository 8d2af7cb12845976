"""The top ranks of every query under one ranking, which is all that a measure looks at."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skmlltr._data.queries import Queries
from skmlltr._data.reducer import Reducer
from skmlltr._kernels.jit import in_parts
from skmlltr._kernels.ordering import ranked_rows
from skmlltr._kernels.ranks import fill_ranks


@dataclass(frozen=True, eq=False)
class Top:
    """One label at each rank, query after query. Tied rows share their ranks evenly."""

    starts: np.ndarray  # where each query's ranks begin
    rank: np.ndarray  # from 0
    gain: np.ndarray
    filled: np.ndarray  # 0 below the last row that is known and retrieved
    tie_start: np.ndarray
    tie_size: np.ndarray
    above_tie: np.ndarray  # the sum of the gains

    def total(self, by_rank: np.ndarray, k: int) -> np.ndarray:
        """Each query's sum over its first k ranks."""
        return np.add.reduceat(np.where(self.rank < k, by_rank, 0), self.starts)

    def discounted(self, discounts: np.ndarray) -> np.ndarray:
        """Each query's sum of gain times discount, as far as the discounts go."""
        return self.total(self.gain * discounts.take(self.rank, mode="clip"), len(discounts))


@dataclass(frozen=True, eq=False)
class Listing:
    """One label's rows."""

    queries: Queries
    gains: np.ndarray  # NaN where unknown
    widths: np.ndarray  # as in `Labels`

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Each query's, over its known rows."""
        weighted = values * self.widths if self.widths.size else values
        return np.bincount(self.queries.codes, np.where(np.isnan(self.gains), 0, weighted))

    def as_seen(self, chances: np.ndarray, reducer: Reducer) -> Self:
        """With each gain divided by its row's chance of being seen, and each width multiplied.

        A click on i then outweighs j by j's chance, and a click on j outweighs i by i's. Both pulls
        are expected to carry the product of the chances, so position favours neither row, and no
        rare click weighs much. This is the estimator of Mantel and Haenszel (1959).
        """
        widths = chances * self.widths if self.widths.size else chances
        mean = reducer.mean(widths[:, np.newaxis], ~np.isnan(self.gains[:, np.newaxis]))
        widths = widths / np.nan_to_num(mean, nan=1)
        return replace(self, gains=self.gains / chances, widths=widths.astype(np.float32))

    def above_least(self, sign: int) -> Self:
        """With gains that are better when larger, and 0 for the worst of each query."""
        queries = self.queries
        gains = sign * self.gains
        least = np.fmin.reduceat(gains[queries.rows], queries.offsets[:-1])
        return replace(self, gains=gains - least[queries.codes])

    def ideal(self, k: int, sign: int = 1) -> Top:
        """The first k ranks in falling order of gain or, with a `sign` of -1, in rising order."""
        gains = self.gains[np.newaxis]
        widths = self.widths[np.newaxis]
        return tops(self.queries, sign * self.gains, gains, widths, k)[0]


def tops(
    queries: Queries, scores: np.ndarray, gains: np.ndarray, widths: np.ndarray, k: int
) -> list[Top]:
    """The first k ranks under `scores`, for each row of `gains`."""
    sizes = np.minimum(queries.sizes, min(k, len(scores)))
    starts = np.append(0, sizes.cumsum())
    found = np.zeros((len(gains), 5, starts[-1]))
    ranked = ranked_rows(queries.offsets, queries.rows, scores)
    in_parts(fill_ranks, queries.offsets, ranked, scores, gains, widths, starts, found)
    rank = np.arange(starts[-1]) - starts[:-1].repeat(sizes)
    return [Top(starts[:-1], rank, *label) for label in found]

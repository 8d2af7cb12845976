"""How sums cross workers."""

from itertools import product
from typing import TypeVar

import numpy as np
import pandas as pd

Summary = TypeVar("Summary")
Maker = TypeVar("Maker")


class Reducer:
    """On one machine, there is nothing to cross. Every shard must make the same calls."""

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of every shard's `values`."""
        return values

    def gathered(self, summary: Summary) -> list[Summary]:
        """Every shard's `summary`, in one order for all. It must not grow with the rows."""
        return [summary]

    def first(self, summary: Summary) -> Summary:
        """The first shard's."""
        return summary

    def tally(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The distinct `values` of all shards, and each one's sum in each row of `weights`."""
        levels, level = np.unique(values, return_inverse=True)
        return levels, np.array([np.bincount(level, row, len(levels)) for row in weights])

    def any(self, flag: object) -> bool:
        return bool(self.total(np.array(int(bool(flag)))))

    def least(self, count: int, *keys: np.ndarray) -> np.ndarray:
        """The mask of the `count` items of all shards that sort first by these uint64 `keys`.

        Only counts cross: of the keys' first byte, then of the next among those still in doubt.
        """
        chosen = np.zeros(len(keys[0]), dtype=bool)
        doubtful = np.arange(len(keys[0]))
        for key, shift in product(keys, range(56, -1, -8)):
            if not count:
                break
            digits = (key[doubtful] >> shift).astype(np.uint8)
            counts = self.total(np.bincount(digits, minlength=256))
            edge = int(np.searchsorted(counts.cumsum(), count, "right"))
            chosen[doubtful[digits < edge]] = True
            count = count - counts[:edge].sum()
            doubtful = doubtful[digits == edge]
        return chosen

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted mean over all queries of each column, skipping NaN. NaN if none is left."""
        columns = np.ascontiguousarray(values.T)  # so that each is rounded as it would be alone
        counted = np.where(np.isnan(columns), 0, weights.T)
        sums = self.total(np.array([np.nansum(columns * counted, axis=1), counted.sum(axis=1)]))
        with np.errstate(invalid="ignore"):
            return sums[0] / sums[1]

    def grower(self, local: Maker) -> Maker:
        """What to call in place of the class `local`, so that one tree is grown on all shards."""
        return local


LOCAL = Reducer()


def random_keys(keys: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A new random uint64 for each key. It owes nothing to the others, so shards draw as one."""
    return pd.util.hash_array(keys.astype(np.uint64) ^ np.uint64(rng.integers(2**63)))

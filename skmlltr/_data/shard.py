"""One worker's share of a table's queries."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from skmlltr._data.features import Features
from skmlltr._data.grades import is_grade, level_counts
from skmlltr._data.labels import Labels
from skmlltr._data.reducer import Reducer


@dataclass(frozen=True, eq=False, kw_only=True)
class Shard(Features):
    """A ranker takes one in place of X, and then sums over all shards through its `reducer`."""

    reducer: Reducer
    keys: np.ndarray  # each row's place in the whole table
    columns: pd.DataFrame | None = None  # those with a role of their own, such as the segment

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.schema.n_features

    def settled(self, labels: Labels) -> Labels:
        """Its labels, with the ranges and kinds of the whole table's."""
        counts = self.reducer.gathered(list(map(level_counts, labels.values)))
        grades = [is_grade(parts) for parts in zip(*counts, strict=True)]
        least, most = np.transpose(self.reducer.gathered(labels.ranges))
        ranges = np.column_stack([np.fmin.reduce(least, axis=1), np.fmax.reduce(most, axis=1)])
        return replace(labels, ranges=ranges, grades=grades)

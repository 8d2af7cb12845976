"""One worker's share of a table's queries."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from skmlltr._data.features import Features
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

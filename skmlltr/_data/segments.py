"""Which segment, such as a country, each query is in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from skmlltr._data.categories import Category, encode, learn_categories
from skmlltr._data.groups import query_values
from skmlltr._data.queries import Queries
from skmlltr._data.reducer import Reducer
from skmlltr._data.tables import Table
from skmlltr._support.wording import spelled

MAX_SEGMENTS = 300  # more than there are countries. Each takes about 1 MB to certify


@dataclass(frozen=True, eq=False)
class Segments:
    names: list[Category]
    codes: np.ndarray  # each query's, as a position in `names`
    column: str | None = None  # of X, if they were read from one

    @classmethod
    def read(cls, segment: Table, queries: Queries, column: str | None, reducer: Reducer) -> Self:
        values = query_values(segment, queries, "segment")
        found = reducer.gathered(learn_categories(values)[: MAX_SEGMENTS + 1])
        names = learn_categories(pd.Series([name for own in found for name in own], dtype=object))
        if len(names) > MAX_SEGMENTS:
            raise ValueError(
                f"{spelled('segment')} has more than {MAX_SEGMENTS} values, which is the limit. "
                "Join the small segments into larger ones."
            )
        return cls(names, encode(values, names, "segment").astype(np.int64), column)

    def take(self, queries: np.ndarray) -> Self:
        return replace(self, codes=self.codes[queries])

"""The page that is served, where one seller or brand may have only so many of the top places."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd

from skmlltr._data.columns import column_of
from skmlltr._data.queries import Queries
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import in_parts
from skmlltr._kernels.ordering import ranked_rows
from skmlltr._kernels.pages import cap_pages
from skmlltr._support.wording import spelled


@dataclass(frozen=True, eq=False)
class PageCap:
    values: np.ndarray  # columns x rows: a code for each value, or -1 where it is missing
    most: np.ndarray  # how many rows with one value each column allows
    k: int

    @classmethod
    def read(cls, caps: Mapping[str, int] | None, X: Table, k: int) -> Self | None:
        caps = checked_caps(caps)
        if not caps:
            return None
        codes = [pd.factorize(column_of(X, name, "page_cap"))[0] for name in caps]
        return cls(np.array(codes, dtype=np.int32), np.array([*caps.values()], np.int32), int(k))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, values=self.values.take(rows, axis=1))

    def served(self, queries: Queries, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's 1-based position on the page, and scores that rank the rows in that way.

        Rows are placed from the best down. One that would exceed a cap waits until the top k are
        full, or until no other row is left. Neighbours that were tied stay tied in the scores.
        """
        positions = np.empty(len(scores), dtype=np.int64)
        capped = np.empty(len(scores))
        caps = (self.values, self.most, self.k)
        ranked = ranked_rows(queries.offsets, queries.rows, scores)
        in_parts(cap_pages, queries.offsets, ranked, scores, *caps, positions, capped)
        return positions, capped


def checked_caps(caps: object) -> dict[str, int]:
    name = spelled("page_cap")
    if caps is None:
        return {}
    if not isinstance(caps, Mapping):
        raise ValueError(f"{name} must be a dict such as {{'seller': 2}}, got {caps!r}.")
    for column, most in caps.items():
        if isinstance(most, bool) or not isinstance(most, Integral) or most < 1:
            raise ValueError(
                f"{name} must be a whole number of at least 1, but is {most!r} for {column!r}."
            )
    return {str(column): min(int(most), 2**31 - 1) for column, most in caps.items()}

"""Noticing that cross-validation by rows has put one query on both sides of a split.

A shared id proves nothing: the training rows may be scored again, and two files may each number
their queries from 0. So the test rows must also look like a fold of the training rows' table.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from skmlltr._data import groups
from skmlltr._data.queries import id_series
from skmlltr._data.tables import Table
from skmlltr._support.wording import row_number

_MOST_FOLDS = 20  # with more allowed, almost any small table would have the size of a fold
_INDEX_SAMPLE = 1000  # even the smallest fold would hold about 50 of them, were it training rows


@dataclass(frozen=True, eq=False)
class TrainingQueries:
    """What a fitted ranker remembers of its rows. It holds hashes, and is not saved to a file."""

    n_rows: int
    id_hashes: np.ndarray  # one a query
    index_hashes: np.ndarray | None  # of a sample of a pandas table's row labels

    @classmethod
    def of(cls, X: Table, qid: Table) -> Self:
        codes, id_hashes = _hashed_ids(qid)
        sample = slice(None, None, max(len(codes) // _INDEX_SAMPLE, 1))
        return cls(len(codes), id_hashes, _hashed_index(X, sample))

    def check(self, X: Table, qid: Table) -> None:
        """Raise if these rows seem to be the rest of a training query."""
        codes, id_hashes = _hashed_ids(qid)
        shared = np.isin(id_hashes, self.id_hashes)
        if not (shared.any() and self._is_size_of_fold(len(codes))):
            return
        if _only_at_ends(shared, codes) or self._is_spread_over_queries(X, codes):
            raise ValueError(
                f"The split cuts the query of row {row_number(shared[codes].argmax())} in two: "
                "its other rows trained this ranker, so the score would be too high. Pass "
                "cv=skmlltr.QueryKFold(), which keeps queries whole. If these are different "
                "queries, give them different ids."
            )

    def _is_size_of_fold(self, n_test_rows: int) -> bool:
        fold_sizes = (self.n_rows + n_test_rows) / np.arange(2, _MOST_FOLDS + 1)
        return bool((np.abs(fold_sizes - n_test_rows) < 1).any())

    def _is_spread_over_queries(self, X: Table, codes: np.ndarray) -> bool:
        """Whether the rows look like a few of each query, as a fold of shuffled rows does."""
        is_scattered = bool((np.diff(codes) < 0).any())
        rows_per_query = len(codes) / (codes.max() + 1)
        is_thin = rows_per_query < self.n_rows / len(self.id_hashes) / 2
        index_hashes = _hashed_index(X, slice(None))
        if index_hashes is None or self.index_hashes is None:
            return is_scattered and is_thin
        return (is_scattered or is_thin) and not np.isin(self.index_hashes, index_hashes).any()


def check_not_cut(ranker: object, X: Table, qid: Table) -> None:
    """A loaded ranker, or another library's, remembers no queries and is not checked."""
    remembered = getattr(ranker, "_training_queries", None)
    if remembered is not None:
        remembered.check(X, qid)


def _only_at_ends(shared: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the first or last query is shared and none between, as in a fold of sorted rows."""
    between = np.delete(shared, codes[[0, -1]])
    return not shared.all() and not between.any()


def _hashed_ids(qid: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each row's query, numbered in order of first appearance, and a hash of each query's id."""
    codes, distinct = pd.factorize(id_series(qid))
    return codes, groups.id_hashes(pd.Series(distinct))


def _hashed_index(X: Table, rows: slice) -> np.ndarray | None:
    if not isinstance(X, pd.DataFrame):
        return None
    return pd.util.hash_pandas_object(X.index[rows]).to_numpy()

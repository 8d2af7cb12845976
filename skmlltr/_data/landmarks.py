"""Knowing a query again after it has gained or lost rows, or its numbers were rounded.

A query's landmark is the row with the lowest hash. Any query that holds that row is taken for it.
"""

import numpy as np
import pandas as pd

from skmlltr._data.groups import rough_row_hashes
from skmlltr._data.ranking_data import RankingData

# Of the queries. If more hold the landmark of another, as where the features describe only the
# item, a row does not tell which query it is from.
_MOST_SHARED = 0.01


def landmarks(data: RankingData) -> np.ndarray:
    """One for each query."""
    lowest = np.minimum.reduceat(_hashes(data)[data.queries.rows], data.queries.offsets[:-1])
    return pd.util.hash_array(lowest)  # so that the lowest landmarks are a fair sample


def telling_landmarks(data: RankingData) -> np.ndarray:
    """Those of the counted queries of this shard, or none if rows recur among queries."""
    counted = data.counted_queries
    found = np.unique(landmarks(data)[counted])
    rows = np.flatnonzero(_is_among(data, found) & counted[data.queries.codes])
    holders = [_hashes(data)[rows], data.fingerprints[data.queries.codes[rows]]]
    n_shared = len(pd.MultiIndex.from_arrays(holders).unique()) - len(found)
    n_shared, n_found = data.reducer.total(np.array([n_shared, len(found)]))
    return found if n_shared <= _MOST_SHARED * n_found else found[:0]


def holds_any(data: RankingData, others: np.ndarray) -> np.ndarray:
    """The mask of the queries that hold one of these landmarks."""
    return np.bincount(data.queries.codes, _is_among(data, others)) > 0


def _is_among(data: RankingData, found: np.ndarray) -> np.ndarray:
    return pd.Index(pd.util.hash_array(_hashes(data))).isin(found)


def _hashes(data: RankingData) -> np.ndarray:
    return data.derived(rough_row_hashes, lambda: rough_row_hashes(data.features))

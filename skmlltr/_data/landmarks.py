"""Knowing a query again after it has gained or lost rows, or its numbers were rounded.

A query's landmark is the row with the lowest hash. If that row is in no other query, any later
query that holds it is taken for the same one.
"""

import numpy as np
import pandas as pd

from skmlltr._data.groups import row_hashes
from skmlltr._data.ranking_data import RankingData

_MOST_MISTAKEN = 0.03  # the share of new queries that may hold a landmark by chance
_MOST_HOLDERS = 5  # a row in more of the later queries is a default or a popular item


def landmarks(data: RankingData) -> np.ndarray:
    """One for each query."""
    # Hashed again, so that the lowest landmarks are a fair sample.
    return pd.util.hash_array(_of_queries(np.minimum, data))


def telling_landmarks(data: RankingData) -> np.ndarray:
    """Those that one query alone holds in this shard. None if rows often recur by chance."""
    found = np.unique(landmarks(data)[data.counted_queries])
    places = _places(data, found)
    # Had it come later, the second of two holders would have been taken for the first. That is
    # no mistake if they are near copies, which mostly share their highest hash too.
    n_pairs = np.sum(_n_holders(data, places, len(found), _of_queries(np.maximum, data)) == 2)
    n_pairs, n_found, n_shards = data.reducer.total(np.array([n_pairs, len(found), 1]))
    if n_pairs * n_shards > _MOST_MISTAKEN * n_found:  # pairs that span shards are not seen
        return found[:0]
    return np.asarray(found[_n_holders(data, places, len(found), data.fingerprints) == 1])


def holds_any(data: RankingData, others: np.ndarray) -> np.ndarray:
    """The mask of the queries that hold one of these distinct landmarks of other data."""
    places = _places(data, others)
    rare = np.flatnonzero(_n_holders(data, places, len(others), data.fingerprints) <= _MOST_HOLDERS)
    return np.bincount(data.queries.codes, np.isin(places, rare)) > 0


def _n_holders(
    data: RankingData, places: np.ndarray, n_landmarks: int, keys: np.ndarray
) -> np.ndarray:
    """How many of this shard's queries hold each landmark. Those of one key count once."""
    rows = np.flatnonzero((places >= 0) & data.counted_queries[data.queries.codes])
    held = pd.MultiIndex.from_arrays([places[rows], keys[data.queries.codes[rows]]])
    return np.bincount(held.unique().get_level_values(0), minlength=n_landmarks)


def _places(data: RankingData, found: np.ndarray) -> np.ndarray:
    """Each row's place among the landmarks, or -1."""
    return np.asarray(pd.Index(found).get_indexer(pd.util.hash_array(_hashes(data))))


def _of_queries(extreme: np.ufunc, data: RankingData) -> np.ndarray:
    return np.asarray(extreme.reduceat(_hashes(data)[data.queries.rows], data.queries.offsets[:-1]))


def _hashes(data: RankingData) -> np.ndarray:
    # Without the 1, a row of zeros would always be the lowest.
    return data.derived(
        _hashes, lambda: pd.util.hash_array(row_hashes(data.features, rough=True) + np.uint64(1))
    )

"""Each feature's ranks as normal deviates, so that neither its unit nor its outliers matter."""

from itertools import pairwise

import numpy as np
from scipy.special import ndtri

from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import random_keys
from skmlltr._kernels.jit import blocks, in_parts

UNIT = 40  # one standard deviation, so that three fit in a byte
_MOST_FEATURES = 200  # a quadratic function of more would take too long to fit
_N_EDGES = 250  # with infinity and NaN, their bins fit in a byte too
BLOCK_ROWS = 2**14  # few enough to copy


def normal_features(data: RankingData) -> np.ndarray:
    """Of the features that are numbers, as features x rows. A missing value counts as the median.

    There are none if X is sparse or very wide.
    """
    features = data.features
    reducer = data.reducer
    columns = np.setdiff1d(range(features.schema.n_features), list(features.schema.categories))
    if len(columns) > _MOST_FEATURES or not isinstance(features.whole, np.ndarray):
        return np.empty((0, features.n_rows), dtype=np.int8)
    counted = data.counted_queries[data.queries.codes]
    keys = np.arange(features.n_rows) if data.keys is None else data.keys
    turns = random_keys(keys, np.random.default_rng(0))
    drawn = reducer.least(_N_EDGES, (~counted).astype(np.uint64), turns) & counted
    sample = features.take(np.flatnonzero(drawn)).matrix
    edges = [_edges(data, sample[:, column]) for column in columns]

    bins = np.empty((len(columns), features.n_rows), dtype=np.uint8)

    def fill(first: int, last: int, offsets: np.ndarray) -> None:
        for start, end in pairwise(offsets[first : last + 1]):
            matrix = features.take(np.arange(start, end)).matrix
            for at, column in enumerate(columns):
                bins[at, start:end] = edges[at].searchsorted(matrix[:, column])

    in_parts(fill, blocks(features.n_rows, BLOCK_ROWS))
    scores = bins.view(np.int8)  # each feature's bins are overwritten by their scores
    for at, own in enumerate(edges):
        counts = reducer.total(np.bincount(bins[at, counted], minlength=len(own) + 1))[:-1]
        middles = (counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1)
        table = np.append(np.rint(UNIT * ndtri(middles).clip(-3, 3)), 0)
        scores[at] = table.astype(np.int8)[bins[at]]
    return scores


def _edges(data: RankingData, sample: np.ndarray) -> np.ndarray:
    """The upper ends of some bins. NaN sorts after the last one."""
    known = np.unique(np.append(sample[~np.isnan(sample)], sample.dtype.type(np.inf)))
    return np.unique(np.concatenate(data.reducer.gathered(known)))

"""Queries that are not independent: those of one user, and copies of one query."""

from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse

from skmlltr._data.features import Features
from skmlltr._data.queries import Queries, id_series
from skmlltr._data.reducer import LOCAL, Reducer
from skmlltr._data.tables import Table
from skmlltr._support.wording import row_number, spelled

BATCHES = 128  # they give a standard error within about 6%
_CELLS_AT_ONCE = 2**15  # so that a block's copies stay in the cache
_ROUGH_STEP = np.uint64(2**15)  # in a float32's bits: between two and three decimal digits stay


@dataclass(frozen=True, eq=False)
class Groups:
    """The independent draws among some queries, as a matrix of groups x queries.

    The first `n_first` groups hold each query once: by user or, without users, by content. With
    users, further groups hold the repeated queries again, by content.
    """

    members: scipy.sparse.csr_array
    n_first: int

    @classmethod
    def exact(cls, fingerprints: np.ndarray, users: np.ndarray | None) -> Self:
        """A group for each user and each repeated query."""
        codes = [_numbered(keys, among) for keys, among in _groupings(fingerprints, users, LOCAL)]
        blocks = [_members(own, own.max() + 1) for own in codes]
        return cls(scipy.sparse.vstack(blocks, format="csr"), blocks[0].shape[0])

    @classmethod
    def batched(cls, fingerprints: np.ndarray, users: np.ndarray | None, reducer: Reducer) -> Self:
        """The groups dealt into `BATCHES` batches, so that their sums have a fixed size."""
        blocks = [
            _members(np.where(among, _batches(keys, among, reducer), -1), BATCHES)
            for keys, among in _groupings(fingerprints, users, reducer)
        ]
        return cls(scipy.sparse.vstack(blocks, format="csr"), BATCHES)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self.members @ values)


def _groupings(
    fingerprints: np.ndarray, users: np.ndarray | None, reducer: Reducer
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each way to group the queries: a key a query, and the mask of those that it covers."""
    every = np.ones(len(fingerprints), dtype=bool)
    if users is None:
        return [(fingerprints, every)]
    distinct, counts = np.unique(np.concatenate(reducer.gathered(fingerprints)), return_counts=True)
    if (counts == 1).all():
        return [(users, every)]
    return [(users, every), (fingerprints, np.isin(fingerprints, distinct[counts > 1]))]


def _numbered(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    codes = np.full(len(keys), -1)
    codes[among] = pd.factorize(keys[among])[0]
    return codes


def _batches(keys: np.ndarray, among: np.ndarray, reducer: Reducer) -> np.ndarray:
    """By hash. A few groups get a batch each, since every one of them counts."""
    fewest = np.unique(keys[among])[: BATCHES + 1]
    known = np.unique(np.concatenate(reducer.gathered(fewest)))
    if len(known) <= BATCHES:
        return known.searchsorted(keys)
    return (pd.util.hash_array(keys) % BATCHES).astype(np.int64)


def _members(codes: np.ndarray, n_groups: int) -> scipy.sparse.csr_array:
    queries = np.flatnonzero(codes >= 0)
    entries = (np.ones(len(queries)), (codes[queries], queries))
    return scipy.sparse.csr_array(entries, shape=(n_groups, len(codes)))


def query_values(column: Table, queries: Queries, parameter: str) -> pd.Series:
    """Each query's value in a column that has one a row, and must not vary within a query."""
    name = spelled(parameter)
    n_rows = len(queries.codes)
    if isinstance(column, str) or np.shape(column)[:1] != (n_rows,):
        raise ValueError(f"{name} must have one value for each of the {n_rows} rows.")
    values = id_series(column)
    codes = pd.factorize(values)[0]
    if (codes < 0).any():
        raise ValueError(
            f"{name} is missing in row {row_number(codes.argmin())}. Every query needs one: give "
            f"such rows a value of their own, such as {_FILLERS[parameter]}."
        )
    first_rows = queries.rows[queries.offsets[:-1]]
    differs = codes != codes[first_rows][queries.codes]
    if differs.any():
        row = differs.argmax()
        first = first_rows[queries.codes[row]]
        pair = values.iloc[[first, row]].tolist()
        raise ValueError(
            f"{name} varies within a query: it is {pair[0]!r} in row {row_number(first)}, and "
            f"{pair[1]!r} in row {row_number(row)}. A query has one {parameter}."
        )
    return values.iloc[first_rows].reset_index(drop=True)


_FILLERS = {"user": "the query's id", "segment": "'unknown'"}


def id_hashes(ids: pd.Series) -> np.ndarray:
    """A uint64 for each id. Equal ids get the same one in any process, whatever their dtype."""
    codes, distinct = pd.factorize(ids)
    texts = np.array(list(map(_id_text, distinct.tolist())), dtype=object)
    return pd.util.hash_array(texts, categorize=False)[codes]


def _id_text(value: Table) -> str:
    is_whole = isinstance(value, Real) and value % 1 == 0
    return str(int(value)) if is_whole else str(value)


def query_fingerprints(row_hashes: np.ndarray, queries: Queries) -> np.ndarray:
    """A uint64 for each query, which is the same for the same rows in any order."""
    mixed = pd.util.hash_array(row_hashes)
    return np.add.reduceat(mixed[queries.rows], queries.offsets[:-1])


def row_hashes(features: Features, rough: bool = False) -> np.ndarray:
    """A uint64 for each row, whether its numbers come as float32 or float64, dense or sparse.

    A `rough` one nearly always stays the same when the numbers are rounded to six digits.
    """
    bits = _rough_bits if rough else _bits
    n_columns = features.schema.n_features
    factors = pd.util.hash_array(np.arange(1, n_columns + 1)) | np.uint64(1)
    if scipy.sparse.issparse(features.whole):
        matrix = features.matrix
        sums = np.append(np.uint64(0), np.cumsum(bits(matrix.data) * factors[matrix.indices]))
        return np.diff(sums[matrix.indptr])
    n_blocks = 1 + features.n_rows * n_columns // _CELLS_AT_ONCE
    blocks = np.array_split(np.arange(features.n_rows), n_blocks)
    matrices = (features.take(rows).matrix for rows in blocks)
    return np.concatenate([np.einsum("ij,j->i", bits(matrix), factors) for matrix in matrices])


def _rough_bits(values: np.ndarray) -> np.ndarray:
    return (_bits(values) + _ROUGH_STEP // 2) // _ROUGH_STEP


def _bits(values: np.ndarray) -> np.ndarray:
    """Those of the float32 values. Zero has none, and all NaNs have the same."""
    with np.errstate(over="ignore"):
        single = np.add(values, 0, dtype=np.float32)  # which also turns -0.0 into 0.0
    single[np.isnan(single)] = np.nan
    return single.view(np.uint32).astype(np.uint64)

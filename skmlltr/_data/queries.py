"""Which rows belong to which query."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from skmlltr._data.tables import Table, as_array
from skmlltr._support.wording import row_number


@dataclass(frozen=True, eq=False)
class Queries:
    """Rows grouped into queries, which are numbered in order of first appearance."""

    codes: np.ndarray  # each row's query

    @classmethod
    def read(cls, qid: Table, n_rows: int) -> Self:
        return cls(_number_ids(qid, n_rows))

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.codes)

    @cached_property
    def rows(self) -> np.ndarray:
        """Row numbers, query after query. Query q has `rows[offsets[q]:offsets[q + 1]]`."""
        return np.argsort(self.codes, kind="stable")

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def take(self, rows: np.ndarray) -> tuple[Self, np.ndarray]:
        """The queries of these rows, and which of the present ones they are."""
        codes, kept = pd.factorize(self.codes[rows])
        return type(self)(codes.astype(np.int64, copy=False)), kept

    def normal_scores(self, scores: np.ndarray) -> np.ndarray:
        """Each row's rank within its query as a normal deviate. Tied rows share theirs."""
        ranks = pd.Series(scores).groupby(self.codes).rank().to_numpy()
        return np.asarray(ndtri((ranks - 0.5) / self.sizes[self.codes]))

    def positions(self, scores: np.ndarray) -> np.ndarray:
        """Each row's 1-based position in its query. Tied rows keep their order."""
        order = np.lexsort((-scores, self.codes))
        positions = np.empty(len(order), dtype=np.int64)
        positions[order] = np.arange(1, len(order) + 1) - self.offsets[self.codes[order]]
        return positions


def _number_ids(qid: Table, n_rows: int) -> np.ndarray:
    ids = id_series(qid)
    if len(ids) != n_rows:
        ids = ids.infer_objects()
        if pd.api.types.is_numeric_dtype(ids) and ids.sum() == n_rows:
            raise ValueError(
                f"qid has {len(ids)} values that add up to the {n_rows} rows, so they look like "
                "group sizes. Convert them to one id a row: "
                "qid = np.repeat(np.arange(len(sizes)), sizes)."
            )
        raise ValueError(f"qid must have one id a row, but has {len(ids)} for {n_rows} rows.")
    codes, distinct = pd.factorize(ids)
    # Nullable and Arrow floats can hold a NaN that pandas does not count as missing.
    missing = np.append(pd.isna(np.asarray(distinct)), True)[codes]
    if missing.any():
        raise ValueError(
            f"qid is missing in row {row_number(missing.argmax())}. Every row needs a query id."
        )
    if ids.dtype.kind == "f" and n_rows:
        precision = np.finfo(getattr(ids.dtype, "numpy_dtype", ids.dtype))
        if np.abs(distinct).max() >= 2.0 ** (precision.nmant + 1):
            raise ValueError(
                f"qid holds {ids.dtype} values too large for that type to keep ids distinct, so "
                "queries may have merged. Read the ids as integers or text."
            )
    return codes.astype(np.int64, copy=False)


def id_series(qid: Table) -> pd.Series:
    """The ids, one an element. An id of several fields is a tuple."""
    ids = _as_series(qid)
    if ids.dtype.kind in "OV" and len(ids) and isinstance(ids.iloc[0], dict):  # a struct
        return pd.Series([tuple(id.values()) if isinstance(id, dict) else None for id in ids])
    return ids


def _as_series(qid: Table) -> pd.Series:
    if qid is None:
        raise ValueError("No query ids: pass qid= with one id a row.")
    if isinstance(qid, pd.Series):
        return qid
    if isinstance(qid, list | tuple | range):
        # NumPy would coerce mixed ids to one type, merging 1 with "1".
        mixed = pd.Series(qid, dtype=object)
        return mixed.infer_objects() if pd.api.types.infer_dtype(mixed) == "floating" else mixed
    ids = as_array(qid)
    if ids.ndim == 0 or ids.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"qid must have one id a row, but has shape {ids.shape}. "
            "To name a column of X, set qid_column."
        )
    return pd.Series(ids.ravel())

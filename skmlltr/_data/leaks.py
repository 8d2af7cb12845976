"""Features that hold what is not known when a query is ranked."""

import numpy as np
import pandas as pd
import scipy.sparse

from skmlltr._data.features import Features
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._support.errors import warn_caller
from skmlltr._support.wording import phrase

_PROBED_ROWS = 400
_FEWEST_REPEATS = 10  # of a position, so that no feature follows the positions by chance

_SAMPLE_ROWS, _FEWEST_QUERIES, _PROBED_QUERIES = 20_000, 30, 100
# Of the way from a random order's NDCG to 1. No feature of the simulated shop, MSLR, MQ2008 or
# KuaiRand goes so far, and Expedia's amount paid goes all of it.
_GIVEN_AWAY = 0.95
_SUSPECT = 0.85  # the share of queries whose best row a feature must put above their worst


def refuse_position_feature(data: RankingData) -> None:
    """Raise if a feature is the position, or rises or falls with it and nothing else."""
    if (exposure := data.labels.exposure) is None:
        return
    shown = np.flatnonzero(exposure.positions)
    rows = np.random.default_rng(0).choice(shown, min(len(shown), _PROBED_ROWS), replace=False)
    rows = rows[exposure.positions[rows].argsort()]
    steps = np.sign(np.diff(exposure.positions[rows]))
    if not steps.any() or (steps == 0).sum() < _FEWEST_REPEATS:
        return
    columns, values = _filled_columns(data.features, rows)
    with np.errstate(invalid="ignore"):
        moves = np.sign(np.diff(values, axis=0)).T
    if (follows := (moves == steps).all(axis=1) | (moves == -steps).all(axis=1)).any():
        raise ValueError(
            f"The feature {_name(data.features, columns[follows.argmax()])} is the position at "
            "which a row was shown, which is not known until it is ranked. "
            + phrase(python="Drop it from X.", command="Name it in --drop.")
        )


def notice_leaks(data: RankingData, labels: list[int]) -> None:
    """Warn of a feature that alone orders one of these labels, unless that label is a feature."""
    queries, features = data.queries, data.features
    turn = np.random.default_rng(0).random(len(queries)) * features.n_rows
    sample = np.flatnonzero((turn < _SAMPLE_ROWS)[queries.codes])
    columns = {name.rpartition("__")[2] for name in features.schema.names or ()}  # less any prefix
    for label in labels:
        name, values = data.labels.names[label], data.labels.values[label]
        known = sample[~np.isnan(values[sample])]
        if name.rpartition("__")[2] not in columns and (found := _leak(data, values, known)):
            warn_caller(
                f"The feature {_name(features, found[0])} gives the label {name!r} away: ranking "
                f"by it alone reaches an NDCG of {found[1]:.3f}. Unless it is known when a query "
                f"is ranked, {phrase(python='drop it from X', command='name it in --drop')}, "
                "or held-out figures will be far too good."
            )


def dense_columns(matrix: Table, columns: np.ndarray) -> np.ndarray:
    chosen = matrix[:, columns]
    return chosen.toarray() if scipy.sparse.issparse(chosen) else chosen


def _leak(data: RankingData, values: np.ndarray, rows: np.ndarray) -> tuple[int, float] | None:
    """The column that gives these values away, and its NDCG. Two rows a query name the suspect."""
    codes = data.queries.codes
    by_query = pd.Series(values[rows], rows).groupby(codes[rows])
    ends = np.array([by_query.idxmax(), by_query.idxmin()], dtype=np.int64)
    ends = ends[:, ends[0] != ends[1]][:, :_PROBED_QUERIES]
    columns, found = _filled_columns(data.features, ends.ravel())
    if ends.shape[1] < _FEWEST_QUERIES or not len(columns):
        return None
    if data.features.schema.names is None and (values[ends.ravel()] == found.T).all(axis=1).any():
        return None
    # A column that is filled only after a click is missing elsewhere.
    signed = np.nan_to_num(np.hstack([found, -found]), nan=-np.inf)
    right = np.greater(*np.split(signed, 2)).mean(axis=0)
    rows = rows[np.isin(codes[rows], codes[ends[0]])]
    gains = pd.Series(values[rows] - min(values[rows].min(), 0))

    def dcg(scores: np.ndarray) -> pd.Series:
        """Each query's, with tied rows sharing their gains."""
        ranks = pd.Series(scores).groupby(codes[rows]).rank(method="first", ascending=False)
        shared = gains.groupby([codes[rows], scores]).transform("mean")
        return (shared / np.log2(1 + ranks)).groupby(codes[rows]).sum()

    for at in np.argsort(-right, kind="stable")[: min((right >= _SUSPECT).sum(), 3)]:
        column, sign = columns[at % len(columns)], -1 if at >= len(columns) else 1
        scores = sign * dense_columns(data.features.take(rows).matrix, np.array([column]))[:, 0]
        ideal = dcg(gains.to_numpy())
        own, chance = (
            (dcg(s) / ideal).mean() for s in (np.nan_to_num(scores, nan=-np.inf), 0 * rows)
        )
        if own - chance >= _GIVEN_AWAY * (1 - chance):
            return column, own
    return None


def _filled_columns(features: Features, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the columns that may hold anything in these rows, and their values."""
    matrix = features.take(rows).matrix
    sparse = scipy.sparse.issparse(matrix)
    columns = np.unique(matrix.indices) if sparse else np.arange(matrix.shape[1])
    return columns, dense_columns(matrix, columns)


def _name(features: Features, column: int) -> str:
    return repr(names[column]) if (names := features.schema.names) else f"in column {column}"

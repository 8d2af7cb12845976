"""Cross-validation that keeps each query whole."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, KFold, TimeSeriesSplit, check_cv

from skmlltr._certify.bounds import MIN_GROUPS
from skmlltr._data.groups import query_values
from skmlltr._data.queries import Queries
from skmlltr._data.query_column import find_query_ids
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_frame
from skmlltr._data.times import query_times, row_times, rows_to_train_on
from skmlltr._support.names import counted

Split = tuple[np.ndarray, np.ndarray]


@dataclass(eq=False, repr=False)
class QueryKFold(BaseCrossValidator):
    """K-fold cross-validation over queries.

    The ids come from `groups`, from `qid` under metadata routing, or from a column of X. Given
    `user`, also under metadata routing, the folds are over users, and keep each one whole.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds. Their numbers of queries, or of users, differ by at most one.
    shuffle : bool, default=False
        Without it, a fold is a run of queries in order of first appearance.
    random_state : int or RandomState, optional
        Seeds the shuffle.
    qid_column : str, default="qid"
        The column of X that holds the ids, where none are passed.
    """

    __metadata_request__split: ClassVar = {"groups": "qid", "user": True}

    n_splits: int = 5
    _: KW_ONLY
    shuffle: bool = False
    random_state: int | np.random.RandomState | None = None
    qid_column: str = "qid"

    def __post_init__(self) -> None:
        self._over_queries()  # checks the arguments now, as scikit-learn's splitters do

    def split(
        self, X: Table, y: Table = None, groups: Table = None, user: Table = None
    ) -> Iterator[Split]:
        """Yield each fold's training rows and test rows, as ascending positions."""
        queries = _queries(self, X, groups)
        codes = queries.codes
        if user is not None:
            codes = pd.factorize(query_values(user, queries, "user"))[0][codes]
        count = codes.max() + 1
        if count < self.n_splits:
            units = counted(count, "query", "queries") if user is None else counted(count, "user")
            raise ValueError(f"Cannot split {units} into {self.n_splits} folds.")
        for _, test in self._over_queries().split(np.arange(count)):
            held_out = np.isin(codes, test)
            yield np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def get_n_splits(
        self, X: Table = None, y: Table = None, groups: Table = None, user: Table = None
    ) -> int:
        """The number of folds."""
        return self.n_splits

    def _over_queries(self) -> KFold:
        return KFold(self.n_splits, shuffle=self.shuffle, random_state=self.random_state)


@dataclass(eq=False, repr=False)
class QueryTimeSplit(BaseCrossValidator):
    """Forward-chained folds: each tests on whole queries, and trains on what came before them.

    The ids come as for `QueryKFold`. The times come from `time`, also under metadata routing, or
    from a column of X. Queries are ordered by their earliest row. Where a training query goes on
    past the first test row, its later rows are left out of that fold.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    gap : int, default=0
        How many queries to leave out between training and test.
    test_size, max_train_size : int, optional
        In queries, as in scikit-learn's `TimeSeriesSplit`.
    qid_column : str, default="qid"
        The column of X that holds the ids, where none are passed.
    time_column : str, optional
        The column of X that holds the times, where none are passed. The estimator gets it too, so
        drop it in a `Pipeline` unless it is a feature.
    """

    __metadata_request__split: ClassVar = {"groups": "qid", "time": True}

    n_splits: int = 5
    _: KW_ONLY
    gap: int = 0
    test_size: int | None = None
    max_train_size: int | None = None
    qid_column: str = "qid"
    time_column: str | None = None

    def split(
        self, X: Table, y: Table = None, groups: Table = None, time: Table = None
    ) -> Iterator[Split]:
        """Yield each fold's training rows and test rows, as ascending positions."""
        queries = _queries(self, X, groups)
        frame = as_frame(X)
        if time is None and frame is not None:
            time = frame.get(self.time_column)
        if time is None:
            raise ValueError(
                "QueryTimeSplit found no times: name a column of X in time_column, or pass time= "
                "to a ParetoSweep or under sklearn.set_config(enable_metadata_routing=True)."
            )
        if not (isinstance(self.gap, Integral) and self.gap >= 0):
            raise ValueError(f"gap must be a number of queries, 0 or more, got {self.gap!r}.")
        times = row_times(time, len(queries.codes))
        order = np.argsort(query_times(times, queries), kind="stable")
        sizes = {"test_size": self.test_size, "max_train_size": self.max_train_size}
        for train, test in TimeSeriesSplit(self.n_splits, gap=self.gap, **sizes).split(order):
            held_out = np.isin(queries.codes, order[test])
            training = rows_to_train_on(times, np.isin(queries.codes, order[train]), held_out)
            yield np.flatnonzero(training), np.flatnonzero(held_out)

    def get_n_splits(
        self, X: Table = None, y: Table = None, groups: Table = None, time: Table = None
    ) -> int:
        """The number of folds."""
        return self.n_splits


def _queries(splitter: QueryKFold | QueryTimeSplit, X: Table, groups: Table) -> Queries:
    ids = find_query_ids(X, groups, splitter.qid_column)
    if ids is None:
        raise ValueError(
            f"{type(splitter).__name__} found no query ids: keep a column named "
            f"{splitter.qid_column!r} in X (qid_column sets the name), pass groups=, or pass qid= "
            "after sklearn.set_config(enable_metadata_routing=True)."
        )
    return Queries.read(ids, np.shape(X)[0])


def query_splits(
    cv: Table,
    X: Table,
    y: Table,
    ids: np.ndarray,
    data: RankingData,
    seed: int | np.random.RandomState | None,
) -> list[Split]:
    """Each split of `cv` as two masks: the rows to train on, and the queries to test on."""
    queries = data.queries
    if cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else int(cv)
        cv = (
            QueryKFold(count, shuffle=seed is not None, random_state=seed)
            if data.row_times is None
            else QueryTimeSplit(count)
        )
    groups = queries.codes if pd.api.types.infer_dtype(ids).startswith("mixed") else ids
    if isinstance(cv, QueryTimeSplit):
        splits = list(cv.split(X, y, groups, data.row_times))
    elif isinstance(cv, QueryKFold) and data.users is not None:
        splits = list(cv.split(X, y, groups, data.users[queries.codes]))
    else:
        if data.users is not None:
            groups = data.users[queries.codes]
        elif isinstance(cv, QueryKFold) and _n_distinct(data) >= max(cv.n_splits, MIN_GROUPS):
            groups = data.fingerprints[queries.codes]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            splits = list(check_cv(cv).split(X, y, groups))
        for number, (train, test) in enumerate(splits):
            _check_whole_queries(train, test, queries, number)
    if not splits:
        raise ValueError("cv gave no splits. If it is a generator, it may have been used up.")
    rows = np.arange(len(queries.codes))
    return [
        (np.isin(rows, rows[train]), np.isin(range(len(queries)), queries.codes[test]))
        for train, test in splits
    ]


def without_copies(splits: list[Split], data: RankingData) -> list[Split]:
    """The same splits, which no longer train on copies of their test queries."""
    if _n_distinct(data) < MIN_GROUPS:  # so few certify nothing, whatever is trained on
        return splits
    kept = []
    for number, (training_rows, test) in enumerate(splits):
        copies = data.repeats(data.fingerprints[test])[data.queries.codes]
        if training_rows.any() and copies[training_rows].all():
            raise ValueError(
                f"Every training query of split {number} has the same feature rows as a query that "
                "it is tested on, so none is left to train on. Test on other queries, or use "
                "random folds, which keep such copies together."
            )
        kept.append((training_rows & ~copies, test))
    return kept


def _n_distinct(data: RankingData) -> int:
    return len(np.unique(data.fingerprints))


def _check_whole_queries(train: Table, test: Table, queries: Queries, number: int) -> None:
    counts = [np.bincount(queries.codes[rows], minlength=len(queries)) for rows in (train, test)]
    cut = (counts[0] > 0) & (counts[1] > 0)
    for count in counts:
        cut |= (count > 0) & (count != queries.sizes)
    if cut.any():
        raise ValueError(
            f"Split {number} of cv cuts the query of row {cut[queries.codes].argmax()} in two. "
            "A query's rows must all train or all test, once each: use QueryKFold or one of "
            "scikit-learn's group splitters."
        )

"""From a Dask DataFrame's partitions to the arguments of a ranker's methods on one shard."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from skmlltr._data.features import Schema
from skmlltr._data.groups import id_hashes, query_values
from skmlltr._data.page_cap import checked_caps
from skmlltr._data.per_label import one_or_per_label
from skmlltr._data.queries import Queries
from skmlltr._data.query_column import query_column
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import Reducer
from skmlltr._data.shard import Shard
from skmlltr._data.tables import Table, as_frame, numbers
from skmlltr._data.times import row_times
from skmlltr._measures.reading import checked
from skmlltr._support.names import listed, suggestion
from skmlltr._support.wording import spelled
from skmlltr.distributed._references import for_shards, reads_shards, score_column
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._initial import Model
from skmlltr.estimators._positions import check_correctable, fitted_bias, stated_bias
from skmlltr.estimators._reading import with_segment_as_category
from skmlltr.estimators._references import Reference, References, loaded, reference_scores_of
from skmlltr.estimators._settings import learn_features, measures, read_features

Names = str | Sequence[str]
Arguments = dict[str, Table]  # X, y, qid and any further columns, by the names that `fit` has


class Survey(NamedTuple):
    """What the driver learns of a partition."""

    sizes: np.ndarray  # the rows of each bucket of query ids
    usable: np.ndarray  # those of them that count for a label, and have any position asked for
    n_keys: int = 0
    schema: Schema | None = None  # of training rows
    dense_numbers: bool = True


class Piece(NamedTuple):
    """The rows that one partition gives to one shard."""

    matrix: Table
    others: pd.DataFrame  # the columns with other roles, by the rows' keys


@dataclass(frozen=True)
class Reader:
    """Knows each column's role, and reads partitions as the ranker's own `fit` would."""

    ranker: BaseRanker
    name: str  # of the argument that is the table
    trains: bool
    features: list[str]
    labels: list[str]
    qid: str
    weights: list[str | None]  # none, or one a label
    references: list[str]
    position: str | None
    time: str | None
    user: str | None
    segment: str | None
    models: Mapping[str, Reference]  # the references

    @classmethod
    def of(
        cls,
        ranker: BaseRanker,
        data: Table,
        labels: Names,
        *,
        name: str = "data",
        trains: bool = True,
        features: Names | None = None,
        weight_column: str | Mapping[str, str] | None = None,
        reference_column: Names | None = None,
        position_column: str | None = None,
        time_column: str | None = None,
        user_column: str | None = None,
        segment_column: str | None = None,
        reference_model: References = None,
    ) -> Self:
        columns = columns_of(data, name)
        labels = listing(labels)
        if reference_model is not None and reference_column is not None:
            raise ValueError(
                f"Give either {spelled('reference_model')} or reference_column, not both."
            )
        if not labels or not all(isinstance(label, str) for label in labels):
            raise ValueError(f"labels must be one or more column names, got {labels!r}.")
        if hasattr(ranker, "booster_"):
            check_correctable(ranker, bool(bias_of(ranker)["propensity"]), position_column)
        weights = one_or_per_label(weight_column or {}, labels, "weight_column", None)
        qid = query_column(columns, ranker.qid_column) or ranker.qid_column
        if qid not in columns and (qid is None or qid != data.index.name):
            raise ValueError(
                f"No query ids: {name} has no column or index named {ranker.qid_column!r}. "
                f"{spelled('qid_column')} sets the name."
            )
        roles = {
            "labels": labels,
            "weight_column": list(dict.fromkeys(filter(None, weights))),
            "reference_column": listing(reference_column),
            "position_column": listing(position_column),
            "time_column": listing(time_column),
        }
        shareable = {
            "features": listing(features),
            "user_column": listing(user_column),
            "segment_column": listing(segment_column),
            "page_cap": list(checked_caps(ranker.page_cap)),
        }
        for role, names in (roles | shareable).items():
            require_columns(names, columns, role, name)
        taken = [qid, *(column for names in roles.values() for column in names)]
        repeated = {column for column in taken if taken.count(column) > 1}
        if repeated:
            raise ValueError(
                f"{listed(repeated)} is named more than once among qid_column, {', '.join(roles)}."
            )
        taken += [*shareable["user_column"], *shareable["page_cap"]]
        chosen = listing(features) or [column for column in columns if column not in taken]
        return cls(
            ranker, name, trains, chosen, labels, qid, weights if any(weights) else [],
            roles["reference_column"], position_column, time_column, user_column, segment_column,
            loaded(reference_model),
        )  # fmt: skip

    def survey(self, partition: pd.DataFrame, number: int, n_buckets: int) -> Survey:
        """Check a partition, and find its categories and where its rows will go."""
        if not len(partition):
            return Survey(*np.zeros((2, n_buckets), dtype=np.int64))
        try:
            X, others = self._columns(partition)
            counted = self._counted(others)
            self._check_one_a_query(others)
            features = learn_features(self.ranker, X) if self.trains else None
        except ValueError as error:
            raise ValueError(f"In {self.name}, partition {number}: {error}") from None
        buckets = bucket_numbers(others[self.qid], n_buckets)
        is_usable = counted & (others[self.position].notna().to_numpy() if self.position else True)
        sizes = np.bincount(buckets, minlength=n_buckets)
        usable = np.bincount(buckets[is_usable], minlength=n_buckets)
        if features is None:
            return Survey(sizes, usable, len(X))
        return Survey(sizes, usable, int(counted.sum()), features.schema, features.is_dense_numbers)

    def split(
        self,
        partition: pd.DataFrame,
        start: int,
        sampled: np.ndarray,
        schema: Schema,
        owners: np.ndarray,
    ) -> list[Piece | Table]:
        """A `Piece` for each worker, and then the features of the rows with the keys `sampled`.

        Keys run on from `start`. As in one process, training rows that count for nothing use none.
        """
        X, others = self._columns(partition)
        counted = self._counted(others) if self.trains else np.ones(len(X), dtype=bool)
        others.index = pd.Index(start + counted.cumsum() - counted)
        try:
            matrix = read_features(self.ranker, X, schema).matrix
            for name, model in self.models.items():
                if not reads_shards(model, schema):
                    others[score_column(name)] = self._scores(model, X, others)
        except ValueError as error:
            raise ValueError(f"In {self.name}: {error}") from None
        workers = owners[bucket_numbers(others[self.qid], len(owners))]
        shares = (np.flatnonzero(workers == worker) for worker in range(len(owners)))
        pieces = (Piece(matrix[rows], others.iloc[rows]) for rows in shares)
        return [*pieces, matrix[np.flatnonzero(counted)[sampled - start]]]

    def digest(self, partition: pd.DataFrame, start: int) -> int:
        """What these rows add to a checksum of the table that does not depend on its partitions."""
        X, others = self._columns(partition)
        for name, model in self.models.items():
            if not isinstance(model, Model):  # only its scores tell whether it has changed
                others[score_column(name)] = self._scores(model, X, others).astype(np.float32)
        frame = pd.concat([X, others], axis=1, ignore_index=True)
        frame.index += start
        return int(pd.util.hash_pandas_object(frame).to_numpy().sum())

    def join(self, pieces: list[Piece], schema: Schema, reducer: Reducer) -> Arguments:
        """One shard. Empties `pieces`, so that no row is held twice."""
        others = pd.concat([piece.others for piece in pieces])
        matrices = [piece.matrix for piece in pieces]
        pieces.clear()
        keys = others.index.to_numpy()
        others = others.reset_index(drop=True)
        further = {
            "X": Shard(stacked(matrices), schema, reducer=reducer, keys=keys, columns=others),
            "qid": others[self.qid],
            "time": others[self.time] if self.time else None,
            "user": others[self.user] if self.user else None,
            "segment": self.segment,
            "reference_model": for_shards(self.models, schema) or None,
        }
        return self._targets(others) | {x: own for x, own in further.items() if own is not None}

    @property
    def role_columns(self) -> list[str]:
        """Those of numbers or times that are not features."""
        named = [*self.labels, *self.weights, *self.references, self.position, self.time]
        return list(dict.fromkeys(filter(None, named)))

    def _columns(self, partition: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        frame = as_frame(partition, self.name)
        assert frame is not None
        ids = frame.get(self.qid, frame.index)
        frame.index = pd.RangeIndex(len(frame))
        others = {
            name: row_times(frame[name], len(frame))
            if name == self.time
            else numbers(frame[name], repr(name))
            for name in self.role_columns
        }
        for name in filter(None, [self.user, self.segment, *(self.ranker.page_cap or ())]):
            others.setdefault(name, frame[name].array)
        X = with_segment_as_category(frame[self.features], self.segment)
        return X, pd.DataFrame({self.qid: ids.array, **others})

    def _scores(self, model: Reference, X: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
        caps = {name: others[name].array for name in self.ranker.page_cap or ()}
        return np.ravel(reference_scores_of(model, None, self.ranker, X.assign(**caps)))

    def _check_one_a_query(self, others: pd.DataFrame) -> None:
        for parameter, column in (("user", self.user), ("segment", self.segment)):
            if column is not None:
                query_values(others[column], Queries.read(others[self.qid], len(others)), parameter)

    def _targets(self, others: pd.DataFrame) -> Arguments:
        weights = [others[name] if name else np.ones(len(others)) for name in self.weights]
        found = {
            "y": others[self.labels],
            "sample_weight": np.column_stack(weights) if weights else None,
            "reference_scores": others[self.references] if self.references else None,
            "position": others[self.position] if self.position else None,
        }
        return {name: values for name, values in found.items() if values is not None}

    def _counted(self, others: pd.DataFrame) -> np.ndarray:
        """Check the rows, and give the mask of those that count for some label."""
        ranker = self.ranker
        codes = Queries.read(others[self.qid], len(others)).codes
        # A further row stands for the other partitions, which may hold every weight or position.
        numeric = others[[name for name in self.role_columns if name != self.time]]
        data = RankingData.read(
            qid=np.append(codes, len(codes)),
            missing_labels=ranker.missing_labels,
            **self._targets(numeric.reindex(range(len(codes) + 1), fill_value=1.0)),
            **bias_of(ranker),
        )
        checked(measures(ranker, data.labels), data.labels)
        return data.counted_rows[:-1]


def bias_of(ranker: BaseRanker) -> Arguments:
    return fitted_bias(vars(ranker)) if hasattr(ranker, "booster_") else stated_bias(ranker)


def columns_of(data: Table, name: str) -> list[str]:
    try:
        import dask.dataframe
        import distributed  # noqa: F401
    except ImportError as error:
        raise ImportError(
            "skmlltr.distributed needs Dask: pip install 'dask[dataframe,distributed]'."
        ) from error
    if not isinstance(data, dask.dataframe.DataFrame):
        raise TypeError(
            f"{name} must be a Dask DataFrame, got {type(data).__name__}. Convert it with "
            "dask.dataframe.from_pandas, or call the ranker's own methods."
        )
    return [str(column) for column in data.columns]


def require_columns(names: Sequence[str], columns: Sequence[str], role: str, table: str) -> None:
    for name in names:
        if name not in columns:
            raise ValueError(
                f"{spelled(role)} names {name!r}, which is not a column of {table}. "
                f"{suggestion(str(name), columns)}"
            )


def bucket_numbers(qid: pd.Series, n_buckets: int) -> np.ndarray:
    """Each row's bucket. Equal ids get the same one in any process, whatever their dtype."""
    return (id_hashes(qid) % n_buckets).astype(np.int64)


def stacked(matrices: list[Table]) -> Table:
    """The matrices one below the other. Each leaves the list once it is copied."""
    if any(map(scipy.sparse.issparse, matrices)):
        return scipy.sparse.vstack([scipy.sparse.csr_matrix(m) for m in matrices], format="csr")
    end = sum(map(len, matrices))
    whole = np.empty((end, matrices[0].shape[1]), np.result_type(*{m.dtype for m in matrices}))
    while matrices:
        last = matrices.pop()
        whole[end - len(last) : end] = last
        end -= len(last)
    return whole


def listing(names: Names | None) -> list[str]:
    if names is None:
        return []
    return list(names) if np.iterable(names) and not isinstance(names, str) else [names]

"""A sweep's data, and one fold of it, encoded once for all candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from skmlltr._candidates.flattery import reference_figures
from skmlltr._data.features import Features
from skmlltr._data.labels import label_frame
from skmlltr._data.landmarks import holds_any, telling_landmarks
from skmlltr._data.queries import id_series
from skmlltr._data.query_column import check_ids_are_no_feature
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table, as_array, as_frame, is_arrow, unmasked
from skmlltr._measures.scoring import Figures, Scoring
from skmlltr._support.names import listed
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._positions import examined, stated_bias
from skmlltr.estimators._reading import page_and_segment
from skmlltr.estimators._settings import learn_features, read_features
from skmlltr.model_selection._split import Split, query_splits, without_copies
from skmlltr.model_selection._sweep.pipelines import routed, taken_apart, transformed


@dataclass(frozen=True, eq=False)
class Fold:
    """What a worker needs. The fold of all the data has no test part."""

    train: RankingData
    test: RankingData | None
    final: bool = True  # whether its models are the ones to keep
    fits_see_references: bool = True  # if not, the references are only measured

    def __sizeof__(self) -> int:
        # joblib sends a Dask worker an argument only once if it reports a large size.
        matrices = [part.features.matrix for part in (self.train, self.test) if part]
        return sum(matrix.size * matrix.dtype.itemsize for matrix in matrices)


@dataclass(frozen=True, eq=False)
class SweepData:
    """Everything that `fit` was given. X is as it came, since transformers may come first."""

    X: Table
    y: pd.DataFrame
    metadata: dict[str, np.ndarray]  # a value a row, for the transformers that ask
    checked: RankingData  # without features
    validates: np.ndarray | None = None  # the mask of the queries that came as validation data

    @classmethod
    def read(
        cls, ranker: BaseRanker, X: Table, y: Table, qid: Table, segment: Table, **columns: Table
    ) -> Self:
        if scipy.sparse.issparse(X):
            X = X.tocsr()
        elif as_frame(X) is None:
            X = np.asarray(unmasked(X))
        if not X.shape:
            raise ValueError(f"X must have one row a document, got {X!r}.")
        checked = RankingData.read(
            y,
            qid,
            n_rows=X.shape[0],
            missing_labels=ranker.missing_labels,
            **columns,
            **page_and_segment(ranker, X, segment),
            **stated_bias(ranker),
        )
        if len(checked.labels.names) < 2:
            raise ValueError(
                "A trade-off takes at least two labels, and y has one. To tune a single-label "
                "ranker, use GridSearchCV with QueryKFold."
            )
        given = {name: as_array(values) for name, values in columns.items() if values is not None}
        return cls(X, label_frame(y), given | {"qid": id_series(qid).to_numpy()}, checked)

    def examined(self, estimator: BaseEstimator, certifies: bool) -> Self:
        """With what all folds must agree on: the propensities, and which queries are copies.

        Copies are told by what the ranker sees, since a transformer may drop a column such as the
        time of day.
        """
        ranker = taken_apart(estimator)[1]
        fold, transformers = self.fold(estimator, None)
        whole = fold.train
        labels = examined(ranker, whole, certifies).labels
        if transformers is not None:  # `fit_transform` may encode equal rows differently
            X = transformed(transformers, self.X, **self.metadata)
            whole = replace(whole, features=read_features(ranker, X, whole.features.schema))
        fingerprints = whole.fingerprints
        if self.validates is not None:  # a query that is nearly one of those counts as a copy
            validation = whole.side(self.validates[whole.queries.codes])
            is_near = holds_any(whole, telling_landmarks(validation)) & ~self.validates
            fingerprints = np.where(is_near, validation.fingerprints[0], fingerprints)
        checked = replace(self.checked, labels=labels, known_fingerprints=fingerprints)
        return replace(self, checked=checked)

    def splits(self, cv: Table, seed: int | np.random.RandomState | None) -> list[Split]:
        """Each split as two masks: the rows to train on, and the queries to test on."""
        if self.validates is None:
            splits = query_splits(cv, self.X, self.y, self.metadata["qid"], self.checked, seed)
        else:
            splits = [(~self.validates[self.checked.queries.codes], self.validates)]
        return without_copies(splits, self.checked)

    def measured_on(self, splits: list[Split]) -> Self:
        """A corrected measure is relative to the average query, which must be a tested one."""
        found = self.checked.labels.propensities
        return replace(self, checked=self.checked.with_propensities(found, tested_by(splits)))

    def reference_figures(self, estimator: BaseEstimator, scoring: Scoring) -> list[Figures]:
        def features() -> Features:
            return self.fold(estimator, None)[0].train.features

        data = self.checked
        return [reference_figures(data, scoring, scores, features) for scores in data.references]

    def check_splits(self, splits: list[Split], scoring: Scoring) -> None:
        """Raise now what would otherwise stop a fit, or leave an axis empty, much later."""
        queries = self.checked.queries
        labels = self.checked.labels
        weights = self.checked.weights
        values = labels.values[:, queries.rows]
        least = np.fmin.reduceat(values, queries.offsets[:-1], axis=1)
        most = np.fmax.reduceat(values, queries.offsets[:-1], axis=1)
        varies = (most > least).T & (weights > 0)
        for number, (training_rows, test) in enumerate(splits):
            train = np.unique(queries.codes[training_rows])
            if not (weights[train].any() and weights[test].any()):
                raise ValueError(f"Split {number} of cv has a side with no query of any weight.")
            constant = listed(compress(labels.names, ~varies[train].any(axis=0)))
            if constant:
                raise ValueError(
                    f"Label {constant} is constant within every training query of split "
                    f"{number}, so it has no baseline. Check qid, or leave the label out."
                )
        undefined = listed(compress(labels.names, ~scoring.counted[tested_by(splits)].any(axis=0)))
        if undefined:
            raise ValueError(f"No test query of cv has a positive {undefined}.")

    def fold(self, estimator: BaseEstimator, split: Split | None) -> tuple[Fold, Pipeline | None]:
        """The fold's features, and the transformers that its training rows have fitted."""
        transformers, ranker, _ = taken_apart(clone(estimator))
        X, y, metadata, part = self._side(split and split[0])
        if transformers is not None:
            wanted = routed(transformers, "fit_transform", **metadata)
            given = X
            X = transformers.fit_transform(given, y, **wanted)
            check_ids_are_no_feature(list(transformers), given, ranker.qid_column)
        # A model knows the queries that it was fitted on by its own features.
        train = replace(part, features=learn_features(ranker, X), known_fingerprints=None)
        if split is None:
            return Fold(train, None), transformers
        X, _, metadata, part = self._side(split[1][self.checked.queries.codes])
        X = transformed(transformers, X, **metadata)
        features = read_features(ranker, X, train.features.schema)
        test = replace(part, features=features, known_fingerprints=None)
        return Fold(train, test, self.validates is not None), transformers

    def _side(
        self, chosen: np.ndarray | None
    ) -> tuple[Table, pd.DataFrame, dict[str, np.ndarray], RankingData]:
        if chosen is None:
            return self.X, self.y, self.metadata, self.checked
        rows = np.flatnonzero(chosen)
        metadata = {name: values[rows] for name, values in self.metadata.items()}
        return _take(self.X, rows), self.y.iloc[rows], metadata, self.checked.take_rows(rows)


def tested_by(splits: Sequence[Split]) -> np.ndarray:
    """The mask of the queries that some split tests."""
    return np.asarray(np.any([test for _, test in splits], axis=0))


def _take(X: Table, rows: np.ndarray) -> Table:
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    if isinstance(X, np.ndarray) or scipy.sparse.issparse(X):
        return X[rows]
    if is_arrow(X):
        return X.take(rows)
    return nw.from_native(X, eager_only=True)[rows].to_native()

"""A table, split by its columns' roles into the arguments of `fit`, `select` and `check`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from skmlltr._data.features import Features
from skmlltr._data.groups import query_values
from skmlltr._data.page_cap import PageCap
from skmlltr._data.queries import Queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.times import query_times
from skmlltr._report.segments import MIN_QUERIES, Facets
from skmlltr._support.names import counted
from skmlltr.cli._models import (
    add_known_features,
    categories,
    feature_names,
    features,
    with_features,
)
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import prediction_features, training_data
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.roles import refuse_unnamed_user
from skmlltr.cli.tables.targets import Targets, check_later, targets
from skmlltr.cli.tables.values import column, require
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.estimators._settings import read_features


@dataclass(frozen=True, eq=False)
class Log:
    table: pd.DataFrame
    roles: Columns
    features: pd.DataFrame
    targets: Targets

    @classmethod
    def for_training(cls, table: pd.DataFrame, roles: Columns, earlier: Any = None) -> Self:
        """With the features ordered and spelt as an `earlier` model has them."""
        own = feature_names(earlier, table) if hasattr(earlier, "feature_names_in_") else []
        X, found = training_data(table, roles, categories(earlier, table) if own else None)
        return cls(table, roles, X[own] if set(own) == set(X) else X, found)

    @classmethod
    def for_model(
        cls, ranker: BaseRanker, paths: Sequence[Path], roles: Columns, file: FileOptions
    ) -> Self:
        """The ranker is also told of any further features that are known when ranking."""
        table = file.read(paths, with_features(roles, ranker))
        refuse_unnamed_user(table, roles)
        add_known_features(ranker, table, roles)
        return cls(table, roles, features(ranker, table), targets(table, roles))

    def validation(self, paths: Sequence[Path], file: FileOptions) -> Self:
        """Held-out queries with the same features."""
        X = self.features
        known = {name: list(X[name].cat.categories) for name in self.roles.categorical}
        try:
            table = file.read(paths, replace(self.roles, needed=list(X)))
            found = targets(table, self.roles)
            held_out = prediction_features(table, list(X), known)
        except ValueError as error:  # which would otherwise seem to be about the training log
            raise ValueError(f"In --validation: {error}") from error
        if "time" in found:
            check_later(pd.Series(found["time"]).min(), pd.Series(self.targets["time"]).max())
        return type(self)(table, self.roles, held_out, found)

    @property
    def size(self) -> dict[str, int]:
        n_rows, n_features = self.features.shape
        n_queries = len(pd.unique(self.targets["qid"]))
        return {"rows": n_rows, "queries": n_queries, "features": n_features}

    def __str__(self) -> str:
        singular = {"rows": "row", "queries": "query", "features": "feature"}
        return ", ".join(counted(n, singular[name], name) for name, n in self.size.items())

    def runnable(self, production: Mapping[str, BaseRanker]) -> Mapping[str, BaseRanker]:
        """These models, if all references can run on the features. Else their scores must do."""
        can_run = not self.roles.reference and all(map(self._can_run, production.values()))
        return production if can_run else {}

    def arguments(
        self,
        production: Mapping[str, BaseRanker] | None = None,
        validation: "Log | None" = None,
        by_segment: bool = True,
    ) -> dict[str, Any]:
        """X and the rest. The models of `production` take the place of their scores."""
        X = self.features.copy(deep=False)
        for name in self.roles.page_cap:
            if name not in X:
                X[name] = column(self.table, name, "--page-cap")
        given = {"X": X, **self.targets}
        if production:
            del given["reference_scores"]
            given["reference_model"] = production
        if self.roles.segment and by_segment:
            given["segment"] = self._segment(X)
        if validation:
            held_out = validation.arguments(production, by_segment=by_segment)
            for name in held_out.keys() - {"reference_model", "time"}:
                given[f"{name}_val"] = held_out[name]
        return given

    def judged(self, ranker: BaseRanker | None, k: int, **bias: Any) -> RankingData:
        """The data to measure rankings on. Its features, if any, tell the copies of a query."""
        roles = self.roles
        X = None
        if ranker is not None:
            X = read_features(ranker, self.features, schema_of(ranker))
        elif roles.features:
            X = Features.learn(self.features, roles.qid, "from_dtype")
        require(self.table.columns, roles.page_cap, "--page-cap")
        cap = PageCap.read(roles.page_cap, self.table[list(roles.page_cap)], k)
        return RankingData.read(
            **self.targets, features=X, page_cap=cap, missing_labels=roles.missing_labels, **bias
        )

    def facets(self, segments: Sequence[str]) -> Facets:
        """What a report is broken down by: each query's time, and its value in these columns."""
        queries = Queries.read(self.targets["qid"], len(self.table))
        columns = {}
        for name in segments:
            values = query_values(self._segments_in(name), queries, "segment").map(str)
            if values.value_counts().max() < MIN_QUERIES:
                raise ValueError(
                    f"--segment: no value of {name!r} has {MIN_QUERIES} queries. Use a coarser one."
                )
            columns[name] = pd.Categorical(values)
        times = query_times(self.targets["time"], queries) if self.roles.time else None
        return Facets(times, columns)

    def _can_run(self, model: BaseRanker) -> bool:
        X = self.features
        names = feature_names(model, self.table)
        if schema_of(model).names is None and (names != list(X) or self.roles.page_cap):
            return False
        if not set(names) <= set(X):
            return False
        categorical = {name for name in names if X[name].dtype == "category"}
        return categorical == set(categories(model, self.table))

    def _segment(self, X: pd.DataFrame) -> str | pd.Series:
        """Its name, if it is a feature: then each segment can get its own trade-off."""
        name = self.roles.segment[0]
        values = self._segments_in(name)
        if name not in X or self.table[name].isna().any():
            return values
        if X[name].dtype != "category":
            X[name] = X[name].convert_dtypes()  # so that segment 7 is not called 7.0
        elif X[name].isna().any():  # a segment that is new to the model
            X[name] = values.astype("category")
        return name

    def _segments_in(self, name: str) -> pd.Series:
        values = column(self.table, name, "--segment").convert_dtypes()
        return values.astype(object).fillna("(missing)").rename(None)

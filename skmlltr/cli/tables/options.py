"""The options that say how to read a data file."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import pandas as pd

from skmlltr.cli._models import categories, feature_names, features, load_model, with_features
from skmlltr.cli._options import option, panel
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import prediction_features, training_data
from skmlltr.cli.tables.formats import FORMATS
from skmlltr.cli.tables.joining import read_files
from skmlltr.cli.tables.targets import Targets, check_later, targets

_file = panel("File")
Validation = Annotated[
    list[Path] | None, option("Held-out queries, with the columns of DATA.", metavar="FILE")
]


@dataclass(kw_only=True)
class FileOptions:
    format: Annotated[
        str | None,
        _file(f"One of {', '.join(FORMATS)}. By default the extension decides.", metavar="NAME"),
    ] = None
    encoding: Annotated[
        str | None, _file("If it is not UTF-8, UTF-16 or cp1252.", metavar="NAME")
    ] = None
    decimal: Annotated[
        str | None, _file("A point or a comma. By default the numbers show it.", metavar="MARK")
    ] = None
    separator: Annotated[
        str | None, _file("One character, or 'tab'. By default the rows show it.", metavar="CHAR")
    ] = None

    def read(self, paths: Sequence[Path], columns: Columns) -> pd.DataFrame:
        """The files' rows, with the scores of each reference model."""
        models = {name: load_model(Path(name)) for name in columns.reference_model}
        table = read_files(paths, with_features(columns, *models.values()), **vars(self))
        table.attrs["features"] = columns.features
        for name, model in models.items():
            if name in table:
                raise ValueError(f"{name!r} names both a model and a column. Rename the model.")
            try:
                scores = model.predict(features(model, table))
            except ValueError as error:
                raise ValueError(f"--reference-model {name}: {error}") from None
            with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
                table[name] = scores
        return table

    def read_training(
        self, paths: Sequence[Path], columns: Columns, earlier: Any = None
    ) -> tuple[pd.DataFrame, Targets]:
        """X and the rest, ordered and spelt as an `earlier` model has them."""
        table = self.read(paths, columns)
        own = feature_names(earlier, table) if hasattr(earlier, "feature_names_in_") else []
        X, found = training_data(table, columns, categories(earlier, table) if own else None)
        return X[own] if set(own) == set(X) else X, found

    def read_validation(
        self, paths: Sequence[Path], columns: Columns, X: pd.DataFrame, training: Targets
    ) -> tuple[pd.DataFrame, Targets]:
        """Held-out data with the features of `X`."""
        table = self.read(paths, replace(columns, needed=list(X)))
        known = {name: list(X[name].cat.categories) for name in columns.categorical}
        found = targets(table, columns)
        if "time" in found:
            check_later(pd.Series(found.pop("time")).min(), pd.Series(training["time"]).max())
        return prediction_features(table, list(X), known), found


def describe(X: pd.DataFrame, found: Targets) -> dict[str, int]:
    return {"rows": len(X), "queries": len(pd.unique(found["qid"])), "features": X.shape[1]}


def in_words(size: dict[str, int]) -> str:
    return "{rows:,} rows, {queries:,} queries, {features:,} features".format(**size)

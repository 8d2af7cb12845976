"""Loading a saved model, and finding its features in a table."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pandas as pd

from skmlltr._data.features import stored_spellings
from skmlltr._lightgbm.forest import Forest
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import positional_names, prediction_features
from skmlltr.cli.tables.formats import format_of
from skmlltr.estimators import load
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.estimators._stock import writer_of


def load_model(path: Path) -> BaseRanker:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Take a model from a sweep with skmlltr select.")
    return load(path)


def load_models(files: Iterable[str]) -> dict[str, BaseRanker]:
    return {file: load_model(Path(file)) for file in files}


def models_and_data(files: list[Path], format: str | None) -> tuple[list[Path], list[Path]]:
    """Split a list of models and then data. The last is always data."""
    data = takewhile(lambda path: _is_data(path, format), reversed(files))
    n_data = len(list(data)) or 1
    return files[:-n_data], files[-n_data:]


def _is_data(path: Path, format: str | None) -> bool:
    if not path.is_file():
        return path.is_dir() and not (path / "run.json").exists()
    return not writer_of(path) and bool(format or format_of(path))


def with_features(columns: Columns, *rankers: BaseRanker) -> Columns:
    """Those roles, and the features that the fitted `rankers` need."""
    needed = list(columns.needed)
    categorical = list(columns.categorical)
    for schema in map(schema_of, rankers):
        names = schema.names or columns.features
        needed += names
        categorical += [name for at, name in enumerate(names) if at in schema.categories]
    return replace(columns, needed=needed, categorical=categorical)


def feature_names(ranker: BaseRanker, table: pd.DataFrame) -> list[str]:
    """The columns that hold a fitted ranker's features."""
    names = schema_of(ranker).names
    if names is None:
        ranges = Forest.of(ranker.booster_, num_iteration=1).header["feature_infos"]
        return positional_names(table, ranker.n_features_in_, ranges.startswith("none"))
    others = [column for column in table if column not in names]
    stored = {spelling: column for column in others for spelling in stored_spellings(column)}
    return [name if name in table else stored.get(name, name) for name in names]


def add_known_features(ranker: BaseRanker, table: pd.DataFrame, roles: Columns) -> None:
    """Those of ``--keep-feature``, which are then not taken for leaks."""
    names = feature_names(ranker, table)
    known = [at for at, name in enumerate(names) if name in roles.keep_feature]
    ranker.known_features = [*(ranker.known_features or ()), *known] or None


def categories(ranker: BaseRanker, table: pd.DataFrame) -> dict[str, list[Any]]:
    """The values that a fitted ranker knows for each categorical column."""
    names = feature_names(ranker, table)
    schema = schema_of(ranker)
    if schema.lists:
        schema = schema.placed_in(table.reindex(columns=names))
    return {names[at]: known for at, known in schema.categories.items()}


def features(ranker: BaseRanker, table: pd.DataFrame) -> pd.DataFrame:
    """X for a fitted ranker, from a table that was read `with_features`."""
    X = prediction_features(table, feature_names(ranker, table), categories(ranker, table))
    return X.set_axis(schema_of(ranker).names or range(X.shape[1]), axis=1)

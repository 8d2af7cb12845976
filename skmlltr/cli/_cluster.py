"""Training on Parquet files that only a Dask cluster's workers read whole."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from skmlltr._data.tables import Table
from skmlltr._data.times import row_times
from skmlltr._support.wording import flag_of
from skmlltr.cli._options import names, panel
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.options import FileOptions
from skmlltr.cli.tables.targets import check_later
from skmlltr.cli.tables.values import mapped, require
from skmlltr.distributed import evaluate, fit
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._initial import Model

_PROBED_PARTITIONS = 4
_PROBED_ROWS = 20_000  # of each, to tell the columns' roles from

_cluster = panel("Dask")


@dataclass(kw_only=True)
class ClusterOptions:
    scheduler: Annotated[
        str | None, _cluster("Train on this cluster, from Parquet.", metavar="ADDRESS")
    ] = None
    checkpoint: Annotated[Path | None, _cluster("Where to resume from.", metavar="FILE")] = None
    local_listen_port: Annotated[
        int | None, _cluster("LightGBM's port on each host.", metavar="PORT")
    ] = None

    def check(self, file: FileOptions) -> None:
        if self.scheduler is None:
            for name in (name for name, value in vars(self).items() if value is not None):
                raise ValueError(f"{flag_of(name)} needs --scheduler.")
            return
        refused = vars(file) | {"format": (file.format or "parquet").lower() != "parquet"}
        for name in (name for name, given in refused.items() if given):
            raise ValueError(
                f"--scheduler reads only Parquet, so it cannot take this {flag_of(name)}."
            )

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Make the cluster Dask's current one."""
        try:
            from distributed import Client
        except ImportError:
            raise ImportError(
                "--scheduler needs Dask: pip install 'dask[dataframe,distributed]'."
            ) from None
        with Client(self.scheduler):
            try:
                yield
            except RuntimeError as error:  # a lost worker is no fault of the program's
                raise ConnectionError(str(error)) from None

    def fit(
        self,
        ranker: BaseRanker,
        roles: Columns,
        features: list[str],
        paths: Mapping[str, Sequence[Path]],
        production: Mapping[str, Model],
        initial: Model | None,
    ) -> tuple[dict[str, int], dict[str, np.ndarray]]:
        """The size of the "train" paths, and the fitted ranker's measures on each set of paths."""
        weights = {label: roles.weight.get(label, roles.weight.get("")) for label in roles.labels}
        judging: dict[str, Table] = {
            "position_column": roles.position,
            "weight_column": {label: name for label, name in weights.items() if name},
        }
        tables = {part: _read(own, roles) for part, own in paths.items()}
        if roles.time and "validation" in tables:
            first, last = (_times(tables[part][roles.time]) for part in ("validation", "train"))
            check_later(first.min().compute(), last.max().compute())
        earlier = initial or next(iter(production.values()), None)
        own = list(getattr(earlier, "feature_names_in_", ()))
        if ranker.categorical_features == "from_dtype":  # folders' names are read as categories too
            ranker.set_params(categorical_features=list(roles.categorical))
        fit(
            ranker, tables["train"], labels=roles.labels,
            features=own if set(own) == set(features) else features, time_column=roles.time,
            reference_column=roles.reference or None, reference_model=production or None,
            init_model=initial, validation=tables.get("validation"), checkpoint=self.checkpoint,
            local_listen_port=self.local_listen_port, user_column=roles.user or None,
            segment_column=next(iter(roles.segment), None), **judging,
        )  # fmt: skip
        size = {"rows": len(tables["train"]), "features": len(features)}
        found = {part: evaluate(ranker, table, **judging) for part, table in tables.items()}
        return size, {part: np.array(list(measures.values())) for part, measures in found.items()}


def sample(paths: Sequence[Path], roles: Columns) -> pd.DataFrame:
    """Some rows, as one machine would read them: what is no number is text."""
    table = _read(paths, Columns(qid=roles.qid))
    step = math.ceil(table.npartitions / _PROBED_PARTITIONS)
    rows = table.partitions[::step].map_partitions(pd.DataFrame.head, _PROBED_ROWS).compute()
    for name in (name for name in rows if not is_numeric_dtype(rows[name])):
        rows[name] = rows[name].astype(object).map(str, na_action="ignore")
    return rows.reset_index(drop=True)


def _read(paths: Sequence[Path], roles: Columns) -> Table:
    import dask.dataframe as dd

    tables = []
    for path in paths:
        try:
            table = dd.read_parquet(path.resolve(strict=True))
        except ValueError as error:
            raise ValueError(
                f"--scheduler reads only Parquet, which {path} is not: {error}"
            ) from None
        tables.append(table)
        if not len(table.columns):
            raise ValueError(f"--scheduler reads only Parquet, and {path} holds none.")
        if set(table.columns) != set(tables[0].columns):
            raise ValueError(f"{path} has other columns than {paths[0]}.")
        parts = [] if roles.qid in (*table.columns, table.index.name) else names([roles.qid])
        needed = filter(None, [*parts, roles.time, *roles.categorical, *roles.map_label])
        require(table.columns, list(needed), str(path))
    table = dd.concat(tables).astype(dict.fromkeys(roles.categorical, "category"))
    for name, grades in roles.map_label.items():
        table[name] = table[name].map_partitions(mapped, grades, meta=(name, float))
    if parts:
        table[roles.qid] = table[parts].map_partitions(_joined_ids, meta=(roles.qid, object))
    return table


def _joined_ids(parts: pd.DataFrame) -> pd.Series:
    """Text that is the same in every partition, and missing where a part of it is."""
    ids = pd.Series(map(repr, parts.itertuples(index=False, name=None)), parts.index, object)
    return ids.mask(parts.isna().any(axis=1).to_numpy())


def _times(column: Table) -> Table:
    def read(cells: pd.Series) -> pd.Series:
        return pd.Series(row_times(cells, len(cells)) if len(cells) else ())

    return column.map_partitions(read, meta=read(column.head(1, npartitions=-1)).iloc[:0])

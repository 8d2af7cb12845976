"""A fitted ranker on a Dask DataFrame."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from skmlltr._data.features import Schema
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import threads
from skmlltr._measures.reading import checked
from skmlltr._measures.scoring import Scoring
from skmlltr._support.wording import spelled
from skmlltr.distributed._driver import run
from skmlltr.distributed._fit import loaded
from skmlltr.distributed._messages import Request
from skmlltr.distributed._reader import (
    Arguments,
    Names,
    Reader,
    bias_of,
    columns_of,
    require_columns,
)
from skmlltr.estimators import FrontRanker, LSRanker
from skmlltr.estimators._seam import (
    BaseRanker,
    Model,
    References,
    fitted_measures,
    reference_scores_of,
    schema_of,
)

if TYPE_CHECKING:
    from distributed import Client

_SCORE = "the ranker's score"


def predict(ranker: BaseRanker, data: Table) -> Table:
    """One score a row, as a lazy Dask Series with the index and partitions of `data`.

    Parameters
    ----------
    ranker : fitted ranker
        It needs no cluster, and may have been fitted without one.
    data : dask.dataframe.DataFrame
        With the ranker's features, in any order, among any other columns.
    """
    return _predict(ranker, data, None)


def evaluate(
    ranker: BaseRanker,
    data: Table,
    *,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    client: "Client | None" = None,
) -> dict[str, float]:
    """Each label's mean over the queries of `data`, under its measure in `ranker.measures_`.

    Parameters
    ----------
    ranker : fitted ranker
    data : dask.dataframe.DataFrame
        With the ranker's features, labels and query ids. Only scores move between the workers.
    weight_column, position_column, client : optional
        As in `fit`.
    """
    scores = predict(ranker, data)
    reader = Reader.of(
        ranker, data, ranker.label_names_, trains=False, weight_column=weight_column,
        position_column=position_column,
    )  # fmt: skip
    tables = [(replace(reader, features=[_SCORE]), data.assign(**{_SCORE: scores}))]
    request = Request(ranker, _measure_shard, tables, lambda _: Schema((_SCORE,), 1, {}))
    return cast(dict[str, float], run(request, client))


def select(
    front: FrontRanker,
    data: Table,
    *,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    reference_column: Names | None = None,
    reference_model: References = None,
    client: "Client | None" = None,
    **goal: object,
) -> LSRanker:
    """`FrontRanker.select` on held-out queries in a Dask DataFrame.

    Parameters
    ----------
    front : fitted FrontRanker
    data : dask.dataframe.DataFrame
        With the ranker's features, labels and query ids.
    weight_column, position_column, reference_column, reference_model, client : optional
        As in `fit`.
    **goal
        `primary`, the limits and `confidence`, as in `FrontRanker.select`.
    """
    if not isinstance(front, FrontRanker):
        raise TypeError(f"select takes a FrontRanker, got {type(front).__name__}.")
    features = _features(front, data)
    if reference_model is not None:
        if reference_column is not None:
            raise ValueError(
                f"Give either {spelled('reference_model')} or reference_column, not both."
            )
        models = loaded(reference_model, "reference_model")
        data = data.assign(**{name: _predict(front, data, model) for name, model in models.items()})
        reference_column = list(models)
    reader = Reader.of(
        front, data, front.label_names_, trains=False, features=features,
        weight_column=weight_column, position_column=position_column,
        reference_column=reference_column,
    )  # fmt: skip
    work = partial(_select_on_shard, goal=goal)
    request = Request(front, work, [(reader, data)], lambda _: schema_of(front))
    return cast(LSRanker, run(request, client)).set_params(n_jobs=front.n_jobs)


def _features(ranker: BaseRanker, data: Table) -> list[str]:
    columns, names = columns_of(data, "data"), schema_of(ranker).names
    if names is None:
        raise ValueError(
            "The ranker's features have no names, so they cannot be found in a Dask DataFrame. "
            "Fit it on a table."
        )
    require_columns(names, columns, "feature_names_in_", "data")
    return list(names)


def _predict(ranker: BaseRanker, data: Table, reference: Model | None) -> Table:
    """The ranker's scores, or those of a `reference` with the same features."""
    ranker, features = copy(ranker), _features(ranker, data)  # it may be refitted before they run

    def scores(partition: pd.DataFrame) -> pd.Series:
        X, found = partition.rename(columns=str)[features], np.empty(0)
        if len(X):
            own = reference is None
            found = ranker.predict(X) if own else reference_scores_of(reference, None, ranker, X)
        return pd.Series(np.ravel(found), partition.index, name="score")

    return data.map_partitions(scores, meta=("score", "float64"))


def _measure_shard(ranker: BaseRanker, shard: Arguments) -> dict[str, float]:
    scores, settings = shard.pop("X"), bias_of(ranker)
    data = RankingData.read(
        features=scores, missing_labels=ranker.missing_labels, **shard, **settings
    )
    with threads(ranker.n_jobs):
        scoring = Scoring(data, checked(fitted_measures(ranker), data.labels))
        scoring.warn_if_undefined()
        return dict(zip(scoring.names, scoring(scores.matrix.flatten()).tolist(), strict=True))


def _select_on_shard(front: FrontRanker, shard: Arguments, goal: Arguments) -> LSRanker:
    return front.select(**shard, **goal)

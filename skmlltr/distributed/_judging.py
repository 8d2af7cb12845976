"""A fitted ranker on a Dask DataFrame."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skmlltr._certify.certificate import Certificate
from skmlltr._certify.goal import KINDS
from skmlltr._data.features import Schema
from skmlltr._data.page_cap import PageCap
from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.tables import Table
from skmlltr._kernels.jit import threads
from skmlltr._measures.reading import checked
from skmlltr._measures.scoring import Scoring
from skmlltr._support.names import listed
from skmlltr.distributed._driver import run
from skmlltr.distributed._messages import Request
from skmlltr.distributed._reader import (
    Arguments,
    Names,
    Reader,
    bias_of,
    columns_of,
    listing,
    require_columns,
)
from skmlltr.estimators import FrontRanker, LSRanker
from skmlltr.estimators import check as check_here
from skmlltr.estimators._base import BaseRanker, schema_of
from skmlltr.estimators._check import checked_as, fitted_ranker
from skmlltr.estimators._references import References
from skmlltr.estimators._settings import fitted_measures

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
    features = _features(ranker, data)
    ranker = copy(ranker)  # it may be refitted before the scores are computed

    def scores(partition: pd.DataFrame) -> pd.Series:
        X = partition.rename(columns=str)[features]
        found = ranker.predict(X) if len(X) else np.empty(0)
        return pd.Series(found, partition.index, name="score")

    return data.map_partitions(scores, meta=("score", "float64"))


def evaluate(
    ranker: BaseRanker,
    data: Table,
    *,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    client: "Client | None" = None,
) -> dict[str, float]:
    """Each label's mean over the queries of `data`, under its measure in `ranker.measures_`.

    The pages are measured after the ranker's `page_cap`, if it has one.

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
    return run(request, client)


def select(
    front: FrontRanker,
    data: Table,
    *,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    user_column: str | None = None,
    segment_column: str | None = None,
    reference_column: Names | None = None,
    reference_model: References = None,
    page_cap: Mapping[str, int] | None = None,
    client: "Client | None" = None,
    **goal: object,
) -> LSRanker:
    """`FrontRanker.select` on held-out queries in a Dask DataFrame.

    Parameters
    ----------
    front : fitted FrontRanker
    data : dask.dataframe.DataFrame
        With the ranker's features, labels and query ids.
    weight_column, position_column, user_column, segment_column : optional
    reference_column, reference_model, client : optional
        As in `fit`.
    page_cap, **goal
        `primary`, the limits and `confidence`, as in `FrontRanker.select`.
    """
    if not isinstance(front, FrontRanker):
        raise TypeError(f"select takes a FrontRanker, got {type(front).__name__}.")
    if page_cap is not None:
        front = copy(front).set_params(page_cap=page_cap)
    reader = Reader.of(
        front, data, front.label_names_, trains=False, features=_features(front, data),
        weight_column=weight_column, position_column=position_column, user_column=user_column,
        segment_column=segment_column, reference_column=reference_column,
        reference_model=reference_model,
    )  # fmt: skip
    chosen = _on_shards(lambda own, shard: own.select(**shard, **goal), reader, data, client)
    return chosen.set_params(n_jobs=front.n_jobs)


def check(
    model: BaseRanker | str | os.PathLike[str],
    data: Table,
    *,
    labels: Names | None = None,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    user_column: str | None = None,
    segment_column: str | None = None,
    reference_column: Names | None = None,
    reference_model: References = None,
    measure: OneOrPerLabel | None = None,
    page_cap: Mapping[str, int] | None = None,
    client: "Client | None" = None,
    **goal: object,
) -> Certificate:
    """`skmlltr.check` on the queries of a Dask DataFrame.

    Parameters
    ----------
    model : fitted ranker, or its file on the client
    data : dask.dataframe.DataFrame
        With the model's features, the goal's labels and the query ids.
    labels : list of str, optional
        The label columns, if the goal names any that the model was not fitted on.
    weight_column, position_column, user_column, segment_column : optional
    reference_column, reference_model, client : optional
        As in `fit`.
    measure, page_cap, **goal
        `primary`, the limits and `confidence`, as in `skmlltr.check`.
    """
    unknown = goal.keys() - {"primary", "confidence", *KINDS}
    if unknown:
        raise TypeError(f"check got an unexpected keyword argument {listed(sorted(unknown))}.")
    ranker = fitted_ranker(model)
    features = _features(ranker, data)
    if labels is None:
        labels = [name for name in ranker.label_names_ if name in columns_of(data, "data")]
    names = listing(labels) or ranker.label_names_
    stated = {"confidence": "stored", **goal}
    judge, asked, stored_segment = checked_as(ranker, names, stated, measure, page_cap)
    if isinstance(weight_column, Mapping):
        unused = set(names) - set(judge.label_names_)
        weight_column = {x: column for x, column in weight_column.items() if x not in unused}
    reader = Reader.of(
        judge, data, judge.label_names_, trains=False, features=features,
        weight_column=weight_column, position_column=position_column, user_column=user_column,
        segment_column=segment_column or stored_segment, reference_column=reference_column,
        reference_model=reference_model,
    )  # fmt: skip
    stored = asked.arguments()
    return _on_shards(lambda own, shard: check_here(own, **shard, **stored), reader, data, client)


def _on_shards(
    work: Callable[[Any, Arguments], object], reader: Reader, data: Table, client: "Client | None"
) -> Any:
    """Every worker calls `work` with the reader's ranker and its own share of the queries."""
    schema = schema_of(reader.ranker)
    return run(Request(reader.ranker, work, [(reader, data)], lambda _: schema), client)


def _features(ranker: BaseRanker, data: Table) -> list[str]:
    columns = columns_of(data, "data")
    names = schema_of(ranker).names
    if names is None:
        raise ValueError(
            "The ranker's features have no names, so they cannot be found in a Dask DataFrame. "
            "Fit it on a table."
        )
    require_columns(names, columns, "feature_names_in_", "data")
    return list(names)


def _measure_shard(ranker: BaseRanker, shard: Arguments) -> dict[str, float]:
    scores = shard.pop("X")
    shard["page_cap"] = PageCap.read(ranker.page_cap, scores, ranker.k)
    data = RankingData.read(
        features=scores, missing_labels=ranker.missing_labels, **shard, **bias_of(ranker)
    )
    with threads(ranker.n_jobs):
        scoring = Scoring(data, checked(fitted_measures(ranker), data.labels))
        scoring.warn_if_undefined()
        return dict(zip(scoring.names, scoring(scores.matrix.flatten()).tolist(), strict=True))

"""Sharing a table's queries among the workers. Only counts and categories reach the client."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skmlltr._data.categories import learn_categories
from skmlltr._data.features import Schema
from skmlltr._data.tables import Table
from skmlltr._lightgbm.binning import sample_rows
from skmlltr.distributed._messages import Request
from skmlltr.distributed._reader import Reader, Survey, stacked
from skmlltr.estimators._settings import lightgbm_parameters

if TYPE_CHECKING:
    from skmlltr.distributed._cluster import Cluster


@dataclass
class Shards:
    schema: Schema
    by_worker: dict[str, list[list[Table]]]  # the pieces of each table
    sample: Table = None  # the features from which every worker builds its bins
    digests: dict[str, object] = field(default_factory=dict)  # by table, for a checkpoint


def shard(request: Request, cluster: "Cluster") -> Shards:
    tables = [(reader, *_surveyed(reader, data, cluster)) for reader, data in request.tables]
    every_survey = [surveys for *_, surveys in tables]
    owners = _bucket_owners(every_survey)
    used = {number: cluster.workers[number] for number in np.unique(owners).tolist()}
    schema = request.schema(common_schema(every_survey[0]))
    shards = Shards(schema, {worker: [] for worker in used.values()})
    for reader, partitions, surveys in tables:
        partitions = [
            part for part, one in zip(partitions, surveys, strict=True) if one.sizes.any()
        ]
        surveys = [one for one in surveys if one.sizes.any()]
        starts = _starts([one.n_keys for one in surveys])
        sampled = _sampled_keys(reader, schema, surveys)
        split = partial(reader.split, schema=schema, owners=owners)
        splits = cluster.map(
            split, partitions, starts, np.split(sampled, np.searchsorted(sampled, starts[1:]))
        )
        if reader.trains:
            samples = cluster.map(itemgetter(-1), splits)
            shards.sample = cluster.map(lambda matrices: stacked(list(matrices)), [samples])[0]
        for number, worker in used.items():
            sources = [n for n, one in enumerate(surveys) if one.sizes[owners == number].any()]
            pieces = cluster.map(itemgetter(number), [splits[n] for n in sources])
            shards.by_worker[worker].append(pieces)
        if request.checkpoint:
            first_rows = _starts([one.sizes.sum() for one in surveys])
            digests = cluster.gather(cluster.map(reader.digest, partitions, first_rows))
            shards.digests[reader.name] = sum(digests) % 2**64
    return shards


def common_schema(surveys: Sequence[Survey]) -> Schema:
    """The schema that all partitions of training data would have as one table."""
    schemas = {n: survey.schema for n, survey in enumerate(surveys) if survey.schema is not None}
    first_number, first = next(iter(schemas.items()), (0, Schema(None, 0, {})))
    for number, schema in schemas.items():
        if schema.categories.keys() != first.categories.keys():
            raise ValueError(
                f"Partitions {first_number} and {number} differ in which of their columns are "
                "categorical. Give all partitions the same dtypes."
            )
    categories = {}
    for position in first.categories:
        values = [value for schema in schemas.values() for value in schema.categories[position]]
        categories[position] = learn_categories(pd.Series(values, dtype=object))
    own_codes = (j for j in first.own_codes if all(j in s.own_codes for s in schemas.values()))
    return Schema(first.names, first.n_features, categories, tuple(own_codes))


def _surveyed(reader: Reader, data: Table, cluster: "Cluster") -> tuple[list[Table], list[Survey]]:
    partitions = cluster.partitions(data)
    survey = partial(reader.survey, n_buckets=len(cluster.workers))
    surveys = cluster.gather(cluster.map(survey, partitions, range(len(partitions))))
    if not any(one.sizes.any() for one in surveys):
        raise ValueError(f"{reader.name} has no rows.")
    if not any(one.usable.any() for one in surveys):
        shown = " a position," if reader.position else ""
        raise ValueError(f"No row of {reader.name} has{shown} a known label and any weight.")
    return partitions, surveys


def _bucket_owners(tables: Sequence[Sequence[Survey]]) -> np.ndarray:
    """Each bucket of query ids has its own worker, unless a table has no usable row in it."""
    usable = np.all([np.sum([one.usable for one in table], axis=0) for table in tables], axis=0)
    substitutes = np.resize(np.flatnonzero(usable), len(usable))  # 0s, if no bucket is usable
    return np.where(usable, np.arange(len(usable)), substitutes)


def _sampled_keys(reader: Reader, schema: Schema, surveys: Sequence[Survey]) -> np.ndarray:
    """The rows from which one process would build its bins."""
    if not reader.trains:
        return np.empty(0, dtype=int)
    parameters = lightgbm_parameters(reader.ranker, schema)
    n_keys = sum(one.n_keys for one in surveys)
    return sample_rows(parameters, n_keys, all(one.dense_numbers for one in surveys))


def _starts(sizes: Sequence[int]) -> list[int]:
    return np.cumsum([0, *sizes[:-1]]).tolist()

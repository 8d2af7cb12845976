"""Fitting a ranker on a Dask DataFrame."""

import os
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from lightgbm import Booster
from sklearn.base import clone
from sklearn.utils import check_random_state

from skmlltr._data.features import Schema
from skmlltr._data.tables import Table
from skmlltr._lightgbm.parameters import further_parameters
from skmlltr.distributed._checkpoint import Checkpoint
from skmlltr.distributed._driver import run
from skmlltr.distributed._messages import Request
from skmlltr.distributed._network import Ports
from skmlltr.distributed._reader import Arguments, Names, Reader
from skmlltr.estimators import RANKERS, load
from skmlltr.estimators._base import BaseRanker
from skmlltr.estimators._initial import Model, continued
from skmlltr.estimators._references import Reference, References, loaded, trees_to_build_on
from skmlltr.estimators._settings import check_settings, draw_seed

if TYPE_CHECKING:
    from distributed import Client

Ranker = TypeVar("Ranker", bound=BaseRanker)

# The only value that each may have. With another, LightGBM's data-parallel learner fails,
# silently does something else, or lets the workers' trees differ.
_ONLY_VALUES = {
    "linear_tree": "false",
    "monotone_constraints_method": "basic",
    "forcedsplits_filename": "",
    "forcedbins_filename": "",
    "cegb_penalty_feature_lazy": "",
    "device_type": "cpu",
}


def fit(
    ranker: Ranker,
    data: Table,
    *,
    labels: Names,
    features: Names | None = None,
    weight_column: str | Mapping[str, str] | None = None,
    position_column: str | None = None,
    time_column: str | None = None,
    user_column: str | None = None,
    segment_column: str | None = None,
    reference_column: Names | None = None,
    reference_model: References = None,
    init_model: Model | None = None,
    validation: Table = None,
    checkpoint: str | os.PathLike[str] | None = None,
    local_listen_port: int | None = None,
    machines: str | None = None,
    client: "Client | None" = None,
) -> Ranker:
    """Fit a ranker on a Dask DataFrame, each worker holding a share of the queries.

    Parameters
    ----------
    ranker : ranker
        Any of this package's. Its `n_jobs` counts threads on each worker; None is the worker's own
        number.
    data : dask.dataframe.DataFrame
        The query ids are the column or index named by `ranker.qid_column`. A query may span
        partitions.
    labels : str or list of str
        The names of the label columns.
    features : list of str, optional
        By default, the segment and every column without a role. A label, such as a price, may be
        listed.
    weight_column : str or dict, optional
        The column of `sample_weight`, or one for each of some labels.
    position_column, time_column, user_column, segment_column : str, optional
        The columns of what `ranker.fit` takes as `position`, `time`, `user` and `segment`.
    reference_column : str or list of str, optional
        The columns of `reference_scores`.
    reference_model, init_model : optional
        As in `ranker.fit`. A file is read on the client.
    validation : dask.dataframe.DataFrame, optional
        Held-out queries, with the columns of `data`. They need no time.
    checkpoint : path, optional
        A file on the client that keeps the fit's progress. If the fit is cut short, the same call
        goes on from there. The file is removed when the fit ends.
    local_listen_port : int, optional
        The port on which LightGBM listens on each host; by default, any free one. Further workers
        on a host take the next ports.
    machines : str, optional
        In its place, a host and a port for each worker, as in "10.0.0.1:12400,10.0.0.2:12500".
    client : distributed.Client, optional
        By default, the current client.

    Returns
    -------
    ranker
        The same object, fitted. After an error it is as it was before the call.

    Raises
    ------
    RuntimeError
        If a worker is lost. An exception on a worker is raised here as it is.

    Notes
    -----
    LightGBM connects the workers through sockets of its own, with no authentication or encryption.
    """
    _check_supported(ranker)
    if reference_column is not None and not ranker._takes_reference:
        takers = ", ".join(kind.__name__ for kind in RANKERS.values() if kind._takes_reference)
        raise ValueError(f"{type(ranker).__name__} cannot use reference_column. {takers} can.")
    # All trainers get one seed, so that they draw the columns and queries of one process.
    draws = deepcopy(check_random_state(ranker.random_state))
    seeded = clone(ranker).set_params(random_state=draws)
    models = loaded(reference_model)
    initial = load(init_model) if isinstance(init_model, str | os.PathLike) else init_model
    read = partial(
        Reader.of, seeded, labels=labels, weight_column=weight_column,
        position_column=position_column, reference_column=reference_column,
        user_column=user_column, segment_column=segment_column, reference_model=models or None,
    )  # fmt: skip
    reader = read(data, features=features, time_column=time_column)
    tables = [(reader, data)]
    if validation is not None:
        held_out = read(validation, features=reader.features, name="validation", trains=False)
        tables.append((held_out, validation))

    kept = None
    if checkpoint is not None:
        settings = ranker.get_params(deep=False) | {"n_jobs": None, "verbose": None}
        settings |= vars(reader) | {"ranker": type(ranker).__name__, "init_model": _digest(initial)}
        del settings["models"]
        settings["reference_model"] = {name: _digest(model) for name, model in models.items()}
        kept = Checkpoint(Path(checkpoint), settings, draws)
    work = partial(_fit_shard, init_model=initial)
    ports = Ports(local_listen_port, machines)
    request = Request(seeded, work, tables, partial(_schema_for, initial, models), kept, ports)
    draw_seed(ranker)  # as a fit does, so that the next one gets another
    return ranker._adopt(run(request, client)._fitted())


def _schema_for(initial: Model | None, models: Mapping[str, Reference], schema: Schema) -> Schema:
    """With the category codes of the model to build on, since the rows are encoded only once."""
    if initial is not None:
        return continued(initial, schema, "init_model")[1]
    return trees_to_build_on(next(iter(models.values()), None), schema)[1]


def _fit_shard(
    ranker: BaseRanker,
    data: Arguments,
    validation: Arguments | None = None,
    *,
    init_model: Model | None,
) -> BaseRanker:
    held_out = {f"{name}_val": values for name, values in (validation or {}).items()}
    held_out.pop("reference_model_val", None)  # one serves both tables
    return ranker.fit(**data, **held_out, init_model=init_model)


def _digest(model: Reference) -> str | None:
    """Of its trees, if it has any."""
    booster = getattr(model, "booster_", model)
    if not isinstance(booster, Booster):
        return None
    return sha256(booster.model_to_string().encode()).hexdigest()


def _check_supported(ranker: BaseRanker) -> None:
    if not isinstance(ranker, BaseRanker):
        raise TypeError(
            f"skmlltr.distributed.fit does not support {type(ranker).__name__}. It trains one of "
            "skmlltr's rankers."
        )
    check_settings(ranker)
    if ranker.min_child_samples == 0:  # the learner estimates row counts, and fails on a 0
        raise ValueError("skmlltr.distributed.fit does not support min_child_samples=0. Use 1.")
    for parameter, value in further_parameters(ranker.booster_params).items():
        if parameter in _ONLY_VALUES and value and str(value).lower() != _ONLY_VALUES[parameter]:
            raise ValueError(
                f"skmlltr.distributed.fit does not support {parameter}={value!r} in booster_params."
            )

"""What the driver, which runs on the client, and the trainers on the workers say to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from skmlltr._data.features import Schema
from skmlltr._data.tables import Table
from skmlltr._lightgbm.forest import Tree
from skmlltr.distributed._checkpoint import Checkpoint, History
from skmlltr.distributed._network import Ports
from skmlltr.distributed._reader import Reader
from skmlltr.estimators._base import BaseRanker


@dataclass(frozen=True)
class Request:
    """Every trainer is to call `work` with the ranker, and with its shard of each table."""

    ranker: BaseRanker
    work: Callable[..., object]
    tables: Sequence[tuple[Reader, Table]]
    schema: Callable[[Schema], Schema]  # the one to read with, given that of any training data
    checkpoint: Checkpoint | None = None
    ports: Ports = field(default_factory=Ports)


@dataclass(frozen=True)
class Plan:
    """The driver's first message."""

    ranker: BaseRanker
    work: Callable[..., object]
    readers: Sequence[Reader]
    schema: Schema
    history: History | None  # None if there is no checkpoint
    rank: int
    hosts: Sequence[str]  # by rank
    port: int  # 0 for any
    n_threads: int
    on_terminal: bool  # whether the client's standard error is one


@dataclass(frozen=True)
class Summand:
    """The driver replies with the sum of every trainer's `values`. Lists add up to one list."""

    values: np.ndarray | list[object]
    progress: str  # what the progress bar wrote since the last message
    trees: Sequence[tuple[int, Tree | None]]  # grown since then, each with its grower's number
    connects: bool  # whether the trainers connect to each other next


@dataclass(frozen=True)
class Outcome:
    result: object  # from the first trainer
    warnings: list[tuple[str, type[Warning]]]
    progress: str = ""


@dataclass(frozen=True)
class Failure:
    error: bytes  # pickled by itself, since not every exception can be unpickled
    traceback: str

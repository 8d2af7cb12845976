"""How one trainer's sums and trees are joined with those of the others."""

import socket
from collections.abc import Callable
from contextlib import ExitStack
from itertools import count
from typing import Any, cast

import lightgbm
import numpy as np

from skmlltr._data.features import Features
from skmlltr._data.reducer import Maker, Reducer, Summary
from skmlltr._data.tables import Table
from skmlltr._lightgbm.binning import binned
from skmlltr._lightgbm.forest import Tree
from skmlltr._lightgbm.grower import Grower
from skmlltr._lightgbm.parameters import Parameters
from skmlltr._version import __version__
from skmlltr.distributed._grower import ResumingGrower
from skmlltr.distributed._messages import Plan, Summand
from skmlltr.distributed._network import ipv4_address, reserve
from skmlltr.distributed._reader import Piece

_PROBE_ROWS = 100  # two models that differ at all differ on most rows
_MOST_LEVELS = 512  # keeps a tally from 100 workers near a megabyte


class ClusterReducer(Reducer):
    """Its sums go through the driver by `ask`. LightGBM's sockets close with `network`."""

    def __init__(
        self,
        plan: Plan,
        sample: Table,
        ask: Callable[[object], Any],
        progress: Callable[[], str],
        network: ExitStack,
    ) -> None:
        self._plan = plan
        self._sample = Features(sample, plan.schema)
        self._ask = ask
        self._progress = progress
        self._network = network
        self._unsent_trees: list[tuple[int, Tree | None]] = []
        self._grower_numbers = count()

    def work(self, shards: list[list[Piece]]) -> object:
        """The plan's result, or None from any trainer but the first."""
        plan = self._plan
        versions = set(self.gathered(f"skmlltr {__version__} with LightGBM {lightgbm.__version__}"))
        if len(versions) > 1:
            raise RuntimeError(f"The workers' versions differ: {', '.join(sorted(versions))}.")
        if plan.ranker.n_jobs is None:
            plan.ranker.n_jobs = plan.n_threads
        tables = zip(plan.readers, shards, strict=True)
        result = plan.work(plan.ranker, *(r.join(own, plan.schema, self) for r, own in tables))
        if self._sample.matrix is not None:
            self._check_same_model(cast(Any, result).booster_)
        if plan.port:
            self._disconnect_in_turn()
        return result if plan.rank == 0 else None

    def total(self, values: np.ndarray) -> np.ndarray:
        history = self._plan.history
        if history and history.totals:
            return np.reshape(history.totals.popleft(), values.shape).astype(values.dtype)[()]
        return self._add(values)

    def gathered(self, summary: Summary) -> list[Summary]:
        return self._add([summary])

    def first(self, summary: Summary) -> Summary:
        return self._add([] if self._plan.rank else [summary])[0]

    def tally(self, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An amount has nearly as many values as rows, so close values are sent as their mean."""
        levels, sums = super().tally(values, weights)
        if len(levels) > _MOST_LEVELS:
            starts = np.linspace(0, len(levels), _MOST_LEVELS, endpoint=False, dtype=int)
            amounts = np.add.reduceat(levels * sums[0], starts)
            sums = np.add.reduceat(sums, starts, axis=1)
            levels = np.divide(amounts, sums[0], out=levels[starts], where=sums[0] > 0)
        return super().tally(*map(np.hstack, zip(*self.gathered((levels, sums)), strict=True)))

    def grower(self, local: Maker) -> Maker:
        # Only a fit has a sample to bin and a network. To judge a model, each shard grows its own.
        return local if self._sample.matrix is None else cast(Maker, self._new_grower)

    def _add(self, values: np.ndarray | list[object], connects: bool = False) -> Any:
        trees = [] if self._plan.rank else self._unsent_trees
        self._unsent_trees = []
        return self._ask(Summand(values, self._progress(), trees, connects))

    def _new_grower(
        self, features: Features, parameters: Parameters, validation: Features | None = None
    ) -> Grower:
        # Left to itself, LightGBM would bin each feature from a single shard.
        bins = binned(self._sample, parameters)
        for key, known in self._sample.bins.items():
            if known is bins and key not in features.bins:
                features.bins[key] = binned(features, parameters, bins)
        number = next(self._grower_numbers)
        n_workers = len(self._plan.hosts)
        if n_workers > 1:
            if number == 0:
                self._connect(lightgbm.Booster(parameters, bins))
            parameters = parameters | {"tree_learner": "data", "num_machines": n_workers}
        if self._plan.history is None:
            return Grower(features, parameters, validation)
        return ResumingGrower(
            features, parameters, validation, self._plan.history.trees[number],
            lambda tree: self._unsent_trees.append((number, tree)),
        )  # fmt: skip

    def _connect(self, owner: lightgbm.Booster) -> None:
        """LightGBM's network serves all boosters of this thread, but closes with its `owner`."""
        plan = self._plan
        with socket.socket() as holder:
            port = reserve(holder, plan.port)
            own = f"{ipv4_address(plan.hosts[plan.rank])}:{port}"
            addresses = self._add([own], connects=True)
        owner.set_network([f"rank={plan.rank}", *addresses], port, num_machines=len(addresses))
        self._network.callback(owner.free_network)
        self.gathered(None)  # tells the driver that the connections stand

    def _disconnect_in_turn(self) -> None:
        """Leave a fixed port free for the next fit.

        The end of a TCP connection that closes first keeps its port for a minute. Lower ranks
        connect to the ports of higher ones, so they close first.
        """
        for rank in range(len(self._plan.hosts)):
            if rank == self._plan.rank:
                self._network.close()
            self.gathered(None)

    def _check_same_model(self, booster: lightgbm.Booster) -> None:
        own = booster.predict(self._sample.matrix[:_PROBE_ROWS], num_threads=1)
        if not np.allclose(self.gathered(own), own):
            raise RuntimeError(
                "The workers ended with different models, so none is returned. Give them the same "
                "library versions and the same kind of processor."
            )

"""The client's part: sharding the queries, then adding up what the trainers send."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, Any, BinaryIO
from urllib.parse import urlsplit

from skmlltr._support.errors import warn_caller
from skmlltr._support.progress import is_watched
from skmlltr._support.wording import keeping_wording, spelled
from skmlltr.distributed._checkpoint import record
from skmlltr.distributed._messages import Outcome, Plan, Request
from skmlltr.distributed._sharding import shard

if TYPE_CHECKING:
    from distributed import Client

    from skmlltr.distributed._cluster import Cluster

_CONNECT_SECONDS = 60  # LightGBM itself retries for longer, and then waits for two hours


def run(request: Request, client: "Client | None") -> Any:
    """The result of the request's work."""
    from skmlltr.distributed._cluster import Cluster  # which needs Dask

    with closing(Cluster(client)) as cluster, ExitStack() as stack:
        readers = [reader for reader, _ in request.tables]
        if readers[0].trains:
            _warn_if_encrypted(cluster.workers)
        every_port = request.ports.assign([_host(worker) for worker in cluster.workers])
        ports = dict(zip(cluster.workers, every_port, strict=True))
        shards = shard(request, cluster)
        cluster.start(shards.by_worker, shards.sample)
        history = file = None
        if request.checkpoint:
            history, file = stack.enter_context(request.checkpoint.open(shards.digests))
        common = (request.ranker, keeping_wording(request.work), readers, shards.schema, history)
        hosts = [_host(worker) for worker in shards.by_worker]
        plans = [
            Plan(*common, rank, hosts, ports[worker], cluster.n_threads[worker], is_watched())
            for rank, worker in enumerate(shards.by_worker)
        ]
        outcome = _add_up_until_done(cluster, plans, file)
        for message, category in outcome.warnings:
            warn_caller(message, category)
        return outcome.result


def _add_up_until_done(cluster: "Cluster", plans: list[Plan], file: BinaryIO | None) -> Outcome:
    """Each sum is made once, here, so that every trainer gets the same bits."""
    answers = cluster.ask(plans)
    while True:
        first = answers[0]
        print(first.progress, end="", file=sys.stderr, flush=True)
        if isinstance(first, Outcome):
            return first
        total = reduce(add, (answer.values for answer in answers))
        if file:
            record(file, first.trees, total)
        try:
            answers = cluster.ask(
                [total] * len(plans), _CONNECT_SECONDS if first.connects else None
            )
        except TimeoutError:
            raise RuntimeError(
                f"The workers could not connect to each other at {', '.join(total)} within "
                f"{_CONNECT_SECONDS} seconds. If only some ports are open between them, choose "
                f"one with {spelled('local_listen_port')}."
            ) from None


def _warn_if_encrypted(workers: Sequence[str]) -> None:
    if len(workers) > 1 and urlsplit(workers[0]).scheme in ("tls", "wss"):
        warn_caller(
            "This cluster uses TLS, but LightGBM's own traffic between the workers is neither "
            "encrypted nor authenticated. It holds histograms of the features, and the splits. "
            "Run the cluster on a private network."
        )


def _host(worker: str) -> str:
    address = urlsplit(worker)
    return "127.0.0.1" if address.scheme == "inproc" else str(address.hostname)

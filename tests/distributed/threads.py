"""A cluster of threads: the real sharding, driver, reducers and LightGBM sockets, without Dask."""

import pickle
import sys
import threading
from contextlib import ExitStack, suppress
from functools import cached_property
from queue import SimpleQueue

import cloudpickle

from skmlltr.distributed._messages import Outcome
from skmlltr.distributed._reducer import ClusterReducer

CACHED = {
    member
    for name, module in list(sys.modules.items())
    if name.startswith("skmlltr.")
    for kind in vars(module).values()
    if isinstance(kind, type) and kind.__module__ == name
    for member in vars(kind).values()
    if isinstance(member, cached_property)
}


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


class Lost(BaseException):
    pass


class Threads:
    """Stands in for a `Cluster`. It loses its workers when it has heard of `lost_after` trees."""

    def __init__(self, n_workers=2, lost_after=None, hosts=None):
        hosts = hosts or ["127.0.0.1"] * n_workers
        self.workers = [f"tcp://{host}:{number}" for number, host in enumerate(hosts)]
        self.n_threads = dict.fromkeys(self.workers, 1)
        self.lost_after = lost_after
        self.answers = []  # every trainer's, trip by trip
        self._queues = []

    def partitions(self, data):
        return [part.compute(scheduler="sync") for part in data.to_delayed()]

    def map(self, function, *arguments):
        return list(map(function, *arguments))

    def gather(self, results):
        return results

    @property
    def n_trees(self):
        return sum(len(getattr(first, "trees", ())) for first, *_ in self.answers)

    @property
    def addresses(self):
        """Where the trainers last listened."""
        ready = [trip for trip in self.answers if getattr(trip[0], "connects", False)]
        return [answer.values[0] for answer in ready[-1]]

    def start(self, shards, sample):
        self._queues = [(SimpleQueue(), SimpleQueue()) for _ in shards]
        for shard, queues in zip(shards.values(), self._queues, strict=True):
            self.start_thread(_serve, shard, sample, *queues)

    def start_thread(self, function, *arguments):
        in_background(function, *arguments)

    def ask(self, messages, timeout=None):
        if self.lost_after is not None and self.n_trees >= self.lost_after:
            raise Lost
        for message, (inbox, _) in zip(messages, self._queues, strict=True):
            inbox.put(cloudpickle.dumps(message))
        answers = [outbox.get(timeout=timeout) for _, outbox in self._queues]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        assert len({(type(a), getattr(getattr(a, "values", 0), "shape", 0)) for a in answers}) == 1
        self.answers.append(answers)
        return answers

    def close(self):
        for inbox, _ in self._queues:
            inbox.put(None)


def _serve(shard, sample, inbox, outbox):
    def receive():
        if (message := inbox.get()) is None:
            raise Lost
        return pickle.loads(message)

    def ask(message):
        outbox.put(message)
        return receive()

    with suppress(Lost), ExitStack() as network:
        try:
            answer = Outcome(ClusterReducer(receive(), sample, ask, str, network).work(shard), [])
        except Exception as error:
            answer = error
        ask(answer)

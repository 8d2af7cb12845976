"""A Dask cluster, as one fit uses it. Every wait ends when a task fails or a worker is lost."""

import pickle
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any, cast

import cloudpickle
import distributed

from skmlltr._data.tables import Table
from skmlltr._support.wording import keeping_wording
from skmlltr.distributed._messages import Failure
from skmlltr.distributed._relay import Relay

_POLL_SECONDS = 0.25
_ACTOR_LOST = (RuntimeError, ValueError)  # older Dask raises the second
_config_lock = threading.Lock()  # `as_current` changes and restores a setting of the whole process

Futures = list[distributed.Future]


class Cluster:
    def __init__(self, client: distributed.Client | None) -> None:
        try:
            self._client = client or distributed.get_client()
        except ValueError:
            raise ValueError(
                "No Dask client: start a distributed.Client, or pass client=."
            ) from None
        if self._client.asynchronous:
            raise ValueError("skmlltr.distributed does not support an asynchronous client.")
        self.n_threads = cast(dict[str, int], self._client.nthreads())
        self.workers = sorted(self.n_threads)
        if not self.workers:
            raise ValueError("The Dask cluster has no workers. Call client.wait_for_workers first.")
        self._futures: Futures = []
        self._actors: Futures = []
        self._relays: dict[str, distributed.Actor] = {}

    def partitions(self, data: Table) -> Futures:
        return self._tracked(self._client.compute(data.to_delayed()))

    def map(self, function: Callable[..., object], *arguments: Sequence[object]) -> Futures:
        return self._tracked(self._client.map(keeping_wording(function), *arguments, pure=False))

    def gather(self, futures: Futures) -> list[Any]:
        self._wait(futures)
        return self._client.gather(futures)

    def _wait(self, futures: Futures) -> None:
        pending = futures
        while pending:
            self._check_workers()
            with suppress(TimeoutError):
                pending[-1].exception(timeout=_POLL_SECONDS)
            pending = [future for future in pending if future.status != "finished"]
            for future in pending:
                if future.done():
                    future.result()  # raises what went wrong

    def start(self, shards: Mapping[str, Table], sample: Table) -> None:
        """Start a trainer on each worker that has a shard."""
        self.workers = list(shards)
        self._actors = [
            self._client.submit(Relay, shard, sample, actor=True, workers=[worker], pure=False)
            for worker, shard in shards.items()
        ]
        self._release_futures()  # so that Dask drops each copy of the rows once it is passed on
        self._wait(self._actors)
        with _config_lock, self._client.as_current():  # an actor binds to the current client
            self._relays = dict(zip(shards, self._client.gather(self._actors), strict=True))

    def ask(self, messages: Sequence[object], timeout: float | None = None) -> list[Any]:
        """Send each trainer its message, and return their answers in the same order."""
        started = time.monotonic()
        calls = {
            worker: self._call(worker, cloudpickle.dumps(message))
            for worker, message in zip(self.workers, messages, strict=True)
        }
        answers = {}
        while calls:
            # A call that has ended goes first: it may be the reason that the others never will.
            worker = max(calls, key=lambda address: calls[address].done())
            answer = self._answer(worker, calls)
            if answer is not None:
                answers[worker] = answer
                del calls[worker]
            elif timeout and time.monotonic() - started > timeout:
                raise TimeoutError
            else:
                self._check_workers()
        if len({type(answer) for answer in answers.values()}) > 1:
            raise RuntimeError("The workers fell out of step, so there is no model.")
        return [answers[worker] for worker in self.workers]

    def close(self) -> None:
        """Free the workers now, since a kept traceback would otherwise hold their memory."""
        calls = []
        while self._relays:
            with suppress(*_ACTOR_LOST):
                calls.append(self._relays.popitem()[1].close())
        for call in calls:
            with suppress(OSError):
                call.result(timeout=1)
        self._client.cancel(self._actors)
        self._release_futures()

    def _tracked(self, futures: Futures) -> Futures:
        self._futures += futures
        return futures

    def _release_futures(self) -> None:
        while self._futures:
            self._futures.pop().release()

    def _call(self, worker: str, message: bytes | None) -> distributed.BaseActorFuture[bytes]:
        try:
            return self._relays[worker].ask(message)
        except _ACTOR_LOST as error:
            raise self._lost(worker, "Dask has dropped its shard") from error

    def _answer(self, worker: str, calls: dict[str, distributed.BaseActorFuture[bytes]]) -> object:
        """None if the trainer is still at work."""
        try:
            answer = pickle.loads(calls[worker].result(timeout=_POLL_SECONDS))
        except TimeoutError:
            return None
        except OSError as error:
            raise self._lost(worker, str(error)) from None
        if answer is None:
            calls[worker] = self._call(worker, None)
        elif isinstance(answer, Failure):
            if "LightGBMError: Socket" in answer.traceback:
                raise self._lost(f"a peer of {worker}", "LightGBM's connection to it broke")
            raise _unpickled(answer, worker)
        return answer

    def _departed(self) -> list[str]:
        return sorted(set(self.workers) - set(self._client.nthreads()))

    def _check_workers(self) -> None:
        for worker in self._departed():
            raise self._lost(worker, "it left the cluster")

    def _lost(self, worker: str, reason: str) -> RuntimeError:
        time.sleep(_POLL_SECONDS)  # the other trainers may notice before the scheduler does
        advice = "The workers' logs may say why; a lack of memory is the usual cause."
        shut_down = list(filter(self._was_shut_down, self.workers))
        departed = self._departed()
        if shut_down:
            what = f"({shut_down[0]}): it was shut down"
            advice = (
                "Adaptive scaling does that, since a worker that trains looks idle to Dask. Keep "
                "the number of workers fixed during a fit."
            )
        elif departed:
            what = f"({departed[0]}): it left the cluster"
        else:
            what = f"({worker}): {reason}"
        return RuntimeError(
            f"The fit lost a worker {what}. {advice} With a checkpoint, the same call resumes."
        )

    def _was_shut_down(self, worker: str) -> bool:
        """A worker that crashes or is killed logs no such event."""
        actions = [event.get("action") for _, event in self._client.get_events(worker)]
        since_it_joined = takewhile(lambda action: action != "add-worker", reversed(actions))
        return not {"closing-worker", "retired"}.isdisjoint(since_it_joined)


def _unpickled(failure: Failure, worker: str) -> Exception:
    try:
        error = pickle.loads(failure.error)
    except Exception:
        return RuntimeError(f"The fit failed on the worker {worker}:\n{failure.traceback}")
    error.__cause__ = RuntimeError(f"On the worker {worker}:\n{failure.traceback}")
    return error

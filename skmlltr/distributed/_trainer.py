"""The program that trains on one shard, in a process of its own beside a Dask worker."""

import gc
import io
import os
import pickle
import queue
import sys
import threading
import traceback
import warnings
from contextlib import ExitStack, redirect_stderr, suppress
from typing import Any

import cloudpickle

from skmlltr.distributed._messages import Failure, Outcome, Plan
from skmlltr.distributed._reducer import ClusterReducer


class FitEnded(BaseException):
    """The fit is over, finished or not."""


class ClientStderr(io.StringIO):
    """Collects what is to be written to the client's standard error."""

    def __init__(self, on_terminal: bool) -> None:
        super().__init__()
        self._on_terminal = on_terminal

    def isatty(self) -> bool:
        return self._on_terminal

    def take(self) -> str:
        """What was written since the last call."""
        text = self.getvalue()
        self.seek(0)
        self.truncate()
        return text


class Connection:
    """The way to the driver: this process's standard input and output, relayed by the worker."""

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        # Python's prints go to the worker's log. LightGBM's listener, which no verbosity
        # reaches, goes nowhere.
        sys.stdout = sys.stderr
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        self._inbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            while True:
                self._inbox.put(pickle.load(sys.stdin.buffer))
        except EOFError:
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)  # the worker is gone, and the main thread may be stuck inside LightGBM

    def receive(self) -> Any:
        message = self._inbox.get()
        if message is None:
            raise FitEnded
        return message

    def ask(self, message: object) -> object:
        pickle.dump(cloudpickle.dumps(message), self._out)
        self._out.flush()
        return pickle.loads(self.receive())


def serve() -> None:
    """Take part in one fit after another, for as long as the worker keeps this process."""
    driver = Connection()
    while True:
        # The sockets stay open after a failure, which would otherwise show as one in the peers.
        with suppress(FitEnded), ExitStack() as network:
            driver.ask(_attempt(driver, network))
        gc.collect()


def _attempt(driver: Connection, network: ExitStack) -> Outcome | Failure:
    try:
        shards, sample = driver.receive()
        plan: Plan = pickle.loads(driver.receive())
        stderr = ClientStderr(plan.on_terminal)
        with (
            warnings.catch_warnings(record=True, action="always") as caught,
            redirect_stderr(stderr),
        ):
            result = ClusterReducer(plan, sample, driver.ask, stderr.take, network).work(shards)
        return Outcome(result, [(str(w.message), w.category) for w in caught], stderr.take())
    except Exception as error:
        pickled = b""
        with suppress(Exception):
            pickled = cloudpickle.dumps(error)
        return Failure(pickled, traceback.format_exc())

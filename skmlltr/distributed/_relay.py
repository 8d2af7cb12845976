"""A Dask worker's part in a fit: keeping a trainer process, and relaying its messages.

When a peer dies, LightGBM's learner waits or spins for ever, or aborts its process, and nothing
can interrupt it. So it runs in a process that can be killed without harm to the worker.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, cast

from skmlltr._data.tables import Table
from skmlltr.distributed._reader import Piece

_IDLE_SECONDS = 60  # starting a trainer takes seconds, so one is kept for a fit that follows soon
_CALL_SECONDS = 1  # and so about how long a trainer outlives its driver

_idle: dict["TrainerProcess", threading.Timer] = {}
_idle_lock = threading.Lock()


class TrainerProcess:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from skmlltr.distributed._trainer import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the driver to handle
        )
        self._in = cast(IO[bytes], self._process.stdin)
        self._out = cast(IO[bytes], self._process.stdout)
        self.busy = False  # True from a message until its answer

    @classmethod
    def acquire(cls) -> "TrainerProcess":
        with _idle_lock:
            while _idle:
                trainer, expiry = _idle.popitem()
                expiry.cancel()
                if trainer._process.poll() is None:
                    return trainer
        return cls()

    def send(self, message: object) -> None:
        with suppress(OSError):  # a dead trainer is reported by the next `ask`
            pickle.dump(message, self._in, protocol=5)
            self._in.flush()

    def ask(self, message: bytes) -> bytes:
        self.send(message)
        try:
            answer = pickle.load(self._out)
        except (EOFError, pickle.UnpicklingError):
            self._process.kill()
            raise ChildProcessError(
                f"its training process ended with exit code {self._process.wait()}"
            ) from None
        self.busy = False
        return answer

    def release(self) -> None:
        """Keep the process for another fit if it can be told to drop this one, or else kill it."""
        if self.busy:
            self._kill()
            return
        self.send(None)
        with _idle_lock:
            expiry = _idle[self] = threading.Timer(_IDLE_SECONDS, self._expire)
            expiry.daemon = True
            expiry.start()

    def _expire(self) -> None:
        with _idle_lock:
            expired = _idle.pop(self, None)
        if expired:
            self._kill()

    def _kill(self) -> None:
        self._process.kill()
        threading.Thread(target=self._process.wait, daemon=True).start()


class Relay:
    """A Dask actor. It takes none of the worker's task threads, so fits cannot block each other."""

    def __init__(self, shards: list[list[Piece]], sample: Table) -> None:
        self._trainer = TrainerProcess.acquire()
        self._trainer.send((shards, sample))
        self._thread = ThreadPoolExecutor(1)
        # Also runs when Dask drops the actor because its driver has gone.
        self._release = weakref.finalize(self, self._trainer.release)
        self._release.atexit = False

    async def ask(self, message: bytes | None) -> bytes:
        """The trainer's pickled answer. If it is None, ask again without a message.

        A call that waited for longer would keep this actor alive after its driver has gone.
        """
        if message is not None:
            self._trainer.busy = True  # here, so that a `close` that follows at once sees it
            self._answer = asyncio.wrap_future(self._thread.submit(self._trainer.ask, message))
        try:
            await asyncio.wait([self._answer], timeout=_CALL_SECONDS)
        except asyncio.CancelledError:  # the worker is closing, and would wait for the thread
            self._release()
            raise
        return self._answer.result() if self._answer.done() else pickle.dumps(None)

    async def close(self) -> None:
        self._release()
        self._thread.shutdown(wait=False)

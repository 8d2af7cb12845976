"""Compiling kernels, and running them on several threads."""

import gc
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, partial
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from typing import Any, cast

import joblib
import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from tqdm import tqdm

from skmlltr._kernels.openmp import Neighbours, on_each_thread
from skmlltr._support.progress import is_watched
from skmlltr._support.wording import spelled

Kernel = Callable[..., Any]  # numba has types of its own, and checks them when it compiles

_LEAST_ROWS_A_RUN = 4096  # fewer take a kernel about as long as it takes to wake a thread
_RUNS_A_THREAD = 4  # so that a thread that is held up leaves its share to the others
_njit: Any = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_numba_config: Any = numba.config  # whose attributes are made at import
_n_threads = ContextVar("n_threads", default=1)
_neighbours = Neighbours()


def kernel(**options: object) -> Callable[[Kernel], Kernel]:
    """`numba.njit`: compiled at the first call, and cached on disk."""

    def compile_lazily(function: Kernel) -> Kernel:
        with suppress(RuntimeError):  # neither the package's folder nor the home folder is writable
            return _njit(cache=True, **options)(function)
        with suppress(RuntimeError, OSError), _cache_in_temporary_folder():
            return _njit(cache=True, **options)(function)
        return _njit(**options)(function)

    return compile_lazily


def subroutine(function: Kernel) -> Kernel:
    """For what only kernels call. It needs no way in from Python, which takes long to compile."""
    return cast(Kernel, register_jitable(error_model="numpy", no_cfunc_wrapper=True)(function))


@contextmanager
def _cache_in_temporary_folder() -> Iterator[None]:
    """The cache is code, so nobody else may be able to write to its folder."""
    if sys.platform == "win32":
        raise OSError("Who owns a folder is not known.")
    folder = Path(tempfile.gettempdir(), f"skmlltr-kernels-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private.")
    before = _numba_config.CACHE_DIR
    _numba_config.CACHE_DIR = str(folder)
    try:
        yield
    finally:
        _numba_config.CACHE_DIR = before


class _WhileCompiling(event.Listener):
    """Tells whoever is watching, and pauses garbage collection, which adds an eighth to the time.

    Loading from the cache is no compile event, and numba compiles on one thread at a time.
    """

    announced = False
    paused_for = None

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].py_func.__module__.startswith("skmlltr."):
            return
        if is_watched() and not self.announced:
            self.announced = True
            notice = "skmlltr is compiling for this machine. This takes a few seconds, once."
            tqdm.write(notice, file=sys.stderr)
        if gc.isenabled():
            self.paused_for = started.data["dispatcher"]
            gc.disable()

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _WhileCompiling())


@cache
def _usable_cores(process: int) -> int:
    """Within any CPU affinity and container quota. Asked once a process, since it reads files."""
    return joblib.cpu_count()


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs`. None is every usable core, or fewer if OMP_NUM_THREADS says so."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(
            f"{spelled('n_jobs')} must be None or an integer other than 0, got {n_jobs!r}."
        )
    available = min(_usable_cores(os.getpid()), _numba_config.NUMBA_NUM_THREADS)
    if n_jobs is not None:
        return min(int(n_jobs), available) if n_jobs > 0 else max(available + 1 + int(n_jobs), 1)
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # one a nesting level
    return min(int(asked) or available, available) if asked.isdecimal() else available


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Let `in_parts` use `n_jobs` threads."""
    token = _n_threads.set(thread_count(n_jobs))
    try:
        yield
    finally:
        _n_threads.reset(token)


def current_threads() -> int:
    return _n_threads.get()


def blocks(n_rows: int, size: int) -> np.ndarray:
    """The offsets of groups of this many rows, for `in_parts`."""
    return np.append(np.arange(0, n_rows, size), n_rows)


def in_parts(function: Callable[..., None], offsets: np.ndarray, *arguments: object) -> None:
    """Call `function(first, last, offsets, *arguments)` on runs of the groups of rows, at once.

    A kernel writes its results group by group, so the number of threads never changes them.
    """
    n_threads = current_threads()
    if n_threads > 1:
        _neighbours.watch(n_threads)
    count = min(n_threads * _RUNS_A_THREAD, offsets[-1] // _LEAST_ROWS_A_RUN)
    if min(count, n_threads) < 2:
        return function(0, len(offsets) - 1, offsets, *arguments)
    cuts = offsets.searchsorted(np.arange(count) * offsets[-1] // count).tolist()
    runs = iter(list(pairwise([*cuts, len(offsets) - 1])))  # threads can share a list's iterator
    errors = []

    def work(_: object) -> None:
        try:
            for run in runs:
                function(*run, offsets, *arguments)
        except BaseException as error:  # none can cross a C frame, not even Ctrl-C
            errors.append(error)

    on_each_thread(work, n_threads)
    if errors:
        raise errors[0]

"""Getting along with the GNU OpenMP threads that LightGBM has on Linux.

Between two pieces of work, such a thread spins for some milliseconds before it sleeps. That makes
LightGBM fast on an idle machine, but takes the core from any other thread that needs it.
"""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import lightgbm  # noqa: F401  (which loads the library)
import threadpoolctl

_BODY = ctypes.CFUNCTYPE(None, ctypes.c_void_p)  # of a parallel region
_OMP_PAUSE_HARD = 2  # from omp.h
_WATCH_SECONDS = 0.05
# A busy process on a thread's core takes half of it, in some 100 turns a second. Serial work alone
# also leaves cores unused, and the system's brief tasks alone also preempt.
_MOST_LOST_CORES = 0.3
_MOST_PREEMPTIONS = 40  # a second
_WATCHES_IN_A_ROW = 3  # a brief task often spoils one, and yielding to it would cost much more
_YIELD_SECONDS = 20  # after which the threads may spin again, until they are next preempted


def _loaded_library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libgomp.so.1", mode=os.RTLD_NOLOAD) if sys.platform == "linux" else None
    except OSError:
        return None


_library = _loaded_library()


def on_each_thread(work: Callable[[object], None], n_threads: int) -> None:
    """On LightGBM's own if it can, since others would wait for those to stop spinning.

    numba's threads would do, but they do not survive a fork.
    """
    if _library:
        _library.GOMP_parallel(_BODY(work), None, n_threads, 0)
    else:
        with ThreadPoolExecutor(n_threads) as pool:
            pool.map(work, range(n_threads))


class _Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    preemptions: int


class Neighbours:
    """Stops the spinning while other processes compete for the cores.

    A tree has hundreds of parallel steps. If threads spin, each step can wait for the scheduler to
    bring back a thread that a neighbour has displaced, and a fit takes many times as long.
    """

    def __init__(self) -> None:
        self._last = _Usage(0.0, 0.0, 0)
        self._n_displaced = 0  # of the last watches, in a row
        self._idle_team = threading.Thread()

    def watch(self, n_threads: int) -> None:
        """To be called about once a round."""
        if not _library or self._idle_team.is_alive():
            return
        now = _usage()
        seconds = now.seconds - self._last.seconds
        if seconds < _WATCH_SECONDS:
            return
        lost_cores = n_threads - (now.cpu_seconds - self._last.cpu_seconds) / seconds
        preemption_rate = (now.preemptions - self._last.preemptions) / seconds
        self._last = now
        is_displaced = lost_cores > _MOST_LOST_CORES and preemption_rate > _MOST_PREEMPTIONS
        self._n_displaced = self._n_displaced + 1 if is_displaced else 0
        if self._n_displaced >= _WATCHES_IN_A_ROW:
            self._n_displaced = 0
            team = threading.Thread(target=_keep_idle_team, args=[_library], daemon=True)
            self._idle_team = team
            team.start()


def _usage() -> _Usage:
    import resource  # which Windows lacks

    preemptions = resource.getrusage(resource.RUSAGE_SELF).ru_nivcsw
    return _Usage(time.monotonic(), time.process_time(), preemptions)


def _keep_idle_team(library: ctypes.CDLL) -> None:
    """GNU OpenMP all but stops spinning while it has more threads than cores.

    Its manual says so under GOMP_SPINCOUNT. That variable is no help, since it is read only once,
    when LightGBM is imported. The team's threads sleep, and end with this one.
    """
    library.GOMP_parallel(library.omp_get_thread_num, None, library.omp_get_num_procs() + 1, 0)
    time.sleep(_YIELD_SECONDS)


def _dismiss_threads() -> None:
    """A forked child would wait for ever for the threads that LightGBM left idle."""
    for library in threadpoolctl.ThreadpoolController().select(prefix="libgomp").lib_controllers:
        if hasattr(library.dynlib, "omp_pause_resource_all"):  # from GCC 9
            library.dynlib.omp_pause_resource_all(_OMP_PAUSE_HARD)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_dismiss_threads)

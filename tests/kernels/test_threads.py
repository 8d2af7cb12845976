"""Running a kernel on several threads."""

import sys
import threading

import numpy as np
import pytest

from skmlltr._kernels import openmp
from skmlltr._kernels.jit import in_parts, thread_count, threads

# The cores that a fit used in a second, and how often it was preempted.
BUSY, SERIAL, INTERRUPTED = (1.5, 100), (1.0, 3), (1.95, 100)
OFFSETS = np.arange(0, 100_001, 100)
pytestmark = pytest.mark.skipif(thread_count(2) < 2, reason="needs two cores")


@pytest.fixture(params=["OpenMP", "Python"])
def team(request, monkeypatch):
    if request.param == "Python":
        monkeypatch.setattr(openmp, "_library", None)
    elif sys.platform == "linux":
        assert openmp._library, "LightGBM no longer loads libgomp.so.1"


def test_each_group_is_run_once_and_two_threads_meet(team):
    counts, both, seen = np.zeros(len(OFFSETS) - 1), threading.Barrier(2), set()

    def count(first, last, offsets, counts):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            both.wait(timeout=30)
        counts[first:last] += 1

    with threads(2):
        in_parts(count, OFFSETS, counts)
    assert (counts == 1).all()
    assert len(seen) == 2


@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_an_error_on_any_thread_reaches_the_caller(error, team):
    def fail(first, last, offsets):
        if last == len(offsets) - 1:
            raise error

    with threads(2), pytest.raises(error):
        in_parts(fail, OFFSETS)


@pytest.mark.parametrize(
    ("variable", "n_jobs", "expected"),
    [("1", None, 1), ("1", -1, 3), (" 1,4", None, 1), ("1", 2, 2), ("64", None, 3)]
    + [(unusable, None, 3) for unusable in ("", "0", "many")],
)
def test_the_count_keeps_to_the_quota_and_by_default_to_omp_num_threads(
    variable, n_jobs, expected, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    monkeypatch.setattr("os.getpid", lambda: -1)  # a new process asks for its cores again
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)  # which knows a container's quota
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 64)
    assert thread_count(n_jobs) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
@pytest.mark.parametrize(
    ("seconds", "yields"),
    [
        ([BUSY] * 3, True),
        ([SERIAL] * 6, False),
        ([INTERRUPTED] * 6, False),
        ([BUSY, BUSY, SERIAL] * 3, False),
    ],
)
def test_threads_yield_to_a_lasting_busy_neighbour_only(seconds, yields, monkeypatch):
    started = threading.Event()
    totals = (openmp._Usage(*x) for x in np.cumsum([(1, *each) for each in seconds], axis=0))
    monkeypatch.setattr(openmp, "_usage", lambda: next(totals))
    monkeypatch.setattr(openmp, "_keep_idle_team", lambda _: started.set())
    monkeypatch.setattr("skmlltr._kernels.jit._neighbours", neighbours := openmp.Neighbours())
    with threads(2):
        for _ in seconds:
            in_parts(lambda *_: None, OFFSETS)
    if neighbours._idle_team.ident:
        neighbours._idle_team.join()
    assert started.is_set() == yields

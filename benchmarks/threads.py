"""Fits on two cores, alone and beside one busy process: python -m benchmarks.threads

It also times the kernels on Python's threads against LightGBM's. Leave OMP_WAIT_POLICY unset.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from statistics import median
from unittest import mock

from benchmarks._data import mslr_shaped
from skmlltr import LSRanker
from skmlltr._kernels import openmp
from skmlltr._support.errors import collected_warnings
from skmlltr.datasets import make_shop_search


@contextmanager
def busy_neighbour():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds(data, n_jobs=2):
    X, y, qid = data
    start = time.perf_counter()
    with collected_warnings():  # in MSLR, a count of clicks gives the dwell time away
        LSRanker(n_jobs=n_jobs, random_state=0).fit(X, y, qid=qid)
    return time.perf_counter() - start


def on_python_threads(data):
    with mock.patch.object(openmp, "_library", None):
        return seconds(data)


def measure(n_passes=3):
    """Each figure is a median time, over that of the same fit alone on two threads."""
    if {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys():
        raise SystemExit("Unset OMP_WAIT_POLICY and GOMP_SPINCOUNT, as most users have them.")
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:2])
    cases = {"shop": make_shop_search(1500, random_state=0), "mslr": mslr_shaped(50_000)}
    seconds(make_shop_search(50, random_state=0))  # loads the kernels
    alone = {}
    results = {}
    for name, data in cases.items():
        passes = [
            (seconds(data), seconds(data, 1), on_python_threads(data)) for _ in range(n_passes)
        ]
        alone[name], one_thread, python_threads = map(median, zip(*passes, strict=True))
        results[name] = {
            "rows": len(data[0]),
            "seconds": alone[name],
            "one_thread": one_thread / alone[name],
            "python_threads": python_threads / alone[name],
        }
    with busy_neighbour():  # last, since threads yield for a while after they have met one
        for name, data in cases.items():
            ratios = [seconds(data) / alone[name] for _ in range(n_passes)]
            results[name] |= {"beside_busy": median(ratios), "beside_busy_at_worst": max(ratios)}
    os.sched_setaffinity(0, cores)
    return results


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))

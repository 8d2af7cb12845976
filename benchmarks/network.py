"""Two Dask workers in two network namespaces against one process: python -m benchmarks.network

It needs root and iproute2. It makes both namespaces and the link between them, and removes them.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sklearn.base import clone

from skmlltr import LSRanker
from skmlltr.datasets import make_shop_search
from skmlltr.distributed import fit
from skmlltr.metrics import ranking_score

LABELS, N_QUERIES, N_FRESH = ["relevance", "revenue"], 7000, 15_000
HOSTS, LINK = ("10.213.0.1", "10.213.0.2"), "veth0"
CASES = {"LSRanker()": (LSRanker, {})}


def measure():
    """The client, the scheduler and one worker are in the first namespace."""
    spaces = [f"skmlltr-{os.getpid()}-{number}" for number in range(2)]
    with ExitStack() as cleanup:
        for space in spaces:
            _ip(f"netns add {space}")
            cleanup.callback(_ip, f"netns delete {space}")
        _ip(f"link add {LINK} netns {spaces[0]} type veth peer name {LINK} netns {spaces[1]}")
        for space, host in zip(spaces, HOSTS, strict=True):
            _ip(f"-n {space} address add {host}/24 dev {LINK}")
            for device in ("lo", LINK):
                _ip(f"-n {space} link set dev {device} up")
        inside = _python(spaces[0], "benchmarks.network", *spaces)
        return json.loads(subprocess.run(inside, stdout=subprocess.PIPE, check=True).stdout)


def _inside(spaces):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    X, y, qid = make_shop_search(N_QUERIES, random_state=0)
    fresh, truth, fresh_qid = make_shop_search(N_FRESH, random_state=1)

    def held_out(ranker):
        return ranking_score(truth[LABELS], ranker.predict(fresh), qid=fresh_qid)

    def local(ranker):
        return clone(ranker).fit(X, y[LABELS], qid=qid)

    with ExitStack() as cleanup:
        cleanup.enter_context(warnings.catch_warnings(action="ignore"))
        place = {"host": HOSTS[0], "dashboard_address": f"{HOSTS[0]}:0"}
        client = cleanup.enter_context(
            Client(cleanup.enter_context(LocalCluster(n_workers=0, **place)))
        )
        for space, host in zip(spaces, HOSTS, strict=True):
            options = "--host", host, "--nthreads", "1", "--no-nanny", "--no-dashboard"
            words = _python(
                space, "distributed.cli.dask_worker", client.scheduler.address, *options
            )
            worker = cleanup.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
            cleanup.callback(worker.kill)
        client.wait_for_workers(2, timeout=120)
        data = dd.from_pandas(X.join(y[LABELS]).assign(qid=qid), npartitions=4)

        cases, reached = {}, {}
        for name, (kind, options) in CASES.items():
            options = options | {"random_state": 0, "n_jobs": 1}
            here, there = (
                local(kind(**options)),
                fit(_metered(kind)(**options), data, labels=LABELS),
            )
            rebinned = local(kind(**options, max_bin=254))
            base, reached[name] = held_out(here), held_out(there)
            cases[name] = there.traffic_ | {
                "gaps": (reached[name] / base - 1).tolist(),
                "gaps_by_chance": (held_out(rebinned) / base - 1).tolist(),
            }
            print(name, cases[name], file=sys.stderr)

        path = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "checkpoint")
        ranker, options = LSRanker(random_state=0), {"labels": LABELS, "checkpoint": path}
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(fit, ranker, data, client=client, **options)
            while not (call.done() or (path.exists() and _trees_in(path) >= 50)):
                time.sleep(0.1)
            worker.kill()
            assert "lost a worker" in str(call.exception())
        kept = _trees_in(path)
        gaps = held_out(fit(ranker, data, **options)) / reached["LSRanker()"] - 1
    resumed = {"kept": kept, "trees": ranker.n_iter_, "gaps": gaps.tolist()}
    return {"rows": len(X), "features": X.shape[1], "cases": cases, "resumed": resumed}


def _metered(kind):
    class Metered(kind):
        """Counts a worker's trips, their bytes and the link's, from one tree to the next."""

        def _train(self, job):
            from unittest.mock import patch

            from skmlltr._lightgbm.grower import Grower

            member, sizes, marks = job.data.reducer, [], []
            ask, grow = member._ask, Grower.grow

            def counted(message):
                sizes.append(len(pickle.dumps(message)))
                return ask(message)

            def marked(*arguments, **keywords):
                devices = Path("/proc/net/dev").read_text()
                sent = int(devices.split(f"{LINK}:")[1].split()[8])
                marks.append((len(sizes), sum(sizes), sent))
                return grow(*arguments, **keywords)

            with patch.object(member, "_ask", counted), patch.object(Grower, "grow", marked):
                fitted = super()._train(job)
            times = [(member.total(np.ones(2)), time.perf_counter())[1] for _ in range(50)]
            trips, summed, linked = np.median(np.diff(marks[-50:], axis=0), axis=0).tolist()
            traffic = {
                "trips": trips,
                "bytes": summed,
                "link_bytes": linked,
                "all_trips": len(sizes),
            }
            return fitted | {"traffic_": traffic | {"trip_ms": 1000 * np.median(np.diff(times))}}

    return Metered


def _trees_in(checkpoint):
    return checkpoint.read_bytes().count(b"leaf_value")


def _ip(words):
    subprocess.run(["ip", *words.split()], check=True)


def _python(space, module, *arguments):
    return ["ip", "netns", "exec", space, sys.executable, "-m", module, *arguments]


if __name__ == "__main__":
    print(json.dumps(_inside(sys.argv[1:]) if sys.argv[1:] else measure(), indent=2))

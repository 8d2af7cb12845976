import signal
from contextlib import contextmanager, nullcontext

import numpy as np
import pandas as pd
import pytest

from skmlltr.datasets import make_shop_search


@contextmanager
def time_limit(seconds=180):
    def fail(*_):
        pytest.fail(f"Still running after {seconds} seconds.")

    previous = signal.signal(signal.SIGALRM, fail)
    outer = signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(outer)
        signal.signal(signal.SIGALRM, previous)


@pytest.fixture(autouse=True)
def _never_hang():
    with time_limit():
        yield


@pytest.fixture
def threads(monkeypatch):
    """Two workers, which cost no process. `client=` then takes any `Threads`."""
    pytest.importorskip("distributed")
    from tests.distributed.threads import CACHED, Threads

    monkeypatch.setattr("skmlltr.distributed._cluster.Cluster", lambda client: client)
    for cached in CACHED:  # Python 3.11 has one lock for all instances, and so for all shards
        monkeypatch.setattr(cached, "lock", nullcontext(), raising=False)
    return Threads()


@pytest.fixture(scope="session")
def start_cluster():
    """Starts a cluster on loopback. Its workers share this process, and so their idle trainers."""
    distributed = pytest.importorskip("distributed")

    @contextmanager
    def start(protocol="tcp://", **options):
        with time_limit():
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                protocol=protocol,
                processes=False,
                threads_per_worker=1,
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                **options,
            )
        with cluster, distributed.Client(cluster, set_as_default=False) as client:
            yield client

    return start


def shop(n_queries):
    """A simulated shop with two labels, in an order that spreads each query over the table."""
    X, y, qid = make_shop_search(n_queries, random_state=0)
    whole = X.join(y[["relevance", "revenue"]]).assign(qid=qid)
    return whole.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="session")
def table():
    return shop(300)


@pytest.fixture(scope="session")
def large():
    """Enough queries that one different split moves a final cost by well under 2%."""
    return shop(1500)


@pytest.fixture(scope="session")
def log(table):
    """Features with so few values that any large sample of the rows gives the same bins."""
    features = ["title_match", "semantic_similarity", "click_rate", "price"]
    rng, codes = np.random.default_rng(0), pd.factorize(table["qid"])[0]
    return table[["qid", "relevance", "revenue"]].assign(
        **{name: table[name].rank(pct=True).mul(40).round() for name in features},
        weight=rng.choice([0, 0.5, 1, 2], len(table)),
        day=np.datetime64("2024-01-01") + rng.integers(30, size=300)[codes],
        live=table["title_match"],
        older=table["click_rate"],
    )

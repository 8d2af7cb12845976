"""What the tests in real engines share: a model, a server on loopback, and the docs' commands."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from skmlltr import LSRanker

N = 600
STARTING_SECONDS = 300
DOCS = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")
BRANDS = ["Acme Inc", "{{tag}}", "${efi}", 'say "hi" \\', "größe", "7", "a,b) OR (*:*", "AND"]
TYPES = {
    **{"balance": "double", "listed": "long", "price": "double", "stock": "integer"},
    **{"promoted": "boolean", "brand": "keyword", "shop id": "integer", "new": "boolean"},
    **{"used": "boolean", "zone": "keyword", "size": "float"},
}
CATEGORICAL = list(TYPES)[5:]


def fitted_model(first_listed):
    """A model of simulated rows that splits on every feature, and rows to score with it."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "balance": rng.integers(-8, 9, N) / 10,
            "listed": first_listed + rng.integers(3_600_000, size=N),
            "price": rng.lognormal(size=N),
            "stock": rng.integers(-2, 3, size=N),
            "promoted": rng.random(N) < 0.5,
            "brand": rng.choice(BRANDS, N),
            "shop id": rng.choice([-3, 0, 1, 12, 2_000_000_000], N),
            "new": rng.random(N) < 0.5,
            "used": rng.choice(["True", "False"], N),
            "zone": rng.choice([1.0, 20.0, 300.0], N),
            "size": rng.choice([0.1, 2.5, 40.0], N),
        }
    )
    gaps = ["listed", "price", "brand", "shop id", "size"]
    X[gaps] = X[gaps].mask(rng.random((N, len(gaps))) < 0.15)
    y = sum(np.sin(9 * X[name].rank(pct=True).fillna(0.1)) + 1 for name in X) / 4
    ranker = LSRanker(n_estimators=60, categorical_features=CATEGORICAL, n_jobs=1, random_state=0)
    eager = {"min_data_per_group": 5, "cat_l2": 0}  # so few rows give small Hessians
    ranker.set_params(booster_params=eager, colsample_bytree=0.3)
    ranker.fit(X, y, qid=np.arange(N) // 20)
    assert ranker.booster_.feature_importance().all()

    X = X.astype({"stock": float})
    X.loc[1:20, ["balance", "stock"]] = np.nan  # never missing in training
    X.loc[21:40, ["price", "brand", "shop id", "balance"]] = -5.0, "unseen", 99, -0.0
    return ranker, X


def document(row):
    fields = row.dropna().to_dict()
    whole = {name: int(fields[name]) for name in ("listed", "stock", "shop id") if name in fields}
    return fields | whole | {"used": fields["used"] == "True", "zone": f"{fields['zone']:.0f}"}


def call(port, method, path, *documents):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
    try:
        body = "".join(json.dumps(document) + "\n" for document in documents)
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        answer = response.read()
    finally:
        connection.close()
    assert response.status == 200, answer.decode()
    return json.loads(answer)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(server, port, path):
    """Wait until the process answers at `path`, and end it afterwards."""
    try:
        deadline = time.monotonic() + STARTING_SECONDS
        while True:
            assert server.poll() is None, "The engine stopped"
            assert time.monotonic() < deadline, "The engine did not start"
            try:
                call(port, "GET", path)
                break
            except (ConnectionError, AssertionError):
                time.sleep(1)
        yield
    finally:
        server.kill()
        server.wait()


def blocks(heading, language="sh"):
    """The code blocks of one section of the docs."""
    section = DOCS.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.M | re.S)


def capped_page():
    """The docs' function of this name."""
    namespace = {}
    exec(blocks("Page caps", "python")[0], namespace)
    return namespace["capped_page"]


def shell(commands, folder, port, index):
    """Run commands from the docs, stopping at the first that fails or is answered with an error."""
    (folder / ".curlrc").write_text('silent\nshow-error\nfail-with-body\nnoproxy = "*"\n')
    environment = os.environ | {
        "ENGINE": f"http://127.0.0.1:{port}",
        "INDEX": index,
        "CURL_HOME": str(folder),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    command = ["bash", "-e", "-o", "pipefail", "-c", commands]
    subprocess.run(command, cwd=folder, env=environment, check=True)


def check_passes(folder):
    (comparison,) = blocks("Check before launch")
    return subprocess.run(["bash", "-c", comparison], cwd=folder).returncode == 0

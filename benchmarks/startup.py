"""What a new process waits for: python -m benchmarks.startup

``skmlltr --help`` is set against importing LightGBM, and the first ``skmlltr train`` after an
install, which compiles the kernels, against the second.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from skmlltr.datasets import make_shop_search

N_PASSES = 5
N_INSTALLS = 3
GOAL = "--labels relevance,revenue --method guardrail --primary revenue --max-drop relevance=2%"


def seconds(*arguments, **environment):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, env=os.environ | environment
    )
    if done.returncode not in (0, 3):  # 3 is a verdict of "keep"
        raise SystemExit(done.stderr.decode())
    return time.perf_counter() - start


def first_and_second_train():
    X, y, qid = make_shop_search(500, random_state=0)
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        X.join(y[["relevance", "revenue"]]).assign(qid=qid).to_csv(log, index=False)
        command = ["-m", "skmlltr", "train", log, *GOAL.split(), "--out"]
        return [seconds(*command, Path(folder, name), NUMBA_CACHE_DIR=folder) for name in "ab"]


def measure():
    passes = [
        (seconds("-m", "skmlltr", "--help"), seconds("-c", "import lightgbm"))
        for _ in range(N_PASSES)
    ]
    ours, peer = map(median, zip(*passes, strict=True))
    trains = [first_and_second_train() for _ in range(N_INSTALLS)]
    return {
        "help_seconds": ours,
        "import_lightgbm_seconds": peer,
        "ratio": ours / peer,
        "second_train_seconds": median(second for _, second in trains),
        "compile_seconds": median(first - second for first, second in trains),
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))

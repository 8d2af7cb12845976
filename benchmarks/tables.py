"""Time for the command line to read a large CSV file, beside `pandas.read_csv`.

Run as ``python -m benchmarks.tables [--megabytes N]``. Each reading is a process of its own that
ends with the table in memory; imports are not timed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from skmlltr.datasets import make_shop_search

N_PASSES = 3
_TIMED = """
import json, resource, sys, time
from pathlib import Path
import duckdb, pandas
{setup}
wall, cpu = time.perf_counter(), time.process_time()
rows = len(read(Path(sys.argv[1])))
unit = 1e6 if sys.platform == "darwin" else 1e3
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
print(json.dumps([rows, time.perf_counter() - wall, time.process_time() - cpu, peak]))
"""
_PANDAS = "read = lambda path: pandas.read_csv(path, dtype={'qid': str, 'item': str})"
_OURS = """
from skmlltr.cli.tables.columns import Columns
from skmlltr.cli.tables.features import training_data
from skmlltr.cli.tables.options import FileOptions
columns = Columns(labels=["relevance"], drop=["item"])
read = lambda path: training_data(FileOptions().read([path], columns), columns)[0]
"""


def write_simulated_log(path: Path, megabytes: float) -> None:
    """Repeat a log of the simulated shop, with new queries each time and a column of text."""
    X, y, qid = make_shop_search(500, random_state=0)
    log = pd.concat([X, y], axis=1).assign(item=[f"sku-{row}" for row in range(len(X))])
    header, *lines = log.to_csv(index=False, lineterminator="\n").splitlines(keepends=True)
    with path.open("w") as file:
        file.write(f"qid,{header}")
        while file.tell() < megabytes * 1e6:
            qid = qid + 500
            file.writelines(f"{query},{line}" for query, line in zip(qid, lines, strict=True))


def _read(setup: str, path: Path) -> list[float]:
    command = [sys.executable, "-c", _TIMED.format(setup=setup), str(path)]
    return json.loads(subprocess.check_output(command))


def measure(megabytes: float = 100) -> pd.DataFrame:
    """Each reader's medians, over passes in which they take turns."""
    readers = {"pandas": _PANDAS, "skmlltr": _OURS}
    with tempfile.TemporaryDirectory() as folder:
        write_simulated_log(path := Path(folder, "log.csv"), megabytes)
        passes = [[_read(reader, path) for reader in readers.values()] for _ in range(N_PASSES)]
    table = pd.DataFrame(
        np.median(passes, axis=0), list(readers), ["rows", "wall", "cpu", "peak_mb"]
    )
    return table.join((table / table.loc["pandas"])[["wall", "cpu"]].add_suffix("_over_pandas"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    print(measure(**vars(parser.parse_args())).round(2).to_string())

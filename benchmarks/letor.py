"""Time and peak memory of `load_letor` beside scikit-learn's `load_svmlight_file`.

Run as ``python -m benchmarks.letor [--rows N]``. Memory is what tracemalloc sees allocated.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_file

from skmlltr.datasets import load_letor

N_FEATURES = 136
ROWS_PER_QUERY = 120
N_PASSES = 5
READERS = {"skmlltr": load_letor, "sklearn": partial(load_svmlight_file, query_id=True)}


def write_simulated_mslr(path: Path, n_rows: int) -> None:
    """Write lines with MSLR's mix of zeros, counts and six-place decimals."""
    rng = np.random.default_rng(0)
    values = rng.lognormal(1, 1.5, (2000, N_FEATURES)) * (rng.random((2000, N_FEATURES)) < 0.65)
    values = np.where(rng.random(N_FEATURES) < 0.4, np.ceil(values), values)
    features = [
        " ".join(f"{n}:{value:.6f}".rstrip("0").rstrip(".") for n, value in enumerate(row, 1))
        for row in values
    ]
    with path.open("w") as file:
        for row in range(n_rows):
            file.write(f"{row % 5} qid:{row // ROWS_PER_QUERY} {features[row % len(features)]}\n")


def _seconds(reader: str, path: Path) -> float:
    start = time.perf_counter()
    READERS[reader](path)
    return time.perf_counter() - start


def _peak_bytes(reader: str, path: Path) -> int:
    tracemalloc.start()
    READERS[reader](path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(n_rows: int = 50_000) -> dict[str, float]:
    """Read one simulated file of MSLR's shape with both readers in turn, after a warm-up."""
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "train.txt"), Path(folder, "small.txt")
        write_simulated_mslr(path, n_rows)
        write_simulated_mslr(small, 10)
        for reader in READERS:
            _seconds(reader, small)
        passes = [[_seconds(reader, path) for reader in READERS] for _ in range(N_PASSES)]
        ours, theirs = np.median(passes, axis=0)
        our_peak, their_peak = (_peak_bytes(reader, path) for reader in READERS)
        file_bytes = path.stat().st_size
    array_bytes = n_rows * N_FEATURES * 4
    return {
        "rows": n_rows,
        "file_mb": file_bytes / 1e6,
        "array_mb": array_bytes / 1e6,
        "seconds": ours,
        "sklearn_seconds": theirs,
        "speedup": theirs / ours,
        "peak_mb": our_peak / 1e6,
        "sklearn_peak_mb": their_peak / 1e6,
        "peak_over_array": our_peak / array_bytes,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    for name, figure in measure(parser.parse_args().rows).items():
        print(f"{name:>16}  {figure:,.2f}")

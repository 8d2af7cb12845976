"""A folder of finished fits, from which an interrupted sweep resumes. It holds no pickle."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from skmlltr._data.tables import Table, as_frame
from skmlltr._support.files import atomic_path
from skmlltr._version import __version__
from skmlltr.estimators import load
from skmlltr.model_selection._sweep.fitting import Outcome
from skmlltr.model_selection._sweep.folds import SweepData

FORMAT_VERSION = 3


def write_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Table]) -> None:
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=FORMAT_VERSION, **arrays)


def read_arrays(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                arrays = {name: archive[name][()] for name in archive.files}
            version = arrays.pop("format_version")
        except Exception as error:  # zipfile, zlib and NumPy each have several ways to say so
            raise ValueError(f"{path} is damaged, or not a file of a skmlltr sweep.") from error
    if version > FORMAT_VERSION:
        raise ValueError(f"{path} is from a newer skmlltr: upgrade this one.")
    return arrays


def fingerprint(data: SweepData, *settings: object) -> str:
    X = data.X
    frame = as_frame(X)
    if frame is not None:  # equal tables may be laid out differently in memory
        rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
        X = (repr([*frame.columns, *map(str, frame.dtypes)]), rows)
    checked = data.checked
    of_rows = (X, checked.labels, checked.queries.codes, checked.references, checked.row_times)
    of_queries = (checked.weights, checked.users, checked.segments)
    return joblib.hash((__version__, FORMAT_VERSION, of_rows, of_queries, settings))


class Checkpoint:
    """The finished fits of one sweep. `seed` is the one that the sweep was first started with.

    Whatever is damaged, or comes from other data or settings, is fitted again.
    """

    def __init__(self, folder: str | os.PathLike[str], fingerprint: str, seed: int) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        manifest = self.folder / "sweep.json"
        with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
            started = json.loads(manifest.read_bytes())
            if started["fingerprint"] == joblib.hash((fingerprint, started["seed"])):
                self.seed = started["seed"]
                return
        for stale in self.folder.glob("*-candidate*.npz"):
            stale.unlink()
        self.seed = seed
        started = {"fingerprint": joblib.hash((fingerprint, seed)), "seed": seed}
        with atomic_path(manifest) as scratch:
            scratch.write_text(json.dumps(started))

    def get(self, key: str) -> Outcome | None:
        path, model = self._paths(key)
        with suppress(FileNotFoundError, ValueError, KeyError):
            figures = read_arrays(path)
            messages = figures.pop("warnings").tolist()
            return Outcome(figures, messages, load(model) if figures.pop("has_model") else None)
        return None

    def put(self, key: str, outcome: Outcome) -> None:
        """Keep a finished fit. One that failed is tried again on resuming."""
        if outcome.error is not None:
            return
        path, model = self._paths(key)
        if outcome.model is not None:
            outcome.model.save(model)  # first, because the other file marks the fit as done
        messages = np.array(outcome.warnings, dtype=str)
        notes = {"warnings": messages, "has_model": outcome.model is not None}
        write_arrays(path, outcome.figures | notes)

    def _paths(self, key: str) -> tuple[Path, Path]:
        return self.folder / f"{key}.npz", self.folder / f"{key}.skmlltr"

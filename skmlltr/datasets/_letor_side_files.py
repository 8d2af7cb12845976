"""The files that LightGBM and XGBoost keep beside a data file, such as ``train.txt.query``."""

from pathlib import Path

import numpy as np
import pandas as pd

from skmlltr._support.errors import warn_caller
from skmlltr._support.names import counted
from skmlltr.datasets._text import open_text

_SIZES_FILES = ("query", "group")
ROW_FILES = ("weight", "position", "init")
SIDE_FILES = (*_SIZES_FILES, *ROW_FILES)


def side_files(path: Path, extensions: tuple[str, ...] = SIDE_FILES) -> dict[str, Path]:
    """Those that exist, by extension. ``train.txt.query`` counts before ``train.query``."""
    found: dict[str, Path] = {}
    for stem in (path, path.with_suffix("")):
        for extension in extensions:
            file = Path(f"{stem}.{extension}")
            if file.is_file():
                found.setdefault(extension, file)
    return found


def sizes_file(path: Path) -> Path | None:
    return next(iter(side_files(path, _SIZES_FILES).values()), None)


def ids_of_sizes(file: Path, n_rows: int) -> np.ndarray:
    words = _words(file)
    if not all(map(str.isdecimal, words)) or sum(map(int, words)) != n_rows:
        raise ValueError(f"{file} must hold query sizes: whole numbers that add up to {n_rows:,}.")
    return np.repeat(np.arange(1, len(words) + 1), list(map(int, words)))


def read_row_files(path: Path, qid: np.ndarray) -> dict[str, np.ndarray]:
    """The cells of each file, by extension. Like any column of text, they are parsed if used."""
    columns = {}
    for extension, file in side_files(path, ROW_FILES).items():
        cells = np.array(_words(file), dtype=object)
        codes, queries = pd.factorize(qid)
        if extension == "weight" and len(cells) == len(queries):  # as XGBoost has them
            cells = cells[codes]
        if len(cells) != len(qid):
            found = counted(len(cells), "value")
            raise ValueError(f"{file} has {found}, but {path} has {counted(len(qid), 'row')}.")
        columns[extension] = cells
    return columns


def warn_of_row_files(path: Path) -> None:
    for file in side_files(path, ROW_FILES).values():
        warn_caller(
            f"{file} is not read. To use it, load it with numpy.loadtxt and pass it to fit."
        )


def _words(file: Path) -> list[str]:
    with open_text(file, encoding=None) as stream:
        return stream.read().split()

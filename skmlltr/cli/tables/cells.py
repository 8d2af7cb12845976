"""What the readers of tables share: the meaning of a cell or a name, and DuckDB."""

import glob
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skmlltr._data.features import stored_spellings

MISSING = ("", "null", "na", "nan", "n/a", "#n/a", "\\n")
_TRUTH = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)")
_GROUPED = re.compile(
    r"[+-]?[1-9][0-9]{0,2}([,'\u2019\u00a0\u202f])[0-9]{3}(\1[0-9]{3})*(\.[0-9]*)?"
)
_SWAP_MARKS = str.maketrans(",.", ".,")


def parse_number(cell: str, decimal: str) -> float | None:
    """The number that a cell spells, or None. The other mark may only separate thousands."""
    cell = cell.strip().lower().replace("\N{MINUS SIGN}", "-")
    cell = cell.translate(_SWAP_MARKS) if decimal == "," else cell
    grouped = _GROUPED.fullmatch(cell)
    if grouped:
        cell = cell.replace(grouped[1], "")
    return float(cell) if _NUMBER.fullmatch(cell) else _TRUTH.get(cell)


def folded(name: str) -> str:
    """What is left of a name without its letter case, its padding and the form of its accents."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def is_among(name: str, wanted: Collection[str]) -> bool:
    """Whether one of the `folded` names that options or models give could mean this column."""
    return any(folded(spelling) in wanted for spelling in stored_spellings(name))


def clean_text(values: Any) -> pd.Series:
    """Text without its padding, and NaN where it is missing. Equal cells share one string."""
    codes, cells = pd.factorize(values)
    stripped = [cell.strip() for cell in cells.tolist()]
    cleaned = [np.nan if cell.lower() in MISSING else cell for cell in stripped]
    return pd.Series(np.array([*cleaned, np.nan], object)[codes], dtype=object)


def pattern(file: Path) -> str:
    """DuckDB takes a name as a pattern, or as an address."""
    return glob.escape(file.absolute().as_posix())


@contextmanager
def database(failure: str) -> Iterator[Any]:
    """A DuckDB connection that loads no extension. Its errors become a line after `failure`."""
    import duckdb

    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    try:
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        # Its advice is about its own options.
        lines = re.split(r"\s(?:Possible |Try |LINE |This can )", str(error))[0].strip().split("\n")
        cause = lines[0] if len(lines) == 1 else f"{lines[0]}. {lines[-1][:200]}"
        raise ValueError(f"{failure} ({cause.rstrip('.')}).") from None

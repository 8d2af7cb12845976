"""Writing a table that is safe to open in a spreadsheet."""

import csv
from pathlib import Path
from typing import IO

import pandas as pd
from pandas.api.types import is_numeric_dtype

from skmlltr.cli.tables.cells import parse_number


def write_csv(frame: pd.DataFrame, target: Path | IO[str], **options: object) -> None:
    """Write a table with an apostrophe before any text that a spreadsheet would run."""
    text = [name for name, dtype in frame.dtypes.items() if not is_numeric_dtype(dtype)]
    safe = frame.copy(deep=False)
    for name in text:
        safe[name] = frame[name].map(_inert)
    safe.columns = safe.columns.map(_inert)
    # A spreadsheet may split on ; or tab, and so start a cell in the middle of unquoted text.
    cells = [safe.columns.to_series(), *(frame[name].drop_duplicates() for name in text)]
    if any(column.astype(str).str.contains("[;\t\r]").any() for column in cells):
        options["quoting"] = csv.QUOTE_NONNUMERIC
    safe.to_csv(target, index=False, lineterminator="\n", **options)


def _inert(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if parse_number(cell, ".") is not None else f"'{cell}"
    return cell

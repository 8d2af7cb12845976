"""Reading one column of a table as ids, numbers or times."""

from collections.abc import Collection, Mapping
from itertools import takewhile

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from skmlltr._data.categories import typed
from skmlltr._data.times import row_times
from skmlltr._support.names import counted, listed, suggestion
from skmlltr.cli._options import names
from skmlltr.cli.tables.cells import folded, parse_number
from skmlltr.cli.tables.formats import row_files_of
from skmlltr.cli.tables.spreadsheets import refuse_rounded

_LONGEST_QUOTE = 40  # characters of a cell, so that a message stays one line


class NotANumberError(ValueError):
    pass


def require(present: Collection[str], wanted: Collection[str], option: str) -> None:
    """Refuse names that are not among a table's columns. `option` is where the user gave them."""
    for name in wanted:
        if name not in present:
            hint = suggestion(name, list(present))
            raise ValueError(f"{option}: the file has no column {name!r}. {hint}")


def column(table: pd.DataFrame, name: str, option: str) -> pd.Series:
    """A column as it was read."""
    require(table.columns, [name], option)
    return table[name]


def refuse_missing(values: pd.Series, advice: str) -> None:
    missing = values.isna().to_numpy()
    if missing.any():
        raise ValueError(
            f"Column {values.name!r} is missing in {missing.sum():,} of "
            f"{counted(len(missing), 'row')}, first in row {missing.argmax() + 1}. {advice}"
        )


def query_columns(table: pd.DataFrame, qid: str) -> list[str]:
    return [qid] if qid in table else names([qid]) or [qid]


def require_query_ids(table: pd.DataFrame, qid: str) -> None:
    if qid == "qid" and qid not in table:
        raise ValueError(
            "The file has no column 'qid'. Name the column that says which search or page a row "
            f"belongs to in --qid. There are: {listed(table.columns, 30)}."
        )
    require(table.columns, query_columns(table, qid), "--qid")


def query_ids(table: pd.DataFrame, qid: str) -> np.ndarray:
    """The query id of each row. Several columns give one number for each combination."""
    require_query_ids(table, qid)
    parts = query_columns(table, qid)
    ids = [_ids(table[name], "Every row needs a query id.") for name in parts]
    return ids[0] if len(ids) == 1 else table.groupby(parts, sort=False).ngroup().to_numpy()


def users(table: pd.DataFrame, name: str) -> np.ndarray:
    advice = "Every row needs a user. Where nobody was logged in, use the id of the session."
    return _ids(column(table, name, "--user"), advice)


def _ids(values: pd.Series, advice: str) -> np.ndarray:
    refuse_missing(values, advice)
    refuse_rounded(values)
    return values.to_numpy()


def times(table: pd.DataFrame, name: str) -> np.ndarray:
    return row_times(column(table, name, "--time"), len(table))


def positions(table: pd.DataFrame, name: str) -> np.ndarray:
    places = numbers(table, name, "--position", spared=True)
    from_zero = name in row_files_of(table) and (places == 0).any()  # as LightGBM's often are
    return places + 1 if from_zero else places


def numbers(
    table: pd.DataFrame, name: str, option: str, spared: np.ndarray | bool = False
) -> np.ndarray:
    """A column of numbers, such as a score, as float64. Only the `spared` rows may be missing."""
    require(table.columns, [name], option)
    advice = f"{option} needs a number in every row."
    values = numeric(table, name, advice)
    refuse_missing(values.mask(np.broadcast_to(spared, len(values)), 0), advice)
    return values.to_numpy(np.float64)


def numeric(table: pd.DataFrame, name: str, advice: str = "") -> pd.Series:
    """A column as float64, with NaN where it is missing. `advice` is for one that holds text."""
    values = table[name]
    if is_numeric_dtype(values):
        return pd.Series(values.to_numpy(np.float64, na_value=np.nan), table.index, name=name)
    codes, cells = pd.factorize(values)
    readings = {mark: _leading_numbers(cells, mark) for mark in table.attrs.get("decimal") or ".,"}
    mark = max(readings, key=lambda mark: len(readings[mark]))
    best = readings[mark]
    if len(best) < len(cells):
        cell = cells[len(best)]
        other_mark = "," if mark == "." else "."
        if parse_number(cell, other_mark) is not None:
            advice += (
                f" If {other_mark!r} is the file's decimal mark, give --decimal '{other_mark}'."
            )
        shown = cell if len(cell) <= _LONGEST_QUOTE else f"{cell[:_LONGEST_QUOTE]}..."
        raise NotANumberError(
            f"Column {name!r} holds {shown!r} in row {(codes == len(best)).argmax() + 1}, which is "
            f"not a number. {advice.strip()}".strip()
        )
    # Three places in every cell is a usual way to write decimals, but not where ; separates them.
    fixed = table.attrs.get("separator") != ";" and all("." in str(cell) for cell in cells)
    if not fixed and any(len(other) == len(best) and other != best for other in readings.values()):
        raise ValueError(
            f"Column {name!r} holds {max(map(str, cells), key=len)!r}, which is ambiguous: "
            "no number in the file shows its decimal mark. Give --decimal '.' or --decimal ','."
        )
    return pd.Series(np.array([*best, np.nan])[codes], table.index, name=name)


def _leading_numbers(cells: pd.Index, mark: str) -> list[float | None]:
    """The cells as numbers with this decimal mark, up to the first that is no number."""
    parsed = (parse_number(cell, mark) if isinstance(cell, str) else float(cell) for cell in cells)
    return list(takewhile(lambda number: number is not None, parsed))


def mapped(values: pd.Series, grades: Mapping[str, float]) -> pd.Series:
    """A label's words as the numbers that ``--map-label`` gives them."""
    codes, words = pd.factorize(values)
    unknown = [word for word in words.tolist() if grade_key(word) not in grades]
    if unknown:
        raise ValueError(f"--map-label {values.name} gives no value for {listed(unknown)}.")
    by_code = np.array([*(grades[grade_key(word)] for word in words), np.nan])
    return pd.Series(by_code[codes], values.index, name=values.name)


def grade_key(word: object) -> str:
    """One key for "Good" and "good", and for 1 and "1.0"."""
    return folded(str(typed(word)))

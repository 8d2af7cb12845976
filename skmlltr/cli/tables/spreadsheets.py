"""What a spreadsheet does to a log: it rounds long ids, and adds a row of totals."""

import re

import numpy as np
import pandas as pd

_SCIENTIFIC = re.compile(r"(-?[1-9](?:[.,][0-9]+)?)[eE]\+([0-9]{1,3})")
_DIGITS_KEPT = 15  # by Excel, LibreOffice and Google Sheets
_TOTALS_TOLERANCE = 1e-3  # sums are saved as they are shown, to four digits or more


def refuse_rounded(ids: pd.Series) -> None:
    """Refuse ids whose last digits are gone, since different ones may now be equal."""
    cells = [cell for cell in ids.unique() if isinstance(cell, str)]
    rounded = list(filter(_is_shortened, cells))
    long = [cell for cell in cells if len(cell) > _DIGITS_KEPT and cell.isdigit()]
    # Whole ids would end in six such zeros, between them, once in a million files.
    if sum(len(cell) - _DIGITS_KEPT for cell in long) >= 6:
        rounded += long * (max(len(cell.rstrip("0")) for cell in long) == _DIGITS_KEPT)
    if rounded:
        raise ValueError(
            f"The ids in column {ids.name!r} have lost digits, as in {rounded[0]!r}, so different "
            "ones may have merged. Export them again as text, and not through a spreadsheet."
        )


def _is_shortened(cell: str) -> bool:
    match = _SCIENTIFIC.fullmatch(cell)
    if not match:
        return False
    shown = sum(map(str.isdigit, match[1]))
    digits = int(match[2]) + 1
    # R writes exactly 100000 as 1e+05. C rounds to six digits, and spreadsheets from twelve on.
    return digits > _DIGITS_KEPT + 1 or (shown < digits and (shown >= 5 or digits >= 12))


def refuse_totals(table: pd.DataFrame, ids: pd.Series) -> None:
    """Refuse a first or last row that is a query of its own, and sums up the others."""
    for place, row, others in [("last", -1, slice(-1)), ("first", 0, slice(1, None))]:
        name = ids.iloc[row]
        if len(ids) < 3 or (ids == name).sum() != 1:
            continue
        among_numbers = str(name)[0].isalpha() and all(
            str(other).isdigit() for other in ids.iloc[others].unique()
        )
        sums = [
            np.isclose(values.iloc[row], values.iloc[others].sum(), _TOTALS_TOLERANCE)
            for _, values in table.select_dtypes("number").items()
            if pd.notna(values.iloc[row]) and (values.iloc[others].abs() > 0).sum() > 2
        ]
        named = re.fullmatch("(grand )?(totals?|sum):?", str(name).lower())
        if named or among_numbers or 2 * sum(sums) >= max(len(sums), 1):
            raise ValueError(f"The {place} row, {name!r}, is a row of totals. Remove it.")

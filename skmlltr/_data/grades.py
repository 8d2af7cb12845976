"""Telling a grade, such as relevance from 0 to 4, from an amount, such as revenue."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

_TOP_GRADE = 31  # the most that LightGBM and XGBoost take as a grade
_ROUNDING = 1e-5  # of a grade that was scaled in float32
_MOST_LEVELS = 64  # room for every grade in two spellings of float32
_OTHER_LEVELS = -np.inf


def _most_strays(n_nonzero: int) -> int:
    """How many odd rows, such as a return or a bulk order, leave a grade a grade.

    That is three, or one in a thousand of a large label, and fewer in a tiny one.
    """
    return max(min(n_nonzero // 20, 3), n_nonzero // 1000)


def level_counts(values: np.ndarray) -> dict[float, int]:
    """The number of rows at each of a label's commonest values, and at all others together."""
    counts = pd.Series(values, copy=False).value_counts(sort=False)
    common = counts.nlargest(_MOST_LEVELS)
    return {**common.to_dict(), _OTHER_LEVELS: int(counts.sum() - common.sum())}


def is_grade(parts: Sequence[dict[float, int]]) -> bool:
    """Whether a label has evenly spaced levels, but for strays. Each part is `level_counts`."""
    whole = sum(map(Counter, parts), Counter[float]())
    levels = np.array(list(whole))
    counts = np.array(list(whole.values()), dtype=int)
    needed = counts.sum() - _most_strays(int(counts[levels != 0].sum()))
    positive = levels > 0
    commonest = levels[positive][counts[positive].argmax()] if positive.any() else 1.0
    units = commonest / np.arange(1, _TOP_GRADE + 1)
    return any(_rows_on_scale(levels / unit, counts) >= needed for unit in units)


def _rows_on_scale(levels: np.ndarray, counts: np.ndarray) -> float:
    """The most rows in a run of consecutive grades, with none left out."""
    grades = np.clip(levels.round(), 0, _TOP_GRADE)
    exact = np.isclose(levels, grades, rtol=_ROUNDING, atol=0)
    rows = np.bincount(grades[exact].astype(int), counts[exact], minlength=1)
    runs = np.cumsum(rows == 0)  # a grade without rows starts another run
    return float(np.bincount(runs, rows).max())

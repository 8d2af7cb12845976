"""Where models gain and lose: by time, and by columns that describe a query."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skmlltr._certify.checks import Check
from skmlltr._certify.evaluation import Evaluation
from skmlltr._certify.goal import Limit
from skmlltr._certify.records import USUAL_INTERVAL
from skmlltr._data.segments import Segments

MIN_QUERIES = 10  # for a row's figure
# These two are what fits on one screen.
_MOST_SEGMENTS = 20
_MOST_PERIODS = 8
_QUERIES_A_PERIOD = 30  # with fewer, hardly any change can be told

Mask = np.ndarray | slice
EVERY = slice(None)


@dataclass(frozen=True)
class Breakdown:
    """Means alone, each of at least `MIN_QUERIES` queries, so that none describes one query."""

    column: str
    names: Sequence[str]
    sizes: Sequence[int]
    levels: Any  # references x segments x labels
    changes: Any  # models x references x segments x labels x (difference, its margin)


class _Grouping(NamedTuple):
    column: str
    names: list[str]
    codes: np.ndarray  # each query's position in `names`, or -1


@dataclass(frozen=True)
class Facets:
    """What is known of each query: its time, and its value of some columns."""

    times: np.ndarray | None = None
    columns: Mapping[str, pd.Categorical] = field(default_factory=dict)

    def broken_down(
        self, evaluate: Callable[[Segments], Evaluation], chosen: Mask = EVERY
    ) -> list[Breakdown]:
        """`evaluate` judges the `chosen` queries with any segments in place of their own."""
        groupings = [] if self.times is None else [_periods(self.times[chosen])]
        groupings += [_segments(name, values[chosen]) for name, values in self.columns.items()]
        breakdowns = []
        for grouping in groupings:
            n_rows = len(grouping.names)
            codes = np.where(grouping.codes < 0, n_rows, grouping.codes).astype(np.int64)
            evaluation = evaluate(Segments(list(range(n_rows + 1)), codes))
            if n_rows and evaluation.references and len(evaluation.candidates):
                breakdowns.append(_summary(grouping, evaluation))
        return breakdowns


def _summary(grouping: _Grouping, evaluation: Evaluation) -> Breakdown:
    """The margins hold for all of a label's rows at once."""
    sample = evaluation.sample
    n_rows = len(grouping.names)
    references = list(evaluation.references.values())
    picks = evaluation.everywhere(evaluation.candidates)
    levels = np.full((len(references), n_rows, len(sample.labels)), np.nan)
    changes = np.full((len(picks), *levels.shape, 2), np.nan)
    for at, row, label in np.ndindex(levels.shape):
        if sample.counts[row, label] < MIN_QUERIES:
            continue
        check = Check(Limit("min_gain", sample.labels[label], 0), (row,), None, references[at])
        gain = check.slack(evaluation, picks).estimate
        high = gain.interval(1 - (1 - USUAL_INTERVAL) / n_rows)[1]
        changes[:, at, row, label, 0] = sample.axes[label].sign * gain.mean
        changes[:, at, row, label, 1] = high - gain.mean
        base = evaluation.level(evaluation.everywhere([references[at]]), [row], label)
        levels[at, row, label] = base.mean[0]
    sizes = sample.counts[:n_rows].max(axis=1).tolist()
    return Breakdown(grouping.column, grouping.names, sizes, levels, changes)


def _segments(column: str, values: pd.Categorical) -> _Grouping:
    """The largest by name, and the others as one if they are enough."""
    sizes = values.value_counts().sort_values(ascending=False, kind="stable")
    names = sizes.index[sizes >= MIN_QUERIES][: _MOST_SEGMENTS - 1].tolist()
    codes = values.set_categories(names).codes
    if (codes < 0).sum() < MIN_QUERIES:
        return _Grouping(column, names, codes)
    return _Grouping(column, [*names, "(all others)"], np.where(codes < 0, len(names), codes))


def _periods(times: np.ndarray) -> _Grouping:
    """About equally many queries each. Equal times stay together."""
    count = int(np.clip(len(times) // _QUERIES_A_PERIOD, 1, _MOST_PERIODS))
    ordered = np.sort(times)
    starts = np.unique(ordered[len(times) * np.arange(count) // count])
    codes = np.searchsorted(starts, times, side="right") - 1
    enough = np.bincount(codes) >= MIN_QUERIES
    # As coarse as tells them apart: a period starts at one query's time.
    if times.dtype.kind == "M":
        spellings = [np.datetime_as_string(starts, unit).tolist() for unit in ("D", "m", "s", "ns")]
    elif times.dtype.kind == "m":
        spellings = [pd.to_timedelta(starts).astype(str).tolist()]
    else:
        spellings = [[f"{float(f'{x:.{n}g}'):,.15g}" for x in starts] for n in range(3, 16)]
    words = next((own for own in spellings if len(set(own)) == len(own)), spellings[-1])
    names = [f"from {word.replace('T', ' ')}" for word in np.compress(enough, words)]
    return _Grouping("time", names, np.where(enough, enough.cumsum() - 1, -1)[codes])

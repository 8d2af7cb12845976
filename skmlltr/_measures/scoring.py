"""Measuring any number of rankings on fixed data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, cycle
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from skmlltr._data.positions import Propensity
from skmlltr._data.queries import Queries
from skmlltr._data.ranking_data import RankingData
from skmlltr._measures.reading import Measures
from skmlltr._measures.top import Listing, tops
from skmlltr._support.errors import warn_caller
from skmlltr._support.names import listed


@dataclass(frozen=True)
class Axis:
    """What the figures of one label under one measure mean. The defaults are NDCG's."""

    label: str
    measure: str
    sign: int = 1  # -1 where less is better
    extent: tuple[float, float] = (0.0, 1.0)  # of one query's value
    reachable: tuple[float, float] = (0.0, 1.0)  # the least and greatest mean of any ranking
    unit: tuple[float, float] = (0.0, 1.0)  # what the unit-free form calls worst and best
    confounded: bool = False  # whether its log could not tell position from relevance
    stated: bool = True  # whether the user chose the measure, rather than "auto"
    binary: bool = False  # whether the label holds only 0 and 1

    @property
    def title(self) -> str:
        return self.measure.replace("ndcg", "NDCG")

    @property
    def span(self) -> float:
        return abs(self.unit[1] - self.unit[0]) or 1.0


class Figures(NamedTuple):
    """One ranking's measures, queries x axes, with NaN where a query does not count."""

    values: np.ndarray
    shifted: np.ndarray  # errors x queries x axes: under each error of learnt propensities
    confounded: np.ndarray | None = None  # if the logged order knew more than the features
    flattery: np.ndarray | None = None  # the part that may come from having seen these queries


def unit_free(axes: Sequence[Axis], values: np.ndarray) -> np.ndarray:
    """From 0 to 1, with more the better, along the last axis of `values`."""
    worst, signs, spans = np.transpose([(axis.unit[0], axis.sign, axis.span) for axis in axes])
    return (values[..., : len(axes)] - worst) * signs / spans


class Scoring:
    """A stack of measures that share one sort a query: one a label, or several rounds of that."""

    def __init__(self, data: RankingData, measures: Measures) -> None:
        self.measures = measures
        self.names = data.labels.names
        self.reducer = data.reducer
        self.weights = np.tile(data.weights, len(measures) // len(self.names))
        self._labels = data.labels
        self._queries = data.queries
        self._page_cap = data.page_cap
        # A column is a label under a measure and a variant of the label's propensity.
        pairs = list(zip(cycle(range(len(self.names))), measures))
        blocks = [
            [(label, measure, variants.get(label, 0)) for label, measure in pairs]
            for variants in _variants(data.labels.propensities)
        ]
        self._distinct = list(dict.fromkeys(column for block in blocks for column in block))
        self._blocks = np.array([list(map(self._distinct.index, block)) for block in blocks])
        self._columns = self._blocks[0].tolist()
        self._widths = data.labels.widths[[label for label, *_ in self._distinct]]
        self._gains, self._norms = data.derived((Scoring, measures), self._prepare)

    @cached_property
    def counted(self) -> np.ndarray:
        """The mask, queries x measures, of what a mean is taken over."""
        return (self._norms[:, self._columns] > 0) & (self.weights > 0)

    @cached_property
    def n_counted(self) -> np.ndarray:
        return self.reducer.total(self.counted.sum(axis=0))

    @cached_property
    def axes(self) -> list[Axis]:
        """One for each measure."""
        axes = list(map(self._axis, range(max(self._columns) + 1)))
        return [axes[column] for column in self._columns]

    @cached_property
    def ranges(self) -> np.ndarray:
        """As `per_query`, for the best ranking less the worst."""
        worst, best = self._ends
        return (best - worst)[:, self._columns]

    def per_query(self, scores: np.ndarray) -> np.ndarray:
        """Queries x measures, with NaN where a query does not count."""
        return self._figures(scores, self._columns)

    def figures(self, scores: np.ndarray) -> Figures:
        """`per_query`, and how it changes under the doubts about any learnt propensities."""
        found = self._figures(scores, self._blocks.ravel().tolist())
        blocks = found.reshape(len(found), *self._blocks.shape).swapaxes(0, 1)
        is_confounded = (self._blocks[-1] != self._blocks[0]).any()
        return Figures(blocks[0], blocks[1:-1], blocks[-1] if is_confounded else None)

    def mean(self, per_query: np.ndarray) -> np.ndarray:
        return self.reducer.mean(per_query[:, : len(self.measures)], self.weights)

    def unit_free(self, means: np.ndarray) -> np.ndarray:
        """Of the labels' own measures."""
        return unit_free(self.axes[: len(self.names)], means)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.mean(self.per_query(scores))

    def overall(self, scores: np.ndarray, among: np.ndarray) -> float:
        """One unit-free figure for the labels in the mask `among` that some query counts for."""
        means = self.unit_free(self(scores))
        if np.isnan(means[among]).all():
            self.require_defined(among)
        self.warn_if_undefined(among)
        return float(np.nanmean(means[among]))

    def require_defined(self, among: np.ndarray | bool = True) -> None:
        names = self._undefined(among)
        if names:
            raise ValueError(f"The measure is undefined: no query has a positive {names}.")

    def warn_if_undefined(self, among: np.ndarray | bool = True) -> None:
        names = self._undefined(among)
        if names:
            message = f"No query has a positive {names}, so its measure is undefined."
            warn_caller(message, UndefinedMetricWarning)

    def _undefined(self, among: np.ndarray | bool) -> str:
        return listed(compress(self.names, among & (self.n_counted[: len(self.names)] == 0)))

    def _figures(self, scores: np.ndarray, columns: list[int]) -> np.ndarray:
        used = slice(max(columns) + 1)
        k = max(measure.k for measure in self.measures)
        if self._page_cap:
            scores = self._page_cap.served(self._queries, scores)[1]
        found = tops(self._queries, scores, self._gains[used], self._widths[used], k)
        earned = [m.earned(top) for (_, m, _), top in zip(self._distinct, found, strict=False)]
        with np.errstate(invalid="ignore"):
            return (np.column_stack(earned) / self._norms[:, used])[:, columns]

    def _prepare(self) -> tuple[np.ndarray, np.ndarray]:
        gains = np.zeros((len(self._distinct), self._labels.n_rows))
        norms = np.zeros((len(self._queries), len(gains)))
        for at, (label, measure, error) in enumerate(self._distinct):
            values = self._labels.values[label]
            if not self.reducer.any(measure.fault(values, self._widths[at])):
                gains[at] = measure.gains(values)
                norms[:, at] = measure.norms(Listing(self._queries, gains[at], self._widths[at]))
                if label in self._labels.propensities:
                    gains[at] /= self._labels.chances(label, error)
                    shown = np.bincount(self._queries.codes, ~np.isnan(values)) > 0
                    norms[:, at] = shown * self._average_norm(at)
        return gains, norms

    def _average_norm(self, at: int) -> float:
        """That of the average query. Each query's own would cancel the correction."""
        label, measure, error = self._distinct[at]
        exposure = self._labels.exposure
        assert exposure is not None
        values, counts = exposure.averages[label]
        longest = max(self.reducer.gathered(self._queries.sizes.max()))
        padding = (0, min(measure.k, longest))  # a query has a rank a row
        gains = np.pad(measure.gains(values), padding)
        widths = np.pad(counts[error], padding)
        one = Queries(np.zeros(len(gains), dtype=np.int64))
        return float(measure.norms(Listing(one, gains, widths.astype(np.float32)))[0])

    @cached_property
    def _ends(self) -> np.ndarray:
        """The figures of each query's rows in rising order of the label, and in falling order."""
        ends = np.empty((2, len(self._queries), max(self._columns) + 1))
        for at, (_, measure, _) in enumerate(self._distinct[: ends.shape[2]]):
            listing = Listing(self._queries, self._gains[at], self._widths[at])
            ends[..., at] = [measure.earned(listing.ideal(measure.k, sign)) for sign in (-1, 1)]
        with np.errstate(invalid="ignore"):
            return ends / self._norms[:, : ends.shape[2]]

    def _axis(self, at: int) -> Axis:
        label, measure, _ = self._distinct[at]
        least, most = self.reducer.mean(self._ends[..., at].T, self.weights[:, [label]]).tolist()
        extent = measure.extent(*self._labels.ranges[label].tolist())
        biased = self._labels.propensities
        values = self._labels.values[label]
        binary = not self.reducer.any((np.abs(values * (values - 1)) > 0).any())
        return Axis(
            label=self.names[label],
            measure=str(measure),
            sign=measure.sign,
            extent=extent,
            reachable=(least, most),
            unit=measure.unit((least, most)),
            confounded=label in biased and biased[label].confounded,
            stated=measure.stated,
            binary=binary,
        )


def _variants(propensities: Mapping[int, Propensity]) -> list[dict[int, int]]:
    """Each label's variant: as estimated, then under each error, and last under confounding."""
    n_errors = max((len(own.errors) for own in propensities.values()), default=0)
    shifted = [
        {label: error for label, own in propensities.items() if error <= len(own.errors)}
        for error in range(1, n_errors + 1)
    ]
    confounded = {
        label: own.n_variants - 1
        for label, own in propensities.items()
        if own.confounding is not None
    }
    return [{}, *shifted, confounded]

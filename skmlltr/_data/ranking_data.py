"""One checked data set."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self, TypeVar, cast

import numpy as np

from skmlltr._data.features import Features
from skmlltr._data.labels import Labels
from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.positions import Biased, Exposure, Propensity
from skmlltr._data.queries import Queries
from skmlltr._data.reducer import LOCAL, Reducer, lots
from skmlltr._data.shard import Shard
from skmlltr._data.tables import Table, as_array, row_values
from skmlltr._data.times import latest_first, query_times, row_times, rows_to_train_on

Derived = TypeVar("Derived")


@dataclass(frozen=True, eq=False)
class RankingData:
    """All that is known of some rows, in the caller's order. It is checked once, by `read`."""

    features: Features
    labels: Labels
    queries: Queries
    weights: np.ndarray  # queries x labels; 0 where a query has no known row
    references: np.ndarray  # any number x rows: the scores of models in production
    row_times: np.ndarray | None = None
    reducer: Reducer = LOCAL
    keys: np.ndarray | None = None  # each row's number for random draws, if not its place here
    _derived: dict[Hashable, object] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    @classmethod
    def read(
        cls,
        y: Table,
        qid: Table,
        features: Features | None = None,
        *,
        missing_labels: OneOrPerLabel = "raise",
        sample_weight: Table = None,
        reference_scores: Table = None,
        time: Table = None,
        position: Table = None,
        position_biased: Biased = None,
        propensity: Table = None,
        n_rows: int | None = None,
        fitted_names: Sequence[str] | None = None,
    ) -> Self:
        labels = Labels.read(y, features.n_rows if features else n_rows, fitted_names)
        n_rows = labels.n_rows
        queries = Queries.read(qid, n_rows)
        exposure = Exposure.read(position, position_biased, propensity, labels.names, n_rows)
        labels = replace(labels, exposure=exposure)
        labels, weights = labels.weighed(queries, sample_weight, missing_labels)
        data = cls(
            features or Features.none(n_rows),
            labels,
            queries,
            weights,
            _references(reference_scores, n_rows),
            None if time is None else row_times(time, n_rows),
        )
        if isinstance(shard := features, Shard):
            data = replace(
                data, labels=shard.settled(labels), reducer=shard.reducer, keys=shard.keys
            )
        return data.with_propensities(labels.propensities)

    def __post_init__(self) -> None:
        if self.features.n_rows != self.labels.n_rows:
            raise ValueError(f"X has {self.features.n_rows} rows, but y has {self.labels.n_rows}.")

    def derived(self, key: Hashable, make: Callable[[], Derived]) -> Derived:
        """What `make` gives, made once for all the fits that share this data."""
        with self._lock:
            if key not in self._derived:
                self._derived[key] = make()
            return cast(Derived, self._derived[key])

    def with_propensities(
        self, found: Mapping[int, Propensity], among: np.ndarray | bool = True
    ) -> Self:
        """With these labels' propensities, and the average of the queries in the mask `among`."""
        if (exposure := self.labels.exposure) is None or not found:
            return self
        averages = dict(exposure.averages)
        for label, propensity in found.items():
            values, weights = self.labels.values[label], self.weights[:, label] * among
            rows = np.flatnonzero(np.abs(values) > 0)
            shares = weights[self.queries.codes[rows]] / (self.reducer.total(weights.sum()) or 1)
            shares *= self.labels.widths[label, rows] if self.labels.widths.size else 1
            errors, shown_at = range(len(propensity.errors) + 1), exposure.positions[rows]
            counts = np.array([shares / propensity.at(shown_at, error) for error in errors])
            levels, counts = self.reducer.tally(values[rows], counts)
            averages[label] = np.append(0, levels), np.column_stack([np.ones(len(errors)), counts])
        exposure = Exposure(exposure.positions, {**exposure.propensities, **found}, averages)
        return replace(self, labels=replace(self.labels, exposure=exposure))

    def take(self, chosen: np.ndarray) -> Self:
        """The queries in the mask `chosen`."""
        return self.take_rows(np.flatnonzero(chosen[self.queries.codes]))

    @property
    def counted_rows(self) -> np.ndarray:
        """The mask of the rows that count for some label."""
        counts = np.zeros(self.labels.n_rows, dtype=bool)
        for values, weights in zip(self.labels.values, self.weights.T, strict=True):
            counts |= ~np.isnan(values) & (weights > 0)[self.queries.codes]
        return counts

    @property
    def times(self) -> np.ndarray | None:
        """When each query began."""
        return None if self.row_times is None else query_times(self.row_times, self.queries)

    @property
    def query_keys(self) -> np.ndarray:
        first_rows = self.queries.rows[self.queries.offsets[:-1]]
        return first_rows if self.keys is None else self.keys[first_rows]

    def judged(self) -> Self:
        """Without the rows that count for no label, which would still fill bins and leaves."""
        counts = self.counted_rows
        if not self.reducer.any(not counts.all()) or not counts.any():
            return self
        return self.derived("judged", lambda: self.take_rows(np.flatnonzero(counts)))

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """The rest, and a `fraction` of the queries: the latest, or else random ones."""
        reducer = self.reducer
        if (count := int(reducer.total(np.array(len(self.queries))))) < 2:
            raise ValueError("Holding out validation queries needs at least 2 queries, not 1.")
        late = [] if self.times is None else [latest_first(self.times, reducer)]
        count = min(max(round(fraction * count), 1), count - 1)
        held_out = reducer.least(count, *late, lots(self.query_keys, rng))
        held_out = held_out[self.queries.codes]
        training = ~held_out
        if self.row_times is not None:
            training = rows_to_train_on(self.row_times, training, held_out, reducer)
        key = np.packbits(held_out).tobytes()
        return self.derived(key, lambda: (self._side(training), self._side(held_out)))

    def _side(self, chosen: np.ndarray) -> Self:
        # A shard cannot be empty, so one with none of them gets a query that counts for nothing.
        rows = np.flatnonzero(chosen if chosen.any() else self.queries.codes == 0)
        side, keys = self.take_rows(rows), rows if self.keys is None else self.keys[rows]
        side = replace(side, keys=keys, weights=side.weights * chosen.any())
        return side.with_propensities(self.labels.propensities)

    def take_rows(self, rows: np.ndarray) -> Self:
        queries, kept = self.queries.take(rows)
        return replace(
            self,
            features=self.features.take(rows),
            labels=self.labels.take(rows),
            queries=queries,
            weights=self.weights[kept],
            references=self.references.take(rows, axis=1),
            row_times=None if self.row_times is None else self.row_times[rows],
            keys=None if self.keys is None else self.keys[rows],
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, part.name) for part in fields(self) if part.init)


def _references(scores: Table, n_rows: int) -> np.ndarray:
    if scores is None:
        return np.empty((0, n_rows))
    array = as_array(scores)
    columns = array.T if array.ndim == 2 and len(array) == n_rows else [array]
    return np.reshape([row_values(c, n_rows, "reference_scores") for c in columns], (-1, n_rows))

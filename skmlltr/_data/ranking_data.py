"""One checked data set."""

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Self, TypeVar, cast

import numpy as np
import pandas as pd

from skmlltr._data.features import Features
from skmlltr._data.groups import id_hashes, query_fingerprints, query_values, row_hashes
from skmlltr._data.labels import Labels
from skmlltr._data.page_cap import PageCap
from skmlltr._data.per_label import OneOrPerLabel
from skmlltr._data.positions import Biased, Exposure, Propensity
from skmlltr._data.queries import Queries
from skmlltr._data.reducer import LOCAL, Reducer, random_keys
from skmlltr._data.segments import Segments
from skmlltr._data.shard import Shard
from skmlltr._data.tables import Table, as_array, as_frame, row_values
from skmlltr._data.times import latest_first, query_times, row_times, rows_to_train_on

Derived = TypeVar("Derived")

_LEAST_ORIGINALS = 0.1  # of the training queries


@dataclass(frozen=True, eq=False)
class RankingData:
    """All that is known of some rows, in the caller's order. It is checked once, by `read`."""

    features: Features
    labels: Labels
    queries: Queries
    weights: np.ndarray  # queries x labels; 0 where a query has no known row
    references: np.ndarray  # any number x rows: the scores of models in production
    reference_names: tuple[str, ...] = ()
    row_times: np.ndarray | None = None
    users: np.ndarray | None = None  # a hash of each query's
    segments: Segments | None = None
    page_cap: PageCap | None = None
    known_fingerprints: np.ndarray | None = None  # see `fingerprints`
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
        user: Table = None,
        segment: Table = None,
        segment_column: str | None = None,
        page_cap: PageCap | None = None,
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
        shard = features if isinstance(features, Shard) else None
        reducer = shard.reducer if shard else LOCAL
        labels, weights = labels.weighed(queries, sample_weight, missing_labels, reducer)
        segments = None
        if segment is not None:
            segments = Segments.read(segment, queries, segment_column, reducer)
        references = _references(reference_scores, n_rows)
        data = cls(
            features=features or Features.none(n_rows),
            labels=labels,
            queries=queries,
            weights=weights,
            references=references,
            reference_names=_reference_names(reference_scores, len(references)),
            row_times=None if time is None else row_times(time, n_rows),
            users=None if user is None else id_hashes(query_values(user, queries, "user")),
            segments=segments,
            page_cap=page_cap,
            reducer=reducer,
            keys=shard.keys if shard else None,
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
        exposure = self.labels.exposure
        if exposure is None or not found:
            return self
        averages = dict(exposure.averages)
        for label, propensity in found.items():
            values = self.labels.values[label]
            weights = self.weights[:, label] * among
            rows = np.flatnonzero(np.abs(values) > 0)
            shares = weights[self.queries.codes[rows]] / (self.reducer.total(weights.sum()) or 1)
            shares *= self.labels.widths[label, rows] if self.labels.widths.size else 1
            variants = range(propensity.n_variants)
            counts = np.array(
                [shares / propensity.at(exposure.positions[rows], x) for x in variants]
            )
            levels, counts = self.reducer.tally(values[rows], counts)
            averages[label] = np.append(0, levels), np.column_stack([np.ones(len(counts)), counts])
        exposure = Exposure(exposure.positions, {**exposure.propensities, **found}, averages)
        return replace(self, labels=replace(self.labels, exposure=exposure))

    def take(self, chosen: np.ndarray) -> Self:
        """The queries in the mask `chosen`."""
        return self.take_rows(np.flatnonzero(chosen[self.queries.codes]))

    @property
    def counted_queries(self) -> np.ndarray:
        """The mask of the queries that count for some label."""
        return np.asarray(self.weights.any(axis=1))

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

    @property
    def fingerprints(self) -> np.ndarray:
        """A hash of each query's feature rows, which copies share. Without features, all differ."""
        if self.known_fingerprints is not None:
            return self.known_fingerprints
        if not self.features.schema.n_features:
            return pd.util.hash_array(self.query_keys)
        return self.derived(
            "fingerprints", lambda: query_fingerprints(row_hashes(self.features), self.queries)
        )

    def fingerprinted(self) -> Self:
        """The same data, whose parts keep these fingerprints even if they lose rows."""
        if self.known_fingerprints is not None:
            return self
        return self.derived("known", lambda: replace(self, known_fingerprints=self.fingerprints))

    def judged(self) -> Self:
        """Without the rows that count for no label, which would still fill bins and leaves."""
        counts = self.counted_rows
        if self.page_cap:  # an unjudged row still takes one of its seller's places
            counts = self.counted_queries[self.queries.codes]
        if not self.reducer.any(not counts.all()) or not counts.any():
            return self
        return self.derived("judged", lambda: self.take_rows(np.flatnonzero(counts)))

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """The rest, and a `fraction` of the queries: the latest, or else random groups of them."""
        held_out = self._held_out_queries(fraction, rng)
        training = ~held_out
        if self.users is not None or self.row_times is not None:
            training, held_out = self._without_shared_queries(held_out, fraction, rng)
        held_out = held_out[self.queries.codes]
        training = training[self.queries.codes]
        if self.row_times is not None:
            training = rows_to_train_on(self.row_times, training, held_out, self.reducer)
        key = np.packbits([training, held_out]).tobytes()
        return self.derived(key, lambda: (self.side(training), self.side(held_out)))

    def _without_shared_queries(
        self, held_out: np.ndarray, fraction: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """The masks of the two sides, such that no query has a copy on the other side.

        The training side gives up its copies. If that leaves too little to learn from, each
        distinct query is instead given to one side by lot.
        """
        training = ~held_out
        originals = training & ~self.repeats(self.fingerprints[held_out])
        n_originals, n_training = self.reducer.total(np.array([originals.sum(), training.sum()]))
        if n_originals >= _LEAST_ORIGINALS * n_training:
            return originals, held_out
        drawn = random_keys(self.fingerprints, rng) <= fraction * 2.0**64
        sides = (training & ~drawn, held_out & drawn)
        if self.reducer.total(np.sum(sides, axis=1)).all():
            return sides
        # So few queries are distinct that no bound can rest on them.
        return (originals if n_originals else training), held_out

    def repeats(self, fingerprints: np.ndarray) -> np.ndarray:
        """The mask of the queries that are copies of these, which any shard may hold."""
        everywhere = np.concatenate(self.reducer.gathered(np.unique(fingerprints)))
        return np.isin(self.fingerprints, everywhere)

    def side(self, chosen: np.ndarray) -> Self:
        """The rows in the mask `chosen`, as one side of a split."""
        # A shard cannot be empty, so one with none of them gets a query that counts for nothing.
        rows = np.flatnonzero(chosen if chosen.any() else self.queries.codes == 0)
        side = self.take_rows(rows)
        keys = rows if self.keys is None else self.keys[rows]
        side = replace(side, keys=keys, weights=side.weights * chosen.any())
        return side.with_propensities(self.labels.propensities)

    def _held_out_queries(self, fraction: float, rng: np.random.Generator) -> np.ndarray:
        """A user's queries stay together and so do copies, unless all queries are of one group."""
        reducer = self.reducer
        groupings = [self.query_keys]
        late = []
        if self.times is not None:
            late = [latest_first(self.times, reducer)]
        else:
            shared = [keys for keys in (self.users, self.fingerprints) if keys is not None]
            groupings = [*shared, self.query_keys]
        for keys in groupings:
            groups, first, members = np.unique(keys, return_index=True, return_inverse=True)
            count = int(reducer.total(np.array(len(groups))))
            share = min(max(round(fraction * count), 1), count - 1)
            held_out = reducer.least(share, *(own[first] for own in late), random_keys(groups, rng))
            if reducer.any(held_out.any()):
                return held_out[members]
        raise ValueError("Holding out validation queries needs at least 2 queries, not 1.")

    def take_rows(self, rows: np.ndarray) -> Self:
        queries, kept = self.queries.take(rows)
        return replace(
            self,
            features=self.features.take(rows),
            labels=self.labels.take(rows),
            queries=queries,
            weights=self.weights[kept],
            references=self.references.take(rows, axis=1),
            row_times=_part(self.row_times, rows),
            users=_part(self.users, kept),
            segments=self.segments and self.segments.take(kept),
            page_cap=self.page_cap and self.page_cap.take(rows),
            known_fingerprints=_part(self.known_fingerprints, kept),
            keys=_part(self.keys, rows),
        )

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(getattr(self, part.name) for part in fields(self) if part.init)


def _part(column: np.ndarray | None, kept: np.ndarray) -> np.ndarray | None:
    return None if column is None else column[kept]


def _references(scores: Table, n_rows: int) -> np.ndarray:
    if scores is None:
        return np.empty((0, n_rows))
    array = as_array(scores)
    columns = array.T if array.ndim == 2 and len(array) == n_rows else [array]
    return np.reshape([row_values(c, n_rows, "reference_scores") for c in columns], (-1, n_rows))


def _reference_names(scores: Table, count: int) -> tuple[str, ...]:
    frame = as_frame(scores, "reference_scores")
    if frame is not None:
        return tuple(frame.columns)
    return ("production",) if count == 1 else tuple(f"reference {at + 1}" for at in range(count))

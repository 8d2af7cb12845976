"""What some rankings reach on held-out queries: all that a judge needs, and no query itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import scipy.sparse

from skmlltr._certify.bounds import Estimate
from skmlltr._data.categories import Category
from skmlltr._data.groups import BATCHES, Groups
from skmlltr._data.ranking_data import RankingData
from skmlltr._data.reducer import LOCAL, Reducer
from skmlltr._data.segments import Segments
from skmlltr._measures.scoring import Axis, Figures, Scoring


@dataclass(frozen=True, eq=False)
class Sample:
    """The held-out queries, summed by segment and batch. Without segments, all are in one."""

    axes: Sequence[Axis]  # the labels' own measures, then their NDCGs
    segments: Sequence[Category]  # the names, if there are any
    weights: np.ndarray  # segments x axes x batches, of the queries that count
    stakes: np.ndarray  # the same shape: squares of what a query's order can change, weighted
    counts: np.ndarray  # segments x axes: the queries that count
    segment_sizes: np.ndarray  # about how many independent groups each segment has
    n_queries: int
    n_users: int | None
    n_seen: int = 0  # further queries, which were left out because the model was fitted on them

    @property
    def labels(self) -> list[str]:
        return [axis.label for axis in self.axes[: len(self.axes) // 2]]


@dataclass(frozen=True, eq=False)
class Totals:
    """One ranking's weighted sums of its measures. The last three are changes to those sums."""

    sums: np.ndarray  # segments x axes x batches
    shifts: np.ndarray  # segments x axes x errors: under each error of learnt propensities
    confounding: np.ndarray  # segments x axes: if the logged order knew more than the features
    flattery: np.ndarray  # segments x axes: the part that comes from having seen these queries

    @property
    def parts(self) -> tuple[np.ndarray, ...]:
        return self.sums, self.shifts, self.confounding, self.flattery


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The rankings, and the role of each. Roles are given as positions in `rankings`."""

    sample: Sample
    rankings: Sequence[Totals]
    candidates: Sequence[int]
    references: Mapping[str, int] = field(default_factory=dict)  # by name
    # Without references, a drop is measured from each label's own model, and the gain from
    # `origin`, or else from the own model of the first limited label.
    own_models: Mapping[str, int] = field(default_factory=dict)
    origin: int | None = None
    base: int | None = None  # the reference that the candidates build on
    production: int | None = None  # the first reference, if it can be returned as the model
    # Whether the candidates run from the safest to the boldest, in an order fixed beforehand.
    ladder: bool = False
    routable: Sequence[int] = ()  # the segments that a model can tell apart, by their feature

    def references_for(self, label: str) -> dict[str | None, int]:
        """What a relative limit on this label is measured from. Its own model has no name."""
        if self.references:
            return dict(self.references.items())
        if label not in self.own_models:
            raise ValueError(
                f"The limit on {label!r} is relative, but there is no reference to measure it "
                "from. Give production's scores or model, or set a floor or a cap."
            )
        return {None: self.own_models[label]}

    def totals(self, picks: np.ndarray, segments: Sequence[int], axis: int) -> Totals:
        """Of one axis over some segments, for each row of `picks`: a ranking for each segment."""
        cells = [
            [
                [part[segment, axis] for part in self.rankings[row[segment]].parts]
                for segment in segments
            ]
            for row in picks
        ]
        by_row = [[sum(part) for part in zip(*row, strict=True)] for row in cells]
        return Totals(*map(np.array, zip(*by_row, strict=True)))

    def everywhere(self, rankings: Sequence[int]) -> np.ndarray:
        """The picks that use each of these rankings in every segment."""
        return np.repeat(np.reshape(rankings, (-1, 1)), len(self.sample.weights), axis=1)

    def level(self, picks: np.ndarray, segments: Sequence[int], axis: int) -> Estimate:
        """The mean measure under each row of `picks`."""
        weights = self.sample.weights[list(segments), axis].sum(axis=0)
        return Estimate.of(self.totals(picks, segments, axis).sums, weights, BATCHES)


class Evaluator:
    """Sums figures by segment and batch, over all shards."""

    def __init__(
        self,
        axes: Sequence[Axis],
        weights: np.ndarray,
        ranges: np.ndarray,
        fingerprints: np.ndarray,
        users: np.ndarray | None = None,
        segments: Segments | None = None,
        reducer: Reducer = LOCAL,
    ) -> None:
        """`weights` and `ranges` are queries x axes, as `Scoring` has them."""
        codes = segments.codes if segments else np.zeros(len(weights), dtype=np.int64)
        n_segments = len(segments.names) if segments else 1
        batches = Groups.batched(fingerprints, users, reducer).members.tocoo()
        n_batches = batches.shape[0]
        cells = (codes[batches.col] * n_batches + batches.row, batches.col)
        self._members = scipy.sparse.csr_array(
            (batches.data, cells), shape=(n_segments * n_batches, len(weights))
        )
        self._shape = (n_segments, n_batches, len(axes))
        self._reducer = reducer
        self._weights = np.where(np.isnan(ranges), 0, weights)
        present = self._weights.any(axis=1)
        keys = [fingerprints] if users is None else [fingerprints, users]
        sizes = [_distinct(own[present], codes[present], n_segments, reducer) for own in keys]
        n_users = None
        if users is not None:
            n_users = len(np.unique(np.concatenate(reducer.gathered(np.unique(users[present])))))
        self.sample = Sample(
            axes=axes,
            segments=segments.names if segments else [],
            weights=self._by_batch(self._weights),
            stakes=self._by_batch(np.square(self._weights * np.nan_to_num(ranges))),
            counts=self._by_segment(1.0 * (self._weights > 0)).astype(np.int64),
            segment_sizes=np.min(sizes, axis=0),
            n_queries=int(reducer.total(present.sum())),
            n_users=n_users,
        )

    @classmethod
    def of(cls, data: RankingData, scoring: Scoring) -> Self:
        groups = (data.fingerprints, data.users, data.segments)
        return cls(scoring.axes, scoring.weights, scoring.ranges, *groups, data.reducer)

    def __call__(self, figures: Figures) -> Totals:
        n_segments, _, n_axes = self._shape
        changes = [self._change(moved, figures.values) for moved in figures.shifted]
        nothing = np.zeros((n_segments, n_axes))
        confounded = figures.confounded
        flattery = figures.flattery
        return Totals(
            sums=self._by_batch(self._weights * np.nan_to_num(figures.values)),
            shifts=np.moveaxis(np.reshape(changes, (-1, n_segments, n_axes)), 0, -1),
            confounding=nothing if confounded is None else self._change(confounded, figures.values),
            flattery=nothing if flattery is None else self._change(flattery, 0),
        )

    def _change(self, after: np.ndarray, before: np.ndarray | float) -> np.ndarray:
        return self._by_segment(self._weights * np.nan_to_num(after - before))

    def _by_segment(self, values: np.ndarray) -> np.ndarray:
        return self._by_batch(values)[..., :BATCHES].sum(axis=-1)

    def _by_batch(self, values: np.ndarray) -> np.ndarray:
        sums = self._reducer.total(self._members @ values)
        return np.ascontiguousarray(sums.reshape(self._shape).swapaxes(1, 2))


def _distinct(keys: np.ndarray, codes: np.ndarray, n_codes: int, reducer: Reducer) -> np.ndarray:
    """How many different keys each code has. Counts above `BATCHES` are cut off there."""
    fewest = [np.unique(keys[codes == code])[:BATCHES] for code in range(n_codes)]
    by_code = zip(*reducer.gathered(fewest), strict=True)
    return np.array([min(len(np.unique(np.concatenate(own))), BATCHES) for own in by_code])

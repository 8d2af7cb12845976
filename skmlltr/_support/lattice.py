"""Evenly spaced label weights, and interpolation between them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from math import comb
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Lattice:
    """All weights that sum to 1 and are multiples of 1 / `divisions`."""

    n_labels: int
    divisions: int

    @classmethod
    def within(cls, n_labels: int, n_points: int) -> Self:
        """The finest lattice of at most `n_points`, but at least the single labels."""
        divisions = 1
        while n_labels > 1 and comb(divisions + n_labels, n_labels - 1) <= n_points:
            divisions += 1
        return cls(n_labels, divisions)

    @cached_property
    def points(self) -> np.ndarray:
        """Points x labels."""
        sums = np.array([(0, *partial, self.divisions) for partial in self._positions])
        return np.diff(sums) / self.divisions

    def spread_order(self) -> list[int]:
        """The points in farthest-first order, so that the first few are already spread out."""
        return farthest_first(self.points, np.full(len(self.points), np.inf), len(self.points))

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """Each point's barycentric share in `weights`, by Freudenthal's triangulation."""
        sums = (np.cumsum(weights)[:-1] / weights.sum() * self.divisions).round(12)
        corner = np.floor(sums).astype(int)
        fractions = sums - corner
        order = np.argsort(-fractions)
        shares = np.zeros(len(self._positions))
        for step, share in enumerate(-np.diff([1, *fractions[order], 0])):
            if share > 0:
                shares[self._positions[tuple(corner.tolist())]] = share
            corner[order[step : step + 1]] += 1
        return shares

    @cached_property
    def _positions(self) -> dict[tuple[int, ...], int]:
        """Each point's position, by its running sums of divisions."""
        sums = combinations_with_replacement(range(self.divisions + 1), self.n_labels - 1)
        return {partial: position for position, partial in enumerate(reversed(list(sums)))}


def mixed(shares: np.ndarray, by_point: np.ndarray) -> np.ndarray:
    """`shares @ by_point`, rounded alike in every column so that ties stay ties."""
    return np.sum([shares[point] * by_point[point] for point in np.flatnonzero(shares)], axis=0)


def farthest_first(points: np.ndarray, distances: np.ndarray, count: int) -> list[int]:
    """Choose points, each the farthest from all before it. It starts from squared `distances`."""
    chosen = []
    for _ in range(count):
        chosen.append(int(distances.round(12).argmax()))
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(axis=1))
    return chosen

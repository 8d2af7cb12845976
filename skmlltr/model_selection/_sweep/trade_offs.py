"""Positions between the single-label baselines, and the preferences and bounds they stand for.

A position has one weight a baseline, and the weights sum to 1. In `costs`, row j holds the
training costs of label j's baseline.
"""

from itertools import count
from math import comb

import numpy as np

from skmlltr._support.lattice import Lattice, farthest_first

_TINY = 1e-9


def positions(n_positions: int, n_labels: int) -> np.ndarray:
    """Evenly spread points of the simplex, none of them a corner."""
    steps = next(s for s in count(2) if comb(s + n_labels - 1, s) - n_labels >= n_positions)
    lattice = Lattice(n_labels, steps).points
    lattice = lattice[lattice.max(axis=1) < 1]
    if len(lattice) == n_positions:
        return lattice
    pool = np.vstack([lattice, np.full(n_labels, 1 / n_labels)])
    to_nearest_corner = np.square(pool).sum(axis=1) - 2 * pool.max(axis=1) + 1
    return pool[np.sort(farthest_first(pool, to_nearest_corner, n_positions))]


def preference_at(position: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The preference whose ray from zero passes between the baselines' costs at `position`."""
    scale = costs.max(axis=0).clip(min=_TINY)
    ray = between((costs / scale).clip(min=_TINY), position)
    preference = 1 / (ray * scale)
    return preference / preference.sum()


def between(vectors: np.ndarray, position: np.ndarray) -> np.ndarray:
    """A blend of the rows' directions. Between two, equal steps of position are equal angles."""
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    if len(directions) == 2:
        angle = np.arccos(min(directions[0] @ directions[1], 1))
        position = position * np.sinc(position * angle / np.pi)
    return position @ directions


def bounds_at(position: np.ndarray, costs: np.ndarray, primary: int) -> np.ndarray:
    """The baselines' costs averaged under `position`, with NaN for the primary label.

    Unlike a grid over each label's own range, this asks for nothing that only several
    baselines at once could give.
    """
    bounds = position @ costs
    bounds[primary] = np.nan
    return bounds

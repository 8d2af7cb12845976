"""Weighted sums of production, a regression and any point of a front. Each is one plain model."""

import lightgbm
import numpy as np

from skmlltr._data.ranking_data import RankingData
from skmlltr._lightgbm.forest import Forest, Tree, scaled
from skmlltr._lightgbm.leaves import scores_under, strongest, with_all_leaf_values
from skmlltr._lightgbm.monotone import broken_constraints
from skmlltr._support.lattice import Lattice, mixed
from skmlltr._training.job import Job

MOST_TREES = 1000  # five releases' worth, by when the first has next to no weight left


class Mixture:
    """A mix weighs each label of the lattice, the regression and, if it is usable, production.

    Production's weakest trees make room for the new ones, once there would be more than both
    `MOST_TREES` and its own number. Alone, it is always whole.
    """

    def __init__(
        self, job: Job, front: lightgbm.Booster, lattice: Lattice, leaf_values: np.ndarray
    ) -> None:
        validation = job.validation
        assert validation is not None
        self._forest, self._lattice, self._leaf_values = Forest.of(front), lattice, leaf_values
        matrix, n_threads = validation.features.matrix, job.parameters["num_threads"]
        self._anchors = scores_under(front, leaf_values, matrix, n_threads)
        self._whole, self._kept = _usable_trees(job), []
        parts = self._anchors[:-1].mean(axis=0), self._anchors[-1]
        spreads = np.array([_spread(scores, validation) for scores in parts])
        self._scales = spreads[0] / spreads
        if self._whole:
            self._whole_scores = self._kept_scores = validation.references[0]
            self._kept, n_new = self._whole, len(self._forest.trees)
            if (room := max(len(self._whole), MOST_TREES, 2 * n_new) - n_new) < len(self._whole):
                self._kept = strongest(self._whole, room)
                self._kept_scores = job.scores_of(self._of(self._kept), validation)
            # The new trees take production's scale, so that scores keep theirs over releases.
            self._scales = _spread(self._whole_scores, validation) / spreads

    def first_mixes(self) -> np.ndarray:
        """An even spread, with each part alone."""
        n_parts = self._lattice.n_labels + 1 + bool(self._whole)
        return Lattice.within(n_parts, 4 * n_parts**2).points

    def scores(self, mix: np.ndarray) -> np.ndarray:
        """On the validation rows."""
        shares, old = self._parts(mix)
        if shares is None:
            return self._whole_scores
        return mixed(shares, self._anchors) + (old * self._kept_scores if old else 0)

    def booster(self, mix: np.ndarray) -> lightgbm.Booster:
        shares, old = self._parts(mix)
        if shares is None:
            return self._of(self._whole)
        new = with_all_leaf_values(self._forest, mixed(shares, self._leaf_values)).trees
        return self._of([*(scaled(tree, old) for tree in self._kept if old), *new])

    def _parts(self, mix: np.ndarray) -> tuple[np.ndarray | None, float]:
        """The factors of the rows of leaf values, if they have any, and production's."""
        front, regression, old = np.split(mix, self._lattice.n_labels + np.arange(2))
        shares = self._lattice.shares(front if front.any() else front + 1) * front.sum()
        shares = np.append(shares * self._scales[0], regression * self._scales[1])
        return shares if shares.any() else None, float(old.sum())

    def _of(self, trees: list[Tree]) -> lightgbm.Booster:
        return self._forest.with_trees(trees).booster()


def _usable_trees(job: Job) -> list[Tree]:
    """Production's, unless they could break a monotone constraint of this fit."""
    if job.production is None:
        return []
    forest = Forest.of(job.production)
    broken = broken_constraints(forest, job.parameters.get("monotone_constraints", ()))
    return [] if broken else list(forest.trees)


def _spread(scores: np.ndarray, data: RankingData) -> float:
    """The standard deviation within queries."""
    codes = data.queries.codes
    squares = np.square(scores - (np.bincount(codes, scores) / data.queries.sizes)[codes])
    total, count = data.reducer.total(np.array([squares.sum(), len(squares)]))
    return float(np.sqrt(total / count)) or 1.0

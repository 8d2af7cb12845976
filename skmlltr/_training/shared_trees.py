"""Boosting several weightings of the labels at once, on one set of trees."""

from collections.abc import Sequence

import lightgbm
import numpy as np

from skmlltr._kernels.leaves import add_leaf_values, leaf_sums
from skmlltr._lightgbm.leaves import NewtonStep, with_all_leaf_values
from skmlltr._support.lattice import Lattice, mixed
from skmlltr._training.ensembles import DIVERGENCE
from skmlltr._training.job import Job
from skmlltr._training.rules import RoundState
from skmlltr._training.sampling import QuerySampler

AUTO_ANCHORS = {1: 1, 2: 5, 3: 10, 4: 20, 5: 35}  # by the number of labels
MAX_LABELS = max(AUTO_ANCHORS)
SHARED_AUTO_TREES = 200  # the most that keep "auto" within the time of three fits of 100

# An anchor's derivatives serve several trees, until the learning rates of those add up to half a
# Newton step, so that they cannot overshoot. The first trees change the order most, so they also
# serve no more than a share of the trees so far.
_STALE_STEP = 0.5
_STALE_SHARE = 0.25


class SharedTrees:
    """An ensemble in which one anchor grows each tree, and all give it their own leaf values.

    The anchors are the points of a lattice over the labels in the mask `trained`. Its scores and
    booster are those of equal weights.
    """

    def __init__(self, job: Job, lattice: Lattice, trained: np.ndarray) -> None:
        self._alphas = job.objective.on_raw_costs(lattice.points @ np.eye(len(trained))[trained])
        self._paced = list(map(job.parameters_for, self._alphas))
        each = [job.parameters | paced for paced in self._paced]
        self._step = NewtonStep.of(each, job.objective.loss.sigmoid)
        self._objective = job.objective
        self._grower = job.new_grower()
        self._turns = self._alphas[lattice.spread_order()][:, trained]
        self._watched = lattice.shares(np.ones(lattice.n_labels))
        self.scores = self._grower.scores()
        self._scores = np.zeros((len(each), len(self.scores)))
        self._values: list[np.ndarray] = []  # anchors x leaves, one a tree
        self._costs: list[np.ndarray] = []  # each anchor's last known, before each tree
        self._n_rows = job.data.labels.n_rows
        self._derivatives = np.empty((len(each), 2, self._n_rows), dtype=np.float32)
        self._last_costs = np.empty(len(each))
        self._ages = np.zeros(len(each), dtype=int)  # in trees, of each anchor's derivatives

    def rule(self, state: RoundState) -> np.ndarray:
        """The anchors take turns."""
        return self._turns[state.round % len(self._turns)]

    def grow(self, alpha: np.ndarray, sampler: QuerySampler) -> bool:
        objective = self._objective
        leader = int(np.abs(self._alphas - alpha).sum(axis=1).argmin())
        self._renew_derivatives(leader, sampler(np.ones(len(alpha))))
        before = self._grower.scores()
        if not self._grower.grow(*self._derivatives[leader], **self._paced[leader]):
            objective.evaluate(self.scores[: self._n_rows])  # as the next round expects
            return False
        tree, leaves = self._grower.newest_tree(before)
        sums = [leaf_sums(leaves, int(tree["num_leaves"]), *own) for own in self._derivatives]
        self._values.append(self._step(tree, objective.data.reducer.total(np.array(sums))))
        self._costs.append(self._last_costs.copy())
        self._ages += 1
        add_leaf_values(self._scores, leaves, self._values[-1])
        self.scores = mixed(self._watched, self._scores)
        return True

    def _renew_derivatives(self, leader: int, sampled: np.ndarray) -> None:
        """Those of the anchor that grows the tree, and any that are too old."""
        objective = self._objective
        is_due = self._ages >= _STALE_SHARE * len(self._values)
        is_due |= self._ages * self._step.learning_rate[:, 0] >= _STALE_STEP
        is_due[leader] = True
        # The objective was last at equal weights, so an anchor there goes first and needs no pass.
        is_equal = self._watched == 1
        for anchor in (*np.flatnonzero(is_equal), *np.flatnonzero(is_due & ~is_equal)):
            if not is_equal[anchor]:
                objective.evaluate(self._scores[anchor, : self._n_rows])
            self._derivatives[anchor] = objective.derivatives(sampled * self._alphas[anchor])
            self._last_costs[anchor] = self._alphas[anchor] @ objective.last_costs
            self._ages[anchor] = 0

    def leaf_values(self, n_trees: int) -> np.ndarray:
        """The anchors x the leaves of the first trees."""
        return np.hstack([np.empty((len(self._scores), 0)), *self._values[:n_trees]])

    def booster(self, factors: Sequence[float]) -> lightgbm.Booster:
        forest = self._grower.forest()
        values = self.leaf_values(len(factors))
        kept = forest.with_trees(forest.trees[: len(factors)])
        return with_all_leaf_values(kept, mixed(self._watched, values)).booster()

    def diverged(self, alphas: np.ndarray, costs: np.ndarray) -> bool:
        start = self._alphas @ self._objective.untrained_costs
        return len(alphas) > 0 and bool((self._costs[len(alphas) - 1] > DIVERGENCE * start).any())

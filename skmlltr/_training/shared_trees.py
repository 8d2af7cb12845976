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
        self._costs: list[np.ndarray] = []  # each anchor's own, before each tree

    def rule(self, state: RoundState) -> np.ndarray:
        """The anchors take turns."""
        return self._turns[state.round % len(self._turns)]

    def grow(self, alpha: np.ndarray, sampler: QuerySampler) -> bool:
        objective = self._objective
        n_rows = objective.data.labels.n_rows
        leader = int(np.abs(self._alphas - alpha).sum(axis=1).argmin())
        sampled = sampler(np.ones(len(alpha)))
        costs = np.empty(len(self._alphas))

        def derivatives(anchor: int, is_evaluated: bool = False) -> tuple[np.ndarray, np.ndarray]:
            if not is_evaluated:
                objective.evaluate(self._scores[anchor, :n_rows])
            costs[anchor] = self._alphas[anchor] @ objective.last_costs
            return objective.derivatives(sampled * self._alphas[anchor])

        # The objective was last at equal weights, so an anchor there needs no pass of its own.
        equal = np.flatnonzero(self._watched == 1).tolist()
        known = {anchor: np.array(derivatives(anchor, is_evaluated=True)) for anchor in equal}
        if leader not in known:
            known[leader] = np.array(derivatives(leader))
        before = self._grower.scores()
        if not self._grower.grow(*known[leader], **self._paced[leader]):
            objective.evaluate(self.scores[:n_rows])  # as the next round expects
            return False
        tree, leaves = self._grower.newest_tree(before)
        n_leaves = int(tree["num_leaves"])
        sums = [
            leaf_sums(
                leaves, n_leaves, *(known[anchor] if anchor in known else derivatives(anchor))
            )
            for anchor in range(len(self._alphas))
        ]
        self._values.append(self._step(tree, objective.data.reducer.total(np.array(sums))))
        self._costs.append(costs)
        add_leaf_values(self._scores, leaves, self._values[-1])
        self.scores = mixed(self._watched, self._scores)
        return True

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
